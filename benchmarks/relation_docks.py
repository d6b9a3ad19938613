"""Compare and Colocalization with 50,000 objects: python benchmarks/relation_docks.py.

On Linux with no screen, put `xvfb-run -a` first.
"""

import numpy as np
from docks import Window
from timing import report


def add_layers(viewer):
    found, numbers = np.zeros((2048, 2048), np.uint16), 1 + np.arange(224**2).reshape(224, 224)
    for y, x in np.ndindex(4, 4):
        found[4 + y : 2020 : 9, 4 + x : 2020 : 9] = numbers
    truth = np.roll(found, 1, axis=0)
    truth[1500:] = np.roll(truth[1500:], 4, axis=1)
    viewer.add_labels(found, name="found")
    viewer.add_labels(truth, name="truth")


def measure(window, actions):
    for what, action in {"the first result, whose layers napari adds": None, **actions}.items():
        window.stall = 0.0
        window.turn(action)
        window.wait()
        report(f"{window.dock.title}, {what}: longest stall", 1e3 * window.stall, "ms")


def changing(dock, **values):
    return lambda: dock.model.update(**values)


if __name__ == "__main__":
    window = Window("Compare with Annotations")
    dock = window.dock
    window.wait()
    add_layers(window.viewer)
    actions = {
        "a slider": changing(dock, iou=0.7),
        "by pixel": lambda: dock.view.choose("pixel"),
        "a first disagreement": lambda: dock.tour.step(1),
        "the next one": lambda: dock.tour.step(1),
        "no annotation": lambda: dock.picker.annotations.choose(None),
    }
    measure(window, actions)

    window.viewer.window.remove_dock_widget(dock)
    window.viewer.layers.clear()
    window.open("Colocalization")
    dock = window.dock
    changing(dock, draws=19)()
    window.wait()
    add_layers(window.viewer)
    actions = {
        "a slider that ends every overlap": changing(dock, min_overlap_percent=80),
        "and back": changing(dock, min_overlap_percent=0),
        "swapping": dock.model.swap,
    }
    measure(window, actions)
    window.viewer.close()
