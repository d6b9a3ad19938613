"""The tab with the clustered matrix and the test of the groups."""

import re
from itertools import cycle, takewhile

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.backend.similarity.result import Similarity
from napari_moran.io.figures import charts
from napari_moran.io.figures.charts import Chart, Heat, Series
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.shared.style import (
    MUTED,
    ColourBar,
    legend,
    legend_text,
    text_label,
    tooltip,
)
from napari_moran.widgets.shared.tabs import Tab

_HEIGHT, _NAME_PX, _MOST_NAMED, _NAME_LENGTH = 290, 10, 28, 20
_GROUP_COLOURS = (
    charts.BLUE,
    charts.ORANGE,
    charts.GREEN,
    charts.PURPLE,
    charts.RED,
    charts.YELLOW,
)


class MatrixTab(Tab[RankingModel]):
    """Dots along its edges mark each cell's group."""

    title = "Matrix"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self._runner = model.new_follower()
        self.plot, self._key = Plot(model, height=_HEIGHT), legend({})
        self.bar, self._scale, self.verdict = ColourBar(), text_label(colour=MUTED), text_label()
        self.plot.setToolTip(tooltip("Alike cells lie side by side. Click a square for its pair."))
        font = self.font()
        font.setPixelSize(_NAME_PX)
        self.plot.getAxis("left").setStyle(tickFont=font, tickLength=0, hideOverlappingLabels=False)
        self.add(self.plot, self.bar, self._key, self._scale, self.verdict, grows=self.plot)
        self.plot.clicked.connect(self._clicked)

    def leave(self) -> None:
        self._runner.cancel()
        self.plot.show_chart(None)
        self.bar.hide()
        for label in (self._key, self._scale, self.verdict):
            label.clear()

    def draw(self) -> None:
        """Order, draw and test in the background."""
        result = self.model.result
        assert result is not None
        self.leave()

        def work(progress: Progress) -> str:
            chart, colours = _matrix_chart(result)
            self._runner.post(lambda: self._draw(result, chart, colours))
            try:
                return str(result.group_test(progress))
            except InputError as error:
                return str(error)

        def done(verdict: str) -> None:
            self.verdict.setText(verdict)
            self.model.soon(self.scroll_into_view, 50)

        self._runner.submit(work, done)

    def _draw(self, result: Similarity, chart: Chart, colours: dict[str, str]) -> None:
        self.plot.show_chart(chart)
        self.plot.hideAxis("bottom")
        names = [result.names[at] for at in result.order if len(result.order) <= _MOST_NAMED]
        rows = enumerate(_distinct_parts(names)[::-1])
        self.plot.getAxis("left").setTicks([[(row + 0.5, name) for row, name in rows]])
        self.plot.showAxis("left", bool(names))
        self.plot.setMinimumHeight(max(_HEIGHT, (_NAME_PX + 2) * len(names)))
        self._key.setText(legend_text(colours))
        if isinstance(heat := chart.marks[0], Heat) and heat.limits:
            self.bar.show_ends(f"Score {heat.limits[0]:.3f}", "1")

    def _clicked(self, x: float, y: float) -> None:
        if (result := self.model.result) is not None:
            order = result.order
            if 0 <= x < len(order) and 0 < y <= len(order):
                query, match = int(order[int(len(order) - y)]), int(order[int(x)])
                names, score = result.names, result.matrix[query, match]
                self._scale.setText(f"{names[query]} and {names[match]}: {score:.3f}")
                self.plot.ring(int(x) + 0.5, np.ceil(y) - 0.5)
                self.model.open_pair(query, match)


def _distinct_parts(names: list[str]) -> list[str]:
    """Shorten names by the words that they all begin or end with."""
    words = [re.split(r"(?<=[_/. -])|(?=[_/. -])", name) for name in names]
    start, end = _shared_start(words), _shared_start([each[::-1] for each in words])
    parts = [
        "".join(each[start : len(each) - end]) or name
        for each, name in zip(words, names, strict=True)
    ]
    half = _NAME_LENGTH // 2
    return [f"{p[: half - 1]}…{p[-half:]}" if len(p) > _NAME_LENGTH else p for p in parts]


def _shared_start(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))))


def _matrix_chart(result: Similarity) -> tuple[Chart, dict[str, str]]:
    order = result.order
    size, scores = len(order), result.matrix[np.ix_(order, order)]
    edges = np.arange(size + 1)
    marks: list[Heat | Series] = [Heat(scores[::-1], edges, edges, (scores.min(initial=1), 1))]
    groups = result.table["group"].to_numpy()[order]
    colours = dict(zip(sorted(set(groups) - {""}), cycle(_GROUP_COLOURS), strict=False))
    for group, colour in colours.items():
        along = np.flatnonzero(groups == group) + 0.5
        beside = np.full(len(along), 0.03 * size)
        marks.append(Series(np.r_[along, -beside], size + np.r_[beside, -along], "dots", colour))
    return Chart(marks, x_range=(-0.05 * size, size), y_range=(0, 1.05 * size)), colours
