import numpy as np
import pytest
import tifffile

import napari_moran as nm
from napari_moran.batch.experiment import Experiment, Measure

pytestmark = pytest.mark.usefixtures("in_process")


def test_channels_in_files_of_their_own_are_compared_apart(tmp_path, save, fixed):
    counts = {"wt_1_pre": 3, "wt_1_post": 6, "wt_2_pre": 3, "wt_2_post": 6}
    counts |= {"ko_1_pre": 6, "ko_1_post": 3, "ko_2_pre": 6, "ko_2_post": 3}
    for name, count in counts.items():
        save(tmp_path / "images" / f"{name}.tif", count)
    experiment = Experiment(nm.run_batch(tmp_path / "images", tmp_path / "out", fixed))
    ratios = {m.channel: experiment.compare(m).table["ratio"][1] for m in experiment.main}
    assert ratios == pytest.approx({"pre": 2, "post": 0.5})
    assert len(experiment.compare(Measure("objects", "area_px", "post")).values) == 18
    assert "post: Objects per image, ko against wt: ratio 0.500" in experiment.findings()[0]


def test_cells_that_the_border_cuts_are_not_compared(tmp_path, save, fixed):
    cells = np.zeros((128, 128), np.uint8)
    cells[5:60, 5:35], cells[:60, 38:] = 1, 2
    for group, count in (("wt", 4), ("ko", 8)):
        save(tmp_path / "images" / group / "a.tif", count)
    tifffile.imwrite(tmp_path / "cells.tif", cells)
    recipe = nm.Recipe(fixed, cells=str(tmp_path / "cells.tif"))
    experiment = Experiment(nm.run_batch(tmp_path / "images", tmp_path / "out", recipe))
    assert experiment.compare(Measure("cells", "count")).table["mean"].tolist() == [1, 2]
    assert experiment.compare(experiment.main[0]).table["mean"].tolist() == [1, 2]


def test_each_step_of_the_threshold_plot_is_what_a_run_at_that_sensitivity_gives(tmp_path):
    from napari_moran.samples.puncta import puncta

    for seed, name in enumerate(["wt_1", "wt_2", "ko_1", "ko_2"]):
        pixels = puncta(seed, size=160, count=20 + 5 * seed).image.data
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    usual, strict = (
        Experiment(nm.run_batch(tmp_path, tmp_path / str(at), nm.SegmentSettings(sensitivity=at)))
        for at in (0, -0.5)
    )
    steps = usual.dependence(usual.main[0]).table.set_index("sensitivity")
    assert list(steps.index) == [-1, -0.5, 0, 0.5, 1]
    wanted = strict.compare(strict.main[0]).table.iloc[1]
    assert steps.loc[-0.5, "mean"] == wanted["mean"] != steps.loc[0, "mean"]
    assert steps.loc[-0.5, "ratio"] == wanted["ratio"]
