"""Running an analysis on many images: the entry point."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from napari_moran.backend.chunks.limits import BYTES_PER_PIXEL, LARGEST_FRAME
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.progress import Progress, silent
from napari_moran.batch.analyses.table import ANALYSES, ENDINGS, TABLES
from napari_moran.batch.inputs import Listing, Paths, find_images
from napari_moran.batch.jobs import Job, Survey, plan_jobs, sources, survey
from napari_moran.batch.methods import methods
from napari_moran.batch.one_image import failure, run_job
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.workers import CRASHED, ClusterWorkers, LocalWorkers, Workers
from napari_moran.io.results.folder import SETTINGS, Record, ResultFolder
from napari_moran.io.results.joined import join_tables
from napari_moran.io.results.report import write_report
from napari_moran.io.settings import save_settings
from napari_moran.io.wording import counted


@dataclass(frozen=True, repr=False)
class BatchResult:
    """What a run did.

    Attributes
    ----------
    images
        A record for each image, with its `name`, `count`, `warnings`, `problem` and `files`.
    reused
        How many of them an earlier run had finished.
    passed_over
        The masks and earlier results that lay beside the images.
    """

    out: Path
    images: list[Record]
    reused: int
    passed_over: list[str]

    @property
    def failed(self) -> list[Record]:
        """The images that could not be analysed."""
        return [record for record in self.images if record.problem]

    def describe(self) -> str:
        """Return one line on the run."""
        done = [record for record in self.images if not record.problem]
        text = counted(len(self.images), "image")
        if not done:
            return "No image could be analysed."
        if self.failed:
            text = f"{len(done):,} of {text}"
        objects = counted(sum(record.count or 0 for record in done), "object").lower()
        side = " in the first channel" if "first" in done[0].used["settings"] else ""
        return f"{text} analysed, with {objects}{side}."

    def __repr__(self) -> str:
        return f"<{self.describe()[:-1]}, in {self.out}>"


def run_batch(
    inputs: Paths,
    out: str | os.PathLike[str],
    settings: Recipe | Finder | str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    planned: Callable[[list[Job]], None] | None = None,
    finished: Callable[[Record], None] | None = None,
) -> BatchResult:
    """Analyse files and folders into a result folder, skipping what is finished there already.

    An image that cannot be analysed is listed in the result and does not stop the run.

    Parameters
    ----------
    inputs
        One or several images or folders. Subfolders are the groups.
    settings
        `SegmentSettings` (the default), `DetectSettings`, a `Recipe`, or a settings file.
    workers
        How many cores to use; all by default.
    scheduler
        The address of a dask.distributed scheduler to use instead. Its workers need this
        package, and must find the inputs and `out` under the same paths.
    overwrite
        Discard the results in `out`. Otherwise, those of other settings or images are an error.
    progress
        Called several times a second with the images done and to do. It may raise to cancel.
    planned, finished
        Called once with all the jobs, and then with each image's record.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    recipe = _recipe(settings)
    folder = ResultFolder(Path(out).expanduser().absolute(), TABLES, ENDINGS)
    listing = find_images(inputs)
    named, passed_over = sources(listing, recipe)
    records: dict[str, Record] = {}

    with ExitStack() as cleanup:

        @cache
        def pool() -> Workers:
            started = ClusterWorkers(scheduler) if scheduler else LocalWorkers(workers)
            return cleanup.enter_context(closing(started))

        paths = [path for each in named for path in each]
        if len(named) == 1:
            surveys = {path: survey(path) for path in paths}
        else:
            read = pool().map(survey, paths, lambda: progress(0, len(named)))
            surveys = {path: found or Survey(problem=CRASHED) for path, found in read}
        jobs = plan_jobs(listing, named, surveys, recipe)
        if scheduler:
            pool()  # a wrong address is found out before anything is overwritten
        _claim(folder, recipe, jobs, overwrite)
        if planned:
            planned(jobs)

        def note(job: Job, record: Record) -> None:
            if record.problem:
                from napari_moran.batch.storing import write_failure_row

                write_failure_row(folder, job, record.problem)
            records[job.name] = record
            if finished:
                finished(record)

        reused = 0
        for job in jobs:
            if record := folder.finished(job.name, job.stamp):
                reused += 1
                # The images may have been moved since.
                note(job, replace(record, paths=[*map(os.fspath, job.paths)]))
            elif job.problem:
                note(job, failure(job, job.problem))
        waiting = [job for job in jobs if job.name not in records]
        alone = len(jobs) == 1 and not scheduler
        for job, record in _run(recipe, folder, waiting, None if alone else pool, progress):
            note(job, record)

    result = BatchResult(
        folder.path,
        [records[job.name] for job in jobs],
        reused,
        [*map(listing.relative, passed_over)],
    )
    folder.release()
    _write_run_files(folder, recipe, listing, result)
    return result


def _recipe(settings: Recipe | Finder | str | Path | None) -> Recipe:
    if isinstance(settings, str | Path):
        return Recipe.load(settings)
    if settings is None:
        return Recipe()
    return settings if isinstance(settings, Recipe) else Recipe(settings)


def _claim(folder: ResultFolder, recipe: Recipe, jobs: list[Job], overwrite: bool) -> None:
    roles = {role: {"analysis": s.analysis} | s.as_dict() for role, s in recipe.roles.items()}
    folder.claim(
        {"analysis": recipe.analysis} | roles | recipe.files,
        {job.name: (job.paths, job.stamp) for job in jobs},
        (path for job in jobs for path in (*job.paths, *job.annotations, job.region) if path),
        overwrite=overwrite,
    )


def _run(
    recipe: Recipe,
    folder: ResultFolder,
    jobs: list[Job],
    pool: Callable[[], Workers] | None,
    progress: Progress,
) -> Iterator[tuple[Job, Record]]:
    """Yield each job's record as it is finished; with no pool the work is done right here."""
    if pool is None or not jobs:
        yield from ((job, run_job(recipe, folder, job, progress)) for job in jobs)
        return
    done = 0

    def poll() -> None:
        progress(done, len(jobs))

    memory = BYTES_PER_PIXEL * min(max(job.pixels for job in jobs), LARGEST_FRAME)
    for job, record in pool().map(partial(run_job, recipe, folder), jobs, poll, memory):
        done += 1
        yield job, record or failure(job, CRASHED)
    poll()


def _write_run_files(
    folder: ResultFolder, recipe: Recipe, listing: Listing, result: BatchResult
) -> None:
    records = result.images
    for table in dict.fromkeys(["summary", *(name for r in records for name in r.tables)]):
        having = [r for r in records if table in r.tables or table == "summary"]
        parts = [folder.part(record.name, f"{table}.csv") for record in having]
        join_tables(folder.path / f"{table}.csv", parts)
    done = [record for record in records if not record.problem]
    images = {record.name: record.used for record in done}
    save_settings(folder.path / SETTINGS, recipe.roles, files=recipe.files, images=images)
    write_report(
        folder,
        records,
        title=f"{ANALYSES[recipe.analysis].title}: {listing.root.name}",
        headline=result.describe(),
        methods=methods(recipe, done),
        passed_over=result.passed_over,
    )
