"""Make the manual's pictures from the samples: python scripts/screenshots.py [NAME ...].

On Linux with no screen, put `xvfb-run -a -s "-screen 0 1600x1000x24"` first.
"""

import argparse
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtWidgets import QApplication, QComboBox, QDockWidget, QTabBar

from napari_moran.samples.puncta import puncta
from napari_moran.samples.tirf import tirf_cell
from napari_moran.widgets.ranking.matches import Matches
from napari_moran.widgets.shared.dock import Dock, open_docks
from napari_moran.widgets.shared.teach_tab import TeachTab

PICTURES = Path(__file__).resolve().parent.parent / "docs" / "images"
PLUGIN = "napari-moran"
WINDOW = 1080, 768
GREYS = 36


def segmentation(viewer):
    viewer.open_sample(PLUGIN, "puncta")
    open_dock(viewer, "Moran Segmentation")


def detection(viewer):
    viewer.open_sample(PLUGIN, "tirf_cell")
    open_tab(open_dock(viewer, "TIRF Cluster Detection"), "Plots")


def foci(viewer):
    viewer.open_sample(PLUGIN, "foci")
    viewer.layers.selection.active = next(each for each in viewer.layers if "foci" in each.name)
    dock = open_dock(viewer, "TIRF Cluster Detection")
    dock.model.apply(dock.settings.replace(cells_from="DAPI"))
    settle(viewer)
    open_tab(dock, "Cells")
    settle(viewer)
    dock.findChild(QComboBox, "colour_by").setCurrentText("Nothing")
    next(each for each in viewer.layers if "marker" in each.name).visible = False


def teaching(viewer):
    viewer.open_sample(PLUGIN, "puncta")
    dock = open_dock(viewer, "Moran Segmentation")
    open_tab(dock, "Teach")
    settle(viewer)
    lesson, truth = dock.findChild(TeachTab).lesson, puncta().truth
    for _ in range(6):
        lesson.act("yes" if truth[lesson.question.y, lesson.question.x] else "no")
        settle(viewer)


def tracking(viewer):
    viewer.open_sample(PLUGIN, "moving_clusters")
    model = open_dock(viewer, "Cluster Tracking").model
    viewer.dims.set_current_step(0, 40)
    model.choose(model.result.tracks.set_index("track")["frames"].idxmax(), go=False)


def comparison(viewer):
    viewer.open_sample(PLUGIN, "discs")
    open_dock(viewer, "Compare with Annotations")


def colocalization(viewer):
    viewer.open_sample(PLUGIN, "synapses")
    open_dock(viewer, "Colocalization")


def ranking(viewer):
    for seed, count in enumerate((30, 33, 36, 39, 80, 84, 88, 92)):
        group = "few" if count < 50 else "many"
        save(f"cells/{group}/cell{seed + 1}.tif", tirf_cell(seed, size=256, clusters=count))
    dock = open_dock(viewer, "SimMolCC Ranking")
    dock.sources.use_folder(Path("cells"))
    settle(viewer)
    dock.findChild(Matches).selectRow(0)


def batch(viewer):
    rng = np.random.default_rng(0)
    for mouse in range(8):
        group, count = ("control", 60) if mouse < 4 else ("treated", 35)
        for field, spots in enumerate(rng.poisson(count * rng.lognormal(0, 0.15), 3)):
            sample = puncta(3 * mouse + field, size=256, count=spots)
            save(f"experiment/{group}/mouse{mouse + 1}/field{field + 1}.tif", sample)
    dock = open_dock(viewer, "Batch")
    dock.images.field.setText("experiment")
    dock.start()
    settle(viewer)
    dock.review.choose("treated/mouse5/field1")
    open_tab(dock, "Groups")


FINDING = segmentation, detection, foci, teaching
SCENES = {
    scene.__name__: scene
    for scene in (*FINDING, tracking, comparison, colocalization, ranking, batch)
}


def save(name, sample):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    per_um = 1 / sample.image.spacing_um["X"]
    calibration = {"resolution": (per_um, per_um), "metadata": {"unit": "um"}}
    tifffile.imwrite(name, sample.image.data, imagej=True, **calibration)


def open_dock(viewer, title):
    frame, dock = viewer.window.add_plugin_dock_widget(PLUGIN, title)
    settle(viewer)
    frame.raise_()
    return dock


def open_tab(dock, title):
    tabs = dock.findChild(QTabBar)
    tabs.setCurrentIndex([tabs.tabText(at) for at in range(tabs.count())].index(title))


def settle(viewer):
    """Let the docks work until they have all been idle for half a second."""
    busy = time.monotonic()
    while time.monotonic() - busy < 0.5:
        QApplication.processEvents()
        time.sleep(0.01)
        if not all(dock.idle for dock in open_docks(viewer, Dock)):
            busy = time.monotonic()


def with_palette(rgb):
    """Return a picture of 256 colours, which is several times smaller.

    The greys get entries of their own; a common palette would draw bands on a cell.
    """
    grey = np.ptp(rgb, axis=-1) == 0
    coloured = Image.fromarray(rgb[~grey][None]).quantize(256 - GREYS, Image.Quantize.FASTOCTREE)
    indices = np.rint(rgb[..., 0] * ((GREYS - 1) / 255)).astype(np.uint8)
    indices[~grey] = np.asarray(coloured)[0] + GREYS
    picture = Image.fromarray(indices)
    ramp = np.linspace(0, 255, GREYS).round().astype(int).repeat(3).tolist()
    picture.putpalette(ramp + coloured.getpalette()[: 3 * (256 - GREYS)])
    return picture


def photograph(scene, path):
    viewer = napari.Viewer(title=PLUGIN)
    viewer.theme = "dark"
    viewer.window.resize(*WINDOW)
    for window in QApplication.topLevelWidgets():
        for panel in window.findChildren(QDockWidget):
            panel.hide()  # napari's own, which leave little room for the image
    scene(viewer)
    settle(viewer)
    viewer.fit_to_view()
    settle(viewer)
    pixels = viewer.screenshot(canvas_only=False, flash=False)
    viewer.close()
    with_palette(pixels[..., :3]).save(path, optimize=True)
    print(f"{path}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENES))
    parser.add_argument("-o", "--out", type=Path, default=PICTURES)
    given = parser.parse_args()
    out = given.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in given.names or SCENES:
            photograph(SCENES[name], out / f"{name}.png")
