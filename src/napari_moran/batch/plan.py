"""From files and folders to the jobs of an experiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.batch.design import Design, Names, read_design
from napari_moran.batch.inputs import Listing, Paths, find_images
from napari_moran.batch.jobs import Job, plan_jobs
from napari_moran.batch.naming.sample import row_of
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.sources import sources, without_companions
from napari_moran.batch.survey import Scene, survey
from napari_moran.batch.workers import CRASHED, InProcess, Workers
from napari_moran.io.results.records import Run


@dataclass(frozen=True)
class Plan:
    """The jobs of an experiment; `passed_over` are pictures that none of them analyses."""

    listing: Listing
    design: Design
    stored_design: dict[str, object]
    jobs: list[Job]
    passed_over: list[str]


def plan(
    inputs: Paths,
    recipe: Recipe,
    names: Names,
    workers: Workers,
    progress: Progress,
    earlier: Run | None = None,
    channel_order: Sequence[str] = (),
    meanwhile: Callable[[Design], None] = lambda design: None,
) -> Plan:
    """Find the images and read their headers.

    What an `earlier` run was told of the names still holds, as does its order of two channels.
    `meanwhile` is called while the workers start.
    """
    measuring = recipe.annotated and recipe.relation is None
    listing = without_companions(find_images(inputs, lone_labels=measuring), recipe)
    names = names or _remembered(listing, earlier or Run())
    design = read_design(listing, names)
    found = sources(listing, design.of_files, recipe)
    readers = workers if found[1:] else InProcess()
    readers.start(len(found))
    meanwhile(design)
    read = dict(readers.map(survey, found, lambda: progress(0, len(found))))
    surveyed = [(each, read[each] or [Scene(problem=CRASHED)]) for each in found]
    jobs, left_out = _in_their_groups(plan_jobs(listing, surveyed), design)
    _refuse_mixed_numbers(jobs, recipe)
    swept = (
        len(design.groups) > 1 and recipe.finder.as_dict().get("method", "published") != "published"
    )
    jobs = [replace(job, sweep=swept) for job in _in_one_order(jobs, channel_order)]
    used = {path for each in found for path in each.paths}
    unused = sorted({*listing.passed_over, *listing.images} - used)
    told = names if isinstance(names, str) and not Path(names).is_file() else bool(names)
    stored = design.as_dict() | {"notes": design.notes, "told": told}
    if isinstance(names, str | Path) and told is True:
        stored["sheet"] = str(Path(names).expanduser().absolute())
    return Plan(listing, design, stored, jobs, [*map(listing.relative, unused), *left_out])


def _in_their_groups(jobs: list[Job], design: Design) -> tuple[list[Job], list[str]]:
    """Return the jobs with each scene's own group and replicate, and the scenes not in use."""
    used, left_out = [], []
    for job in jobs:
        file, scene = str(job.identity["file"]), job.scene.name
        # A file whose scenes are not known keeps its place, to be listed with its problem.
        if sample := design.sample(file, scene) if scene else job.source.sample:
            identity = {**job.identity, "group": sample.group, "replicate": sample.replicate}
            used.append(replace(job, source=replace(job.source, sample=sample), identity=identity))
        else:
            left_out.append(row_of(file, scene))
    if not used:
        raise InputError(f"No scene is in use, such as {left_out[0]}; give the names again.")
    return used, left_out


def _remembered(listing: Listing, earlier: Run) -> Names:
    """Return what an earlier run was told; in a table of its files, new ones are proposed."""
    told, sheet = earlier.design.get("told"), earlier.design.get("sheet", "")
    if told is not True:
        return told or None
    if Path(sheet).is_file():
        return Path(sheet)
    design, proposed = Design.from_dict(earlier.design), read_design(listing).samples
    known = {*earlier.passed_over, *design.of_files.samples}
    added = {file: each for file, each in proposed.items() if file not in known}
    return replace(design, samples={**added, **design.samples})


def _refuse_mixed_numbers(jobs: list[Job], recipe: Recipe) -> None:
    """Refuse a channel's number if a stain has it in one file, and another number in the next."""
    orders = {tuple(map(str.casefold, job.scene.channels)): job for job in reversed(jobs)}
    given = (name for finder in recipe.finders for name in (finder.channel, finder.cells_from))
    for number in (name for name in given if name and name.strip().isdecimal()):
        at = int(number[:9])
        meant = {o[at]: job for o, job in orders.items() if at < len(o) and number not in o}
        for stain, job in meant.items():
            for order, other in orders.items():
                if stain in order and order.index(stain) != at and number not in order:
                    name, there = job.scene.channels[at], other.scene.channels[at : at + 1]
                    raise InputError(
                        f"Channel {at} is {name} in {job.identity['file']}, but "
                        f"{''.join(there) or 'missing'} in {other.identity['file']}; "
                        "give the channel by its name."
                    )


def _in_one_order(jobs: list[Job], order: Sequence[str]) -> list[Job]:
    """Where two channels were not chosen, take each file's in the order of the first's."""
    ordered = []
    for job in jobs:
        names = [each.channel or "" for each in job.acquired]
        chosen = job.recipe.pair or any(finder.channel for finder in job.recipe.finders)
        if len(names) == 2 and all(names) and not chosen:
            order = order if order and all(order) else names
            if [name.casefold() for name in names] == [name.casefold() for name in order[::-1]]:
                scene = replace(job.scene, acquired=job.acquired[::-1])
                job = replace(job, recipe=job.recipe.on_channels(names[::-1]), scene=scene)
        ordered.append(job)
    return ordered
