"""Planes that a file declares and does not hold are never read as zeros."""

import re

import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pylibCZIrw import czi

import napari_moran as nm
from napari_moran.io.images.read import ImageFile


def write_ome(path, stored, names=("GFP", "DIC")):
    """Write the planes that `stored` marks along T, Z and C, each filled with its number from 1."""
    places = np.argwhere(stored)
    data = "".join(
        f'<TiffData FirstT="{t}" FirstZ="{z}" FirstC="{c}" IFD="{page}" PlaneCount="1"/>'
        for page, (t, z, c) in enumerate(places)
    )
    sizes = " ".join(f'Size{a}="{n}"' for a, n in zip("TZCYX", (*stored.shape, 8, 10), strict=True))
    channels = "".join(f'<Channel Name="{name}"/>' for name in names[: stored.shape[2]])
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        f'<Image><Pixels DimensionOrder="XYCZT" Type="uint16" {sizes} TimeIncrement="2" '
        f'PhysicalSizeX="0.1" PhysicalSizeZ="0.5">{channels}{data}</Pixels></Image></OME>'
    )
    pixels = np.ones((1, 8, 10), np.uint16) * np.uint16(np.flatnonzero(stored) + 1)[:, None, None]
    tifffile.imwrite(path, pixels, description=xml, metadata=None, photometric="minisblack")
    return path


def numbers(image):
    return np.asarray(image.data)[..., 0, 0].tolist()


def test_a_time_lapse_ends_with_its_last_whole_frame(tmp_path):
    image = nm.read_image(write_ome(tmp_path / "a.ome.tif", np.arange(40).reshape(20, 1, 2) < 5))
    assert (image.axes, numbers(image), image.times_s) == ("TCYX", [[1, 2], [3, 4]], (0, 2))
    assert "of its 20 frames" in image.notes[0]
    assert not image.warnings


def test_an_ome_tiff_with_fewer_pages_than_it_declares(tmp_path):
    pixels = np.arange(1, 481, dtype=np.uint16).reshape(6, 8, 10)
    tifffile.imwrite(path := tmp_path / "a.ome.tif", pixels, metadata={"axes": "TYX"})
    tifffile.tiffcomment(path, re.sub('(SizeT|Count)="6"', r'\1="20"', tifffile.tiffcomment(path)))
    np.testing.assert_array_equal(nm.read_image(path).data, pixels)


def test_dropped_frames_keep_the_others_times(tmp_path):
    stored = np.array([1, 1, 0, 1, 0, 1], bool).reshape(6, 1, 1)
    image = nm.read_image(write_ome(tmp_path / "a.ome.tif", stored), lazy=True)
    assert (numbers(image), image.times_s) == ([1, 2, 4, 6], (0, 2, 6, 10))
    assert image.data[1:3, 0, 0].tolist() == [2, 4]
    assert "4 of its 6 frames" in image.warnings[0]


def test_a_channel_taken_on_one_slice_is_a_scene_of_its_own(tmp_path):
    stored = np.ones((1, 3, 2), bool)
    stored[0, ::2, 1] = False
    file = ImageFile(write_ome(tmp_path / "a.ome.tif", stored))
    assert file.names == ["GFP", "DIC"]
    assert [numbers(file.image(name)) for name in file.names] == [[1, 3, 5], 4]


def test_missing_slices_change_the_step_or_are_refused(tmp_path):
    even, uneven = (np.isin(range(5), at).reshape(1, 5, 1) for at in ([0, 2, 4], [0, 1, 4]))
    assert nm.read_image(write_ome(tmp_path / "a.ome.tif", even)).spacing_um["Z"] == 1
    with pytest.raises(nm.InputError, match="lacks slices"):
        nm.read_image(write_ome(tmp_path / "b.ome.tif", uneven))


@settings(max_examples=60)
@given(arrays(bool, st.tuples(*[st.integers(1, n) for n in (4, 3, 2)])).filter(np.any))
def test_whatever_is_missing_only_stored_planes_are_read(tmp_path_factory, stored):
    file = ImageFile(write_ome(tmp_path_factory.mktemp("gaps") / "a.ome.tif", stored))
    read, refusals = [], []
    for name in file.names:
        try:
            read += np.ravel(numbers(file.image(name))).tolist()
        except nm.InputError as error:
            refusals.append(str(error))
    assert all(" lacks " in refusal for refusal in refusals)
    assert len(set(read)) == len(read)
    assert set(read) <= set(np.flatnonzero(stored) + 1)


@pytest.mark.parametrize(
    ("axis", "places"), [("T", (1, 2, 3)), ("Z", (5, 6, 7)), ("T", (4,)), ("C", (1, 2))]
)
def test_czi_indices_start_anywhere(tmp_path, axis, places):
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for at in places:
            file.write(np.full((8, 10, 1), at, np.uint16), plane={axis: at})
    assert np.ravel(numbers(nm.read_image(path))).tolist() == list(places)


def test_czi_scenes_of_different_lengths(tmp_path):
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for scene, t in [(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)]:
            file.write(np.full((8, 10, 1), 10 * scene + t, np.uint16), plane={"T": t}, scene=scene)
    assert [numbers(nm.read_image(path, n)) for n in (0, 1)] == [[10, 11, 12], [30, 31]]


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {"zarr_format": 3}])
def test_a_zarr_time_lapse_ends_with_its_last_chunks(tmp_path, options):
    root = zarr.open_group(path := tmp_path / "drug [10 uM]" / "a.zarr", mode="w", **options)
    array = root.create_array("0", shape=(20, 2, 8, 10), chunks=(1, 1, 4, 4), dtype="u2")
    array[:6], array[6, 0] = 7, 7
    axes = [{"name": "t", "unit": "millisecond"}, *({"name": name} for name in "cyx")]
    level = {"path": "0", "coordinateTransformations": [{"scale": [50, 1, 1, 1]}]}
    root.attrs["multiscales"] = [{"axes": axes, "datasets": [level]}]
    image = nm.read_image(path)
    assert (numbers(image), image.times_s[-1]) == ([[7, 7]] * 6, 0.25)
    root.attrs["image-label"] = {}
    assert nm.read_image(path).sizes["T"] == 20


def test_a_zarr_that_stores_next_to_nothing_is_refused(tmp_path):
    shape = (500_000, 500_000)
    zarr.create_array(tmp_path / "a.zarr", shape=shape, chunks=(512, 512), dtype="u1")[:9, :9] = 1
    with pytest.raises(nm.InputError, match=r"500,000 × 500,000 .* times what it stores"):
        nm.read_image(tmp_path / "a.zarr")
