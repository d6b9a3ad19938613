import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import napari_moran as nm
from napari_moran.backend.comparison import candidates
from napari_moran.backend.comparison.result import FALSE_ALARM, HIT, MISS

label_images = arrays(np.uint8, (6, 7), elements=st.sampled_from([0, 0, 1, 2, 3, 5, 9, 200]))
point_sets = arrays(float, st.tuples(st.integers(0, 25), st.just(2)), elements=st.integers(0, 14))


def most_matches(allowed):
    return int(allowed[linear_sum_assignment(allowed, maximize=True)].sum())


def dense_iou(found, truth):
    ours, theirs = ([side == n for n in np.unique(side[side > 0])] for side in (found, truth))
    ious = [[(a & b).sum() / (a | b).sum() for b in theirs] for a in ours]
    return np.reshape(ious, (len(ours), len(theirs)))


def outlines(labels):
    return nm.Annotation.of_labels(labels, split=False)


def boxes(*corners, shape=(40, 40), side=4):
    labels = np.zeros(shape, np.int32)
    for label, (y, x) in enumerate(corners, 1):
        labels[y : y + side, x : x + side] = label
    return labels


def counts(comparison):
    return comparison.objects.tp, comparison.objects.fp, comparison.objects.fn


@given(label_images, label_images, st.sampled_from([0.01, 0.1, 0.2, 0.5, 1]))
def test_outlines_match_as_a_dense_assignment_does(found, truth, level):
    iou = dense_iou(found, truth)
    hits = most_matches(iou >= level)
    result = nm.compare(outlines(found), outlines(truth), iou=level)
    assert counts(result) == (hits, iou.shape[0] - hits, iou.shape[1] - hits)
    assert result.curve([0.15])["tp"][0] == most_matches(iou >= 0.15)
    assert np.array_equal(result.map("pixel") == HIT, (found > 0) & (truth > 0))
    assert np.array_equal(result.map("pixel") == MISS, (found == 0) & (truth > 0))


@given(point_sets, point_sets)
def test_points_match_as_a_dense_assignment_does(found, truth):
    hits = most_matches(cdist(found, truth) <= 3)
    result = nm.compare(nm.Annotation(found), nm.Annotation(truth))
    assert counts(result) == (hits, len(found) - hits, len(truth) - hits)
    pairs = result.table.query("outcome == 'hit'")
    assert pairs["mark"].is_unique
    assert len(result.disagreements) == len(found) + len(truth) - 2 * hits
    assert result.curve()["tp"].iloc[-1] == hits


@given(point_sets, point_sets.filter(len), st.integers(0, 99))
def test_ap_is_the_area_under_the_curve_of_every_cut_off(found, truth, seed):
    scores = np.random.default_rng(seed).integers(0, 8, len(found))
    area, recalled = 0, 0
    for cut in np.unique(scores)[::-1]:
        hits = most_matches(cdist(found[scores >= cut], truth) <= 3)
        area += (hits - recalled) / len(truth) * hits / (scores >= cut).sum()
        recalled = hits
    result = nm.compare(nm.Annotation(found, scores=scores), nm.Annotation(truth))
    assert result.objects.ap == pytest.approx(area)


def test_pixel_scores_of_known_squares():
    pixels = nm.compare(boxes((0, 0)), boxes((0, 1))).pixels
    assert (pixels.tpr, pixels.fpr, pixels.dice, pixels.iou) == (0.75, 4 / 1584, 0.75, 0.6)
    assert pixels.distance == math.hypot(0.25, 4 / 1584)


@pytest.mark.parametrize("step", [1, -1])
def test_two_detections_on_one_mark_are_a_hit_and_a_false_alarm(step):
    result = nm.compare(nm.Annotation([[5, 7], [5, 6]][::step]), nm.Annotation([[5, 5]]))
    assert counts(result) == (1, 1, 0)
    assert result.disagreements["x"].tolist() == [7]


def test_undefined_scores_are_nan():
    result = nm.compare(boxes((0, 0)), boxes())
    assert (result.objects.precision, result.objects.f1) == (0, 0)
    assert np.isnan([result.objects.recall, result.pixels.tpr, result.pixels.distance]).all()
    assert math.isnan(nm.compare(boxes((0, 0)), boxes((0, 0))).objects.ap)
    assert nm.compare(boxes(), boxes()).table.empty


def test_the_simmolcc_protocol():
    marks = nm.Annotation([[10, 10], [10, 13], [30, 30]])
    y, x = np.ogrid[:40, :40]
    found = nm.Annotation.of_labels(np.hypot(y - 10, x - 10) <= 3, scores=[1.0])
    result = nm.compare(found, marks, match="circles")
    # The next mark's circle overlaps this one and takes none of its 29 pixels.
    assert (result.pixels.tp, result.table["iou"][0]) == (29, 1)
    assert (result.objects.hit_precision, result.objects.ap) == (1, pytest.approx(1 / 3))


