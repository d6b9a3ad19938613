"""What a dock's result rests on besides its settings, for the next dock and for a batch."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from napari.layers import Labels, Layer

from napari_moran.batch.recipe import NAME
from napari_moran.io.images.read import image_stem
from napari_moran.widgets.model.fields import file_of
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.model.napari_private import is_painted

THIS_IMAGE, OPEN_IMAGES = "image", "open"
_STAIN = re.compile(r"[-_. ][^\W\d_][^\W_]*$")


@dataclass(frozen=True)
class Scope:
    """The layers that a dock analyses and counts in, and where it calibrates."""

    image: Layer | None = None
    region: Layer | None = None
    cells: Layer | None = None
    calibrated_on: str | Path = THIS_IMAGE
    # What is linked, in place of the spots that would be found in the image.
    spots: Layer | None = None

    @property
    def files(self) -> dict[str, str]:
        """How a batch finds each image's "region" and "cells", if these came from such files."""
        image, found = self.image and file_of(self.image), {}
        for role, layer in self._outlines.items():
            if image and isinstance(layer, Labels):
                path = layer.metadata.get("annotation_path") or layer.source.path
                found[role] = path and pattern_of(Path(path), Path(image[0]))
        return {role: pattern for role, pattern in found.items() if pattern}

    @property
    def unsaved(self) -> dict[str, Layer]:
        """The region and cells that `files` lacks, or that have been painted on since."""
        files = self.files
        return {r: each for r, each in self._outlines.items() if r not in files or is_painted(each)}

    @property
    def _outlines(self) -> dict[str, Layer]:
        layers = {"region": self.region, "cells": self.cells}
        return {role: each for role, each in layers.items() if each and not is_image(each)}


def names_of(image: Path) -> list[str]:
    """Return what {name} may stand for: the image's name, or that of its field.

    >>> names_of(Path("cell1_DAPI.tif")), names_of(Path("cell_1.tif"))
    (['cell1_DAPI', 'cell1'], ['cell_1'])
    """
    return [*dict.fromkeys([stem := image_stem(image), _STAIN.sub("", stem) or stem])]


def stain_of(layer: Layer) -> str:
    """Return a layer's channel, or else the stain in its file's name."""
    return layer.metadata.get("channel") or stain_in(Path(layer.metadata.get("path") or "unsaved"))


def stain_in(image: Path) -> str:
    """Return the last word of a file's name, if that can be a stain."""
    names = names_of(image)
    return names[0][len(names[-1]) + 1 :]


def stain_file(image: Path, stain: str) -> Path | None:
    """Return the file of another stain of an image's field, if there is one."""
    own, field = (names := names_of(image))[0], names[-1]
    file = image.parent / image.name.replace(own, own[: len(field) + 1] + stain, 1)
    return file if own != field and file.exists() else None


def pattern_of(file: Path, image: Path) -> str | None:
    """Return what stands for the like of a file with each image, if it is named after this one.

    >>> pattern_of(Path("masks/cell1_cp.png"), Path("raw/cell1_GFP.tif"))
    '../masks/{name}_cp.png'
    >>> pattern_of(Path("cell10_cp.png"), Path("cell1.tif"))
    """
    folder = file.absolute().parent
    if folder.anchor == image.absolute().anchor:
        folder = Path(os.path.relpath(folder, image.parent))
    for name in names_of(image):
        pattern = re.sub(rf"(?<![^\W_]){re.escape(name)}(?!\d)", NAME, file.name, count=1)
        if NAME in pattern:
            return (folder / pattern).as_posix()
    return None
