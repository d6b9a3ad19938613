"""Counting by cell and by region."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.backend.source.regions import Region, Regions
from napari_moran.samples.foci import foci
from napari_moran.samples.tirf import tirf_cell

FINDERS = [nm.segment, nm.detect_clusters]


@pytest.fixture(scope="module")
def sample():
    return foci(size=384)


def true_nuclei(result, sample):
    """Return, for each row of the summary, the index of the true nucleus under it."""
    return sample.truth[0][tuple(result.summary[["y", "x"]].round().astype(int).to_numpy().T)] - 1


@pytest.mark.parametrize("find", FINDERS)
def test_foci_per_nucleus_and_the_marker_s_level(sample, find):
    result = find(sample.image, channel="foci", cells_from="dapi", positive="5")
    own, cells = true_nuclei(result, sample), result.summary
    assert sorted(own) == list(range(len(sample.counts)))
    assert result.settings.cells_are == "nuclei"
    assert 0 in sample.counts
    assert np.mean(cells["count"] == sample.counts[own]) >= 0.9
    np.testing.assert_allclose(
        cells.cell_mean_intensity_marker, 120 + sample.levels[own], rtol=0.06
    )
    assert cells.positive.tolist() == (cells["count"] >= 5).tolist()
    assert result.cell_statistics.positive_share == cells.positive[cells.included].mean()


def test_cut_cells_are_left_out_of_the_statistics():
    cells, spots = np.zeros((2, 20, 30), int)
    cells[:8, 2:10], cells[5:15, 15:25], cells[16:19, 2:8] = 1, 2, 3
    spots[3, 4], spots[8, 18], spots[12, 22], spots[1, 28] = 1, 2, 3, 4
    result = nm.measure(spots, np.ones(cells.shape), cells=cells)
    assert result.table.cell.tolist() == [1, 2, 2, 0]
    assert result.summary["count"].tolist() == [1, 2, 0]
    assert result.cell_statistics[:3] == (2, 1, 1.0)
    every = nm.measure(spots, np.ones(cells.shape), cells=cells, cut_cells=True)
    assert every.cell_statistics[:2] == (3, 0)


def test_an_outline_holds_for_every_slice_and_is_not_cut_by_them():
    cells = np.pad(np.ones((4, 4), int), 3)
    volume = nm.Image(np.ones((3, 10, 10)), "ZYX")
    row = nm.measure(np.zeros((3, 10, 10), int), volume, cells=cells).summary.iloc[0]
    assert (row.volume_px, row.touches_border) == (48, False)


def test_territories_count_in_the_nucleus_and_around_it():
    y, x = np.indices((60, 100))
    nuclei = (np.hypot(y - 30, x - 30) <= 8) + 2 * (np.hypot(y - 30, x - 60) <= 8)
    spots = np.zeros_like(nuclei)
    spots[30, [30, 43, 47, 50, 90]] = [1, 2, 3, 4, 5]
    result = nm.measure(spots, 10.0 * nuclei, cells=nuclei, grow=10)
    assert result.table.cell.tolist() == [1, 1, 2, 2, 0]
    cells = result.summary
    assert cells[["count_in_nucleus", "count_around"]].to_numpy().tolist() == [[1, 1], [0, 2]]
    assert cells.nucleus_mean_intensity.tolist() == [10, 20]
    assert cells.nucleus_area_px.tolist() == [(nuclei == 1).sum()] * 2


def test_a_dim_channel_borrows_a_bright_one_s_footprint():
    cell = tirf_cell(1, size=320, clusters=120)
    dim = np.random.default_rng(0).poisson(20, cell.cells.shape)
    image = nm.Image(np.stack([cell.image.data, dim]), "CYX", channel_names=("Halo", "SNAP"))
    result = nm.detect_clusters(image, channel="SNAP", cells_from="Halo")
    assert result.settings.cells_are == "footprints"
    assert result.summary.area_px.tolist() == [pytest.approx((cell.cells > 0).sum(), rel=0.05)]
    assert result.summary["count"].tolist() == [0]


@pytest.mark.parametrize("find", FINDERS)
def test_bad_cells_get_one_sentence(sample, find):
    blank = replace(sample.image, data=sample.image.data.copy())
    blank.data[0] = np.random.default_rng(0).poisson(100, blank.data.shape[1:])
    for image, options, words in (
        (sample.image, {"cells_from": "Hoechst"}, r"--cells-from\) to one of: DAPI, foci, marker"),
        (sample.image, {"cells": np.ones((9, 9), int)}, "has shape"),
        (sample.image, {"cells": 0 * sample.truth[0]}, "is empty"),
        (blank, {"cells_from": "DAPI"}, "No cell was found in DAPI"),
    ):
        with pytest.raises(nm.InputError, match=words):
            find(image, channel="foci", **options)


BOXES = st.tuples(*[st.integers(0, 14), st.integers(1, 12)] * 2)


@given(st.lists(BOXES, min_size=1, max_size=5), st.sampled_from(["region", "cells"]))
def test_nested_and_overlapping_outlines_each_count_all_inside(corners, role):
    rng = np.random.default_rng(0)
    spots, pixels = np.zeros((26, 26), int), rng.random((26, 26))
    spots[::2, ::2] = np.arange(1, 170).reshape(13, 13)
    boxes = [np.s_[y : y + height, x : x + width] for y, height, x, width in corners]
    names = [f"ROI {at}" for at in range(len(boxes))]
    outlines = [
        Region(n, b, np.ones(spots[b].shape, bool)) for n, b in zip(names, boxes, strict=True)
    ]
    result = nm.measure(spots, pixels, **{role: Regions.of(outlines, spots.shape)})
    rows = result.by_region if role == "region" else result.summary
    assert rows[f"{role.rstrip('s')}_name"].tolist() == names
    assert rows["count"].tolist() == [np.count_nonzero(spots[box]) for box in boxes]
    assert rows.filter(regex="^(analysed_)?area_px").iloc[:, 0].tolist() == [
        spots[b].size for b in boxes
    ]
    if role == "cells":
        np.testing.assert_allclose(rows.cell_mean_intensity, [pixels[box].mean() for box in boxes])


def test_a_ring_whose_centre_misses_its_region_still_belongs_to_it():
    y, x = np.indices((21, 21))
    ring = (np.hypot(y - 10, x - 10) > 4) & (np.hypot(y - 10, x - 10) < 8)
    assert nm.measure(ring, np.ones(ring.shape), region=3 * ring).table.region.tolist() == [3]


def test_a_region_cuts_cells_and_labels():
    cells = np.zeros((20, 40), int)
    cells[5:15, 5:15], cells[5:15, 20:30] = 1, 2
    region = np.indices(cells.shape)[1] < 25
    result = nm.measure(cells, np.ones(cells.shape), cells=cells, region=region)
    assert result.table[["area_px", "total_intensity"]].to_numpy().tolist() == [[100] * 2, [50] * 2]
    assert result.summary.included.tolist() == [True, False]


def test_given_labels_outside_the_cells_count_over_the_whole_area():
    cells = np.pad(np.ones((4, 4), int), 3)
    row = nm.measure(np.diag(np.arange(10)), np.ones((10, 10)), cells=cells).by_region.iloc[0]
    assert (row["count"], row.analysed_area_px) == (9, 100)
