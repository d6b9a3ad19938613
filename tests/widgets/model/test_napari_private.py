import subprocess
import sys

import numpy as np
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QDockWidget, QMainWindow

from napari_moran.widgets.model import napari_private

CLOSE_CLEAR_AND_OPEN = """
import time
import napari
from qtpy.QtWidgets import QApplication

def show(sample, title):
    viewer.open_sample("napari-moran", sample)
    dock = viewer.window.add_plugin_dock_widget("napari-moran", title)[1]
    for _ in range(20):
        QApplication.processEvents()
        while not dock.idle:
            time.sleep(0.005)
            QApplication.processEvents()
    return dock

viewer = napari.Viewer()
viewer.window.remove_dock_widget(show("synapses", "Colocalization"))
for _ in range(5):
    QApplication.processEvents()
viewer.window._qt_window.repaint()
viewer.layers.clear()
print(show("puncta", "Moran Segmentation").status.text)
"""


def test_each_private_attribute_still_does_its_job(viewer):
    image = viewer.add_image(np.zeros((8, 8)))
    labels = viewer.add_labels(np.zeros((8, 8), np.uint8))
    viewer.layers.remove(labels)
    viewer.layers.selection.active = image
    napari_private.add_quietly(viewer, labels)
    assert viewer.layers[-1] is labels
    assert viewer.layers.selection.active is image
    aids = [labels._overlays[name] for name in ("polygon", "brush_stroke")]
    assert not any(aid.visible for aid in aids)
    labels.mode = "paint"
    assert all(aid.visible for aid in aids)

    labels.paint((4, 4), 1)
    labels.undo()
    assert napari_private.undone_strokes(labels) == 1
    napari_private.forget_strokes(labels)
    assert napari_private.undone_strokes(labels) == 0
    assert isinstance(napari_private.main_window(viewer), QMainWindow)
    assert all(isinstance(each, QDockWidget) for each in napari_private.layer_panels(viewer))
    QOpenGLContext.currentContext().doneCurrent()
    napari_private.make_canvas_current(viewer)
    assert QOpenGLContext.currentContext() is not None


def test_layers_can_be_cleared_after_their_dock_has_closed(qapp):
    """In a process of its own, since under Mesa the fault is a crash."""
    command = [sys.executable, "-c", CLOSE_CLEAR_AND_OPEN]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert finished.returncode == 0, finished.stderr
    assert "objects, median" in finished.stdout
