"""Writing labels as an ImageJ RoiSet.zip."""

import io
import struct
import zipfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.io.atomic import atomic_path

# As in ImageJ's RoiEncoder; roifile takes twice as long to write these few fields.
_HEADER, _SECOND_HEADER = struct.Struct(">4shBx5H18xi16xii"), struct.Struct(">4x5i40x")
_VERSION, _RECTANGLE, _TRACED = 227, 1, 8
_MOVE, _LINE, _CLOSE = 0, 1, 4
# Polygons have 16-bit coordinates; a composite's are floats.
_LARGEST_SHORT = 2**15 - 1


def write_roi_set(
    path: str | Path, labels: Array, axes: str = "YX", channels: int = 1, channel: int = 0
) -> None:
    """Write a ROI for each object on each plane, which covers exactly its pixels.

    `channels` is the number in the analysed image, and `channel` the one analysed, from 0.
    """
    content = io.BytesIO()  # zipfile seeks three times for each entry, which is slow in a file
    with zipfile.ZipFile(content, "w") as archive:
        for index in np.ndindex(labels.shape[:-2]):
            place = {axis: at + 1 for axis, at in zip(axes, index, strict=False)}
            suffix = "".join(f"-{axis.lower()}{at}" for axis, at in place.items())
            position = 0, channel + 1, place.get("Z", 0), place.get("T", 0)
            if not place or channels == len(place) == 1:
                position = sum(place.values()), 0, 0, 0
            for label, rings in traced_rings(np.asarray(labels[index])):
                name = f"{label}{suffix}"
                # ZipInfo's own date is fixed, so the same labels give the same bytes.
                archive.writestr(zipfile.ZipInfo(f"{name}.roi"), _roi(name, rings, position))
    with atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())


def traced_rings(plane: Array) -> Iterator[tuple[int, list[Array]]]:
    """Yield each label with the rings of its pieces and holes, as x, y of pixels' corners."""
    padded = np.pad(plane.astype(np.int32, copy=False), 1)
    # Each horizontal stretch of a ring has two corners, and is at least one pixel long.
    most = 4 * np.count_nonzero(padded[1:] != padded[:-1])
    corners, rings = np.empty((most, 2), np.int32), np.empty((most // 4, 3), np.int64)
    count = _trace(padded, np.zeros(padded.shape, np.bool_), corners, rings)
    for label, own in groupby(sorted(rings[:count].tolist()), key=lambda ring: ring[0]):
        yield label, [corners[start:stop] for _, start, stop in own]


def _roi(name: str, rings: list[Array], position: tuple[int, int, int, int]) -> bytes:
    """Encode a polygon, or else a composite; `position` is in a stack, and then C, Z and T."""
    xs, ys = (np.concatenate(rings) if rings[1:] else rings[0]).T.tolist()
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    path: list[int] = []
    if len(rings) == 1 and max(right, bottom, len(xs)) <= _LARGEST_SHORT:
        kind, corners = _TRACED, len(xs)
        offsets = [x - left for x in xs] + [y - top for y in ys]
        shape = struct.pack(f">{len(offsets)}h", *offsets)
    else:
        kind, corners = _RECTANGLE, 0
        for ring in rings:
            steps = [value for x, y in ring.tolist() for value in (_LINE, x, y)]
            path += [_MOVE, *steps[1:], _CLOSE]
        shape = struct.pack(f">{len(path)}f", *path)
    box = top % 2**16, left % 2**16, bottom % 2**16, right % 2**16
    end = _HEADER.size + len(shape)
    header = _HEADER.pack(b"Iout", _VERSION, kind, *box, corners, len(path), position[0], end)
    second = _SECOND_HEADER.pack(*position[1:], end + _SECOND_HEADER.size, len(name))
    return header + shape + second + name.encode("utf-16-be")


@kernel
def _trace(padded: Array, topped: Array, corners: Array, rings: Array) -> int:
    """Walk around every piece and hole, with the object on the right; return how many.

    `corners` receives x, y, and `rings` each ring's label and its range in `corners`.
    """
    count = used = 0
    for row in range(1, padded.shape[0] - 1):
        for column in range(1, padded.shape[1] - 1):
            label = padded[row, column]
            if label <= 0 or padded[row - 1, column] == label or topped[row, column]:
                continue
            rings[count, 0], rings[count, 1] = label, used
            y, x, dy, dx = row, column, 0, 1
            while True:
                if dx == 1:
                    topped[y, x] = True
                on_left = padded[y + dy - dx, x + dx + dy] == label
                if padded[y + dy, x + dx] == label and not on_left:
                    y, x = y + dy, x + dx
                else:
                    corners[used, 0] = x - 1 + (1 + dx + dy) // 2
                    corners[used, 1] = y - 1 + (1 + dy - dx) // 2
                    used += 1
                    if on_left:
                        y, x, dy, dx = y + dy - dx, x + dx + dy, -dx, dy
                    else:
                        dy, dx = dx, -dy
                if y == row and x == column and dx == 1:
                    break
            rings[count, 2] = used
            count += 1
    return count
