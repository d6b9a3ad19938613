"""One control for one setting, made from its Spec."""

import math
import re
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit, RadioButtons
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QValidator
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QCheckBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QSlider,
    QWidget,
)
from superqt import QDoubleSlider
from superqt.utils import signals_blocked

from napari_moran.backend.settings import Spec
from napari_moran.widgets.shared.style import lay_out, tamed, tooltip

_SLIDER_STEPS = 100
# Two choices stand side by side, one click apart, if their names are this short together.
_SHORT_CHOICES = 24


class NumberBox(QDoubleSpinBox):
    """A number box that keeps 0.0001 and 0.0645 as typed, with a point or a comma."""

    def __init__(self, spec: Spec, *, empty: str = "") -> None:
        """With `empty`, the box can be cleared, and then shows that word."""
        super().__init__()
        self._whole = spec.kind is int
        self._unit = f" {spec.unit}" if spec.unit else ""
        self._low = max(spec.low, -1e15)
        self.setDecimals(0 if self._whole else 100)
        self.setRange(self._low - bool(empty), min(spec.high, 1e15))
        self.setSpecialValueText(empty)
        self.setKeyboardTracking(False)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setMinimumWidth(40)
        tamed(self)

    def number(self) -> float | None:
        """Return the value, or None if the box is cleared."""
        if self.value() < self._low:
            return None
        return int(self.value()) if self._whole else float(self.value())

    def textFromValue(self, value: float) -> str:
        return (f"{value:.0f}" if self._whole else f"{value:.5g}") + self._unit

    def valueFromText(self, text: Any) -> float:
        if text == self.textFromValue(self.value()):
            return float(self.value())  # the text is rounded, and the value must not be
        if self.specialValueText() and text.strip() in ("", "0", self.specialValueText()):
            return float(self.minimum())
        try:
            return float(text.replace(self._unit.strip(), "").replace(",", "."))
        except ValueError:
            return math.nan

    def validate(self, text: Any, position: int) -> Any:
        value = self.valueFromText(text)
        allowed = self._low <= value <= self.maximum() or value == self.minimum()
        if self._whole and re.search(r"[.,]", text):
            return QValidator.State.Invalid, text, position
        state = QValidator.State.Acceptable if allowed else QValidator.State.Intermediate
        return state, text, position

    def stepBy(self, steps: int) -> None:
        value = self.number()
        if value is None:
            self.setValue(max(self._low, min(1, self.maximum())) if steps > 0 else self.value())
        elif self._whole:
            super().stepBy(steps)
        else:
            step = 10 ** (math.floor(math.log10(abs(value) or 1)) - 1)
            self.setValue(max(self._low, float(f"{value + steps * step:.12g}")))


