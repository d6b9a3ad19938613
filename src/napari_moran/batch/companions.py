"""The files that go with an image: its other channel, its annotations and its region."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.batch.inputs import MASK_WORDS
from napari_moran.batch.recipe import NAME
from napari_moran.io.images.read import image_stem
from napari_moran.io.images.sets import is_image

_MARKS = re.compile(rf"(.+?)[-_. ]({MASK_WORDS}|points|marks|rois?|roiset)")
# Scored against themselves, an earlier run's results would seem perfect.
_OUR_OUTPUTS = (".labels.tif", ".roiset.zip")


def paired(
    images: list[Path], words: tuple[str, str]
) -> tuple[dict[tuple[Path, ...], str], list[Path]]:
    """Return each pair of files with the name that they share, and the files of neither word.

    A file whose partner is missing comes as a pair of one.
    """
    first, second = (re.compile(f"(.*){re.escape(word)}(.*)", re.I | re.S) for word in words)
    by_name = {(path.parent, path.name.casefold()): path for path in images}
    pairs: dict[tuple[Path, ...], str] = {}
    for path in images:
        if parts := first.fullmatch(stem := image_stem(path)):
            wanted = parts[1] + words[1] + parts[2] + path.name[len(stem) :]
            if partner := by_name.get((path.parent, wanted.casefold())):
                pairs[path, partner] = (parts[1] + parts[2]).strip("-_. ") or stem
    if not pairs:
        raise InputError(
            f"No two files differ only by {words[0]} and {words[1]}; "
            "give the parts of their names that tell the channels apart."
        )
    taken = {path for pair in pairs for path in pair}
    others = []
    for path in (path for path in images if path not in taken):
        if first.fullmatch(stem := image_stem(path)) or second.fullmatch(stem):
            pairs[(path,)] = stem
        else:
            others.append(path)
    return pairs, others


def partner_files(path: Path, words: Sequence[str]) -> list[Path]:
    """Return a file with those that differ from it only by one of the words, in their order."""
    for word in words if words[1:] else ():
        if parts := re.fullmatch(f"(.*){re.escape(word)}(.*)", path.name, re.I | re.S):
            return [path.with_name(parts[1] + each + parts[2]) for each in words]
    return [path]


def named_files(pattern: str, folder: Path, name: str) -> list[Path]:
    """Return the files that a pattern stands for, beside the image of this name."""
    if "*" not in pattern:
        path = folder / pattern.replace(NAME, name)
        return [path] if path.exists() else []
    wanted = "*".join(glob.escape(part.replace(NAME, name)) for part in pattern.split("*"))
    return sorted(folder / found for found in glob.glob(wanted, root_dir=folder))  # noqa: PTH207


def usual_annotations(folder: Path, ours: bool = False) -> dict[str, list[Path]]:
    """Return a folder's annotations by their image's name, in lower case.

    With `ours`, the labels of an earlier run count as one.
    """
    from napari_moran.io.annotations.read import is_annotation

    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if path.name.casefold().endswith(_OUR_OUTPUTS[ours:]):
            continue
        stem, picture = image_stem(path).casefold(), is_image(path)
        if not (picture or is_annotation(path)):
            continue
        if marks := _MARKS.fullmatch(stem):
            found.setdefault(marks[1], []).append(path)
        elif not picture:
            found.setdefault(stem, []).append(path)
    return found
