"""A plate in one file, whose scenes hold 1, 2, 3... squares."""

import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QPushButton

import napari_moran as nm
from napari_moran.batch.collection import file_sources
from napari_moran.batch.naming.scenes import meant_by
from napari_moran.cli import main

pytestmark = pytest.mark.usefixtures("in_process")
WELLS = "A01_0000", "A01_0001", "A10_0000", "B01_0000"
BY_WELL = [("ctrl", "A1", 1), ("ctrl", "A1", 2), ("ctrl", "A10", 3), ("ko", "B1", 4)]
NAMED = "wt_m1_1", "wt_m2_1", "ko_m3_1", "ko_m4_1"


@pytest.fixture
def plate(tmp_path, squares):
    def write(scenes=WELLS, name="plate"):
        (folder := tmp_path / "images").mkdir(exist_ok=True)
        with tifffile.TiffWriter(folder / f"{name}.ome.tif", ome=True) as file:
            for at, scene in enumerate(scenes):
                file.write(squares(at + 1, at)[0], metadata={"Name": scene, "axes": "YX"})
        return folder

    return write


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (path := tmp_path / "sheet.csv").write_text(text.replace("|", "\n"))
        return path

    return write


@pytest.fixture
def run(tmp_path, fixed):
    return lambda images, names=None, **more: nm.run_batch(
        images, tmp_path / "out", fixed, names=names, **more
    )


def said(results):
    return [(each.group, each.replicate, each.count) for each in results.records]


@pytest.mark.parametrize(
    "text",
    [
        "well,group|B1,ko|A1,ctrl|A10,ctrl",
        "File;Well;Condition|plate;A1;ctrl|plate;A10;ctrl|plate;B1;ko",
        "file,well,group|plate.ome.tif,A1,ctrl|,A10,|,B1,ko",
        "file,series,group,animal|plate,0,ctrl,A1|plate,1,ctrl,A1|plate,2,ctrl,A10|plate,3,ko,B1",
        "position,group,animal|4,ko,B1|1,ctrl,A1|2,ctrl,A1|3,ctrl,A10",
    ],
)
def test_a_sheet_gives_each_well_its_group(plate, sheet, run, text):
    assert said(run(plate(), sheet(text))) == BY_WELL


def test_the_command_compares_the_wells_and_the_folder_remembers_them(
    plate, sheet, tmp_path, capsys
):
    names = sheet("well,group|A1,ctrl|A10,ctrl|B1,ko")
    words = ["segment", str(plate()), "-o", str(out := tmp_path / "out")]
    assert main([*words, "--names", str(names), "--control", "ctrl"]) == 0
    assert "4 images in 2 groups: ctrl (3), ko (1); 3 replicates." in capsys.readouterr().out
    names.unlink()
    assert main(words) == 0
    assert said(nm.open_results(out)) == BY_WELL
    assert pd.read_csv(out / "summary.csv")["group"].tolist() == ["ctrl"] * 3 + ["ko"]


def test_regrouping_analyses_nothing_again_and_a_scene_can_be_left_out(plate, sheet, run):
    run(images := plate())
    results = run(images, sheet("well,group,use|A1,ctrl,yes|A10,ctrl,no|B1,ko,yes"))
    assert (said(results), results.reused) == ([*BY_WELL[:2], BY_WELL[3]], 3)
    assert results.passed_over == ["plate.ome.tif//A10_0000"]


@pytest.mark.parametrize("names", ["scenes", "//{group}_{animal}_*", "plate.tif//{group}_{rat}_1"])
def test_the_scenes_own_names_can_say_it(plate, run, names):
    expected = [("wt", "m1", 1), ("wt", "m2", 2), ("ko", "m3", 3), ("ko", "m4", 4)]
    assert said(run(images := plate(NAMED), names)) == expected
    assert [each.group for each in file_sources(images, names=names)] == ["wt", "wt", "ko", "ko"]


