"""Taking a result folder for a run, with no loss of what is there."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.batch.calibrations import Calibration
from napari_moran.batch.corrected_files import (
    ROLES,
    adopt,
    correction_files,
    edits_stamp,
    hand_over,
    put_away,
    redrawn,
)
from napari_moran.batch.jobs import Job
from napari_moran.batch.recipe import Recipe
from napari_moran.io.atomic import writing
from napari_moran.io.results.folder import (
    REPORT,
    SETTINGS,
    STATE,
    Occupied,
    ResultFolder,
    digest_of,
    remove,
)
from napari_moran.io.results.records import Record, Run
from napari_moran.io.settings import entries_of


def is_old(record: Record) -> bool:
    """Tell whether format 1's methods analysed an image, which knew no calibration."""
    return not record.problem and "calibrated" not in record.used


def check_same_run(folder: ResultFolder, recipe: Recipe, jobs: Sequence[Job]) -> None:
    """Raise Occupied if the folder has results of other settings, or of other images."""
    done = [record for record in folder.records() if not record.problem]
    if not done:
        return
    run = folder.run()
    earlier = Recipe.stored(run.settings, run.files)
    if any(map(is_old, done)):
        earlier = replace(earlier, per_image=recipe.per_image)
    if change := settings_change(earlier, recipe):
        raise Occupied(f"{folder.path} holds results made with other settings ({change})")
    present = {os.path.realpath(path) for job in jobs for path in job.source.paths}
    by_name = {job.name: job for job in jobs}
    for record in done:
        job = by_name.get(record.name)
        # Its files may have been moved or, which changes their dates, copied.
        same = job and (
            job.stamp == record.stamp or job.content == (record.used.get("content") or None)
        )
        gone = (
            job
            and job.identity["file"] == record.used["file"]
            and not Path(record.paths[0]).exists()
        )
        if not (same or gone or present.issuperset(map(os.path.realpath, record.paths))):
            raise Occupied(
                f"{folder.path} holds the results of {record.paths[0]}, which is not among "
                "these images"
            )


def settings_change(old: Recipe, new: Recipe) -> str:
    """Say which setting is the first to differ, if any does."""
    was, now = ({"analysis": r.analysis} | entries_of(r.roles) | r.files for r in (old, new))
    return _first_change(was, now)


def still_holds(calibration: Calibration, done: Sequence[Record], jobs: Sequence[Job]) -> bool:
    """Tell whether most of the images that a calibration was made on are still as they were."""
    by_name, records = {job.name: job for job in jobs}, {record.name: record for record in done}
    if not records:
        return by_name.keys() >= set(calibration.sampled)
    there = [name for name in calibration.sampled if name in by_name]
    return 2 * sum(_is_same_image(records.get(name), by_name[name]) for name in there) > len(there)


def reusable(folder: ResultFolder, job: Job) -> Record | None:
    """Return an image's record, if the job would give nothing else."""
    record = None if job.problem else folder.finished(job.name, job.stamp)
    if record is None or is_old(record):
        return record
    swept = record.used["swept"] or not job.sweep
    return record if swept and record.used["calibrated"] == job.fixed else None


