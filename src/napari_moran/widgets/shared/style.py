"""Colours that suit both themes, and the small widgets that every dock is made of."""

import html
import re
from typing import Any

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

MUTED = "#969ea3"
WARNING = "#dc9c1c"
ERROR = "#f0705c"
# The same tones for text on a light theme.
_ON_LIGHT = {MUTED: "#5f676c", WARNING: "#8a5a00", ERROR: "#b8301c"}
_VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")

# In widths of a digit.
_LABEL_WIDTH = 14


def text_label(text: str = "", colour: str = "") -> QLabel:
    """Return a label that wraps, never widens the dock, and shows markup as plain text."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setWordWrap(True)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.setSizePolicy(policy)
    label.setProperty("tone", colour)
    return label


def tones_style(theme: str) -> str:
    """Return the style sheet that colours each `text_label` legibly in a theme of napari's."""
    light = QColor(get_theme(theme).background.as_hex()).lightnessF() > 0.5
    # napari gives a list's tick box the list's own colour.
    boxes = f"QListView::indicator:unchecked {{ border: 1px solid {MUTED}; }}"
    return boxes + "".join(
        f'QLabel[tone="{tone}"] {{ color: {on_light if light else tone}; }}'
        for tone, on_light in _ON_LIGHT.items()
    )


def without_flags(text: str) -> str:
    """Return a message without its asides for the command line, such as "(--stack each)"."""
    return re.sub(r" \(--[a-z][^)]*\)", "", text)


def tooltip(text: str) -> str:
    """Return text as a tooltip that wraps and shows markup as plain text."""
    return f"<p>{html.escape(text)}</p>"


def legend(colours: dict[str, str]) -> QLabel:
    """Return a key of coloured squares, from names to colours."""
    label = text_label()
    label.setTextFormat(Qt.TextFormat.RichText)
    label.setText(legend_text(colours))
    return label


def legend_text(colours: dict[str, str]) -> str:
    """Return the markup that changes a `legend`."""
    entries = (
        f'<span style="color:{colour}">■</span>&nbsp;{html.escape(name).replace(" ", "&nbsp;")}'
        for name, colour in colours.items()
    )
    return " &nbsp; ".join(entries)


def row(*widgets: QWidget) -> QWidget:
    """Return the widgets side by side."""
    lay_out(QHBoxLayout(box := QWidget()), *widgets)
    return box


def column(*widgets: QWidget) -> QWidget:
    """Return the widgets one above another."""
    lay_out(QVBoxLayout(box := QWidget()), *widgets)
    return box


def lay_out(layout: QLayout, *widgets: QWidget) -> None:
    """Put widgets in a layout with no margin."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)


class Form(QWidget):
    """Labelled rows that line up with those of every other form."""

    def __init__(self) -> None:
        super().__init__()
        self._rows = QFormLayout(self)
        lay_out(self._rows)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def add(self, label: str, field: QWidget, help: str = "") -> None:
        """Add a row, with `help` as its tooltip."""
        name = text_label(label)
        name.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        name.setFixedWidth(_LABEL_WIDTH * name.fontMetrics().horizontalAdvance("0"))
        if help:
            name.setToolTip(tooltip(help))
            field.setToolTip(tooltip(help))
        self._rows.addRow(name, field)

    def add_note(self, note: QLabel) -> None:
        """Add a line of text below the last row."""
        note.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop)
        self._rows.addRow(note)

    def add_row(self, widget: QWidget) -> None:
        """Add a widget of the full width."""
        self._rows.addRow(widget)

    def show_row(self, field: QWidget, visible: bool) -> None:
        """Show or hide a row with its label."""
        if self._rows.isRowVisible(field) != visible:
            self._rows.setRowVisible(field, visible)


class Fold(QWidget):
    """A titled section that starts closed."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        self.button, self._content = QPushButton(checkable=True), column(*widgets)
        self.button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.button.setStyleSheet(
            "text-align: left; border: none; background: none; padding: 2px 0"
        )
        self.button.toggled.connect(lambda _: self.setText(self._title))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        lay_out(QVBoxLayout(self), self.button)
        # napari styles each widget in a dock twice as it opens; these can join in the next turn.
        QTimer.singleShot(0, self._attach)
        self.setText(title)

    def setText(self, title: str) -> None:
        """Change the title, in which "&&" stands for "&"."""
        self._title, is_open = title, self.button.isChecked()
        self._fit_title()
        if is_open or self._content.parent() is not None:
            self._attach()

    def resizeEvent(self, event: QEvent) -> None:
        self._fit_title()

    def _fit_title(self) -> None:
        whole = f"{'▾' if self.button.isChecked() else '▸'} {self._title}"
        fitted = self.button.fontMetrics().elidedText(
            whole, Qt.TextElideMode.ElideRight, self.width()
        )
        self.button.setText(fitted)
        self.button.setToolTip("" if fitted == whole else tooltip(self._title.replace("&&", "&")))

    def _attach(self) -> None:
        if self._content.parent() is None:
            self._content.hide()
            self.layout().addWidget(self._content)
        self._content.setVisible(self.button.isChecked())

    def expand(self, animate: bool = False) -> None:
        """Open it."""
        self.button.setChecked(True)


class ColourBar(QWidget):
    """Viridis from left to right, between the values at its ends."""

    def __init__(self) -> None:
        super().__init__()
        self.ends, scale = (QLabel(), QLabel()), QLabel()
        stops = ", ".join(f"stop:{at / 4} {colour}" for at, colour in enumerate(_VIRIDIS))
        scale.setStyleSheet(f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {stops})")
        scale.setFixedHeight(10)
        lay_out(layout := QHBoxLayout(self), self.ends[0], scale, self.ends[1])
        layout.setStretch(1, 1)
        self.hide()

    def show_ends(self, low: str, high: str) -> None:
        """Show the bar with these words at its ends."""
        for label, text in zip(self.ends, (low, high), strict=True):
            label.setText(text)
        self.show()


class _WheelGuard(QObject):
    def eventFilter(self, watched: Any, event: Any) -> bool:
        passed_on = event.type() == QEvent.Type.Wheel and not watched.hasFocus()
        if passed_on:
            event.ignore()
        return passed_on


def tamed(widget: Any) -> Any:
    """Keep a control narrow, and its value unchanged when the dock is scrolled over it."""
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.installEventFilter(_WheelGuard(widget))
    if isinstance(widget, QComboBox):
        widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        widget.setMinimumContentsLength(6)
    return widget
