"""Adding at a click, and corrections of what the finders give."""

import numpy as np
import pandas as pd
import pytest

import napari_moran as nm
from napari_moran.backend.edits.anchors import anchored
from napari_moran.backend.edits.correct import correct
from napari_moran.backend.edits.edit import Edit

FAINT = (70, 72)


def spots(depth=0):
    """Bright spots on a grid, 4.7 px wide, and a faint one between them."""
    y, x = np.mgrid[:144, :144]
    places = [(a, b, 400) for a in range(18, 144, 36) for b in range(18, 144, 36)] + [(*FAINT, 40)]
    light = sum(top * np.exp(-((y - a) ** 2 + (x - b) ** 2) / 8) for a, b, top in places)
    if depth:
        light = light * np.exp(-((np.arange(depth) - depth // 2) ** 2) / 8)[:, None, None]
    return np.random.default_rng(0).normal(500 + light, 3).astype(np.float32)


FINDERS = {
    "segment": lambda image, **more: nm.segment(image, level=120, **more),
    "detect": lambda image, **more: nm.detect_clusters(
        image, level=120, outline_cells=False, **more
    ),
    "published moran": lambda image: nm.segment(image, method="published"),
    "published detector": lambda image: nm.detect_clusters(
        image, method="published", outline_cells=False
    ),
    "measure": lambda image: nm.measure(image > 700, image),
    "dark": lambda image: nm.segment(1000 - image, level=120, polarity="dark"),
}


@pytest.mark.parametrize("name", FINDERS)
def test_a_click_beside_the_peak_outlines_the_spot(name):
    found = FINDERS[name](spots())
    fixed = correct(found, [Edit.delete(FAINT, (71, 73)), Edit.add((71, 73))])
    (added,) = fixed.table[fixed.table["edited"]].itertuples()
    assert type(fixed) is type(found)
    assert np.hypot(added.y - FAINT[0], added.x - FAINT[1]) < 0.7
    assert 10 < added.area_px < 80  # 17 px are above half its height, and 58 above a tenth
    assert added.label == found.table["label"].max() + 1


@pytest.mark.parametrize("name", ["segment", "detect"])
def test_a_click_in_a_volume_outlines_several_slices(name):
    found = FINDERS[name](nm.Image(spots(15), "ZYX"))
    added = correct(found, [Edit.add((7, *FAINT))]).table.iloc[-1]
    assert added["edited"]
    assert added["z_min"] < 7 < added["z_max"]


@pytest.mark.parametrize("name", ["segment", "detect"])
def test_others_keep_their_rows_and_edits_outlive_other_settings(name):
    found = FINDERS[name](spots())
    edits = [anchored(found, "delete", [(19, 19)]), anchored(found, "add", [FAINT])]
    fixed = correct(found, edits)
    others = fixed.table[~fixed.table["edited"]].drop(columns=["edited", "nearest_px"])
    before = found.table[found.table["label"] != found.labels[18, 18]].drop(columns="nearest_px")
    pd.testing.assert_frame_equal(others, before.reset_index(drop=True))

    eager = type(found.settings)(**found.settings.as_dict() | {"level": 10})
    finds_it = (nm.segment if name == "segment" else nm.detect_clusters)(spots(), settings=eager)
    again = correct(finds_it, edits)
    assert finds_it.labels[FAINT]
    assert (len(again.table), again.labels[18, 18]) == (len(finds_it.table) - 1, 0)


def test_a_click_on_nothing_or_in_a_corner_still_adds_an_object():
    found = nm.measure(np.zeros((30, 30), int), np.zeros((30, 30)))
    assert len(correct(found, [Edit.add((15, 15), (0, 0))]).table) == 2
