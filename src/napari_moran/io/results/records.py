"""What a result folder remembers of its run, and of each image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from napari_moran import __version__

FORMAT_VERSION = 2
T = TypeVar("T", "Run", "Record")


@dataclass(frozen=True, slots=True)
class Record:
    """What became of one image.

    Attributes
    ----------
    name
        Its path in the result folder, less the ending.
    paths, series, stains
        The file or files that it came from, the scene, and the channel in each file, if the
        files' names tell it.
    count, finding
        The number of objects, and one line on them; `count` is None if there is a `problem`.
    edited, deleted, left_out
        How many objects were corrected and deleted by hand, and how many a filter removed.
    files, digests
        What was written for it, from the top of the result folder, and what each file then held.
    figures, legend, view
        For the report: numbers to plot by title, the overlay's colours by name, and what it shows.
    sweep
        The main result, which is the first of the figures, by sensitivity.
    used
        Where it lies among the images, and every value used on it.
    """

    name: str
    paths: list[str]
    series: int
    group: str
    stamp: str
    problem: str = ""
    count: int | None = None
    finding: str = ""
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    legend: dict[str, str] = field(default_factory=dict)
    view: str = ""
    used: dict[str, Any] = field(default_factory=dict)
    replicate: str = ""
    channel: str = ""
    stains: list[str] = field(default_factory=list)
    edited: int = 0
    deleted: int = 0
    left_out: int = 0
    quality: dict[str, float] = field(default_factory=dict)
    sweep: dict[str, float] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    version: str = __version__


@dataclass(frozen=True)
class Run:
    """What was asked of a result folder.

    Attributes
    ----------
    settings, files
        The recipe, as a settings file holds it.
    images, unfinished
        The images' names in order, and those whose files a run may be writing.
    root, root_from_here
        The folder of the images, absolute and from the result folder.
    digests
        What each of the run's tables held when it was written.
    """

    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)
    images: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    root: str = ""
    root_from_here: str = ""
    passed_over: list[str] = field(default_factory=list)
    design: dict[str, Any] = field(default_factory=dict)
    calibration: list[dict[str, Any]] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)
    version: str = __version__
    format_version: int = FORMAT_VERSION

    def upgraded(self, **changes: Any) -> "Run":
        """Return a copy to store, in the present format."""
        return replace(self, format_version=FORMAT_VERSION, **changes)


def restored(kind: type[T], stored: Mapping[str, Any]) -> T:
    """Return a stored run or record, less what a later version has added."""
    return kind(**{each.name: stored[each.name] for each in fields(kind) if each.name in stored})
