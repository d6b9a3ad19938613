import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from napari_moran.backend.clusters.published import levels


def test_the_papers_image_gets_the_papers_20_bins():
    assert levels.sturges_bins(512 * 512) == 20


@pytest.mark.parametrize(("glass", "cell"), [(3000, 1000), (1000, 3000)])
def test_step_1a_finds_a_peak_in_the_first_bin_and_takes_the_brighter_for_the_cell(glass, cell):
    # 4,033 values make 13 bins, here each 10 wide.
    counts = [glass, 9, 4, 2, 5, 12, cell, 0, 0, 0, 0, 0, 0]
    values = np.r_[np.repeat(np.arange(13) * 10.0, counts), 130]
    assert levels.cell_levels(values).levels == {"cell": 30, "candidate": 60}


@given(st.lists(st.integers(0, 3), min_size=1, max_size=20))
def test_peaks_are_scipys(counts):
    expected = find_peaks(np.pad(counts, 1))[0] - 1
    assert levels._peaks(np.array(counts)).tolist() == expected.tolist()


def test_step_1a_reads_no_level_from_one_peak():
    assert not levels.cell_levels(np.repeat(np.arange(100), np.arange(100))).levels


@pytest.mark.parametrize(
    ("counts", "first", "third"),
    [
        ([5, 100, 60, 30, 25, 10, 4, 6, 1], 7, 3),
        ([100, 50, 25, 12, 6, 3], None, None),
        ([1, 2, 9], None, None),
        ([9, 5, 5, 1], None, 1),
    ],
)
def test_the_rules_of_step_4d(counts, first, third):
    assert levels.first_violation(np.array(counts), "1st") == first
    assert levels.first_violation(np.array(counts), "3rd") == third


def test_step_4d_adds_a_bin_for_each_histogram():
    made = levels.cluster_levels(np.random.default_rng(0).exponential(size=1000), "3rd", 4)
    assert [len(each.counts) for each in made] == [11, 12, 13, 14]
