"""What napari-moran 0.1.0 saved.

released/0.1.0.zip has crops of the project's samples, and the settings files and result folders
that this version wrote for them, less the reports and figures. Its paths begin with /experiment.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.backend.finding.find import find_with
from napari_moran.batch.correcting import save_correction
from napari_moran.batch.finishing import refresh
from napari_moran.io.results.folder import stamp
from napari_moran.io.settings import load_settings

pytestmark = pytest.mark.usefixtures("in_process")
RELEASED = Path(__file__).parent / "released"
IMAGES = {"segment": "puncta", "detect": "cells", "compare": "puncta", "colocalize": "synapses"}


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(RELEASED / "0.1.0.zip", tmp_path)
    return tmp_path


def as_finished(old):
    """Give the records the dates that the images got on unpacking."""
    for path in (old / "segment/.napari-moran").glob("*.record.json"):
        record = pd.read_json(path, typ="series")
        now = stamp([old / "puncta" / record["used"]["file"]]) + stamp([])
        path.write_text(path.read_text().replace(record["stamp"], now))


@pytest.mark.parametrize("analysis", IMAGES)
def test_a_result_folder_opens_whole(old, contents, analysis):
    before, results = contents(old), nm.open_results(old / analysis)
    assert (results.recipe.analysis, results.images_root) == (analysis, old / IMAGES[analysis])
    assert all(Path(path).exists() for record in results.images for path in record.paths)
    assert sorted(results.tables) == sorted(p.stem for p in (old / analysis).glob("*.csv"))
    for name in results.tables:
        written = pd.read_csv(old / analysis / f"{name}.csv").dropna(axis=1, how="all")
        opened = results.table(name)[[*written]]
        pd.testing.assert_frame_equal(opened.where(opened != ""), written, check_dtype=False)
    assert contents(old) == before
    counts = results.summary.filter(regex="count$")
    pd.testing.assert_frame_equal(refresh(old / analysis).summary[[*counts]], counts)
    assert len(nm.open_results(old / analysis).images) == len(results.images)
    assert (old / analysis / "report.html").exists()


@pytest.mark.parametrize(
    ("name", "images", "count", "within"),
    [
        ("moran-published", "puncta", 28, 0),
        ("tirf-published", "cells", 6, 0),
        ("refined", "puncta", 8, 1),
        ("adaptive", "cells", 12, 2),
    ],
)
def test_fixed_settings_find_about_the_same_objects(old, name, images, count, within):
    settings = nm.Recipe.load(old / f"settings/{name}.json").finder
    found = find_with(settings, nm.read_image(old / images / "ctrl/a.tif"))
    assert len(found.table) == pytest.approx(count, abs=within)


def test_every_settings_file_loads(old):
    assert nm.Recipe.load(old / "settings/colocalize.json").second == nm.DetectSettings()
    assert nm.Recipe.load(old / "settings/compare.json").relation == nm.CompareSettings()
    assert (
        load_settings(old / "rank/settings.json", nm.SimilaritySettings) == nm.SimilaritySettings()
    )
    for analysis in IMAGES:
        assert nm.Recipe.load(old / analysis / "settings.json").analysis == analysis


def test_a_rerun_reuses_old_results_and_measures_changed_labels(old):
    as_finished(old)
    assert nm.run_batch(old / "puncta", old / "segment").reused == 2
    labels = tifffile.imread(path := old / "segment/ctrl/a.labels.tif")
    tifffile.imwrite(path, labels * (labels > 2))
    assert [record.count for record in nm.run_batch(old / "puncta", old / "segment").done] == [6, 8]
    assert save_correction(old / "segment", "ctrl/a", labels * (labels > 3)).done[0].count == 5


def test_old_results_are_never_mixed_with_new_ones(old):
    as_finished(old)
    shutil.copy(old / "puncta/ctrl/a.tif", old / "puncta/ctrl/c.tif")
    run = nm.run_batch(old / "puncta", old / "segment")
    assert (run.reused, len(run.done), run.kept) == (0, 3, ["results of 0.1.0"])
    assert len(nm.open_results(old / "segment/results of 0.1.0").objects) == 16


def test_a_ranking_s_tables_open(old):
    results = nm.open_results(old / "rank")
    assert results.tables == ["cells", "matrix", "ranking"]
    assert results.table("ranking")["name"].tolist() == ["treated/b.tif"]
    assert "ranking" in repr(results)
