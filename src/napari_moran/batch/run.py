"""Running an analysis on many images: the entry point."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_moran.backend.chunks.limits import BYTES_PER_PIXEL, LARGEST_FRAME
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.batch.calibrating import calibrate_jobs
from napari_moran.batch.calibrations import Calibration
from napari_moran.batch.claiming import (
    archive,
    check_same_run,
    claim,
    is_old,
    reusable,
    settings_change,
    still_holds,
)
from napari_moran.batch.design import Design, Names
from napari_moran.batch.inputs import Paths
from napari_moran.batch.jobs import Job
from napari_moran.batch.one_image import record_of, run_job
from napari_moran.batch.plan import Plan, plan
from napari_moran.batch.recalling import result_folder
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.workers import CRASHED, ClusterWorkers, InProcess, LocalWorkers, Workers
from napari_moran.io.results.folder import ResultFolder
from napari_moran.io.results.records import Record, Run
from napari_moran.io.results.review import Review
from napari_moran.io.settings import entries_of

if TYPE_CHECKING:
    from napari_moran.batch.results import Results


def run_batch(
    inputs: Paths,
    out: str | os.PathLike[str],
    settings: Recipe | FinderSettings | str | Path | None = None,
    *,
    names: Names = None,
    control: str | None = None,
    paired: bool | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    discard_corrections: bool = False,
    progress: Progress = silent,
    planned: Callable[[list[Job]], None] | None = None,
    finished: Callable[[Record], None] | None = None,
) -> "Results":
    """Calibrate on an experiment, and analyse its images into a result folder.

    What is finished there already is not done again. An image that cannot be analysed is listed
    in the result and does not stop the run.

    Parameters
    ----------
    inputs
        One or several images or folders.
    settings
        `SegmentSettings` (the default), `DetectSettings`, a `Recipe`, or a settings file.
    names
        What says each file's group, replicate and channel: a pattern such as
        "{group}_{animal}_{field}", a sample sheet, "folders" or "scenes". By default it is read
        from the subfolders and names, or is what an earlier run into `out` was told.
    control, paired
        The group that the others are compared with, and whether groups share their replicates.
    workers
        How many cores to use; all by default.
    scheduler
        The address of a dask.distributed scheduler to use instead. Its workers need this
        package, and must find the inputs and `out` under the same paths.
    overwrite
        Discard the results in `out`. Otherwise, those of other settings or images are an error.
    discard_corrections
        Drop the corrections made by hand, which otherwise outlive even `overwrite`.
    progress
        Called several times a second with the images done and to do. It may raise to cancel.
    planned, finished
        Called once with all the jobs, and then with each image's record.

    Returns
    -------
    Results
        As from `open_results`. Read its `.cautions` first.

    Examples
    --------
    >>> import tempfile, tifffile, napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> folder = Path(tempfile.mkdtemp())
    >>> tifffile.imwrite(folder / "a.tif", puncta(size=128).image.data)
    >>> run_batch(folder / "a.tif", folder / "results").summary["file"].tolist()
    ['a.tif']
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    recipe, folder = _recipe(settings), result_folder(out)
    earlier = folder.run()
    with closing(ClusterWorkers(scheduler) if scheduler else LocalWorkers(workers)) as pool:
        order = [] if overwrite else [r.used["channels"] for r in folder.records() if not r.problem]
        first = next(iter(order), ())
        experiment = plan(inputs, recipe, names, pool, progress, earlier, first, _prepare_report)
        decided = _decisions(experiment.design, control, paired)
        with folder.locked(), closing(pool):
            here = InProcess() if len(experiment.jobs) == 1 and not scheduler else pool
            poll = partial(progress, 0, len(experiment.jobs))
            run, jobs, kept = _calibrated(folder, experiment, recipe, here, poll, overwrite)
            holding, waiting, tables = claim(
                folder, run, jobs, overwrite=overwrite, forget_edits=discard_corrections
            )
            if decided:
                replace(Review.load(folder.path), **decided).save(folder.path)
            if planned:
                planned(jobs)
            for record in _run(folder, jobs, holding, waiting, here, progress):
                if finished:
                    finished(record)
            pool.close()
            folder.save_run(replace(folder.run(), unfinished=[]))
            return _finished(folder, len(holding), [*kept, *tables])


