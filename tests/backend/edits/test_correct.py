"""Corrections of labels whose geometry is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.backend.edits.anchors import anchored
from napari_moran.backend.edits.correct import correct, edit_counts
from napari_moran.backend.edits.difference import edits_between
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError

# What depends on an object's neighbours, and is kept from the automatic result.
AROUND = ["background", "contrast", "corrected_intensity", "snr"]


def boxes(*sides, shape=(40, 48)):
    labels = np.zeros(shape, int)
    for number, box in enumerate(sides, 1):
        labels[box] = number
    return labels


def measured(labels, axes="YX", **options):
    pixels = np.random.default_rng(0).normal(100, 3, labels.shape) + 50 * (labels > 0)
    return nm.measure(labels, nm.Image(pixels, axes), **options)


def sizes(result):
    return dict(result.table[["label", next(iter(result.size_columns))]].to_numpy().tolist())


def objects_in(labels):
    return {np.flatnonzero(labels == n).tobytes() for n in np.unique(labels[labels > 0])}


THREE = boxes(np.s_[4:10, 4:16], np.s_[20:24, 4:8], np.s_[20:24, 8:14])


@pytest.mark.parametrize(
    ("edit", "expected", "counts"),
    [
        (Edit.delete((21, 5)), {1: 72, 3: 24}, (0, 1)),
        (Edit.merge((21, 9), (21, 5)), {1: 72, 2: 40}, (1, 0)),
        (Edit.split((2, 8), (12, 8)), {1: 42, 2: 16, 3: 24, 4: 30}, (2, 0)),
        (Edit.draw(boxes(np.s_[30:33, 30:33])), {1: 72, 2: 16, 3: 24, 4: 9}, (1, 0)),
        (Edit.draw(boxes(np.s_[19:25, 3:9])), {1: 72, 2: 36, 3: 20}, (2, 0)),
        (Edit.delete((0, 0), (-5, 900)), {1: 72, 2: 16, 3: 24}, (0, 0)),
    ],
)
def test_each_kind_gives_the_rows_that_measuring_its_labels_gives(edit, expected, counts):
    found = measured(THREE)
    fixed = correct(found, [edit])
    assert (sizes(fixed), edit_counts(fixed)) == (expected, counts)
    assert np.array_equal(found.labels, THREE)
    again, edited = nm.measure(fixed.labels, found.stack.image).table, fixed.table["edited"]
    table = fixed.table.drop(columns="edited")
    pd.testing.assert_frame_equal(table.drop(columns=AROUND), again.drop(columns=AROUND))
    pd.testing.assert_frame_equal(table[edited], again[edited])
    assert fixed.summary["count"].tolist() == [len(expected)]


def test_a_deleted_number_is_not_given_again_and_all_can_go():
    found = measured(THREE)
    fixed = correct(found, [Edit.delete((21, 9)), Edit.draw(boxes(np.s_[30:33, 30:33]))])
    assert [*sizes(fixed)] == [1, 2, 4]
    none = correct(fixed, [Edit.delete((5, 5), (21, 5), (31, 31))])
    assert len(none.table) == none.labels.max() == 0
    assert sizes(correct(none, [Edit.draw(THREE == 2)])) == {1: 16}


def test_the_rule_applies_to_edited_objects_but_not_to_drawn_or_added_ones():
    found = measured(THREE, keep="area_px>20, area_px<80")
    edits = [Edit.split((2, 6), (12, 6)), Edit.draw(boxes(np.s_[30:32, 30:32]))]
    fixed = correct(found, edits)
    assert (sizes(fixed), sizes(fixed.left_out)) == ({1: 54, 3: 24, 5: 4}, {2: 16, 4: 18})
    assert [note[-2:] for note in fixed.notes if "left out" in note] == ["2."]
    taken_in = correct(found, [Edit.add((21, 5))])
    assert taken_in.table["edited"].tolist() == [False, True, False]
    assert taken_in.left_out is None
    assert edit_counts(correct(found, [Edit.delete((21, 5))])) == (0, 0)


def test_cells_and_regions_follow():
    cells = boxes(np.s_[1:15, 1:40], np.s_[16:38, 1:40])
    found = measured(THREE, cells=cells, region=boxes(np.s_[:, :32]))
    fixed = correct(found, [Edit.delete((5, 5)), Edit.draw(boxes(np.s_[30:33, 30:36]))])
    assert fixed.summary["count"].tolist() == [0, 3]
    assert fixed.table.iloc[-1][["cell", "region", "area_px"]].tolist() == [2, 1, 6]
    assert fixed.by_region["count"].tolist() == [3]


def test_a_volume_is_cut_through_its_slices_or_between_them():
    found = measured(boxes(np.s_[1:7, 4:10, 4:16], shape=(8, 20, 20)), "ZYX")
    assert sizes(correct(found, [Edit.split((2, 2, 8), (2, 12, 8))])) == {1: 252, 2: 180}
    from_the_side = replace(Edit.split((2, 6, 0), (2, 6, 19)), along="Y")
    assert sizes(correct(found, [from_the_side])) == {1: 288, 2: 144}


def test_an_edit_of_a_movie_changes_its_frame_only_and_fits_a_preview_of_it():
    found = measured(np.stack([THREE] * 3), "TYX")
    edit = anchored(found, "delete", [(1, 21, 5)])
    fixed = correct(found, [edit])
    assert fixed.levels[["count", "deleted"]].to_numpy().T.tolist() == [[3, 2, 3], [0, 1, 0]]
    one = measured(THREE)
    assert [len(correct(one, [edit], corner={"T": t}).table) for t in range(3)] == [3, 2, 3]
    assert anchored(one, "delete", [(21, 5)], corner={"T": 1}) == edit
    assert "treated otherwise" in correct(one, [edit]).warnings[0]


def test_clicks_and_strokes_still_fit_when_the_outlines_move():
    found = measured(THREE)
    edits = [
        anchored(found, "delete", [(19, 4)], reach=2),
        anchored(found, "split", [(3, 9), (10, 9)]),
    ]
    moved = measured(boxes(np.s_[21:23, 5:7], np.s_[0:14, 3:17]))
    assert sizes(correct(moved, edits)) == {2: 98, 3: 98}
    parted = measured(boxes(np.s_[4:10, 4:11], np.s_[4:10, 11:16]))
    assert sizes(correct(parted, edits)) == {1: 42, 2: 30}
    assert correct(parted, edits).notes[-1].endswith("settings: 2.")


def test_a_stroke_that_stops_short_goes_on_through_its_object_alone():
    found = measured(boxes(np.s_[4:14, 4:16], np.s_[14:20, 4:16]))
    fixed = correct(found, [anchored(found, "split", [(2, 9), (8, 9)])])
    assert sizes(fixed) == {1: 60, 2: 72, 3: 60}


def test_a_stroke_makes_two_parts_of_a_ragged_object_and_spares_its_neighbour():
    labels = boxes(np.s_[4:14, 4:16], np.s_[15:20, 8:16])
    labels[2:4, 9] = labels[2, 10] = 1  # a hook, whose tip the stroke cuts off
    found = measured(labels)
    fixed = correct(found, [anchored(found, "split", [(0, 9), (20, 9)])])
    assert fixed.table["edited"].tolist() == [True, False, True]
    assert np.array_equal(fixed.labels > 0, labels > 0)


@pytest.mark.parametrize(
    ("kind", "path", "words"),
    [
        ("delete", [(35, 35)], "no object here"),
        ("add", [(5, 5)], "already"),
        ("add", [(5, 500)], "outside"),
        ("split", [(30, 0), (30, 40)], "splits no object"),
        ("merge", [(5, 5), (5, 30)], "two or more"),
    ],
)
def test_a_click_that_means_nothing_is_told_so(kind, path, words):
    with pytest.raises(InputError, match=words):
        anchored(measured(THREE), kind, path)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Edit.delete(3, 4),
        lambda: Edit.delete((np.nan, 4)),
        lambda: Edit.merge((1, 2)),
        lambda: Edit.draw(np.zeros((4, 4))),
        lambda: correct(measured(THREE), [Edit.delete((0, 5, 5))]),
        lambda: correct(measured(THREE), [(5, 5)]),
    ],
)
def test_bad_corrections_are_refused(call):
    with pytest.raises(InputError):
        call()


@given(st.integers(0, 10_000), st.sampled_from(["YX", "ZYX", "TYX"]))
def test_any_change_of_labels_is_repeated_by_its_edits(seed, axes):
    random, shape = np.random.default_rng(seed), (3, 20, 20)[-len(axes) :]

    def painted(labels, numbers):
        for number in numbers:
            starts = random.integers(0, shape)
            labels[tuple(slice(at, at + random.integers(1, 8)) for at in starts)] = number
        return labels

    found = measured(painted(np.zeros(shape, int), range(2, 14)), axes)
    after = painted(found.labels.copy(), random.integers(0, 16, 5) * random.integers(0, 2, 5))
    fixed = correct(found, edits_between(found.labels, after, found))
    fixed.consecutive()
    for index in found.stack.indices:
        assert objects_in(fixed.labels[index]) == objects_in(after[index])
        untouched = objects_in(found.labels[index]) & objects_in(after[index])
        same = np.where(fixed.labels[index] == found.labels[index], after[index], 0)
        assert untouched <= objects_in(same)


def test_new_numbers_alone_are_no_edit():
    found = measured(THREE)
    assert edits_between(found.labels, np.where(THREE, 9 - THREE, 0), found) == []
