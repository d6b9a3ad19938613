"""Deciding what to run on which file, and what each result is called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.source.acquisition import Channels
from napari_moran.batch.analyses.table import ENDINGS, TABLES
from napari_moran.batch.companions import named_files, usual_annotations
from napari_moran.batch.inputs import Listing
from napari_moran.batch.recipe import NAME, Recipe
from napari_moran.batch.sources import Source
from napari_moran.batch.survey import Scene
from napari_moran.io.images.read import image_stem
from napari_moran.io.results.folder import REPORT, SETTINGS, stamp

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')
_LONGEST_NAME = 200  # bytes, which leaves room for our endings
_RUN_FILES = {REPORT, SETTINGS, *(f"{table}.csv" for table in TABLES)}


@dataclass(frozen=True, slots=True)
class Job:
    """One scene of a source, and the recipe for it.

    Attributes
    ----------
    name
        Its path in the result folder, less the ending.
    stamp
        Changes whenever a file that it reads does.
    problem, warnings
        Why it cannot be run, and what is wrong with its whole experiment.
    fixed
        The values that the calibration put into the recipe, by role; None in a folder of format 1.
    sweep
        Whether its main result is wanted at other sensitivities too.
    """

    name: str
    source: Source
    series: int
    scene: Scene
    identity: Mapping[str, object]
    recipe: Recipe
    annotations: tuple[Path, ...] = ()
    region: Path | None = None
    cells: Path | None = None
    stamp: str = ""
    problem: str = ""
    warnings: tuple[str, ...] = ()
    fixed: Mapping[str, dict[str, object]] | None = field(default_factory=dict)
    sweep: bool = False

    @property
    def content(self) -> str:
        """A digest of part of the image's file, which tells it from others also once copied."""
        return self.scene.content

    @property
    def planned(self) -> dict[str, object]:
        """What its record must match for a later run to reuse it."""
        calibrated = {} if self.fixed is None else {"calibrated": self.fixed}
        return {**calibrated, "swept": self.sweep, "content": self.content}

    @property
    def inputs(self) -> list[Path]:
        """All the files that it reads."""
        return [*filter(None, [*self.source.paths, *self.annotations, self.region, self.cells])]

    @property
    def acquired(self) -> Channels:
        """How each channel to analyse was acquired."""
        return self.scene.acquired


def plan_jobs(listing: Listing, surveyed: Sequence[tuple[Source, list[Scene]]]) -> list[Job]:
    """Return one job for each scene, under a name that no other has in any letter case."""
    usual = cache(usual_annotations)
    parts: dict[Path, list[Path]] = {}
    for path in listing.parts:
        parts.setdefault(path.parent, []).append(path)
    parts_stamp = cache(lambda folder: stamp(parts.get(folder, [])))

    def annotations(recipe: Recipe, image: Path, names: list[str]) -> tuple[Path, ...]:
        if recipe.annotation:
            return _beside(recipe.annotation, image, names, "annotation")
        own = recipe.relation is None  # labels to measure may be an earlier run's
        found = [each for name in names if (each := usual(image.parent, own).get(name.casefold()))]
        if not found and own:
            return ()
        if not found or len(found[0]) > 1:
            cause = "It has no annotation"
            if found:
                cause = "It has " + " and ".join(path.name for path in found[0])
            flag = f'--labels "{NAME}_mask.png"' if own else f'--annotation "{NAME}.marks.csv"'
            raise InputError(
                f"{cause}; keep one beside it, named like {names[0]}.mask.tif, .roi, .zip or "
                f".points.csv, or say which to use ({flag})."
            )
        return tuple(found[0])

    def completed(job: Job, names: list[str]) -> Job:
        image, recipe = job.source.analysed[0], job.recipe
        # An outline holds for all stains of a field, as an annotation does not.
        shared = [*names, _plain(job.source.sample.field, job.scene.name)]
        try:
            job = replace(
                job,
                annotations=annotations(recipe, image, names) if recipe.annotated else (),
                region=_one_beside(recipe.region, image, shared, "region"),
                cells=_one_beside(recipe.cells, image, shared, "file of cells"),
            )
        except InputError as error:
            return replace(job, problem=job.problem or str(error))
        return replace(job, stamp=stamp(job.inputs) + parts_stamp(image.parent))

    jobs = [
        completed(*each) for source, scenes in surveyed for each in _jobs(listing, source, scenes)
    ]
    return list(_distinct(jobs))


def _jobs(listing: Listing, source: Source, scenes: list[Scene]) -> Iterator[tuple[Job, list[str]]]:
    """Yield each scene's job, with the names that the files beside it may begin with."""
    top, *deeper = listing.group(source.analysed[0]).split("/")
    folders = [top + "_" * (top.casefold() in _RUN_FILES), *deeper]
    files = zip(("file", "second_file"), map(listing.relative, source.analysed), strict=False)
    origin = {"group": source.sample.group, "replicate": source.sample.replicate, **dict(files)}
    every = {"files": [*map(listing.relative, source.paths)]} if source.stains[1:] else {}
    stems = [source.name, *map(image_stem, source.analysed + source.paths), source.paths[0].name]
    for series, scene in enumerate(scenes):
        own = _plain(source.name, scene.name)
        identity = {**origin, **every, "series": series, "scene": scene.name}
        name = "/".join(filter(None, [*folders, own]))
        job = Job(name, source, series, scene, identity, source.recipe, problem=scene.problem)
        # An annotation of the whole file cannot be right for each of several scenes.
        yield job, [own] if scene.name else stems


def _one_beside(pattern: str | None, image: Path, names: list[str], what: str) -> Path | None:
    found = _beside(pattern, image, names, what) if pattern else (None,)
    if len(found) > 1:
        raise InputError(f"{len(found)} files fit the name of its {what}; keep one of them.")
    return found[0]


def _beside(pattern: str, image: Path, names: list[str], what: str) -> tuple[Path, ...]:
    for name in names:
        if found := [each for each in named_files(pattern, image.parent, name) if each != image]:
            return tuple(found)
    raise InputError(f"Its {what} is missing; put {pattern.replace(NAME, names[0])} beside it.")


def _plain(stem: str, scene: str) -> str:
    """Return a name that any file system accepts."""
    name = _FORBIDDEN.sub("_", f"{stem} - {scene}" if scene else stem)
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _distinct(jobs: list[Job]) -> Iterator[Job]:
    """Tell a.tif from a.png by the ending, and whatever else would collide by a number."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    uses = Counter(key(job.name) for job in jobs)
    taken: set[str] = set()
    for job in jobs:
        base = job.name + (job.source.paths[0].suffix[:8] if uses[key(job.name)] > 1 else "")
        names = (f"{base} ({number})" if number > 1 else base for number in count(1))
        name = next(name for name in names if taken.isdisjoint(key(name + e) for e in ENDINGS))
        taken.update(key(name + ending) for ending in ENDINGS)
        yield replace(job, name=name)
