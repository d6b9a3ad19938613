"""Corrections by hand, which a result folder keeps apart from the automatic labels.

For each corrected channel of an image it has the labels `before` and `after`. What differs
between the two is carried over to any later automatic result.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.measure import measure, measure_settings
from napari_moran.backend.image import Array
from napari_moran.backend.results.numbering import whole_numbers
from napari_moran.backend.results.objects import Objects
from napari_moran.batch.corrected_files import ROLES, correction_files
from napari_moran.batch.jobs import Job
from napari_moran.io.images.read import read_image
from napari_moran.io.results.folder import ResultFolder


class Corrected(NamedTuple):
    """The objects with a column `edited`, those `deleted`, and the `automatic` labels."""

    objects: Objects
    deleted: Objects
    automatic: Array


@dataclass(frozen=True, eq=False)
class Correction:
    """Labels before and after a correction; if `exact`, the result is to be `after` itself."""

    before: Array
    after: Array
    exact: bool = False

    def applied_to(self, found: Objects) -> Corrected:
        """Return the corrected objects, measured as those that were found."""
        if self.after.squeeze().shape != found.labels.squeeze().shape:
            raise InputError(
                f"Its corrected labels have shape {self.after.shape} and the result "
                f"{found.labels.shape}; correct them, or run with --discard-corrections."
            )
        before, after = (each.reshape(found.labels.shape) for each in (self.before, self.after))
        if not self.exact:
            before, after = found.labels, _carried_over(before, after, found.labels)
        objects = _measured(after, found)
        table = objects.table.assign(
            edited=np.isin(objects.table["label"], _unmatched(objects.labels, before))
        )
        objects = replace(
            found.relabelled(objects.labels, table),
            frames=objects.frames,
            warnings=objects.warnings,
        )
        gone = np.where(np.isin(before, before[after > 0]), 0, before)
        return Corrected(objects, _measured(gone, found), before)


def stored_corrections(folder: ResultFolder, job: Job) -> dict[str, Correction]:
    """Return an image's corrections, by what the names of their channels' files end in."""
    files = {role: correction_files(folder, job.name, role) for role in ROLES}
    return {
        role: Correction(_read(each.before), _read(each.after), role in job.redrawn)
        for role, each in files.items()
        if each.after.exists()
    }


def _read(path: Path) -> Array:
    return whole_numbers(np.asarray(read_image(path).data))


def _measured(labels: Array, like: Objects) -> Objects:
    cells = like.outlines
    if cells is not None and like.nuclei is not None:
        cells = replace(cells, labels=like.nuclei)
    settings = measure_settings(like).replace(keep=None)
    return measure(labels, like.stack.image, cells=cells, region=like.regions, settings=settings)


def _overlaps(one: Array, other: Array) -> tuple[Array, Array, Array]:
    """Return the pairs of labels that share pixels, 0 among them, and how many."""
    either, base = (one > 0) | (other > 0), int(other.max()) + 1
    pairs, pixels = np.unique(
        one[either].astype(np.int64) * base + other[either], return_counts=True
    )
    return *np.divmod(pairs, base), pixels


def _unmatched(one: Array, other: Array) -> Array:
    """Return the labels of `one` that no object of `other` equals, under whatever number."""
    ours, theirs, _ = _overlaps(one, other)
    equal = (theirs > 0) & (np.bincount(ours)[ours] == 1) & (np.bincount(theirs)[theirs] == 1)
    return np.unique(ours[(ours > 0) & ~equal])


def _carried_over(before: Array, after: Array, found: Array) -> Array:
    """Take from `found` the objects that were removed or redrawn, and add those drawn."""
    removed = np.where(np.isin(before, _unmatched(before, after)), before, 0)
    drawn = np.where(np.isin(after, _unmatched(after, before)), after, 0)
    labels, sizes = np.array(found, np.int64), np.bincount(found.ravel())
    for marks in (removed, drawn):
        ours, theirs, pixels = _overlaps(found, marks)
        # With other settings the same object is larger or smaller.
        same = 2 * pixels > np.minimum(sizes[ours], np.bincount(marks.ravel())[theirs])
        labels[np.isin(found, ours[same & (theirs > 0)])] = 0
    taken = np.isin(drawn, labels[labels > 0])
    shift = max(int(labels.max()), int(drawn.max()))
    return np.where(drawn > 0, drawn + shift * taken, labels)
