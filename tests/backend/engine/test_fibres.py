"""A dendrite's shaft is background to its puncta, and a row of touching objects is not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.spatial import KDTree
from skimage.segmentation import expand_labels

import napari_moran as nm
from napari_moran.backend.engine.fibres import line_opening
from napari_moran.backend.stages import Stages

SHAPE = 320, 320
Y, X = np.indices(SHAPE)
ALONG = np.arange(20, 310, 40)


def crest(x):
    return 110 + 0.3 * x + 14 * np.sin(x / 45)


ON = np.column_stack([crest(ALONG), ALONG])
# Spines lie on the shaft's edge.
BESIDE = np.column_stack([crest(ALONG[1:] - 20) + 9, ALONG[1:] - 20])
FREE = np.array([(y, x) for y in (25, 55, 260, 290) for x in ALONG])
PUNCTA = np.vstack([ON, BESIDE, FREE])


@pytest.fixture
def dendrite(draw_spots):
    def draw(seed, puncta=PUNCTA):
        rng = np.random.default_rng(seed)
        grain = ndi.gaussian_filter(rng.normal(size=SHAPE), 1.6)
        shaft = ndi.gaussian_filter(1.0 * (abs(Y - crest(X)) < 7), 1.6)
        light = 5 + 90 * shaft * np.exp(0.07 * grain / grain.std())
        heights = 130 * rng.lognormal(0, 0.2, len(puncta))
        return rng.poisson(light + draw_spots(SHAPE, puncta, heights, 1.6))

    return draw


@pytest.mark.parametrize("seed", range(3))
def test_puncta_on_and_beside_a_shaft_are_found_and_the_shaft_is_not(dendrite, seed):
    found = nm.segment(dendrite(seed))
    away, nearest = KDTree(found.table[["y", "x"]]).query(PUNCTA)
    assert np.count_nonzero(away > 2) <= 1  # about one spine in twenty is lost
    assert len(found.table) <= len(PUNCTA) + 3
    areas = found.table.area_px.to_numpy()[nearest]
    assert np.median(areas[: len(ON)]) == pytest.approx(np.median(areas[-len(FREE) :]), rel=0.3)


def test_a_bare_shaft_follows_its_experiment(dendrite):
    images = [dendrite(0), dendrite(1), dendrite(2, PUNCTA[:0])]
    calibrated = nm.calibrate(images)
    assert calibrated.fibres == 1
    assert len(nm.segment(images[2], settings=calibrated).table) <= 2


def test_the_setting_decides_also_where_stages_are_kept(dendrite):
    image, stages, shaft = dendrite(0), Stages(), abs(Y - crest(X)) < 5
    covered = [
        (nm.segment(image, fibres=share, stages=stages).labels[shaft] > 0).mean()
        for share in (0, 1, 0)
    ]
    assert covered[0] == covered[2] > 0.5
    assert covered[1] < 0.1


def test_scattered_missing_pixels_do_not_break_a_shaft(dendrite):
    image = dendrite(0).astype(np.float32)
    image[np.random.default_rng(0).random(SHAPE) < 0.02] = np.nan
    assert len(nm.segment(image).table) == pytest.approx(len(PUNCTA), abs=3)


@pytest.mark.parametrize("rows", [2, 3])
def test_a_strip_of_small_touching_nuclei_is_no_fibre(rows):
    rng, seeds = np.random.default_rng(0), np.zeros(SHAPE, int)
    places = [(120 + 9 * y, 40 + 10 * x + y % 2 * 5) for y in range(rows) for x in range(24)]
    seeds[tuple(np.transpose(places))] = np.arange(1, len(places) + 1)
    truth = expand_labels(seeds, 5.2)
    borders = ndi.maximum_filter(truth, 2) != ndi.minimum_filter(truth, 2)
    light = 100 * (truth > 0) * (1 - 0.7 * borders)
    image = rng.poisson(10 + ndi.gaussian_filter(light, 1))
    found = nm.segment(image)
    assert found.settings.fibres < 0.2
    assert found.labels.astype(bool).sum() > 1.5 * (nm.segment(image, fibres=1).labels > 0).sum()


@pytest.mark.parametrize(("width", "blanks"), [(320, 0), (1200, 0), (320, 3)])
def test_empty_glass_does_not_make_fibres_of_a_tissue(draw_spots, width, blanks):
    rng = np.random.default_rng(0)
    places = np.argwhere(np.ones((40, 40))) * 8.0 + rng.uniform(2.5, 5.5, (1600, 2))
    light = np.zeros((SHAPE[0], width))
    light[:, : SHAPE[1]] = draw_spots(SHAPE, places, 100, 2.4)
    images = [rng.poisson(10 + light), *rng.poisson(10, (blanks, *SHAPE))]
    found = nm.segment(images[0], settings=nm.calibrate(images))
    assert found.settings.fibres == 0
    assert len(found.table) == pytest.approx(len(places), rel=0.1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_line_opening_against_brute_force(seed, reach):
    plane = np.maximum(np.random.default_rng(seed).normal(1.5, 1, (40, 47)), 0).astype(np.float32)
    along, highest = np.arange(-reach, reach + 1), np.zeros_like(plane)
    for angle in np.arange(8) * np.pi / 8:
        line = np.rint(np.outer(along, (np.sin(angle), np.cos(angle)))).astype(int)
        lowest = np.min([np.roll(plane, shift, (0, 1)) for shift in line], axis=0)
        highest = np.max([highest, *(np.roll(lowest, at, (0, 1)) for at in line[1:-1])], axis=0)
    inner = np.s_[2 * reach : -2 * reach, 2 * reach : -2 * reach]
    np.testing.assert_array_equal(line_opening(plane, reach)[inner], highest[inner])
