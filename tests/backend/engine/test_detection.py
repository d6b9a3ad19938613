import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.spatial import KDTree

import napari_moran as nm
from napari_moran.backend.stages import Stages
from napari_moran.samples.tirf import tirf_cell

FWHM = 2.355 * 1.5
quick = settings(max_examples=12, deadline=None, derandomize=True)


def noisy(light, sd=3, seed=0):
    return light + np.random.default_rng(seed).normal(100, sd, np.shape(light))


def lattice(size, step, seed=0):
    """Positions at least `step` - 4 apart."""
    points = np.mgrid[step // 2 : size : step, step // 2 : size : step].reshape(2, -1).T
    return points + np.random.default_rng(seed).uniform(-2, 2, points.shape)


def positions(result):
    return result.table[list("zyx"[-result.labels.ndim :])].to_numpy()


def same_objects(first, second):
    pairs = np.unique(np.c_[first.ravel(), second.ravel()], axis=0)
    return (
        np.array_equal(first > 0, second > 0) and len(pairs) == first.max() + 1 == second.max() + 1
    )


@pytest.mark.parametrize("frames", [1, 100])
def test_simulated_cell(frames):
    sample = tirf_cell(3, frames=frames)
    assert nm.compare(nm.detect_clusters(sample.image), sample.truth).objects.f1 > 0.95


def test_centres_are_sub_pixel_and_outlines_lie_at_30_percent(draw_spots):
    centres = lattice(160, 20)
    result = nm.detect_clusters(noisy(draw_spots((160, 160), centres, 300, 2)))
    assert len(result.table) == len(centres)
    assert KDTree(positions(result)).query(centres)[0].max() < 0.1
    assert result.table.area_px.mean() == pytest.approx(2 * np.pi * 4 * np.log(1 / 0.3), rel=0.15)


@pytest.mark.parametrize("sigma", [1, 2, 4, 8])
def test_size_is_measured(draw_spots, sigma):
    centres = lattice(256, 64)
    result = nm.detect_clusters(noisy(draw_spots((256, 256), centres, 100, sigma)))
    assert result.settings.spot_size == pytest.approx(2.355 * sigma, rel=0.1)
    assert len(result.table) == len(centres)


BLANKS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "photons": lambda rng, shape: rng.poisson(5, shape),
    "few photons": lambda rng, shape: rng.poisson(0.2, shape),
    "single photons": lambda rng, shape: rng.poisson(0.02, shape),
    "electron multiplied": lambda rng, shape: rng.gamma(rng.poisson(1, shape) + 1e-9, 30),
    "clipped": lambda rng, shape: rng.normal(-1, 1, shape).clip(0),
    "correlated": lambda rng, shape: ndi.gaussian_filter(rng.normal(size=shape), 1.5),
    "ramp": lambda rng, shape: rng.poisson(10 + 3 * np.indices(shape)[1]),
    "hot pixels": lambda rng, shape: rng.poisson(100, shape) + 5000 * (rng.random(shape) < 2e-4),
    "flat": lambda rng, shape: np.full(shape, 7, np.uint8),
}


@pytest.mark.parametrize("kind", BLANKS)
@pytest.mark.parametrize("size", [None, 2])
def test_blank_gives_nothing(kind, size):
    result = nm.detect_clusters(BLANKS[kind](np.random.default_rng(1), (256, 256)), spot_size=size)
    assert result.table.empty
    assert not result.cells.any()


SMOOTHINGS = {
    "a trace of blur": lambda pixels: ndi.gaussian_filter(pixels, 0.4),
    "blur": lambda pixels: ndi.gaussian_filter(pixels, 1),
    "mean": lambda pixels: ndi.uniform_filter(pixels, 3),
    "median": lambda pixels: ndi.median_filter(pixels, 3),
    "drift correction": lambda pixels: ndi.shift(pixels, 0.1, order=1, mode="reflect"),
    "enlarged": lambda pixels: ndi.zoom(pixels, 2, order=1),
}


