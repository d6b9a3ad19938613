"""What is a background's texture, and what is packed objects."""

import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage.segmentation import expand_labels

import napari_moran as nm
from napari_moran.backend.engine.texture import Texture

SIZE = 320


def monolayer(width):
    """Return cells that fill the field, with thin dark borders, and their number."""
    rng, seeds = np.random.default_rng(0), np.zeros((SIZE, SIZE), int)
    rows, columns = np.indices((int(SIZE / width / 0.87) + 1, SIZE // width)).reshape(2, -1)
    places = width * (
        np.array([0.87 * rows, columns + rows % 2 / 2]) + rng.normal(0, 0.08, (2, len(rows)))
    )
    seeds[tuple(places.clip(0, SIZE - 1).astype(int))] = np.arange(1, len(rows) + 1)
    cells = expand_labels(seeds, 0.52 * width)
    borders = ndi.maximum_filter(cells, 2) != ndi.minimum_filter(cells, 2)
    light = np.append(0, 100 * rng.lognormal(0, 0.1, len(rows)))[cells] * (1 - 0.7 * borders)
    return rng.poisson(10 + ndi.gaussian_filter(light, 1)), len(rows)


@pytest.mark.parametrize("width", [10, 14, 20])
def test_a_confluent_layer_is_no_texture(width):
    image, count = monolayer(width)
    assert len(nm.segment(image).table) == pytest.approx(count, rel=0.12)


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_make_a_texture_of_a_crowd(draw_spots, find, seed):
    rng = np.random.default_rng(seed)
    places = np.argwhere(np.ones((35, 35))) * 9.0 + rng.uniform(4, 8, (35**2, 2))
    heights = 18 * rng.lognormal(0, 0.3, len(places))
    found = find(rng.normal(100 + draw_spots((SIZE, SIZE), places, heights), 10))
    assert 0.55 < len(found.table) / len(places) < 1  # about a third are lost in the noise


@pytest.mark.parametrize("count", [2000, 50_000])
def test_deeper_gaps_are_nucleoli_if_they_are_more_and_borders_if_they_are_fewer(count):
    rng = np.random.default_rng(0)
    maxima = rng.rayleigh(3, count)
    nucleus, packed = (Texture(maxima, rng.rayleigh(3.3, int(n * count))) for n in (1.2, 0.7))
    assert nucleus.strength == nucleus.excess > 2
    assert packed.strength < 0.1 * packed.excess


@pytest.mark.parametrize("size", [64, 128, 1024])
@pytest.mark.parametrize("sigmas", [1, 2, (0, 1.5)])
def test_smoothed_noise_is_a_texture_at_any_size(size, sigmas):
    image = ndi.gaussian_filter(np.random.default_rng(0).normal(100, 10, (size, size)), sigmas)
    assert len(nm.segment(image).table) == 0


def test_one_missing_pixel_does_not_change_where_texture_is_measured(draw_spots):
    rng, shape = np.random.default_rng(0), (600, 600)
    middle = np.hypot(*(np.indices(shape) - 300)) < 130
    grain = ndi.gaussian_filter(rng.normal(size=shape), 1.3)
    spots = draw_spots(shape, rng.uniform(0, 600, (500, 2)), 90 * rng.lognormal(0, 0.7, 500), 1.5)
    image = rng.poisson(200 + 35 * middle * grain / grain.std() + spots).astype(np.float32)
    whole = nm.calibrate(image).level
    image[0, 0] = np.nan
    assert nm.calibrate(image).level == pytest.approx(whole, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_dim_nuclei_are_not_outvoted_by_their_smoothed_photons(seed):
    y, x = np.indices((512, 512))
    nuclei = np.hypot(abs(y - 250) - 100, abs(x - 250) - 100) < 24
    photons = np.random.default_rng(seed).poisson(0.05 + ndi.gaussian_filter(0.7 * nuclei, 4))
    assert 9 < nm.calibrate(ndi.gaussian_filter(1.0 * photons, 1)).order < 13


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize("photons", [0.5, 1])
@pytest.mark.parametrize("seed", [3, 6, 8])
def test_smoothed_photons_rounded_to_a_few_grey_levels_hold_nothing(find, photons, seed):
    counts = np.random.default_rng(seed).poisson(photons, (512, 512)).astype(np.float32)
    assert len(find(ndi.gaussian_filter(counts, 1).round().astype(np.uint8)).table) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_a_few_nuclei_in_a_mottled_tissue_that_fills_the_field(seed):
    rng, shape = np.random.default_rng(seed), (256, 256)
    mottle = sum(sigma * ndi.gaussian_filter(rng.normal(size=shape), sigma) for sigma in (3, 6, 12))
    y, x = np.indices(shape)
    nuclei = np.hypot(abs(y - 128) - 60, abs(x - 128) - 50) < 8
    light = 100 + 5 * mottle / mottle.std() + ndi.gaussian_filter(45.0 * nuclei, 1.5)
    assert len(nm.segment(rng.normal(light, 6)).table) == 4


def grainy_nuclei(rng, grain):
    """Return the light of four nuclei on a dark field, whose chromatin varies by a share."""
    y, x = np.indices((400, 400))
    nuclei = np.hypot(abs(y - 200) - 100, abs(x - 200) - 90) < 60
    chromatin = ndi.gaussian_filter(rng.normal(size=nuclei.shape), 1.5)
    return 10 + ndi.gaussian_filter(300.0 * nuclei, 1.5) * (1 + grain * chromatin / chromatin.std())


@pytest.mark.parametrize("seed", range(3))
def test_a_dark_field_does_not_hide_the_grain_of_nuclei(seed):
    rng = np.random.default_rng(seed)
    image = rng.poisson(grainy_nuclei(rng, 0.15))
    assert len(nm.detect_clusters(image, outline_cells=False).table) == 0


@pytest.mark.parametrize("seed", range(3))
def test_grainy_nuclei_do_not_take_the_count_from_the_spots_around_them(draw_spots, seed):
    rng = np.random.default_rng(seed)
    places = np.mgrid[25:400:50, 25:400:50].reshape(2, -1).T
    image = rng.poisson(grainy_nuclei(rng, 0.1) + draw_spots((400, 400), places, 300))
    assert len(nm.detect_clusters(image).table) == pytest.approx(len(places), abs=6)
