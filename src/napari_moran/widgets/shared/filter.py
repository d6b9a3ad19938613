"""The tab that leaves objects out by any column."""

import math

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QCheckBox

from napari_moran.backend.rules import Condition, parse_rule
from napari_moran.io.figures.charts import GREY, Chart, Rule, Series, column_title, log_ticks
from napari_moran.io.wording import size_column
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.style import MUTED, row, text_label
from napari_moran.widgets.shared.table import first_things_first
from napari_moran.widgets.shared.tabs import Tab

_BINS = 40
# Values that span more than this ratio get a log axis.
_WIDEST_LINEAR = 50
_FLAGS = {"touches_border": "Not on the border", "saturated": "Not saturated"}


class FilterTab(Tab[FinderModel]):
    """Writes the `keep` setting; the histogram shows the objects left out in grey."""

    title = "Filter"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self.column, self.plot = Choice("filter_column"), Plot(model, brush="x", height=120)
        self.form = SettingsForm(model.kind, ["keep"], skip=model.kind.specs())
        self.form.bind(model)
        self._flags = {
            name: QCheckBox(text, objectName=f"not_{name}") for name, text in _FLAGS.items()
        }
        for name, flag in self._flags.items():
            flag.clicked.connect(
                lambda on, name=name: self._set(name, [Condition(name, "==", 0)] * on)
            )
        hint = text_label("Drag over what to keep; click to undo.", MUTED)
        self.add(
            self.column, self.plot, hint, row(*self._flags.values()), self.form, grows=self.plot
        )
        self.column.currentIndexChanged.connect(self.redraw)
        self.plot.brushed.connect(self._keep_between)
        self.plot.clicked.connect(lambda: self._set(self.column.value, []))

    def draw(self) -> None:
        result = self.model.result
        table = result.table
        left_out = table[:0] if result.left_out is None else result.left_out.table
        numbers = [name for name in first_things_first(table) if table[name].dtype.kind in "uif"]
        offered = {name: column_title(name) for name in numbers if name != "label"}
        self.column.offer(offered, self.column.value, size_column(table))
        name, conditions = self.column.value, self._conditions
        limits = [c.value for c in conditions if c.column == name and not isinstance(c.value, str)]
        self.plot.show_chart(histogram(table[name], left_out.get(name, table[name][:0]), limits))
        for name, flag in self._flags.items():
            flag.setEnabled(name in table)
            flag.setChecked(Condition(name, "==", 0) in conditions)

    def leave(self) -> None:
        self.plot.show_chart(None)

    @property
    def _conditions(self) -> list[Condition]:
        return parse_rule(self.model.values["keep"] or "")

    def _keep_between(self, low: float, high: float, *_: float) -> None:
        """An end dragged past the last bar stays open, for larger objects in other images."""
        if self.plot.chart is not None and isinstance(bars := self.plot.chart.marks[0], Series):
            name, ends = self.column.value, [(">=", low)] * bool(low > bars.x[0])
            ends += [("<=", high)] * bool(high < bars.x[-1])
            # The drag is good to a hundredth of its length; on a log axis, to three digits.
            places = 2 - math.floor(math.log10((low if self.plot.chart.log_x else high - low) or 1))
            self._set(name, [Condition(name, sign, round(at, places)) for sign, at in ends])

    def _set(self, column: str, own: list[Condition]) -> None:
        def write() -> None:
            others = [each for each in self._conditions if each.column != column]
            self.model.update(keep=", ".join(map(str, others + own)) or None)

        self.model.guarded(write)()


def histogram(kept: pd.Series, left_out: pd.Series, limits: list[float]) -> Chart:
    """Return the bars of all the objects in grey, and over them those of the kept ones."""
    every = np.r_[kept.to_numpy(float), left_out.to_numpy(float)]
    every = every[np.isfinite(every)]
    log = bool(every.size and every.min() > 0 and every.max() > _WIDEST_LINEAR * every.min())
    edges = (
        np.geomspace(every.min(), every.max(), _BINS + 1)
        if log
        else np.histogram_bin_edges(every, _BINS)
    )
    marks = [
        Series(edges, np.histogram(every, edges)[0], "bars", GREY),
        Series(edges, np.histogram(kept.dropna(), edges)[0], "bars"),
    ]
    rules = [Rule(limit) for limit in limits]
    return Chart(
        [*marks, *rules], "", "Objects", log_x=log, x_ticks=log_ticks(every) if log else None
    )
