"""Calibrating once for an experiment: each channel, and then the steps that follow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.acquisition import Acquisition, Channels, sets_of, spread
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.batch.calibrations import Calibration, values_fixed
from napari_moran.batch.companions import partner_files
from napari_moran.batch.design import Names
from napari_moran.batch.fields import read_images
from napari_moran.batch.inputs import Paths
from napari_moran.batch.jobs import Job
from napari_moran.batch.one_image import Problem, fix_values, take_sample
from napari_moran.batch.plan import plan
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.workers import CRASHED, InProcess, Workers


def calibrate_jobs(
    jobs: Sequence[Job],
    recipe: Recipe,
    stored: Sequence[Calibration],
    workers: Workers,
    poll: Callable[[], None],
) -> tuple[list[Job], list[Calibration]]:
    """Return the jobs with their values fixed, and the calibrations, among them the `stored`."""
    current = {job.name: job for job in _with_single_stain(jobs, recipe)}
    calibrations: list[Calibration] = []
    for at, (role, asked) in enumerate(recipe.roles.items()):
        finding = at < len(recipe.finders)
        if recipe.per_image if finding else not ANALYSES[asked.analysis].has("sample"):
            continue
        channels = slice(at, at + 1) if finding else slice(None)
        kinds = {name: job.acquired[channels] for name, job in current.items() if not job.problem}
        known = {_renamed(each, kinds): each for each in stored if each.role == role}
        for kind, names in sets_of(kinds, [*known]).items():
            own = [current[name] for name in names]
            found = known.get(kind) or _calibrate(own, role, kind, workers, poll)
            if isinstance(found, Calibration):
                if found.values or not finding:
                    calibrations.append(replace(found, acquired=kind, images=names))
                current |= {job.name: job for job in _fixed(own, found)}
            else:
                current |= {job.name: replace(job, problem=found[job.name]) for job in own}
    return [*current.values()], calibrations


def calibrate_folder(
    inputs: Paths,
    settings: Recipe | Finder,
    like: Image | None = None,
    *,
    names: Names = None,
    progress: Progress = silent,
) -> Recipe:
    """Return the recipe with the values that a batch on these images would fix.

    Parameters
    ----------
    inputs, settings, names
        As for `run_batch`.
    like
        Where images are calibrated apart, one of those whose values are wanted. It is known by
        its name, or else by how it was acquired. By default the first is meant.
    progress
        Called several times for each image that is read. It may raise to cancel.

    Returns
    -------
    Recipe
        Its `finder` or `finders` are the calibrated settings.

    Examples
    --------
    >>> import tempfile, tifffile, napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> folder = Path(tempfile.mkdtemp())
    >>> tifffile.imwrite(folder / "a.tif", puncta(size=128).image.data)
    >>> calibrate_folder(folder, nm.SegmentSettings()).finder.level > 0
    True
    """
    recipe = settings if isinstance(settings, Recipe) else Recipe(settings)
    planned = plan(inputs, recipe, names, InProcess(), progress).jobs
    jobs = [job for job in planned if not job.problem]
    if not jobs:
        raise InputError(f"{planned[0].name}: {planned[0].problem}")
    wanted = _job_like(jobs, like, recipe.finder) if like else jobs[0]
    if len(recipe.steps) == 1:  # the other sets have no say
        sets = sets_of({job.name: job.acquired for job in jobs}).values()
        own = set(next(each for each in sets if wanted.name in each))
        jobs = [job for job in jobs if job.name in own]
    jobs = calibrate_jobs(jobs, recipe, (), InProcess(), lambda: progress(0, 0))[0]
    wanted = next(job for job in jobs if job.name == wanted.name)
    if wanted.problem:
        raise InputError(f"{wanted.name}: {wanted.problem}")
    return wanted.recipe


def _job_like(jobs: list[Job], image: Image, finder: Finder) -> Job:
    kind = Acquisition.of(image, finder)

    def fits(own: Acquisition) -> bool:
        # Another reader may have opened it without its pixel size.
        seen = replace(kind, stain=own.stain, pixel_um=kind.pixel_um or own.pixel_um)
        return not seen.differences(own)

    fitting = [job for job in jobs if fits(job.acquired[0])]
    fitting.sort(key=lambda job: bool(job.acquired[0].pixel_um) != bool(kind.pixel_um))
    named = [job for job in fitting if image.name and image.name in job.source.analysed[0].name]
    if not named:  # a file from elsewhere may still say its stain
        stains = [(job.acquired[0].stain.casefold(), job) for job in fitting]
        named = [job for stain, job in stains if stain in image.name.casefold()]
    if not named:
        raise InputError(
            "No image in that folder was acquired like this one (channel, bit depth, pixel size "
            "and exposure); open one of its images."
        )
    return named[0]


def _calibrate(
    jobs: list[Job], role: str, kind: Channels, workers: Workers, poll: Callable[[], None]
) -> Calibration | dict[str, str]:
    """Calibrate a set on a sample, or return each job's problem if that cannot be done."""
    problems: dict[str, str] = {}
    samples: dict[str, bytes] = {}
    wanted = {job.identity["group"] for job in jobs}
    # A group whose share cannot be read gets another.
    while untried := [j for j in jobs if j.identity["group"] in wanted and j.name not in problems]:
        chosen = spread(untried, [job.identity["group"] for job in untried])
        if samples:
            chosen = [*{job.identity["group"]: job for job in chosen}.values()]
        sample = partial(take_sample, role, len(chosen) + len(samples))
        taken = {job.name: found for job, found in workers.map(sample, chosen, poll)}
        for job in chosen:
            if isinstance(found := taken[job.name], Problem | None):
                problems[job.name] = str(found or CRASHED)
            else:
                samples[job.name] = found
        read = {job.identity["group"] for job in chosen if job.name in samples}
        wanted = {job.identity["group"] for job in chosen} - read
    if not samples:
        return problems
    asked = next(job for job in jobs if job.name in samples).recipe.roles[role]
    [(_, fixed)] = workers.map(partial(fix_values, asked), [[*samples.values()]], poll)
    if isinstance(fixed, Problem | None):
        return {job.name: str(fixed or CRASHED) for job in jobs}
    sampled = [job.name for job in jobs if job.name in samples]
    return Calibration(role, kind, fixed[0], sampled, warnings=fixed[1])


