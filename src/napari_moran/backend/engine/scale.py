"""The sizes of the objects in some pictures: each round blob votes for its own (Lindeberg 1998)."""

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from napari_moran.backend.compiled import each_at_once
from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.noise import ROUNDING
from napari_moran.backend.engine.octaves import (
    GAIN,
    LARGE,
    MIDDLING,
    SIGMAS,
    SUITED,
    Layers,
    Octave,
    clear_blobs,
)
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.engine.texture import of_rank
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import at_least, smoothed, smoothed_at
from napari_moran.backend.source.frame import as_volume

# The sizes that are told apart, in octaves from the first suited sigma.
_STEP = 1 / 16
_OCTAVES = np.arange(-1.25, 6.5, _STEP)
# An octave with fewer pixels than a few blobs cover would see only the specimen's own shape.
_LEAST_AREA = 200
_MOST_PIXELS, _BAND = 1 << 20, 128
_ALL, _FINE = range(7), range(2)
# In place of an octave, for the blob that stands for the usual size.
_USUAL = 7
# So few blobs of a size have half the say.
_FEW = 2
# A whole is about so many octaves larger than its largest lobe.
_BEYOND_LOBE = 1.5


class Blobs(NamedTuple):
    """Each blob's size in octaves, height, weight, clearance, copies and grain, as rows of `votes`.

    Its clearance is its height over one that neither noise nor mottle often reaches. Its grain
    is 1 if it is filled with far smaller blobs, as a nucleus is and dirt is not.
    `places` are flat indices of their middles, and `octaves` those that they were found in.
    """

    votes: Array
    places: Array
    octaves: Array

    def within(self, cells: Array | None) -> Array:
        """Return the votes of the blobs in a mask, and those for the usual size."""
        if cells is None:
            return self.votes
        areas = np.array([np.count_nonzero(plane) for plane in as_volume(cells)])
        wide = areas[self.places * len(areas) // cells.size] >> 2 * self.octaves >= _LEAST_AREA
        return self.votes[:, (self.octaves == _USUAL) | (wide & cells.take(self.places))]


def blobs_of(picture: Picture, noise_gain: float, dark: float, *, large: bool) -> Blobs:
    """Find the blobs that vote for the size, in noise `noise_gain` times the picture's own.

    `dark` is the value where there is no glow.
    `large` favours nuclei over their grain: size counts for more, and blobs are sought in the
    picture's square root, where bright specks have less say. Otherwise spots are favoured over
    the glow that they lie on. Of a volume, the planes with the most detail are looked at.
    """
    volume = as_volume(picture.values)
    _, height, width = volume.shape
    busiest = np.argsort(-volume[:, ::4, ::4].std(axis=(1, 2))) if len(volume) > 1 else [0]
    every = height * width // _MOST_PIXELS

    def search(z: int, octaves: range) -> Array:
        rows, noise = np.arange(height), as_volume(picture.noise)[z]
        layers: Layers = (
            volume[z],
            noise * np.float32(noise_gain) if noise_gain > 1 else noise,
            None if picture.exists is None else as_volume(picture.exists)[z],
        )
        copies = every if octaves == _FINE else 1
        if copies > 1:  # small blobs are so many that some bands stand for all of the picture
            rows = rows[rows // _BAND % every == every // 2]
            values, noise, exists = layers
            layers = values[rows], noise[rows], None if exists is None else exists[rows]
        for _ in range(octaves.start - 1):
            layers = _shrunk(layers)
        *found, y, x = _plane_blobs(layers, picture.survey.least_skew, dark, octaves, root=large)
        places = (z * height + rows[(y * len(rows)).astype(int)]) * width + (x * width).astype(int)
        return np.array([*found, places, np.full(len(y), copies)])

    planes = busiest[: max(_MOST_PIXELS // (height * width), 3)]
    searches = list(product(planes, [_ALL] if every < 2 else [_FINE, _ALL[len(_FINE) :]]))
    found = each_at_once(lambda task: search(*task), searches)
    sizes, heights, shares, octaves, clearances, places, copies = np.hstack(found)
    filled = np.zeros(len(sizes))
    if large:
        unit, favour = math.sqrt(abs(picture.unit)), 2 ** (c.SIZE_POWER * sizes)
        # A `_whole` is left out, as it is often a cell. No other blob is an octave above its own.
        strongest = np.argsort(-(heights**2) * favour * shares * (sizes < octaves + 1))
        holders = strongest[: 2 * c.OUTLIERS]
        filled[holders] = _filled(holders, sizes, shares * copies, *np.divmod(places, width))
        wide = (octaves >= LARGE) & (octaves < _USUAL)
        favour *= 1 + c.GRAINY * filled * wide / (shares @ wide + 1)
    else:
        sigmas = SUITED * 2**sizes
        unit, favour = abs(picture.unit), sigmas / (1 + (sigmas / c.GLOW_SIGMA) ** 4)
    votes = np.array([sizes, heights * unit, favour * shares, clearances, copies, filled])
    return Blobs(votes, places.astype(int), octaves.astype(int))


def sigmas_voted(blobs: Sequence[Array], *, large: bool) -> list[float]:
    """Return the sigma of each distinct size of some frames' blobs, the most voted for first.

    The few strongest may be dirt, and count as the next one does. As many again for each frame
    count for less. None is cut to under the usual size's vote, or many times that if `large`
    objects are sought, and none that is filled with grain.
    """
    octaves, heights, weights, clearances, copies, filled = np.hstack(blobs)
    # Clutter fades into noise or mottle, so each faint blob stands for a few that are no objects.
    objects = max(len(heights) - c.DIM_GROUP * np.count_nonzero(clearances < 1), 0)
    capped = np.minimum(heights, c.CEILING * of_rank(heights, int(objects / 2)))
    votes = (capped + filled * (heights - capped)) ** 2 * weights
    octaves, votes, copies, clearances, filled = np.compress(
        weights, [octaves, votes, copies, clearances, filled], 1
    )
    frames = max(sum(own.shape[1] > 1 for own in blobs), 1)  # a blank has the usual blob alone
    dirt = c.OUTLIERS if large else c.OUTLYING_BLOBS
    ranks = np.minimum([dirt, dirt * frames], len(votes) // 2 + 1)
    blank = votes[clearances == 0].max(initial=0) * (c.LONE_VOTE if large else 1)
    most, usual = np.maximum(np.sort(votes)[-ranks], blank)
    as_dirt = np.minimum(votes, np.sqrt(usual * np.minimum(votes, most)))
    votes = as_dirt + filled * (votes - as_dirt)
    place = np.interp(octaves, _OCTAVES, np.arange(len(_OCTAVES))).round().astype(int)
    nearness = _nearness(c.SIZE_SPREAD)
    tally = nearness @ np.bincount(place, votes * copies, len(_OCTAVES))
    around = np.concatenate([[0], tally, [0]])
    modes = np.flatnonzero((tally > around[:-2]) & (tally >= around[2:]))
    modes = modes[tally[modes] > tally.max() / 20]
    # A mean around the mode moves smoothly, even where two sizes merge.
    shares = nearness[modes] ** 0.25 * (tally / tally[modes, None]).clip(0, 1) ** 4
    centres = shares @ _OCTAVES / shares.sum(axis=1)
    return [float(SUITED * 2 ** centres[n]) for n in np.argsort(-tally[modes])]


def _filled(holders: Array, sizes: Array, weights: Array, y: Array, x: Array) -> Array:
    """Return how far some blobs are filled with those of under a quarter of their width."""
    areas = 4**sizes
    filled = np.zeros(len(holders))
    for n in np.flatnonzero(sizes[holders] > 1):  # smaller ones can hold no blob
        own = holders[n]
        inside = (y - y[own]) ** 2 + (x - x[own]) ** 2 < 2 * SUITED**2 * areas[own]
        grain = np.flatnonzero(inside & (sizes < sizes[own] - 2))
        filled[n] = weights[grain] @ areas[grain] / areas[own]
    return np.interp(filled, c.FILLED, (0, 1))


@cache
def _nearness(spread: float) -> Array:
    return np.asarray(np.exp(-0.5 * ((_OCTAVES[:, None] - _OCTAVES) / spread) ** 2))


def _shrunk(layers: Layers) -> Layers:
    """Halve the layers about their middle, so that turning a picture does not change its size."""
    values, noise, exists = layers
    shrink = partial(cv2.resize, dsize=(values.shape[1] // 2, values.shape[0] // 2))
    exists = None if exists is None else shrink(exists.astype(np.float32)) > 0.499
    return shrink(values), shrink(noise), exists


def _plane_blobs(layers: Layers, skew: float, dark: float, octaves: range, *, root: bool) -> Array:
    """Return each blob's size in octaves, its height beyond the noise, and its share of a vote.

    Then come its octave, its clearance, and its y and x from 0 to 1. The `layers` have the
    pixels of the octave before the `octaves`, if there is one, since edges are seen in that.
    """
    values, noise, exists = layers
    first = smoothed(values, (SIGMAS[0],) * 2, exists)
    if root:
        noise, dark = _take_root(first, noise, exists, dark)
    faint, haze = cv2.mean(noise)[0], 0.0
    found = [np.empty((8, 0))]
    finer: list[Array] = []
    before: list[Octave] = []
    whole: list[Array] = []
    area = values.size if exists is None else np.count_nonzero(exists)
    for octave in range(max(octaves.start - 1, 0), octaves.stop):
        if min(first.shape) < 8 or area < _LEAST_AREA:
            break
        second = smoothed(first, (1, 1), exists)
        third = smoothed(second, (math.sqrt(2),) * 2, exists)
        clear = clear_blobs(second - third, (second, noise, exists), skew, dark, octave)
        if octave in octaves and clear.y.size:
            y, x = clear.y, clear.x
            fine = first[y, x] - second[y, x]
            coarse = third[y, x] - smoothed_at(third, 2, exists, y, x)
            middles = (y + 0.5) / first.shape[0], (x + 0.5) / first.shape[1]
            heights, closed, haze = clear.like_objects(finer, haze, large=root)
            faint = max(faint, clear.mottle / GAIN, haze / GAIN)
            say, bars = clear.beyond(clear.mottle), np.maximum(clear.bars, clear.mottle)
            if root and octave >= MIDDLING:
                heights *= clear.single(before[-3:-1])
            if root and octave > 1:
                if say.any():
                    whole = [_whole(heights, say, closed, octave, (heights / bars, *middles))]
                heights *= _apart(heights, closed, octave)
            rows = fine, coarse, heights, say * closed, np.full(len(y), octave), heights / bars
            found.append(np.array([*rows, *middles]))
        finer, before = [*finer[-1:], first], [*before, clear]
        (first, noise, exists), area = _shrunk((third, noise, exists)), area // 4
    fine, coarse, heights, say, seen_in, *rest = np.hstack(found)
    # With size, a disc's response changes twice as fast.
    own = _own_octave(fine, coarse) / (2 if root else 1)
    # Two octaves see each blob, and share its vote. None sees those below the first.
    weight = 1 - abs(np.where(seen_in > 0, own, np.maximum(own, 0)))
    blobs = np.array([seen_in + own, heights / GAIN, weight * say**2, seen_in, *rest])
    # A blob as high as noise or mottle stands for the usual size, and wins if little else is seen.
    usual = math.log2(c.USUAL_SIGMA / SUITED), faint, 1, _USUAL, 0, 0, 0
    return np.column_stack([usual, *whole, blobs.compress(weight > 0, axis=1)])


def _apart(heights: Array, closed: Array, octave: int) -> float:
    """Return how likely an octave's closed blobs are objects, and no bumps of one cell.

    They are bumps if they are few and large, or if a ring of lobes outweighs them.
    """
    many = closed.sum() / (closed.sum() + _FEW * 5 ** max(octave + 1 - LARGE, 0))
    ring = min((1 - closed).sum() / c.OUTLIERS, 1) ** 2 * (octave >= MIDDLING)
    own, of_lobes = heights**2 @ closed + ROUNDING**2, heights**2 @ (1 - closed)
    return float(many * own / (own + 2 * ring * of_lobes))


def _whole(clear: Array, say: Array, closed: Array, octave: int, rest: Sequence[Array]) -> Array:
    """Return one blob for what an octave's lobes belong to, which may be too large to be one."""
    shares, top = say**2 * (1 - closed), np.argmax(clear * say)
    # One lobe alone is a corner, as of a stitched tile.
    others = np.clip(shares @ clear / (clear.max() + ROUNDING**2) - 1, 0, 1)
    own = octave + _BEYOND_LOBE, clear[top] / GAIN, shares[top] * others, octave
    return np.array([*own, *(each[top] for each in rest)])


def _take_root(
    values: Array, noise: Array, exists: Array | None, dark: float
) -> tuple[Array, float]:
    """Take the square root of the values over their background, in place.

    Return what becomes of their noise, and of the `dark` value.
    """
    mask = None if exists is None else np.ascontiguousarray(exists).view(np.uint8)
    low, mean = cv2.minMaxLoc(values, mask)[0], cv2.mean(values, mask)[0]
    # Dark specks, or a black border, are no background.
    low = max(low, min(dark, mean) - c.VOTING_SDS * cv2.mean(noise, mask)[0])
    least = (mean - low) / 10 + ROUNDING
    values += np.float32(least - low)
    np.sqrt(at_least(values, least), out=values)
    return cv2.divide(noise, values, scale=0.5), math.sqrt(max(dark - low + least, 0))


def _own_octave(fine: Array, coarse: Array) -> Array:
    """A spot of variance v answers a band-pass filter of variance s with s / (v + s)²."""
    low, high = SIGMAS[0] * SIGMAS[1], SIGMAS[2] * SIGMAS[3]
    ratio = np.sqrt(np.maximum(coarse, 0) / np.maximum(fine, 1e-12) * low / high)
    ratio = np.clip(ratio, 1.01 * low / high, 0.99)
    return np.asarray(np.log2((ratio * high - low) / (1 - ratio) / SUITED**2) / 2)
