"""The refined method, stage by stage; docs/methods/refined.md explains it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.moran.refined.cells import Cells, Grid
from napari_moran.backend.moran.refined.floor import BOX_SIGMAS
from napari_moran.backend.moran.refined.level import choose_level
from napari_moran.backend.moran.refined.null import Noise, Null, Surroundings
from napari_moran.backend.moran.refined.outline import draw_outlines, in_focus
from napari_moran.backend.moran.refined.peaks import LEAST_Z, Chance, Peaks
from napari_moran.backend.moran.refined.pieces import Evidence, solid
from napari_moran.backend.moran.refined.scale import choose_order
from napari_moran.backend.moran.refined.split import split_at_necks
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.window import check_order
from napari_moran.backend.processing.filters import enlarge
from napari_moran.backend.processing.intensity import Intensity
from napari_moran.backend.processing.labelling import keep_labels, label_pieces, relabel
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages

# At the ends of the sensitivity slider, the level and the least z change by these factors.
_LEVEL_RANGE, _Z_RANGE = 8.0, 1.5
_NEVER_BY_CHANCE = 40.0


@dataclass(frozen=True, eq=False)
class _Tested:
    """The costly stages' results, which the sensitivity does not change."""

    noise: Noise
    null: Null
    residual: Array
    peaks: Peaks
    share_existing: float


def segment_refined(
    frame: Frame, settings: SegmentSettings, stages: Stages, whole: Chance | None = None
) -> Found:
    """Find the objects of one frame; `whole` describes the image that a chunk was cut from."""
    source = settings.polarity, settings.padded
    dark = settings.polarity == "dark"
    intensity = stages.reuse(
        "intensity", source, lambda: Intensity.of(frame, dark=dark, padded=settings.padded)
    )
    order = settings.order or stages.reuse("order", source, lambda: choose_order(intensity.values))
    check_order(order, whole.shape if whole else frame.pixels.shape)
    if intensity.exists is not None and not intensity.exists.any():
        return Found(np.zeros(frame.pixels.shape, np.int32), 0)

    grid, unit = Grid.of(order, frame.aspect), abs(intensity.unit)
    key = source, order, settings.noise_ratio, settings.texture, settings.photon
    tested = stages.reuse("test", key, lambda: _test(intensity, grid, settings))
    peaks, null = tested.peaks, tested.null
    chance = whole or Chance(grid, frame.pixels.shape, tested.share_existing)
    threshold = settings.threshold or peaks.threshold(chance, settings.false_objects)
    level = settings.level
    if level is None:
        level = choose_level(peaks, threshold, null, grid) * unit

    least_z = max(threshold / _Z_RANGE**settings.sensitivity, LEAST_Z)
    leaders, standout = peaks.groups(least_z)
    kept = standout >= level / unit / _LEVEL_RANGE**settings.sensitivity
    owners = relabel(peaks.basins.labels, np.r_[0, (np.cumsum(kept) * kept)[leaders]].astype("i4"))
    tops = peaks.basins.heights[kept], peaks.sd[kept]
    sharp = stages.reuse("focus", key, lambda: in_focus(tested.residual, intensity.exists, grid))
    drawing = draw_outlines(sharp, null.lag, grid, owners, *tops)

    labels, count = label_pieces(solid(drawing, intensity.exists, grid))
    parents = split_at_necks(labels, count, null, grid) if settings.split else np.arange(count) + 1
    evidence = Evidence.of(labels, len(parents), drawing, tested.residual, null, grid)
    columns = _columns(evidence, null, intensity, chance)
    # A hill may also claim crumbs beside its object, so each connected piece must pass the test
    # by itself. The parts that it was split into stay or go together.
    passed = evidence.has_core & (columns["score"] >= least_z)
    keep = np.bincount(parents, passed, count + 1)[parents] > 0
    keep &= evidence.size >= settings.min_size

    weakest = columns["score"][keep].min(initial=_NEVER_BY_CHANCE)
    return Found(
        keep_labels(labels, keep),
        int(keep.sum()),
        {name: values[keep] for name, values in columns.items()},
        chosen={
            "order": order,
            "level": level,
            "threshold": threshold,
            "noise_ratio": tested.noise.ratio,
            "texture": tested.noise.texture * unit,
            "photon": tested.noise.photon * unit,
            "padded": intensity.padded,
        },
        clutter=int(np.isfinite(standout).sum() - kept.sum()),
        by_chance=float(chance.false_peaks(np.array(max(weakest, least_z)))),
    )


def chunk_layout(grid: Grid) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return, along each axis, how far the method reaches and what a chunk must start on."""
    reach = tuple(math.ceil(6 * BOX_SIGMAS * sigma) for sigma in grid.sigmas)
    return reach, tuple(step * size for step, size in zip(grid.steps, grid.patch, strict=True))


def _test(intensity: Intensity, grid: Grid, settings: SegmentSettings) -> _Tested:
    cells = Cells.of(intensity.values, grid)
    surroundings = Surroundings(cells)
    unit = abs(intensity.unit)
    given = {
        name: value / scale
        for name, value, scale in (
            ("ratio", settings.noise_ratio, 1),
            ("texture", settings.texture, unit),
            ("photon", settings.photon, unit),
        )
        if value is not None
    }
    noise = (
        Noise(**given)
        if len(given) == 3
        else replace(surroundings.estimate_noise(intensity.values), **given)
    )
    null = surroundings.null(noise)
    del surroundings  # frees its arrays before the full-sized ones are made
    residual = intensity.values - enlarge(null.background, grid.steps, intensity.values.shape)
    share = 1.0 if intensity.exists is None else float(intensity.exists.mean())
    return _Tested(noise, null, residual, Peaks.of(cells, null, residual), share)


def _columns(
    evidence: Evidence, null: Null, intensity: Intensity, chance: Chance
) -> dict[str, Array]:
    z = null.z(evidence.best_cell)
    return {
        # The chance that noise alone gives so high a peak anywhere in the image.
        "p_value": -np.expm1(-chance.false_peaks(z)),
        "score": z,
    }
