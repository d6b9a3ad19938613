"""The steps of an experiment in the docks, at the usual size and ten times that.

Usage: python benchmarks/experiment_docks.py. On Linux with no screen, put `xvfb-run -a` first.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from docks import Window
from experiment import field, two_groups
from timing import report

import napari_moran as nm
from napari_moran.backend.edits.edit import Edit
from napari_moran.samples.movie import moving_clusters
from napari_moran.samples.puncta import puncta
from napari_moran.widgets.reader import image_layers


def until_shown(window, name, action):
    window.stall, start = 0.0, time.perf_counter()
    action()
    window.wait()
    assert not window.dock.status.is_error, window.dock.status.text
    report(f"{name}: until all is shown", 1e3 * (time.perf_counter() - start), "ms")
    report("  longest stall", 1e3 * window.stall, "ms")
    report("  memory of napari by now", psutil.Process().memory_info().rss / 1e6, "MB")


def switch(window, title, *images):
    window.viewer.window.remove_dock_widget(window.dock)
    window.viewer.layers.clear()
    for image in images:
        for data, options, _ in image_layers(image):
            window.viewer.add_image(data, **options)
    window.open(title)


def teach_and_correct(window, side):
    sample = puncta(101, size=side)
    switch(window, "Moran Segmentation", sample.image)
    window.wait()
    lesson = window.dock.tabs.open("Teach").lesson
    while lesson.question is None:
        window.turn()

    def answer():
        asked = lesson.question
        lesson.act("yes" if sample.truth[round(asked.y), round(asked.x)] else "no")

    report(f"{side}²: an answer to the updated layer", 1e3 * window.follow([answer] * 12), "ms")
    corrector = window.dock.tabs.open("Correct").corrector
    window.wait()
    centres = window.dock.model.result.table[["y", "x"]].to_numpy()[:7]
    deletions = [partial(corrector.extend, [Edit.delete(centre)]) for centre in centres]
    report(f"{side}²: a deletion to the updated layer", 1e3 * window.follow(deletions), "ms")


def cells(window, times):
    switch(window, "TIRF Cluster Detection", image := field(times))
    window.dock.picker.images.choose(window.viewer.layers[1])
    window.wait()
    name = f"{image.data.shape[-1]}²: cells from another channel"
    until_shown(window, name, partial(window.dock.model.use_cells, "DAPI"))
    name = f"the table of {len(window.dock.model.result.summary)} cells"
    until_shown(window, name, partial(window.dock.tabs.open, "Cells"))


def batch(window, folder, count):
    images = two_groups(folder / "images", count)
    switch(window, "Moran Segmentation", nm.Image(images[0]))
    window.wait()
    calibrate = partial(window.dock.model.calibrate_on, folder / "images")
    until_shown(window, f"calibrating on a folder of {count}", calibrate)
    nm.run_batch(folder / "images", folder / "out")
    switch(window, "Batch")
    opening = partial(window.dock.model.open_results, folder / "out")
    until_shown(window, f"opening {count} results, with the groups compared", opening)


def tracking(window, frames):
    movie = moving_clusters(7, frames=frames).image
    switch(window, "Cluster Tracking", movie)
    until_shown(window, f"tracking {frames} frames of 256²", window.turn)


if __name__ == "__main__":
    window = Window()
    for times in (1, 10):
        teach_and_correct(window, round(1024 * times**0.5))
        cells(window, times)
        tracking(window, 100 * times)
        with tempfile.TemporaryDirectory() as scratch:
            batch(window, Path(scratch), 20 * times)
    window.viewer.close()
