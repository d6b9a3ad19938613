"""The default detector: a few numbers for the whole frame, then local stages."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from napari_moran.backend.clusters.adaptive.extrema import Extrema
from napari_moran.backend.clusters.adaptive.level import Levels, choose_levels, lone_snr
from napari_moran.backend.clusters.adaptive.outlines import draw_outlines
from napari_moran.backend.clusters.adaptive.patches import WIDEST, Relief
from napari_moran.backend.clusters.adaptive.prepare import SPIKE_SIZE, Prepared
from napari_moran.backend.clusters.adaptive.size import choose_size
from napari_moran.backend.clusters.adaptive.view import Filtered, filter_frame
from napari_moran.backend.clusters.pixels import Pixels
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import keep_labels
from napari_moran.backend.results.found import Found
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages

# Sensitivity 1 divides the levels by this, and -1 multiplies them.
_SENSITIVITY_RANGE = 3.0
# The level suits the cells' crowd; on bare glass, noise alone reaches nearly this.
_SURE_ON_GLASS = 4.5


@dataclass(frozen=True, eq=False)
class _Field:
    """The cells, and the `area` of their pixels that exist: None if that is the whole frame."""

    cells: Array
    outlined: bool
    area: Array | None
    key: int

    @classmethod
    def of(cls, pixels: Pixels, cells: Array | None) -> "_Field":
        cells = np.zeros(pixels.values.shape, np.int32) if cells is None else cells
        valid = pixels.valid
        inside = cells > 0
        if not inside.any():
            return cls(cells, False, valid, -1)
        area = inside if valid is None else inside & valid
        return cls(cells, True, area, zlib.crc32(np.packbits(area).data))

    def window(self, margin: float) -> tuple[slice, ...]:
        """Return the box around the area, with a margin in the plane, if that saves much."""
        sides = [slice(0, length) for length in self.cells.shape]
        if self.area is not None:
            flat = self.area if self.area.ndim == 2 else np.asarray(self.area.any(axis=0))
            x, y, width, height = cv2.boundingRect(flat.view(np.uint8))
            if width * height < flat.size / 2:
                sides[-2:] = (
                    slice(max(start - int(margin), 0), start + length + int(margin))
                    for start, length in ((y, height), (x, width))
                )
        return tuple(sides)


def detect_adaptive(
    frame: Frame, settings: DetectSettings, stages: Stages, cells: Array | None
) -> Found:
    """Find and outline the clusters of one frame, in the user's `cells` if there are any.

    The extras are the "cells", the numbers of spots "left_out" on the glass and taken for
    "clutter", and the glass's level, "floor".
    """
    stages = stages.within("adaptive", settings.padded)
    pixels = stages.reuse("pixels", (), lambda: Pixels.of(frame, settings.padded))

    def filtered(size: float | None) -> tuple[Prepared, Filtered | None]:
        despike = size is None or size >= SPIKE_SIZE
        key = despike, settings.least_noise
        prepared = stages.reuse("prepared", key, lambda: Prepared.of(pixels, *key))
        if size is None:
            return prepared, None
        return prepared, stages.reuse("seen", (size, key), lambda: filter_frame(prepared, size))

    # A second thread does what needs no outline, and later what needs no level.
    with ThreadPoolExecutor(1) as helper:
        early = helper.submit(filtered, settings.spot_size)
        field = _Field.of(pixels, cells)
        prepared, ready = early.result()

        key = settings.least_noise, field.key
        size = settings.spot_size or stages.reuse(
            "size", key, lambda: choose_size(prepared, field.area)
        )
        sized = stages.within("sized", (size, key))
        seen = ready or sized.reuse("seen", (), lambda: filter_frame(prepared, size))
        window = field.window(WIDEST * size)
        relief = helper.submit(sized.reuse, "relief", (), lambda: Relief(seen, pixels, window))
        levels = sized.reuse(
            "levels",
            (settings.texture, settings.min_snr, settings.level),
            lambda: choose_levels(seen, field.area, pixels.span, settings),
        )

    strictness = _SENSITIVITY_RANGE**-settings.sensitivity
    clear = seen.peaks.chosen(seen.peaks.snr(levels.texture) >= strictness * levels.min_snr)
    bright = clear.score >= strictness * levels.level / pixels.span
    spots = clear.chosen(bright)
    labels, centres, left_out = _outline(pixels, relief.result(), field, spots, levels, strictness)
    return Found(
        labels,
        centres.shape[1],
        dict(zip("zyx"[-labels.ndim :], centres, strict=True)),
        {"spot_size": size, "least_noise": prepared.least_noise, "padded": pixels.padded}
        | vars(levels),
        outside=left_out,
        clutter=clear.chosen(~bright).within(field.area).at.size,
    )


def _outline(
    pixels: Pixels, relief: Relief, field: _Field, spots: Extrema, levels: Levels, strictness: float
) -> tuple[Array, Array, int]:
    """Return the labels and centres of the clusters in the cells, and the number outside."""
    sure = spots.snr(levels.texture) >= strictness * _SURE_ON_GLASS
    # Spots far from any cell are only counted.
    corner = np.array([[side.start] for side in relief.window])
    places = np.array(np.unravel_index(spots.at, field.cells.shape)) - corner
    shape = relief.seen.smooth.shape
    near = ((places >= 0) & (places < np.array(shape)[:, None])).all(axis=0)
    if field.outlined:
        near &= sure | (field.cells.ravel()[spots.at] > 0)
    seeds = np.ravel_multi_index(tuple(places[:, near]), shape)

    snr = lone_snr(levels.texture) * levels.texture
    cores = relief.patches(strictness * levels.level / pixels.span, strictness * snr)
    raised = relief.over_background(cores)
    drawn, centres = draw_outlines(
        relief.seen, raised, seeds, cores, relief.saturated, levels.texture, pixels.aspect
    )

    centres += corner
    keep = (field.cells[tuple(np.rint(centres).astype(int))] > 0) | (not field.outlined)
    labels = kept = keep_labels(drawn, keep)
    if shape != field.cells.shape:
        labels = np.zeros(field.cells.shape, np.int32)
        labels[relief.window] = kept
    return labels, centres[:, keep], int(np.count_nonzero(~keep) + np.count_nonzero(sure & ~near))
