import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.backend.rules import Condition, parse_rule, passing

TABLE = pd.DataFrame(
    {
        "area_px": [1, 5, 9],
        "snr": [2.0, np.nan, 8.0],
        "saturated": [False, True, False],
        "mean_intensity_Alexa 488": [3.0, 2.0, 1.0],
        "region_name": ["Soma", "axon, distal", "7"],
    }
)


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("area_px<5", [0]),
        (" AREA_PX ≤ 5 ", [0, 1]),
        ("5 <= area_px", [1, 2]),
        ("1<area_px<9", [1]),
        ("area_px>1 AND not saturated", [2]),
        ("area_px>.5e1; saturated = no,", [2]),
        ("saturated", [1]),
        ("snr!=2", [2]),
        ("mean_intensity_alexa 488>2.5", [0]),
        ("region_name==soma", [0]),
        ('region_name="axon, distal"', [1]),
        ("region_name=7", [2]),
        ("", [0, 1, 2]),
    ],
)
def test_rules_as_people_type_them(rule, rows):
    assert np.flatnonzero(passing(TABLE, rule)).tolist() == rows


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("area_px<2,5", "decimal point"),
        ("area_px<", "Cannot read"),
        ("area_px<5 or snr>3", "Cannot read"),
        ("area<2", "such as area_px"),
        ("area_um2<2", "pixel size is unknown"),
        ("area_px=large", "holds numbers"),
        ("__import__('os').getpid()", "no column"),
        ("a" * 3000, "longer"),
    ],
)
def test_a_rule_that_cannot_be_read_says_why(rule, words):
    with pytest.raises(nm.InputError, match=words):
        passing(TABLE, rule)


@given(st.sampled_from([*TABLE]), st.sampled_from(["<", ">=", "!="]), st.integers(-(10**9), 10**9))
def test_a_condition_is_read_as_it_is_written(column, sign, thousandths):
    condition = Condition(column, sign, thousandths / 1000)
    assert parse_rule(f"{condition}, {condition}") == [condition] * 2


def test_settings_check_their_rules():
    assert nm.SegmentSettings(positive=5, keep=" ").as_dict().items() >= {
        ("positive", "count>=5"),
        ("keep", None),
    }
    with pytest.raises(nm.InputError, match="Cannot read"):
        nm.DetectSettings(keep="<3")
