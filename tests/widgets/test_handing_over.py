"""A batch counts as the dock that it is taken from, or says before it runs that it will not."""

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QLabel

import napari_moran as nm
from napari_moran.samples.foci import foci
from napari_moran.samples.movie import moving_clusters
from napari_moran.samples.puncta import puncta

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def masked(viewer, folder):
    """Three images with a mask each, in a folder of their own; the first is open."""
    (folder.parent / "masks").mkdir()
    for n in (1, 2, 3):
        mask = np.zeros((128, 128), np.uint8)
        mask[8:120, 10 * n : 50 + 10 * n] = 1
        pixels = puncta(n, size=128, count=30).image.data * n
        tifffile.imwrite(folder / f"cell{n}.tif", pixels.astype(np.uint16))
        tifffile.imwrite(folder.parent / f"masks/cell{n}_mask.tif", mask)
    paths = folder / "cell1.tif", folder.parent / "masks/cell1_mask.tif"
    return [viewer.open(path, plugin="napari-moran")[0] for path in paths][1]


def run(batch, settle):
    settle(batch)
    batch.start()
    settle(batch)
    assert batch.model.experiment, batch.status.text
    return batch.model.experiment.results


def differences(batch):
    batch.recipes.renew()
    return batch.findChild(QLabel, "differences").text()


@pytest.mark.parametrize("role", ["cells", "region"])
def test_a_mask_s_file_stands_for_each_image_s_own(open_dock, settle, folder, masked, role):
    settle(dock := open_dock("TIRF Cluster Detection"))
    whole = len(dock.model.result.table)
    (dock.cells.choice if role == "cells" else dock.picker.regions).choose(masked)
    dock.calibration.on.choose_value(folder)
    settle(dock)
    results = run(batch := open_dock("Batch"), settle)
    assert getattr(results.recipe, role) == "../masks/{name}_mask.tif"
    assert not differences(batch)
    own = results.objects[results.objects["image"] == "cell1"]
    assert 0 < len(own) < whole
    assert np.allclose(own[["y", "x"]], dock.model.result.table[["y", "x"]], atol=1e-3)
    assert results.calibration[0].values["level"] == dock.model.result.settings.level

    masked.paint((60, 30), 0)
    assert "cannot count in “cell1_mask”" in differences(batch)


@pytest.mark.parametrize("title", ["Moran Segmentation", "Colocalization", "Cluster Tracking"])
def test_drawn_cells_are_pointed_out_before_the_run(viewer, open_dock, settle, title):
    for seed in range(2):
        viewer.add_image(moving_clusters(seed, size=64, frames=4).image.data, axis_labels="TYX")
    drawn = viewer.add_shapes([[[0, 0], [60, 40]]], name="mine")
    settle(dock := open_dock(title), batch := open_dock("Batch"))
    assert not differences(batch)
    getattr(dock.cells, "choice", dock.cells).choose(drawn)
    settle(dock)
    assert "cannot count in “mine”" in differences(batch)
    batch.recipes.files["cells"].setText("{name}.zip")
    assert not differences(batch)
    batch.recipes.files["cells"].setText("RoiSet.zip")
    assert "All images are counted in the cells of RoiSet.zip" in differences(batch)


def test_cells_in_a_third_file_carry_through_colocalization(viewer, open_dock, settle, folder):
    for n in (1, 2):
        nuclei, spots, _ = foci(n, size=256).image.data * n
        for stain, pixels in {"DAPI": nuclei, "GFP": spots, "RFP": np.roll(spots, 1)}.items():
            tifffile.imwrite(folder / f"field{n}_{stain}.tif", pixels.astype(np.uint16))
    nuclei, *stains = (
        viewer.open(folder / f"field1_{stain}.tif", plugin="napari-moran")[0]
        for stain in ("DAPI", "GFP", "RFP")
    )
    settle(finder := open_dock("TIRF Cluster Detection"))
    finder.cells.choice.choose(nuclei)
    finder.calibration.on.choose_value(folder)
    settle(finder)
    settle(dock := open_dock("Colocalization"), finder)
    assert (dock.cells.layer, dock.calibrate_on.value) == (nuclei, folder)
    assert [each.colormap.name for each in stains] == ["green", "magenta"]
    results = run(batch := open_dock("Batch"), settle)
    assert not differences(batch)
    assert [each.cells_from for each in results.recipe.finders] == ["DAPI"] * 2
    assert dock.model.result, dock.status.text
    row = results.summary.iloc[0]
    assert row["first_count"] == dock.model.result.first.count > 0
    assert row["first_associated"] == dock.model.result.first.associated.sum() > 0

    viewer.window.remove_dock_widget(dock)
    assert {(each.colormap.name, each.blending == "additive") for each in stains} == {
        ("gray", False)
    }


