"""The sizes of the objects in some pictures: each round blob votes for its own (Lindeberg 1998)."""

import math
from collections.abc import Sequence
from functools import cache, partial

import cv2
import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.maxima import round_maxima, spot_gain
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import at_least, erode, smoothed, smoothed_at
from napari_moran.backend.source.frame import as_volume

# Each octave is blurred to these sigmas, in its own pixels. Blobs are sought between the middle
# two, which suits this sigma, and sized by the outer two pairs.
_SIGMAS = 1.0, math.sqrt(2), 2.0, math.sqrt(8)
_SUITED = 8**0.25
_GAIN = spot_gain(_SIGMAS[1] / _SUITED, _SIGMAS[2] / _SUITED)
_NOISE_GAIN = math.sqrt((1 / 8 + 1 / 16 - 1 / 6) / math.pi)
_SKEW_KEPT = 0.3
# The sizes that are told apart, in octaves from the first suited sigma.
_STEP = 1 / 16
_OCTAVES = np.arange(-1.25, 6.5, _STEP)
# An octave with fewer pixels than a few blobs cover would see only the specimen's own shape.
_LEAST_AREA = 200
_MOST_PIXELS, _BAND = 1 << 20, 128
_ALL = range(7)
# A plane's values, noise, existing pixels and cells.
Layers = tuple[Array, Array, Array | None, Array | None]


