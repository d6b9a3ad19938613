"""The base of every dock: a scrolling body above a status line and a row of buttons."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, ClassVar, TypeVar

from napari import Viewer
from qtpy.QtCore import QCoreApplication, QEvent, QObject, QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_moran.backend.settings import Settings
from napari_moran.widgets.model.base import Call, DockModel
from napari_moran.widgets.model.napari_private import guard_removals
from napari_moran.widgets.model.scope import Scope
from napari_moran.widgets.shared.status import Status
from napari_moran.widgets.shared.style import MUTED, text_label, tones_style

D = TypeVar("D", bound="Dock")
_SLOW_CALL_S = 0.015


def open_docks(viewer: Viewer, kind: type[D]) -> list[D]:
    """Return the viewer's docks of that class, oldest first."""
    docks = viewer.window.dock_widgets.values()
    return [dock for dock in docks if isinstance(dock, kind) and not dock.model.closed]


class Later(QObject):
    """A model's way into Qt's event loop, from any thread."""

    _asked = Signal(int, object)

    def __init__(self) -> None:
        super().__init__()
        self._due: deque[Call] = deque()
        self._resting = False
        self._asked.connect(self._start, Qt.ConnectionType.QueuedConnection)

    def __call__(self, milliseconds: int, call: Call) -> None:
        with suppress(RuntimeError):  # Python is ending, and Qt has gone
            self._asked.emit(milliseconds, call)

    def _start(self, milliseconds: int, call: Call) -> None:
        QTimer.singleShot(milliseconds, lambda: self._make(call))

    def _make(self, *calls: Call) -> None:
        """Qt fires all due timers before it reads the mouse, so a slow call ends the turn."""
        self._due.extend(calls)
        while self._due and not self._resting:
            start = monotonic()
            self._due.popleft()()
            if monotonic() - start > _SLOW_CALL_S:
                self._resting = True
                QTimer.singleShot(1, lambda: self._resume())

    def _resume(self) -> None:
        self._resting = False
        self._make()


class Dock(QWidget):
    """A view on `model`: add controls to `body` and buttons to `footer`."""

    # The name in napari's Plugins menu.
    title: ClassVar[str]
    # A line on what it is for, and what suits other work.
    suits: ClassVar[str] = ""
    # Whether its layers lie on the image, where they would mix with another dock's.
    overlays_image = False

    # A dock has been opened or closed in this viewer.
    siblings_changed = Signal()

    def __init__(self, model: DockModel) -> None:
        super().__init__()
        self.model: Any = model
        self.viewer, self.status = model.viewer, Status()
        self.status.watch(model)
        self._seen = monotonic()

        content, scroll = QWidget(), QScrollArea()
        self.body, self.footer = QVBoxLayout(content), QHBoxLayout()
        self.body.setContentsMargins(0, 0, 2, 0)
        self.body.setSpacing(4)
        if self.suits:
            self.body.addWidget(text_label(self.suits, MUTED))
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 6)
        layout.addWidget(scroll, 1)
        layout.addWidget(self.status)
        layout.addLayout(self.footer)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(340)

        self._restyle()
        model.subscriptions.listen(self.viewer.events.theme, self._restyle)
        guard_removals(self.viewer)
        # Collected together with its dock, a model may have been emptied already.
        self.destroyed.connect(lambda: model.shut_down() if vars(model) else None)
        QCoreApplication.instance().aboutToQuit.connect(model.quit)
        model.soon(self._tell_siblings)

    @property
    def settings(self) -> Settings | None:
        """What the controls now say, for Batch."""
        return getattr(self.model, "settings", None)

    @property
    def scope(self) -> Scope:
        """What the result rests on besides the settings."""
        return getattr(self.model, "scope", Scope())

    @property
    def idle(self) -> bool:
        """Whether all that was asked for is shown."""
        return bool(self.model.idle)

    def arrange(self, *controls: QWidget, tabs: QWidget, buttons: Sequence[QWidget]) -> None:
        """Put the controls above the tabs, which take the spare height, and the buttons below."""
        for widget in (*controls, tabs):
            self.body.addWidget(widget, int(widget is tabs))
        for button in buttons:
            self.footer.addWidget(button)

    def add_to_window(self) -> QDockWidget:
        """Dock it as napari's Plugins menu does; under another name that would open a second."""
        # napari styles each widget in a new dock twice; the controls can join in a later turn.
        scroll = self.findChild(QScrollArea)
        self.model.soon(partial(scroll.setWidget, scroll.takeWidget()), 1)
        return self.viewer.window.add_dock_widget(self, name=f"{self.title} (Moran)", tabify=True)

    def check_covering(self) -> None:
        """Have each dock find out whether another one has come in front of it."""
        for dock in () if self.model.closed else open_docks(self.viewer, Dock):
            if dock.overlays_image:
                dock.model.soon(dock._announce_covered)

    def sizeHint(self) -> QSize:
        return QSize(360, 700)

    def event(self, event: QEvent) -> bool:
        # napari closes a dock by taking its content out, and sends no close event.
        taken_out = event.type() == QEvent.Type.ParentChange and self.parent() is None
        if (taken_out or event.type() == QEvent.Type.Close) and not self.model.closed:
            self.model.shut_down()
            for dock in open_docks(self.viewer, Dock):
                dock.model.soon(dock._tell_siblings)
        elif event.type() == QEvent.Type.ParentChange and isinstance(self.parent(), QDockWidget):
            self.parent().visibilityChanged.connect(self.check_covering)
        return bool(super().event(event))

    def _restyle(self, _: object = None) -> None:
        self.setStyleSheet(tones_style(self.viewer.theme))

    def _announce_covered(self) -> None:
        # Qt does not hide the dock behind a tab: it moves it out of the window.
        docks, now = [d for d in open_docks(self.viewer, Dock) if d.overlays_image], monotonic()
        for dock in docks:
            dock._seen = dock._seen if dock.visibleRegion().isEmpty() else now
        # Behind a dock with no layers, the last one that was in view keeps the canvas.
        in_front = [d for d in docks if d._seen == max(each._seen for each in docks)]
        rivals = [d.model for d in in_front if self not in in_front]
        own = self.model
        own.covered.emit(any(not (own.builds_on(m) or m.builds_on(own)) for m in rivals))

    def _tell_siblings(self) -> None:
        for dock in open_docks(self.viewer, Dock):
            dock.siblings_changed.emit()
        self.check_covering()