class Control(QWidget):
    """Emits `changed` when the user changes `value`, which is None while automatic or unset."""

    changed = Signal()

    def __init__(
        self, spec: Spec, slider: tuple[float, float] | None = None, *, empty: str = "none"
    ) -> None:
        """`slider` is its span, and `empty` the word for a number that is left unset."""
        super().__init__()
        self._spec = spec
        self._layout = QHBoxLayout(self)
        lay_out(self._layout)
        self._slider: Any = None
        self._box: NumberBox | None = None
        self._auto: QCheckBox | None = None
        if spec.kind in (int, float):
            self._add_number(slider, empty if spec.optional and not spec.automatic else "")
        else:
            self._add_choice()
        if spec.automatic or (spec.kind is bool and spec.optional):
            self._add_auto()
        self.set(spec.default)

    @property
    def value(self) -> Any:
        """The setting's value."""
        if self._auto is not None and self._auto.isChecked():
            return None
        if self._box is not None:
            return self._box.number()
        return None if self._choice.value == "" and self._spec.optional else self._choice.value

    @property
    def dragged(self) -> bool:
        """Whether the mouse holds the slider."""
        return self._slider is not None and self._slider.isSliderDown()

    def set(self, value: Any) -> None:
        """Change the value, emitting nothing."""
        if self._auto is not None:
            with signals_blocked(self._auto):
                self._auto.setChecked(value is None)
        if value is not None or self._auto is None:
            self.display(value)

    def display(self, value: Any) -> None:
        """Show a value, such as the one chosen automatically, emitting nothing."""
        if self._box is None:
            with self._choice.changed.blocked():
                self._choice.value = "" if value is None else value
            return
        with signals_blocked(self._box):
            self._box.setValue(self._box.minimum() if value is None else value)
        if self._slider is not None and value is not None and not self.dragged:
            with signals_blocked(self._slider):
                self._slider.setMaximum(max(value, self._slider.maximum()))
                self._slider.setValue(value)
            self._slider.update()

    def _add_choice(self) -> None:
        spec = self._spec
        choices = [(words, value) for value, words in spec.choices.items()]
        if spec.optional and choices:
            choices.insert(0, ("None", ""))
        if spec.kind is bool:
            self._choice: Any = CheckBox(text="")
        elif not choices:
            self._choice = LineEdit()
            if example := re.search(r"as in: (.+?)\.(?: |$)", spec.help):
                self._choice.native.setPlaceholderText(f"such as {example[1].split(',')[0]}")
        elif len(choices) == 2 and len("".join(spec.choices.values())) <= _SHORT_CHOICES:
            self._choice = RadioButtons(choices=choices, orientation="horizontal")
            self._choice.native.layout().setContentsMargins(0, 0, 0, 0)
            self._choice.native.setStyleSheet("QGroupBox { border: none; margin: 0; padding: 0; }")
        else:
            self._choice = ComboBox(choices=choices)
            tamed(self._choice.native)
        self._choice.native.setObjectName(spec.name)
        if isinstance(self._choice, LineEdit):  # half a rule is an error
            self._choice.native.editingFinished.connect(self._edited)
        else:
            self._choice.changed.connect(self._edited)
        self._layout.addWidget(self._choice.native, 1)

    def _add_number(self, span: tuple[float, float] | None, empty: str) -> None:
        spec = self._spec
        self._box = NumberBox(spec, empty=empty)
        self._box.valueChanged.connect(self._typed)
        if span is None:
            self._box.setObjectName(spec.name)
            self._layout.addWidget(self._box, 1)
            return
        low, high = span
        self._slider = tamed(
            (QSlider if spec.kind is int else QDoubleSlider)(Qt.Orientation.Horizontal)
        )
        self._slider.setObjectName(spec.name)
        self._slider.setRange(low, high)
        self._digits = -math.floor(math.log10((high - low) / _SLIDER_STEPS))
        step = 1 if spec.kind is int else 10**-self._digits
        self._slider.setSingleStep(step)
        self._slider.setPageStep(step if spec.kind is int else 5 * step)
        self._slider.valueChanged.connect(self._slid)
        self._box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self._box.setStyleSheet(
            "QAbstractSpinBox { padding: 1px 0; min-width: 62px; max-width: 62px; }"
        )
        self._layout.addWidget(self._slider, 1, Qt.AlignmentFlag.AlignVCenter)
        self._layout.addWidget(self._box)

    def _add_auto(self) -> None:
        self._auto = QCheckBox("Auto")
        self._auto.setObjectName(f"{self._spec.name}_auto")
        self._auto.setToolTip(tooltip("Chosen by the calibration. Untick to keep this value."))
        self._auto.toggled.connect(self.changed)
        self._layout.addWidget(self._auto)

    def _slid(self, value: float) -> None:
        assert self._box is not None
        if self._spec.kind is float and self.dragged:
            value = round(value, self._digits) + 0.0
        with signals_blocked(self._box):
            self._box.setValue(value)
        self._edited()

    def _typed(self) -> None:
        assert self._box is not None
        self.display(self._box.number())
        self._edited()

    def _edited(self) -> None:
        if self._auto is not None:
            with signals_blocked(self._auto):
                self._auto.setChecked(False)
        self.changed.emit()
