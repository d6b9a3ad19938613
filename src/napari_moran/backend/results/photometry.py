"""The background around each object, and around all of them."""

import math

import cv2
import numpy as np

from napari_moran.backend.compiled import in_bands, kernel_without_nan
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import Frame, as_rows, as_volume

# The gap between an object and its rectangle is half its width, within these limits.
_NEAREST, _FURTHEST = 2, 16
_ENOUGH = 24
# Of second differences of Gaussian noise.
_SD_PER_STEP = math.sqrt(math.pi / 12)
_DARK_BLOCK, _DARKEST = 16, 0.02


def surroundings(frame: Frame, labels: Array, boxes: Array) -> tuple[Array, Array]:
    """Return the background and the noise around objects with these `Totals.boxes`.

    The background is the median, and the noise the spread from pixel to pixel, along a
    rectangle around the object, passing over other objects.
    """
    pixels = as_volume(frame.floats)
    free = as_volume(labels == 0 if frame.valid is None else (labels == 0) & frame.valid)
    boxes, found = np.ascontiguousarray(boxes), np.full((len(boxes), 2), np.nan)
    deep, tall, wide = (boxes[:, 3:] - boxes[:, :3]).T
    gaps = np.minimum(np.maximum(np.minimum(tall, wide) // 2 + 1, _NEAREST), _FURTHEST)
    room = 2 * ((deep + 1) * (tall + wide + 8 * _FURTHEST)).max(initial=0) + _ENOUGH

    def band(a: int, b: int) -> None:
        _surround(pixels, free, boxes[a:b], gaps[a:b], np.empty(room), found[a:b])

    in_bands(band, len(boxes), 32)
    return found[:, 0], found[:, 1]


def dark_level(frame: Frame, searched: Array | None) -> float:
    """Return the mean level of the darkest parts, which are the coverslip if any is bare."""
    rows = as_rows(frame.floats if searched is None else np.where(searched, frame.floats, np.nan))
    blocks = [max(length // _DARK_BLOCK, 1) for length in rows.shape]
    whole = rows[: blocks[0] * _DARK_BLOCK, : blocks[1] * _DARK_BLOCK]
    means = cv2.resize(whole, blocks[::-1], interpolation=cv2.INTER_AREA)
    means = np.sort(means[np.isfinite(means)])
    return float(means[round(_DARKEST * (means.size - 1))]) if means.size else np.nan


@kernel_without_nan
def _surround(
    pixels: Array, free: Array, boxes: Array, gaps: Array, values: Array, found: Array
) -> None:
    """Collect the free pixels on a rectangle around each box, widened until there are enough."""
    _, height, width = pixels.shape
    for label in range(len(boxes)):
        z0, y0, x0 = boxes[label, 0], boxes[label, 1], boxes[label, 2]
        z1, y1, x1 = boxes[label, 3], boxes[label, 4], boxes[label, 5]
        count, pairs, steps = 0, 0, 0.0
        for gap in range(gaps[label], gaps[label] + _FURTHEST):
            top, bottom, left, right = y0 - gap, y1 + gap, x0 - gap, x1 + gap
            for z in range(z0, z1 + 1):
                for y in range(top * (top > 0), bottom + 1 if bottom < height else height):
                    across = (y == top) | (y == bottom)
                    dy, dx = (0, 1) if across else (1, 0)
                    for x in range(left, right + 1, 1 if across else right - left):
                        if not (0 <= x < width and free[z, y, x]):
                            continue
                        values[count] = value = np.float64(pixels[z, y, x])
                        count += 1
                        within = dy <= y < height - dy and dx <= x < width - dx
                        if not within or (across and not left < x < right):
                            continue
                        if free[z, y - dy, x - dx] and free[z, y + dy, x + dx]:
                            ends = np.float64(pixels[z, y - dy, x - dx]) + pixels[z, y + dy, x + dx]
                            steps += abs(ends - 2 * value)
                            pairs += 1
            if count >= _ENOUGH:
                break
        if count:
            found[label, 0] = _median(values, int(count))
        if pairs:
            found[label, 1] = _SD_PER_STEP * steps / pairs


@kernel_without_nan
def _median(values: Array, size: int) -> float:
    """Narrow in on the middle rank; numba's own median takes seconds to compile."""
    low, high = values[0], values[0]
    for n in range(size):
        low = values[n] if values[n] < low else low
        high = values[n] if values[n] > high else high
    while low < high:
        # Halve the range, then draw its ends in to the nearest values.
        middle, count, below, above = low + (high - low) / 2, 0, low, high
        middle = middle if middle < high else low
        for n in range(size):
            lower = values[n] <= middle
            count += lower
            under, over = (values[n], high) if lower else (low, values[n])
            below = under if under > below else below
            above = over if over < above else above
        if 2 * count == size:
            return float(below + above) / 2
        low, high = (low, below) if 2 * count > size else (above, high)
    return float(low)
