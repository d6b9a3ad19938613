"""The published detector: steps 1 to 4 in order."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_moran.backend.cells.footprints import outline_cells
from napari_moran.backend.clusters.published import levels
from napari_moran.backend.clusters.published.pieces import (
    Pieces,
    canny_edges,
    divide,
    without_specks,
)
from napari_moran.backend.clusters.published.steps import Steps
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import keep_labels, label_pieces
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

# A smaller share of the frame after step 1b is no cell.
_LEAST_CELL = 0.01


@dataclass(frozen=True, eq=False)
class _Cell:
    """Steps 1a, 1b, 2a and 3a, on which no published setting bears."""

    bright: Array
    mask: Array
    labels: Array
    image: Array
    candidates: Array
    edges: Array
    histogram: levels.LevelHistogram
    warnings: tuple[str, ...]


def detect_published(
    frame: Frame, settings: DetectSettings, stages: Stages, cells: Array | None
) -> Found:
    """Find clusters as the paper does, in the user's `cells` or region if there is one."""
    if frame.pixels.ndim != 2:
        raise InputError(
            "The published method works on planes; choose a projection, one plane or every "
            "plane (--stack), or the adaptive method for 3-D."
        )
    if cells is not None:  # the user's outline can change between calls
        stages = NO_REUSE
    wanted = settings.outline_cells is not False
    kept = stages.within("published", wanted)
    cell = kept.reuse("cell", (), lambda: _cell(frame, wanted, stages, cells))
    pieces = kept.reuse(
        "pieces",
        settings.kernel,
        lambda: divide(cell.image, cell.candidates, cell.edges, settings.kernel),
    )

    keep, warnings = pieces.kept["4c"], cell.warnings
    histograms: tuple[levels.LevelHistogram, ...] = ()
    level = None
    if settings.rule != "none" and keep.any():
        inside = np.r_[False, keep][pieces.labels]
        values, owners = frame.pixels[inside], pieces.labels[inside] - 1
        histograms = levels.cluster_levels(values, settings.rule, settings.histograms)
        if read := [each.levels[settings.rule] for each in histograms if each.levels]:
            level = float(np.mean(read))
            keep = np.bincount(owners, values.astype(float) - level, pieces.count) > 0
        else:
            warnings += (f'No bin meets the "{settings.rule}" rule, so step 4d kept every piece.',)

    steps = Steps(
        frame,
        partial(_image_after, cell, pieces, keep),
        partial(_count_after, cell, pieces, keep),
        {"1a": (cell.histogram,), "4d": histograms},
        level,
        pieces.kept | {"4d": keep},
    )
    return Found(steps["4d"], int(keep.sum()), warnings=warnings, cells=cell.labels, steps=steps)


def _cell(frame: Frame, wanted: bool, stages: Stages, given: Array | None) -> _Cell:
    pixels = frame.pixels
    exists = np.ones(pixels.shape, bool) if frame.valid is None else frame.valid
    labels = np.zeros(pixels.shape, np.int32)
    warnings: tuple[str, ...] = ()
    if given is not None:
        labels = given
    elif wanted and frame.regions is not None:
        marks = frame.regions
        labels = label_pieces(marks)[0] if marks.dtype == bool else marks.astype(np.int32).clip(0)
    elif wanted:
        histogram = levels.cell_levels(pixels[exists])
        bright = exists & (pixels > histogram.levels.get(levels.CELL_LEVEL, np.inf))
        mask = without_specks(bright)
        if np.count_nonzero(mask) >= _LEAST_CELL * frame.count:
            return _prepared(frame, bright, mask, label_pieces(mask)[0], histogram, ())
        labels = stages.reuse("footprints", (), lambda: outline_cells(frame))
        used = (
            "the adaptive method's outline was used"
            if labels.any()
            else "the whole image was analysed"
        )
        warnings = (f"Step 1 found no cell, so {used}.",)
    mask = exists & (labels > 0) if labels.any() else exists
    return _prepared(frame, mask, mask, labels, levels.commonest_level(pixels[mask]), warnings)


def _prepared(
    frame: Frame,
    bright: Array,
    mask: Array,
    labels: Array,
    histogram: levels.LevelHistogram,
    warnings: tuple[str, ...],
) -> _Cell:
    # The outside is zero, so a cell with negative values is lifted above it.
    image = np.where(mask, frame.pixels.astype(float) - min(frame.limits[0], 0), 0)
    candidates = mask & (frame.pixels > histogram.levels[levels.CANDIDATE_LEVEL])
    edges = canny_edges(image, mask)
    return _Cell(bright, mask, labels, image, candidates, edges, histogram, warnings)


def _image_after(cell: _Cell, pieces: Pieces, keep: Array, step: str) -> Array:
    if step.startswith("4"):
        return keep_labels(pieces.labels, pieces.kept.get(step, keep))
    if step in ("3b", "3c"):
        cores = pieces.labels * (cell.edges == 0)
        return np.asarray(cores > 0 if step == "3b" else cores)
    if step == "2c":
        return np.asarray(cell.candidates & ~pieces.laplacian_edges)
    return {
        "1a": cell.bright,
        "1b": cell.mask,
        "2a": cell.candidates,
        "2b": pieces.laplacian_edges,
        "3a": cell.edges,
        "3d": pieces.labels,
    }[step]


def _count_after(cell: _Cell, pieces: Pieces, keep: Array, step: str) -> int:
    """Count a step's pieces; edges hang together at corners too, and areas only at sides."""
    if step.startswith("4"):
        return int(pieces.kept.get(step, keep).sum())
    if step in ("3b", "3c", "3d"):
        return pieces.count
    return label_pieces(_image_after(cell, pieces, keep, step), diagonal=step in ("2b", "3a"))[1]
