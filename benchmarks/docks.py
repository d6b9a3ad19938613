"""The docks in the launcher's window: python benchmarks/docks.py [PART...].

A part is an image's side, "many" (objects) or "open" (each dock); all but the last are about
Moran Segmentation. On Linux with no screen, put `xvfb-run -a` first.
Painting the canvas is timed apart, since with no graphics card the processor does it.
"""

import sys
import time
from functools import partial

import numpy as np
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication, QWidget
from timing import report

from napari_moran.samples.puncta import puncta
from napari_moran.samples.synapses import synapses
from napari_moran.widgets.launcher import new_viewer
from napari_moran.widgets.reader import image_layers
from napari_moran.widgets.shared.compiling import warm_up_all
from napari_moran.widgets.shared.dock import Dock, open_docks

TITLES = (
    "Moran Segmentation",
    "TIRF Cluster Detection",
    "Compare with Annotations",
    "SimMolCC Ranking",
    "Colocalization",
    "Cluster Tracking",
    "Measure Labels",
    "Batch",
)


class Window:
    """A viewer and its dock, with the time that the GUI thread spends on each turn."""

    def __init__(self, title="Moran Segmentation"):
        warm_up_all()  # as the launcher does while its window opens
        self.viewer = new_viewer()
        self.viewer.window.resize(1366, 768)
        self.stall = self.paint = self._painting = 0.0
        self._time_painting()
        self.open(title)

    def open(self, title):
        self.dock = self.viewer.window.add_plugin_dock_widget("napari-moran", title)[1]

    def show(self, pixels):
        self.viewer.layers.clear()
        self.wait()
        self.viewer.add_image(pixels)
        self.stall = 0.0
        self.wait()

    def turn(self, action=None):
        """Run an action or the waiting events, and note how long the GUI thread was held."""
        self._painting, start = 0.0, time.perf_counter()
        if action is None:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.AllEvents)
        else:
            action()
        self.stall = max(self.stall, time.perf_counter() - start - self._painting)
        self.paint = max(self.paint, self._painting)
        time.sleep(0.001)

    def wait(self):
        self.turn()
        while not self.dock.idle:
            self.turn()
        self.turn()

    def slide(self, name, values):
        """Return the median seconds from moving a slider to its Labels layer changing."""
        slider = self.dock.findChild(QWidget, name)
        return self.follow(partial(slider.setValue, value) for value in values)

    def follow(self, actions):
        """Return the median seconds from an action to the Labels layer changing."""
        times, changed = [], []

        def note(_):
            changed.append(time.perf_counter())

        self.dock.model.layers.get("labels").events.data.connect(note)
        for action in actions:
            changed.clear()
            start = time.perf_counter()
            self.turn(action)
            while not (changed or self.dock.idle):
                self.turn()
            times += [at - start for at in changed[:1]]
            for _ in range(5):
                self.turn()
        self.dock.model.layers.get("labels").events.data.disconnect(note)
        self.wait()
        return float(np.median(times))

    def use(self, **values):
        self.dock.model.apply(self.dock.model.kind(**values))
        self.wait()

    def _time_painting(self):
        canvas = self.viewer.window._qt_viewer.canvas._scene_canvas
        draws, started = canvas.events.draw, []

        def finish(_):
            canvas.context.finish()
            self._painting += time.perf_counter() - started.pop()

        self._hooks = lambda _: started.append(time.perf_counter()), finish
        draws.connect(self._hooks[0], position="first")
        draws.connect(self._hooks[1], position="last")


def sliders(window, size):
    window.show(puncta(size=size).image.data)
    for method, name, values in (
        ("published", "order", (3, 4, 5, 6, 1, 3, 2)),
        ("refined", "order", (3, 4, 5, 6, 1, 3, 2)),
        ("refined", "sensitivity", (-0.4, -0.2, 0.2, 0.4, 0.1, -0.1, 0.3)),
    ):
        window.use(method=method, order=2)
        window.stall = 0.0
        what = f"{size}², {method}, {name}"
        report(f"{what}: slider to updated layer", 1e3 * window.slide(name, values), "ms")
        report(f"{what}: longest stall, outlines included", 1e3 * window.stall, "ms")


def many(window):
    spots = np.zeros((2048, 2048))
    for y, x in np.ndindex(4, 4):
        spots[4 + y : -4 : 9, 4 + x : -4 : 9] = 60
    window.show(np.random.default_rng(0).poisson(spots + 5).astype(np.uint16))
    window.use(method="published", order=1)
    report("many objects", len(window.dock.model.result.table))
    window.stall = 0.0
    report("many objects: slider to updated layer", 1e3 * window.slide("min_size", (2, 3, 4)), "ms")
    report("many objects: longest stall while sliding", 1e3 * window.stall, "ms")
    header = window.dock.tabs["Table"].table.horizontalHeader()
    for what, action in (
        ("sorting the table", lambda: header.setSortIndicator(1, header.sortIndicatorOrder())),
        ("choosing a first row", lambda: window.dock.tabs["Table"].table.selectRow(100)),
        ("choosing another", lambda: window.dock.tabs["Table"].table.selectRow(40_000)),
    ):
        window.stall = 0.0
        window.turn(action)
        window.wait()
        report(f"many objects: longest stall, {what}", 1e3 * window.stall, "ms")


def opening(window):
    """Open each dock on two channels, with no more imported than the launcher has by then."""
    for title in TITLES:
        for dock in open_docks(window.viewer, Dock):  # Compare opens a finder beside it
            window.viewer.window.remove_dock_widget(dock)
        window.viewer.layers.clear()
        for data, options, _ in image_layers(synapses().image):
            window.viewer.add_image(data, **options)
        window.turn()
        start = time.perf_counter()
        window.open(title)
        report(f"{title}: opening", 1e3 * (time.perf_counter() - start), "ms")
        window.stall = 0.0
        window.wait()
        report(f"{title}: opening, until all is shown", 1e3 * (time.perf_counter() - start), "ms")
        report(f"{title}: longest stall after opening", 1e3 * window.stall, "ms")


if __name__ == "__main__":
    window = Window()
    window.show(puncta(size=256).image.data)
    window.show(puncta(1, size=256).image.data)
    report("a new image, whose layers napari has to add: longest stall", 1e3 * window.stall, "ms")
    # Opening the other docks closes the one that the other parts need.
    for part in sorted(sys.argv[1:] or ("512", "2048", "many", "open"), key="open".__eq__):
        if part == "many":
            many(window)
        elif part == "open":
            opening(window)
        else:
            sliders(window, int(part))
    report("longest painting of the canvas", 1e3 * window.paint, "ms")
    window.viewer.close()
