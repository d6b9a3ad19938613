"""The default segmentation against known geometry and against pure noise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.engine import view
from napari_moran.backend.stages import Stages
from napari_moran.samples.discs import discs
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta
from napari_moran.samples.tirf import tirf_cell

SIZE = 256
Y, X = np.mgrid[:SIZE, :SIZE]
RAMP = np.linspace(0.7, 1.3, SIZE)
CENTRES = [(y, x) for y in (45, 128, 211) for x in (45, 128, 211)]
TRUTH = sum((np.hypot(Y - y, X - x) <= 10) * n for n, (y, x) in enumerate(CENTRES, 1))


def noise(seed=0, shape=(SIZE, SIZE)):
    return np.random.default_rng(seed).normal(size=shape)


def photons(light, seed=0):
    return np.random.default_rng(seed).poisson(light).astype(np.float32)


def dice(found, truth):
    found, truth = found > 0, truth > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def with_hot_pixels(seed):
    pixels = photons(np.full((SIZE, SIZE), 100), seed)
    pixels[20::50, 30::50] = 5000
    return pixels


BLANKS = {
    "white": noise,
    "correlated": lambda seed: ndi.gaussian_filter(noise(seed), 1),
    "few photons": lambda seed: photons(np.full((SIZE, SIZE), 0.3), seed),
    "very few photons": lambda seed: photons(np.full((SIZE, SIZE), 0.02), seed),
    "uneven light": lambda seed: photons(2000 * RAMP * RAMP[:, None], seed),
    "stitched": lambda seed: photons(200 + 60 * (X > 140) + 40 * (Y > 100), seed),
    "hot pixels": with_hot_pixels,
    "round region": lambda seed: np.where(
        np.hypot(Y - 128, X - 128) < 100, photons(500 * RAMP + 0 * Y, seed), np.nan
    ),
}


@pytest.mark.parametrize("order", [None, 4])
@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_has_almost_no_objects(blank, order):
    assert sum(len(nm.segment(BLANKS[blank](seed), order=order).table) for seed in range(10)) <= 3


def test_false_objects_bounds_what_noise_gives():
    found = np.mean([len(nm.segment(noise(s), order=2, false_objects=10).table) for s in range(10)])
    assert 1 <= found <= 10


def spoil(name):
    pixels = photons(200 + 50 * (TRUTH > 0))
    match name:
        case "uneven light":
            pixels = photons((200 + 50 * (TRUTH > 0)) * RAMP)
        case "seam":
            pixels += 80 * (X > 86)
        case "zero surround":
            pixels[np.hypot(Y - 128, X - 128) > 135] = 0
        case "speck":
            pixels[84:89, 84:89] = 65535
        case "far outlier":
            pixels[86, 86] = 1e9
        case "dead pixels":
            pixels += 30000
            pixels[86, 30::40] = 0
        case "NaN":
            pixels[noise(1) > 2.5] = np.nan
    return pixels


@pytest.mark.parametrize(
    "name",
    [
        "clean",
        "uneven light",
        "seam",
        "zero surround",
        "speck",
        "far outlier",
        "dead pixels",
        "NaN",
    ],
)
def test_nuisances_leave_the_objects_alone(name):
    result = nm.segment(spoil(name))
    assert dice(result.labels, TRUTH) > 0.96
    assert len(result.table) == len(CENTRES) + (name == "speck")
    assert np.isfinite(result.table.to_numpy(float)).all()


def test_dim_and_bright_objects_get_their_own_edge():
    heights = np.r_[0, np.geomspace(1.5, 15, 9)]
    table = nm.segment(100 + heights[TRUTH] + noise(), false_objects=1e-3).table
    table = table.iloc[np.argsort(TRUTH[table.y.round().astype(int), table.x.round().astype(int)])]
    np.testing.assert_allclose(table.area_px, (TRUTH == 1).sum(), rtol=0.1)
    np.testing.assert_allclose(table.corrected_intensity / table.area_px, heights[1:], rtol=0.12)
    np.testing.assert_allclose(table.background, 100, atol=0.3)
    assert table.score.is_monotonic_increasing
    assert (table.p_value < 1e-6).all()


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_the_tops_of_glowing_tissue_are_not_objects(seed):
    sample = puncta(seed, count=150)
    found = nm.segment(sample.image).labels
    assert np.isin(np.arange(1, found.max() + 1), found[sample.truth > 0]).all()
    assert dice(found, sample.truth) > 0.9


def test_objects_are_solid_in_strong_noise():
    sample = discs(0, contrast=0.755)
    found = nm.segment(sample.image).labels > 0
    assert dice(found, sample.truth) > 0.94
    assert (ndi.binary_fill_holes(found) & ~found & (sample.truth > 0)).sum() == 0


@pytest.mark.parametrize("diameter", [6, 12, 24, 48])
def test_the_order_follows_the_objects_size(diameter):
    truth = sum(np.hypot(Y - y, X - x) <= diameter / 2 for y, x in CENTRES)
    result = nm.segment(5 * truth + noise())
    assert diameter / 7 <= result.settings.order <= diameter / 3
    assert dice(result.labels, truth) > 0.9


def test_touching_discs_are_split_and_a_rod_is_not():
    pair = np.minimum(np.hypot(Y - 60, X - 60), np.hypot(Y - 60, X - 81)) <= 12
    rod = np.hypot((Y - 180) / 9, (X - 128) / 30) <= 1
    pixels = 8 * (pair | rod) + noise()
    split, joined = (nm.segment(pixels, split=s, false_objects=1e-3) for s in (True, False))
    np.testing.assert_allclose(np.sort(split.table.x), [60, 81, 128], atol=1)
    assert len(joined.table) == 2
    np.testing.assert_array_equal(split.labels > 0, joined.labels > 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_puncta_are_not_passed_over_for_the_haze(draw_spots, seed):
    haze = ndi.gaussian_filter(noise(seed), 12, mode="wrap")
    light = 40 * np.exp(0.3 * haze / haze.std()) + draw_spots((SIZE, SIZE), CENTRES, 80, 1.6)
    table = nm.segment(photons(light)).table
    assert len(table) == 9
    assert table.area_px.max() < 60


def test_an_exact_drawing_is_found_exactly():
    square = np.zeros((64, 64), bool)
    square[20:34, 20:34] = True
    np.testing.assert_array_equal(nm.segment(square).labels, square)
    assert nm.segment(np.full((64, 64), 7)).table.empty


@settings(max_examples=10)
@given(gain=st.floats(1e-6, 1e6), offset=st.floats(-1e4, 1e4), dark=st.booleans())
def test_gain_offset_and_polarity_change_nothing(gain, offset, dark):
    pixels = 3 * (TRUTH > 0) + noise()
    changed = (pixels + offset) * gain * (-1 if dark else 1)
    plain, other = nm.segment(pixels), nm.segment(changed, polarity="dark" if dark else "bright")
    assert (plain.labels != other.labels).sum() <= 2
    np.testing.assert_allclose(other.table.contrast, gain * plain.table.contrast, rtol=0.01)


def test_its_settings_repeat_a_run_and_a_fixed_level_holds():
    heights = np.r_[0, np.geomspace(3, 30, 9)]
    pixels = ndi.gaussian_filter(heights[TRUTH] + noise(), 0.7)
    first = nm.segment(pixels)
    again = nm.segment(pixels, settings=first.settings)
    np.testing.assert_array_equal(again.labels, first.labels)
    pd.testing.assert_frame_equal(again.table, first.table)
    strict = nm.segment(pixels, level=12)
    assert 0 < len(strict.table) < len(first.table)
    assert strict.table.contrast.min() > 8


def test_sensitivity_adds_objects_without_redoing_the_test(monkeypatch):
    pixels = np.r_[0, np.geomspace(0.25, 2, 9)][TRUTH] + noise()
    stages = Stages()
    nm.segment(pixels, order=4, stages=stages)
    fresh = [nm.segment(pixels, order=4, sensitivity=s) for s in (-1, 0, 1)]
    monkeypatch.setattr(view, "Lag", None)
    for expected in fresh:
        moved = nm.segment(
            pixels, order=4, sensitivity=expected.settings.sensitivity, stages=stages
        )
        np.testing.assert_array_equal(moved.labels, expected.labels)
    fewer, usual, more = (len(result.table) for result in fresh)
    assert fewer < usual < more
    assert "may be noise" in fresh[-1].warnings[-1]


def test_what_lies_outside_a_region_has_no_effect():
    region = np.where(np.abs(Y - 128) < 60, 0, 1 + (Y > 128)) * (X < 170)
    pixels = spoil("clean")
    result = nm.segment(pixels, region=region)
    spoiled = nm.segment(np.where(region > 0, pixels, 1e6 * noise(2)), region=region)
    np.testing.assert_array_equal(spoiled.labels, result.labels)
    assert dice(result.labels, TRUTH * region) > 0.97
    assert result.table.region.tolist() == [1, 1, 2, 2]


def test_a_volume_is_measured_in_cubic_micrometres():
    sample = nuclei(0)
    result = nm.segment(sample.image)
    voxel = np.prod(list(sample.image.spacing_um.values()))
    assert dice(result.labels, sample.truth) > 0.9
    assert len(result.table) == sample.truth.max()
    assert result.table.volume_um3.sum() == pytest.approx(
        (sample.truth > 0).sum() * voxel, rel=0.15
    )


def test_blur_along_z_grows_no_ghosts():
    z, y, x = np.ogrid[:40, :64, :64]
    ball = (z - 20) ** 2 + (y - 32) ** 2 + (x - 32) ** 2 <= 8**2
    light = ndi.gaussian_filter(ball * 1.0, 1) + ndi.gaussian_filter(ball * 1.0, (8, 2, 2))
    result = nm.segment(nm.Image(20 * light + noise(0, ball.shape), "ZYX"))
    assert dice(result.labels, ball) > 0.9


def test_each_frame_of_a_movie_is_analysed_as_if_alone():
    movie = np.stack([photons(200 + 50 * (TRUTH > 0), seed) for seed in range(3)])
    result = nm.segment(nm.Image(movie, "TYX"))
    alone = nm.segment(movie[2], order=result.settings.order)
    np.testing.assert_array_equal(result.labels[2] > 0, alone.labels > 0)
    assert result.levels["count"].tolist() == [9, 9, 9]


@pytest.mark.parametrize(("photons", "blur"), [(100, 1.5), (100, 2), (100, 3), (100, 5), (0.5, 1)])
def test_a_blank_that_was_smoothed_has_no_objects(photons, blur):
    counts = np.random.default_rng(0).poisson(photons, (384, 384))
    assert len(nm.segment(ndi.gaussian_filter(counts.astype(float), blur)).table) <= 1


@pytest.mark.parametrize("blur", [0.7, 1, 3])
def test_smoothing_an_image_first_neither_hides_faint_discs_nor_adds_any(blur):
    y, x = np.indices((384, 384)) % 128 - 64
    counts = np.random.default_rng(1).poisson(100 + 12 * (np.hypot(y, x) < 16))
    found = nm.segment(ndi.gaussian_filter(counts.astype(float), blur)).table
    assert len(found) == 9
    assert abs(found[["y", "x"]].to_numpy() % 128 - 64).max() < 4


@pytest.mark.parametrize("number", [1, 2])
def test_one_or_two_nuclei_outvote_their_grain(number):
    rng = np.random.default_rng(number)
    nuclei = sum(np.hypot(Y - 128, X - 70 - 110 * n) < 18 for n in range(number)) > 0
    grain = ndi.gaussian_filter(rng.normal(size=nuclei.shape), 2)
    light = 20 + ndi.gaussian_filter(200.0 * nuclei, 1.5) * np.exp(0.2 * grain / grain.std())
    found = nm.segment(rng.poisson(light))
    assert len(found.table) == number
    assert ((found.labels > 0) != nuclei).sum() < 0.1 * nuclei.sum()


@pytest.mark.parametrize("number", [2, 3, 4])
def test_a_few_large_nuclei_outvote_the_coarse_chromatin_that_fills_them(number):
    y, x = np.indices((360, 360))
    centres = [(90, 95), (260, 250), (100, 265), (270, 85)][:number]
    nuclei = sum(np.hypot(y - row, x - column) < 48 for row, column in centres)
    grain = ndi.gaussian_filter(noise(number, y.shape), 2.5)
    light = 10 + ndi.gaussian_filter(300 * nuclei * np.exp(0.3 * grain / grain.std()), 1)
    areas = nm.segment(photons(light)).table.area_px
    assert list(areas) == pytest.approx([np.pi * 48**2] * number, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_clusters_of_a_lone_cell_outvote_the_cell(seed):
    found = nm.segment(tirf_cell(seed, clusters=100, specks=0).image)
    assert len(found.table) == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize("frames", [1, 100])
@pytest.mark.parametrize("clusters", [12, 30])
def test_cells_with_few_clusters_are_not_tiled_and_their_mottle_is_not_counted(clusters, frames):
    cells = [tirf_cell(seed, frames=frames, clusters=clusters, specks=0).image for seed in range(4)]
    settings = nm.calibrate(cells, nm.SegmentSettings())
    counts = [len(nm.segment(cell, settings=settings).table) for cell in cells]
    assert np.mean(counts) == pytest.approx(clusters, rel=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_a_saturated_speck_does_not_set_the_size_of_a_few_large_discs(seed):
    rng = np.random.default_rng(seed)
    radii = rng.uniform(6, 30, (4, 4)).repeat(64, 0).repeat(64, 1)
    clean = rng.poisson(200 + 50 * (np.hypot(Y % 64 - 32, X % 64 - 32) < radii))
    specked = np.where((Y < 10) & (X < 10), 65535, clean)
    order = nm.segment(clean).settings.order
    assert nm.segment(specked).settings.order == pytest.approx(order, rel=0.3)


@pytest.mark.parametrize(("spots", "spread"), [(7000, 0.5), (12000, 0.7)])
def test_the_gaps_in_a_crowd_of_unequal_spots_are_no_mottle(spots, spread):
    rng, light = np.random.default_rng(0), np.zeros((384, 384))
    np.add.at(light, tuple(rng.integers(0, 384, (2, spots))), rng.lognormal(6.5, spread, spots))
    light = ndi.gaussian_filter(light, 1.2)
    peaks = np.count_nonzero((light == ndi.maximum_filter(light, 3)) & (light > 10))
    found = nm.segment(rng.poisson(20 + light), order=1)
    assert peaks / 2 < len(found.table) <= peaks  # peaks with hardly a dip between them are one


@pytest.mark.parametrize("radius", [5, 8])
def test_the_nuclei_of_colonies_are_counted_and_not_the_colonies(radius):
    rng = np.random.default_rng(radius)
    y, x = np.indices((64 * radius,) * 2)
    members = np.mgrid[-2:3, -2:3].reshape(2, -1).T * 2.3 * radius
    members = members[np.hypot(*members.T) < 6 * radius]
    colonies = np.mgrid[12:60:20, 12:60:20].reshape(2, -1).T * radius
    centres = (colonies[:, None] + members).reshape(-1, 2)
    nuclei = sum(rng.uniform(0.7, 1.3) * (np.hypot(y - cy, x - cx) < radius) for cy, cx in centres)
    found = nm.segment(rng.poisson(20 + 200 * ndi.gaussian_filter(nuclei, 0.25 * radius)))
    assert len(found.table) == pytest.approx(len(centres), rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_fibre_is_not_cut_into_puncta_beside_those_on_it(draw_spots, seed):
    across = [(Y - y + 0.23 * (X - 128)) / 1.6 for y in (45, 128, 211)]
    fibres = sum(np.exp(-(each**2) / 2) for each in across)
    beads = [(y - 0.23 * (x - 128), x) for y, x in CENTRES]
    light = 100 + 300 * fibres + draw_spots((SIZE, SIZE), beads, 250, 1.6)
    labels = nm.segment(photons(light, seed), order=1.6, level=70).labels
    assert labels.max() == 9
    assert set(labels[tuple(np.rint(beads).astype(int).T)]) == set(range(1, 10))


def test_the_straight_middle_of_a_rod_is_kept():
    rod = np.hypot(Y - 128, np.maximum(abs(X - 128) - 50, 0)) < 7
    light = 20 + 400 * rod * (1 + 0.07 * np.cos((X - 128) * np.pi / 25))
    assert dice(nm.segment(photons(light), order=3, level=100).labels, rod) > 0.95


def test_a_thin_rod_is_not_cut_wherever_its_pixels_narrow():
    along, across = X - 128 + 0.23 * (Y - 128), (Y - 128 - 0.23 * (X - 128)) / 1.6
    light = 100 + 400 * np.exp(-(across**2) / 2) * (abs(along) < 30)
    assert 1 <= len(nm.segment(photons(light), order=1.6, level=30).table) <= 3
