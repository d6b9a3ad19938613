"""The Review tab: step through the images, the most unusual first, and exclude or correct one."""

from functools import partial

import pandas as pd
from psygnal import Signal
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QCheckBox, QComboBox, QVBoxLayout, QWidget

from napari_moran.backend.errors import InputError
from napari_moran.batch.experiment import main_title
from napari_moran.io.results.records import Record
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.style import MUTED, row, tamed, text_label, tooltip, without_flags
from napari_moran.widgets.shared.table import Table

_REASONS = "out of focus", "saturated", "no cell", "debris or a fold", "poor staining"


class ReviewTab(QWidget):
    """A row for each image, which opens it with its results."""

    # The user wants to correct the image that is open; while blind, it goes by this name.
    to_correct = Signal(Record, str)

    def __init__(self, model: BatchModel) -> None:
        super().__init__()
        self._model = model
        self._order: list[str] = []
        self._current: str | None = None
        self.table, self._details = Table(), text_label()
        self._calibration = text_label(colour=MUTED)
        self._calibration.setObjectName("calibration")
        self.blind = QCheckBox("Blind")
        self.blind.setObjectName("blind")
        self.blind.setToolTip(tooltip("Hide names, groups and results while you judge the images."))
        self.reason = tamed(QComboBox())
        self.reason.setObjectName("reason")
        self.reason.setEditable(True)
        self.reason.addItems(_REASONS)
        self.reason.lineEdit().setPlaceholderText("Reason")
        self.reason.setCurrentIndex(-1)
        back, on = partial(self.step, -1), partial(self.step, 1)
        self._exclude = button(model, "Exclude", "Leave it out, or take it back (X).", self.toggle)
        self._correct = button(
            model, "Correct…", "Delete, add, split or merge objects.", self._correct_it
        )
        steps = row(
            button(model, "Previous", "The image before (P).", back),
            button(model, "Next", "The next image (N).", on),
            self.blind,
        )
        verdict = row(self.reason, self._exclude, self._correct)
        verdict.layout().setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (steps, self.table, verdict, self._details, self._calibration):
            layout.addWidget(widget, int(widget is self.table))

        # These work wherever the focus is, so that the mouse can stay on the canvas.
        keys: dict[str, Call] = {"P": back, "N": on, "X": self.toggle}
        for key, call in keys.items():
            shortcut = QShortcut(QKeySequence(key), self)
            shortcut.activated.connect(model.guarded(call))
        model.covered.connect(self._release_keys)
        self.table.chosen.connect(lambda at: model.guarded(partial(self._open, at))())
        self.blind.toggled.connect(model.guarded(self._blinded))
        model.changed.connect(self._show)
        self._show()

    def step(self, by: int) -> None:
        """Open the next image, or the one before, in the table's order."""
        if not self._order:
            raise InputError("There are no results yet; press Run, or Open results.")
        at = -1 if self.table.row is None else self.table.currentIndex().row()
        self.table.selectRow(min(max(at + by, 0), len(self._order) - 1))

    def choose(self, name: str) -> None:
        """Open an image by its name, unless that would tell a blinded reviewer its group."""
        if self.blind.isChecked():
            raise InputError("Untick Blind under Review to open an image from the plot.")
        self.table.choose(at := self._order.index(name))
        self.table.chosen.emit(at)

    def toggle(self) -> None:
        """Exclude the open image for the reason given, or take it back in."""
        name = self._record().name
        self._model.exclude({name: None if self._excluded(name) else self.reason.currentText()})

    def _record(self) -> Record:
        if (record := self._model.records.get(self._current or "")) is None:
            raise InputError("Choose an analysed image in the table first.")
        return record

    def _correct_it(self) -> None:
        self.to_correct.emit(record := self._record(), self._alias(record.name))

    def _release_keys(self, covered: bool) -> None:
        for shortcut in self.findChildren(QShortcut):
            shortcut.setEnabled(not covered)

    def _excluded(self, name: str) -> str:
        experiment = self._model.experiment
        return experiment.review.excluded.get(name, "") if experiment else ""

    def _alias(self, name: str) -> str:
        return f"Image {self._order.index(name) + 1}" if self.blind.isChecked() else ""

    def _remark(self, name: str) -> str:
        record, experiment = self._model.records[name], self._model.experiment
        if reason := self._excluded(name):
            return f"excluded: {reason}"
        if record and record.problem:
            return "not analysed" if self.blind.isChecked() else without_flags(record.problem)
        return ", ".join(experiment.oddities[name].reasons) if experiment else ""

    def _show(self) -> None:
        model, blind = self._model, self.blind.isChecked()
        self._order = list(model.experiment.oddities if model.experiment else model.records)
        figures = [
            record.figures if record else {} for record in map(model.records.get, self._order)
        ]
        main = main_title(filter(None, model.records.values()))
        columns = {
            "image": [f"Image {at + 1}" for at in range(len(figures))] if blind else self._order,
            main: pd.Series([each.get(main) for each in figures], dtype=float),
            "remark": [*map(self._remark, self._order)],
        }
        scrolled = self.table.verticalScrollBar().value()
        self.table.show_table(pd.DataFrame(columns), ["image", "remark"] if blind else None)
        self._current = self._current if self._current in model.records else None
        self.table.choose(self._order.index(self._current) if self._current else None)
        self.table.verticalScrollBar().setValue(scrolled)
        self._calibration.setText(
            "\n".join(model.experiment.results.notes if model.experiment else [])
        )
        self._describe()

    def _describe(self) -> None:
        name = self._current or ""
        record = self._model.records.get(name)
        self._exclude.setText("Include" if self._excluded(name) else "Exclude")
        for each in (self._exclude, self._correct):
            each.setEnabled(bool(self._model.experiment and record and not record.problem))
        if not name:
            lines = ["The most unusual images come first. Click one, or press N."]
        elif self.blind.isChecked():
            lines = [self._alias(name)]
        elif record is None:
            lines = [f"{name} is not analysed yet."]
        else:
            said = self._model.experiment.results.cautions if self._model.experiment else []
            own = [each for each in record.warnings if each not in said]
            lines = [f"{name}: {record.problem or record.finding}", *own]
        self._details.setText(without_flags("\n".join(lines)))

    def _open(self, at: int) -> None:
        self._current = name = self._order[at]
        self._describe()
        experiment = self._model.experiment
        reasons = experiment.oddities[name].reasons if experiment else ()
        # A count that stands out is a cause to look, and no reason to exclude.
        self.reason.setEditText(next((each for each in reasons if each in _REASONS), ""))
        if record := self._model.records[name]:
            self._model.opened.show(self._model.folder, record, self._alias(name))

    def _blinded(self) -> None:
        """Start afresh: the image that was open has been seen with its name."""
        self._current = None
        self._model.opened.close()
        self._show()
