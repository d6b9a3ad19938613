import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_moran as nm
from napari_moran.backend.progress import Cancelled
from napari_moran.batch.collection import Collection, Source, file_sources
from napari_moran.batch.ranking import EXPORTS, rank_files
from napari_moran.samples.tirf import tirf_cell

COUNTS = {"few/a.tif": 12, "few/$b^$.tif": 13, "many/c.tif": 36, "many/d.tif": 38}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for seed, (name, count) in enumerate(COUNTS.items()):
        (folder / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(
            folder / name, tirf_cell(seed, size=192, clusters=count, specks=0).image.data
        )
    tifffile.imwrite(folder / "few/blank.tif", np.ones((64, 64), np.uint8))
    (folder / "many/broken.tif").write_text("not an image")
    return folder


def test_a_folder_is_ranked_as_python_ranks_it_and_all_is_written(folder, tmp_path):
    ratings, out = tmp_path / "ratings.csv", tmp_path / "out"
    ratings.write_text("first,second,rating\nc,d,9\na,c,3\na,d,2\n")
    run = rank_files(folder, out, nm.SimilaritySettings(), query="c", ratings=ratings)
    assert list(run.unreadable) == ["many/broken.tif"]
    assert {path.name for path in out.iterdir()} == {*EXPORTS.values(), "settings.json"}
    expected = nm.similarity([nm.read_image(folder / name) for name in COUNTS]).rank(2)
    ranking = pd.read_csv(out / "ranking.csv")
    assert list(ranking["name"][[0, 3]]) == ["many/d.tif", "few/blank.tif"]
    assert list(ranking["profile"][:3]) == pytest.approx(list(expected["profile"]))
    assert ranking["expected_rating"][0] == pytest.approx(9, abs=1)
    assert pd.read_csv(out / "cells.csv")["note"].iloc[-1].startswith("Not read: broken.tif")
    assert pd.read_csv(out / "groups.csv")["fields"][0] == 4
    assert pd.read_csv(out / "matrix.csv", index_col=0).shape == (4, 4)

    with pytest.raises(nm.InputError, match="another run"):
        rank_files(folder / "many", out, nm.SimilaritySettings())
    rank_files(folder / "many", out, nm.SimilaritySettings(), overwrite=True)
    assert not (out / "correlations.csv").exists()


def test_each_image_is_analysed_once_even_across_a_cancel_and_other_features(folder):
    reads = []

    def source(name):
        return Source(name, "", lambda: reads.append(name) or nm.read_image(folder / name), name)

    def cancel_third(done, total):
        if done == 2:
            raise Cancelled

    collection, sources = Collection(), [source(name) for name in COUNTS]
    with pytest.raises(Cancelled):
        collection.rank(sources, nm.SimilaritySettings(), cancel_third)
    collection.rank(sources, nm.SimilaritySettings())
    other = {"method": "published", "features": "area-extent", "step": "4c", "per_cell": True}
    collection.rank(sources, nm.SimilaritySettings(**other))
    assert reads == 3 * list(COUNTS)  # for its header, the calibration and its clusters


def test_with_too_few_readable_files_the_cause_is_given(folder):
    with pytest.raises(nm.InputError, match=r"Fewer than two.*broken\.tif"):
        Collection().rank(file_sources(folder, "BROKEN"), nm.SimilaritySettings())
