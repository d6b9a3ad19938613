"""What both default finders promise, through the engine's own functions."""

import pickle

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy.spatial import KDTree

import napari_moran as nm
from napari_moran.backend.engine import method
from napari_moran.backend.engine.view import View
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages

SHAPE = (192, 192)
GRID = np.mgrid[12:160:16, 12:190:16].reshape(2, -1).T + 0.3
each_kind = pytest.mark.parametrize("kind", [nm.SegmentSettings, nm.DetectSettings])


def photons(light, seed=0):
    return np.random.default_rng(seed).poisson(light).astype(np.float32)


def find(pixels, settings):
    frame, stages = Frame.of(pixels), Stages()
    return method.find(frame, method.calibrate([frame], settings, stages), stages)


def centres(found):
    return np.array(ndi.center_of_mass(found.labels > 0, found.labels, range(1, found.count + 1)))


def test_the_lag_is_the_neighbours_mean_without_the_pixel():
    pixels = photons(np.full((40, 40), 50))
    settings = nm.SegmentSettings(order=2)
    seen = View(Frame.of(pixels), settings).seen(settings)
    y, x = np.mgrid[-6:7, -6:7]
    weights = np.exp(-(y**2 + x**2) / 2 / (3 / 1.7) ** 2)
    weights[6, 6] = 0
    expected = ndi.correlate(pixels.astype(float), weights / weights.sum(), mode="reflect")
    np.testing.assert_allclose(seen.picture.intensity(seen.lag + seen.background), expected, 1e-4)


@pytest.mark.parametrize("order", [1, 4])
def test_p_is_about_uniform_in_noise(order):
    frame = Frame.of(photons(np.full((384, 384), 200)))
    _, p = method.maps(frame, nm.SegmentSettings(order=order))
    assert (p < 0.5).mean() == pytest.approx(0.5, abs=0.05)
    assert 0.02 < (p < 0.05).mean() < 0.07


def test_i_is_high_in_objects_and_missing_with_the_pixels(draw_spots):
    pixels = photons(50 + draw_spots(SHAPE, GRID))
    pixels[170:] = np.nan
    local_i, p = method.maps(Frame.of(pixels), nm.SegmentSettings(order=1))
    at = tuple(GRID.astype(int).T)
    assert local_i[at].min() > np.nanquantile(local_i, 0.9)
    assert p[at].max() < 1e-7
    np.testing.assert_array_equal(np.isnan(p), np.isnan(pixels))


@each_kind
@pytest.mark.parametrize("spoil", ["aggregate", "specks", "fibre", "scale bar", "no data"])
def test_a_nuisance_changes_nothing_elsewhere(draw_spots, kind, spoil):
    light = 150 + draw_spots(SHAPE, GRID, 150)
    if spoil == "aggregate":
        light += draw_spots(SHAPE, [(178, 90)], 4000, 3)
    elif spoil == "specks":
        light *= 1 - draw_spots(SHAPE, GRID[::3] + 8, 0.7)
    elif spoil == "fibre":
        light += 200 * np.exp(-((np.arange(192)[:, None] - 176) ** 2) / 4.5)
    pixels = photons(light)
    if spoil in ("scale bar", "no data"):
        pixels[174:182, 100:170] = 2000 if spoil == "scale bar" else -3.4e38
    found = centres(find(pixels, kind()))
    assert KDTree(found).query(GRID)[0].max() < 1.2
    assert (found[:, 0] < 166).sum() == len(GRID)
    assert len(found) <= len(GRID) + 2


@pytest.mark.parametrize(
    ("kind", "sigma"), [(nm.SegmentSettings, 1.5), (nm.DetectSettings, 1.5), (nm.DetectSettings, 3)]
)
def test_aggregates_in_every_image_hide_no_spot(draw_spots, kind, sigma):
    aggregates = [(178, 12 + 21 * n) for n in range(9)]
    light = 50 + draw_spots(SHAPE, GRID) + draw_spots(SHAPE, aggregates, 3000, sigma)
    frames = [Frame.of(photons(light, seed)) for seed in range(3)]
    found = centres(method.find(frames[0], method.calibrate(frames, kind())))
    assert (found[:, 0] < 166).sum() == len(GRID)


@each_kind
def test_a_packed_field_is_counted(draw_spots, kind):
    packed = np.mgrid[4:94:6, 4:94:6].reshape(2, -1).T
    packed = packed + np.random.default_rng(0).uniform(-0.6, 0.6, packed.shape)
    found = find(photons(50 + draw_spots((96, 96), packed, 200, 1.3)), kind())
    assert found.count == pytest.approx(len(packed), rel=0.05)


def test_objects_that_fill_most_of_the_field_are_found():
    y, x = np.indices((240, 240)) % 30 - 14.5
    found = find(photons(50 + 100 * (np.hypot(y, x) < 13.5)), nm.SegmentSettings())
    assert found.count == 64
    assert (found.labels > 0).mean() == pytest.approx(np.pi * 13.5**2 / 900, rel=0.12)


@pytest.mark.parametrize("side", [2, 3])
def test_sharp_squares_have_their_true_area(side):
    lit = np.arange(128) % 24 - 9
    truth = np.outer(*[(lit >= 0) & (lit < side)] * 2)
    pixels = np.random.default_rng(0).normal(100, 1, truth.shape) + 100 * truth
    np.testing.assert_array_equal(find(pixels, nm.SegmentSettings()).labels > 0, truth)


