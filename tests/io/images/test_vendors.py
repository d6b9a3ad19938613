"""The makers' formats, in the smallest files that their libraries accept."""

import struct
from types import SimpleNamespace as Namespace
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import zarr
from pylibCZIrw import czi

import napari_moran as nm
from napari_moran.io.images import zeiss
from napari_moran.io.images.read import ImageFile, list_scenes

PIXELS = np.arange(2 * 3 * 8 * 10, dtype=np.uint16).reshape(2, 3, 8, 10)


def assert_reads(path, pixels, axes, spacing, series=0):
    image = nm.read_image(path, series, lazy=True)
    assert image.axes == axes
    assert image.spacing_um == pytest.approx(spacing)
    np.testing.assert_array_equal(image.data, pixels)
    np.testing.assert_array_equal(image.data[1, ..., 2:5, 1:], pixels[1, ..., 2:5, 1:])
    return image


def test_czi_scenes(tmp_path):
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for scene, c, z in np.ndindex(2, 2, 3):
            plane = PIXELS[c, z, ..., None] + np.uint16(scene)
            file.write(plane, location=(500, 700), plane={"C": c, "Z": z}, scene=scene)
        sizes = {"scale_x": 2e-7, "scale_y": 2e-7, "scale_z": 5e-7}
        file.write_metadata(channel_names={0: "GFP", 1: "RFP"}, **sizes)
    assert len(list_scenes(path)) == 2
    image = assert_reads(path, PIXELS + 1, "CZYX", {"Z": 0.5, "Y": 0.2, "X": 0.2}, series=1)
    assert image.channel_names == ("GFP", "RFP")
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(nm.InputError, match="damaged"):
        nm.read_image(path)


@pytest.mark.parametrize(
    ("xml", "name"),
    [
        ('<Scene Name="P1"><Shape Name="B4"/></Scene>', "B4 P1"),
        ('<Scene Name="B4"><Shape Name="B4"/></Scene>', "B4"),
        ('<Scene Name="TR1"/>', "TR1"),
    ],
)
def test_a_czi_scene_on_a_plate_is_named_by_its_well(xml, name):
    assert zeiss._scene_name(ElementTree.fromstring(xml)) == name


def test_czi_colours_come_as_rgb(tmp_path):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.tile(np.uint8([1, 2, 3]), (8, 10, 1)))
    assert nm.read_image(tmp_path / "a.czi").data[0, 0].tolist() == [3, 2, 1]


def write_lif(path, outer_axis, content, stamps=""):
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{n}" Origin="0" '
        f'Length="{(n - 1) * step}" Unit="m" BytesInc="{stride}" BitInc="0"/>'
        for code, n, step, stride in [
            (1, 10, 1e-7, 2),
            (2, 8, 1e-7, 20),
            (3, 3, 4e-7, 160),
            (outer_axis, 2, 1, 480),
        ]
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="file"><Children><Element Name="cell">'
        '<Data><Image><ImageDescription><Channels><ChannelDescription DataType="0" ChannelTag="0" '
        'Resolution="16" Min="0" Max="65535" LUTName="Green" IsLUTInverted="0" BytesInc="0" '
        'NameOfMeasuredQuantity="" Unit="" '
        f'BitInc="0"/></Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>'
        f"<TimeStampList>{stamps}</TimeStampList></Image>"
        f'</Data><Memory Size="{len(content)}" MemoryBlockID="B"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, len(content), 0x2A, 1) + b"B\0"
    path.write_bytes(header + block + content)
    return path


def test_lif_times_and_a_series_that_was_stopped(tmp_path):
    ticks = " ".join(f"{132 * 10**15 + n * 10**6:x}" for n in (0, 1, 2, 25, 26, 27))
    image = nm.read_image(write_lif(tmp_path / "a.lif", 4, PIXELS.tobytes(), ticks))
    assert (image.times_s, image.bit_depth) == ((0, 2.5), 16)
    assert nm.read_image(write_lif(tmp_path / "b.lif", 4, PIXELS.tobytes())).times_s == (0, 1)
    stopped = nm.read_image(write_lif(tmp_path / "c.lif", 4, PIXELS.tobytes()[:640]))
    np.testing.assert_array_equal(stopped.data, PIXELS[0])


def test_lif_tiles_are_scenes(tmp_path):
    path = write_lif(tmp_path / "a.lif", 10, PIXELS.tobytes())
    assert list_scenes(path) == ["cell position 1", "cell position 2"]
    assert_reads(path, PIXELS[1], "ZYX", {"Z": 0.4, "Y": 0.1, "X": 0.1}, series=1)


