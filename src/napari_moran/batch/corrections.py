"""Applying an image's corrections to the objects that were found in it."""

from pathlib import Path

import numpy as np

from napari_moran.backend.edits.correct import correct
from napari_moran.backend.edits.difference import edits_between
from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.measure import measure, measure_settings
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.batch.corrected_files import correction_files, keep_as_labels
from napari_moran.io.edits import save_edits, stored_edits
from napari_moran.io.images.read import read_image
from napari_moran.io.results.folder import ResultFolder, remove


def corrected(folder: ResultFolder, name: str, role: str, found: Objects) -> Objects:
    """Return the objects as corrected; labels changed in another program become corrections."""
    files = correction_files(folder, name, role)
    edits = [*stored_edits(files.edits)]
    now = correct(found, edits)
    if not files.changed.exists():
        return now
    try:
        after = _labels(files.changed, now)
        # The user changed what was written, which other settings may have given.
        before = _labels(files.written, now) if files.written.exists() else now.labels
    except InputError as error:
        kept = keep_as_labels(folder, name, role)
        raise InputError(
            f"Its changed labels are unreadable or have another shape than {now.labels.shape}; "
            f"they were kept as {kept}, and the next run writes the labels anew."
        ) from error
    if more := edits_between(before, after, now):
        save_edits(files.edits, [*edits, *more])
    remove(files.changed)
    return correct(found, [*edits, *more])


def _labels(path: Path, like: Objects) -> Array:
    """Read labels, or a mask whose pieces are the objects, in the shape of a result."""
    pixels = np.asarray(read_image(path).data)
    if pixels.squeeze().shape != like.labels.squeeze().shape:
        raise InputError(f"{path.name} has shape {pixels.shape}.")
    plain = measure_settings(like).without("keep", "cells_from", "positive")
    return measure(pixels.reshape(like.labels.shape), like.stack.image, settings=plain).labels
