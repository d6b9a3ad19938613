import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import napari_moran as nm
from napari_moran.backend.groups.control import likely_control
from napari_moran.backend.groups.threshold import ThresholdDependence


def table_of(shared=False, **groups):
    rows = [
        (group, f"day{at}" if shared else f"{group}{at}", value)
        for group, values in groups.items()
        for at, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["group", "animal", "count"])


def compared(shared=False, paired=None, **groups):
    return nm.compare_groups(table_of(shared, **groups), "count", replicate="animal", paired=paired)


def test_unequal_groups_get_welch_s_test_on_the_replicates_means():
    rng = np.random.default_rng(0)
    means = table_of(drug=rng.normal(30, 6, 7), ctrl=rng.normal(20, 2, 4))
    images = means.loc[means.index.repeat(rng.integers(1, 9, len(means)))]
    images["count"] += rng.normal(0, 1, len(images))
    result = nm.compare_groups(images, "count", replicate="animal")
    own = images.groupby(["group", "animal"])["count"].mean()
    expected = stats.ttest_ind(own["drug"], own["ctrl"], equal_var=False)
    row = result.table.iloc[1]
    assert list(result.table["group"]) == ["ctrl", "drug"]
    assert list(result.table["n"]) == [4, 7]
    logs = stats.ttest_ind(np.log(own["drug"]), np.log(own["ctrl"]), equal_var=False)
    assert row["p"] == pytest.approx(logs.pvalue)
    assert row["ratio"] == pytest.approx(stats.gmean(own["drug"]) / stats.gmean(own["ctrl"]))
    assert (row["ratio_low"], row["ratio_high"]) == pytest.approx(
        np.exp(logs.confidence_interval())
    )
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    assert "Welch's t test on logarithms" in result.methods()


def test_counts_with_zeros_are_tested_as_they_are():
    ctrl, drug = np.array([2, 3, 2, 4, 3]), np.array([0, 7, 9, 8, 10, 6, 9])
    result, expected = compared(ctrl=ctrl, drug=drug), stats.ttest_ind(drug, ctrl, equal_var=False)
    row = result.table.iloc[1]
    assert (row["ratio"], row["p"]) == pytest.approx((2.5, expected.pvalue))
    for end in ("ratio_low", "ratio_high"):  # the ratios that the same test only just accepts
        scaled = stats.ttest_ind(drug, row[end] * ctrl, equal_var=False)
        assert abs(scaled.statistic) == pytest.approx(stats.t.ppf(0.975, expected.df))
    assert "Fieller" in result.methods()


def test_days_that_differ_tenfold_do_not_hide_a_paired_effect():
    ctrl, drug = np.array([10, 100, 40, 300]), np.array([21, 190, 85, 580])
    result = compared(shared=True, ctrl=ctrl, drug=drug)
    expected = stats.ttest_rel(np.log(drug), np.log(ctrl))
    row = result.table.iloc[1]
    assert result.paired
    assert row["p"] == pytest.approx(expected.pvalue)
    assert (row["ratio_low"], row["ratio_high"]) == pytest.approx(
        np.exp(expected.confidence_interval())
    )
    assert result.wide.to_dict("list") == {
        "animal": ["day0", "day1", "day2", "day3"],
        "ctrl": list(ctrl),
        "drug": list(drug),
    }
    assert compared(shared=True, paired=False, ctrl=ctrl, drug=drug).table["p"][1] > 0.3


def test_pairs_with_a_zero_are_tested_by_their_differences():
    ctrl, drug = np.array([5, 6, 8, 7, 6]), np.array([0, 2, 3, 1, 2])
    row = compared(shared=True, ctrl=ctrl, drug=drug).table.iloc[1]
    assert row["p"] == pytest.approx(stats.ttest_rel(drug, ctrl).pvalue)
    assert stats.ttest_rel(drug, row["ratio_high"] * ctrl).pvalue == pytest.approx(0.05)


def test_a_replicate_without_a_partner_is_dropped_only_when_pairing_is_asked_for():
    groups = {"ctrl": [5, 6, 9, 70], "drug": [7, 9, 12]}
    assert not compared(shared=True, **groups).paired
    result = compared(shared=True, paired=True, **groups)
    assert result.table["difference"][1] == pytest.approx(8 / 3)
    assert "leaves out 1 without a partner" in result.describe()
    with pytest.raises(nm.InputError, match="same animal names"):
        compared(paired=True, **groups)


def test_several_groups_are_corrected_as_statsmodels_does():
    rng = np.random.default_rng(1)
    groups = {name: rng.normal(10 + at, 1, 5) for at, name in enumerate(["wt", "a", "b", "c"])}
    table = compared(**groups, lone=[3]).table
    assert table["p"][1:4].tolist() == pytest.approx(
        multipletests(table["p_uncorrected"][1:4], method="holm")[1]
    )