def test_a_region_limits_the_scoring_without_cutting_pairs():
    region = np.zeros((40, 40), bool)
    region[:, :20] = True
    found = boxes((0, 17), (10, 18), (20, 2), (30, 30))
    truth = boxes((0, 18), (10, 17), (30, 2), (20, 30))
    result = nm.compare(found, truth, region)
    assert counts(result) == (1, 1, 1)
    assert result.pixels == nm.compare(found[:, :20], truth[:, :20]).pixels
    assert not result.map()[20:, 20:].any()


def test_the_map_shows_the_smaller_of_two_objects_that_disagree():
    small, large = boxes((4, 4)), boxes((0, 0), side=12)
    assert nm.compare(small, large).map()[[5, 0], [5, 0]].tolist() == [FALSE_ALARM, MISS]
    assert nm.compare(large, small).map()[[5, 0], [5, 0]].tolist() == [MISS, FALSE_ALARM]


def test_clicks_far_from_a_centre_are_explained_and_can_be_counted():
    nucleus, clicks = boxes((0, 0), side=20), nm.Annotation([[2, 2], [17, 3]])
    assert "inside" in nm.compare(nucleus, clicks, match="distance").warnings[0]
    assert counts(nm.compare(nucleus, clicks)) == (1, 0, 1)
    assert counts(nm.compare(clicks, nucleus, match="inside")) == (1, 1, 0)


def test_points_match_across_slices_but_not_across_frames():
    for axes, hits in (("ZYX", 1), ("TYX", 0)):
        found, truth = (nm.Annotation([[plane, 5, 5]], axes=axes) for plane in (0, 1))
        assert nm.compare(found, truth).objects.tp == hits


def test_a_result_of_one_plane_meets_that_plane_of_the_annotation():
    truth = np.array([boxes((2, 2), side=12), boxes((20, 20), side=12)])
    image = nm.Image(truth * 9 + np.random.default_rng(0).normal(size=truth.shape), "ZYX")
    result = nm.segment(image, "published", 2, stack="plane", z=1, min_size=20)
    assert counts(nm.compare(result, truth)) == (1, 0, 0)
    assert counts(nm.compare(result, nm.Annotation([[0, 8, 8], [1, 25, 25]]))) == (1, 0, 0)
    assert nm.compare(result, truth).objects.ap == 1


def test_more_overlaps_than_fit_one_batch(monkeypatch):
    found, truth = np.random.default_rng(0).integers(0, 9, (2, 30, 30))
    monkeypatch.setattr(candidates, "_BATCH", 7)
    result = nm.compare(found, truth)
    assert result.candidates.value == pytest.approx(dense_iou(found, truth).ravel())


def test_settings_repeat_the_comparison():
    first = nm.compare(boxes((0, 0)), boxes((0, 2)), iou=0.3)
    assert counts(nm.compare(boxes((0, 0)), boxes((0, 2)), settings=first.settings)) == (1, 0, 0)


def test_a_few_marks_outside_are_counted_and_left_out():
    result = nm.compare(boxes((0, 0)), nm.Annotation([[1, 1], [9, 9], [99, 1]]))
    assert counts(result) == (1, 0, 1)
    assert result.warnings == ("1 marks outside the image are left out.",)


@pytest.mark.parametrize(
    ("truth", "options", "cause"),
    [
        (np.ones((30, 30), int), {}, r"shape \(40, 50\) and the annotation \(30, 30\)"),
        (np.ones((50, 40), int), {}, "swapped"),
        (np.ones((2, 40, 50), int), {}, "analyse the plane"),
        (nm.Annotation([[1, 1], [400, 1], [1, 700]]), {}, "2 of the 3 marks lie outside"),
        (nm.Annotation([[1, 1]]), {"match": "iou"}, "no area"),
        (nm.Annotation([[1, 1]]), {"region": np.ones((3, 3))}, "region has shape"),
    ],
)
def test_bad_input_names_its_cause(truth, options, cause):
    with pytest.raises(nm.InputError, match=cause):
        nm.compare(boxes((0, 0), shape=(40, 50)), truth, **options)


def test_a_heap_of_points_is_refused_before_it_fills_the_memory():
    heap = nm.Annotation(np.random.default_rng(0).random((6000, 2)))
    with pytest.raises(nm.InputError, match="check the points' unit"):
        nm.compare(heap, heap)


def test_what_went_wrong_in_reading_is_passed_on_once():
    labels = np.eye(8, dtype=int)
    points = nm.Annotation([[1, 1], [1, 1]], observers=["a", "b"], warnings=("Left out.",))
    outlines = nm.Annotation.of_labels(labels, warnings=("Left out.",))
    for truth in (points, outlines, [outlines, outlines]):
        assert nm.compare(labels, truth).warnings.count("Left out.") == 1


def test_intensities_given_as_labels_are_noticed():
    tiles = np.arange(1, 101).reshape(10, 10).repeat(4, axis=0).repeat(4, axis=1)
    noise = np.random.default_rng(0).poisson(30, tiles.shape)
    assert not nm.compare(tiles, tiles).warnings
    assert "intensities" in nm.compare(noise, tiles).warnings[0]
