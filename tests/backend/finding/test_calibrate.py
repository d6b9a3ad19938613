import pickle
from collections.abc import Sequence

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.finding import calibrate as calibration
from napari_moran.backend.stages import Stages
from napari_moran.samples.puncta import puncta
from napari_moran.samples.tirf import tirf_cell

KINDS = [(nm.segment, nm.SegmentSettings), (nm.detect_clusters, nm.DetectSettings)]


def spots(places, height=150, size=160):
    light = np.zeros((size, size))
    light[tuple(np.rint(places).astype(int).clip(0, size - 1).T)] = height * 2 * np.pi * 1.5**2
    return ndi.gaussian_filter(light, 1.5)


GRID = np.mgrid[12:160:17, 12:160:17].reshape(2, -1).T


def tissue(seed, number):
    """Bright spots, and a grain of dim ones that is significant too."""
    rng = np.random.default_rng(seed)
    return rng.poisson(30 + spots(rng.permutation(GRID)[:number], 200) + spots(GRID + 8, 22))


@pytest.mark.parametrize(("find", "kind"), KINDS)
def test_a_negative_control_does_not_report_its_grain(find, kind):
    images = [tissue(seed, number) for seed, number in enumerate((60, 30, 0))]
    settings = nm.calibrate(images, kind())
    assert [len(find(image, settings=settings).table) for image in images] == [60, 30, 0]
    assert settings == nm.calibrate(images, settings)


@pytest.mark.parametrize(("find", "kind"), KINDS)
@pytest.mark.parametrize("specks", [5, 20])
def test_sparse_grain_that_all_images_have_is_no_dim_group(find, kind, specks):
    rng = np.random.default_rng(specks)
    numbers = [60, 60, 30, 30, 0, 0]
    lights = [spots(rng.permutation(GRID)[:number], 200) for number in numbers]
    images = [rng.poisson(30 + x + spots(rng.permutation(GRID)[:specks] + 8, 22)) for x in lights]
    settings = nm.calibrate(images, kind())
    assert [len(find(image, settings=settings).table) for image in images] == numbers


@pytest.mark.parametrize(("find", "kind"), KINDS)
@pytest.mark.parametrize("times", [5, 12, 40])
def test_a_far_brighter_group_does_not_hide_a_dim_one(find, kind, times):
    rng = np.random.default_rng(times)
    scenes = [(60, 100 * times)] * 5 + [(30, 100)] * 2 + [(0, 0)]
    images = [rng.poisson(100 + spots(rng.permutation(GRID)[:n], height)) for n, height in scenes]
    settings = nm.calibrate(images, kind())
    assert [len(find(image, settings=settings).table) for image in images] == [n for n, _ in scenes]


def hazy(seed, number, haze=40, height=100, size=320):
    """Spots on a haze, among a grain that is significant but far dimmer."""
    rng = np.random.default_rng(seed)
    field = ndi.gaussian_filter(rng.normal(size=(size, size)), 12, mode="wrap")
    light = haze * np.exp(0.3 * field / field.std())
    light += spots(rng.uniform(0, size, (800, 2)), 8, size)
    places = np.mgrid[10:270:16, 10:size:16].reshape(2, -1).T
    return rng.poisson(light + spots(rng.permutation(places)[:number], height, size))


@pytest.mark.parametrize(("find", "kind"), KINDS)
@pytest.mark.parametrize(
    "scenes",
    [
        [(12, 40)] * 4 + [(0, 40)] * 4,
        [(150, 40)] + [(0, 40)] * 7,
        [(150, 100)] * 4 + [(0, 15)] * 4,
    ],
    ids=["few spots", "mostly empty", "clean control"],
)
def test_neither_haze_nor_grain_is_counted_in_a_sparse_experiment(find, kind, scenes):
    images = [hazy(seed, *scene) for seed, scene in enumerate(scenes)]
    settings = nm.calibrate(images, kind())
    counts = [len(find(image, settings=settings).table) for image in images]
    assert counts == pytest.approx([number for number, _ in scenes], rel=0.04, abs=1)


