"""Groups, fields, channels, cells and regions."""

import numpy as np
import pandas as pd
import pytest
import roifile
import tifffile

import napari_moran as nm
from napari_moran.batch.design import Design
from napari_moran.batch.finishing import refresh
from napari_moran.batch.naming.sample import Sample
from napari_moran.cli import main

pytestmark = pytest.mark.usefixtures("in_process")


def box(left, top, right, bottom, name):
    corners = {"left": left, "top": top, "right": right, "bottom": bottom}
    return roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, name=name, **corners)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def nuclei():
    """Four nuclei with 0 to 3 foci: their labels, and the DAPI and foci channels."""
    y, x = np.mgrid[:160, :160]
    labels, foci = np.zeros(y.shape, np.uint16), np.full(y.shape, 30.0)
    for at, (cy, cx) in enumerate([(40, 40), (40, 120), (120, 40), (120, 120)]):
        labels[np.hypot(y - cy, x - cx) < 24] = at + 1
        for dy, dx in [(-10, 0), (8, 9), (8, -9)][:at]:
            foci += 300 * np.exp(-((y - cy - dy) ** 2 + (x - cx - dx) ** 2) / 5)
    rng = np.random.default_rng(0)
    return labels, *(rng.poisson(each).astype("u2") for each in (30 + 200 * (labels > 0), foci))


@pytest.mark.parametrize("finder", ["segment", "detect"])
@pytest.mark.parametrize("way", ["channel", "sibling", "picture", "labels", "rois"])
def test_every_source_of_cells_gives_a_row_a_cell(folder, nuclei, finder, way):
    labels, dapi, foci = nuclei
    flags = {
        "channel": "--channel foci --cells-from DAPI",
        "sibling": "--cells-from DAPI",
        "picture": "--cells-from {name}-stained.tif",
        "labels": "--cells-from {name}_cp_masks.tif",
        "rois": "--cells-from {name}.zip",
    }[way]
    if way == "channel":
        names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "foci"]}}
        tifffile.imwrite(folder / "a.ome.tif", np.stack([dapi, foci]), metadata=names)
    elif way == "sibling":
        tifffile.imwrite(folder / "a_DAPI.tif", dapi)
        tifffile.imwrite(folder / "a_foci.tif", foci)
    else:
        tifffile.imwrite(folder / "a.tif", foci)
        tifffile.imwrite(folder / "a_cp_masks.tif", labels)
        corners = [(x, y, x + 50, y + 50, f"n{x}{y}") for y in (15, 95) for x in (15, 95)]
        roifile.roiwrite(folder / "a.zip", [box(*each) for each in corners])
    if way == "picture":
        tifffile.imwrite(folder / "a-stained.tif", dapi)
    assert main(f"{finder} in -o out {flags} --positive 2".split()) == 0
    results = nm.open_results("out")
    assert sorted(pd.read_csv("out/cells.csv")["count"]) == [0, 1, 2, 3]
    assert results.summary[["cells", results.main, "positive_share"]].to_numpy().tolist() == [
        [4, 1.5, 0.5]
    ]
    assert next(iter(results.images[0].figures.items())) == ("Objects per cell", 1.5)
    if way in ("channel", "sibling"):
        assert results.cells["cell_mean_intensity_DAPI"].tolist() == pytest.approx(
            [230] * 4, rel=0.1
        )


def test_nested_regions_have_their_names_and_all_that_lies_inside(folder, spots):
    tifffile.imwrite(folder / "a.tif", spots(16))
    roifile.roiwrite(folder / "a.zip", [box(1, 1, 95, 95, "=cell"), box(24, 24, 72, 72, "NA")])
    run = nm.run_batch(folder, "out", nm.Recipe(region="{name}.zip"))
    assert run.summary[["region_name", "count"]].to_numpy().tolist() == [["=cell", 16], ["NA", 4]]
    assert "'=cell" in (run.out / "objects.csv").read_text("utf-8")


def two_orders(folder, spots):
    stains = {"DAPI": spots(3), "GFP": spots(9)}
    for name, order in (("b", ["DAPI", "GFP"]), ("c", ["GFP", "DAPI"]), ("a", ["GFP", "DAPI"])):
        names = {"axes": "CYX", "Channel": {"Name": order}}
        pixels = np.stack([stains[each] for each in order])
        tifffile.imwrite(folder / f"{name}.ome.tif", pixels, metadata=names)
        yield


def test_a_number_that_means_different_stains_is_refused(folder, spots):
    [*two_orders(folder, spots)]
    with pytest.raises(nm.InputError, match="by its name"):
        nm.run_batch(folder, "out", nm.SegmentSettings(channel="1"))
    assert (
        nm.run_batch(folder, "out", nm.SegmentSettings(channel="gfp")).summary["count"].tolist()
        == [9] * 3
    )


