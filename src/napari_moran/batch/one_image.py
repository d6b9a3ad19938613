"""The work that is sent to a worker.

Only a worker waits for the imports in these functions, not the process that hands out the jobs.
"""

import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.progress import Cancelled, Progress, silent
from napari_moran.backend.settings import Settings
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.batch.calibrations import values_fixed
from napari_moran.batch.jobs import Job
from napari_moran.io.atomic import WriteError
from napari_moran.io.results.folder import ResultFolder, remove
from napari_moran.io.results.records import Record

R = TypeVar("R")


class Problem(str):
    """Why an image cannot be analysed, in a sentence."""


def run_job(folder: ResultFolder, job: Job, progress: Progress = silent) -> Record:
    """Return a finished image's record, or one that gives its problem.

    Only a failure to write is raised, since it would befall all other images too.
    """
    from napari_moran.batch.steps import analyse
    from napari_moran.batch.storing import store

    if not folder.claimed:
        raise WriteError(
            f"A worker cannot see {folder.path}; keep the images and the output folder where "
            "every machine finds them under the same path."
        )
    folder.forget(job.name)
    remove(folder.path / f"{job.name}.labels.zarr")  # a run may have been killed after writing it
    record = _tried(lambda: store(folder, job, record_of(job), *analyse(job, folder, progress)))
    if isinstance(record, Problem):
        return record_of(job, record)
    folder.save(record)
    return record


def record_of(job: Job, problem: str = "", earlier: Record | None = None) -> Record:
    """Return a record that says where a job's image is now, and what it is."""
    source, origin = job.source, job.identity
    record = earlier or Record(job.name, [], job.series, "", job.stamp, str(problem))
    return replace(
        record,
        paths=[*map(os.fspath, source.paths)],
        stains=[*source.stains],
        group=source.sample.group,
        replicate=source.sample.replicate,
        channel=(job.acquired[0].stain if job.acquired else "") or record.channel,
        used={**record.used, **origin},
    )


def take_sample(role: str, images: int, job: Job) -> bytes | Problem:
    """Return what one of so many `images` gives to the calibration of a step.

    It comes pickled, so that the process that passes it on need not import the kernels.
    """
    from napari_moran.batch.steps import sample

    return _tried(lambda: pickle.dumps(sample(job, role, images)))


def fix_values(asked: Settings, taken: list[bytes]) -> tuple[dict[str, Any], list[str]] | Problem:
    """Return the values that the samples fix, and warnings."""

    def fix() -> tuple[dict[str, Any], list[str]]:
        samples = [*map(pickle.loads, taken)]
        if isinstance(asked, FinderSettings):
            return finder_values(asked, samples), []
        fixed, warnings = ANALYSES[asked.analysis].call("calibrate", samples, asked)
        return values_fixed(asked, fixed), list(warnings)

    return _tried(fix)


def finder_values(asked: FinderSettings, samples: list[Any]) -> dict[str, Any]:
    """Return the values that the images' sampled frames fix."""
    from napari_moran.backend.finding.calibrate import calibrate_frames

    # Pooled in an order that owes nothing to the names of files or groups.
    frames = sorted((f for each in samples for f in each), key=lambda f: f.frame.limits)
    if all(each.frame.limits[0] == each.frame.limits[1] for each in frames):
        return {}  # blank images must not bind those that join later
    # The frames of cells in a file of their own are those of one more channel.
    borrowed = any(each.cell_frame is not each.frame and each.cell_frame for each in frames)
    start = asked.replace(cells_from=asked.cells_from or "cells") if borrowed else asked
    return values_fixed(asked, calibrate_frames(frames, start).replace(cells_from=asked.cells_from))


def _tried(work: Callable[[], R]) -> R | Problem:
    try:
        return work()
    except (WriteError, Cancelled):
        raise
    except InputError as error:
        return Problem(error)
    except MemoryError:
        return Problem("It does not fit in memory; use fewer workers (--workers 1).")
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        return Problem(f"The analysis failed ({cause}); please report this fault.")