def test_nd2_positions_colours_and_calibration(tmp_path, monkeypatch):
    """No library writes ND2, so the reader's is replaced."""
    frames = np.arange(6 * 8 * 10 * 3, dtype=np.uint16).reshape(6, 8, 10, 3)
    volume = Namespace(axesCalibration=(0.2, 0.2, 1.0), axesCalibrated=(True, True, False))
    points = [Namespace(name="A1"), Namespace(name=None)]
    file = Namespace(
        sizes={"P": 2, "Z": 3, "Y": 8, "X": 10, "S": 3},
        shape=(2, 3, 8, 10, 3),
        dtype=frames.dtype,
        is_rgb=True,
        is_legacy=False,
        metadata=Namespace(channels=[Namespace(volume=volume, channel=Namespace(name="RGB"))]),
        experiment=[Namespace(type="XYPosLoop", parameters=Namespace(points=points))],
        text_info={"capturing": "Exposure: 50 ms"},
        attributes=Namespace(bitsPerComponentSignificant=12),
        _rdr=Namespace(_frame_offsets=dict.fromkeys(range(5))),
        frame_metadata=lambda n: Namespace(
            channels=[Namespace(time=Namespace(relativeTimeMs=n * n))]
        ),
        read_frame=frames.__getitem__,
        close=lambda: None,
    )
    monkeypatch.setattr("nd2.ND2File", lambda path: file)
    (path := tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    assert list_scenes(path) == ["A1", "position 2"]
    # The last slice of the second position was never taken.
    image = assert_reads(path, frames[3:5, ..., ::-1], "ZYXS", {"Y": 0.2, "X": 0.2}, series=1)
    assert (image.times_s, image.bit_depth, image.exposures_ms) == ((0, 0.007), 12, (50,))


def test_nd2_still_lists_the_frames_that_it_holds():
    from nd2._readers import ModernReader

    assert isinstance(ModernReader._frame_offsets, property)


def test_oif(tmp_path):
    (tmp_path := tmp_path / "drug [10 uM]").mkdir()
    (folder := tmp_path / "a.oif.files").mkdir()
    for c, z in np.ndindex(2, 3):
        tifffile.imwrite(folder / f"s_C{c + 1:03}Z{z + 1:03}.tif", PIXELS[c, z])
    tifffile.imwrite(folder / "s_C001-R001.tif", PIXELS[0, 0, :4])
    (tmp_path / "a.oif").write_text(
        '[ProfileSaveInfo]\nName="a"\nVersion="2"\n[Reference Image Parameter]\n'
        'WidthConvertValue=0.2\nWidthUnit="um"\nHeightConvertValue=0.2\nHeightUnit="um"\n'
        '[Axis 3 Parameters Common]\nAxisCode="Z"\nInterval=840\nPixUnit="nm"\n',
        encoding="utf-16",
        newline="\r\n",
    )
    assert_reads(tmp_path / "a.oif", PIXELS, "CZYX", {"Z": 0.84, "Y": 0.2, "X": 0.2})
    (folder / "s_C002Z003.tif").unlink()
    np.testing.assert_array_equal(nm.read_image(tmp_path / "a.oif").data, PIXELS[:, :2])


def test_metaseries(tmp_path):
    values = [
        ("state", "bool", "on"),
        ("units", "string", "um"),
        ("x", "float", 0.3),
        ("y", "float", 0.3),
    ]
    props = "".join(
        f'<prop id="spatial-calibration-{n}" type="{t}" value="{v}"/>' for n, t, v in values
    )
    xml = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
    options = {"description": xml, "software": "MetaSeries", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0], photometric="minisblack", **options)
    assert_reads(tmp_path / "a.tif", PIXELS[0], "QYX", {"Y": 0.3, "X": 0.3})


def add_ome_zarr(group, pixels, unit):
    datasets = []
    for level in range(2):
        group.create_array(
            str(level), data=pixels[..., :: level + 1, :: level + 1], chunks=(1, 1, 4, 4)
        )
        scale = [1, 500, 100 * (level + 1), 100 * (level + 1)]
        transforms = [{"type": "scale", "scale": scale}]
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
    axes = [{"name": "c"}] + [{"name": name, "type": "space"} | unit for name in "zyx"]
    channels = [{"label": "GFP"}, {"label": "RFP"}]
    details = {
        "multiscales": [{"axes": axes, "datasets": datasets}],
        "omero": {"channels": channels},
    }
    group.attrs.update({"ome": details} if group.metadata.zarr_format == 3 else details)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version):
    root = zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=version)
    add_ome_zarr(root, PIXELS, {"unit": "nanometer"})
    add_ome_zarr(root.create_group("labels/cells"), PIXELS, {})
    image = assert_reads(path, PIXELS, "CZYX", {"Z": 0.5, "Y": 0.1, "X": 0.1})
    assert image.channel_names == ("GFP", "RFP")
    assert len(list_scenes(path)) == 1
    assert [level.shape[-1] for level in ImageFile(path).pyramid()] == [10, 5]


def test_a_plate_has_a_scene_for_each_field(tmp_path):
    root = zarr.open_group(path := tmp_path / "plate.zarr", mode="w")
    for well in ("B/10", "B/2"):
        add_ome_zarr(root.create_group(f"{well}/0"), PIXELS, {})
    assert list_scenes(path) == ["B/2/0", "B/10/0"]
    assert_reads(path, PIXELS, "CZYX", {}, series=1)


def test_a_slides_label_and_macro_pictures_are_no_scenes(tmp_path):
    root = zarr.open_group(path := tmp_path / "slide.zarr", mode="w")
    for series in "012":
        add_ome_zarr(root.create_group(series), PIXELS, {})
    images = "".join(f'<Image Name="{name}"/>' for name in ("label image", "20x", "macro image"))
    (path / "OME").mkdir()
    (path / "OME" / "METADATA.ome.xml").write_text(f"<OME>{images}</OME>")
    assert list_scenes(path) == ["1 20x"]


def test_czi_time_stamps(tmp_path):
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for t in range(3):
            file.write(PIXELS[0, t, ..., None], plane={"T": t})
    content = bytearray(path.read_bytes())
    start = len(content)
    content += bytes(288) + struct.pack("<ii3d", 32, 3, 7, 7.5, 9)
    content[104:112] = struct.pack("<q", len(content))
    content += struct.pack("<16s2qi252x", b"ZISRAWATTDIR", 384, 384, 1)
    content += struct.pack("<2s10xq20x8s80x", b"A1", start, b"CZTIMS")
    path.write_bytes(content)
    assert nm.read_image(path).times_s == (0, 0.5, 2)


def test_an_absurd_zarr_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**9, 10**9), chunks=(512, 512), dtype="u1")
    with pytest.raises(nm.InputError, match="the limit is"):
        nm.read_image(tmp_path / "a.zarr")