@pytest.mark.parametrize(("find", "kind"), KINDS)
@pytest.mark.parametrize("numbers", [(2, 3, 2, 1, 3, 2), (6, 4, 0, 5, 0, 7)])
def test_an_experiment_with_a_few_spots_in_each_image_does_not_count_its_grain(find, kind, numbers):
    images = [hazy(seed, number, 10) for seed, number in enumerate(numbers)]
    settings = nm.calibrate(images, kind())
    assert tuple(len(find(image, settings=settings).table) for image in images) == numbers


@pytest.mark.parametrize(("find", "kind"), KINDS)
@pytest.mark.parametrize(("number", "times"), [(4, 8), (6, 12), (8, 25)])
def test_a_dim_group_with_a_few_spots_in_each_image_is_counted(find, kind, number, times):
    heights = [60] * 3 + [60 * times] * 3
    images = [hazy(seed, number, 20, height) for seed, height in enumerate(heights)]
    settings = nm.calibrate(images, kind())
    counts = [len(find(image, settings=settings).table) for image in images]
    assert counts == pytest.approx([number] * 6, abs=1)


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
def test_two_spots_among_grain_get_a_warning_with_the_level_that_parts_them(find):
    image = hazy(1, 2, 10)
    (warning,) = [text for text in find(image).warnings if text.startswith("A few objects")]
    parted = find(image, level=float(warning.split()[-1].rstrip(".")))
    assert len(parted.table) == 2
    assert not parted.warnings
    assert not find(hazy(0, 60, 10)).warnings


def test_burnt_in_lettering_does_not_hide_the_spots():
    images = [hazy(seed, 100) for seed in range(3)]
    for image in images:
        image[310:315, 200:300] = image[285:303, 200:300][::6, :] = 4000
        image[285:303, 200:300][:, np.arange(100) % 14 < 2] = 4000
        image[280:308, 200:300][:, np.arange(100) % 14 > 8] = image[270, 0]
    settings = nm.calibrate(images, nm.DetectSettings())
    assert (nm.detect_clusters(images[0], settings=settings).table.y < 275).sum() >= 95


@pytest.mark.parametrize(("find", "kind"), KINDS)
def test_one_image_is_an_experiment_of_one(find, kind):
    image = puncta(size=160).image
    assert nm.calibrate(image, kind()) == find(image).settings


@pytest.mark.parametrize(("find", "kind"), KINDS)
def test_the_frames_of_a_movie_share_one_level(find, kind):
    movie = nm.Image(np.array([tissue(seed, n) for seed, n in enumerate((40, 0, 0, 60))]), "TYX")
    result = find(movie, stack="each")
    assert result.levels["count"].tolist() == [40, 0, 0, 60]
    assert result.levels.level.tolist() == [result.settings.level] * 4
    assert result.table.label.tolist() == list(range(1, 101))
    assert np.unique(result.labels[3]).tolist() == [0, *range(41, 101)]


def test_the_sample_is_bounded_and_spread():
    class Folder(Sequence):
        read = []  # noqa: RUF012

        def __len__(self):
            return 6000

        def __getitem__(self, at):
            self.read.append(at)
            return tissue(at, 20)[:64, :64]

    nm.calibrate(Folder(), order=2)
    assert Folder.read == list(range(375, 6000, 750))


def test_a_large_frame_is_sampled_in_parts_that_hold_something(monkeypatch):
    monkeypatch.setattr(calibration, "LARGEST_SAMPLE", 200**2)
    monkeypatch.setattr(calibration, "_PART_PIXELS", 160**2)
    slide = np.pad(tissue(0, 50), ((0, 1120), (0, 1120)))
    samples = pickle.loads(pickle.dumps(calibration.sample_frames(slide, nm.SegmentSettings())))
    assert [sample.frame.pixels.shape for sample in samples] == [(160, 160)]


def test_an_image_with_no_cell_has_no_count_where_the_others_have_cells():
    cell = tirf_cell(0, size=256, clusters=60).image.data
    bare = np.random.default_rng(0).poisson(100, cell.shape)
    settings = nm.calibrate([cell, bare], nm.DetectSettings())
    assert settings.outline_cells
    with pytest.raises(nm.InputError, match="No cell was found, so there is no count"):
        nm.detect_clusters(bare, settings=settings)
    assert nm.detect_clusters(bare).settings.outline_cells is False


