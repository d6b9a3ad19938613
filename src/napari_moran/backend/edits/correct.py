"""Correcting a result by hand: the entry point."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from napari_moran.backend.edits.canvas import Canvas
from napari_moran.backend.edits.edit import TRACK_KINDS, Edit
from napari_moran.backend.edits.places import Corner, View
from napari_moran.backend.edits.replay import Replay
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.cells import Cells
from napari_moran.backend.finding.measuring import frame_table, other_pictures
from napari_moran.backend.image import Array
from napari_moran.backend.results.measure import neighbour_columns
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.photometry import surroundings
from napari_moran.backend.results.summaries import FrameFacts
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.stacks import Index, source_stages
from napari_moran.backend.stages import Stages

R = TypeVar("R", bound=Objects)

TOO_LARGE = (
    "An image that is analysed in chunks cannot be corrected by hand; correct a crop of it, "
    "or leave objects out by a rule."
)
_IDLE = "Corrections that find nothing to change with these settings"
# How the notes begin that are written anew.
_OUTDATED = ("Objects left out by the rule", "Corrected by hand", _IDLE)


class EditCounts(NamedTuple):
    """How many of a result's objects were edited by hand, and how many were deleted."""

    edited: int
    deleted: int


def correct(
    result: R, edits: Iterable[Edit], *, corner: Corner | None = None, stages: Stages | None = None
) -> R:
    """Apply corrections to a result, and measure the objects that they change.

    Parameters
    ----------
    result
        Of `segment`, `detect_clusters` or `measure`. It is left as it is.
    edits
        Applied in their order. They name places, so they also fit a result of other settings.
    corner
        Where the result starts in the image, by axis, if it was found in a part of it.
    stages
        Those that the result was found with, which spare reading the image again.

    Returns
    -------
    Objects
        Of the same class, with `edited` in `.table` and `deleted` in `.levels`. Other objects
        keep their numbers and measurements. With no edits, the result itself.

    Examples
    --------
    >>> import napari_moran as nm
    >>> labels = np.array([[1, 0, 2, 2, 0, 3, 0, 4]])
    >>> found = nm.measure(labels, np.ones(labels.shape))
    >>> fixed = correct(found, [Edit.delete((0, 0)), Edit.merge((0, 2), (0, 5))])
    >>> fixed.labels.tolist(), fixed.table["edited"].tolist()
    ([[0, 0, 2, 2, 0, 2, 0, 4]], [True, False])
    """
    if not (edits := [edits] if isinstance(edits, Edit) else list(edits)):
        return result
    if not isinstance(result, Objects) or not all(isinstance(edit, Edit) for edit in edits):
        raise InputError("Give a result and a list of corrections, such as [Edit.delete((y, x))].")
    if not isinstance(result.labels, np.ndarray):
        raise InputError(TOO_LARGE)
    view = View(result.stack, corner or {})
    fitting = [edit for edit in edits if edit.kind not in TRACK_KINDS and view.fits(edit)]
    replay = Replay(result, source_stages(stages, result.settings))
    idle = replay.apply(fitting, view)

    labels, canvases = replay.labels(), replay.canvases
    for index, canvas in canvases.items():
        labels[index] = canvas.labels
    table = _table(replay)
    spared = table.pop("by_hand").to_numpy(bool)
    frames = tuple(_counting(facts, canvases.get(facts.index)) for facts in result.frames)
    notes = tuple(note for note in result.notes if not note.startswith(_OUTDATED))
    whole = replace(result.relabelled(labels, table), frames=frames, left_out=None, notes=notes)
    kept = whole.filtered(spared)
    warnings = _warnings(kept, len(edits) - len(fitting))
    return replace(
        kept,
        notes=(*kept.notes, *_notes(kept, idle)),
        warnings=tuple(dict.fromkeys([*kept.warnings, *warnings])),
    )


def edit_counts(result: Objects[FinderSettings]) -> EditCounts:
    """Return how many objects were edited and deleted; none in an automatic result."""
    edited = result.table["edited"].sum() if "edited" in result.table else 0
    return EditCounts(int(edited), sum(int(f.values.get("deleted", 0)) for f in result.frames))


