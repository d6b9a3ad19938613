from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QFileDialog, QPushButton

import napari_moran as nm
from napari_moran.batch import collection
from napari_moran.batch.ranking import EXPORTS
from napari_moran.samples.foci import foci
from napari_moran.samples.tirf import tirf_cell
from napari_moran.widgets.reader import image_layers

COUNTS = {"few/a.tif": 12, "many/b.tif": 36, "few/c.tif": 13, "many/d.tif": 38}
IMAGES = {
    name: tirf_cell(seed, size=192, clusters=count, specks=0).image.data
    for seed, (name, count) in enumerate(COUNTS.items())
}


def column(dock, at):
    model = dock.tabs["Ranking"].matches.model()
    return [model.index(row, at).data().replace("\u200b", "") for row in range(model.rowCount())]


@pytest.fixture
def dock(open_dock, settle, tmp_path):
    for name, pixels in (IMAGES | {"few/0.tif": np.ones((32, 32), np.uint8)}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / name, pixels)
    (tmp_path / "broken.tif").write_text("no image")
    dock = open_dock("SimMolCC Ranking")
    settle(dock)
    assert "at least two cells" in dock.status.text
    dock.sources.use_folder(tmp_path)
    settle(dock)
    return dock


def test_a_folder_is_ranked_and_reranked_without_detection(dock, settle, qtbot, monkeypatch):
    names = list(IMAGES)
    expected = nm.similarity(IMAGES.values(), names=names)
    hybrid = nm.similarity(IMAGES.values(), "published", names=names, features="area+extent")
    assert dock.status.text == "4 cells ranked; 1 image not read"
    unread = dock.tabs.open("Not read")
    settle(dock)
    dock.tabs.open("Ranking")
    assert unread.text.toPlainText().startswith("broken.tif")
    monkeypatch.delattr(collection, "describe")

    dock.tabs["Ranking"].query.setCurrentText("many/d.tif")
    ranking = expected.rank("d")
    assert column(dock, 1) == [*ranking["name"], "few/0.tif\nUnscored: no clusters"]
    assert list(map(float, column(dock, 2)[:3])) == pytest.approx(ranking["profile"], abs=1e-3)
    header = dock.tabs["Ranking"].matches.horizontalHeader()
    at = QPoint(header.sectionViewportPosition(3) + 15, 5)
    for descending in (True, False):
        qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=at)
        *scores, last = column(dock, 3)
        assert (scores, last) == (sorted(scores, reverse=descending), "–")

    dock.model.update(method="published")
    dock.features.ticks["area"].trigger()
    settle(dock)
    assert dock.model.shown.similarity.rank("d")["published"][:3].tolist() == pytest.approx(
        hybrid.rank("d")["published"].tolist()
    )


def test_a_match_opens_beside_the_query_and_clear_of_the_users_layers(dock, viewer, settle):
    own = viewer.add_image(IMAGES["few/a.tif"], name="mine")
    dock.sources.where.choose("both")
    settle(dock)
    dock.tabs["Ranking"].query.setCurrentText("mine")
    assert column(dock, 1)[0] == "few/a.tif"
    dock.tabs["Ranking"].matches.selectRow(column(dock, 1).index("many/b.tif"))
    settle(dock)
    query, match = map(dock.tabs["Ranking"].pair.layers.get, ("query", "match"))
    assert own.extent.world[1, 1] < query.extent.world[0, 1]
    assert query.extent.world[1, 1] < match.extent.world[0, 1]
    assert np.array_equal(match.data, IMAGES["many/b.tif"])
    calibrated = dock.model.shown.settings["many/b.tif"].detection()
    assert calibrated.level is not None
    clusters = nm.detect_clusters(IMAGES["many/b.tif"], settings=calibrated).labels
    assert np.array_equal(dock.tabs["Ranking"].pair.layers.get("match clusters").data, clusters)
    assert dock.tabs["Ranking"].pair.line.text().startswith("Density differs most")
    assert len(dock.model.shown.similarity.names) == 6  # the pair's own layers are not ranked

    own.data = IMAGES["many/d.tif"]
    settle(dock)
    assert column(dock, 1)[0] == "many/d.tif"
    dock.findChild(QPushButton, "use_as_query").click()
    assert dock.tabs["Ranking"].query.currentText() == "many/b.tif"
    settle(dock)
    assert np.array_equal(match.data, own.data)
    dock.tabs["Ranking"].query.setCurrentText("few/a.tif")
    assert [layer for layer in viewer.layers if layer.visible] == [own]

    dock.sources.where.choose("layers")
    settle(dock)
    assert "at least two cells" in dock.status.text
    assert column(dock, 1) == []


