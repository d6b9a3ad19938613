"""Telling which files are images of their own, so that a multi-file set counts once."""

import re
from collections.abc import Iterable
from pathlib import Path

import tifffile

from napari_moran.backend.errors import InputError
from napari_moran.io.images.formats import IMAGE_SUFFIXES, TIFF, is_zarr
from napari_moran.io.images.micro_manager import stack_files
from napari_moran.io.images.ome import OmeHeader
from napari_moran.io.reading import reading

# MetaMorph saves NAME_w1_thumb.tif, perhaps with a number or a GUID, beside each image.
_THUMBNAIL = re.compile(r"_thumb(_[st]?\d+)*_?(\[?[0-9a-f-]{36}\]?)?$", re.IGNORECASE)


def is_image(path: Path) -> bool:
    """Tell by its name whether a file is an image; an OME-Zarr folder is one too."""
    return is_zarr(path) if path.is_dir() else path.suffix.lower() in IMAGE_SUFFIXES


def distinct_images(paths: Iterable[Path]) -> list[Path]:
    """Return the paths with one file for each multi-file set, and no thumbnail files.

    A file that cannot be read is kept, so that reading it gives the cause.
    """
    chosen: dict[Path, Path] = {}
    firsts: dict[Path, Path] = {}
    for path in paths:
        if _THUMBNAIL.search(path.stem):
            continue
        if path not in firsts:
            members = _members(path)
            firsts |= dict.fromkeys([path, *members], members[0])
        first = firsts[path]
        if first == path or first not in chosen:
            chosen[first] = path
    return list(chosen.values())


def _members(path: Path) -> list[Path]:
    """Return the file that stands for a file's set, and then any others that are known."""
    if path.suffix.lower() not in TIFF.suffixes:
        return [path]
    if path.parent.name.lower().endswith(".oif.files"):
        main = path.parent.with_suffix("")
        return [main if main.is_file() else path]
    try:
        with reading(path):
            if files := stack_files(path):
                return [file.path for file in files]
            with tifffile.TiffFile(path) as tiff:
                header = OmeHeader.of(path, tiff)
            return [header.first_file if header else path]
    except InputError:
        return [path]
