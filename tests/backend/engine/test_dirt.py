"""Aggregates, lettering and fibres do not take the place of many faint objects."""

import cv2
import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm

SHAPE = 384, 384
FINDERS = [(nm.segment, nm.SegmentSettings()), (nm.detect_clusters, nm.DetectSettings())]


@pytest.fixture
def fields(draw_spots):
    def draw(seed, spots, aggregates):
        """Return a field of spots three times as high as the noise, without and with dirt."""
        rng = np.random.default_rng(seed)
        places, heights = rng.uniform(4, 380, (spots, 2)), 30 * rng.lognormal(0, 0.2, spots)
        clean = rng.poisson(100 + draw_spots(SHAPE, places, heights, 1.3))
        dirt = draw_spots(SHAPE, rng.uniform(8, 376, (aggregates, 2)), 400, 2.4)
        return clean, clean + rng.poisson(dirt)

    return draw


@pytest.mark.parametrize(("find", "settings"), FINDERS)
@pytest.mark.parametrize("images", [1, 4])
@pytest.mark.parametrize(("spots", "aggregates"), [(100, 3), (400, 5)])
def test_aggregates_leave_the_faint_spots_counted(
    fields, find, settings, images, spots, aggregates
):
    clean, dirty = zip(*(fields(seed, spots, aggregates) for seed in range(images)), strict=True)
    without, with_dirt = (
        len(find(each[0], settings=nm.calibrate(list(each), settings)).table)
        for each in (clean, dirty)
    )
    assert without > spots / 2
    assert with_dirt - aggregates == pytest.approx(without, rel=0.2)  # they may enlarge the size


def lettered(image):
    text = cv2.putText(np.zeros(SHAPE, np.uint8), "GFP 12 min", (8, 20), 0, 0.6, 1, 2) > 0
    return np.where(text, 400, image), ndi.maximum_filter(text, 11)


def with_fibre(image):
    line, x = np.zeros(SHAPE), np.arange(20, 360)
    line[np.rint(190 + 40 * np.sin(x / 50)).astype(int), x] = 3000
    light = ndi.gaussian_filter(line, 1.2)
    return image + np.random.default_rng(0).poisson(light), ndi.maximum_filter(light, 5) > 3


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize("spoil", [lettered, with_fibre])
def test_lettering_and_fibres_leave_the_faint_spots_counted(fields, find, spoil):
    clean, _ = fields(0, 400, 0)
    spoiled, near = spoil(clean)
    without, beside = (
        np.count_nonzero(~near[tuple(find(each).table[["y", "x"]].to_numpy().astype(int).T)])
        for each in (clean, spoiled)
    )
    assert without > 200
    assert beside == pytest.approx(without, rel=0.15)


def test_a_black_border_does_not_hand_the_size_to_foci_in_nuclei():
    rng, (y, x) = np.random.default_rng(0), np.indices(SHAPE)
    nuclei = np.hypot(y % 32 - 16, x % 32 - 16) < 11
    foci = ndi.gaussian_filter(5400.0 * (rng.random(SHAPE) < 0.012) * nuclei, 1.2)
    image = 1000 + rng.poisson(2 + ndi.gaussian_filter(100.0 * nuclei, 1) + foci)
    whole = nm.calibrate(image).order
    image[:2] = 0
    assert nm.calibrate(image).order == pytest.approx(whole, rel=0.12)
    assert whole > 3


@pytest.mark.parametrize(("find", "settings"), FINDERS)
def test_a_negative_control_with_one_aggregate_does_not_raise_the_level(fields, find, settings):
    images = [fields(seed, spots, 1)[1] for seed, spots in enumerate((100, 100, 0, 0))]
    calibrated = nm.calibrate(images, settings)
    counts = [len(find(image, settings=calibrated).table) for image in images]
    assert min(counts[:2]) > 50
    assert max(counts[2:]) <= 5
