import json

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy.optimize import minimize
from scipy.special import log_expit

import napari_moran as nm
from napari_moran.backend.engine.method import candidates
from napari_moran.backend.finding import features
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.taught import FEATURES, Answer
from napari_moran.backend.teaching import fit
from napari_moran.backend.teaching.size import diameter_at, diameter_of, with_diameter
from napari_moran.io.settings import load_settings, save_settings
from napari_moran.samples.nuclei import nuclei

KINDS = [
    (nm.segment, nm.SegmentSettings(order=1.5)),
    (nm.detect_clusters, nm.DetectSettings(spot_size=3.5, outline_cells=False)),
]
DETECT = KINDS[1][1]


def field(seed, size=240):
    """Only the spots on bright ground are wanted, which no level can say."""
    rng = np.random.default_rng(seed)
    places = np.mgrid[10:size:20, 10:size:20].reshape(2, -1).T + rng.integers(-3, 4, (1, 2))
    light = np.zeros((size, size))
    light[tuple(places.T)] = 14 * rng.lognormal(np.log(120), 0.15, len(places))
    ground = 40 + 160 / (1 + np.exp((np.arange(size) - size / 2) / 2))
    wanted = places[places[:, 1] < size / 2]
    return rng.poisson(ground + ndi.gaussian_filter(light, 1.5)).astype("u2"), wanted


FIELDS = [field(seed) for seed in range(3)]
IMAGES = [pixels for pixels, _ in FIELDS[:2]]


def truth(question):
    return bool((np.hypot(*(FIELDS[question.image][1] - (question.y, question.x)).T) < 4).any())


def taught(settings, say=truth, slips=(), count=30):
    teacher = nm.Teacher(IMAGES, settings)
    for number in range(count):
        question = teacher.ask()
        teacher.answer(question, say(question) != (number in slips))
    return teacher


def unseen_f1(find, settings):
    pixels, wanted = FIELDS[2]
    return nm.compare(find(pixels, settings=settings), nm.Annotation(wanted)).objects.f1


@pytest.mark.parametrize(("find", "settings"), KINDS)
@pytest.mark.parametrize("slips", [(), (9, 17, 25)])
def test_thirty_answers_carry_to_an_image_that_was_not_asked_about(find, settings, slips):
    assert unseen_f1(find, settings) < 0.7
    assert unseen_f1(find, taught(settings, slips=slips).settings) > 0.9


@pytest.mark.parametrize(("find", "settings"), KINDS)
def test_the_prior_is_the_calibration(find, settings):
    plain = nm.Teacher(IMAGES, settings).settings
    prior = fit.fit_model((), fit.Scales.of(np.empty((0, len(FEATURES)))))
    untaught, blank = (find(IMAGES[0], settings=plain, taught=each) for each in (None, prior))
    assert np.array_equal(untaught.labels, blank.labels)


def test_the_fit_is_the_most_probable_model(monkeypatch):
    monkeypatch.setattr(fit, "_SLIPS", 1e-12)
    rng = np.random.default_rng(0)
    rows, said = rng.normal(0, 0.4, (40, len(FEATURES))), rng.random(40) < 0.5
    answers = [Answer("", (0, 0), bool(y), tuple(row)) for row, y in zip(rows, said, strict=True)]
    model = fit.fit_model(answers, fit.Scales(np.zeros(len(FEATURES)), np.ones(len(FEATURES))))
    prior = np.r_[0, features.STEEPNESS, np.zeros(len(FEATURES) - 1)]

    def cost(weights):
        odds = (weights[0] + rows @ weights[1:]) * np.where(said, 1, -1)
        return (((weights - prior) / fit._PRIOR) ** 2).sum() / 2 - log_expit(odds).sum()

    np.testing.assert_allclose([model.bias, *model.weights], minimize(cost, prior).x, atol=2e-3)


def test_box_features_are_plain_means():
    pixels = IMAGES[0].astype(float)
    pixels[::7, ::5] = np.nan
    frame, settings = Frame.of(pixels), nm.calibrate(pixels, DETECT)
    found = candidates(frame, settings)
    rows = features.features_of(frame, found, settings)
    for (y, x), row in zip(found.positions[::9], rows[::9], strict=True):
        box = pixels[max(y - 11, 0) : y + 12, max(x - 11, 0) : x + 12]
        assert np.sinh(row[FEATURES.index("background")]) * settings.level == pytest.approx(
            np.nanmean(box), rel=1e-5
        )
        assert np.exp(row[FEATURES.index("texture")]) * settings.level == pytest.approx(
            np.nanstd(box), rel=1e-4
        )


def test_all_yes_and_all_no_move_the_count_their_way():
    more, fewer = (taught(DETECT, lambda _, said=said: said).settings for said in (True, False))
    counts = [len(nm.detect_clusters(IMAGES[0], settings=s).table) for s in (fewer, DETECT, more)]
    assert counts[0] < counts[1] < counts[2]


def test_sensitivity_still_raises_the_count():
    settings = taught(DETECT).settings
    counts = [
        len(nm.detect_clusters(IMAGES[0], settings=settings, sensitivity=each).table)
        for each in (-1, -0.4, 0, 0.4, 1)
    ]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]