def test_tracking_previews_the_folder_or_the_open_movies(viewer, open_dock, settle, folder):
    movies = [moving_clusters(n, size=96, frames=10).image.data * n for n in (1, 2)]
    for n, movie in enumerate(movies):
        tifffile.imwrite(folder / f"m{n}.tif", movie, imagej=True, metadata={"axes": "TYX"})
    viewer.open(folder / "m0.tif", plugin="napari-moran")
    settle(dock := open_dock("Cluster Tracking"))
    alone = dock.model.result.detection.level
    dock.calibrate_on.choose_value(folder)
    settle(dock)
    shown, results = dock.model.result, run(open_dock("Batch"), settle)
    finding, motion = (each.values for each in results.calibration)
    assert finding["level"] == shown.detection.level != alone
    assert motion["step_px"] == shown.settings.step_px
    assert results.summary["tracks"][0] == len(shown.tracks)

    viewer.layers.clear()
    layers = [viewer.add_image(movie) for movie in movies]
    viewer.add_image(movies[0][0], name="no movie")
    settle(dock)
    dock.picker.images.choose(layers[0])
    dock.calibrate_on.choose_value("open")
    settle(dock)
    assert dock.model.result.detection.level == nm.calibrate_tracking(movies)[1].level


def test_the_next_field_keeps_the_stain_and_the_cells(viewer, open_dock, settle, folder):
    for n in (1, 2):
        nuclei, spots, _ = foci(n, size=256).image.data
        tifffile.imwrite(folder / f"field{n}_DAPI.tif", nuclei)
        tifffile.imwrite(folder / f"field{n}_GFP.tif", spots)
        names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
        tifffile.imwrite(folder / f"both{n}.ome.tif", np.stack([nuclei, spots]), metadata=names)
    expected = nm.detect_clusters(
        nm.read_image(folder / "both2.ome.tif"), channel="GFP", cells_from="DAPI"
    )
    dock = open_dock("TIRF Cluster Detection")
    for first, then in (
        (["field1_DAPI.tif", "field1_GFP.tif"], "field2_GFP.tif"),
        (["both1.ome.tif"], "both2.ome.tif"),
    ):
        nuclei, spots = viewer.open([folder / name for name in first], plugin="napari-moran")
        settle(dock)
        dock.picker.images.choose(spots)
        settle(dock)
        dock.model.use_cells(nuclei if first[1:] else "DAPI")
        settle(dock)
        viewer.open(folder / then, plugin="napari-moran")
        settle(dock)
        assert dock.model.result.summary["count"].tolist() == expected.summary["count"].tolist()
        assert (dock.settings.channel, dock.settings.cells_from) == ("GFP", "DAPI")

    viewer.add_image(spots.data)
    settle(dock)
    assert dock.status.text == "This image has no channel DAPI; choose under “Cells from”."


def test_ranking_takes_over_the_masks(open_dock, settle, folder, masked):
    settle(dock := open_dock("TIRF Cluster Detection"))
    dock.cells.choice.choose(masked)
    settle(dock)
    (ranking := open_dock("SimMolCC Ranking")).sources.use_folder(folder)
    settle(ranking)
    assert ranking.model.values["cells_from"] == "../masks/{name}_mask.tif"
    assert ranking.status.text == "3 cells ranked"
