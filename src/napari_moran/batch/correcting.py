"""Saving an image's corrected labels into its result folder."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.numbering import whole_numbers
from napari_moran.batch.corrected_files import ROLES, adopt, correction_files, discard
from napari_moran.batch.finishing import finish
from napari_moran.batch.inputs import Listing
from napari_moran.batch.jobs import Job, plan_jobs
from napari_moran.batch.one_image import run_job
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.results import Results, open_results
from napari_moran.batch.sources import sources
from napari_moran.batch.survey import survey
from napari_moran.io.images.read import read_image
from napari_moran.io.images.write import write_labels
from napari_moran.io.results.folder import digest_of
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
    >>> labels = read_image("results/ctrl/a.labels.tif").data  # doctest: +SKIP
    >>> save_correction("results", "ctrl/a", labels * (labels != 7))  # doctest: +SKIP
    """
    results = results if isinstance(results, Results) else open_results(results)
    folder, root = results.folder, results.images_root
    with folder.locked():
        record = folder.record(image) if image in results.run.images else None
        if record is None or record.problem:
            raise InputError(f"{folder.path} has no result named {image!r:.80} to correct.")
        paths = next(each.paths for each in results.records if each.name == image)
        job = _job_of(results, replace(record, paths=paths))
        if labels is None:
            discard(folder, image)
        else:
            role = _role(record, channel)
            shown = correction_files(folder, image, role).shown
            if not shown.is_file():
                raise InputError(f"{image} is too large to correct, or {shown.name} is missing.")
            stored, drawn = read_image(shown), whole_numbers(labels)
            if drawn.squeeze().shape != stored.data.squeeze().shape:
                raise InputError(
                    f"The labels have shape {drawn.shape} and those of {image} "
                    f"{stored.data.shape}; give the corrected labels of that image."
                )
            write_labels(
                shown, np.reshape(drawn, stored.data.shape), stored.axes, stored.spacing_um
            )
            adopt(folder, record, role)
            digests = record.digests | {f"{image}{role}.labels.tif": digest_of(shown)}
            folder.save(replace(record, stamp="", digests=digests))
            job = replace(job, redrawn=(role,))
        folder.save_run(results.run.upgraded(unfinished=[*results.run.unfinished, image]))
        for each in results.failed:  # format 1 had no record of them
            folder.save(each)
        if (measured := run_job(folder, job, progress)).problem:
            folder.save(measured)
        folder.save_run(results.run.upgraded(digests=folder.run().digests))
        return finish(open_results(folder.path, images=root))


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
        stamp=record.stamp or job.stamp,
        fixed=record.used.get("calibrated"),
        sweep=record.used.get("swept", False),
    )
