"""Running one job: the work that is sent to a worker."""

import os

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Cancelled, Progress, silent
from napari_moran.batch.jobs import Job
from napari_moran.batch.recipe import Recipe
from napari_moran.io.atomic import WriteError
from napari_moran.io.results.folder import Record, ResultFolder, remove


def run_job(recipe: Recipe, folder: ResultFolder, job: Job, progress: Progress = silent) -> Record:
    """Return a finished image's record, or one that gives its problem.

    Only a failure to write is raised, since it would befall all other images too.
    """
    # Only a worker waits for these imports, not the process that hands out the jobs.
    from napari_moran.batch.steps import analyse
    from napari_moran.batch.storing import store

    if not folder.claimed:
        raise WriteError(
            f"A worker cannot see {folder.path}; keep the images and the output folder where "
            "every machine finds them under the same path."
        )
    folder.forget(job.name)
    zarr_path = folder.path / f"{job.name}.labels.zarr"
    remove(zarr_path)  # a run may have been killed between writing it and its record
    try:
        record = store(folder, job, analyse(job, recipe, zarr_path, progress))
    except (WriteError, Cancelled):
        raise
    except InputError as error:
        return failure(job, str(error))
    except MemoryError:
        return failure(job, "It does not fit in memory; use fewer workers (--workers 1).")
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        return failure(job, f"The analysis failed ({cause}); please report this fault.")
    folder.save(record)
    return record


def failure(job: Job, problem: str) -> Record:
    """Return the record of an image that could not be analysed."""
    paths = [*map(os.fspath, job.paths)]
    return Record(job.name, paths, job.series, str(job.identity["group"]), job.stamp, problem)