def test_a_pattern_takes_the_replicate_from_the_file_and_passes_over_other_scenes(plate, run):
    for day in ("mon", "tue"):
        images = plate(["wt_1", "ko_1", "beads"], day)
    results = run(images, "{day}//{group}_{field}")
    assert said(results) == [("wt", "mon", 1), ("ko", "mon", 2), ("wt", "tue", 1), ("ko", "tue", 2)]
    assert "2, such as mon.ome.tif//beads" in results.design.describe()


def test_channels_in_files_of_their_own_follow_the_scenes(plate, sheet, tmp_path, fixed):
    for stain in ("DAPI", "GFP"):
        images = plate(name=f"plate_{stain}")
    names = sheet("well,group|A1,ctrl|A10,ctrl|B1,ko")
    results = nm.run_batch(images, tmp_path / "out", fixed.replace(channel="GFP"), names=names)
    assert said(results) == BY_WELL
    assert results.design.describe().startswith("4 images in 2 groups")


def test_one_row_for_a_file_holds_for_all_its_scenes(plate, sheet, run):
    results = run(plate(), sheet("file,well,group|plate,C3,ko"))
    assert {each[:2] for each in said(results)} == {("ko", "C3")}


def test_a_damaged_plate_stops_nothing_else(plate, sheet, run):
    (plate() / "torn.tif").write_bytes(b"II*\0")
    results = run(plate(), sheet("well,group|A1,ctrl|A10,ctrl|B1,ko"))
    assert (said(results)[:4], [each.name for each in results.failed]) == (BY_WELL, ["torn"])


def test_scenes_are_regrouped_in_the_dock_s_table(open_dock, settle, plate, fixed, tmp_path):
    batch = open_dock("Batch")
    batch.images.field.setText(str(images := plate(NAMED)))
    batch.recipes.take(tmp_path, nm.Recipe(fixed), "fixed")
    (names := batch.model.names).read(images, "*//{group}_{animal}_1")
    settle(batch)
    assert [*names.rows] == [f"plate.ome.tif//{scene}" for scene in NAMED]
    names.edit([*names.rows][2:], "group", "mutant")
    names.use([*names.rows][:1], False)
    batch.findChild(QPushButton, "run").click()
    settle(batch)
    results = batch.model.experiment.results
    assert said(results) == [("wt", "m2", 2), ("mutant", "m3", 3), ("mutant", "m4", 4)]
    batch.model.open_results(results.out)
    settle(batch)
    assert (len(names.rows), names.unused) == (4, {"plate.ome.tif//wt_m1_1"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("well,group|A1,a|A10,a|B2,b", r"not list plate.ome.tif//B01_0000 \(it has B2, which"),
        ("well,group|A1,a|A01,b|A10,a|B1,b", "lists plate.ome.tif//A01_0000, .* twice"),
        ("series,group|1,a|2,a|3,b", "not list plate.ome.tif//B01_0000"),
        ("file,group|plate,a|plate,b", "tell its scenes apart in a column scene"),
        ("file,scene,group|plate,,a|plate,B1,b", "lists plate.ome.tif//B01_0000 twice"),
        ("well,group,stain|A1,a,GFP|A10,a,RFP|B1,b,GFP", "scenes of plate.ome.tif cannot be chan"),
    ],
)
def test_a_sheet_that_leaves_doubt_is_refused(plate, sheet, run, text, cause):
    with pytest.raises(nm.InputError, match=cause):
        run(plate(), sheet(text))


@pytest.mark.parametrize(
    ("typed", "scenes"),
    [
        (["B2", "b3"], ["B/2/0", "TileScan 1/B/3/R1"]),
        (["ko", "ko rescue"], ["ko_1", "KO_rescue_1"]),
        (["Ca-", "Ca+"], ["Ca- 1", "Ca+ 1"]),
        (["drug 0.1", "drug 0.01"], ["drug_0.1_a", "drug_0.01_a"]),
        (["7", "1"], ["007", "001"]),
    ],
)
def test_which_scene_a_name_means(typed, scenes):
    assert meant_by(typed, scenes) == [[0], [1]]
