"""The package as napari and a shell see it. The wheel check runs this outside the checkout."""

import shutil
import subprocess
import sysconfig

import pandas as pd
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Image, Tracks
from npe2 import PluginManager, PluginManifest

from napari_moran.samples.puncta import puncta

MANIFEST = PluginManifest.from_distribution("napari-moran")
DOCKS = [
    "Moran Segmentation",
    "TIRF Cluster Detection",
    "SimMolCC Ranking",
    "Compare with Annotations",
    "Colocalization",
    "Cluster Tracking",
    "Measure Labels",
    "Batch",
]


def test_every_command_of_the_manifest_can_be_imported():
    MANIFEST.validate_imports()


def test_every_dock_is_in_a_layers_menu():
    contributed = MANIFEST.contributions
    menus = [items for name, items in contributed.menus.items() if name.startswith("napari/layers")]
    listed = {item.command for items in menus for item in items}
    assert {w.display_name for w in contributed.widgets if w.command in listed} == set(DOCKS)


@pytest.mark.parametrize("key", [sample.key for sample in MANIFEST.contributions.sample_data])
def test_a_sample_opens_with_its_truth_in_place(key):
    PluginManager.instance().discover()
    image, *others = ViewerModel().open_sample("napari-moran", key)
    assert isinstance(image, Image)
    for other in others:
        # Tracks end a little inside the image.
        slack = 0.1 * isinstance(other, Tracks)
        wanted = pytest.approx(image.extent.world[:, -other.ndim :], abs=slack + 1e-6)
        assert other.extent.world == wanted


def test_all_docks_open_as_tabs_and_fit_a_laptop(viewer, open_dock, settle):
    for seed in (0, 1):
        viewer.add_image(puncta(seed, size=160).image.data)
    docks = []
    for name in DOCKS:
        docks.append(dock := open_dock(name))
        settle(*docks)
        assert dock.title == name
        assert dock.status.is_error is ("needs two frames" in dock.status.text), dock.status.text
        assert dock.body.minimumSize().width() <= 340, name
        assert dock.minimumSizeHint().width() <= 360, name
        assert dock.minimumSizeHint().height() <= 700, name
    first = docks[0].parent()
    assert len(first.parent().tabifiedDockWidgets(first)) == len(DOCKS) - 1
    assert len(docks[0].model.result.table) > 10


def test_the_command_segments_a_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", puncta(size=128).image.data)
    command = shutil.which("napari-moran", path=sysconfig.get_path("scripts"))
    subprocess.run([command, "segment", "a.tif", "-o", "out"], cwd=tmp_path, check=True)
    labels = tifffile.imread(tmp_path / "out" / "a.labels.tif")
    assert len(pd.read_csv(tmp_path / "out" / "objects.csv")) == labels.max() > 5
