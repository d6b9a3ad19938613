"""Deciding what to run on which file, and what each result is called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import ENDINGS
from napari_moran.batch.companions import named_files, paired, usual_annotations
from napari_moran.batch.inputs import Listing
from napari_moran.batch.recipe import NAME, Recipe
from napari_moran.io.images.read import ImageFile, image_stem
from napari_moran.io.results.folder import stamp

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')
_LONGEST_NAME = 200  # bytes, which leaves room for our endings


@dataclass(frozen=True, slots=True)
class Survey:
    """What a file's header tells: its scenes and the pixels of the largest, or its problem."""

    scenes: tuple[str, ...] = ("",)
    pixels: int = 0
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Job:
    """One scene of a file, or of a pair of files.

    `name` is its path in the result folder, less the ending. `stamp` changes whenever a file
    that it reads does. With a `problem` it cannot be run.
    """

    name: str
    paths: tuple[Path, ...]
    series: int
    identity: Mapping[str, str | int]
    pixels: int = 0
    annotations: tuple[Path, ...] = ()
    region: Path | None = None
    stamp: str = ""
    problem: str = ""


def survey(path: Path) -> Survey:
    """Read a file's header."""
    try:
        file = ImageFile(path)
        sizes = [file.pyramid(series)[0].size for series in range(len(file.names))]
    except InputError as error:
        return Survey(problem=str(error))
    return Survey(tuple(file.names), max(sizes))


def sources(listing: Listing, recipe: Recipe) -> tuple[dict[tuple[Path, ...], str], list[Path]]:
    """Return each file or pair to analyse with its name, and the images that are passed over."""
    for pattern in (recipe.region, recipe.annotation):
        if pattern and NAME not in pattern and not named_files(pattern, listing.root, ""):
            raise InputError(
                f"There is no file {pattern}; check its name, or write {NAME} where each "
                "image has its own."
            )
    companions = {
        file
        for pattern in (recipe.region, recipe.annotation)
        if pattern
        for path in listing.images
        for file in named_files(pattern, path.parent, image_stem(path))
        if file != path
    }
    images = [path for path in listing.images if path not in companions]
    if not images:
        raise InputError("The region or annotation names the images themselves; correct it.")
    named: dict[tuple[Path, ...], str] = {(path,): image_stem(path) for path in images}
    others: list[Path] = []
    if recipe.pair:
        named, others = paired(images, recipe.pair)
    return named, sorted({*listing.passed_over, *others, *companions.intersection(listing.images)})


def plan_jobs(
    listing: Listing,
    named: Mapping[tuple[Path, ...], str],
    surveys: Mapping[Path, Survey],
    recipe: Recipe,
) -> list[Job]:
    """Return one job for each scene, under a name that no other has in any letter case."""
    usual = cache(usual_annotations)
    parts: dict[Path, list[Path]] = {}
    for path in listing.parts:
        parts.setdefault(path.parent, []).append(path)
    parts_stamp = cache(lambda folder: stamp(parts.get(folder, [])))

    def annotations(image: Path, names: list[str]) -> tuple[Path, ...]:
        if recipe.annotation:
            return _beside(recipe.annotation, image, names, "annotation")
        found = [each for name in names if (each := usual(image.parent).get(name.casefold()))]
        if not found or len(found[0]) > 1:
            cause = "It has no annotation"
            if found:
                cause = "It has " + " and ".join(path.name for path in found[0])
            raise InputError(
                f"{cause}; keep one beside it, named like {names[0]}.mask.tif, .roi, .zip or "
                f'.points.csv, or say which to use (--annotation "{NAME}.marks.csv").'
            )
        return tuple(found[0])

    def completed(job: Job, names: list[str]) -> Job:
        image = job.paths[0]
        try:
            marks = annotations(image, names) if recipe.annotated else ()
            regions = _beside(recipe.region, image, names, "region") if recipe.region else ()
            if len(regions) > 1:
                raise InputError(f"{len(regions)} files fit the region's name; keep one of them.")
        except InputError as error:
            return replace(job, problem=job.problem or str(error))
        state = stamp([*job.paths, *marks, *regions]) + parts_stamp(image.parent)
        return replace(job, annotations=marks, region=next(iter(regions), None), stamp=state)

    jobs = [
        completed(job, names)
        for paths, stem in named.items()
        for job, names in _scenes(listing, paths, stem, surveys, recipe)
    ]
    return list(_distinct(jobs))


def _scenes(
    listing: Listing,
    paths: tuple[Path, ...],
    stem: str,
    surveys: Mapping[Path, Survey],
    recipe: Recipe,
) -> Iterator[tuple[Job, list[str]]]:
    """Yield each scene's job, with the names that the files beside it may begin with."""
    found = [surveys[path] for path in paths]
    problem = next((each.problem for each in found if each.problem), "")
    if recipe.pair and len(paths) == 1:
        problem = f"It has no partner; each {recipe.pair[0]} file needs a {recipe.pair[1]} file."
    elif not problem and len({len(each.scenes) for each in found}) > 1:
        problem = "The two files hold different numbers of scenes; pair files of the same scenes."
    scenes = ("",) if problem or len(found[0].scenes) == 1 else found[0].scenes
    group = listing.group(paths[0])
    for series, scene in enumerate(scenes):
        own = _plain(stem, scene)
        identity: dict[str, str | int] = {"group": group}
        identity |= dict(zip(("file", "second_file"), map(listing.relative, paths), strict=False))
        identity |= {"series": series, "scene": scene}
        pixels = sum(each.pixels for each in found)
        job = Job(f"{group}/{own}".lstrip("/"), paths, series, identity, pixels, problem=problem)
        # An annotation of the whole file cannot be right for each of several scenes.
        yield job, [own] if scene else [stem, *map(image_stem, paths), paths[0].name]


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
        base = job.name + (job.paths[0].suffix[:8] if uses[key(job.name)] > 1 else "")
        names = (f"{base} ({number})" if number > 1 else base for number in count(1))
        name = next(name for name in names if taken.isdisjoint(key(name + e) for e in ENDINGS))
        taken.update(key(name + ending) for ending in ENDINGS)
        yield replace(job, name=name)
