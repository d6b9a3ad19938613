"""Spreading from each spot's maximum, within a box around it."""

import numpy as np
from numba.extending import register_jitable

from napari_moran.backend.compiled import in_bands, kernel
from napari_moran.backend.image import Array


def stand_apart(response: Array, seeds: Array, saddles: Array, reach: Array) -> Array:
    """Return whether each maximum falls to its saddle before it meets a higher one."""
    apart = np.empty(len(seeds), bool)

    def band(a: int, b: int) -> None:
        _stand_apart(response, places[a:b], saddles[a:b], *scratch(reach), apart[a:b])

    places = np.column_stack(np.unravel_index(seeds, response.shape))
    in_bands(band, len(seeds), 8)
    return apart


def grow(raised: Array, seeds: Array, reach: Array, steps: Array, labels: Array) -> Array:
    """Label each seed's pixels, the nearer seed winning, and return the centres as (3, N)."""
    places, sums = np.column_stack(np.unravel_index(seeds, raised.shape)), np.zeros((4, len(seeds)))
    _grow(raised, places, raised.take(seeds).astype(float), steps, *scratch(reach), labels, sums)
    with np.errstate(invalid="ignore", divide="ignore"):
        return sums[:3] / sums[3]


def scratch(reach: Array) -> tuple[Array, Array]:
    """Return what `flood` takes as `seen` and `found`."""
    seen = np.full(2 * reach + 1, -1)
    return seen, np.empty((seen.size + 1, 3), np.int64)


@kernel
def flood(
    image: Array, seeds: Array, n: int, limits: tuple[float, ...], seen: Array, found: Array
) -> int:
    """List in `found` the pixels that join seed `n`, and return their number.

    The `limits` are the value to stay above, the highest step up, and the value that ends the
    search with 0. Beside the seed any step will do, since it may lie off the top.
    `seen` is the box around the seed, and notes which seed last visited each pixel.
    """
    (depth, height, width), (deep, tall, wide), (low, rise, high) = image.shape, seen.shape, limits
    cz, cy, cx = seeds[n, 0], seeds[n, 1], seeds[n, 2]
    found[0, 0], found[0, 1], found[0, 2] = cz, cy, cx
    seen[deep >> 1, tall >> 1, wide >> 1] = n
    done, count, near = 0, 1, (wide >> 1) * (wide >> 1) + 20
    while done < count:
        pz, py, px = found[done, 0], found[done, 1], found[done, 2]
        most, higher = image[pz, py, px] + rise, False
        # Nothing here branches on the picture, which no processor can foresee. A step out of
        # the box or the image stays in place, where the seed has been.
        for side in range(6):
            if side < 2 and depth == 1:
                continue
            step = 2 * (side & 1) - 1
            z, y, x = pz + step * (side < 2), py + step * (side >> 1 == 1), px + step * (side > 3)
            z = z if (z >= 0) & (z < depth) & (abs(z - cz) <= deep >> 1) else pz
            y = y if (y >= 0) & (y < height) & (abs(y - cy) <= tall >> 1) else py
            x = x if (x >= 0) & (x < width) & (abs(x - cx) <= wide >> 1) else px
            dz, dy, dx = z - cz, y - cy, x - cx
            k, j, i = (
                np.uint64(dz + (deep >> 1)),
                np.uint64(dy + (tall >> 1)),
                np.uint64(dx + (wide >> 1)),
            )
            value, last = image[np.uint64(z), np.uint64(y), np.uint64(x)], seen[k, j, i]
            beside = (dz == 0) & (20 * (dy * dy + dx * dx) <= near)
            joins = (last != n) & (value > low) & (beside | (value <= most))
            # Of two equal maxima, the first is the higher.
            earlier = (dz * height + dy) * width + dx < 0
            higher |= joins & ((value > high) | ((value == high) & earlier))
            seen[k, j, i] = last + (n - last) * joins
            found[count, 0], found[count, 1], found[count, 2] = z, y, x
            count += joins
        if higher:
            return 0
        done += 1
    return count


@kernel
def _stand_apart(
    response: Array, seeds: Array, saddles: Array, seen: Array, found: Array, apart: Array
) -> None:
    for n in range(len(seeds)):
        top = np.float64(response[seeds[n, 0], seeds[n, 1], seeds[n, 2]])
        apart[n] = flood(response, seeds, n, (saddles[n], np.inf, top), seen, found) > 0


@register_jitable
def _weight(value: float, top: float) -> float:
    """Weights that fall to 0 at the outline keep the pixel grid out of a centre.

    Light beyond a spot's own top is a brighter neighbour's.
    """
    weight = (value if value < top else top) - top / 2
    return weight if weight > 1e-9 else 1e-9


@kernel
def _grow(
    raised: Array,
    seeds: Array,
    tops: Array,
    steps: Array,
    seen: Array,
    found: Array,
    labels: Array,
    sums: Array,
) -> None:
    for n in range(len(seeds)):
        top = tops[n]
        count = flood(raised, seeds, n, (top / 2, 0.05 * top, np.inf), seen, found)
        for m in range(count):
            z, y, x = found[m, 0], found[m, 1], found[m, 2]
            other = labels[z, y, x] - 1
            if other >= 0:
                nearer = 0.0
                for axis in range(3):
                    own, theirs = (
                        found[m, axis] - seeds[n, axis],
                        found[m, axis] - seeds[other, axis],
                    )
                    nearer += (theirs * theirs - own * own) * steps[axis] * steps[axis]
                if nearer < 0 or (nearer == 0 and top <= tops[other]):
                    continue
                weight = _weight(raised[z, y, x], tops[other])
                sums[3, other] -= weight
                for axis in range(3):
                    sums[axis, other] -= weight * found[m, axis]
            labels[z, y, x] = n + 1
            weight = _weight(raised[z, y, x], top)
            sums[3, n] += weight
            for axis in range(3):
                sums[axis, n] += weight * found[m, axis]
