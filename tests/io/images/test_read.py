import contextlib
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_moran as nm
from napari_moran.io.images import formats
from napari_moran.io.images.read import ImageFile, list_scenes


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


GREY = {"photometric": "minisblack"}
LAYOUTS = {
    "plain": ("QYX", (3, 40, 50), GREY),
    "pages": ("QYX", (5, 40, 50), GREY | {"metadata": None, "compression": "lzw"}),
    "big-endian": ("TZCYX", (2, 3, 2, 40, 50), {"imagej": True, "byteorder": ">"}),
    "one-header": ("TYX", (5, 40, 50), {"imagej": True, "truncate": True}),
    "strips": ("ZYX", (5, 40, 50), {"imagej": True, "compression": "zlib", "rowsperstrip": 7}),
    "tiles": ("CTYX", (2, 5, 40, 50), {"ome": True, "compression": "zstd", "tile": (16, 32)}),
    "raw tiles": ("YX", (40, 50), {"tile": (16, 16), "bigtiff": True}),
    "predicted": ("YX", (40, 50), {"compression": "lzw", "predictor": True, "byteorder": ">"}),
    "rgb": ("YXS", (40, 50, 3), {"compression": "zlib", "rowsperstrip": 9}),
    "planar": ("SYX", (3, 40, 50), {"photometric": "rgb", "planarconfig": 2, "tile": (16, 16)}),
    "volume": ("ZYX", (20, 40, 50), {"volumetric": True, "tile": (16, 16, 16)}),
}


def write_layout(folder, name):
    axes, shape, options = LAYOUTS[name]
    pixels, path = noise(*shape), folder / f"{name}.tif"
    tifffile.imwrite(path, pixels, **{"metadata": {} if "Q" in axes else {"axes": axes}} | options)
    return path, pixels, axes


@pytest.mark.parametrize("name", LAYOUTS)
def test_tiff_layouts(tmp_path, name):
    path, pixels, axes = write_layout(tmp_path, name)
    image = nm.read_image(path)
    assert (image.axes, image.spacing_um, image.name) == (axes, {}, name)
    assert image.data.dtype.isnative
    assert image.data.flags.writeable
    np.testing.assert_array_equal(image.data, pixels)


@pytest.mark.parametrize("name", LAYOUTS)
@settings(max_examples=12)
@given(data=st.data())
def test_lazy_slices_equal_numpy(tmp_path_factory, name, data):
    path, pixels, _ = write_layout(tmp_path_factory.mktemp("lazy"), name)
    key = tuple(data.draw(st.slices(n) | st.integers(-n, n - 1)) for n in pixels.shape)
    lazy = nm.read_image(path, lazy=True).data
    np.testing.assert_array_equal(lazy[key], pixels[key], strict=True)
    np.testing.assert_array_equal(lazy[..., 1:3, 1:], pixels[..., 1:3, 1:])


def test_lazy_arrays_pickle_small_and_serve_threads(tmp_path):
    path, pixels, _ = write_layout(tmp_path, "tiles")
    pickled = pickle.dumps(nm.read_image(path, lazy=True).data)
    assert len(pickled) < 1000
    lazy = pickle.loads(pickled)
    keys = [(n % 2, n % 5, slice(n % 3, None)) for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda key: np.array_equal(lazy[key], pixels[key]), keys))


@pytest.mark.parametrize("options", [{"tile": (512, 512), "compression": "zstd"}, {}])
def test_a_large_file_is_not_loaded(tmp_path, options):
    pixels = np.zeros((9000, 9000), np.uint8)
    pixels[5000:5010, 7000] = 9
    tifffile.imwrite(tmp_path / "large.tif", pixels, **options)
    tracemalloc.start()
    part = nm.read_image(tmp_path / "large.tif").data[4900:5100, 6900:7100]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.sum() == 90
    assert peak < pixels.nbytes / 10


