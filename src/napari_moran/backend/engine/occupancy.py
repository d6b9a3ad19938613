"""Which parts of a sample hold a specimen, and which are empty glass or a blank field."""

from collections.abc import Sequence

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.image import Array


def on_specimen(
    places: Sequence[Array], found: Sequence[Array], shapes: Sequence[Sequence[int]], sigma: float
) -> list[Array]:
    """Tell which of each frame's `places` lie in a tile that is not plainly empty.

    Such a tile has far fewer of the positions `found` than those usually have beside them.
    """
    tiles = [_tiles(own, shape, sigma) for own, shape in zip(places, shapes, strict=True)]
    counts = [
        np.bincount(_tiles(own, shape, sigma), minlength=asked.max(initial=0) + 1)
        for own, shape, asked in zip(found, shapes, tiles, strict=True)
    ]
    every = np.concatenate(counts)
    usual = every @ (every - 1) / max(every.sum(), 1)
    return [own[asked] + 1 > c.EMPTY * usual for own, asked in zip(counts, tiles, strict=True)]


def _tiles(positions: Array, shape: Sequence[int], sigma: float) -> Array:
    plane = np.array(shape[-2:])
    across = np.maximum(np.rint(plane / sigma / c.TILE), 1).astype(int)
    y, x = (positions[:, -2:] * across // plane).T
    return np.asarray(y * across[1] + x)