def _fixed(jobs: list[Job], found: Calibration) -> Iterator[Job]:
    changed = cache(lambda recipe: recipe.changed(found.role, found.values))
    for job in jobs:
        fixed = dict(job.fixed or {})
        if found.values:
            fixed[found.role] = fixed.get(found.role, {}) | found.values
        warnings = (*job.warnings, *found.warnings)
        yield replace(job, recipe=changed(job.recipe), fixed=fixed, warnings=warnings)


def _renamed(stored: Calibration, kinds: dict[str, Channels]) -> Channels:
    """Follow a stain's name, which the files of a second stain may only now have revealed."""
    now = next((kinds[name] for name in stored.sampled if name in kinds), stored.acquired)
    return tuple(
        replace(old, stain=new.stain) for old, new in zip(stored.acquired, now, strict=True)
    )


def _with_single_stain(jobs: Sequence[Job], recipe: Recipe) -> Sequence[Job]:
    """Set the last step from a control with one stain, if the recipe has one."""
    usable = next((job for job in jobs if not job.problem), None)
    if not (recipe.single_stain and usable):
        return jobs
    stains = usable.source.stains
    images = read_images(partner_files(Path(recipe.single_stain), recipe.pair or stains), 0, stains)
    asked = recipe.steps[-1]
    learnt = ANALYSES[asked.analysis].call(
        "from_single_stain", images, usable.recipe.finders, asked
    )
    values = values_fixed(asked, learnt)
    return [*_fixed([*jobs], Calibration(asked.analysis, (), values, []))]
