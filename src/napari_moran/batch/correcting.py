"""Correcting the images of a finished run, so that its tables and report follow."""

import os
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.numbering import whole_numbers
from napari_moran.backend.results.objects import Objects
from napari_moran.batch.corrected_files import (
    ROLES,
    adopt,
    correction_files,
    edits_stamp,
    put_away,
    redrawn,
)
from napari_moran.batch.finishing import finish
from napari_moran.batch.inputs import Listing
from napari_moran.batch.jobs import Job, plan_jobs
from napari_moran.batch.one_image import run_job
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.results import Results, open_results
from napari_moran.batch.sources import sources
from napari_moran.batch.steps import automatic
from napari_moran.batch.survey import survey
from napari_moran.io.images.read import read_image
from napari_moran.io.images.write import write_labels
from napari_moran.io.results.records import Record


def save_correction(
    results: Results | str | os.PathLike[str],
    image: str,
    labels: ArrayLike | None,
    *,
    channel: str | int = 0,
    progress: Progress = silent,
) -> Results:
    """Replace one image's labels in a result folder; the tables and the report follow.

    The correction is kept apart from the automatic labels, and outlives any later run.

    Parameters
    ----------
    results
        The result folder, or what `open_results` gave for it.
    image
        The image's name, as in the column `image`.
    labels
        The corrected labels, shaped like the stored ones. None drops the image's corrections.
    channel
        Of a colocalization, the name of the channel that was corrected, or its place from 0.

    Returns
    -------
    Results
        The folder as it is now, with `edited` in its summary and its table of objects.

    Examples
    --------
    >>> import tempfile, tifffile, napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> folder = Path(tempfile.mkdtemp())
    >>> tifffile.imwrite(folder / "a.tif", puncta(size=128).image.data)
    >>> run = nm.run_batch(folder / "a.tif", folder / "results")
    >>> labels = tifffile.imread(run.out / "a.labels.tif")
    >>> save_correction(run, "a", labels * (labels != 1)).summary["deleted"].tolist()
    [1]
    """
    results = _opened(results)
    folder, record = results.folder, _record(results, image)
    _job_of(results, record)  # nothing is changed if the image cannot be measured
    with folder.locked():
        if labels is None:
            adopt(folder, record, redrawn(folder, record))
            put_away(folder, image, keep=False)
            return _updated(results, progress, image)
        files = correction_files(folder, image, _role(record, channel))
        if not files.labels.is_file():
            raise InputError(f"{image} cannot be corrected, since it has no {files.labels.name}.")
        stored, drawn = read_image(files.labels), whole_numbers(labels)
        if drawn.squeeze().shape != stored.data.squeeze().shape:
            raise InputError(
                f"The labels have shape {drawn.shape} and those of {image} "
                f"{stored.data.shape}; give the corrected labels of that image."
            )
        write_labels(files.labels, drawn.reshape(stored.data.shape), stored.axes, stored.spacing_um)
        return _updated(results, progress)


def update_results(
    results: Results | str | os.PathLike[str], progress: Progress = silent
) -> Results:
    """Measure again the images whose corrections or labels have changed since their run."""
    results = _opened(results)
    with results.folder.locked():
        return _updated(results, progress)


def automatic_objects(
    results: Results | str | os.PathLike[str], image: str, progress: Progress = silent
) -> dict[str, Objects]:
    """Return an image's objects as its run found them, by what their files' names end in."""
    results = _opened(results)
    return automatic(_job_of(results, _record(results, image)), progress)


def _opened(results: Results | str | os.PathLike[str]) -> Results:
    if isinstance(results, Results):
        return open_results(results.out, images=results.images_root)
    return open_results(results)


def _record(results: Results, image: str) -> Record:
    for record in results.done:
        if record.name == image:
            return record
    raise InputError(f"{results.out} has no result named {image!r:.80} to correct.")


def _updated(results: Results, progress: Progress, also: str = "") -> Results:
    folder, jobs = results.folder, []
    for record in results.records:
        changed = redrawn(folder, record)
        edited = edits_stamp(folder, record.name) != record.used.get("edits", "")
        if (changed or edited or record.name == also) and not record.problem:
            jobs.append(_job_of(results, record))
            adopt(folder, record, changed)
        elif results.run.format_version == 1:  # which had no record of an image that failed
            folder.save(record)
    run = results.run.upgraded()
    folder.save_run(replace(run, unfinished=[*run.unfinished, *(job.name for job in jobs)]))
    for done, job in enumerate(jobs):
        progress(done, len(jobs))
        # Once begun, an image is finished: its earlier result is gone by then.
        if (record := run_job(folder, job)).problem:
            folder.save(record)
    folder.save_run(run)
    return finish(_opened(results))


def _role(record: Record, channel: str | int) -> str:
    names = record.used["channels"]
    roles = ROLES[1:] if names[1:] else ROLES[:1]
    at = names.index(channel) if channel in names else channel
    if at not in range(len(roles)):
        raise InputError(f"{record.name} has no channel {channel!r:.40}; choose among {names}.")
    return roles[int(at)]


def _job_of(results: Results, record: Record) -> Job:
    """Return the job that repeats an image's analysis with the values that it used."""
    paths = [*map(Path, record.paths)]
    if results.images_root is None or not all(map(Path.exists, paths)):
        raise InputError(
            f"Measuring needs {paths[0]}, which is not there; open the results with the "
            "folder of their images."
        )
    listing = Listing(results.images_root, paths, [], [])
    source = sources(listing, results.design, results.recipe)[0]
    job = plan_jobs(listing, [(source, survey(source))])[record.series]
    if job.problem:
        raise InputError(job.problem)
    used = Recipe.stored(record.used["settings"], results.run.files)
    recipe = source.recipe
    for role, values in record.used.get("calibrated", {}).items():
        recipe = recipe.changed(role, values)
    if recipe.takes_pair and not recipe.cells:
        recipe = recipe.on_channels([finder.channel for finder in used.finders])
    return replace(
        job,
        name=record.name,
        recipe=recipe,
        stamp=record.stamp,
        warnings=tuple(
            w for c in results.calibration if record.name in c.images for w in c.warnings
        ),
        fixed=record.used.get("calibrated"),
        sweep=record.used.get("swept", False),
    )
