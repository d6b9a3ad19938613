import numpy as np
import pytest

import napari_moran as nm


def test_against_known_levels_on_a_slope():
    labels = np.zeros((200, 200), np.int32)
    for n, (y, x) in enumerate(np.ndindex(9, 9), 1):
        labels[20 * y + 17 : 20 * y + 23, 20 * x + 17 : 20 * x + 23] = n
    slope = 500 + 0.5 * np.indices(labels.shape)[1]
    pixels = slope + 80 * (labels > 0) + np.random.default_rng(0).normal(0, 4, labels.shape)
    found = nm.measure(labels, pixels).table
    under = np.array([slope[labels == n].mean() for n in range(1, 82)])
    peaks = np.array([pixels[labels == n].max() for n in range(1, 82)])
    np.testing.assert_allclose(found["background"], under, atol=3)
    np.testing.assert_allclose(found["contrast"], peaks - found["background"])
    np.testing.assert_allclose(found["corrected_intensity"], 80 * 36, rtol=0.04)
    assert np.median(found["contrast"] / found["snr"]) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("hidden", [0, 1])
def test_background_is_the_median_of_the_free_rectangle(hidden):
    pixels = np.random.default_rng(hidden).integers(0, 30, (20, 20)).astype(float)
    labels = np.zeros((20, 20), np.int32)
    labels[8:12, 8:12], labels[6, 7:9] = 1, 2
    pixels[13, 6 : 6 + hidden] = np.nan
    ring = np.zeros((20, 20), bool)
    ring[6:14, 6:14] = True
    ring[7:13, 7:13] = False
    found = nm.measure(labels, pixels).table["background"][0]
    assert found == np.nanmedian(pixels[ring & (labels == 0)])


def test_cluster_that_fills_the_frame_has_no_background():
    found = nm.measure(np.ones((5, 5)), np.ones((5, 5))).table
    assert np.isnan(found["background"]).all()
