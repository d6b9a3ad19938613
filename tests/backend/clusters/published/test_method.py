import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.stages import Stages
from napari_moran.samples.tirf import tirf_cell, tirf_movie

BLOCK = np.ones((3, 3), bool)


@pytest.fixture(scope="module")
def sample():
    return tirf_cell(size=256, clusters=60, specks=2)


@pytest.fixture(scope="module")
def result(sample):
    return nm.detect_clusters(sample.image, "published")


def numbers(labels):
    return set(np.unique(labels)) - {0}


def test_steps_1_and_2_match_the_papers_words(sample, result):
    pixels, steps = sample.image.data, result.steps
    levels = result.published.histograms["1a"][0].levels
    bright = pixels > levels["cell"]
    cell = bright & (ndi.correlate(bright.astype(int), np.ones((19, 19)), mode="mirror") > 196)
    second = np.outer([1, 4, 6, 4, 1], [1, 0, -2, 0, 1])
    positive = ndi.correlate(pixels * cell.astype(int), second + second.T, mode="mirror") > 0
    assert np.array_equal(steps["1a"], bright)
    assert np.array_equal(steps["1b"], cell)
    assert np.array_equal(steps["2b"], positive)
    assert np.array_equal(steps["2c"], cell & (pixels > levels["candidate"]) & ~positive)
    assert (cell == (sample.cells > 0)).mean() > 0.97


def test_step_3_cuts_at_edges_and_gives_their_pixels_back(result):
    steps = result.steps
    cut = steps["2c"] & (steps["3a"] == 0)
    assert np.array_equal(steps["3b"], cut)
    assert len(numbers(steps["3c"])) == ndi.label(cut)[1]
    assert np.array_equal(steps["3d"][cut], steps["3c"][cut])
    assert np.array_equal(steps["3d"] > 0, steps["2c"] & ndi.binary_dilation(cut, BLOCK))
    outside = ndi.binary_dilation(~steps["1b"], BLOCK)
    assert np.array_equal(steps["3a"] == 2, (steps["3a"] > 0) & outside)


def test_step_4_matches_a_filter_piece_by_piece(sample, result):
    pieces, edges = result.steps["3d"], result.steps["3a"]
    levels = [each.levels["3rd"] for each in result.published.histograms["4d"] if each.levels]
    kept = {step: np.zeros(pieces.shape, bool) for step in ("4a", "4b", "4c", "4d")}
    for number in numbers(pieces):
        own = pieces == number
        touched = set(edges[ndi.binary_dilation(own, BLOCK)])
        bright = sample.image.data[own].mean() > np.mean(levels)
        passed = np.cumprod([1 in touched, 2 not in touched, own.sum() >= 5, bright])
        for mask in list(kept.values())[: passed.sum()]:
            mask |= own
    for step, mask in kept.items():
        assert np.array_equal(result.steps[step] > 0, mask), step
        assert result.published.count_after(step) == len(numbers(result.steps[step]))
    assert np.array_equal(result.labels, result.steps["4d"])
    assert (
        0
        < len(result.table)
        < result.published.count_after("4c")
        < result.published.count_after("3d")
    )


def test_neither_rule_stops_at_step_4c(sample, result):
    unfiltered = nm.detect_clusters(sample.image, "published", rule="none")
    assert np.array_equal(unfiltered.labels, result.steps["4c"])


def test_kept_stages_change_nothing(sample):
    stages, half = Stages(), np.mgrid[:256, :256][0] < 128
    for options in ({}, {"kernel": 13}, {"cells": half}, {"outline_cells": False}, {"rule": "1st"}):
        fresh = nm.detect_clusters(sample.image, "published", **options)
        reused = nm.detect_clusters(sample.image, "published", stages=stages, **options)
        assert np.array_equal(fresh.steps["3d"], reused.steps["3d"])
        assert fresh.table.equals(reused.table)


def test_without_two_peaks_the_adaptive_outline_is_used_and_reported():
    image = tirf_cell(membrane=0, clusters=700, frames=5).image
    result = nm.detect_clusters(image, "published")
    assert any("Step 1 found no cell" in warning for warning in result.warnings)
    assert np.array_equal(result.cells, nm.detect_clusters(image).cells)
    assert result.published.count_after("4c") > 100


@pytest.mark.parametrize("how", ["region", "cells"])
def test_a_given_outline_is_the_cell(sample, how):
    part = (sample.cells > 0) & (np.arange(256) < 128)
    result = nm.detect_clusters(sample.image, "published", **{how: part})
    assert np.array_equal(result.steps["1b"], part)
    assert result.steps["3d"][part].any()
    assert not result.steps["3d"][~part].any()


def test_a_movie_is_averaged():
    movie = tirf_movie(frames=6).image
    averaged = nm.detect_clusters(movie.data.mean(axis=0), "published")
    assert np.array_equal(nm.detect_clusters(movie, "published").labels, averaged.labels)


@pytest.mark.parametrize("dtype", [">u2", "f4", "i4"])
def test_the_pixel_type_changes_nothing(sample, result, dtype):
    other = nm.detect_clusters(sample.image.data.astype(dtype), "published")
    assert np.array_equal(other.labels, result.labels)


def test_a_volume_is_refused_in_one_sentence():
    with pytest.raises(nm.InputError, match="works on planes"):
        nm.detect_clusters(nm.Image(np.ones((4, 32, 32)), "ZYX"), "published")


@settings(max_examples=40, deadline=None)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 30), st.integers(1, 30)),
        elements=st.sampled_from([-5, 0, 0.25, 3, 1e6, np.nan]),
    ).filter(lambda pixels: np.isfinite(pixels).any())
)
def test_any_image_gives_steps_that_only_lose_pixels(pixels):
    steps = nm.detect_clusters(pixels, "published").steps
    masks = [steps[step] > 0 for step in ("1a", "1b", "2a", "2c", "3d", "4a", "4b", "4c", "4d")]
    assert (np.diff(np.array([np.isfinite(pixels), *masks], int), axis=0) <= 0).all()
