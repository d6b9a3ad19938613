"""Reading a window of a TIFF series, decoding only the strips or tiles that it touches."""

import itertools
import math
import threading
from pathlib import Path

import numpy as np
import tifffile

from napari_moran.backend.image import Array
from napari_moran.io.images.scene import KeptOpen, Level, Window, by_planes, window_shape
from napari_moran.io.reading import damaged

Page = tifffile.TiffPage | tifffile.TiffFrame


def series_level(series: tifffile.TiffPageSeries, opened: KeptOpen[tifffile.TiffFile]) -> Level:
    """Return a series' pixels; the file stays open while the level exists."""
    keyframe, shape = series.keyframe, series.shape
    if series.dataoffset is not None and not series.is_multifile and not series.transform:
        return _contiguous(series)
    inner = next(n for n in range(len(shape) + 1) if math.prod(shape[::-1][:n]) >= keyframe.size)
    inner = max(inner, len(shape) - min(series.axes.find(axis) % len(shape) for axis in "YX"))
    plane_shape = shape[-inner:]
    # Windows can be cut from a page unless its writer folded other axes into it.
    windowed = plane_shape == keyframe.shape and not series.transform

    def read_plane(index: tuple[int, ...], window: Window) -> Array:
        with opened.lock:
            page = series[int(np.ravel_multi_index(index, shape[:-inner])) if index else 0]
            if page is None:
                raise damaged(opened.path, "a plane is missing")
            _refuse_missing_data(opened.path, page)
            if not windowed or window_shape(window) == plane_shape:
                pixels = _whole(page)
                pixels = series.transform(pixels) if series.transform else pixels
                return pixels.reshape(plane_shape)[window]
        return _window(page, window, opened.lock)

    chunks = plane_shape
    if windowed:
        steps = dict(zip("YX", _segment_shape(keyframe)[2:], strict=False))
        chunks = tuple(steps.get(a, n) for a, n in zip(keyframe.axes, plane_shape, strict=True))
    return by_planes(shape, series.dtype, chunks, read_plane)


def page_window(page: Page, opened: KeptOpen[tifffile.TiffFile], window: Window) -> Array:
    """Return a part of one page."""
    _refuse_missing_data(opened.path, page)
    return _window(page, window, opened.lock)


def _contiguous(series: tifffile.TiffPageSeries) -> Level:
    tiff, shape, offset = series.keyframe.parent, series.shape, series.dataoffset or 0
    path, dtype = Path(tiff.filehandle.path), series.dtype.newbyteorder(tiff.byteorder)
    if offset + series.nbytes > tiff.filehandle.size:
        raise damaged(
            path, f"its header claims {series.nbytes:,} bytes and it has {tiff.filehandle.size:,}"
        )

    def read(window: Window) -> Array:
        if window_shape(window) == shape:
            return np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)
        # Mapped anew each time, so that what was read does not stay in this process's memory.
        return np.array(np.memmap(path, dtype, "r", offset, shape)[window], dtype.newbyteorder("="))

    return Level(shape, read, (1,) * len(shape))


def _refuse_missing_data(path: Path, page: Page) -> None:
    """Refuse a page with strips or tiles missing, which tifffile would fill with zeros."""
    ends = np.add(page.dataoffsets, page.databytecounts, dtype=float)
    if len(ends) < math.prod(_keyframe(page).chunked) or ends.max() > page.parent.filehandle.size:
        raise damaged(path, "some of its pixels are missing")


def _keyframe(page: Page) -> tifffile.TiffPage:
    assert page.keyframe is not None
    return page.keyframe


def _whole(page: Page) -> Array:
    handle = page.parent.filehandle
    if not handle.closed:
        return np.asarray(page.asarray())
    handle.open()  # the other files of a set are kept closed: there may be thousands
    try:
        return np.asarray(page.asarray())
    finally:
        handle.close()


def _segment_shape(keyframe: tifffile.TiffPage) -> tuple[int, ...]:
    """Return the shape of a strip or tile, along the five axes of `keyframe.shaped`."""
    _, _, height, width, samples = keyframe.shaped
    if keyframe.is_tiled:
        return (1, keyframe.tiledepth, keyframe.tilelength, keyframe.tilewidth, samples)
    return (1, 1, min(keyframe.rowsperstrip, height), width, samples)


def _window(page: Page, window: Window, lock: threading.RLock) -> Array:
    keyframe = _keyframe(page)
    given = dict(zip(keyframe.axes, window, strict=True))
    samples_first = keyframe.shaped[0] > 1
    full = tuple(given.get(axis, slice(0, 1)) for axis in ("SZYX-" if samples_first else "-ZYXS"))
    path = page.parent.filehandle.path
    if keyframe.is_final:
        dtype = np.dtype(keyframe.dtype).newbyteorder(page.parent.byteorder)
        mapped = np.memmap(path, dtype, "r", page.dataoffsets[0], keyframe.shape)
        return np.array(mapped[window])
    steps = _segment_shape(keyframe)
    grid = [-(-length // step) for length, step in zip(keyframe.shaped, steps, strict=True)]
    touched = (range(p.start // n, -(-p.stop // n)) for p, n in zip(full, steps, strict=True))
    pixels = np.zeros(window_shape(full), keyframe.dtype)
    with lock:
        decode = keyframe.decode
    with Path(path).open("rb") as file:
        for place in itertools.product(*touched):
            index = int(np.ravel_multi_index(place, grid))
            if not page.databytecounts[index]:  # an empty tile is not stored
                continue
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index])
            segment, corner, _ = decode(
                data, index, jpegtables=page.jpegtables, jpegheader=keyframe.jpegheader
            )
            assert segment is not None
            source, target = [], []
            for part, start, length in zip(full, corner, (1, *segment.shape), strict=True):
                low, high = max(part.start, start), min(part.stop, start + length)
                source.append(slice(low - start, high - start))
                target.append(slice(low - part.start, high - part.start))
            pixels[tuple(target)] = segment[None][tuple(source)]
    return pixels.reshape(window_shape(window))
