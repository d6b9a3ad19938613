import re
import zlib
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import napari_moran as nm
from napari_moran.backend.groups.threshold import ThresholdDependence
from napari_moran.io.figures.groups import superplot, threshold_plot
from napari_moran.io.figures.write import figure_bytes, write_figure


def compared(factor=2.0, name="drug"):
    rows = [
        (group, day, gain * (10 * day + cell) + at * (day == 2))
        for at, (group, gain) in enumerate([("ctrl", 1), (name, factor)])
        for day in (1, 2, 3)
        for cell in range(5)
    ]
    table = pd.DataFrame(rows, columns=["group", "day", "area"])
    return nm.compare_groups(table, "area", replicate="day")


def test_the_dots_are_the_cells_and_their_days_means():
    comparison = compared()
    (axes,) = superplot(comparison, "Area", "cell").axes
    dots = [each for each in axes.collections if hasattr(each, "get_sizes")]
    large = np.vstack([each.get_offsets() for each in dots if each.get_sizes()[0] > 20])
    small = np.vstack([each.get_offsets() for each in dots if each.get_sizes()[0] < 20])
    assert list(zip(np.rint(large[:, 0]), large[:, 1], strict=True)) == list(
        zip([0, 0, 0, 1, 1, 1], [12, 22, 32, 24, 45, 64], strict=True)
    )
    assert sorted(small[:, 1]) == sorted(comparison.values["value"])


def test_text_stays_text_in_both_formats(tmp_path):
    figure = superplot(compared(name="$5 <b>&$"), "Area (µm²)", "cell")
    texts = [each.text for each in ElementTree.fromstring(figure_bytes(figure, "svg")).iter()]
    assert {"Area (µm²)", "$5 <b>&$", "ratio 2.02"} <= set(texts)
    write_figure(tmp_path / "a.pdf", figure)
    pdf = (tmp_path / "a.pdf").read_bytes()
    streams = re.findall(rb"stream\n(x\x9c.*?)\nendstream", pdf, re.S)
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert any(b" TJ" in zlib.decompress(each) for each in streams)


@pytest.mark.parametrize("factors", [(0.5, 1.1, 3), (0, 0.2, 1)])
def test_the_threshold_plot_shows_every_ratio(factors):
    steps = {at - 1: compared(factor) for at, factor in enumerate(factors)}
    dependence = ThresholdDependence.of(steps)
    (axes,) = threshold_plot(dependence, 0).axes
    ratios = dependence.table["ratio"]
    assert axes.lines[0].get_ydata() == pytest.approx(ratios)
    assert axes.get_ylim()[0] < ratios.min() < ratios.max() < axes.get_ylim()[1]
