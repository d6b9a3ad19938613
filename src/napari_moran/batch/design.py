"""What the images of an experiment are: their groups, replicates and channels."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from napari_moran.backend.errors import InputError
from napari_moran.batch.inputs import Listing
from napari_moran.batch.naming.pattern import read_pattern
from napari_moran.batch.naming.proposal import propose
from napari_moran.batch.naming.sample import (
    Sample,
    file_of,
    folders_of,
    one_spelling,
    row_of,
    with_fields,
)
from napari_moran.batch.naming.scenes import ScenesOf, propose_scenes
from napari_moran.io.images.read import list_scenes
from napari_moran.io.wording import counted

BY_FOLDERS, BY_SCENES = "folders", "scenes"


@dataclass(frozen=True)
class Design:
    """The files in use, by their path from the folder of images.

    Where a file's scenes are told apart, each of those in use stands in its place as FILE//SCENE.

    Attributes
    ----------
    unit
        What a replicate is called, such as "animal", if that was said.
    notes
        What the user should check.
    """

    samples: Mapping[str, Sample]
    unit: str = ""
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups' names, in the order of the files."""
        return tuple(dict.fromkeys(each.group for each in self.samples.values() if each.group))

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels that are files of their own; pre comes before post."""
        names = dict.fromkeys(each.channel for each in self.samples.values() if each.channel)
        return tuple(sorted(names, key=lambda name: name.casefold() != "pre"))

    @cached_property
    def of_files(self) -> "Design":
        """The design with each file once, as its first scene in use."""
        files: dict[str, Sample] = {}
        for row, sample in self.samples.items():
            files.setdefault(file_of(row), sample)
        return replace(self, samples=files)

    def sample(self, file: str, scene: str) -> Sample | None:
        """Return what a scene is, if it is in use."""
        return self.samples.get(file) or self.samples.get(row_of(file, scene))

    def siblings(self, file: str) -> dict[str, str]:
        """Return the files of this file's field by channel; none if it is no channel."""
        return self._fields.get(self._field_of(file), {})

    def checked(self) -> Self:
        """Return the design, unless the files of a field contradict each other."""
        if not self.samples:
            raise InputError("No file is in use; choose at least one.")
        for file, sample in self.samples.items():
            if sample.channel != self.of_files.samples[file_of(file)].channel:
                raise InputError(
                    f"The scenes of {file_of(file)} cannot be channels; give them all the same "
                    "channel, or none."
                )
            for channel, other in self.siblings(file).items():
                if channel == sample.channel and other != file:
                    raise InputError(
                        f"{file} and {other} are both {channel} of {sample.field}; "
                        "give them different channels, or none."
                    )
                if replace(self.samples[other], channel=sample.channel) != sample:
                    raise InputError(
                        f"{file} and {other} are channels of one field; "
                        "give them the same group and replicate."
                    )
        return self

    def describe(self) -> str:
        """Return a line such as "8 images in 2 groups: acm (4), ctrl (4). Channels: pre, post."."""
        fields = {
            self._field_of(file) if each.channel else file: each
            for file, each in self.samples.items()
        }.values()
        text = counted(len(fields), "image")
        if self.groups:
            sizes = Counter(each.group or "no group" for each in fields)
            listed = ", ".join(f"{group} ({size})" for group, size in sizes.items())
            text += f" in {counted(len(self.groups), 'group')}: {listed}"
        if replicates := {(each.group, each.replicate) for each in fields if each.replicate}:
            text += f"; {counted(len(replicates), 'replicate')}"
        if self.channels:
            text += f". Channels in files of their own: {', '.join(self.channels)}"
        return " ".join([f"{text}.", *self.notes])

    def as_dict(self) -> dict[str, Any]:
        """Return the design, ready for JSON."""
        return {"unit": self.unit, "samples": {f: asdict(s) for f, s in self.samples.items()}}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Return the design that `as_dict` stored."""
        return cls({f: Sample(**each) for f, each in stored["samples"].items()}, stored["unit"])

    def _field_of(self, file: str) -> tuple[str, ...]:
        sample = self.samples[file]
        folders = [
            each for each in folders_of(file) if each.casefold() != sample.channel.casefold()
        ]
        ending, scene = PurePosixPath(file_of(file)).suffix.lower(), file[len(file_of(file)) :]
        return (*folders, sample.field, ending, scene) if sample.channel else ()

    @cached_property
    def _fields(self) -> dict[tuple[str, ...], dict[str, str]]:
        fields: dict[tuple[str, ...], dict[str, str]] = {}
        order = self.channels
        files = [file for file, sample in self.samples.items() if sample.channel]
        for file in sorted(files, key=lambda file: order.index(self.samples[file].channel)):
            fields.setdefault(self._field_of(file), {})[self.samples[file].channel] = file
        return fields


Names = Design | str | Path | None


def is_pattern(names: Names) -> bool:
    """Tell a pattern from the name of a sample sheet."""
    return isinstance(names, str) and ("{" in names or "*" in names)


def scenes_in(listing: Listing) -> ScenesOf:
    """Return a function that reads a file's header when it is first asked for the scenes."""
    paths = {listing.relative(path): path for path in listing.images}

    @cache
    def scenes_of(file: str) -> list[str]:
        try:
            return list_scenes(paths[file])
        except InputError:
            return []

    return scenes_of


def rows_of(files: Iterable[str], used: Iterable[str], scenes_of: ScenesOf) -> list[str]:
    """Return the files, but all scenes of those whose scenes are told apart in `used`."""
    apart = {file_of(row) for row in used if file_of(row) != row}
    scenes = {file: scenes_of(file) if file in apart else () for file in files}
    return [row for file, own in scenes.items() for row in [row_of(file, s) for s in own] or [file]]


def read_design(listing: Listing, names: Names = None) -> Design:
    """Say what the listed images are.

    Parameters
    ----------
    names
        A pattern such as "{group}_{animal}_{field}_{channel}", a sample sheet, "folders" for
        subfolders alone, "scenes" for the names of scenes too, or a design. By default a
        reading of the names is proposed.
    """
    files = [listing.relative(path) for path in listing.images]
    unit, notes, scenes_of = "", [], scenes_in(listing)
    if isinstance(names, Design):
        order = {file: at for at, file in enumerate(files)}
        rows = sorted(
            (r for r in names.samples if file_of(r) in order), key=lambda r: order[file_of(r)]
        )
        samples, unit = {row: names.samples[row] for row in rows}, names.unit
        if unnamed := [file for file in files if file not in names.of_files.samples]:
            notes = [
                f"Passed over, not among the names given: {len(unnamed):,}, such as {unnamed[0]}."
            ]
    elif names == BY_FOLDERS:
        samples = {file: Sample("/".join(folders_of(file))) for file in files}
    elif not names or names == BY_SCENES:
        samples, unit = propose(files)
        samples = propose_scenes(samples, scenes_of) if names else samples
    elif is_pattern(names):
        samples, unit = read_pattern(files, str(names), scenes_of)
        if unfit := [row for row in rows_of(files, samples, scenes_of) if row not in samples]:
            notes = [f"Passed over, not fitting the pattern: {len(unfit):,}, such as {unfit[0]}."]
    else:
        from napari_moran.batch.naming.sheet import read_sheet

        samples, unit, notes = read_sheet(
            with_fields(propose(files)[0]), Path(names).expanduser(), scenes_of
        )
    if names and names != BY_FOLDERS:
        samples = one_spelling(samples)
    return Design(with_fields(samples), unit, tuple(notes)).checked()
