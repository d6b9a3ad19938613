"""A glow's own ups and downs, and its rim, are no objects; what stands out of it is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.spatial import KDTree

import napari_moran as nm
from napari_moran.backend.engine import method
from napari_moran.backend.engine.finest import finest_texture, texture_up_to
from napari_moran.backend.engine.mottle import Mottle, mottle_reach
from napari_moran.backend.engine.view import View
from napari_moran.backend.source.frame import Frame
from napari_moran.samples.tirf import tirf_cell

Y, X = np.indices((320, 320))
GRID = np.mgrid[70:251:20, 70:251:20].reshape(2, -1).T + 0.3


def reach(minima, maxima, shallow=True):
    bars, shallow = np.full(len(maxima), np.inf), np.broadcast_to(shallow, len(maxima))
    return mottle_reach([Mottle(minima, maxima, bars, shallow)], 1)


@settings(max_examples=25, derandomize=True)
@given(seed=st.integers(0, 1000), count=st.integers(200, 3000))
def test_equal_maxima_and_minima_are_a_mottle_nearly_to_the_top(seed, count):
    minima, maxima = np.random.default_rng(seed).rayleigh(1, (2, count))
    assert np.quantile(maxima, 0.85) < reach(minima, maxima) < 1.001 * minima.max()
    assert reach(minima / 3, maxima) < np.quantile(maxima, 0.1)
    assert reach(minima, maxima, shallow=False) == 0


def test_a_few_deep_minima_are_no_mottle():
    assert reach(np.full(6, 50.0), np.linspace(5, 15, 300)) == 0
    assert reach(np.empty(0), np.empty(0)) == 0


@pytest.mark.parametrize("frames", [1, 100])
@pytest.mark.parametrize("clusters", [0, 1, 3])
def test_cells_with_next_to_no_clusters_are_not_tiled(clusters, frames):
    cells = [tirf_cell(seed, frames=frames, clusters=clusters, specks=0).image for seed in range(4)]
    for start in (nm.SegmentSettings(), nm.SegmentSettings(order=1.4)):  # or the cell is the object
        calibrated = nm.calibrate(cells, start)
        counts = [len(nm.segment(cell, settings=calibrated).table) for cell in cells]
        assert counts == pytest.approx([clusters] * 4, abs=1)


@pytest.mark.parametrize("seed", [12, 14])
def test_the_bumps_inside_a_lobed_cell_do_not_set_the_size(seed):
    assert len(nm.segment(tirf_cell(seed, clusters=0, specks=0).image).table) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_cell_without_clusters_has_none_at_their_size(seed):
    cell = tirf_cell(seed, frames=1, clusters=0, specks=0).image
    assert len(nm.detect_clusters(cell, spot_size=4.5).table) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_cells_only_cluster_is_found(seed):
    cell = tirf_cell(seed, clusters=1, specks=0)
    # Like a nucleus with one focus, it has two sizes.
    small = min(method.sizes([Frame.of(cell.image.data)], nm.SegmentSettings()))
    for found in (nm.detect_clusters(cell.image), nm.segment(cell.image, order=small)):
        np.testing.assert_allclose(found.table[["y", "x"]], cell.centres, atol=2.5)


@pytest.mark.parametrize(
    ("find", "size"), [(nm.segment, {"order": 1.3}), (nm.detect_clusters, {"spot_size": 3.5})]
)
def test_faint_spots_on_an_even_glow_stay_and_its_rim_adds_none(draw_spots, find, size):
    glow = ndi.gaussian_filter(200.0 * (np.hypot(Y - 160, X - 160) < 145), 2)
    pixels = np.random.default_rng(0).poisson(10 + glow + draw_spots(Y.shape, GRID, 40))
    away = KDTree(GRID).query(find(pixels, **size).table[["y", "x"]])[0]
    assert np.count_nonzero(away < 3) > 0.9 * len(GRID)
    assert np.count_nonzero(away >= 3) <= 4


def test_packed_nuclei_on_a_glow_are_no_mottle():
    nuclei = (np.hypot(Y % 16 - 7.5, X % 16 - 7.5) < 6.5) & (
        np.maximum(abs(Y - 159.5), abs(X - 159.5)) < 96
    )
    glow = ndi.gaussian_filter(300.0 * (np.hypot(Y - 160, X - 160) < 150), 5)
    light = 10 + glow + ndi.gaussian_filter(60.0 * nuclei, 1)
    assert len(nm.segment(np.random.default_rng(0).poisson(light)).table) == 144


def test_a_bright_mottled_patch_hides_no_spot_beside_it(draw_spots):
    rng = np.random.default_rng(0)
    ripples = ndi.gaussian_filter(rng.normal(size=Y.shape), 3)
    patch = ndi.gaussian_filter(1500.0 * (np.hypot(Y - 60, X - 60) < 40), 2)
    spots = GRID[-30:]
    light = 50 + patch * (1 + 0.06 * ripples / ripples.std()) + draw_spots(Y.shape, spots)
    found = nm.segment(rng.poisson(light)).table[["y", "x"]]
    assert KDTree(found).query(spots)[0].max() < 1.5


def test_dark_objects_on_a_mottled_shadow_are_found_as_bright_ones_are():
    pixels = tirf_cell(0, clusters=2, specks=0).image.data
    dark = nm.segment(5000 - pixels, polarity="dark")
    assert len(dark.table) == 2
    assert dark.settings.level == pytest.approx(nm.segment(pixels).settings.level, rel=0.01)


@pytest.mark.parametrize("grain", [0, 0.05])
@pytest.mark.parametrize(
    ("size", "radius", "columns"),
    [(192, 40, [46, 146]), (256, 40, [120]), (192, 80, [96]), (512, 100, [130, 380])],
)
def test_a_few_large_nuclei_are_the_objects(size, radius, columns, grain):
    rng = np.random.default_rng(0)
    y, x = np.indices((size, size))
    nuclei = sum(np.hypot(y - size / 2, x - column) < radius for column in columns)
    ripples = ndi.gaussian_filter(rng.normal(size=y.shape), 2)
    light = ndi.gaussian_filter(300 * nuclei * (1 + grain * ripples / ripples.std()), 1)
    areas = nm.segment(rng.poisson(50 + light), false_objects=1e-3).table.area_px
    assert list(areas) == pytest.approx([np.pi * radius**2] * len(columns), rel=0.05)


def test_a_mottle_is_seen_among_objects_that_outnumber_it():
    rng = np.random.default_rng(0)
    minima, maxima = rng.rayleigh(1, (2, 200))
    with_objects = np.append(maxima, rng.uniform(10, 50, 600))
    bars, shallow = np.ones(800), np.ones(800, bool)
    assert (
        np.quantile(maxima, 0.9)
        < mottle_reach([Mottle(minima, with_objects, bars, shallow)], 2)
        < 10
    )


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
def test_a_lattice_of_spots_is_no_texture(draw_spots, find):
    spots = np.mgrid[4:189:6, 4:189:6].reshape(2, -1).T + 0.3
    pixels = np.random.default_rng(0).poisson(100 + draw_spots((192, 192), spots, 70))
    assert len(find(pixels).table) == pytest.approx(len(spots), rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_detection_needs_no_outline_to_leave_out_a_cells_mottle(seed):
    cell = tirf_cell(seed, clusters=2, specks=0, sigma=1.6).image
    assert len(nm.detect_clusters(cell, outline_cells=False).table) == 2


@pytest.mark.parametrize("shift", [0, 200])
def test_a_somas_grain_is_left_out_wherever_the_soma_lies(shift):
    rng = np.random.default_rng(0)
    away = np.hypot(*(np.indices((640, 640)) - 320))
    puncta = np.zeros(away.shape)
    puncta[tuple(rng.integers(0, 640, (2, 4000)))] = rng.lognormal(6, 0.8, 4000)
    grain = ndi.gaussian_filter(rng.normal(size=away.shape), 1.2)
    soma = ndi.gaussian_filter(100.0 * (away < 110), 4) * np.exp(0.08 * grain / grain.std())
    pixels = rng.poisson(3 + soma + ndi.gaussian_filter(puncta * (away >= 110), 1.5))
    labels = nm.segment(np.roll(pixels, shift, (0, 1)), order=1.6).labels
    assert labels.max() > 500
    assert len(np.unique(np.roll(labels, -shift, (0, 1))[away < 95])) <= 6  # of about 250 bumps


def test_a_missing_pixel_does_not_make_a_glows_grain_coarser():
    rng = np.random.default_rng(0)
    soma = np.hypot(*(np.indices((640, 640)) - 150)) < 130
    grain = ndi.gaussian_filter(rng.normal(size=soma.shape), 1.2)
    pixels = rng.poisson(3 + 100 * soma * np.exp(0.08 * grain / grain.std())).astype(np.float32)
    pixels[-1, -1] = np.nan
    picture = View(Frame.of(pixels), nm.SegmentSettings()).picture
    finest = finest_texture(picture, glow=True)
    assert finest.strength > 1
    assert texture_up_to(picture, 6, finest) is finest


@pytest.mark.parametrize("seed", range(3))
def test_the_gaps_between_dim_spots_on_a_ramp_are_no_mottle(draw_spots, seed):
    rng = np.random.default_rng(seed)
    light = draw_spots(Y.shape, rng.uniform(0, 320, (1200, 2)), 6, 1.2)
    pixels = rng.poisson(0.3 + light)
    even, ramped = (len(nm.detect_clusters(pixels + slope * X).table) for slope in (0, 0.4))
    assert even > 800
    assert ramped == pytest.approx(even, rel=0.1)
