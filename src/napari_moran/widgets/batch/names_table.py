"""The editable table that says what each file is, and the ways to fill it."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_moran.batch.design import BY_FOLDERS, BY_SCENES, Design, is_pattern
from napari_moran.widgets.batch.fields import text_field
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.batch.names import Names
from napari_moran.widgets.shared.actions import ask_to_open
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import MUTED, Form, text_label, tooltip

_TOP = QModelIndex()
_COLUMNS = "file", "group", "replicate", "channel"
_WAYS = {
    "proposed": "Folders and names",
    BY_FOLDERS: "Subfolders only",
    BY_SCENES: "Scenes' names (plates)",
    "pattern": "A pattern",
    "sheet": "A sample sheet…",
}
_HELP = (
    "Double-click a cell to change it; that holds for all selected rows. "
    "Untick a file to leave it out."
)


class _Rows(QAbstractTableModel):
    def __init__(self, names: Names, view: QTableView) -> None:
        super().__init__(view)
        self._names, self._view = names, view
        self._files: list[str] = []

    def renew(self) -> None:
        if self._files != list(self._names.rows):
            self.beginResetModel()
            self._files = list(self._names.rows)
            self.endResetModel()
        elif self._files:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self._files) - 1, 3))

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self._files)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return len(_COLUMNS)

    def headerData(self, at: int, direction: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return _COLUMNS[at % 4].title() if role == Qt.ItemDataRole.DisplayRole else None

    def flags(self, index: QModelIndex) -> Any:
        own = Qt.ItemFlag.ItemIsEditable if index.column() else Qt.ItemFlag.ItemIsUserCheckable
        return super().flags(index) | own

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        file, column = self._files[index.row()], _COLUMNS[index.column()]
        if role == Qt.ItemDataRole.CheckStateRole and column == "file":
            return Qt.CheckState.Unchecked if file in self._names.unused else Qt.CheckState.Checked
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(file) + tooltip(_HELP)
        shown = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole)
        return getattr(self._names.rows[file], column, file) if shown else None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        selected = {each.row() for each in self._view.selectionModel().selectedIndexes()}
        files = [self._files[at] for at in (selected if index.row() in selected else [index.row()])]
        if index.column():
            self._names.edit(files, _COLUMNS[index.column()], str(value))
        else:
            self._names.use(files, self._files[index.row()] in self._names.unused)
        return True


class _View(QTableView):
    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())  # it shrinks before the dock has to scroll

    def selectionCommand(self, index: QModelIndex, event: Any = None) -> Any:
        # A click into the selection keeps it, or a double click could not edit it all.
        plain = event is not None and hasattr(event, "button") and not event.modifiers()
        if plain and self.selectionModel().isSelected(index):
            return self.selectionModel().SelectionFlag.NoUpdate
        return super().selectionCommand(index, event)


class NamesTable(QWidget):
    """How groups are told, the table, and a line that sums it up."""

    def __init__(self, model: BatchModel) -> None:
        super().__init__()
        self._model, self._names = model, model.names
        self.way = Choice("names", _WAYS)
        self.pattern = text_field("pattern", "{group}_{animal}_{field}_{channel}")
        self.table, self._line = _View(), text_label(colour=MUTED)
        self._rows = _Rows(model.names, self.table)
        self.table.setObjectName("names_table")
        self.table.setModel(self._rows)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.table.setWordWrap(False)
        self.table.setMinimumHeight(130)
        self.table.setStyleSheet(
            "QHeaderView::section { padding: 2px; font-weight: normal; }"
            "QTableView::item:selected { background: #3f5fc4; color: white; }"
        )
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.table.horizontalHeader()
        header.setHighlightSections(False)
        header.setResizeContentsPrecision(50)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setMaximumSectionSize(400)

        self._form = Form()
        self._form.add(
            "Groups from", self.way, "What says each file's group, replicate and channel."
        )
        self._form.add(
            "Pattern",
            self.pattern,
            "Use {group}, {animal} (or {day}, {coverslip}, {replicate}), {field} and {channel}; "
            "* is anything else. Files that do not fit are left out. After // comes a scene's "
            "name: *//{group}_*.",
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (self._form, self.table, self._line):
            layout.addWidget(widget, int(widget is self.table))
        self.way.activated.connect(model.guarded(self._picked))
        self.pattern.textChanged.connect(model.guarded(self._picked))
        model.names.changed.connect(self._show)
        self._show()

    def _picked(self) -> None:
        ways = {
            "proposed": None,
            BY_FOLDERS: BY_FOLDERS,
            BY_SCENES: BY_SCENES,
            "other": self._names.way,
        }
        way = (ways | {"pattern": self.pattern.text().strip()}).get(self.way.value)
        if self.way.value == "sheet":
            way = ask_to_open(self._model, "Sample sheet", "Tables (*.csv *.tsv *.txt *.xlsx)")
            if way is None:
                self._show()
                return
        if self.way.value == "pattern" and not is_pattern(way):
            way = ""
        self._names.read(self._names.folder, way)

    def _show(self) -> None:
        way = self._names.way
        if isinstance(way, Design) or (
            way and way not in (BY_FOLDERS, BY_SCENES) and not is_pattern(way)
        ):
            name = "The opened results" if isinstance(way, Design) else Path(way).name
            self.way.offer(_WAYS | {"other": name}, "other")
        else:
            if way and is_pattern(way) and way != self.pattern.text().strip():
                with signals_blocked(self.pattern):
                    self.pattern.setText(str(way))
            self.way.offer(_WAYS, "proposed" if way is None else way, "pattern")
        self._form.show_row(self.pattern, self.way.value == "pattern")
        self._rows.renew()
        self._line.setText(self._names.line)