def _counting(facts: FrameFacts, canvas: Canvas | None) -> FrameFacts:
    deleted = int(facts.values.get("deleted", 0)) + (canvas.deleted if canvas else 0)
    return replace(facts, values={**facts.values, "deleted": deleted})


def _table(replay: Replay) -> pd.DataFrame:
    """Return every object's row, with `by_hand` for those that no rule may leave out."""
    result, before = replay.result, replay.table
    edited = before["edited"].to_numpy(bool) if "edited" in before else np.zeros(len(before), bool)
    counted = np.arange(len(before)) < len(result.table)
    by_hand, stays, tables = edited & counted, np.ones(len(before), bool), []
    for index, canvas in replay.canvases.items():
        rows = replay.rows(index)
        numbers = before["label"].to_numpy()[rows]
        stays[rows] = ~np.isin(numbers, [*canvas.changed, *canvas.gone])
        by_hand[rows] |= np.isin(numbers, [*canvas.by_hand])
        if canvas.changed.keys() - canvas.gone:
            tables.append(_measured(replay, index))
    others = before.assign(edited=edited | (by_hand & ~counted), by_hand=by_hand)[stays]
    table = pd.concat([others, *tables] if len(others) or not tables else tables)
    table = table.reindex(columns=others.columns).astype(others.select_dtypes("floating").dtypes)
    table = table.sort_values([*result.stepped, "label"], ignore_index=True)

    stack = result.stack
    centres = table[list(stack.frame_axes.lower())].to_numpy()
    places = table[result.stepped].to_numpy()
    # A rule sees the distances among all objects, as it does in a new result.
    for index in replay.canvases if result.left_out is None else stack.indices:
        rows = np.flatnonzero((places == index).all(axis=1))
        near = neighbour_columns(centres[rows], stack.frame_axes, stack.aspect, stack.spacing_um)
        for name, values in near.items():
            table.loc[rows, name] = values
    return table


def _measured(replay: Replay, index: Index) -> pd.DataFrame:
    """Measure the objects of a frame that have new pixels."""
    result, canvas, frame = replay.result, replay.canvases[index], replay.frame(index)
    stack, settings = result.stack, result.settings
    numbers = sorted(canvas.changed.keys() - canvas.gone)
    labels = np.zeros(canvas.labels.shape, np.int32)
    for row, number in enumerate(numbers, 1):
        labels[tuple(canvas.pixels(number).T)] = row
    key = index, settings.dark
    others = replay.stages.reuse(
        "corrected others", key, lambda: other_pictures(stack, frame, settings)
    )
    totals = Totals.of(frame, labels, len(numbers), others)
    own: dict[str, Array] = {}
    if settings.analysis != "measure":
        scores = replay.table.iloc[replay.rows(index)].set_index("label")["score"]
        own["score"] = np.array([scores[[*canvas.changed[number]]].max() for number in numbers])
    around = surroundings(frame, canvas.labels, totals.boxes)
    table = frame_table(stack, index, totals, around, own, _cells(result, index), settings)
    return table.assign(label=numbers, edited=True, by_hand=np.isin(numbers, [*canvas.by_hand]))


def _cells(result: Objects[FinderSettings], index: Index) -> Cells | None:
    if result.outlines is None:
        return None
    shape = result.labels.shape
    outlines = replace(
        result.outlines, labels=np.broadcast_to(result.outlines.labels, shape)[index]
    )
    return Cells(outlines, None if result.nuclei is None else result.nuclei[index])


def _notes(result: Objects[FinderSettings], idle: int) -> Iterator[str]:
    yield "Corrected by hand: {:,} edited, {:,} deleted.".format(*edit_counts(result))
    if idle:
        yield f"{_IDLE}: {idle:,}."


def _warnings(result: Objects[FinderSettings], unfit: int) -> Iterator[str]:
    if unfit:
        yield (
            f"Corrections not applied, as the stack was treated otherwise when they were made: "
            f"{unfit:,}; treat it as before, or correct it anew."
        )
    if result.outlines is not None and result.settings.analysis != "measure":
        table = result.table
        if outside := int((table["edited"] & (table["cell"] == 0)).sum()):
            yield f"Edited objects in no cell, which count only in the total: {outside:,}."
