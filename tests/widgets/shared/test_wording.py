"""What the docks say, and how it fits."""

import numpy as np
import pytest

from napari_moran.io.figures.charts import log_ticks
from napari_moran.widgets.shared.status import Status
from napari_moran.widgets.shared.style import Fold


def test_a_dock_leaves_out_the_flags_of_the_command(qtbot):
    qtbot.addWidget(status := Status())
    status.say("Choose a plane (--stack plane), or a crop (a small one).")
    assert status.text == "Choose a plane, or a crop (a small one)."


def test_a_long_title_is_shortened_and_whole_in_the_tooltip(qtbot):
    qtbot.addWidget(fold := Fold(title := "pixel 0.1413 µm (from the metadata of the file)"))
    fold.resize(120, 30)
    fold.show()
    qtbot.waitUntil(lambda: fold.button.text().endswith("…"))
    assert title[-20:] in fold.button.toolTip()


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [((0.5, 2000), [1, 10, 100, 1000]), ((0.02, 4), [0.03, 0.1, 0.3, 1, 3]), ((7, 7), [7])],
)
def test_a_log_axis_has_round_ticks(ends, ticks):
    assert log_ticks(np.array(ends)) == ticks
