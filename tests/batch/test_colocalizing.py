"""Colocalization over a folder: one alignment, a control for bleed-through, rows by cell."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage as ndi

import napari_moran as nm

SIDE = 160


def light(places, height):
    plane = np.zeros((SIDE, SIDE))
    plane[tuple(np.asarray(places).T)] = height
    return 14 * ndi.gaussian_filter(plane, 1.5)


def save(path, rng, *planes):
    path.parent.mkdir(exist_ok=True)
    names = ["GFP", "RFP", "DAPI"][: len(planes)]
    pixels = rng.poisson(100 + np.array(planes)).astype(np.uint16)
    tifffile.imwrite(path, pixels, ome=True, metadata={"axes": "CYX", "Channel": {"Name": names}})


def run(tmp_path, out, settings=None, finder=None, **files):
    relation = nm.ColocalizeSettings(draws=19, **settings or {})
    recipe = nm.Recipe(finder or nm.SegmentSettings(), relation, **files)
    return nm.run_batch(tmp_path / "in", tmp_path / out, recipe, workers=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_shift_that_no_image_shows_alone_is_said_first_and_removed(tmp_path, rng):
    for number in range(6):
        places = np.array([[30, 30], [30, 120], [120, 30], [120, 120]]) + rng.integers(
            -9, 9, (4, 2)
        )
        moved = np.add(places, (7, -6))
        save(tmp_path / f"in/{number}.ome.tif", rng, light(places, 300), light(moved, 300))
    before = run(tmp_path, "before")
    assert "RFP is shifted by y +7.0, x -6.0 px against GFP" in before.cautions[0]
    assert before.summary.shift_y_px.isna().all()
    after = run(tmp_path, "after", {"correct_shift": True})
    assert list(after.summary.pairs) == [4] * 6
    assert not any("shifted" in text for text in after.cautions)


def test_bleed_through_is_said_and_a_control_removes_it(tmp_path, rng):
    for name in ("in/a", "in/b", "control"):
        bright, dim = (light(rng.integers(SIDE, size=(30, 2)), height) for height in (2000, 200))
        save(tmp_path / f"{name}.ome.tif", rng, bright, dim * (name != "control") + 0.05 * bright)
    before = run(tmp_path, "before")
    assert "bleed-through" in before.cautions[0]
    assert (before.summary.fraction_GFP > 0.9).all()
    after = run(tmp_path, "after", single_stain=str(tmp_path / "control.ome.tif"))
    assert (after.summary.fraction_GFP < 0.25).all()
    assert not any("bleed" in text for text in after.cautions)


def test_each_nucleus_has_a_row(tmp_path, rng):
    nuclei = sum(np.hypot(*np.ogrid[-80:80, -x : SIDE - x]) < 28 for x in (40, 120))
    left = np.array([[70, 30], [90, 30], [80, 52]])
    first, second = (light([*left, other], 300) for other in ([70, 110], [90, 130]))
    save(tmp_path / "in/a.ome.tif", rng, first, second, ndi.gaussian_filter(200.0 * nuclei, 1))
    results = run(tmp_path, "out", finder=nm.SegmentSettings(cells_from="DAPI"))
    assert sorted(results.cells.pairs) == [0, 3]
    assert sorted(results.cells.count_RFP) == [1, 3]
    assert set(results.objects.channel) == {"GFP", "RFP"}
    assert "Pairs per image" in results.records[0].figures


def test_the_methods_state_the_rule_and_what_was_corrected(tmp_path):
    rng = np.random.default_rng(0)
    places = rng.integers(10, SIDE - 10, (2, 30, 2))
    save(tmp_path / "in/a.ome.tif", rng, *(light(each, 400) for each in places))
    asked = {"within_px": 2.0, "shift_x": 1.5, "bleed_into_second_percent": 2.0}
    report = (run(tmp_path, "out", asked).out / "report.html").read_text("utf-8")
    assert "GFP was associated with those of RFP, and the reverse, if it lay within 2 px" in report
    assert "Bleed-through of 2% from GFP was subtracted from RFP." in report
    assert "The misalignment of RFP (shift in x 1.5 px) was corrected." in report