def blobs_of(picture: Picture, cells: Array | None, *, large: bool) -> Array:
    """Return the size, in octaves, and the vote of each blob in `cells`, and its copies.

    `large` favours nuclei over their grain: size counts for more, and blobs are sought in the
    picture's square root, where bright specks have less say. Otherwise spots are favoured over
    the glow that they lie on. Of a volume, the planes with the most detail are looked at.
    """
    volume = as_volume(picture.values)
    busiest = np.argsort(-volume[:, ::4, ::4].std(axis=(1, 2))) if len(volume) > 1 else [0]
    found = []
    for z in busiest[: max(_MOST_PIXELS // volume[0].size, 3)]:
        values, noise = volume[z], as_volume(picture.noise)[z]
        exists, inside = (
            None if mask is None else as_volume(mask)[z] for mask in (picture.exists, cells)
        )
        layers, skew = (values, noise, exists, inside), picture.survey.least_skew
        every = values.size // _MOST_PIXELS
        if every < 2:
            found.append(_plane_blobs(layers, skew, _ALL, root=large))
            continue
        # Small blobs are so many that some bands of the picture stand for all of it.
        rows = np.flatnonzero(np.arange(len(values)) // _BAND % every == every // 2)
        exists, inside = (None if mask is None else mask[rows] for mask in (exists, inside))
        bands = values[rows], noise[rows], exists, inside
        found.append(_plane_blobs(bands, skew, range(2), root=large) * [[1], [1], [1], [every]])
        found.append(_plane_blobs(_shrunk(_shrunk(layers)), skew, _ALL[2:], root=large))
    octaves, heights, shares, copies = np.hstack(found)
    if large:
        favour = abs(picture.unit) * 2 ** (c.SIZE_POWER * octaves)
    else:
        sigmas = _SUITED * 2**octaves
        favour = picture.unit**2 * sigmas / (1 + (sigmas / c.GLOW_SIGMA) ** 4)
    return np.array([octaves, heights**2 * favour * shares, copies])


def sigmas_voted(blobs: Sequence[Array]) -> list[float]:
    """Return the sigma of each distinct size of blob, the one with the most votes first."""
    octaves, votes, copies = np.hstack(blobs)
    outliers = min(max(c.OUTLIERS, len(blobs)), len(votes) // 2 + 1)
    votes = np.minimum(votes, np.sort(votes)[-outliers])
    place = np.interp(octaves, _OCTAVES, np.arange(len(_OCTAVES))).round().astype(int)
    nearness = _nearness(c.SIZE_SPREAD)
    tally = nearness @ np.bincount(place, votes * copies, len(_OCTAVES))
    around = np.concatenate([[0], tally, [0]])
    modes = np.flatnonzero((tally > around[:-2]) & (tally >= around[2:]))
    modes = modes[tally[modes] > tally.max() / 20]
    # A mean around the mode moves smoothly, even where two sizes merge.
    shares = nearness[modes] ** 0.25 * (tally / tally[modes, None]).clip(0, 1) ** 4
    centres = shares @ _OCTAVES / shares.sum(axis=1)
    return [float(_SUITED * 2 ** centres[n]) for n in np.argsort(-tally[modes])]


@cache
def _nearness(spread: float) -> Array:
    return np.asarray(np.exp(-0.5 * ((_OCTAVES[:, None] - _OCTAVES) / spread) ** 2))


def _shrunk(layers: Layers) -> Layers:
    """Halve the layers about their middle, so that turning a picture does not change its size."""
    values, noise, exists, inside = layers
    shrink = partial(cv2.resize, dsize=(values.shape[1] // 2, values.shape[0] // 2))
    exists, inside = (
        None if mask is None else shrink(mask.astype(np.float32)) > 0.499
        for mask in (exists, inside)
    )
    return shrink(values), shrink(noise), exists, inside


def _plane_blobs(layers: Layers, skew: float, octaves: range, *, root: bool) -> Array:
    """Return each blob's size in octaves, its height beyond the noise, its share of a vote, and 1.

    The `layers` have the pixels of the first of the `octaves`.
    """
    values, noise, exists, inside = layers
    first = smoothed(values, (_SIGMAS[0],) * 2, exists)
    if root:
        mask = None if exists is None else np.ascontiguousarray(exists).view(np.uint8)
        low, mean = cv2.minMaxLoc(first, mask)[0], cv2.mean(first, mask)[0]
        first += np.float32((mean - low) / 10 - low + ROUNDING)
        np.sqrt(at_least(first, (mean - low) / 10 + ROUNDING), out=first)
        noise = cv2.divide(noise, first, scale=0.5)
    # One blob as high as the noise stands for the usual size, and wins if little else is seen.
    found = [np.array([[math.log2(c.USUAL_SIGMA / _SUITED)], [cv2.mean(noise)[0]], [1], [1]])]
    area = min(values.size if mask is None else np.count_nonzero(mask) for mask in (exists, inside))
    for octave in octaves:
        if min(first.shape) < 8 or area < _LEAST_AREA:
            break
        second = smoothed(first, (1, 1), exists)
        third = smoothed(second, (math.sqrt(2),) * 2, exists)
        response = second - third
        sds = c.VOTING_SDS + (c.VOTING_SDS**2 - 1) / 6 * skew * _SKEW_KEPT / 2**octave
        bar = noise * np.float32(sds * _NOISE_GAIN / 2**octave)
        at, share = round_maxima(response, second, bar, _SIGMAS[1:3])
        y, x = np.divmod(at, first.shape[1])
        clear = (response[y, x] * share - bar[y, x]) / _GAIN
        # The mirror image beyond the border, or a region's edge, makes blobs of ramps and corners.
        good = (clear > 0) & (y % (first.shape[0] - 1) > 0) & (x % (first.shape[1] - 1) > 0)
        if exists is not None:
            good &= erode(exists.view(np.uint8), (3, 3))[y, x] > 0
        if inside is not None:
            good &= inside[y, x]
        if good.any():
            y, x = y[good], x[good]
            fourth = smoothed_at(third, 2, exists, y, x)
            own = _own_octave(first[y, x] - second[y, x], third[y, x] - fourth)
            own /= 2 if root else 1  # with size, a disc's response changes twice as fast
            # Two octaves see each blob, and share its vote. None sees those below the first.
            weight = 1 - abs(own if octave else np.maximum(own, 0))
            found.append(
                np.array([octave + own, clear[good], weight, np.ones(len(y))])[:, weight > 0]
            )
        (first, noise, exists, inside), area = _shrunk((third, noise, exists, inside)), area // 4
    return np.hstack(found)


def _own_octave(fine: Array, coarse: Array) -> Array:
    """A spot of variance v answers a band-pass filter of variance s with s / (v + s)²."""
    low, high = _SIGMAS[0] * _SIGMAS[1], _SIGMAS[2] * _SIGMAS[3]
    ratio = np.sqrt(np.maximum(coarse, 0) / np.maximum(fine, 1e-12) * low / high)
    ratio = np.clip(ratio, 1.01 * low / high, 0.99)
    return np.asarray(np.log2((ratio * high - low) / (1 - ratio) / _SUITED**2) / 2)
