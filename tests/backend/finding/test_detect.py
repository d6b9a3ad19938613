import numpy as np
import pytest

import napari_moran as nm
from napari_moran.samples.tirf import tirf_cell, tirf_movie


@pytest.fixture(scope="module")
def field():
    return tirf_cell(1, cells=3, specks=6)


def test_spots_on_the_coverslip_are_left_out_and_counted(field):
    result, everything = (nm.detect_clusters(field.image, outline_cells=on) for on in (True, False))
    assert result.outside == 6
    assert "outside the cells, which are not counted: 6." in result.notes[0]
    assert (result.table.cell > 0).all()
    outside = field.cells[tuple(everything.table[["y", "x"]].round().astype(int).to_numpy().T)] == 0
    assert outside.sum() == 6
    assert not everything.cells.any()
    assert everything.summary[["cell", "area_px"]].to_numpy().tolist() == [[0, 512**2]]


def test_summary_by_cell(field):
    result = nm.detect_clusters(field.image, pixel_size_um=0.1)
    assert len(result.summary) == 3
    for row in result.summary.itertuples():
        own = result.table[result.table.cell == row.cell]
        area = (result.cells == row.cell).sum()
        assert (row.area_px, row.count) == (area, len(own))
        assert row.density_per_um2 == pytest.approx(len(own) / (area * 0.01))
        assert row.corrected_intensity == pytest.approx(own.corrected_intensity.sum())


def test_supplied_outline_keeps_its_numbers(field):
    result = nm.detect_clusters(field.image, cells=np.where(field.cells == 2, 7, 0))
    inside = field.cells[tuple(np.rint(field.centres).astype(int).T)] == 2
    assert result.summary.cell.tolist() == [7]
    assert len(result.table) == pytest.approx(inside.sum(), abs=2)
    assert result.outside == pytest.approx((~inside).sum() + 6, abs=8)


@pytest.mark.parametrize("mark", [True, np.uint8(255)])
def test_pieces_of_a_supplied_mask_are_cells(field, mark):
    result = nm.detect_clusters(field.image, cells=(field.cells > 0) * mark)
    assert result.summary.cell.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cells": np.ones((5, 5), bool)}, "cells has shape"),
        ({"cells": np.full((512, 512), 0.5)}, "whole-numbered"),
        ({"kernel": 4}, "odd"),
        ({"spot_size": 0}, "from 1 to 64"),
    ],
)
def test_bad_input(field, options, words):
    with pytest.raises(nm.InputError, match=words):
        nm.detect_clusters(field.image, **options)


def test_movie_is_averaged():
    image = tirf_movie(0, frames=6).image
    np.testing.assert_array_equal(
        nm.detect_clusters(image).labels, nm.detect_clusters(image.data.mean(axis=0)).labels
    )


def test_time_course_follows_the_arrivals():
    sample = tirf_movie(0, frames=8)
    sample.image.data[-1] = 100
    result = nm.detect_clusters(sample.image, stack="each")
    true = [len(np.unique(frame)) - 1 for frame in sample.truth[:-1]]
    np.testing.assert_allclose(result.time_course["count"], [*true, 0], atol=3)
    assert result.levels.spot_size.nunique() == 1
    assert result.summary.t.tolist() == list(range(8))


def test_outline_can_differ_between_frames():
    sample = tirf_movie(0, frames=2)
    result = nm.detect_clusters(sample.image, stack="each", cells=[sample.cells, 5 * sample.cells])
    assert result.table.groupby("t").cell.max().tolist() == [1, 5]


@pytest.mark.parametrize("kind", [np.uint8, ">u2", np.int32, np.float32])
def test_pixel_types_agree(field, kind):
    pixels = field.image.data // 16
    np.testing.assert_array_equal(
        nm.detect_clusters(pixels.astype(kind)).labels, nm.detect_clusters(pixels).labels
    )


def test_no_cluster_keeps_the_columns(field):
    empty = nm.detect_clusters(np.zeros((64, 64)))
    assert list(empty.table) == list(nm.detect_clusters(field.image.data).table)
    assert empty.summary["count"].tolist() == empty.time_course["count"].tolist() == [0]