def test_a_small_file_needs_no_slow_library(tmp_path):
    path, _, _ = write_layout(tmp_path, "strips")
    code = (
        "import sys, napari_moran as nm; nm.read_image(sys.argv[1]);"
        "print({'dask', 'pandas', 'numba', 'zarr', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "set()"


def test_scenes_are_named_and_thumbnails_left_out(tmp_path):
    with tifffile.TiffWriter(tmp_path / "wells.ome.tif") as tiff:
        for name, size in (("A1", 0.1), ("A2", 0.2)):
            details = {"Name": name, "axes": "CYX", "Channel": {"Name": ["GFP", "DAPI"]}}
            details |= {"PhysicalSizeX": size * 1000, "PhysicalSizeXUnit": "nm"}
            tiff.write(noise(2, 64, 64), metadata=details, subifds=1)
            tiff.write(noise(2, 32, 32), subfiletype=1)
        tiff.write(noise(8, 8), metadata={"Name": "thumbnail"})
    file = ImageFile(tmp_path / "wells.ome.tif")
    assert file.names == ["A1", "A2"]
    image = file.image("A2")
    assert (image.name, image.channel_names) == ("wells - A2", ("GFP", "DAPI"))
    assert (image.spacing_um, image.spacing_source) == ({"X": 0.2, "Y": 0.2}, "OME metadata")
    np.testing.assert_array_equal(file.pyramid(1)[1], noise(2, 32, 32))
    with pytest.raises(nm.InputError, match=r"no series 2;.*A1, A2"):
        file.image(2)


def test_stage_positions_are_scenes(tmp_path):
    tifffile.imwrite(tmp_path / "p.tif", pixels := noise(2, 5, 8, 9), metadata={"axes": "RTYX"})
    assert list_scenes(tmp_path / "p.tif") == ["position 1", "position 2"]
    np.testing.assert_array_equal(nm.read_image(tmp_path / "p.tif", 1).data, pixels[1])


def test_a_vertical_section_has_depth_for_y(tmp_path):
    details = {"axes": "ZYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 8, 9), imagej=True, metadata=details)
    assert nm.read_image(tmp_path / "a.tif").spacing_um["Z"] == 0.5
    tifffile.imwrite(tmp_path / "b.tif", noise(8, 9), metadata={"axes": "ZX"})
    assert nm.read_image(tmp_path / "b.tif").axes == "YX"
    assert list_scenes(tmp_path / "b.tif") == ["(XZ section)"]


@pytest.mark.parametrize(
    ("per_unit", "unit", "size", "source"),
    [
        (6.25, "micron", 0.16, "ImageJ"),
        (6.25, "\\u00B5m", 0.16, "ImageJ"),
        (1 / 160, "nm", 0.16, "ImageJ"),
        (62500, 3, 0.16, "resolution tag"),
        (72, 2, None, "72 dpi"),
        (38, 3, None, "96 dpi"),
        (0.00378, "micron", None, "96 dpi"),
        (300, "inch", None, "300 dpi"),
        (1000, 2, None, "1000 dpi"),
        (1, "nm", None, "placeholder"),
        (1, "m", None, "placeholder"),
        (1, 2, None, "placeholder"),
        (5, "pixel", None, ""),
        (5, 1, None, ""),
    ],
)
def test_pixel_sizes(tmp_path, per_unit, unit, size, source):
    named = {"imagej": True, "metadata": {"unit": unit}}
    options = named if isinstance(unit, str) else {"resolutionunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), resolution=(per_unit, per_unit), **options)
    image = nm.read_image(tmp_path / "a.tif")
    assert image.spacing_um.get("X") == pytest.approx(size)
    assert source in image.spacing_source


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_png_keeps_its_depth_and_drops_opacity(tmp_path, dtype, samples):
    pixels = noise(8, 9, samples, dtype=dtype) * dtype(np.iinfo(dtype).max // 255)
    (tmp_path / "png.tif").write_bytes(imagecodecs.png_encode(pixels.squeeze()))
    expected = pixels[..., :3] if samples > 2 else pixels[..., 0]
    np.testing.assert_array_equal(nm.read_image(tmp_path / "png.tif").data, expected, strict=True)


def test_a_look_up_table_is_ignored_and_a_palette_of_colours_is_not(tmp_path):
    picture = PIL.Image.fromarray(indices := noise(8, 9, dtype=np.uint8))
    picture.putpalette(np.arange(256, dtype=np.uint8)[::-1].repeat(3).tobytes())
    picture.save(tmp_path / "a.png", dpi=(96, 96))
    image = nm.read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image.data, indices)
    assert not image.spacing_um
    picture.putpalette((colours := noise(256, 3, dtype=np.uint8)).tobytes())
    picture.save(tmp_path / "b.png")
    np.testing.assert_array_equal(nm.read_image(tmp_path / "b.png").data, colours[indices])


def test_jpeg_stays_rgb(tmp_path):
    PIL.Image.new("RGB", (16, 8), (200, 100, 20)).save(tmp_path / "a.JPG", dpi=(72, 72))
    image = nm.read_image(tmp_path / "a.JPG")
    assert (image.axes, image.spacing_um) == ("YXS", {})
    np.testing.assert_allclose(image.data[4, 4], (200, 100, 20), atol=3)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_cut_file_is_refused_or_whole(tmp_path, name):
    path, pixels, _ = write_layout(tmp_path, name)
    content, refused = path.read_bytes(), 0
    for share in np.linspace(0, 0.97, 12):
        path.write_bytes(content[: int(share * len(content))])
        try:
            np.testing.assert_array_equal(nm.read_image(path).data, pixels)
        except nm.InputError as error:
            refused += path.name in str(error) and "\n" not in str(error)
    assert refused >= 11


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_cut_picture_is_refused(tmp_path, suffix):
    PIL.Image.fromarray(noise(64, 64, dtype=np.uint8)).save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(nm.InputError, match="damaged or incomplete"):
        nm.read_image(path)


@settings(max_examples=100)
@given(
    st.sampled_from(list(LAYOUTS)),
    st.lists(st.tuples(st.integers(4, 400), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_a_corrupt_header_gives_an_image_or_a_sentence(tmp_path_factory, name, changes):
    path, _, _ = write_layout(tmp_path_factory.mktemp("corrupt"), name)
    content = bytearray(path.read_bytes())
    for place, value in changes:
        content[place] = value
    path.write_bytes(content)
    with contextlib.suppress(nm.InputError):
        assert isinstance(nm.read_image(path), nm.Image)


@pytest.mark.parametrize(("side", "limit"), [(2**31, "1,000,000 along"), (60_000, "50,000 times")])
def test_an_absurd_tiff_is_refused_with_the_limit(tmp_path, side, limit):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(side)
    with pytest.raises(nm.InputError, match=f"the limit is {limit}"):
        nm.read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_an_absurd_number_of_planes_is_refused(tmp_path, flavour):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(7, 8, 8), metadata={"axes": "TYX"}, **{flavour: True})
    claim = tifffile.tiffcomment(path).replace('T="7"', 'T="900000000"')
    tifffile.tiffcomment(path, claim.replace("=7", "=900000000"))
    with pytest.raises(nm.InputError, match="the limit is"):
        nm.read_image(path)


def test_an_absurd_png_is_refused_with_the_limit(tmp_path):
    content = bytearray(imagecodecs.png_encode(noise(8, 8)))
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(nm.InputError, match=r"limit .* 500,000,000"):
        nm.read_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", [*formats.IMAGE_SUFFIXES, ".doc"])
def test_what_is_no_image_gets_a_sentence(tmp_path, suffix):
    with pytest.raises(nm.InputError, match="There is no file"):
        nm.read_image(path := tmp_path / f"a{suffix}")
    for content in (b"", b"not an image at all" * 20):
        path.write_bytes(content)
        with pytest.raises(nm.InputError, match=rf"a\{suffix} .*export"):
            nm.read_image(path)


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibCZIrw", None)
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    with pytest.raises(nm.InputError, match=r'extra.*czi.*pip install .*"pylibCZIrw"') as caught:
        nm.read_image(tmp_path / "a.czi")
    assert sys.executable in str(caught.value)


def test_czi_on_a_python_with_no_wheel_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibCZIrw", None)
    monkeypatch.setattr(formats, "version_info", (3, 14, 0))
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    with pytest.raises(nm.InputError, match=r"not built for Python 3\.14.*OME-TIFF"):
        nm.read_image(tmp_path / "a.czi")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (AttributeError("no attribute frames"), "no attribute frames.*update"),
        (ImportError("numpy.core failed"), "does not load"),
        (OSError(5, "Input/output error"), "Input/output error.*drive"),
    ],
)
def test_a_good_file_is_not_called_damaged(tmp_path, monkeypatch, error, cause):
    path, _, _ = write_layout(tmp_path, "plain")
    monkeypatch.setattr(tifffile, "TiffFile", Mock(side_effect=error))
    with pytest.raises(nm.InputError, match=cause) as caught:
        nm.read_image(path)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("axes", ["SYX", "YXS"])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_grey_tiffs_samples_are_channels(tmp_path, axes, count):
    pixels = np.moveaxis(noise(count, 8, 9), 0, axes.index("S"))
    tifffile.imwrite(tmp_path / "a.tif", pixels, planarconfig=1 + (axes == "SYX"), **GREY)
    image = nm.read_image(tmp_path / "a.tif")
    assert image.axes == axes.replace("S", "C")
    np.testing.assert_array_equal(image.data, pixels)


def test_opacity_is_no_channel_and_each_channels_samples_are(tmp_path):
    pixels = noise(2, 8, 9, 2)
    tifffile.imwrite(tmp_path / "a.tif", pixels[0], extrasamples=["unassalpha"], **GREY)
    np.testing.assert_array_equal(nm.read_image(tmp_path / "a.tif").data, pixels[0, ..., 0])
    tifffile.imwrite(tmp_path / "b.tif", pixels, planarconfig=1, metadata={"axes": "CYXS"}, **GREY)
    expected = np.moveaxis(pixels, -1, 1).reshape(4, 8, 9)
    np.testing.assert_array_equal(nm.read_image(tmp_path / "b.tif").data, expected)


def test_ome_time_stamps_exposures_and_depth(tmp_path):
    planes = {"DeltaT": [5, 6, 105, 106, 355, 356], "DeltaTUnit": ["ms"] * 6}
    planes["ExposureTime"] = [0.02, 0.1] * 3
    details = {"axes": "TCYX", "TimeIncrement": 0.1, "SignificantBits": 12, "Plane": planes}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(3, 2, 8, 9), metadata=details)
    image = nm.read_image(tmp_path / "a.ome.tif")
    assert (image.times_s, image.time_source) == ((0, 0.1, 0.35), "OME's time stamps")
    assert (image.exposures_ms, image.bit_depth) == ((20, 100), 12)
