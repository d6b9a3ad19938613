"""Chunks against the analysis in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr

import napari_moran as nm
from napari_moran.backend.chunks import limits
from napari_moran.backend.progress import Cancelled
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta

PUBLISHED = nm.SegmentSettings(method="published", order=3, min_size=6)


def assert_same(chunked, whole, rtol=1e-6, widest=np.inf):
    """Both hold the same objects with the same measurements, under whatever numbers."""
    labels = np.asarray(chunked.labels)
    theirs = np.zeros(len(chunked.table) + 1, int)
    theirs[labels] = whole.labels
    assert len(chunked.table) == len(whole.table) > 0
    assert np.array_equal(theirs[labels], whole.labels)
    assert np.array_equal(labels > 0, whole.labels > 0)
    wanted = whole.table.iloc[theirs[1:] - 1].reset_index(drop=True).drop(columns="label")
    # An object wider than the overlap takes its background from one chunk.
    around = ["background", "contrast", "corrected_intensity", "snr"]
    wide = np.maximum(wanted.x_max - wanted.x_min, wanted.y_max - wanted.y_min) > widest
    wanted.loc[wide, around] = chunked.table.loc[wide, around]
    pd.testing.assert_frame_equal(chunked.table.drop(columns="label"), wanted, rtol=rtol)


def test_published_with_a_region_and_an_object_across_all_chunks(tmp_path):
    image = puncta(size=400).image
    pixels = np.array(image.data)
    pixels[10:390, 200:210] = pixels[10:20, 20:380] = pixels.max()
    regions = np.ones(pixels.shape, np.uint8)
    regions[230:], regions[250:, :140] = 2, 0
    image = replace(image, data=pixels)
    chunked = nm.analyse_in_chunks(
        image, tmp_path / "a.zarr", PUBLISHED, region=regions, chunk_pixels=80**2
    )
    assert_same(chunked, nm.segment(image, region=regions, settings=chunked.settings), widest=64)
    assert not chunked.warnings


def test_published_in_3d(tmp_path):
    image = nuclei().image
    chunked = nm.analyse_in_chunks(image, tmp_path / "a.zarr", PUBLISHED, chunk_pixels=32**3)
    assert_same(chunked, nm.segment(image, settings=chunked.settings))


@pytest.mark.parametrize("chunk_pixels", [None, 64**2])
@pytest.mark.parametrize("stack", ["auto", "max"])
def test_a_movie(tmp_path, squares, chunk_pixels, stack):
    movie = nm.Image(np.stack([squares(count)[0] for count in (3, 0, 9)]), "TYX")
    settings = PUBLISHED.replace(stack=stack)
    chunked = nm.analyse_in_chunks(movie, tmp_path / "a.zarr", settings, chunk_pixels=chunk_pixels)
    whole = nm.segment(movie, settings=chunked.settings)
    assert_same(chunked, whole)
    pd.testing.assert_frame_equal(chunked.levels, whole.levels, rtol=0.01)


@pytest.mark.parametrize("split", [False, True])
def test_refined_on_a_stitched_image(tmp_path, monkeypatch, split):
    monkeypatch.setattr(limits, "SAMPLE_PIXELS", 512**2)
    pixels = np.array(puncta(1, size=1024, count=600).image.data)
    pixels[:300, :400] = 0
    settings = nm.SegmentSettings(split=split, min_size=9)
    chunked = nm.analyse_in_chunks(pixels, tmp_path / "a.zarr", settings, chunk_pixels=700**2)
    assert chunked.levels.padded[0]
    assert_same(chunked, nm.segment(pixels, settings=chunked.settings), rtol=1e-3)
    assert len(chunked.table) == pytest.approx(
        len(nm.segment(pixels, settings=settings).table), 0.05
    )


def test_false_objects_are_limited_for_the_whole_image(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_PIXELS", 256**2)
    noise, settings = (
        np.random.default_rng(0).normal(size=(1024, 1024)),
        nm.SegmentSettings(order=1),
    )
    chunked = nm.analyse_in_chunks(noise, tmp_path / "a.zarr", settings, chunk_pixels=700**2)
    whole = nm.segment(noise, settings=settings)
    assert chunked.settings.threshold == pytest.approx(whole.settings.threshold, abs=0.05)


def test_detection(tmp_path):
    image = puncta(size=768, count=400).image
    settings = nm.DetectSettings(outline_cells=False)
    chunked = nm.analyse_in_chunks(image, tmp_path / "a.zarr", settings, chunk_pixels=512**2)
    assert_same(chunked, nm.detect_clusters(image, settings=chunked.settings), rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (PUBLISHED.replace(permutations=99), "exact test"),
        (nm.DetectSettings(outline_cells=True), "--no-outline-cells"),
        (nm.DetectSettings(method="published"), "adaptive"),
    ],
)
def test_what_needs_the_whole_image_says_so(tmp_path, settings, advice):
    with pytest.raises(nm.InputError, match=advice):
        nm.analyse_in_chunks(np.zeros((64, 64)), tmp_path / "a.zarr", settings)


def test_density_leaves_out_missing_pixels_and_the_result_ranks(tmp_path):
    images = [puncta(seed, size=384).image.data.astype("f4") for seed in range(2)]
    for image in images:
        image[:, 200:] = np.nan
    results = [
        nm.analyse_in_chunks(
            image, tmp_path / f"{at}.zarr", nm.DetectSettings(), chunk_pixels=200**2
        )
        for at, image in enumerate(images)
    ]
    assert results[0].summary.area_px.tolist() == [384 * 200]
    assert nm.similarity(results).matrix[0, 1] > 0.8


def test_the_keep_rule_and_other_channels(tmp_path):
    pixels = np.stack([puncta(seed, size=256).image.data for seed in range(2)])
    image, settings = nm.Image(pixels, "CYX"), PUBLISHED.replace(channel="0", keep="area_px>60")
    chunked = nm.analyse_in_chunks(image, tmp_path / "a.zarr", settings, chunk_pixels=100**2)
    whole = nm.segment(image, settings=settings)
    assert np.array_equal(nm.read_image(tmp_path / "a.zarr").data > 0, whole.labels > 0)
    assert len(chunked.left_out.table) == len(whole.left_out.table) > 0
    for name in ("mean_intensity_1", "nearest_px"):
        np.testing.assert_allclose(sorted(chunked.table[name]), sorted(whole.table[name]))


def test_a_flat_image_and_a_cancelled_run(tmp_path):
    flat = np.ones((128, 128), np.uint8)
    assert nm.analyse_in_chunks(flat, tmp_path / "a.zarr", chunk_pixels=64**2).table.empty

    def cancel(done, total):
        if done > total / 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        nm.analyse_in_chunks(
            flat, tmp_path / "b.zarr", PUBLISHED, chunk_pixels=64**2, progress=cancel
        )
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


def test_a_batch_turns_to_chunks_by_itself(tmp_path, squares, fixed, monkeypatch):
    pixels = np.tile(squares(5)[0], (3, 33))
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    in_memory = nm.run_batch(tmp_path / "a.tif", tmp_path / "memory", fixed).out
    monkeypatch.setattr(limits, "LARGEST_FRAME", 1_000_000)
    monkeypatch.setattr(limits, "CHUNK_PIXELS", 500_000)
    result = nm.run_batch(tmp_path / "a.tif", tmp_path / "out", fixed)
    assert result.images[0].files == ["a.labels.zarr"]
    summaries = [pd.read_csv(out / "summary.csv") for out in (in_memory, result.out)]
    pd.testing.assert_frame_equal(*summaries)
    labels = nm.read_image(result.out / "a.labels.zarr")
    assert labels.spacing_um["X"] == 0.5
    assert np.array_equal(labels.data > 0, tifffile.imread(in_memory / "a.labels.tif") > 0)
    store = zarr.open_group(result.out / "a.labels.zarr", mode="r")
    assert sorted(store) == ["0", "1"]
    assert np.array_equal(store["1"], labels.data[::4, ::4])
    assert nm.run_batch(tmp_path, result.out, fixed).reused == 1
