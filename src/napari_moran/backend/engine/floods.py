"""Kernels that spread from each spot's maximum, within a box around it."""

import numpy as np
from numba.extending import register_jitable

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array


@kernel
def _flood(
    image: Array, seed: int, low: float, rise: float, reach: Array, seen: Array, found: Array
) -> int:
    """List in `found` the pixels above `low` that join the seed with no step up over `rise`.

    Beside the seed any step will do, since it may lie off the top.
    `seen` is a box of `reach` around the seed, and notes which seed last visited each pixel.
    """
    depth, height, width = image.shape
    cz, cy, cx = seed // (height * width), seed // width % height, seed % width
    found[0, 0], found[0, 1], found[0, 2] = cz, cy, cx
    seen[reach[0], reach[1], reach[2]] = seed
    done, count = 0, 1
    while done < count:
        here = image[found[done, 0], found[done, 1], found[done, 2]]
        for side in range(0 if depth > 1 else 2, 6):
            step = 2 * (side & 1) - 1
            z = found[done, 0] + step * (side < 2)
            y = found[done, 1] + step * (side >> 1 == 1)
            x = found[done, 2] + step * (side > 3)
            if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
                continue
            if abs(z - cz) > reach[0] or abs(y - cy) > reach[1] or abs(x - cx) > reach[2]:
                continue
            k, j, i = z - cz + reach[0], y - cy + reach[1], x - cx + reach[2]
            beside = z == cz and 20 * ((y - cy) ** 2 + (x - cx) ** 2) <= reach[2] ** 2 + 20
            value = image[z, y, x]
            if seen[k, j, i] != seed and value > low and (beside or value <= here + rise):
                seen[k, j, i] = seed
                found[count, 0], found[count, 1], found[count, 2] = z, y, x
                count += 1
        done += 1
    return count


@kernel
def stand_apart(response: Array, seeds: Array, saddles: Array, reach: Array) -> Array:
    """Return whether each maximum falls to its saddle before it meets a higher one."""
    _, height, width = response.shape
    seen = np.full((2 * reach[0] + 1, 2 * reach[1] + 1, 2 * reach[2] + 1), -1)
    found, flat = np.empty((seen.size, 3), np.int64), response.reshape(-1)
    apart = np.ones(len(seeds), np.bool_)
    for n in range(len(seeds)):
        seed = seeds[n]
        for m in range(_flood(response, seed, saddles[n], np.inf, reach, seen, found)):
            at = (found[m, 0] * height + found[m, 1]) * width + found[m, 2]
            if flat[at] > flat[seed] or (flat[at] == flat[seed] and at < seed):
                apart[n] = False
    return apart


@register_jitable
def _weight(value: float, top: float) -> float:
    """Weights that fall to 0 at the outline keep the pixel grid out of a centre.

    Light beyond a spot's own top is a brighter neighbour's.
    """
    return max(min(value, top) - top / 2, 1e-9)


@kernel
def grow(raised: Array, seeds: Array, reach: Array, steps: Array, labels: Array) -> Array:
    """Label each seed's pixels, the nearer seed winning, and return the centres as (3, N)."""
    seen = np.full((2 * reach[0] + 1, 2 * reach[1] + 1, 2 * reach[2] + 1), -1)
    found, flat = np.empty((seen.size, 3), np.int64), raised.reshape(-1)
    places, sums = np.empty((len(seeds), 3), np.int64), np.zeros((4, len(seeds)))
    for n in range(len(seeds)):
        top = np.float64(flat[seeds[n]])
        count = _flood(raised, seeds[n], top / 2, 0.05 * top, reach, seen, found)
        for axis in range(3):
            places[n, axis] = found[0, axis]
        for m in range(count):
            z, y, x = found[m, 0], found[m, 1], found[m, 2]
            other = labels[z, y, x] - 1
            if other >= 0:
                nearer = 0.0
                for axis in range(3):
                    own, theirs = (
                        found[m, axis] - places[n, axis],
                        found[m, axis] - places[other, axis],
                    )
                    nearer += (theirs * theirs - own * own) * steps[axis] * steps[axis]
                if nearer < 0 or (nearer == 0 and top <= flat[seeds[other]]):
                    continue
                weight = _weight(raised[z, y, x], flat[seeds[other]])
                sums[3, other] -= weight
                for axis in range(3):
                    sums[axis, other] -= weight * found[m, axis]
            labels[z, y, x] = n + 1
            weight = _weight(raised[z, y, x], flat[seeds[n]])
            sums[3, n] += weight
            for axis in range(3):
                sums[axis, n] += weight * found[m, axis]
    for n in range(len(seeds)):
        for axis in range(3):
            sums[axis, n] /= sums[3, n]
    return sums[:3]
