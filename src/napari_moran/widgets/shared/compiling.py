"""The wait for numba on the first use after installing."""

import importlib
from collections.abc import Callable
from typing import Any

from numba.core import event

from napari_moran.samples.puncta import puncta

_OF_OTHER_DOCKS = (
    "backend.comparison.fit",
    "backend.colocalization.colocalize",
    "backend.colocalization.optics",
    "backend.tracking.follow",
    "batch.collection",
    "batch.ranking",
    "widgets.batch.model",
    "widgets.colocalization.model",
)


def warm_up(analysis: Callable[[Any], Any]) -> None:
    """Have an analysis load or compile its kernels, on a small image."""
    analysis(puncta(size=96).image)


def warm_up_all() -> None:
    """Warm both finders up, and import what the other docks would on the GUI thread."""
    from napari_moran import detect_clusters, segment

    for analysis in (segment, detect_clusters):
        warm_up(analysis)
    for module in _OF_OTHER_DOCKS:
        importlib.import_module(f"napari_moran.{module}")


def compile_all() -> None:
    """Compile what each analysis needs by default; run after installing."""
    import napari_moran as nm
    from napari_moran.io.annotations.write import traced_rings
    from napari_moran.samples.movie import moving_clusters
    from napari_moran.samples.tirf import tirf_cell

    dots = puncta(size=192)
    found = nm.segment(dots.image)
    list(traced_rings(found.labels))
    nm.compare(found, dots.truth)
    nm.colocalize(found, nm.segment(puncta(1, size=192).image))
    nm.detect_clusters(tirf_cell().image)
    nm.track(moving_clusters(size=96, frames=20).image)


class _Compilations(event.Listener):
    """Counts the starts and ends of our kernels' compilations; loading from disk has none."""

    events = 0

    def on_start(self, compilation: Any) -> None:
        self.events += compilation.data["dispatcher"].py_func.__module__.startswith("napari_moran")

    on_end = on_start


compilations = _Compilations()
event.register("numba:compile", compilations)