@pytest.mark.parametrize("kind", SMOOTHINGS)
@pytest.mark.parametrize("height", [0, 28])
def test_smoothing_an_image_first_neither_hides_faint_spots_nor_adds_any(draw_spots, kind, height):
    centres = lattice(320, 32)
    pixels = np.random.default_rng(0).poisson(50 + draw_spots((320, 320), centres, height))
    found = nm.detect_clusters(SMOOTHINGS[kind](pixels.astype(float))).table
    assert len(found) == pytest.approx(len(centres) if height else 0, rel=0.1, abs=1)


def test_spots_of_few_photons_are_found(draw_spots):
    centres = lattice(160, 20)
    pixels = np.random.default_rng(0).poisson(0.3 + draw_spots((160, 160), centres, 8))
    found = positions(nm.detect_clusters(pixels.astype(np.uint8)))
    assert len(found) == pytest.approx(len(centres), abs=2)
    assert (KDTree(found).query(centres)[0] < 1.5).mean() > 0.95


def test_a_membranes_texture_gives_next_to_nothing():
    assert len(nm.detect_clusters(tirf_cell(0, frames=10, clusters=0).image).table) <= 2


def test_hot_pixel_does_not_hide_spots(draw_spots):
    pixels = noisy(draw_spots((160, 160), lattice(160, 20), 40))
    pixels[20, 20] = 60_000
    assert len(nm.detect_clusters(pixels).table) == 64


@pytest.mark.parametrize(("gap", "second"), [(5, 100), (5, 50), (8, 15)])
def test_touching_spots_are_split(draw_spots, gap, second):
    centres = np.array([(30, 26), (30, 26 + gap)])
    found = positions(
        nm.detect_clusters(noisy(draw_spots((60, 60), centres, (100, second)), 1), spot_size=FWHM)
    )
    np.testing.assert_allclose(found[np.argsort(found[:, 1])], centres, atol=0.8)


def movie_of(light):
    return nm.Image(np.random.default_rng(0).poisson([16 + light] * 2), "TYX")


@pytest.mark.parametrize("length", [8, 12, 18])
@pytest.mark.parametrize("angle", [0, 0.7])
def test_a_smeared_spot_is_one_spot_of_its_height_at_rest(draw_spots, length, angle):
    centres = lattice(160, 40)
    path = 80 + np.outer(np.linspace(-0.5, 0.5, 20) * length, (np.sin(angle), np.cos(angle)))
    light = draw_spots((160, 160), centres, 400) + draw_spots((160, 160), path, 400 / 20)
    table = nm.detect_clusters(movie_of(light), stack="each").table
    assert len(table) == 2 * (len(centres) + 1)
    smeared = table[np.hypot(table.y - 80, table.x - 80) < 1]
    assert smeared.score.tolist() == pytest.approx([400] * 2, rel=0.25)


def test_a_fibre_or_a_close_pair_is_no_smear(draw_spots):
    centres = np.vstack([lattice(160, 40), [(80, 77.2), (80, 82.8)]])
    fibre = 90 * np.exp(-((np.arange(160)[:, None] - 40) ** 2) / 4.5)
    result = nm.detect_clusters(
        movie_of(draw_spots((160, 160), centres, 400) + fibre), stack="each"
    )
    assert len(result.table) == 2 * len(centres)
    assert KDTree(centres).query(result.table[["y", "x"]])[0].max() < 0.7


def test_dark_spots_are_found_like_bright_ones(draw_spots):
    pixels = noisy(draw_spots((160, 160), lattice(160, 20), 40))
    bright, dark = nm.detect_clusters(pixels), nm.detect_clusters(300 - pixels, polarity="dark")
    assert len(bright.table) == 64
    np.testing.assert_array_equal(dark.labels, bright.labels)


