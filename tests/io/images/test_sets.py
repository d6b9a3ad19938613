import json
import shutil
import struct

import numpy as np
import pytest
import tifffile

import napari_moran as nm
from napari_moran.io.images.read import list_scenes
from napari_moran.io.images.sets import distinct_images

PLANES = np.arange(3 * 8 * 10, dtype=np.uint16).reshape(3, 8, 10)


def ome_xml(uuid, body):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{schema}" UUID="urn:uuid:{uuid}">{body}</OME>'


def write_ome_set(folder, holder):
    """Write one file a slice; the XML is in every file, in the first, or in a companion."""
    paths = [folder / f"cell [z{z}].ome.tif" for z in range(3)]
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{path.name}">urn:uuid:{z}</UUID></TiffData>'
        for z, path in enumerate(paths)
    )
    image = (
        '<Image ID="Image:0" Name="cell"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" SizeX="10" '
        'SizeY="8" SizeZ="3" SizeC="1" SizeT="1" Type="uint16" PhysicalSizeX="0.2">'
        f'<Channel ID="Channel:0"/>{planes}</Pixels></Image>'
    )
    (folder / "cell.companion.ome").write_text(ome_xml("c", image))
    main = paths[0].name if holder == "first" else "cell.companion.ome"
    for z, path in enumerate(paths):
        holds = holder == "every" or main == path.name
        xml = ome_xml(z, image if holds else f'<BinaryOnly MetadataFile="{main}" UUID="x"/>')
        tifffile.imwrite(path, PLANES[z], description=xml, metadata=None)
    return paths


@pytest.mark.parametrize("holder", ["every", "first", "companion"])
def test_any_file_opens_the_set_and_the_set_counts_once(tmp_path, holder):
    (folder := tmp_path / "drug [10 uM]").mkdir()
    paths = write_ome_set(folder, holder)
    assert distinct_images(paths[::-1]) == paths[:1]
    for path in paths:
        image = nm.read_image(path, lazy=True)
        assert (image.axes, image.spacing_um["X"]) == ("ZYX", 0.2)
        np.testing.assert_array_equal(image.data, PLANES)
        np.testing.assert_array_equal(image.data[2, 3:5], PLANES[2, 3:5])


def test_a_missing_member_is_named(tmp_path):
    paths = write_ome_set(tmp_path, "every")
    paths[1].unlink()
    with pytest.raises(nm.InputError, match=r"lacks cell \[z1\]"):
        nm.read_image(paths[0])


def test_copies_and_bad_files_count_and_thumbnails_do_not(tmp_path):
    paths = [tmp_path / name for name in ("a.ome.tif", "b.ome.tif", "bad.tif", "thumb.tif")]
    tifffile.imwrite(paths[0], PLANES[0])
    shutil.copy(paths[0], paths[1])
    paths[2].write_text("?")
    thumbnails = ["p_w1_thumb.tif", "p_w1_Thumb_s2_t3.TIF", f"p_w1_thumb{'A' * 36}.tif"]
    assert distinct_images(paths + [tmp_path / name for name in thumbnails]) == paths


def write_micro_manager(path, position, planes, **planned):
    """Write one position's frames as Micro-Manager does: a summary, pages and their index."""
    summary = {"MicroManagerVersion": "2.0", "Frames": len(planes), "Positions": 2, "Slices": 1}
    summary |= {"Channels": 1, "PixelSize_um": 0.0, "Width": 10, "Height": 8}
    summary["StagePositions"] = [{"Label": "A1"}, {"Label": "A2"}]
    text = json.dumps({"Prefix": "run"} | summary | planned).encode().ljust(400)
    body, index = bytearray(40) + text, b""
    for frame, plane in enumerate(planes):
        details = {"PixelSizeUm": 0.107, "ElapsedTime-ms": 9 + 100 * frame**2, "Exposure-ms": "30"}
        start, details = len(body), json.dumps(details).encode() + b"\0"
        pixels, end = start + 162, start + 162 + plane.nbytes + len(details)
        tags = [(256, 10), (257, 8), (258, 16), (259, 1), (262, 1), (273, pixels), (277, 1)]
        tags += [(278, 8), (279, plane.nbytes), (284, 1), (296, 3), (339, 1)]
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", c, 4, 1, v) for c, v in tags)
        body += struct.pack("<HHII", 51123, 2, len(details), pixels + plane.nbytes)
        body += struct.pack("<I", end if frame + 1 < len(planes) else 0) + plane.tobytes() + details
        index += struct.pack("<5I", 0, 0, frame, position, start)
    marks = (54773648, len(body), 483765892, 0, 99384722, 0, 2355492, len(text))
    body[:40] = b"II*\0" + struct.pack("<9I", 40 + len(text), *marks)
    path.write_bytes(body + struct.pack("<II", 3453623, len(planes)) + index)


@pytest.mark.parametrize("prefix", ["run", "renamed [1]"])
@pytest.mark.parametrize("planned", [3, 20])
def test_micro_manager_positions_are_scenes_of_one_set(tmp_path, prefix, planned):
    (folder := tmp_path / "drug [10 uM]").mkdir()
    paths = [folder / f"{prefix}_MMStack_Pos{n}.ome.tif" for n in range(2)]
    for position, path in enumerate(paths):
        write_micro_manager(path, position, PLANES + position, Frames=planned)
    assert distinct_images(paths) == paths[:1]
    for path in paths:
        assert list_scenes(path) == ["A1", "A2"]
        for position in range(2):
            image = nm.read_image(path, position, lazy=True)
            assert (image.axes, image.spacing_um["X"]) == ("TYX", 0.107)
            np.testing.assert_array_equal(image.data, PLANES + position)
            np.testing.assert_array_equal(image.data[1, 2:], PLANES[1, 2:] + position)
            assert (image.times_s, image.exposures_ms) == ((0, 0.1, 0.4), (30,))
            assert (image.warnings, len(image.notes)) == ((), planned > 3)


def test_a_missing_position_is_named_and_the_others_are_read(tmp_path):
    write_micro_manager(path := tmp_path / "run_MMStack_Pos1.ome.tif", 1, PLANES)
    assert list_scenes(path) == ["A2"]
    image = nm.read_image(path)
    np.testing.assert_array_equal(image.data, PLANES)
    assert "1 of its 2 positions; if A1" in image.warnings[0]


def test_files_named_anew_and_copies_are_images_of_their_own(tmp_path):
    names = ("ctrl.tif", "drug.tif", "run_MMStack_Pos0.tif", "run_MMStack_Pos0 - Copy.tif")
    paths = [tmp_path / name for name in names]
    for number, path in enumerate(paths):
        write_micro_manager(path, number == 1, PLANES + number)
    assert distinct_images(paths) == paths
    assert [nm.read_image(path).data[0, 0, 0] for path in paths] == [0, 1, 2, 3]


def test_a_position_goes_on_in_a_further_file(tmp_path):
    write_micro_manager(tmp_path / "run_MMStack_Pos0.ome.tif", 0, PLANES[:2])
    write_micro_manager(path := tmp_path / "run_MMStack_Pos0_1.ome.tif", 0, PLANES[2:])
    content = bytearray(path.read_bytes())
    content[-12:-8] = struct.pack("<I", 2)
    path.write_bytes(content)
    np.testing.assert_array_equal(nm.read_image(path).data, PLANES)
