"""What all tests share: repeatable property tests, and a real napari viewer."""

import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    """Fail viewer tests with no display, where Qt would abort the whole run."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return
    for item in items:
        if "qapp" in item.fixturenames:
            item.fixturenames.insert(0, "_no_display")


@pytest.fixture
def _no_display():
    pytest.fail("This test needs a display or Xvfb; scripts/check.py installs it.", pytrace=False)


@pytest.fixture
def viewer(qapp, make_napari_viewer):
    """A napari window, shown at the size of a small laptop's screen."""
    from napari_moran.widgets.model.napari_private import make_canvas_current

    # napari collects garbage at each removal of a layer; spare it the libraries' objects.
    gc.collect()
    gc.freeze()
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    qapp.processEvents()
    yield viewer
    make_canvas_current(viewer)
    viewer.layers.clear()
    qapp.processEvents()


@pytest.fixture
def open_dock(viewer):
    """Return a function that opens a dock by its name in the Plugins menu."""

    def opened(name):
        return viewer.window.add_plugin_dock_widget("napari-moran", name)[1]

    return opened


@pytest.fixture
def settle(qtbot):
    """Return a function that waits until the given docks have shown all that they will."""

    def wait(*docks):
        # The first analysis of a run waits for its code to compile.
        qtbot.waitUntil(lambda: all(dock.idle for dock in docks), timeout=240_000)

    return wait


@pytest.fixture
def in_process(monkeypatch):
    """Run batches on a thread, for tests of what is done rather than where."""
    from concurrent.futures import ThreadPoolExecutor

    from napari_moran.batch.workers import LocalWorkers

    with ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(
            LocalWorkers, "_submit", lambda _, slot, sharing, *call: thread.submit(*call)
        )
        yield
