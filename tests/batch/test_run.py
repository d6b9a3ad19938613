import json
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.settings import save_settings

pytestmark = pytest.mark.usefixtures("in_process")


def table(out, name):
    return pd.read_csv(out / f"{name}.csv", keep_default_na=False)


def test_every_image_has_its_row_labels_and_rois(experiment, tmp_path, fixed):
    out = nm.run_batch(experiment, tmp_path / "out", fixed).out
    summary = table(out, "summary")
    assert summary[["group", "file", "series", "region", "count"]].to_numpy().tolist() == [
        ["ctrl", "ctrl/cell1.tif", 0, "all", 2],
        ["ctrl", "ctrl/cell2.tif", 0, "all", 3],
        ["ko", "ko/cell1.tif", 0, "all", 5],
        ["ko", "ko/cell2.tif", 0, "all", 0],
    ]
    assert summary["density_per_um2"].tolist() == [n / 64**2 for n in (2, 3, 5, 0)]
    image = nm.read_image(experiment / "ko/cell1.tif")
    alone = nm.segment(image, settings=fixed)
    rows = table(out, "objects").query("file == 'ko/cell1.tif'").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[alone.table.columns], alone.table, rtol=1e-12)
    labels = nm.read_image(out / "ko/cell1.labels.tif")
    assert np.array_equal(labels.data, alone.labels)
    assert labels.spacing_um["X"] == 0.5
    assert np.array_equal(
        nm.read_annotation(out / "ko/cell1.RoiSet.zip", image).labels, alone.labels
    )


def test_settings_hold_what_was_chosen_for_each_image_and_repeat_the_run(experiment, tmp_path):
    out = nm.run_batch(experiment, tmp_path / "out").out
    stored = json.loads((out / "settings.json").read_text("utf-8"))
    assert stored["versions"]["napari-moran"] == nm.__version__
    assert stored["settings"]["segment"]["order"] is None
    alone = nm.segment(
        nm.read_image(experiment / "ko/cell1.tif"), **stored["calibration"][0]["values"]
    )
    used = stored["images"]["ko/cell1"]["settings"]["segment"]
    assert used == {"analysis": "segment"} | alone.settings.as_dict()
    again = nm.run_batch(experiment, tmp_path / "again", out / "settings.json").out
    assert (again / "objects.csv").read_bytes() == (out / "objects.csv").read_bytes()