@pytest.mark.parametrize(
    ("step", "fading", "height", "averaged"),
    [(0, 1, 150, True), (0, 0.7, 150, True), (0, 1, 4, True), (2.5, 1, 150, False)],
    ids=["still", "bleaching", "too dim for one frame", "moving"],
)
def test_a_movie_is_averaged_unless_its_spots_move(step, fading, height, averaged):
    rng = np.random.default_rng(0)
    places = GRID + np.cumsum(rng.normal(0, step, (12, *GRID.shape)), axis=0)
    frames = [30 + spots(at, height * fading**t) for t, at in enumerate(places)]
    result = nm.detect_clusters(nm.Image(rng.poisson(frames), "TYX"))
    assert result.settings.average is averaged
    assert result.axes == ("YX" if averaged else "TYX")
    assert any("not averaged" in note for note in result.notes) is not averaged


def test_stages_do_not_outlive_the_plane():
    movie = nm.Image(np.array([tissue(0, 40), tissue(1, 70), np.full((160, 160), np.nan)]), "TYX")
    stages = Stages()

    def count(t):
        return len(nm.segment(movie, stack="plane", t=t, level=70, stages=stages).table)

    assert [count(t) for t in (0, 1, 0)] == [40, 70, 40]
    with pytest.raises(nm.InputError, match="no finite pixel"):
        count(2)


@pytest.mark.parametrize(
    ("images", "settings", "words"),
    [
        ([np.eye(9, dtype="u1"), np.eye(9, dtype="u2")], None, "8-bit; 16-bit"),
        ([], None, "at least one"),
        ("folder", None, "read_image"),
        ([np.eye(9)], 3, "Give settings"),
    ],
)
def test_bad_input(images, settings, words):
    with pytest.raises(nm.InputError, match=words):
        nm.calibrate(images, settings)


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
def test_a_large_field_is_counted_as_densely_as_a_small_one(find):
    def density(size):
        rng = np.random.default_rng(size)
        light = np.zeros((size, size))
        places = rng.integers(0, size, (2, size**2 // 250))
        light[tuple(places)] = 2000 * rng.lognormal(0, 0.7, places.shape[1])
        found = find(rng.poisson(30 + ndi.gaussian_filter(light, 1.4)))
        return len(found.table) / places.shape[1]

    assert 0.75 < density(300) == pytest.approx(density(1600), rel=0.08)


def test_nuclei_that_are_too_small_for_an_outline_keep_their_foci():
    y, x = np.indices((320, 320))
    centres = np.array([(70, 70), (90, 240), (240, 150)])
    foci = (centres[:, None] + np.mgrid[-10:11:10, -10:11:10].reshape(2, -1).T).reshape(-1, 2)

    def field(seed, radius):
        nuclei = sum(np.hypot(y - cy, x - cx) < radius for cy, cx in centres)
        light = 10 + ndi.gaussian_filter(100.0 * nuclei, 2) + spots(foci, 200, 320)
        return np.random.default_rng(seed).poisson(light)

    images = [field(seed, radius) for seed, radius in enumerate((34, 34, 22, 22))]
    assert nm.calibrate(images[:2], nm.DetectSettings()).outline_cells
    settings = nm.calibrate(images, nm.DetectSettings())
    assert [len(nm.detect_clusters(image, settings=settings).table) for image in images] == [27] * 4


@pytest.mark.parametrize(("find", "kind"), KINDS)
def test_crowds_that_look_like_a_texture_do_not_hide_a_sparse_control(find, kind):
    rng = np.random.default_rng(0)

    def crowd():
        counts = rng.poisson(0.15, (160, 160))
        return ndi.gaussian_filter(counts * 150 * 2 * np.pi * 1.5**2, 1.5)

    images = [rng.poisson(20 + light) for light in (spots(GRID), crowd(), crowd(), crowd())]
    settings = nm.calibrate(images, kind())
    control, *crowds = (len(find(image, settings=settings).table) for image in images)
    assert control == len(GRID)
    assert min(crowds) > 2 * control