@pytest.mark.parametrize(
    ("ctrl", "drug", "ratio", "has_p"),
    [
        ([4, 5, 6], [0, 0, 0], 0, True),
        ([0, 0, 0], [4, 5, 6], np.nan, True),
        ([0, 0, 0], [0, 0, 0], np.nan, False),
        ([0.1] * 3, [0.3] * 3, 3, False),
        ([4, 9], [6, 12, 24], 2, False),
        ([-1, -2, -3], [1, 2, 3], np.nan, True),
    ],
)
def test_zeros_and_few_replicates_give_what_can_be_known(ctrl, drug, ratio, has_p):
    result = compared(ctrl=ctrl, drug=drug)
    row = result.table.iloc[1]
    assert row["ratio"] == pytest.approx(ratio, nan_ok=True)
    assert row["difference"] == pytest.approx(np.mean(drug) - np.mean(ctrl))
    assert np.isfinite(row["p"]) == has_p == ("no p" not in result.describe())
    assert "nan" not in result.describe()


counts = st.lists(st.integers(0, 50), min_size=3, max_size=6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(counts, counts)
def test_the_intervals_hold_the_estimate_and_agree_with_p(ctrl, drug):
    row = compared(ctrl=ctrl, drug=drug).table.iloc[1]
    if np.isfinite(row["p"]) and not row["geometric"]:
        assert (row["p"] < 0.05) != (row["difference_low"] <= 0 <= row["difference_high"])
    if np.isfinite(row["ratio_low"]):
        assert row["ratio_low"] - 1e-6 <= row["ratio"] <= row["ratio_high"] + 1e-6
        assert (row["p"] < 0.05) != (row["ratio_low"] <= 1 <= row["ratio_high"])


def test_objects_count_by_their_image_and_excluded_rows_not_at_all():
    images = table_of(ctrl=[1, 2, 3, 99], drug=[2, 4, 6]).rename(columns={"animal": "file"})
    images["excluded"] = np.where(images["count"] == 99, "blurred", None)
    result = nm.compare_groups(images.loc[images.index.repeat(50)], "count")
    assert list(result.table["n"]) == [3, 3]
    assert result.table["ratio"][1] == pytest.approx(2)
    assert result.unit == "image"
    assert "each image counts as one" in result.describe()


def test_groups_may_be_numbers():
    table = pd.DataFrame({"dose": [50.0, 50, 0, 0], "count": [4, 4, 0, 4]})
    result = nm.compare_groups(table, "count", group="dose", control=0)
    assert result.table.set_index("group")["ratio"].to_dict() == {0: 1, 50: 2}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "sham"}, "choose among ctrl, drug"),
        ({}, {"group": "dose"}, "one column 'dose'"),
        ({"group": "ctrl"}, {}, "only ctrl has any"),
        ({"count": "many"}, {}, "column of numbers"),
        ({"channel": ["pre", "post"] * 2}, {}, "mixes the channels pre and post"),
        ({"replicate": ["a", "", "b", "c"]}, {}, "no replicate, the first in ctrl"),
    ],
)
def test_bad_tables_get_one_sentence(change, options, message):
    with pytest.raises(nm.InputError, match=message):
        nm.compare_groups(table_of(ctrl=[1, 2], drug=[3, 4]).assign(**change), "count", **options)


def test_the_control_is_told_by_its_name():
    assert likely_control(["exc_acm", "exc_ctrl"]) == "exc_ctrl"
    assert likely_control(["KO_DMSO", "WT_drug", "WT_DMSO"]) == "WT_DMSO"
    assert likely_control(["1nM", "confluent"]) == "1nM"


def test_the_sentence_says_whether_the_direction_holds():
    def sentence(*factors):
        ctrl = np.array([9, 10, 11])
        steps = {
            at - 1: compared(ctrl=ctrl * bool(by), drug=ctrl * by) for at, by in enumerate(factors)
        }
        return ThresholdDependence.of(steps).findings()[0]

    assert sentence(0.5, 0.6, 0.95) == (
        "The direction does not depend on the threshold: drug is below ctrl at every sensitivity "
        "from −1 to 1 (ratio 0.500 to 0.950); p ≤ 0.05 at 2 of these 3 steps."
    )
    assert "above ctrl at every sensitivity from 0 to 1" in sentence(0, 2, 3)
    assert sentence(0.5, 0.9, 2).startswith(
        "The direction depends on the threshold: drug is below ctrl at sensitivity −1, 0, "
        "and above ctrl at sensitivity 1"
    )