def test_spots_at_snr_2_are_found(draw_spots):
    centres = lattice(256, 16)
    pixels = np.random.default_rng(0).poisson(10 + draw_spots((256, 256), centres, 8.6, 1.3))
    found = positions(nm.detect_clusters(pixels))
    hits = (KDTree(found).query(centres)[0] < 3).sum()
    assert 2 * hits / (len(found) + len(centres)) > 0.88


@pytest.mark.parametrize("seed", range(8))
def test_sparse_spots_at_snr_2_are_no_clutter_to_an_experiment(draw_spots, seed):
    light = 10 + draw_spots((256, 256), lattice(256, 50), 8.6, 1.3)
    images = np.random.default_rng(seed).poisson(light, (8, 256, 256))
    assert nm.calibrate(list(images), nm.DetectSettings()).level < 8.6 / 2


@pytest.mark.parametrize("radius", [2, 5, 12, 40])
def test_saturated_plateau_is_one_flagged_cluster(radius):
    disc = np.hypot(*np.indices((128, 128)) - 64) <= radius
    pixels = noisy(ndi.gaussian_filter(900.0 * disc, 1.2)).clip(0, 255).astype(np.uint8)
    result = nm.detect_clusters(pixels, spot_size=3)
    assert result.table.saturated.tolist() == [True]
    assert result.labels[pixels == 255].all()


def test_all_four_borders_are_alike(draw_spots):
    centres = [(0, 32), (63, 32), (32, 0), (32, 63)]
    table = nm.detect_clusters(draw_spots((64, 64), centres), spot_size=FWHM).table
    assert table.touches_border.tolist() == [True] * 4
    assert table.area_px.nunique() == 1


@quick
@given(st.integers(0, 99), st.floats(1e-3, 1e3), st.floats(-1e4, 1e4))
def test_gain_and_offset_change_nothing(seed, gain, offset):
    pixels = tirf_cell(seed, frames=5, size=192, clusters=30).image.data
    plain, scaled = nm.detect_clusters(pixels), nm.detect_clusters(pixels * gain + offset)
    np.testing.assert_array_equal(plain.labels, scaled.labels)
    np.testing.assert_array_equal(plain.cells, scaled.cells)
    assert scaled.settings.level == pytest.approx(gain * plain.settings.level, rel=1e-3)


@quick
@given(st.integers(0, 99), st.sampled_from([np.flipud, np.fliplr, np.transpose]))
def test_orientation_changes_nothing(seed, turn):
    pixels = tirf_cell(seed, frames=5, size=201, clusters=30).image.data[:, 3:]
    plain, turned = nm.detect_clusters(pixels), nm.detect_clusters(turn(pixels))
    assert same_objects(turn(plain.labels), turned.labels)


@quick
@given(st.integers(0, 99), st.floats(-1, 1))
def test_settings_repeat_the_run(seed, sensitivity):
    image = tirf_cell(seed, frames=2, size=192, clusters=30).image
    first = nm.detect_clusters(image, sensitivity=sensitivity)
    again = nm.detect_clusters(image, settings=first.settings)
    np.testing.assert_array_equal(first.labels, again.labels)
    assert again.settings == first.settings


def test_part_of_an_image_gives_the_same_clusters_with_the_same_settings(draw_spots):
    pixels = noisy(draw_spots((256, 256), lattice(256, 16), np.geomspace(10, 200, 256)))
    whole = nm.detect_clusters(pixels, outline_cells=False)
    part = nm.detect_clusters(pixels[37:, :201], settings=whole.settings)
    np.testing.assert_array_equal(whole.labels[87:, :151] > 0, part.labels[50:, :151] > 0)


def test_fixed_level_is_a_height_in_intensity_units(draw_spots):
    centres = lattice(160, 20)
    pixels = noisy(draw_spots((160, 160), centres, np.resize([50, 200], len(centres))))
    result = nm.detect_clusters(pixels, level=100)
    assert len(result.table) == 32
    assert result.table.contrast.min() > 150


