"""Writing labels to OME-Zarr, a chunk at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.image import Array

# Each level of the pyramid is this many times coarser in Y and X, down to about this side.
_STEP, _SMALLEST_SIDE = 4, 2048


@dataclass(frozen=True)
class LabelPyramid:
    """int32 labels at several resolutions, all written when the finest is.

    Writers of different blocks of the shape given to `create` share no file.
    """

    levels: tuple[Any, ...]

    @classmethod
    def create(
        cls,
        path: Path,
        axes: str,
        shape: tuple[int, ...],
        block: tuple[int, ...],
        spacing_um: Mapping[str, float],
    ) -> "LabelPyramid":
        """Begin an OME-Zarr 0.5 label image that is all 0."""
        import zarr
        from zarr.codecs import BloscCodec

        factors = [1]
        while max(shape[-2:]) > _SMALLEST_SIDE * factors[-1]:
            if any(side % (factors[-1] * _STEP) for side in block[-2:]):
                break
            factors.append(factors[-1] * _STEP)
        group = zarr.create_group(str(path), attributes=_metadata(axes, spacing_um, factors))
        fast = BloscCodec(cname="lz4", clevel=5, shuffle="noshuffle")
        return cls(
            tuple(
                group.create_array(
                    str(depth),
                    shape=(*shape[:-2], *(math.ceil(side / factor) for side in shape[-2:])),
                    chunks=(*block[:-2], *(_chunk_side(side // factor) for side in block[-2:])),
                    dtype=np.int32,
                    compressors=fast,
                    dimension_names=list(axes.lower()),
                )
                for depth, factor in enumerate(factors)
            )
        )

    def __getitem__(self, key: Any) -> Array:
        return np.asarray(self.levels[0][key])

    def __setitem__(self, key: tuple[Any, ...], labels: Array) -> None:
        for depth, level in enumerate(self.levels):
            factor = _STEP**depth
            sides = (
                slice(side.start // factor, math.ceil(side.stop / factor)) for side in key[-2:]
            )
            level[(*key[:-2], *sides)] = labels[..., ::factor, ::factor]


def _chunk_side(block: int) -> int:
    """Return the largest side up to 1024 that a block holds a whole number of."""
    return max(side for side in range(1, 1025) if block % side == 0)


def _metadata(axes: str, spacing_um: Mapping[str, float], factors: list[int]) -> dict[str, Any]:
    described = [
        {"name": axis.lower(), "type": "time" if axis == "T" else "space"}
        | ({"unit": "micrometer"} if axis in spacing_um else {})
        for axis in axes
    ]
    scales = (
        [spacing_um.get(axis, 1.0) * (factor if axis in "YX" else 1) for axis in axes]
        for factor in factors
    )
    datasets = [
        {"path": str(depth), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        for depth, scale in enumerate(scales)
    ]
    multiscales = [{"axes": described, "datasets": datasets}]
    return {"ome": {"version": "0.5", "multiscales": multiscales, "image-label": {}}}
