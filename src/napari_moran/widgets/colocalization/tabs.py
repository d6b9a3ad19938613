"""The Colocalization dock's tabs."""

import re
from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox
from superqt.utils import signals_blocked

from napari_moran.backend.colocalization.sources import SIDES, in_prose
from napari_moran.widgets.colocalization.model import ColocalizationModel
from napari_moran.widgets.colocalization.overlay import CLASSES
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.plot import Plot
from napari_moran.widgets.shared.style import legend, legend_text, text_label, tooltip
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab

_PLOTS = {
    "scatter": "Size against intensity",
    "size": "Size by group",
    "intensity": "Intensity by group",
    "distance": "Share against distance",
}
# By role: the text of its box, and its help.
_LAYERS = {
    "first": ("Objects of {0}", "Associated in cyan, lone in yellow."),
    "second": ("Objects of {1}", "The same, as outlines."),
    "overlaps": ("Pairs", "A red point where each pair of partners meets."),
    "region": ("Region", "Where objects are counted, and moved for chance."),
    "moran": (
        "Bivariate Moran map",
        "The first channel's pixels against the second's surroundings.",
    ),
}


class PlotsTab(Tab[ColocalizationModel]):
    """The first channel's two groups, and the share by distance."""

    title, slow = "Plots", True

    def build(self) -> None:
        model = self.model
        # The dock's key serves the plots too, where one would hide the dots.
        self.choice, self.plot = Choice("plot"), Plot(model, height=140, key=False)
        self.add(self.choice, self.plot, grows=self.plot)
        self.choice.currentIndexChanged.connect(self.redraw)
        self.plot.clicked.connect(self._clicked)
        model.selection.changed.connect(self._ring)

    def draw(self) -> None:
        assert self.model.shown is not None
        charts = self.model.shown.charts
        self.choice.offer({key: text for key, text in _PLOTS.items() if key in charts})
        self.plot.show_chart(charts[self.choice.value])
        self._ring()

    def leave(self) -> None:
        self.plot.show_chart(None)

    def _ring(self) -> None:
        result, row = self.model.result, self.model.selection.row
        if result and row is not None and row < result.first.count and self._has_dots:
            self.plot.ring(*result.first.table[result.first.measures].iloc[row])
        else:
            self.plot.ring(None)

    def _clicked(self, x: float, y: float) -> None:
        if (result := self.model.result) and result.first.count and self._has_dots:
            dots = result.first.table[result.first.measures].to_numpy(float).T
            self.model.selection.choose(self.plot.nearest(x, y, *dots))

    @property
    def _has_dots(self) -> bool:
        shown = self.model.shown
        return bool(self.choice.value == "scatter" and shown and "scatter" in shown.charts)


class SummaryTab(Tab[ColocalizationModel]):
    """The findings and the values used, in words."""

    title = "Summary"

    def __init__(self, model: ColocalizationModel) -> None:
        super().__init__(model)
        self.text = text_label()
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.add(self.text, grows=self.text)

    def draw(self) -> None:
        self.text.setText(self.model.shown.summary if self.model.shown else "")

    def leave(self) -> None:
        self.text.clear()


class TableTab(Tab[ColocalizationModel]):
    """A row for each object, pair, cell or region."""

    title = "Table"

    def __init__(self, model: ColocalizationModel) -> None:
        super().__init__(model)
        self.choice, self.table = Choice("rows"), Table()
        self.add(self.choice, self.table, grows=self.table)
        self.choice.currentIndexChanged.connect(self.redraw)
        self.table.chosen.connect(self._chosen)
        model.selection.changed.connect(self._mark)

    def draw(self) -> None:
        shown = self.model.shown
        assert shown is not None
        self.choice.offer({name: f"A row for each {name[:-1]}" for name in shown.tables})
        table, result = shown.tables[self.choice.value], shown.result
        hidden = {re.sub(r"_um\d?$", "_px", name) for name in table if re.search(r"_um\d?$", name)}
        if result.first.name not in SIDES:  # the same figures stand under the channels' names
            hidden |= {"side", *(name for name in table if name.startswith(("first_", "second_")))}
        last = [name for name in ("partner_labels", *result.first.channel.axes) if name in table]
        self.table.show_table(table, [n for n in table if n not in (*hidden, *last)] + last)
        self._mark()

    def leave(self) -> None:
        self.table.show_table(None)

    def _mark(self) -> None:
        if self.in_front and self.choice.value == "objects":
            self.table.choose(self.model.selection.row)

    def _chosen(self, row: int) -> None:
        if (result := self.model.result) is None:
            return
        kind, axes = self.choice.value, result.first.channel.axes
        if kind == "objects":
            self.model.selection.choose(row)
        elif kind == "pairs":
            self.model.selection.ring(result.overlaps[axes].iloc[[row]].to_numpy(float))
        else:
            assert self.model.shown is not None
            number = self.model.shown.tables[kind][kind[:-1]].iloc[row]
            own = result.first.members(kind[:-1]).get(number, np.empty(0, int))
            self.model.selection.ring(result.first.table[axes].iloc[own].to_numpy(float))


class LayersTab(Tab[ColocalizationModel]):
    """A tick for each layer."""

    title = "Layers"

    def __init__(self, model: ColocalizationModel) -> None:
        super().__init__(model)
        self.toggles, self._key = {role: QCheckBox() for role in _LAYERS}, legend({})
        for role, toggle in self.toggles.items():
            toggle.setObjectName(f"show_{role}")
            toggle.setToolTip(tooltip(_LAYERS[role][1]))
            toggle.toggled.connect(model.guarded(partial(self._toggled, role)))
        self.add(*self.toggles.values(), self._key)
        self.rows.addStretch()
        model.overlay.reticked.connect(self.draw)
        self.draw()

    def draw(self) -> None:
        result = self.model.result
        names = [*map(in_prose, (result.first.name, result.second.name) if result else SIDES)]
        for role, toggle in self.toggles.items():
            toggle.setText(_LAYERS[role][0].format(*names).replace("&", "&&"))
            with signals_blocked(toggle):
                toggle.setChecked(role in self.model.overlay.ticked)
        self._key.setText(legend_text({text.format(*names): rgb for text, rgb in CLASSES.values()}))
        self._key.setVisible("moran" in self.model.overlay.ticked)

    def _toggled(self, role: str) -> None:
        self.model.overlay.tick(role, self.toggles[role].isChecked())
