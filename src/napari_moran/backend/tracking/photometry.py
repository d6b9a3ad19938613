"""The light at given places, whether or not a spot was found there."""

import math
from dataclasses import replace

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.channels import Channel
from napari_moran.backend.source.frame import as_volume

FWHM = 2.355
_RING = 48


def read_volume(objects: Objects, frame: int, channel: Channel | None = None) -> Array:
    """Return a frame as float32 (Z, Y, X) in which the spots are bright, whatever the region."""
    stack = replace(objects.stack, channel=channel or objects.stack.channel, regions=None)
    pixels = as_volume(np.asarray(stack.frame((frame,)).pixels, np.float32))
    return -pixels if objects.settings.dark else np.require(pixels, requirements=["C", "W"])


def sigmas_of(widths: Array) -> Array:
    """Return the SDs of a Gaussian of these widths along z, y and x; z's is 0 in a plane."""
    return np.where(widths > 0, np.maximum(widths / FWHM, 0.6), 0)


def total_light(sigmas: Array) -> float:
    """Return the sum over a Gaussian spot of height 1."""
    return float(np.prod(math.sqrt(2 * math.pi) * sigmas[sigmas > 0]))


def fit_heights(volume: Array, places: Array, sigmas: Array) -> Array:
    """Return the height of a Gaussian fitted at each z, y and x, its background and the noise.

    These two are the trimmed mean and the spread of a square of pixels around the place.
    """
    found = np.full((len(places), 3), np.nan)
    _fit(volume, np.ascontiguousarray(places), np.maximum(sigmas, 1e-3), found)
    return found.T


@kernel
def _fit(volume: Array, places: Array, sigmas: Array, found: Array) -> None:
    depth, height, width = volume.shape
    gap = int(3 * max(sigmas[1], sigmas[2]) + 1.5)
    around, ring = np.empty(_RING + 4, np.float32), np.empty(_RING + 4)
    along = np.empty(2 * gap + 1)
    far_z, far_y, far_x = int(2 * sigmas[0] + 0.5), int(2 * sigmas[1] + 1), int(2 * sigmas[2] + 1)
    for spot in range(len(places)):
        cz, cy, cx = places[spot, 0], places[spot, 1], places[spot, 2]
        z0, y0, x0 = math.floor(cz + 0.5), math.floor(cy + 0.5), math.floor(cx + 0.5)
        if not (0 <= z0 < depth and 0 <= y0 < height and 0 <= x0 < width):
            continue
        count = 0
        for shift in range(-gap, gap, -(-8 * gap // _RING)):
            for dy, dx in ((-gap, shift), (shift, gap), (gap, -shift), (-shift, -gap)):
                if 0 <= y0 + dy < height and 0 <= x0 + dx < width:
                    around[count] = volume[z0, y0 + dy, x0 + dx]
                    count += math.isfinite(around[count])
        if count < 4:
            continue
        _sort(around, count, ring)
        low, background = count // 6, 0.0
        for at in range(low, count - low):
            background += ring[at] / (count - 2 * low)
        left, right = max(x0 - far_x, 0), min(x0 + far_x + 1, width)
        for x in range(left, right):
            along[x - left] = math.exp(-0.5 * ((x - cx) / sigmas[2]) ** 2)
        signal, squares = 0.0, 0.0
        for z in range(max(z0 - far_z, 0), min(z0 + far_z + 1, depth)):
            for y in range(max(y0 - far_y, 0), min(y0 + far_y + 1, height)):
                row = math.exp(-0.5 * (((z - cz) / sigmas[0]) ** 2 + ((y - cy) / sigmas[1]) ** 2))
                for x in range(left, right):
                    if math.isfinite(volume[z, y, x]):
                        weight = row * along[x - left]
                        signal += weight * (volume[z, y, x] - background)
                        squares += weight * weight
        found[spot, 0], found[spot, 1] = signal / squares, background
        # A sixth of Gaussian noise lies further than 0.97 SDs out on each side.
        found[spot, 2] = (ring[count - 1 - low] - ring[low]) / 1.94


@kernel
def _sort(values: Array, count: int, ordered: Array) -> None:
    """Sort a few values by counting, which has no branch for noise to mislead."""
    values[count:], ordered[:] = np.inf, np.nan
    for at in range(count):
        value, rank = values[at], np.int32(0)
        for other in range(_RING):
            rank += np.int32(values[other] < value)
        ordered[rank] = value
    for at in range(1, count):  # equal values have left gaps
        ordered[at] = ordered[at - 1] if math.isnan(ordered[at]) else ordered[at]
