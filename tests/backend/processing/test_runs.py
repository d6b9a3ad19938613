import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

from napari_moran.backend.processing.runs import Runs


@st.composite
def masks(draw):
    shape = draw(st.lists(st.integers(1, 14), min_size=2, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return rng.random(shape) < draw(st.sampled_from([0, 0.1, 0.4, 0.7, 1]))


@settings(deadline=None, derandomize=True)
@given(masks(), st.booleans())
def test_pieces_are_scipys(mask, diagonal):
    expected, count = ndi.label(mask, np.ones((3,) * mask.ndim) if diagonal else None)
    runs = Runs.of(mask)
    pieces, found = runs.pieces(diagonal=diagonal)
    assert found == count
    assert np.array_equal(runs.painted(pieces).reshape(mask.shape), expected)
    assert np.array_equal(runs.at(tuple(np.indices(mask.shape)), pieces), expected)


@settings(deadline=None, derandomize=True)
@given(masks())
def test_holes_are_what_scipy_fills_in_each_plane(mask):
    expected = []
    for z, plane in enumerate(mask.reshape(-1, *mask.shape[-2:])):
        holes = ndi.label(ndi.binary_fill_holes(plane) & ~plane)[0]
        for n, (y, x) in enumerate(ndi.find_objects(holes), 1):
            expected.append([(holes == n).sum(), z, y.start, x.start, y.stop - 1, x.stop - 1])
    assert Runs.of(mask).holes().tolist() == expected
