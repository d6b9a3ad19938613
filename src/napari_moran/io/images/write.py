"""Writing labels as calibrated TIFF files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np
import tifffile

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.atomic import atomic_path

# ImageJ has no 32-bit integers; floats hold every whole number up to here.
_LARGEST_EXACT_FLOAT = 2**24


class Planes(Protocol):
    """An array, or labels that are drawn when a place along their first axis is asked for."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    def __getitem__(self, index: int, /) -> Array: ...


def write_labels(
    path: str | Path,
    labels: Planes,
    axes: str = "YX",
    spacing_um: Mapping[str, float] | None = None,
) -> None:
    """Write labels with axes among TZYX, in that order, as a TIFF that Fiji opens calibrated.

    They are 16-bit up to label 65,535 and 32-bit floats beyond, as in ImageJ itself.
    """
    lows, highs = zip(
        *((plane.min(initial=0), plane.max(initial=0)) for plane in _planes(labels)), strict=True
    )
    highest = int(max(highs))
    if min(lows) < 0 or highest > _LARGEST_EXACT_FLOAT:
        raise InputError(
            f"Fiji holds labels from 0 to {_LARGEST_EXACT_FLOAT:,}; "
            "renumber them, or save fewer planes at a time."
        )
    dtype = np.dtype(np.uint16 if highest < 2**16 else np.float32)
    spacing = spacing_um or {}
    metadata: dict[str, str | float] = {"axes": axes, "min": 0, "max": max(highest, 1)}
    resolution = None
    if "X" in spacing:
        resolution = (1 / spacing["X"], 1 / spacing.get("Y", spacing["X"]))
        metadata["unit"] = "micron"
        if "Z" in axes and "Z" in spacing:
            metadata["spacing"] = spacing["Z"]
        elif "Z" in axes:  # or ImageJ would take the step for 1 µm
            metadata["zunit"] = "pixel"
    with atomic_path(path) as partial:
        tifffile.imwrite(
            partial,
            (plane.astype(dtype) for plane in _planes(labels)),
            shape=labels.shape,
            dtype=dtype,
            imagej=True,
            resolution=resolution,
            metadata=metadata,
            compression="zlib",
            compressionargs={"level": 1},
            software="napari-moran",
        )


def _planes(labels: Planes) -> Iterator[Array]:
    shape = labels.shape
    for block in (labels[at] for at in range(shape[0])) if len(shape) > 2 else [labels]:
        yield from np.asarray(block).reshape(-1, *shape[-2:])
