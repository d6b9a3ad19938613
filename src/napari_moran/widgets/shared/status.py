"""The line that says what was found or what went wrong, with progress and cancel."""

from collections.abc import Iterable
from functools import partial

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QPushButton, QVBoxLayout, QWidget

from napari_moran.batch.time_left import TimeLeft
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.shared.compiling import compilations
from napari_moran.widgets.shared.style import (
    ERROR,
    MUTED,
    WARNING,
    lay_out,
    row,
    text_label,
    without_flags,
)

# Quicker work shows no bar, which would only flicker.
_BAR_DELAY_MS = 400
_MENTION_MS = 6000
_COMPILING = "Compiling for this computer, only this once: it can take half a minute."


class Status(QWidget):
    """`text` is the line itself, and `is_error` tells whether it reports a problem."""

    cancelled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.is_error = False
        self._line, self._warnings = text_label(), text_label(colour=WARNING)
        self._notes = text_label(colour=MUTED)
        self._line.setObjectName("status")
        self._warnings.setObjectName("warnings")
        self._notes.setObjectName("notes")
        self._line.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar, cancel = QProgressBar(), QPushButton("Cancel")
        cancel.setObjectName("cancel")
        cancel.clicked.connect(self.cancelled)
        self._working = row(self._bar, cancel)
        self._time_left = TimeLeft()
        self._delay = QTimer(self)
        self._delay.timeout.connect(self._still_busy)
        self._compiling, self._compiled = text_label(_COMPILING, MUTED), 0
        self._compiling.setObjectName("compiling")
        self._standing: tuple[str, tuple[str, ...], tuple[str, ...]] | None = None
        self._mentioning = QTimer(self)
        self._mentioning.timeout.connect(self._say_again)
        lay_out(
            QVBoxLayout(self),
            self._line,
            self._warnings,
            self._notes,
            self._compiling,
            self._working,
        )
        for widget in (self._warnings, self._notes, self._compiling, self._working):
            widget.hide()

    def watch(self, model: DockModel) -> None:
        """Show what a model says, until it is shut down."""
        self.cancelled.connect(lambda: model.cancel())
        for signal, slot in (
            (model.said, self.say),
            (model.mentioned, self.mention),
            (model.failed, partial(self.say, error=True)),
            (model.working, self.set_busy),
            (model.progressed, self.set_progress),
        ):
            signal.connect(slot)
            model.subscriptions.on_close(signal.disconnect)

    @property
    def text(self) -> str:
        """The line as it is shown."""
        return str(self._line.text())

    def say(
        self,
        text: str,
        warnings: Iterable[str] = (),
        notes: Iterable[str] = (),
        *,
        error: bool = False,
    ) -> None:
        """Replace the line, and the warnings and notes below it."""
        if error != self.is_error:
            self._line.setProperty("tone", ERROR if error else "")
            self._line.style().polish(self._line)
        self._mentioning.stop()
        warnings, notes = tuple(warnings), tuple(notes)
        self.is_error, self._standing = error, None if error else (text, warnings, notes)
        self._line.setText(without_flags(text))
        for label, text in ((self._warnings, "\n".join(warnings)), (self._notes, " ".join(notes))):
            label.setText(without_flags(text))
            label.setVisible(bool(text))

    def mention(self, text: str, lasting: bool = False) -> None:
        """Say what has just been done; soon the line says again what was found."""
        standing = self._standing
        self.say(text)
        self._standing = standing
        if standing and not lasting:
            self._mentioning.start(_MENTION_MS)

    def set_busy(self, busy: bool) -> None:
        """Show the bar soon, or hide it."""
        self._bar.setRange(0, 0)
        self._time_left = TimeLeft()
        if busy:
            self._compiled = compilations.events
            self._delay.start(_BAR_DELAY_MS)
        else:
            self._delay.stop()
            self._compiling.hide()
            self._working.hide()

    def set_progress(self, done: int, total: int) -> None:
        """Fill the bar, and estimate the time left."""
        self._bar.setRange(0, total if done else 0)
        self._bar.setValue(done)
        self._bar.setFormat(self._time_left.describe(done, total))

    def _say_again(self) -> None:
        if self._standing:
            self.say(*self._standing)

    def _still_busy(self) -> None:
        self._working.show()
        self._compiling.setVisible(compilations.events != self._compiled)