def test_undo_skip_and_the_end_of_the_questions():
    teacher = taught(DETECT, count=3)
    before, question = teacher.settings, teacher.ask()
    teacher.answer(question, True)
    teacher.undo()
    assert (teacher.settings, teacher.ask()) == (before, question)
    teacher.skip(question)
    assert teacher.settings == before
    assert teacher.ask() != question
    assert nm.Teacher(np.zeros((32, 32)), DETECT).ask() is None


def test_it_says_when_it_has_settled():
    assert not taught(DETECT, count=5).settled
    teacher = taught(DETECT, count=60)
    assert teacher.settled
    assert teacher.foreseen[1] == 8
    assert "stopped changing" in teacher.describe()


def test_teaching_goes_on_from_a_file_also_on_other_images(tmp_path):
    teacher = taught(DETECT)
    save_settings(tmp_path / "taught.json", teacher.settings)
    stored = json.loads((tmp_path / "taught.json").read_text())["settings"]["detect"]["taught"]
    assert list(stored["weights"]) == list(FEATURES)
    loaded = load_settings(tmp_path / "taught.json", nm.DetectSettings)
    assert loaded == teacher.settings
    assert nm.Teacher(IMAGES, loaded).ask() == teacher.ask()

    elsewhere = nm.Teacher([FIELDS[2][0]], loaded)
    elsewhere.answer(elsewhere.ask(), False)
    assert len(elsewhere.answers) == 31
    assert unseen_f1(nm.detect_clusters, elsewhere.settings) > 0.85


@pytest.mark.parametrize("damage", [{"bias": "nan"}, {"weights": {}}, {"answers": [{}]}])
def test_a_damaged_model_is_refused(damage):
    stored = taught(DETECT, count=1).settings.as_dict()["taught"]
    with pytest.raises(nm.InputError, match="damaged"):
        nm.DetectSettings(taught=stored | damage)


@pytest.mark.parametrize(("find", "settings"), KINDS)
def test_clicks_say_no_to_an_object_and_yes_to_a_missed_one(find, settings):
    teacher = nm.Teacher(IMAGES, settings)
    pixels, wanted = FIELDS[2]
    for expected in (False, True):
        assert teacher.point_at(find(pixels, settings=teacher.settings), wanted[20]) is expected
        assert bool(find(pixels, settings=teacher.settings).labels[tuple(wanted[20])]) is expected
    assert teacher.ask().image in (0, 1)


def test_an_annotation_of_a_region_gives_the_answers():
    teacher, region = nm.Teacher(IMAGES, DETECT), np.zeros((240, 240), bool)
    region[:120] = True
    marks = FIELDS[0][1][FIELDS[0][1][:, 0] < 120]
    teacher.learn_from([nm.Annotation(marks), None], [region, None])
    assert max(answer.at[0] for answer in teacher.answers) < 120
    assert unseen_f1(nm.detect_clusters, teacher.settings) > 0.95
    teacher.undo()
    assert teacher.answers == ()


def test_a_volume_is_asked_about_with_its_slice():
    sample = nuclei(size=64, depth=16, count=5)
    teacher = nm.Teacher([sample.image])
    question = teacher.ask()
    assert question.z is not None
    assert teacher.close_up(question).ndim == 2
    teacher.learn_from([sample.truth])
    found = nm.segment(sample.image, settings=teacher.settings)
    assert nm.compare(found, sample.truth).objects.f1 == 1


def test_chunks_follow_what_was_taught(tmp_path):
    settings, pixels = taught(DETECT).settings, np.tile(FIELDS[2][0], (2, 2))
    chunked = nm.analyse_in_chunks(pixels, tmp_path / "a.zarr", settings, chunk_pixels=300**2)
    whole = nm.detect_clusters(pixels, settings=settings)
    assert np.array_equal(np.asarray(chunked.labels) > 0, whole.labels > 0)


@pytest.mark.parametrize("radius", [3, 9, 30])
def test_pointing_at_an_object_or_outlining_it_gives_its_size(radius):
    y, x = np.indices((300, 300))
    glow = 100 * np.exp(-((y - 150) ** 2 + (x - 150) ** 2) / 2 / 120**2)
    pixels = np.random.default_rng(0).poisson(glow + 100 * (np.hypot(y - 140, x - 160) <= radius))
    assert diameter_at(Frame.of(pixels), (141, 159)) == pytest.approx(2 * radius, rel=0.15)
    turns = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    across = diameter_of(7 + radius * np.c_[np.sin(turns), np.cos(turns)])
    assert with_diameter(nm.SegmentSettings(level=3), across).order == radius / 2


def test_the_published_methods_cannot_be_taught():
    with pytest.raises(nm.InputError, match="Only the default"):
        nm.Teacher(IMAGES, nm.SegmentSettings(method="published"))


def test_images_of_two_bit_depths_teach_one_model_and_keep_their_own_levels():
    teacher = nm.Teacher([IMAGES[0] * 100, (IMAGES[1] // 2).clip(0, 255).astype("u1")], DETECT)
    for _ in range(30):
        teacher.answer(question := teacher.ask(), truth(question))
    assert teacher.settings.level is None
    assert unseen_f1(nm.detect_clusters, teacher.settings) > 0.9