@each_kind
def test_one_calibration_serves_bright_dim_and_empty_images(draw_spots, kind):
    grain = draw_spots(SHAPE, np.random.default_rng(0).uniform(0, 192, (400, 2)), 7)
    lights = [draw_spots(SHAPE, GRID[:n], height) for n, height in ((120, 160), (60, 80), (0, 0))]
    frames = [Frame.of(photons(40 + grain + light, n)) for n, light in enumerate(lights)]
    settings = method.calibrate(frames, kind())
    counts = [method.find(frame, settings).count for frame in frames]
    np.testing.assert_allclose(counts, [120, 60, 0], atol=2)
    assert method.calibrate(frames[:1], settings) == settings


def test_a_thumbnail_does_not_spoil_an_experiment():
    y, x = np.indices(SHAPE) % 64 - 32
    good = Frame.of(photons(50 + 60 * (np.hypot(y, x) < 16)))
    alone = method.calibrate([good], nm.SegmentSettings())
    pooled = method.calibrate([good, Frame.of(np.ones((1, 1)))], nm.SegmentSettings())
    assert pooled.order == pytest.approx(alone.order, rel=0.02)


@each_kind
def test_the_count_rises_steadily_with_the_sensitivity(draw_spots, kind):
    frame = Frame.of(photons(40 + draw_spots(SHAPE, GRID, np.geomspace(5, 400, len(GRID)))))
    stages = Stages()
    settings = method.calibrate([frame], kind(), stages)
    moved = (settings.replace(sensitivity=step) for step in np.linspace(-1, 1, 9))
    counts = [method.find(frame, each, stages).count for each in moved]
    assert counts == sorted(counts)
    assert counts[0] < counts[4] < counts[-1]


@each_kind
def test_keep_replaces_the_calibrations_choice(draw_spots, kind):
    frame = Frame.of(photons(40 + draw_spots(SHAPE, GRID)))
    settings = method.calibrate([frame], kind())
    assert method.candidates(frame, settings).kept.sum() == len(GRID)
    found = method.find(frame, settings, keep=lambda _, c: c.kept & (c.positions[:, 0] < 20))
    assert found.count == (GRID[:, 0] < 20).sum()


@each_kind
def test_a_nucleus_glow_is_no_object_and_its_foci_stay_apart(draw_spots, kind):
    y, x = np.indices(SHAPE)
    cells = (np.hypot(y % 64 - 32, x % 64 - 32) < 22) * (1 + y // 64 * 3 + x // 64)
    foci = np.array([(32 + 64 * n, 32 + side) for n in range(3) for side in (-4, 4, 15)])
    light = 20 + ndi.gaussian_filter(15.0 * cells, 1) + draw_spots(SHAPE, foci, 150)
    frame, cells = Frame.of(photons(light)), cells.astype(np.int32)
    found = method.find(frame, method.calibrate([frame], kind(), cells=[cells]), cells=cells)
    assert found.count == len(foci)
    assert KDTree(centres(found)).query(foci)[0].max() < 1


def test_nuclei_and_their_foci_are_both_offered(draw_spots):
    y, x = np.indices((288, 288)) % 96 - 48
    light = 20 + 80 * (np.hypot(y, x) < 24) + 250 * (np.hypot(abs(y) - 8, x) < 2.5)
    pixels = photons(ndi.gaussian_filter(light.astype(float), 1))
    orders = method.sizes([Frame.of(pixels)], nm.SegmentSettings())
    assert sorted(find(pixels, nm.SegmentSettings(order=o)).count for o in orders) == [9, 18]


@pytest.mark.parametrize("order", [1.3, 1.7])
@pytest.mark.parametrize("glow", [80, 250])
def test_a_nucleus_rim_is_not_counted_among_its_foci(order, glow):
    y, x = np.indices((288, 288)) % 96 - 48
    light = 20 + glow * (np.hypot(1.3 * y, x) < 36) + 250 * (np.hypot(abs(y) - 8, x) < 2.5)
    pixels = photons(ndi.gaussian_filter(light.astype(float), 1))
    assert find(pixels, nm.SegmentSettings(order=order)).count == 18


@each_kind
def test_a_click_gives_the_finders_outline_or_the_typical_size(draw_spots, kind):
    frame, stages = Frame.of(photons(40 + draw_spots(SHAPE, GRID))), Stages()
    settings = method.calibrate([frame], kind(), stages)
    labels = method.find(frame, settings, stages).labels
    box, mask = method.outline_at(frame, settings, stages, (28.6, 44.2))
    np.testing.assert_array_equal(mask, labels[box] == labels[28, 44])
    assert mask.sum() == (labels == labels[28, 44]).sum()
    assert method.outline_at(Frame.of(np.ones(SHAPE)), settings, Stages(), (9, 9))[1].any()


@each_kind
def test_a_survey_pickles_and_stands_for_the_frame(draw_spots, kind):
    frame = Frame.of(photons(40 + draw_spots(SHAPE, GRID)))
    settings = method.calibrate([frame], kind())
    survey = pickle.loads(pickle.dumps(method.survey([frame], settings)))
    surveyed = method.find(frame, settings, survey=survey)
    np.testing.assert_array_equal(surveyed.labels, method.find(frame, settings).labels)
    assert surveyed.chosen["noise"] == pytest.approx(np.sqrt(45), rel=0.1)


@each_kind
def test_the_wrong_polarity_is_pointed_out(draw_spots, kind):
    bright = photons(50 + draw_spots(SHAPE, GRID, 200))
    dark = 400 - bright
    assert "(--polarity) to dark" in find(dark, kind()).warnings[0]
    assert "(--polarity) to bright" in find(bright, kind(polarity="dark")).warnings[0]
    assert not find(bright, kind()).warnings
    assert not find(dark, kind(polarity="dark")).warnings
    assert not find(photons(np.full(SHAPE, 50)), kind()).warnings
    tiles = ndi.gaussian_filter(100.0 * (np.indices(SHAPE) % 64 < 30).all(axis=0), 1).round()
    assert not any("polarity" in text for text in find(tiles, kind()).warnings)
