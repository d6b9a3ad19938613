"""Drawing a Chart in a dock, in either theme, with clicks and brushing."""

from typing import Any, Literal

import numpy as np
import qtpy  # noqa: F401  # pyqtgraph takes the Qt binding that is already imported

# isort: split
import pyqtgraph as pg
from napari.utils.colormaps import ensure_colormap
from napari.utils.theme import get_theme
from qtpy.QtCore import QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QGraphicsRectItem

from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import ORANGE, Chart, Heat, Rule, Series
from napari_moran.widgets.model.base import DockModel

# More dots than this are thinned evenly on screen, since each is drawn on its own.
_MOST_DOTS = 4000


class Plot(pg.PlotWidget):
    """Shows `chart`. Positions in signals are in the chart's own units."""

    clicked = Signal(float, float)
    # A rectangle has been dragged out: (low x, high x, low y, high y).
    brushed = Signal(float, float, float, float)

    def __init__(
        self,
        model: DockModel,
        *,
        brush: bool | Literal["x"] = False,
        height: int = 170,
        key: bool = True,
    ) -> None:
        super().__init__(enableMenu=False)
        self.chart: Chart | None = None
        self._viewer, self._can_brush, self._pressed = model.viewer, brush, None
        self._plot, self._view = self.getPlotItem(), self.getPlotItem().getViewBox()
        self._plot.hideButtons()
        self._plot.layout.setContentsMargins(1, 7, 7, 1)  # room for the last ticks' numbers
        self._view.setMouseEnabled(False, False)
        self._key = self._plot.addLegend(offset=(-4, 2), verSpacing=-6)
        self._key.setVisible(key)
        self._ring = pg.ScatterPlotItem(size=12, pen=pg.mkPen(ORANGE, width=2), brush=None)
        self._box = QGraphicsRectItem()
        self._box.setPen(pg.mkPen(ORANGE, width=2))
        for item in (self._ring, self._box):
            item.setZValue(100)
            self._view.addItem(item, ignoreBounds=True)
        for side in ("left", "bottom"):
            self._plot.getAxis(side).enableAutoSIPrefix(False)
        self.setMinimumHeight(height)
        self.setStyleSheet("padding: 0; border: none;")
        model.subscriptions.listen(model.viewer.events.theme, self._restyle)
        self._restyle()

    def show_chart(self, chart: Chart | None) -> None:
        """Replace what is drawn, and clear the brush and the ring."""
        self.chart = chart
        self._plot.clear()
        self.clear_brush()
        self.ring(None)
        chart = chart or Chart(())
        self._plot.setTitle(_plain(chart.title) or None, color=self._ink, size="9pt")
        for side, label, log in (
            ("bottom", chart.x_label, chart.log_x),
            ("left", chart.y_label, chart.log_y),
        ):
            self._plot.setLabel(side, _plain(label), color=self._ink)
            self._plot.getAxis(side).setLogMode(log)
            self._plot.showAxis(side, bool(chart.marks))
        ticks = chart.x_ticks
        numbered = (
            None if ticks is None else [[(float(self._scaled(x, "x")), f"{x:g}") for x in ticks]]
        )
        self._plot.getAxis("bottom").setTicks(numbered)
        self._plot.getAxis("left").setTicks(_whole_ticks(chart))
        for mark in chart.marks:
            if isinstance(mark, Series):
                self._draw_series(mark)
            elif isinstance(mark, Heat):
                self._draw_heat(mark)
            else:
                self._draw_rule(mark)
        self._view.enableAutoRange()
        if chart.x_range:
            self._view.setXRange(*self._scaled(chart.x_range, "x"), padding=0.02)
        if chart.y_range:
            self._view.setYRange(*self._scaled(chart.y_range, "y"), padding=0.02)

    def ring(self, x: float | None, y: float = 0.0) -> None:
        """Put a ring round one position, or with None take it away."""
        xs, ys = ([], []) if x is None else (self._scaled([x], "x"), self._scaled([y], "y"))
        self._ring.setData(xs, ys)

    def nearest(self, x: float, y: float, xs: Array, ys: Array) -> int:
        """Return which of the positions is nearest on screen to a click."""
        width, height = self._view.viewPixelSize()
        across = (self._scaled(xs, "x") - self._scaled(x, "x")) / width
        up = (self._scaled(ys, "y") - self._scaled(y, "y")) / height
        return int(np.argmin(np.nan_to_num(np.hypot(across, up), nan=np.inf)))

    def clear_brush(self) -> None:
        """Take the brushed rectangle away."""
        self._box.hide()

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())

    def mousePressEvent(self, event: Any) -> None:
        self._pressed = event.position().toPoint()

    def mouseMoveEvent(self, event: Any) -> None:
        if self._pressed is not None and self._can_brush:
            corners = self._at(self._pressed), self._at(event.position().toPoint())
            box, view = QRectF(*corners).normalized(), self._view.viewRect()
            if self._can_brush == "x":
                box = QRectF(box.left(), view.top(), box.width(), view.height())
            self._box.setRect(box)
            self._box.show()

    def mouseReleaseEvent(self, event: Any) -> None:
        pressed, self._pressed, released = self._pressed, None, event.position().toPoint()
        if pressed is None or self.chart is None:
            return
        start, end = self._at(pressed), self._at(released)
        xs, ys = np.sort([[start.x(), end.x()], [start.y(), end.y()]])
        xs, ys = 10**xs if self.chart.log_x else xs, 10**ys if self.chart.log_y else ys
        if (released - pressed).manhattanLength() < 4:
            self.clear_brush()
            self.clicked.emit(xs.mean(), ys.mean())
        elif self._can_brush:
            self.brushed.emit(*xs, *ys)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # the dock scrolls instead

    def _at(self, position: Any) -> Any:
        return self._view.mapSceneToView(self.mapToScene(position))

    def _scaled(self, values: Any, axis: str) -> Array:
        values = np.asarray(values, float)
        if self.chart is None or not getattr(self.chart, f"log_{axis}"):
            return values
        return np.asarray(np.log10(np.where(values > 0, values, np.nan)))

    def _draw_series(self, series: Series) -> None:
        x, y = self._scaled(series.x, "x"), self._scaled(series.y, "y")
        pen, tint = pg.mkPen(series.colour, width=1.5), QColor(series.colour)
        tint.setAlpha(80 if series.kind == "band" else 140)
        if series.kind == "bars":
            base = -0.3 if self.chart and self.chart.log_y else 0
            y = np.nan_to_num(y, nan=base)
            options = {"stepMode": "center", "fillLevel": base, "brush": tint}
            item = pg.PlotDataItem(x, y, pen=pg.mkPen(series.colour), **options)
        elif series.kind == "band":
            outline = np.r_[x, x[::-1]], np.r_[y, self._scaled(series.upper, "y")[::-1]]
            item = pg.PlotDataItem(*outline, pen=pg.mkPen(tint), fillLevel="enclosed", brush=tint)
        elif series.kind == "dots":
            step = 1 + len(x) // _MOST_DOTS
            size = 4 if len(x) > 50 else 8
            item = pg.ScatterPlotItem(x[::step], y[::step], pen=None, brush=tint, size=size)
        else:
            if series.kind == "dashes":
                pen.setStyle(Qt.PenStyle.DashLine)
            dots = {"symbol": "o", "symbolSize": 5, "symbolPen": pen, "symbolBrush": tint}
            options = dots if series.kind == "dotted line" else {}
            item = pg.PlotDataItem(x, y, pen=pen, connect="finite", antialias=True, **options)
        self._plot.addItem(item)
        if series.name:
            self._key.addItem(item, _plain(series.name))

    def _draw_heat(self, heat: Heat) -> None:
        finite = heat.values[np.isfinite(heat.values)]
        if not finite.size:
            return
        low, high = heat.limits or (finite.min(), finite.max())
        colours = ensure_colormap("viridis").map(np.linspace(0, 1, 256))
        item = pg.ImageItem(
            heat.values.astype(float),
            axisOrder="row-major",
            levels=(low, high if high > low else low + 1),
            lut=(255 * colours).astype(np.uint8),
        )
        left, right = self._scaled(heat.x_edges, "x")[[0, -1]]
        bottom, top = self._scaled(heat.y_edges, "y")[[0, -1]]
        item.setRect(QRectF(left, bottom, right - left, top - bottom))
        self._plot.addItem(item)

    def _draw_rule(self, rule: Rule) -> None:
        line = pg.InfiniteLine(
            float(self._scaled(rule.at, rule.axis)),
            angle=90 if rule.axis == "x" else 0,
            pen=pg.mkPen(rule.colour, style=Qt.PenStyle.DashLine),
            label=rule.name.replace("{", "{{").replace("}", "}}") or None,
            labelOpts={"color": rule.colour, "position": 0.9},
        )
        self._plot.addItem(line)

    def _restyle(self, _: Any = None) -> None:
        theme = get_theme(self._viewer.theme)
        self._ink = theme.text.as_hex()
        self.setBackground(theme.background.as_hex())
        self._key.setLabelTextColor(self._ink)
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setPen(theme.secondary.as_hex())
            self._plot.getAxis(side).setTextPen(self._ink)
        self.show_chart(self.chart)


def _whole_ticks(chart: Chart) -> list[list[tuple[float, str]]] | None:
    """Return the ticks of a histogram of few things, whose own would be fractions."""
    bars = [mark.y for mark in chart.marks if isinstance(mark, Series) and mark.kind == "bars"]
    counts = np.concatenate([[0], *bars])
    if chart.log_y or not 0 < counts.max() <= 5 or (counts % 1).any():
        return None
    return [[(count, str(count)) for count in range(int(counts.max()) + 1)]]


def _plain(text: str) -> str:
    """pyqtgraph reads its labels as HTML."""
    return text.replace("&", "&amp;").replace("<", "&lt;")
