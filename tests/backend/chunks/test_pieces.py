"""Joining pieces, against labelling and measuring the whole at once."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi

from napari_moran.backend.chunks.pieces import Pieces, join
from napari_moran.backend.chunks.tiles import core_shape, cut
from napari_moran.backend.processing.labelling import label_pieces
from napari_moran.backend.results.found import Found
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.frame import Frame, Whole

SHAPES = st.lists(st.integers(2, 14), min_size=2, max_size=3).map(tuple)


@given(SHAPES, st.integers(1, 6), st.integers(1, 3), st.floats(0, 0.6), st.integers(1, 4))
def test_objects_of_any_shape_come_out_whole(shape, side, grid, density, least):
    rng, ndim = np.random.default_rng(side), len(shape)
    pixels, regions = rng.integers(0, 9, shape, np.uint8), rng.integers(0, 4, shape)
    mask = (rng.random(shape) < density) & (regions > 0)
    tiles = cut(shape, [side] * ndim, [1] * ndim, [grid] * ndim)
    found = [Found(*label_pieces(mask[tile.window])) for tile in tiles]
    frame = Frame.of(pixels, regions)
    whole = Whole(shape, frame.count, frame.limits)
    frames = [replace(Frame.of(pixels[t.window], regions[t.window]), whole=whole) for t in tiles]
    chunks = [
        Pieces.of(f, {"again": f}, *rest, 1) for f, *rest in zip(frames, found, tiles, strict=True)
    ]
    joined = join(chunks, least)
    labels = np.zeros(shape, np.int32)
    for tile, own, numbers in zip(tiles, found, joined.numbers, strict=True):
        labels[tile.core] = numbers[own.labels[tile.inner]]

    every = ndi.label(mask, np.ones((3,) * ndim))[0]
    wanted, count = ndi.label(
        mask & (np.bincount(every.flat) >= least)[every], np.ones((3,) * ndim)
    )
    assert np.array_equal(labels, wanted)
    totals = Totals.of(frame, wanted.astype(np.int32), count, {"again": frame})
    for name in ("centres", "covariances", "boxes", "at_edge", "saturated"):
        np.testing.assert_allclose(getattr(joined.totals, name), getattr(totals, name), atol=1e-7)
    np.testing.assert_allclose(joined.totals.intensity("again"), totals.intensity())
    assert sum(sum(chunk.searched.values()) for chunk in chunks) == frame.count


def test_cores_fill_the_budget():
    assert core_shape((20_000, 20_000), (300, 300), (1024, 1024), 16_000_000) == (3072, 3072)
    assert core_shape((40, 4000, 4000), (30, 90, 90), (8, 256, 256), 16_000_000)[0] == 40
