import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.comparison.fit import leave_one_out
from napari_moran.backend.progress import Cancelled
from napari_moran.samples.discs import discs
from napari_moran.samples.puncta import puncta


def case(seed):
    sample = discs(seed, size=160, count=5, contrast=1.5)
    return sample.image, sample.truth


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.fixture(scope="module")
def fit():
    return nm.fit_settings([case(0)], nm.SegmentSettings(method="published", order=1), goal="dice")


def test_the_fitted_settings_give_the_score_that_was_reported(fit):
    image, truth = case(0)
    for trial in fit.best.index[:3]:
        found = nm.segment(image, settings=fit.settings_of(trial))
        assert dice(found.labels > 0, truth > 0) == pytest.approx(fit.trials["dice"][trial])
    assert fit.settings.method == "published"
    assert fit.trials["dice"][fit.chosen] == fit.trials.query("method == 'published'")["dice"].max()
    assert fit.trials["dice"][fit.chosen] > fit.before


def test_one_image_has_no_leave_one_out_score_and_says_so(fit):
    assert fit.best["leave_one_out"].isna().all()
    assert "same marks" in fit.caveat


@pytest.mark.parametrize("blur", [0, 2])
def test_thresholds_are_what_scipy_gives(fit, blur):
    image, truth = case(0)
    pixels = ndi.gaussian_filter(image.data.astype(float), blur, mode="mirror")
    expected = dice(pixels > pixels.mean() + pixels.std(), truth > 0)
    rows = fit.trials.query("method in ['threshold', 'smoothed'] and size == @blur and level == 1")
    assert rows["dice"].item() == pytest.approx(expected, abs=1e-3)
    with pytest.raises(nm.InputError, match="reference only"):
        fit.settings_of(rows.index[0])


def test_noise_hurts_a_plain_threshold(fit):
    noise = 3 * case(0)[0].data.std()
    noisy = nm.fit_settings([case(0)], noise=noise, goal="distance")
    plain, smoothed = (
        noisy.best.set_index("method")["distance"][m] for m in ("threshold", "smoothed")
    )
    assert plain == noisy.trials.query("method == 'threshold'")["distance"].min()
    assert plain > max(smoothed, fit.trials.query("method == 'threshold'")["distance"].min())


def test_leave_one_out_does_not_peek():
    good, fair, bad = ([hits, 10 - hits, 10 - hits, 0, 0, 0, 0] for hits in (10, 6, 0))
    assert leave_one_out(np.array([[good, bad], [fair, good]]), "f1") == pytest.approx(0.3)


def test_detection_is_fitted_to_points_on_several_images():
    samples = [puncta(seed, size=96, count=12) for seed in (0, 1)]
    cases = [(s.image, nm.Annotation(nm.Annotation.of_labels(s.truth).points)) for s in samples]
    fit = nm.fit_settings(cases, nm.DetectSettings(spot_size=30, sensitivity=-1))
    assert fit.goal == "f1"
    assert fit.best["leave_one_out"][fit.chosen] > max(fit.before, 0.8)
    assert "left out" in fit.caveat


def test_a_fit_fixes_the_level_so_that_it_carries_to_the_next_image():
    fit = nm.fit_settings([case(0), case(1)], nm.SegmentSettings(order=12, sensitivity=-1))
    assert None not in (fit.settings.order, fit.settings.level)
    taught = fit.best.index[fit.best["method"] == "taught"][0]
    assert fit.settings_of(taught).taught.answers
    image, truth = case(2)
    assert dice(nm.segment(image, settings=fit.settings).labels > 0, truth > 0) > 0.9


def test_a_fit_can_be_cancelled():
    def stop(done, total):
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        nm.fit_settings([case(0)], progress=stop)


def test_what_cannot_be_fitted_is_refused():
    image, truth = case(0)
    with pytest.raises(nm.InputError, match="no marks"):
        nm.fit_settings([(image, truth * 0)])
    with pytest.raises(nm.InputError, match="no pixels"):
        nm.fit_settings([(image, nm.Annotation([[5, 5]]))], goal="dice")
    with pytest.raises(nm.InputError, match="pair"):
        nm.fit_settings((image, truth))
