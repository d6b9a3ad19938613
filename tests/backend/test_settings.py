import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.backend.settings import SourceSettings

Settings = nm.SegmentSettings
ANYTHING = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.just(10**400),
    st.floats(),
    st.text(max_size=5),
    st.lists(st.integers(), max_size=2),
    st.just(np.arange(3)),
)


@pytest.mark.parametrize("name", ["order", "alpha", "seed", "split", "polarity", "channel"])
@given(value=ANYTHING)
def test_a_value_is_refused_or_survives_json(name, value):
    try:
        settings = Settings(**{name: value})
    except nm.InputError:
        return
    assert Settings(**json.loads(json.dumps(settings.as_dict(), allow_nan=False))) == settings


def test_values_become_plain():
    settings = Settings(order=np.float32(3), polarity=" Dark", channel=np.int64(1), split=1)
    values = settings.order, settings.polarity, settings.channel, settings.split
    assert [(type(v), v) for v in values] == [(int, 3), (str, "dark"), (str, "1"), (bool, True)]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"min_size": 2.5}, "min_size must be a whole number of at least 1"),
        ({"min_size": True}, "whole number"),
        ({"alpha": float("nan")}, "alpha must be a number"),
        ({"min_size": 0}, "at least 1"),
        ({"polarity": "grey"}, "one of bright, dark"),
        ({"ordre": 3}, "no setting 'ordre'"),
    ],
)
def test_refusals_say_what_is_allowed(given, words):
    with pytest.raises(nm.InputError, match=words):
        Settings.merged(None, **given)


def test_merging_passes_over_none_and_replacing_does_not():
    base = Settings(order=3, min_size=5)
    assert Settings.merged(base, order=None, min_size=9) == Settings(order=3, min_size=9)
    assert base.replace(order=None) == Settings(min_size=5)
    with pytest.raises(nm.InputError, match="as SegmentSettings"):
        Settings.merged(SourceSettings())