def test_two_channels_keep_their_order_as_files_are_added(folder, spots):
    recipe = nm.Recipe(nm.SegmentSettings(), nm.ColocalizeSettings(draws=19))
    for _ in two_orders(folder, spots):
        run = nm.run_batch(folder, "out", recipe)
    assert [(record.channel, record.count) for record in run.images] == [("DAPI", 3)] * 3


def test_the_files_of_a_field_are_calibrated_apart_or_taken_as_one(folder, spots):
    for seed, name in enumerate(["ctrl_m1_1", "ctrl_m2_1", "ko_m3_1", "ko_m4_1"]):
        tifffile.imwrite(folder / f"{name}_pre.tif", spots(8, 900, seed))
        tifffile.imwrite(folder / f"{name}_post.tif", spots(4, 90, seed + 9))
    pattern = "{group}_{animal}_{field}_{channel}"
    each = nm.run_batch(folder, "each", names=pattern)
    assert each.summary.groupby("channel")["count"].sum().to_dict() == {"post": 16, "pre": 32}
    assert (sorted(c.channel for c in each.calibration), each.cautions) == (["post", "pre"], [])
    assert main(f"segment in -o one --names {pattern} --channel post --control CTRL".split()) == 0
    one = nm.open_results("one")
    assert one.summary[["group", "replicate", "file"]].iloc[2].tolist() == [
        "ko",
        "m3",
        "ko_m3_1_post.tif",
    ]
    assert (one.objects["mean_intensity_pre"] > one.objects["mean_intensity"]).all()
    assert one.review.control == "ctrl"
    assert main(["colocalize", "in", "-o", "both", "--draws", "19"]) == 0
    assert [record.count for record in nm.open_results("both").images] == [8] * 4
    assert main(["segment", "in", "-o", "x", "--control", "wt"]) == 2


def test_regrouping_and_excluding_recompute_nothing(experiment, tmp_path, fixed):
    out = nm.run_batch(experiment, tmp_path / "out", fixed).out
    rows = ["file,group", "ctrl/cell1,x", "ctrl/cell2,y", "ko/cell1,x", "ko/cell2,y"]
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    run = nm.run_batch(experiment, out, fixed, names=tmp_path / "sheet.csv")
    run.review.excluding({"ko/cell1": "out of focus"}).save(out)
    refresh(out)
    objects = pd.read_csv(out / "objects.csv", keep_default_na=False)
    assert (run.reused, "".join(objects["group"])) == (4, "xxyyyxxxxx")
    assert objects["excluded"].tolist() == [""] * 5 + ["out of focus"] * 5
    later = nm.run_batch(experiment, out, fixed).summary
    assert ("".join(later["group"]), later["excluded"][2]) == ("xyxy", "out of focus")


def test_an_edited_table_of_files_is_remembered_and_takes_in_new_ones(
    experiment, tmp_path, fixed, save
):
    design = Design({"ctrl/cell1.tif": Sample("x"), "ko/cell1.tif": Sample("y")})
    out = nm.run_batch(experiment, tmp_path / "out", fixed, names=design).out
    save(experiment / "ko/cell3.tif", 1)
    assert nm.run_batch(experiment, out, fixed).summary["group"].tolist() == ["x", "y", "ko"]


def test_cells_named_after_the_field_serve_each_of_its_stains(folder, nuclei):
    labels, _, foci = nuclei
    for field in ("a1", "a2"):
        for name, pixels in {"_GFP": foci, "_RFP": foci, ".nuclei": labels}.items():
            tifffile.imwrite(folder / f"{field}{name}.tif", pixels)
    cells = ["--cells-from", "{name}.nuclei.tif"]
    assert main(["segment", "in", "-o", "out", *cells]) == 0
    run = nm.open_results("out")
    assert run.cells["count"].tolist() == [0, 1, 2, 3] * 4
    assert run.passed_over == ["a1.nuclei.tif", "a2.nuclei.tif"]
    assert main(["rank", "in", "-o", "ranked", "--channel", "GFP", *cells]) == 0


def test_a_field_that_lacks_a_file_or_does_not_fit_is_listed(folder, nuclei):
    _, dapi, foci = nuclei
    files = {"a1_DAPI": dapi, "a1_GFP": foci, "a2_GFP": foci, "a3_DAPI": dapi[:99], "a3_GFP": foci}
    for name, pixels in files.items():
        tifffile.imwrite(folder / f"{name}.tif", pixels)
    run = nm.run_batch(folder, "out", nm.SegmentSettings(cells_from="dapi"))
    assert [record.count for record in run.images] == [6, None, None]
    assert "no DAPI file" in run.failed[0].problem
    assert "must fit each other" in run.failed[1].problem
