"""Writing labels as calibrated TIFF files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tifffile

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.atomic import atomic_path

# ImageJ has no 32-bit integers; floats hold every whole number up to here.
_LARGEST_EXACT_FLOAT = 2**24


def write_labels(
    path: str | Path,
    labels: Array,
    axes: str = "YX",
    spacing_um: Mapping[str, float] | None = None,
) -> None:
    """Write labels with axes among TZYX, in that order, as a TIFF that Fiji opens calibrated.

    They are 16-bit up to label 65,535 and 32-bit floats beyond, as in ImageJ itself.
    """
    labels = np.asarray(labels)
    highest = int(labels.max(initial=0))
    if labels.min(initial=0) < 0 or highest > _LARGEST_EXACT_FLOAT:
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
            (labels[index].astype(dtype) for index in np.ndindex(labels.shape[:-2])),
            shape=labels.shape,
            dtype=dtype,
            imagej=True,
            resolution=resolution,
            metadata=metadata,
            compression="zlib",
            compressionargs={"level": 1},
            software="napari-moran",
        )
