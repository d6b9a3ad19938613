"""The Table and Layers tabs of the docks that find objects."""

from functools import partial

from qtpy.QtWidgets import QCheckBox

from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.outlines import MOST_OUTLINES
from napari_moran.widgets.shared.style import MUTED, legend, text_label, tooltip
from napari_moran.widgets.shared.table import Table, first_things_first
from napari_moran.widgets.shared.tabs import Tab


class TableTab(Tab[FinderModel]):
    """A row for each object, linked with the canvas."""

    title = "Table"

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        self.table = Table()
        self.add(self.table)
        self.table.chosen.connect(lambda row: model.views.choose([row]))
        model.views.chosen.connect(self._mark)

    def draw(self) -> None:
        self.table.show_table(self.model.result.table, first_things_first(self.model.result.table))
        self._mark()

    def leave(self) -> None:
        self.table.show_table(None)

    def _mark(self) -> None:
        rows = self.model.views.rows
        self.table.choose(int(rows[0]) if len(rows) == 1 and self.in_front else None)


class LayersTab(Tab[FinderModel]):
    """A tick for each layer that the model offers; so make it after the other tabs."""

    title = "Layers"

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        self._toggles: dict[str, QCheckBox] = {}
        for role, option in model.views.options.items():
            toggle = self._toggles[role] = QCheckBox(option.text)
            toggle.setObjectName(f"show_{role}")
            toggle.setToolTip(tooltip(option.help))
            toggle.setChecked(option.on)
            toggle.toggled.connect(partial(model.views.want, role))
            self.add(toggle)
            if option.key:
                self.add(key := legend(option.key))
                key.setVisible(option.on)
                toggle.toggled.connect(key.setVisible)
        self._too_many = text_label(f"More than {MOST_OUTLINES:,} outlines are not drawn.", MUTED)
        self.add(self._too_many)
        self._too_many.hide()
        self.rows.addStretch()
        model.views.dropped.connect(lambda role: self._toggles[role].setChecked(False))

    def draw(self) -> None:
        self._too_many.setVisible(not self.model.views.can_outline)