def _prepare_report(design: Design) -> None:
    """Import what the report needs, which takes as long as the workers' start."""
    for_groups = ("matplotlib.figure", "scipy.special") if design.groups[1:] else ()
    for module in ("napari_moran.batch.finishing", *for_groups):
        import_module(module)


def _finished(folder: ResultFolder, reused: int, kept: list[str]) -> "Results":
    from napari_moran.batch.finishing import finish
    from napari_moran.batch.results import open_results

    return finish(replace(open_results(folder.path), reused=reused, kept=kept))


def _recipe(settings: Recipe | FinderSettings | str | Path | None) -> Recipe:
    if isinstance(settings, str | Path):
        return Recipe.load(settings)
    return settings if isinstance(settings, Recipe) else Recipe(settings)


def _decisions(design: Design, control: str | None, paired: bool | None) -> dict[str, Any]:
    decided: dict[str, Any] = {} if paired is None else {"paired": paired}
    if control is not None:
        groups = {group.casefold(): group for group in design.groups}
        if control not in design.groups and control.strip().casefold() not in groups:
            there = f"choose one of: {', '.join(design.groups):.200}"
            there = there if groups else "say what the groups are (--names)"
            raise InputError(f"There is no group {control!r:.40}; {there}.")
        decided["control"] = (
            control if control in design.groups else groups[control.strip().casefold()]
        )
    return decided


def _calibrated(
    folder: ResultFolder,
    experiment: Plan,
    recipe: Recipe,
    workers: Workers,
    poll: Callable[[], None],
    overwrite: bool,
) -> tuple[Run, list[Job], list[str]]:
    """Return the run and its jobs with their values fixed, and what was moved out of the way."""
    jobs, earlier, stored, kept = experiment.jobs, folder.run(), [], []
    if not overwrite:
        check_same_run(folder, recipe, jobs)
    records = [] if overwrite else [record for record in folder.records() if not record.problem]
    if any(map(is_old, records)):
        # Images that were each given their own threshold cannot be joined by calibrated ones.
        if all(job.problem or reusable(folder, job) for job in jobs):
            recipe = replace(recipe, per_image=True)
            jobs = [replace(job, fixed=None, sweep=False) for job in jobs]
        else:
            kept = [archive(folder)]
    if earlier.settings and not overwrite:
        same = not settings_change(Recipe.stored(earlier.settings, earlier.files), recipe)
        stored = [Calibration.from_dict(each) for each in earlier.calibration if same]
        stored = [each for each in stored if still_holds(each, records, jobs)]
    if kept or not any(map(is_old, records)):
        jobs, stored = calibrate_jobs(jobs, recipe, stored, workers, poll)
    root, from_here = experiment.listing.root, ""
    with suppress(ValueError):  # on another drive
        from_here = Path(os.path.relpath(root, folder.path)).as_posix()
    run = Run(
        entries_of(recipe.roles),
        recipe.files,
        images=[job.name for job in jobs],
        root=str(root),
        root_from_here=from_here,
        passed_over=experiment.passed_over,
        design=experiment.stored_design,
        calibration=[*map(asdict, stored)],
    )
    return run, jobs, kept


def _run(
    folder: ResultFolder,
    jobs: list[Job],
    holding: dict[str, Record],
    waiting: list[Job],
    workers: Workers,
    progress: Progress,
) -> Iterator[Record]:
    """Yield each image's record as soon as it is stored."""

    def noted(record: Record) -> Record:
        if record != folder.record(record.name):
            if record.problem:
                folder.forget(record.name)
            folder.save(record)
        return record

    for job in jobs:
        if job.problem or job.name in holding:  # it may have been moved, or regrouped
            yield noted(record_of(job, job.problem, holding.get(job.name)))
    jobs, done = [job for job in waiting if not job.problem], 0
    if isinstance(workers, InProcess):
        yield from (noted(run_job(folder, job, progress)) for job in jobs)
        return

    def poll() -> None:
        progress(done, len(jobs))

    memory = BYTES_PER_PIXEL * min(
        max((job.scene.pixels for job in jobs), default=0), LARGEST_FRAME
    )
    for job, record in workers.map(partial(run_job, folder), jobs, poll, memory):
        done += 1
        yield noted(record or record_of(job, CRASHED))
    if jobs:
        poll()
