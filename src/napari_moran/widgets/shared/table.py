"""A sortable table that draws only the rows in view."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import column_title
from napari_moran.io.wording import size_column
from napari_moran.widgets.shared.style import tooltip

_TOP = QModelIndex()
_FEW_COLUMNS = 4
_TEXT_ROLES = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
_STYLE = """
QHeaderView::section { padding: 2px; font-weight: normal; }
QTableView::item:selected { background: #3f5fc4; color: white; }
"""


def cell_text(value: Any) -> str:
    """Return a value as a person would read it."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if pd.isna(value):
        return "–"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.4g}"
    return str(value)


def first_things_first(table: pd.DataFrame, first: Sequence[str] = ()) -> list[str]:
    """Return what users look at first, first; a size in µm stands in for that in pixels."""
    if not first:
        first = ["label", "t", size_column(table), "edited", "mean_intensity", "total_intensity"]
        first += ["cell_name", "cell", "region_name", "region"]
    hidden = {name for name in table if name.endswith(("_min", "_max"))}
    hidden |= {axis for axis in "xyz" if f"{axis}_um" in table}
    hidden |= {re.sub(r"_um\d?$", "_px", name) for name in table if "_um" in name}
    places = [f"{axis}{unit}" for axis in "zyx" for unit in ("", "_um")]
    names = dict.fromkeys([*first, *(name for name in table if name not in places), *places])
    return [name for name in names if name in table and name not in hidden]


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: dict[str, Array] = {}
        self.names: list[str] = []
        self.order: Array = np.arange(0)
        self.sorted_by: tuple[str, bool] | None = None

    def fill(self, columns: dict[str, Array]) -> None:
        self.beginResetModel()
        self.columns, self.names = columns, list(columns)
        self.order = np.arange(len(columns[self.names[0]]) if columns else 0)
        if self.sorted_by and self.sorted_by[0] in columns:
            name, ascending = self.sorted_by
            # Missing values come last, whichever way the table is sorted.
            ranked = pd.Series(columns[name]).sort_values(ascending=ascending, kind="stable")
            self.order = ranked.index.to_numpy()
        self.endResetModel()

    def rowCount(self, parent: Any = _TOP) -> int:
        return len(self.order)

    def columnCount(self, parent: Any = _TOP) -> int:
        return len(self.names)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in _TEXT_ROLES:
            return None
        value = self.columns[self.names[index.column()]][self.order[index.row()]]
        if role == Qt.ItemDataRole.ToolTipRole:  # words may be cut off; numbers are not
            return tooltip(value) if isinstance(value, str) and value else None
        return cell_text(value)

    def headerData(self, at: int, direction: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and direction == Qt.Orientation.Horizontal:
            return column_title(self.names[at])
        return None


class Table(QTableView):
    """Rows are always given by their position in the DataFrame, however the view is sorted."""

    # The user has chosen this row, by mouse or keyboard.
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._model, self._choosing = _Model(), False
        self.setObjectName("table")
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self.setStyleSheet(_STYLE)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 5)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setStretchLastSection(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._selected)

    @property
    def row(self) -> int | None:
        """The chosen row."""
        chosen = self.selectionModel().selection()
        return None if chosen.isEmpty() else int(self._model.order[chosen[0].top()])

    def show_table(self, table: pd.DataFrame | None, columns: Sequence[str] | None = None) -> None:
        """Show a table, or only some of its columns; the user's sorting stays."""
        before = self._model.names
        if table is None:
            self._model.fill({})
            return
        self._model.fill({name: table[name].to_numpy() for name in columns or table.columns})
        if self._model.names != before:
            self._fit_columns()

    def choose(self, row: int | None) -> None:
        """Mark a row and bring it into view, emitting nothing."""
        self._choosing = True
        if row is None or row >= len(self._model.order):
            self.clearSelection()
        else:
            across = self.horizontalScrollBar().value()
            self.selectRow(int(np.flatnonzero(self._model.order == row)[0]))
            self.horizontalScrollBar().setValue(across)
        self._choosing = False

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())  # it shrinks before the dock has to scroll

    def _fit_columns(self) -> None:
        width = self.fontMetrics().horizontalAdvance
        for at, (name, values) in enumerate(self._model.columns.items()):
            widest = max(map(width, [column_title(name), *map(cell_text, values[:20])]))
            # The last of a few columns takes the room that is left; a tooltip has its words.
            fills = at == len(self._model.names) - 1 and at < _FEW_COLUMNS
            self.setColumnWidth(at, min(widest + 18, 60 if fills else 220))
        name, ascending = self._model.sorted_by or ("", True)
        at = self._model.names.index(name) if name in self._model.names else -1
        order = Qt.SortOrder.AscendingOrder if ascending else Qt.SortOrder.DescendingOrder
        self.horizontalHeader().setSortIndicator(at, order)

    def _sort(self, at: int, order: Any) -> None:
        if at >= 0:
            row = self.row
            self._model.sorted_by = self._model.names[at], order == Qt.SortOrder.AscendingOrder
            self._model.fill(self._model.columns)
            self.choose(row)

    def _selected(self) -> None:
        if not self._choosing and self.row is not None:
            self.chosen.emit(self.row)
