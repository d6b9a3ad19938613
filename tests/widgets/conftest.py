"""The mouse, the keys and file dialogs, for any dock."""

from types import SimpleNamespace

import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication, QFileDialog, QPushButton

from napari_moran.widgets.model.corrections import all_corrections


@pytest.fixture
def answer(monkeypatch):
    """Return a function that sets what the next file dialogs answer."""

    def set_answer(path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        return path

    return set_answer


@pytest.fixture
def hand(viewer, qtbot, settle):
    """Return a function that gives the mouse and the keys for a dock, as Qt's own events."""
    canvas = viewer.window._qt_viewer.canvas
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton

    def on(dock):
        def send(kind, place, button, held):
            layer = dock.model.layer
            world = layer.data_to_world((*[0] * (layer.ndim - 2), *place))[-2:]
            at = QPointF(
                *canvas.view.scene.node_transform(canvas.view.canvas.scene).map(world[::-1])[:2]
            )
            event = QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier)
            QApplication.sendEvent(canvas.native, event)
            qtbot.wait(25)  # napari drops moves that come faster

        def drag(first, *further):
            send(QEvent.Type.MouseButtonPress, first, left, left)
            for place in further:
                send(QEvent.Type.MouseMove, place, none, left)
            send(QEvent.Type.MouseButtonRelease, (first, *further)[-1], left, none)
            settle(dock)

        def key(name, modifier=Qt.KeyboardModifier.NoModifier):
            qtbot.keyClick(canvas.native, getattr(Qt.Key, f"Key_{name}"), modifier)
            settle(dock)

        def press(name, entry=None):
            button = dock.findChild(QPushButton, name)
            if entry:
                next(a for a in button.menu().actions() if a.text().startswith(entry)).trigger()
            else:
                qtbot.mouseClick(button, left)
            settle(dock)

        return SimpleNamespace(click=drag, drag=drag, key=key, press=press)

    yield on
    for layer in viewer.layers:
        all_corrections(layer).clear()