def test_matrix_ratings_and_exports(dock, settle, tmp_path, monkeypatch):
    dock.tabs.open("Matrix")
    settle(dock)
    assert "4 images in 2 groups" in dock.tabs["Matrix"].verdict.text()
    result = dock.model.shown.similarity
    ends = [label.text() for label in dock.tabs["Matrix"].bar.ends]
    assert ends == [f"Score {np.nanmin(result.matrix):.3f}", "1"]
    rows = dock.tabs["Matrix"].plot.getAxis("left")._tickLevels[0][::-1]
    assert [f"{name}.tif" for _, name in rows] == [result.names[at] for at in result.order]
    dock.tabs["Matrix"].plot.clicked.emit(2.5, 3.5)
    settle(dock)
    assert dock.tabs["Ranking"].query.currentText() == result.names[result.order[0]]
    assert (
        dock.tabs["Ranking"].pair.layers.get("match").name.endswith(result.names[result.order[2]])
    )

    (tmp_path / "ratings.csv").write_text("first,second,rating\na,c,9\na,b,3\nb,d,8\n")
    dock.tabs.open("Ratings").load(tmp_path / "ratings.csv")
    settle(dock)
    assert dock.model.ratings.r > 0.9
    monkeypatch.setattr(
        QFileDialog,
        "getSaveFileName",
        lambda *asked: (str(tmp_path / "out" / Path(asked[2]).name), ""),
    )
    for action in dock.findChild(QPushButton, "export").menu().actions():
        action.trigger()
        settle(dock)
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(EXPORTS.values())
    assert "expected_rating" in pd.read_csv(tmp_path / "out/ranking.csv")


def test_open_channels_take_their_cells_from_another(viewer, open_dock, settle):
    images = [replace(foci(seed, size=256).image, name=f"field {seed}") for seed in range(2)]
    for image in images:
        for data, options, _ in image_layers(image)[:2]:
            viewer.add_image(data, **options)
    dock = open_dock("SimMolCC Ranking")
    settle(dock)
    dock.sources.cells.setCurrentText("DAPI")
    settle(dock)
    expected = nm.similarity(images, channel="foci", cells_from="DAPI")
    assert dock.model.result.names == ["field 0 - foci", "field 1 - foci"]
    assert dock.model.result.matrix == pytest.approx(expected.matrix)
    dock.tabs["Ranking"].matches.selectRow(0)
    settle(dock)
    assert np.array_equal(dock.model.layers.get("match").data, images[1].data[1])


def test_a_file_beside_each_image_gives_its_cells(dock, settle, tmp_path, monkeypatch):
    left = np.zeros((192, 192), np.uint8)
    left[5:-5, 5:96] = 1
    for name in IMAGES:
        tifffile.imwrite((tmp_path / name).with_suffix(".left.tif"), left)
    chosen = str(tmp_path / "few/a.left.tif")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (chosen, ""))
    dock.sources.cells.setCurrentText("A file…")
    settle(dock)
    assert dock.settings.cells_from == "{name}.left.tif"
    dock.tabs["Ranking"].matches.selectRow(0)
    settle(dock)
    clusters = dock.model.layers.get("match clusters").data
    assert clusters[:, :96].any()
    assert not clusters[:, 104:].any()


def test_open_files_of_two_stains_are_calibrated_apart(viewer, open_dock, settle, tmp_path):
    for n, pixels in enumerate(list(IMAGES.values())[:2]):
        for stain, gain in {"GFP": 1, "Halo": 8}.items():
            tifffile.imwrite(path := tmp_path / f"cell{n}_{stain}.tif", pixels * gain)
            viewer.open(path, plugin="napari-moran")
    dock = open_dock("SimMolCC Ranking")
    settle(dock)
    levels = {name: each.level for name, each in dock.model.shown.settings.items()}
    assert len(levels) == 4
    assert levels["cell0_GFP"] == levels["cell1_GFP"]
    assert levels["cell0_Halo"] == pytest.approx(8 * levels["cell0_GFP"], rel=0.02)
