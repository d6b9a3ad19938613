"""Slider moves while layers come and go: python benchmarks/stress.py [MOVES].

It fails on a stale result, an error or growing memory. On Linux with no screen, put
`xvfb-run -a` first.
"""

import gc
import sys
import weakref

import numpy as np
import psutil
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication, QWidget

import napari_moran as nm
from napari_moran.samples.puncta import puncta

MOVES_A_ROUND = 20


class Stress:
    """Seeded rounds of abuse of a Moran Segmentation dock; `wait()` lets it come to rest."""

    def __init__(self, dock, wait, size):
        self.dock, self.viewer, self.wait = dock, dock.viewer, wait
        self.images = [puncta(seed, size=size).image.data for seed in range(3)]
        self.random = np.random.default_rng(0)
        self.results, self.stale, self.shown = weakref.WeakSet(), 0, 0
        dock.model.changed.connect(self._note_result)
        self._add_image()

    def round(self):
        """Move the sliders and meddle with layers, then check what is shown against Python."""
        acts = self._add_image, self._rename, self._remove_result, self._keep, self._remove_image
        for move in range(MOVES_A_ROUND):
            if self.random.random() < 0.5:
                self._slider("order").setValue(int(self.random.integers(1, 7)))
            else:
                self._slider("sensitivity").setValue(self.random.integers(-9, 10) / 10)
            if move % 4 == 1:
                acts[self.random.integers(len(acts))]()
            for _ in range(self.random.integers(4)):
                QApplication.processEvents()
        self._tidy()
        self._slider("order").setValue(self._slider("order").value() % 6 + 1)
        self.wait()
        dock = self.dock
        assert not dock.status.is_error, dock.status.text
        expected = nm.segment(dock.picker.layer.data, settings=dock.settings)
        assert np.array_equal(dock.model.layers.get("labels").data, expected.labels)
        assert np.array_equal(dock.model.layers.get("centres").data, expected.table[["y", "x"]])
        assert set(dock.model.layers.get("outlines").features["label"]) == set(
            expected.table["label"]
        )
        assert dock.tabs["Table"].table.model().rowCount() == len(expected.table)
        assert not self.stale

    def results_held(self):
        """Return how many of the results that were shown are still in memory."""
        # An event loop would do this; `processEvents` does not.
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return len(self.results)

    def _note_result(self):
        if (shown := self.dock.model.shown) is not None:
            self.shown += 1
            self.results.add(shown.result)
            self.stale += shown.request.settings != self.dock.settings
            self.stale += shown.request.source.image.data is not self.dock.picker.layer.data

    def _slider(self, name):
        return self.dock.findChild(QWidget, name)

    def _any(self, options):
        return options[self.random.integers(len(options))]

    def _add_image(self):
        self.viewer.add_image(self._any(self.images).copy())

    def _rename(self):
        self._any(self.viewer.layers).name = f"renamed {self.random.integers(100)}"

    def _remove_result(self):
        if layers := list(self.dock.model.layers):
            self.viewer.layers.remove(self._any(layers))

    def _remove_image(self):
        self.viewer.layers.remove(self.dock.picker.layer)
        if self.dock.picker.layer is None:
            self._add_image()

    def _keep(self):
        self.dock.findChild(QWidget, "keep").click()

    def _tidy(self):
        QApplication.processEvents()
        for layer in list(self.viewer.layers):
            if layer is not self.dock.picker.layer and layer not in self.dock.model.layers:
                self.viewer.layers.remove(layer)
        for role in ("centres", "outlines"):
            self.dock.findChild(QWidget, f"show_{role}").setChecked(True)


if __name__ == "__main__":
    from docks import Window
    from timing import report

    rounds = int(sys.argv[1] if sys.argv[1:] else 1000) // MOVES_A_ROUND
    window, megabytes, held = Window(), [], 0
    stress = Stress(window.dock, window.wait, 256)
    for _ in range(rounds):
        stress.round()
        held = max(held, stress.results_held())
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    # The first fifth fills napari's and the allocator's caches.
    growth = megabytes[-1] - megabytes[rounds // 5]
    report("slider moves", rounds * MOVES_A_ROUND)
    report("results shown", stress.shown)
    report("stale results shown", stress.stale)
    report("most results in memory after a round", held)
    report("memory at the end", megabytes[-1], "MB")
    report("its growth after the first fifth", growth, "MB")
    window.viewer.close()
    if held > 1 or growth > 0.05 * megabytes[-1]:
        raise SystemExit("Memory grows.")
