"""A lumpy haze that fills the field sets no size, and its summits are no spots."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm


def hazy(seed, width, number, size=384):
    rng = np.random.default_rng(seed)
    field = ndi.gaussian_filter(rng.normal(size=(size, size)), width, mode="wrap")
    places = np.mgrid[12 : size - 8 : 20, 12 : size - 8 : 20].reshape(2, -1).T
    light = np.zeros((size, size))
    light[tuple(rng.permutation(places)[:number].T)] = 200 * 2 * np.pi * 1.6**2
    return rng.poisson(100 * np.exp(0.3 * field / field.std()) + ndi.gaussian_filter(light, 1.6))


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize(("width", "number", "size"), [(8, 15, 384), (7, 30, 512), (10, 200, 1500)])
def test_spots_are_counted_and_not_the_lumps(find, width, number, size):
    assert len(find(hazy(0, width, number, size)).table) == pytest.approx(number, rel=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_spots_are_detected_at_their_own_size(seed):
    found = nm.detect_clusters(hazy(seed, 9, 4))
    assert found.settings.spot_size == pytest.approx(2.355 * 1.6, rel=0.2)
    assert len(found.table) == 4


@pytest.mark.parametrize("width", [7, 10, 14])
def test_summits_are_not_detected_as_faint_spots(width):
    assert len(nm.detect_clusters(hazy(width, width, 0), spot_size=3.5).table) <= 3


def test_a_clear_cluster_four_spots_wide_is_no_summit(draw_spots):
    wide = np.mgrid[48:384:72, 48:384:72].reshape(2, -1).T
    light = draw_spots((384, 384), wide, 300, 5.2) + draw_spots((384, 384), wide - 30, 300, 1.3)
    image = np.random.default_rng(0).poisson(50 + light)
    found = nm.detect_clusters(image, spot_size=3.06, outline_cells=False)
    assert np.count_nonzero(found.labels[tuple(wide.T)]) >= 0.9 * len(wide)


@pytest.mark.parametrize("number", [0, 2])
@pytest.mark.parametrize("width", [8, 11])
def test_summits_are_not_segmented_beside_next_to_no_spots(width, number):
    counts = [len(nm.segment(hazy(seed, width, number), order=1.6).table) for seed in range(3)]
    assert counts == pytest.approx([number] * 3, abs=4)  # of about 150 summits


def test_packed_nuclei_are_no_haze_at_half_their_order():
    y, x = np.indices((320, 320))
    nuclei = ndi.gaussian_filter(60.0 * (np.hypot(y % 32 - 15.5, x % 32 - 15.5) < 14), 1.5)
    assert len(nm.segment(np.random.default_rng(0).poisson(20 + nuclei), order=3).table) == 100


@pytest.mark.parametrize(("width", "order"), [(3, 2), (4, 4), (6, 8)])
def test_widely_smoothed_noise_has_no_objects_at_its_own_size(width, order):
    grain = ndi.gaussian_filter(np.random.default_rng(0).normal(size=(384, 384)), width)
    assert len(nm.segment(grain, order=order).table) <= 2