def claim(
    folder: ResultFolder, run: Run, jobs: Sequence[Job], *, overwrite: bool, forget_edits: bool
) -> tuple[dict[str, Record], list[Job], list[str]]:
    """Take the folder, or raise InputError and change nothing.

    Return the records that still hold, the jobs left to do, and the user's files that were kept.
    """
    earlier, records = folder.run(), {record.name: record for record in folder.records()}
    changed = {name: roles for name, each in records.items() if (roles := redrawn(folder, each))}
    holding = {}
    for job in [] if overwrite else jobs:
        record, edits = reusable(folder, job), edits_stamp(folder, job.name)
        same = record and record.used.get("edits", "") == edits and not (forget_edits and edits)
        if record and same and job.name not in changed:
            holding[job.name] = record
    waiting = [job for job in jobs if job.name not in holding]
    names = {job.name for job in jobs}
    stale = [each for name, each in records.items() if overwrite or name not in names]
    _refuse_to_replace(folder, earlier, [*records.values()], jobs, waiting, stale, overwrite)

    kept = _clear_run_files(folder, earlier) if overwrite else []
    for name in names & changed.keys():
        adopt(folder, records[name], changed[name])
    # An image's name changes when its parent folder is given, or a namesake joins it.
    homes = {_origin(job.source.paths, job.series): job.name for job in jobs}
    for name, record in records.items():
        if name not in names and (home := homes.get(_origin(record.paths, record.series))):
            adopt(folder, record, changed.get(name, ()))
            hand_over(folder, name, home)
    for record in stale:
        folder.forget(record.name)
    for job in waiting:
        if forget_edits or not _is_same_image(records.get(job.name), job):
            folder.forget(job.name)
            kept += put_away(folder, job.name, keep=not forget_edits)
    for name, role in product(records.keys() - names, ROLES):
        remove(correction_files(folder, name, role).written)
    unfinished = [job.name for job in waiting if not job.problem]
    folder.save_run(
        replace(run, unfinished=unfinished, digests={} if overwrite else earlier.digests)
    )
    return holding, waiting, kept


def archive(folder: ResultFolder) -> str:
    """Move format 1's results into a result folder of their own, and return its name."""
    old = [record for record in folder.records() if is_old(record)]
    name = f"results of {old[0].version}"
    paths = [folder.path / file for file in _run_files(folder)]
    for record in old:
        paths += [folder.path / f for f in folder.file_names(record.name) if f in record.files]
        paths += [correction_files(folder, record.name, role).written for role in ROLES]
        tables = (f"{table}.csv" for table in folder.tables)
        paths += [folder.part(record.name, end) for end in ("jpg", "zoom", *tables, "record.json")]
    with writing(target := folder.path / name):
        (target / STATE).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder.path / STATE / "run.json", target / STATE)
        for path in filter(Path.exists, paths):
            (moved := target / path.relative_to(folder.path)).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.rename(moved)
    return name


def _run_files(folder: ResultFolder) -> list[str]:
    return [SETTINGS, REPORT, *(f"{table}.csv" for table in folder.tables)]


def _refuse_to_replace(
    folder: ResultFolder,
    earlier: Run,
    records: list[Record],
    jobs: Sequence[Job],
    waiting: list[Job],
    stale: list[Record],
    overwrite: bool,
) -> None:
    run_files = _run_files(folder)
    ours = {file for record in records for file in record.files}
    ours.update(file for name in earlier.unfinished for file in folder.file_names(name))
    ours.update(run_files if earlier.settings else ())
    at_stake = [*run_files, *(file for job in waiting for file in folder.file_names(job.name))]
    at_stake += [file for record in stale for file in record.files]
    there = [file for file in at_stake if os.path.lexists(folder.path / file)]
    protected = {os.path.realpath(path) for job in jobs for path in job.inputs}
    for file, path in ((file, folder.path / file) for file in there):
        if os.path.realpath(path) in protected:
            raise InputError(f"{path} is an input; choose another output folder.")
        if path.is_dir() and not file.endswith(".zarr"):
            raise InputError(f"{path} is a folder; choose another output folder.")
        if file not in ours and not overwrite:
            raise Occupied(f"{path} is there already, and not from this run")


def _clear_run_files(folder: ResultFolder, earlier: Run) -> list[str]:
    kept = []
    for file in _run_files(folder):
        path = folder.path / file
        if file.endswith(".csv") and path.exists() and digest_of(path) != earlier.digests.get(file):
            kept.append(folder.set_aside(file))
        remove(path)
    return kept


def _origin(paths: Sequence[str | Path], series: int) -> tuple[object, ...]:
    return *map(os.path.realpath, paths), series


def _is_same_image(record: Record | None, job: Job) -> bool:
    return (
        record is None or record.used.get("content", job.content) == job.content or not job.content
    )


def _first_change(old: object, new: object, name: str = "") -> str:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return "" if old == new else f"{name} was {'not set' if old is None else old!s:.60}"
    return next(filter(None, (_first_change(old.get(key), new[key], key) for key in new)), "")
