import numpy as np
import pytest
from skimage.transform import SimilarityTransform

import napari_moran as nm
from napari_moran.backend.colocalization.optics import align_channels
from napari_moran.backend.results.annotation import Annotation


@pytest.mark.parametrize("shift", [(1.4, -0.7), (-7, 8), (1, 2.5, -3)])
def test_a_shift_is_measured_among_unrelated_points_and_corrected(rng, shift):
    first, second = rng.uniform(10, (40, 250, 250)[-len(shift) :], (2, 300, len(shift)))
    second[:100] = first[:100] + shift + rng.normal(0, 0.25, (100, len(shift)))
    channels = Annotation(first), Annotation(second)
    before = nm.colocalize(*channels, within_px=1, draws=19)
    np.testing.assert_allclose(before.shift.pixels, shift, atol=0.12)
    assert "is shifted by" in before.describe_shift()
    assert "misaligned" in before.warnings[0]
    after = nm.colocalize(*channels, within_px=1, draws=19, correct_shift=True)
    assert before.fraction < 0.1 < 0.3 < after.fraction
    assert after.settings.shift_x == pytest.approx(before.shift.pixels[-1], abs=1e-3)
    assert not any("shifted" in text for text in after.warnings)
    assert nm.colocalize(*channels, settings=after.settings).fraction == after.fraction


def test_labels_move_by_whole_pixels(rng, spots):
    centres = rng.uniform(15, 175, (80, 2)).round()
    first, second = spots(centres), spots(np.add(centres, (4, -6)))
    for options in ({"correct_shift": True}, {"shift_y": 4.2, "shift_x": -6}):
        result = nm.colocalize(first, second, **options)
        assert np.array_equal(result.first.labels, result.second.labels)
        assert "being shifted by y +4." in result.describe_shift()
    assert nm.colocalize(first, first).describe_shift() == "No shift between the channels."


@pytest.mark.parametrize("count", [30, 300, 1500])
def test_unrelated_channels_are_never_moved_onto_each_other(rng, spots, count):
    for _ in range(8):
        first, second = (spots(rng.uniform(0, 192, (count, 2))) for _ in range(2))
        assert nm.colocalize(first, second, correct_shift=True, draws=19).shift is None


def seen_through(points, side, shift=(0, 0), percent=0, degrees=0):
    """The second channel's view, by scikit-image's transform of (x, y)."""
    centre = (side - 1) / 2
    optics = SimilarityTransform(scale=1 + percent / 100, rotation=np.radians(degrees))
    return optics(points[:, ::-1] - centre)[:, ::-1] + centre + shift


@pytest.mark.parametrize(
    ("shift", "percent", "degrees"),
    [((0, 0), 0.5, 0), ((0, 0), 0, -0.8), ((5, -3), -1, 0.6), ((-8, 2), 1.5, 0)],
)
def test_magnification_and_rotation_are_named_and_removed(rng, spots, shift, percent, degrees):
    first, second = rng.uniform(30, 990, (2, 500, 2))
    second[:200] = seen_through(first[:200], 1024, shift, percent, degrees)
    second += rng.normal(0, 0.2, second.shape)
    labels = [spots(each, (1024, 1024), 1.5) for each in (first, second)]
    before = nm.colocalize(*labels, draws=19)
    assert before.shift.key == pytest.approx((*shift, percent, degrees), abs=0.15)
    assert before.shift.key[2:] == pytest.approx((percent, degrees), abs=0.03)
    said = [word in before.warnings[0] for word in ("shifted", "magnified", "shrunk", "turned")]
    assert said == [any(shift), percent > 0, percent < 0, bool(degrees)]
    after = nm.colocalize(*labels, draws=19, correct_shift=True)
    assert after.first.associated[:200].mean() > 0.98 > before.first.associated[:200].mean()
    assert not after.warnings
    swapped = nm.colocalize(*labels[::-1], draws=19, settings=after.settings.swapped())
    assert swapped.second.associated[:200].mean() > 0.98


def test_a_wrong_correction_is_said(rng):
    first = rng.uniform(0, 200, (100, 2))
    result = nm.colocalize(Annotation(first), Annotation(first + 3), draws=19, shift_y=-3)
    assert result.warnings[0].startswith("After the correction")


def test_an_experiment_shows_what_no_image_does(rng):
    pairs = []
    for _ in range(12):
        first, second = rng.uniform(0, 512, (2, 12, 2))
        second[:4] = seen_through(first[:4], 512, (2, -4), 0.8) + rng.normal(0, 0.2, (4, 2))
        pairs.append([Annotation(each, shape=(512, 512)) for each in (first, second)])
    assert nm.colocalize(*pairs[0], draws=19).shift is None
    settings = align_channels(pairs)
    found = settings.shift_y, settings.shift_x, settings.magnification_percent
    assert (*found, settings.rotation_deg) == pytest.approx((2, -4, 0.8, 0), abs=0.1)
    assert nm.colocalize(*pairs[0], settings=settings, within_px=1, draws=19).pairs == 4
    with pytest.raises(nm.InputError, match="Too few"):
        align_channels(pairs[:1])
