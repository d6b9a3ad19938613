"""Telling the scenes of a file apart, as the wells of a plate, by their names or numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from unicodedata import normalize

from napari_moran.batch.naming.proposal import propose
from napari_moran.batch.naming.sample import Sample, row_of

# The names of a file's scenes; none if it cannot be read.
ScenesOf = Callable[[str], Sequence[str]]


def propose_scenes(files: Mapping[str, Sample], scenes_of: ScenesOf) -> dict[str, Sample]:
    """Read scenes' names as files' are read; what a file's own name says is kept."""
    several = {file: scenes for file in files if (scenes := scenes_of(file))[1:]}
    as_files = {s: f"{s.replace('/', '_')}.tif" for scenes in several.values() for s in scenes}
    read = propose([*as_files.values()])[0] if as_files else {}
    samples = {}
    for file, whole in files.items():
        if file not in several:
            samples[file] = whole
        for scene in several.get(file, ()):
            own = read[as_files[scene]]
            words = (whole.group, own.group, own.channel) if own.group else (whole.group, scene)
            samples[row_of(file, scene)] = replace(
                whole,
                group="_".join(filter(None, words)),
                replicate=whole.replicate or own.replicate,
            )
    return samples


def meant_by(typed: Sequence[str], scenes: Sequence[str]) -> list[list[int]]:
    """Return, for each scene, which of the typed names fit it best.

    A name fits as a whole, or by its words: B2 stands for B02_0003 and B/2/0. Plain numbers count
    the scenes, from 0 if that is among them and otherwise from 1.
    """
    names, words = [*map(_folded, typed)], [*map(_words, typed)]
    whole: dict[str, list[int]] = {}
    in_part: dict[tuple[str, ...], list[int]] = {}
    for at, (name, own) in enumerate(zip(names, words, strict=True)):
        whole.setdefault(name, []).append(at)
        in_part.setdefault(own, []).append(at)
    if all(map(str.isdecimal, names)) and not all(_folded(each).isdecimal() for each in scenes):
        first = int(("0",) not in in_part)
        return [in_part.get((str(first + at),), []) for at in range(len(scenes))]

    def best(scene: str) -> list[int]:
        own = _words(scene)
        for length in range(len(own), 0, -1):
            parts = {own[start : start + length] for start in range(len(own) - length + 1)}
            if found := sorted(at for part in parts for at in in_part.get(part, ())):
                return found
        return []

    return [whole.get(_folded(scene)) or best(scene) for scene in scenes]


def _folded(name: str) -> str:
    return normalize("NFKC", name).casefold().strip()


def _words(name: str) -> tuple[str, ...]:
    """Split letters from numbers, which lose their leading zeros."""
    found = re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+\+?", _folded(name))
    return tuple(word.lstrip("0") or "0" for word in found)
