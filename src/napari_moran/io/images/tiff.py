"""The scenes of a TIFF file, of whichever flavour."""

import logging
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_moran.backend.errors import InputError
from napari_moran.io.images.axes import samples_as_channels
from napari_moran.io.images.micro_manager import stack_files, stack_scene
from napari_moran.io.images.ome import OmeHeader
from napari_moran.io.images.scene import (
    KeptOpen,
    Scene,
    is_specimen,
    refuse_absurd,
    refuse_many_planes,
)
from napari_moran.io.images.tiff_metadata import describe
from napari_moran.io.images.tiff_pixels import series_level
from napari_moran.io.reading import damaged

# What tifffile would print about a damaged file is checked for below, and said in one sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_GATHER = "put all its files in one folder, under their first names"
_OPACITY = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def scenes(path: Path) -> Iterator[Scene]:
    """Yield each series that is no thumbnail."""
    if files := stack_files(path):
        yield stack_scene(path, files)
        return
    opened = KeptOpen(path, tifffile.TiffFile(path))
    if not len(opened.file.pages):
        raise damaged(path, "it ends before its first plane")
    header = OmeHeader.of(path, opened.file)
    if header and header.path != path:
        opened = KeptOpen(path, tifffile.TiffFile(header.first_file, omexml=header.xml))
    tiff = opened.file
    first = tiff.pages.first
    if first.dtype is None or not first.size:
        raise damaged(path, "its first plane has no size or type")
    refuse_absurd(path, first.shape, first.dtype, tiff.filehandle.size)
    if header:
        header.refuse_absurd()
    _refuse_cut_short(path, tiff)
    specimens = [
        series
        for index, series in enumerate(tiff.series)
        if is_specimen(series.name) and not (index and series.keyframe.is_reduced)
    ]
    lost = header.missing_files() if header else []
    for series in specimens or tiff.series[:1]:
        # LSM files have positions (P) and tiles (M); elsewhere P is a phase.
        axes = series.axes.replace("M", "R").replace("P", "R" if tiff.is_lsm else "Q")
        levels = tuple(
            series_level(level, opened) for level in series.levels if level.axes == series.axes
        )
        scene = _with_planes(path, Scene(series.name, axes, series.dtype, levels), series)
        if header and lost:
            lacks = f"is part of a set that lacks {{}}; {_GATHER}"
            if own := header.missing_files(header.image_of(series)):
                raise InputError(f"{path.name} {lacks.format(own[0])}.")
            scene = replace(scene, warnings=(f"{path.name} {lacks.format(lost[0])}.",))
        yield _samples_named(describe(scene, tiff, series, header), series.keyframe)


def _with_planes(path: Path, scene: Scene, series: tifffile.TiffPageSeries) -> Scene:
    """Number the planes; those that an index declares may not be there."""
    count = series.size // series.keyframe.size
    refuse_many_planes(path, count)
    outer = next((n for n in range(series.ndim) if math.prod(scene.shape[:n]) == count), None)
    if outer is None:
        return scene
    stored = np.ones(count, bool)
    if series.kind in ("ome", "ndtiff", "mmstack"):
        stored[:] = [page is not None and any(page.databytecounts) for page in series]
    return scene.holding(stored.reshape(scene.shape[:outer]))


def _samples_named(scene: Scene, page: tifffile.TiffPage) -> Scene:
    """Return the scene with samples that are neither colour nor opacity as channels."""
    extra = page.extrasamples
    is_grey = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.MINISWHITE)
    if "S" not in scene.axes or not (is_grey or any(kind not in _OPACITY for kind in extra)):
        return scene
    axis = scene.axes.index("S")
    first_extra = scene.shape[axis] - len(extra)
    opacity = [first_extra + at for at, kind in enumerate(extra) if kind in _OPACITY]
    kept = [at for at in range(scene.shape[axis]) if at not in opacity]
    return samples_as_channels(scene.take(axis, kept))


def _refuse_cut_short(path: Path, tiff: tifffile.TiffFile) -> None:
    """Refuse a file that has lost planes, of which tifffile would return those that are left."""
    if tiff.is_lsm or tiff.is_micromanager or tiff.is_scanimage:  # these index planes their own way
        return
    series, handle = tiff.series[0], tiff.filehandle
    if series.kind == "imagej" and series.dataoffset is not None:  # one block, checked when read
        return
    claimed = (tiff.imagej_metadata or {}).get("images")
    if series.kind == "generic" and isinstance(claimed, int) and claimed > len(tiff.pages):
        refuse_absurd(path, (claimed, *series.keyframe.shape), series.dtype)
        raise damaged(path, f"it holds {len(tiff.pages):,} of its {claimed:,} planes")
    if (link := tiff.pages.next_page_offset) is not None:
        handle.seek(link)
        (following,) = struct.unpack(tiff.tiff.offsetformat, handle.read(tiff.tiff.offsetsize))
        if following >= handle.size - tiff.tiff.tagsize:
            raise damaged(path, f"it ends after plane {len(tiff.pages):,}")