def test_sensitivity_adds_fainter_spots(draw_spots):
    pixels = noisy(draw_spots((160, 160), lattice(160, 20), np.geomspace(3, 100, 64)))
    counts = [len(nm.detect_clusters(pixels, sensitivity=s).table) for s in (-1, 0, 0.5)]
    assert counts[0] < counts[1] < counts[2]


def test_kept_stages_never_go_stale():
    sample, stages = tirf_cell(1, frames=3, size=256, clusters=60), Stages()
    half = np.indices((256, 256))[1] < 128
    changes = [
        {},
        {"sensitivity": 0.6},
        {"spot_size": 6},
        {"spot_size": 1.5},
        {"outline_cells": False},
        {"cells": half},
        {"cells": ~half},
        {"level": 300},
        {"min_snr": 40},
        {"polarity": "dark"},
        {},
    ]
    for options in changes:
        kept = nm.detect_clusters(sample.image, stages=stages, **options)
        np.testing.assert_array_equal(
            kept.labels, nm.detect_clusters(sample.image, **options).labels
        )


def test_cleared_surround_is_no_edge(draw_spots):
    nucleus = np.hypot(*np.indices((160, 160)) - 80) < 22
    result = nm.detect_clusters(noisy(draw_spots((160, 160), [(80, 98)], 60)) * nucleus)
    np.testing.assert_allclose(positions(result), [(80, 98)], atol=0.3)


def test_missing_pixels_do_not_exist(draw_spots):
    centres = lattice(160, 20)
    pixels = noisy(draw_spots((160, 160), centres))
    pixels[:, 80:] = np.nan
    result = nm.detect_clusters(pixels)
    assert len(result.table) == 32
    assert not result.labels[:, 80:].any()


@pytest.mark.parametrize(("z_step", "z_sigma"), [(0.1, 1.5), (0.1, 4), (0.4, 1.1)])
def test_z_stack(draw_spots, z_step, z_sigma):
    flat = lattice(64, 16)
    centres = np.r_[np.c_[np.full(16, 9.3), flat], np.c_[np.full(16, 29.6), flat]]
    light = draw_spots((40, 64, 64), centres, 60, (z_sigma, 1.5, 1.5))
    result = nm.detect_clusters(nm.Image(noisy(light), "ZYX", {"Z": z_step, "X": 0.1}))
    assert len(result.table) == len(centres)
    assert KDTree(positions(result)).query(centres)[0].max() < 0.5
    assert result.settings.spot_size == pytest.approx(FWHM, rel=0.1)


def test_blank_z_stack():
    pixels = np.random.default_rng(0).poisson(20, (12, 96, 96))
    assert nm.detect_clusters(pixels, axes="ZYX").table.empty


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (5, 300)])
def test_tiny_images(shape):
    assert nm.detect_clusters(noisy(np.zeros(shape))).table.empty


def test_a_speck_is_discounted_and_a_spot_is_not(draw_spots, monkeypatch):
    shape, places = (64, 64), [(20, 20), (44, 44)]
    light = 100 + draw_spots(shape, places[:1], 200) + draw_spots(shape, places[1:], 640, 0.7)

    def heights():
        return nm.detect_clusters(light, spot_size=3.5, level=20, min_snr=5).table.score.to_numpy()

    spot, speck = heights()
    monkeypatch.setattr("napari_moran.backend.engine.constants.SPECK", 0.0)
    assert spot == pytest.approx(200, rel=0.1)
    assert spot == pytest.approx(heights()[0], rel=0.02)
    assert speck < 0.8 * heights()[1]


@pytest.mark.parametrize("clusters", [2, 3, 6])
def test_the_mottle_of_cells_with_few_clusters_does_not_set_the_size(clusters):
    cells = [tirf_cell(seed, clusters=clusters, specks=0).image for seed in range(4)]
    settings = nm.calibrate(cells, nm.DetectSettings())
    counts = [len(nm.detect_clusters(cell, settings=settings).table) for cell in cells]
    assert counts == [clusters] * 4
