import numpy as np
import pandas as pd
import pytest
from scipy import ndimage as ndi
from scipy.spatial.distance import cdist
from skimage.color import hdx_from_rgb, rgb_from_hdx

import napari_moran as nm
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize("method", [None, "published"])
def test_every_finder_s_columns_are_those_of_its_labels(find, method):
    image = puncta(size=192).image
    found = find(image, method).table, nm.measure(find(image, method).labels, image).table
    placed = {"y", "x", "y_um", "x_um", "nearest_px", "nearest_um", "score", "cell"}
    shared = [name for name in found[1] if name not in placed]
    assert len(found[0]) > 1
    pd.testing.assert_frame_equal(found[0][shared], found[1][shared])


def test_numbers_and_other_channels_are_kept():
    labels = np.zeros((20, 30), np.uint64)
    labels[2:5, 2:5], labels[10:12, 3:9], labels[15:, 20:] = 2**40, 7, 9
    pixels = RNG.random((3, 20, 30))
    pixels[2, 3, 3] = np.nan
    image = nm.Image(pixels, "CYX", channel_names=("DAPI", "GFP", "Alexa 647"))
    result = nm.measure(labels, image, "gfp")
    assert result.table.label.tolist() == [7, 9, 2**40]
    assert np.array_equal(result.labels, labels)
    assert labels.flags.writeable
    for suffix, channel in (("", 1), ("_DAPI", 0), ("_Alexa 647", 2)):
        wanted = [np.nanmean(pixels[channel][labels == n]) for n in (7, 9, 2**40)]
        np.testing.assert_allclose(result.table[f"mean_intensity{suffix}"], wanted)


@pytest.mark.parametrize(("mark", "numbers"), [(True, [1, 2]), (255, [1, 2]), (7, [7])])
def test_a_mask_is_split_and_a_lone_label_is_not(mark, numbers):
    labels = np.array([[1, 0, 0, 1]], bool) * mark
    assert nm.measure(labels, np.ones((1, 4))).table.label.tolist() == numbers


def test_nearest_neighbour_in_a_volume_goes_by_the_voxel_s_size():
    sample = nuclei(size=64, depth=12, count=4)
    table = nm.measure(sample.truth, sample.image).table
    places = table[["z_um", "y_um", "x_um"]].to_numpy()
    np.testing.assert_allclose(table.nearest_um, np.sort(cdist(places, places))[:, 1])
    assert table.volume_px.tolist() == np.bincount(sample.truth.flat)[1:].tolist()


def test_one_plane_of_labels_follows_a_movie():
    movie = nm.Image(np.arange(3.0)[:, None, None] * np.ones((8, 8)), "TYX")
    table = nm.measure(5 * np.eye(8, dtype=int), movie).table
    assert table[["label", "t", "mean_intensity"]].to_numpy().tolist() == [
        [5, t, t] for t in range(3)
    ]
    assert table.nearest_px.isna().all()


def test_dark_objects_have_positive_contrast_and_density():
    labels = np.pad(np.ones((4, 4), int), 10)
    row = nm.measure(labels, (200 - 149 * labels).astype("u1"), polarity="dark").table.iloc[0]
    assert (row.contrast, row.corrected_intensity) == (149, 149 * 16)
    assert row.optical_density == pytest.approx(np.log10(5))


def test_optical_density_is_proportional_to_the_stain():
    labels = ndi.zoom(np.array([[1, 0, 2, 0]]), 10, order=0)
    amounts = np.zeros((*labels.shape, 3))
    amounts[..., 0], amounts[..., 1] = 0.3, 0.5 * labels
    rgb = (255 * np.exp(-amounts @ rgb_from_hdx)).round().astype("u1")
    assert np.allclose(rgb_from_hdx @ hdx_from_rgb, np.eye(3))
    result = nm.measure(labels, nm.Image(rgb, "YXS"), "dab", polarity="dark")
    weak, strong = result.table.optical_density
    assert strong / weak == pytest.approx(2, rel=0.03)
    assert np.ptp(result.table.optical_density_haematoxylin) < 0.005
    assert result.summary.covered_share[0] == (labels > 0).mean()


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (np.ones((4, 5), int), "have shape"),
        (np.full((8, 8), 0.5), "fractions"),
        (-np.eye(8, dtype=int), "negative"),
        (nm.Annotation([[1, 1]]), "only points"),
        ("labels.tif", "read_annotation"),
    ],
)
def test_bad_labels(labels, words):
    with pytest.raises(nm.InputError, match=words):
        nm.measure(labels, np.ones((8, 8)))


def test_no_labels_give_an_empty_table():
    result = nm.measure(np.zeros((8, 8), int), np.ones((8, 8)))
    assert result.table.empty
    assert result.summary["count"].tolist() == [0]


def test_a_hot_pixel_is_not_white():
    labels = np.pad(np.ones((8, 8), int), 20)
    pixels = (2000 - 1000 * labels).astype("u2")
    pixels[0, 0] = 65535
    density = nm.measure(labels, pixels, polarity="dark").table.optical_density[0]
    assert density == pytest.approx(np.log10(2))
