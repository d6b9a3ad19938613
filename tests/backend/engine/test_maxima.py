"""Places and curvatures between pixels, against polynomials whose derivatives are known."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_moran.backend.engine.maxima import between_pixels, curvatures

Y, X = np.indices((12, 12), np.float32)
PLACE, WEIGHT = st.floats(3, 8), st.floats(-1, 1)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(y=PLACE, x=PLACE, a=WEIGHT, b=WEIGHT, twist=WEIGHT, sign=st.sampled_from([1, -1]))
def test_curvatures_are_the_eigenvalues_of_the_hessian(y, x, a, b, twist, sign):
    values = a * Y**3 + b * X**3 + twist * Y * X**2
    hessian = np.array([[6 * a * y, 2 * twist * x], [2 * twist * x, 6 * b * x + 2 * twist * y]])
    at, expected = (np.array([y]), np.array([x])), np.linalg.eigvalsh(-sign * hessian)
    np.testing.assert_allclose(curvatures(values, at, sign)[:, 0], expected, atol=0.01)
    volume = np.stack([0 * values, values])
    found = curvatures(volume, (np.array([1]), *at), sign)
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(y=PLACE, x=PLACE)
def test_a_paraboloids_summit_is_found_between_its_pixels(y, x):
    values = -((Y - y) ** 2) - 3 * (X - x) ** 2
    at = np.unravel_index([values.argmax()], values.shape)
    np.testing.assert_allclose(np.ravel(between_pixels(values, at)), (y, x), atol=1e-3)


def test_a_summit_on_the_border_curves_as_with_its_mirror_image():
    values = np.exp(-((Y + 0.5) ** 2 + (X - 5) ** 2) / 8)
    at = between_pixels(values, (np.array([0]), np.array([5])))
    whole = curvatures(np.vstack([values[::-1], values]), (at[0] + len(values), at[1]), 1)
    np.testing.assert_allclose(curvatures(values, at, 1), whole)
