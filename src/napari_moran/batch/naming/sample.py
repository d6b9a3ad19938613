"""What one file is, and the words by which people say so."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from napari_moran.io.images.read import image_stem

GROUP_WORDS = ("group", "condition", "genotype", "treatment", "dose", "drug", "cell line", "strain")
# The wider units first: coverslips of one animal are not independent.
REPLICATE_WORDS = (
    *("biological replicate", "animal", "mouse", "rat", "fish", "embryo", "patient", "donor"),
    *("subject", "replicate", "repeat", "rep", "experiment", "exp", "culture", "prep", "batch"),
    *("day", "coverslip", "dish", "well", "slide"),
)
CHANNEL_WORDS = ("channel", "stain", "marker")
# Between a file and one of its scenes; no path holds it.
SCENE_MARK = "//"
# A dot between digits belongs to a dose.
_SEPARATOR = re.compile(r"[-_ ]+|(?<!\d)\.|\.(?!\d)")


@dataclass(frozen=True)
class Sample:
    """A file's group, replicate and, if it holds one channel of a field, that channel.

    `field` is the name that it shares with the files of the other channels.
    """

    group: str = ""
    replicate: str = ""
    channel: str = ""
    field: str = ""


def row_of(file: str, scene: str) -> str:
    """Return what stands for a file's name where one of its scenes is meant."""
    return file + SCENE_MARK + scene


def file_of(row: str) -> str:
    """Return the file, also of a scene."""
    return row.partition(SCENE_MARK)[0]


def stem_of(file: str) -> str:
    """Return a file's name less its folders and ending."""
    return image_stem(Path(file_of(file)))


def folders_of(file: str) -> tuple[str, ...]:
    """Return the subfolders that a file lies in."""
    return PurePosixPath(file_of(file)).parts[:-1]


def words_of(name: str) -> list[str]:
    """Split a name at its separators."""
    return [word for word in _SEPARATOR.split(name) if word]


def with_fields(samples: Mapping[str, Sample]) -> dict[str, Sample]:
    """Name the fields that have no name yet: a file's own, less what marks its channel."""
    marks: dict[str, set[str]] = {}
    for file, sample in samples.items():
        words = set(words_of(stem_of(file)))
        marks[sample.channel] = marks.get(sample.channel, words) & words
    everywhere = set.intersection(*marks.values()) if marks else set()

    def field(file: str, channel: str) -> str:
        stem = stem_of(file)
        if not channel or channel.casefold() in map(str.casefold, folders_of(file)):
            return stem
        # A sheet may call the files that end in _w1 DAPI.
        named = channel.casefold() in stem.casefold()
        for mark in [channel] if named else marks[channel] - everywhere:
            stem = _without(mark, stem)
        return stem or "field"

    return {
        file: replace(sample, field=sample.field or field(file, sample.channel))
        for file, sample in samples.items()
    }


def one_spelling(samples: Mapping[str, Sample]) -> dict[str, Sample]:
    """Spell names that differ only in letter case, spaces or a last .0 as the first of them is."""
    known: dict[tuple[str, str], str] = {}

    def spelled(role: str, name: str) -> str:
        key = "".join(normalize("NFKC", name).casefold().split())
        return known.setdefault((role, re.sub(r"\.0*$", "", key)), name.strip())

    return {
        file: Sample(**{role: spelled(role, name) for role, name in vars(sample).items()})
        for file, sample in samples.items()
    }


def _without(mark: str, stem: str) -> str:
    """Take out the last `mark` with a separator; a whole word goes before part of one."""
    for edges in (r"(?<![^\W_]){}(?![^\W_])", "{}"):
        if found := list(re.finditer(edges.format(re.escape(mark)), stem, re.IGNORECASE)):
            before, after = stem[: found[-1].start()], stem[found[-1].end() :]
            return (before.rstrip("-_ .") + after).strip("-_ .")
    return stem
