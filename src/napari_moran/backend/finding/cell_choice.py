"""Deciding for an experiment whether it has cells, and of which kind."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from napari_moran.backend.cells.coverslip import quantile
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.engine import method as engine
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.cells import cells_in, nuclei_settings, outlines_itself
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_pieces, label_sizes
from napari_moran.backend.results.photometry import dark_level
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import NO_REUSE, Stages

S = TypeVar("S", bound=FinderSettings)

OF_NUCLEI = ("nuclei_order", "nuclei_level", "nuclei_threshold")
# Cells are counted in if this share of the sample shows any: dim images may hide theirs.
_SHARE_WITH_CELLS = 1 / 3
# What is so many times smaller than the footprint that it lies in is no nucleus.
_SPOTS_A_CELL = 30
# Spots of a fifth of the height of a cell's bright ones are this many times denser in it than on
# the coverslip, if that has more than a few. Real cells had 3.3 or more, and tissue 1.7 or less.
_LIKE_THE_CELLS, _DENSER, _FEW_SPOTS = 0.2, 2.3, 20
# Real cells covered at least this share of their field.
_USUAL_COVER = 0.1
# So few spots in all of a frame's cells are no population.
_STRAYS = 4
# Outlines may miss this share of the cells' spots, as in a neighbour that the border cuts off.
_MISSED = 0.05
# A band leaves the frame at both ends, over more than this share of the root of its area.
_BAND = 0.75


def calibrate_cells(frames: Sequence[tuple[Frame, Stages]], settings: S) -> S:
    """Choose whether cells are outlined, or what kind of cells another channel shows."""
    as_footprints = settings.replace(cells_are="footprints")

    def footprints() -> list[Array]:
        outlines = [cells_in(frame, as_footprints, stages) for frame, stages in frames]
        shown = [_shows_cells(f, own) for (f, _), own in zip(frames, outlines, strict=True)]
        return outlines if np.mean(shown) >= _SHARE_WITH_CELLS else []

    if outlines_itself(settings):
        undecided = vars(settings)["outline_cells"] is None
        return settings.replace(outline_cells=bool(footprints())) if undecided else settings
    filled = [(frame, stages) for frame, stages in frames if frame.count]
    if settings.cells_are == "footprints" or not filled:
        return settings
    stages = filled[0][1] if len(filled) == 1 else NO_REUSE
    nuclei = engine.calibrate([frame for frame, _ in filled], nuclei_settings(settings), stages)
    chosen = {name: getattr(nuclei, name.removeprefix("nuclei_")) for name in OF_NUCLEI}
    as_nuclei = settings.replace(cells_are="nuclei", **chosen)
    if settings.cells_are is None and (outlines := footprints()):
        segmented = [cells_in(frame, as_nuclei, stages) for frame, stages in filled]
        if _typical_size(outlines) > _SPOTS_A_CELL * _typical_size(segmented):
            return as_footprints
    return as_nuclei


def hold_the_spots(
    frames: Sequence[Frame], cells: Sequence[Array | None], settings: FinderSettings, stages: Stages
) -> bool:
    """Tell whether outlines are those of cells on a coverslip, and of nearly all of them.

    Around a bright band of tissue, or a patch of brighter spots, spots like the ones inside are
    nearly as dense.
    """
    assert isinstance(settings, DetectSettings)
    spots, pixels = np.zeros((2, 2))
    glows, outlined = [], 0
    for frame, labels in zip(frames, cells, strict=True):
        assert labels is not None
        found = engine.candidates(frame, settings, stages)
        found = found.chosen(np.flatnonzero(found.snr >= (settings.min_snr or 0)))
        heights = engine.own_heights(frame, settings, stages, found)
        inside = labels[tuple(found.positions.T)] > 0
        kept = (heights > 0) & (heights >= (settings.level or 0))
        searched = engine.searched(frame, settings, stages)
        # A spot's own light is part of its background.
        glow = found.background - dark_level(frame, searched) - heights / 4 - found.noise
        glows.append(np.array([glow, inside]).compress(kept, axis=1))
        labels = labels if searched is None else labels[searched]
        if not (covered := np.count_nonzero(labels > 0)):
            continue
        if (counted := heights[inside & kept]).size > _STRAYS:
            alike = heights >= _LIKE_THE_CELLS * quantile(counted, 0.75)
            # The cells' own grain is no spot.
            spots += np.bincount(inside[alike & (kept | ~inside)], minlength=2)
        else:  # a scale bar's ends, or an aggregate, say nothing of the spots around
            spots[0] += np.count_nonzero(~inside)
        pixels += labels.size - covered, covered
        outlined += 1
    # A fibre or a seam gives a small outline, which must not cost even a few spots.
    few = spots[0] < _FEW_SPOTS * outlined * min(pixels[1] / (_USUAL_COVER * pixels.sum() or 1), 1)
    denser = spots[1] * pixels[0] > _DENSER * spots[0] * pixels[1]
    return bool(few or denser) and not _miss_cells(*np.hstack(glows))


def _miss_cells(glows: Array, inside: Array) -> bool:
    """Tell whether most spots outside lie on a glow like the cells', as in smaller nuclei."""
    own, others = glows[inside > 0], glows[inside == 0]
    if not own.size or (usual := quantile(own, 0.5)) <= 0:
        return False
    lit = np.count_nonzero(others > usual / 2)
    return bool(lit > max(len(others) / 2, _MISSED * len(own), _STRAYS))


def _shows_cells(frame: Frame, outlines: Array) -> bool:
    """One island on a cleared surround may be a padded picture, and a band is tissue."""
    plane = outlines if outlines.ndim == 2 else outlines.max(axis=0)
    rim = np.concatenate([plane[0], plane[:, -1], plane[-1, ::-1], plane[::-1, 0]]) > 0
    crossings = np.count_nonzero(rim & ~np.roll(rim, 1))
    if crossings > 1 and label_pieces(plane > 0)[1] == 1:
        return bool(rim.sum() < _BAND * math.sqrt(np.count_nonzero(plane > 0)))
    if (count := outlines.max()) != 1:
        return bool(count)
    return bool(((frame.pixels > frame.pixels.dtype.type(frame.limits[0])) & (outlines == 0)).any())


def _typical_size(frames: list[Array]) -> float:
    sizes = np.concatenate([label_sizes(labels, int(labels.max())) for labels in frames])
    return float(np.median(sizes)) if sizes.size else 0.0