def test_a_bad_file_is_listed_and_the_rest_are_done(experiment, tmp_path, fixed):
    whole = (experiment / "ko/cell1.tif").read_bytes()
    (experiment / "cut.tif").write_bytes(whole[: len(whole) // 2])
    (experiment / "text.tif").write_text("no image")
    result = nm.run_batch(experiment, tmp_path / "out", fixed)
    assert [record.name for record in result.failed] == ["cut", "text"]
    summary = table(result.out, "summary").set_index("file")
    assert "is not the TIFF file" in summary.loc["text.tif", "problem"]
    assert summary["count"].tolist() == ["", "", "2", "3", "5", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_odd_and_colliding_names(tmp_path, save, fixed):
    names = ["=1+1.tif", "a [1] (b).tif", "細胞 é.tif", 'x,"y"\n.tif', "n" * 250 + ".tif"]
    names += ["caf\udce9.tif", "same.tif", "same.tiff", "SAME.tif", "same.tif.cells.tif"]
    for count, name in enumerate(names, 1):
        save(tmp_path / "in" / name, count)
    result = nm.run_batch(tmp_path / "in", tmp_path / "out", fixed)
    assert not result.failed
    files = [record.files[0] for record in result.images]
    assert len({file.casefold() for file in files}) == len(names)
    assert sorted(tifffile.imread(result.out / file).max() for file in files) == [*range(1, 11)]
    counts = table(result.out, "summary").set_index("file")["count"]
    assert counts[["'=1+1.tif", *names[1:5]]].tolist() == [1, 2, 3, 4, 5]


def test_every_scene_is_analysed_and_named(tmp_path, squares, fixed):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as file:
        for name, count in (("A/1", 1), ("B2", 4)):
            file.write(squares(count)[0], metadata={"Name": name})
    out = nm.run_batch(tmp_path / "plate.ome.tif", tmp_path / "out", fixed).out
    rows = table(out, "summary")[["series", "scene", "count"]].to_numpy().tolist()
    assert rows == [[0, "A/1", 1], [1, "B2", 4]]
    assert tifffile.imread(out / "plate - A_1.labels.tif").max() == 1


def test_a_multi_file_set_counts_once_and_is_redone_if_a_part_changes(tmp_path, squares, fixed):
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1"><UUID FileName="t{t}.ome.tif">'
        f"urn:uuid:{t}</UUID></TiffData>"
        for t in (0, 1)
    )

    def write(t, count):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels ID="Pixels:0" Type="uint16" '
            'DimensionOrder="XYZCT" SizeX="128" SizeY="128" SizeZ="1" SizeC="1" SizeT="2">'
            f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        path = tmp_path / f"t{t}.ome.tif"
        tifffile.imwrite(path, squares(count)[0], description=xml, metadata=None)

    write(0, 1)
    for count in (2, 3):
        write(1, count)
        result = nm.run_batch(tmp_path, tmp_path / "out", fixed)
        assert table(result.out, "summary")[["t", "count"]].to_numpy().tolist() == [
            [0, 1],
            [1, count],
        ]


def test_tables_of_planes_and_volumes_share_one_file(tmp_path, save, squares, fixed):
    save(tmp_path / "in/a.tif", 2)
    volume = np.stack([squares(3, seed)[0] for seed in range(6)])
    tifffile.imwrite(tmp_path / "in/b.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    out = nm.run_batch(tmp_path / "in", tmp_path / "out", fixed).out
    objects = pd.read_csv(out / "objects.csv")
    assert objects["area_um2"].notna().tolist() == [True] * 2 + [False] * 3
    assert objects["volume_px"].tolist()[2:] == pytest.approx([600] * 3, rel=0.2)


def test_each_region_has_a_row_even_if_empty(tmp_path, save, fixed):
    save(tmp_path / "in/a.tif", 3)
    save(tmp_path / "in/b.tif", 3)
    regions = np.zeros((128, 128), np.uint8)
    regions[:64, :64], regions[:64, 64:], regions[100:] = 1, 2, 7
    tifffile.imwrite(tmp_path / "in/a-area.tif", regions)
    recipe = nm.Recipe(fixed, region="{name}-area.tif")
    result = nm.run_batch(tmp_path / "in", tmp_path / "out", recipe)
    rows = table(result.out, "summary")[["region", "count", "analysed_area_px"]]
    assert rows.to_numpy().tolist()[:3] == [
        ["1", "2", "4096"],
        ["2", "1", "4096"],
        ["7", "0", "3584"],
    ]
    assert [record.name for record in result.images] == ["a", "b"]
    assert "b-area.tif" in result.failed[0].problem


def test_more_objects_than_16_bits_hold(tmp_path):
    pixels = np.tile(np.pad(np.full((3, 3), 200, np.uint8), ((0, 2), (0, 2))), (257, 257))
    tifffile.imwrite(tmp_path / "many.tif", pixels)
    settings = nm.SegmentSettings(method="published", order=1)
    result = nm.run_batch(tmp_path / "many.tif", tmp_path / "out", settings)
    assert result.images[0].count == 257**2
    assert len(np.unique(tifffile.imread(result.out / "many.labels.tif"))) == 257**2 + 1


def test_detection_also_writes_cells(tmp_path):
    from napari_moran.samples.tirf import tirf_cell

    pixels = tirf_cell(0, size=256, clusters=40).image.data
    tifffile.imwrite(tmp_path / "cell.tif", pixels)
    out = nm.run_batch(tmp_path / "cell.tif", tmp_path / "out", nm.DetectSettings()).out
    alone = nm.detect_clusters(pixels)
    assert table(out, "cells")["count"].tolist() == alone.summary["count"].tolist()
    assert np.array_equal(tifffile.imread(out / "cell.cells.labels.tif"), alone.cells)
    assert table(out, "summary")["analysed_area_px"].item() == np.count_nonzero(alone.cells)


def test_comparison_finds_the_annotation_beside_each_image(tmp_path, save, squares, fixed):
    for name in "abcd":
        save(tmp_path / f"{name}.tif", 3)
    tifffile.imwrite(tmp_path / "a.mask.tif", squares(4)[1])
    (tmp_path / "b.points.csv").write_text("y,x\n18.5,18.5\n")
    for name in ("c_mask.tif", "c.mask.tif"):
        tifffile.imwrite(tmp_path / name, squares(3)[1])
    nm.run_batch(tmp_path / "d.tif", tmp_path, fixed)  # its labels and ROIs are no annotation
    recipe = nm.Recipe(fixed, nm.CompareSettings())
    result = nm.run_batch(tmp_path, tmp_path / "out", recipe)
    scores = table(result.out, "summary")[["tp", "fp", "fn"]].to_numpy().tolist()
    assert scores[:2] == [["3", "0", "1"], ["1", "2", "0"]]
    assert "c.mask.tif and c_mask.tif" in result.failed[0].problem
    assert "no annotation" in result.failed[1].problem
    outcomes = table(result.out, "objects")["outcome"].tolist()
    assert outcomes == ["hit"] * 4 + ["false alarm"] * 2


def test_several_observers_vote(tmp_path, save, squares, fixed):
    save(tmp_path / "a.tif", 3)
    for observer, count in enumerate((1, 2, 6)):
        tifffile.imwrite(tmp_path / f"a_by{observer}.tif", squares(count)[1])
    recipe = nm.Recipe(fixed, nm.CompareSettings(), annotation="{name}_by*.tif")
    out = nm.run_batch(tmp_path, tmp_path / "out", recipe).out
    assert table(out, "summary")[["tp", "fp", "fn"]].to_numpy().tolist() == [[2, 1, 0]]


def test_colocalization_is_the_same_from_channels_and_from_paired_files(tmp_path, squares, fixed):
    first, second = squares(8)[0], squares(2, seed=1)[0]
    (tmp_path / "pairs").mkdir()
    for name, pixels in (("a_pre", first), ("a_post", second), ("b_pre", first)):
        tifffile.imwrite(tmp_path / f"pairs/{name}.tif", pixels)
    both = np.stack([first, second])
    tifffile.imwrite(tmp_path / "a.tif", both, imagej=True, metadata={"axes": "CYX"})
    relation = nm.ColocalizeSettings(draws=99)
    one = nm.run_batch(tmp_path / "a.tif", tmp_path / "one", nm.Recipe(fixed, relation))
    recipe = nm.Recipe(fixed, relation, pair=("_pre", "_post"))
    two = nm.run_batch(tmp_path / "pairs", tmp_path / "two", recipe)
    assert "no partner" in two.failed[0].problem
    alone = nm.colocalize(*(nm.segment(c, settings=fixed) for c in both), settings=relation)
    for out in (one.out, two.out):
        row = pd.read_csv(out / "summary.csv").iloc[0]
        assert (row["first_fraction"], row["second_fraction"]) == (0.25, 1)
        assert row["first_p"] == pytest.approx(alone.p)
        assert tifffile.imread(out / "a.second.labels.tif").max() == 2
    assert table(one.out, "objects")["channel"].tolist() == [0] * 8 + [1] * 2


def test_a_channel_is_not_colocalized_with_itself(tmp_path, squares, fixed):
    both = np.stack([squares(2)[0]] * 2)
    tifffile.imwrite(tmp_path / "a.tif", both, imagej=True, metadata={"axes": "CYX"})
    recipe = nm.Recipe(fixed.replace(channel="1"), nm.ColocalizeSettings())
    assert "same channel" in nm.run_batch(tmp_path, tmp_path / "out", recipe).failed[0].problem


@pytest.mark.parametrize("settings", [nm.SegmentSettings(), nm.DetectSettings(outline_cells=False)])
@pytest.mark.parametrize("missing", [0, np.nan])
def test_density_leaves_out_padding_and_nans(tmp_path, squares, settings, missing):
    pixels = np.pad(squares(6)[0].astype(np.float32), (0, 40), constant_values=missing)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    nm.run_batch(tmp_path / "a.tif", tmp_path / "out", settings)
    assert table(tmp_path / "out", "summary")["analysed_area_px"].tolist() == [128**2]
    if settings.analysis == "detect":
        assert table(tmp_path / "out", "cells")["area_px"].tolist() == [128**2]


def test_a_recipe_is_a_list_of_steps(tmp_path, fixed):
    steps = nm.DetectSettings(keep="area_px>3"), nm.CompareSettings(), nm.TrackSettings()
    recipe = nm.Recipe(*steps, annotation="{name}.zip")
    save_settings(tmp_path / "recipe.json", recipe.roles, files=recipe.files)
    assert nm.Recipe.load(tmp_path / "recipe.json") == recipe
    assert (recipe.steps, recipe.analysis) == (steps, "track")
    assert nm.Recipe(finder=fixed, relation=steps[1]).steps == (fixed, steps[1])
    with pytest.raises(nm.InputError, match="at most one each"):
        nm.Recipe(fixed, fixed)


@pytest.mark.parametrize(
    ("timing", "main"),
    [({"finterval": 0.1}, "diffusion_um2_per_s"), ({}, "diffusion_px2_per_frame")],
)
def test_a_movie_s_main_result_is_in_the_units_that_are_known(tmp_path, spots, timing, main):
    movie = np.stack([spots(8, seed=seed) for seed in range(8)])
    metadata = {"axes": "TYX", "unit": "um", **timing}
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, resolution=(10, 10), metadata=metadata)
    recipe = nm.Recipe(nm.DetectSettings(), nm.TrackSettings())
    run = nm.run_batch(tmp_path / "a.tif", tmp_path / "out", recipe)
    assert (run.main, len(run.table("tracks"))) == (main, 8)
