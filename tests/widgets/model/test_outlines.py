import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from napari.layers import Shapes
from scipy import ndimage as ndi
from skimage.measure import grid_points_in_poly

from napari_moran.widgets.model.outlines import outlines


@given(arrays(np.int32, (2, 7, 6), elements=st.integers(0, 2)))
def test_outlines_enclose_exactly_each_labels_pixels_and_holes(labels):
    rings, owners = outlines(labels)
    for plane, label in ((0, 1), (0, 2), (1, 1), (1, 2)):
        enclosed = np.zeros(labels.shape[1:], bool)
        for ring, owner in zip(rings, owners, strict=True):
            if owner == label and ring[0, 0] == plane:
                enclosed |= grid_points_in_poly(enclosed.shape, ring[:, 1:])
        assert np.array_equal(enclosed, ndi.binary_fill_holes(labels[plane] == label))
    assert Shapes(rings, shape_type="polygon", ndim=3).nshapes == len(rings)
