"""Measuring the alignment of two channels from their objects, in one image or in many."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import betainc

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.image import Array

# Shifts are looked for up to this many pixel widths, and magnification and rotation that move
# the corners as far again.
REACH = 12
# Partners' centres scatter about the shift: little for beads, more across a synapse.
_SCATTERS = (0.75, 1.5, 3.0)
_OUTER = REACH + 3 * _SCATTERS[-1]
# Magnification and rotation are one complex number, the move that they give a corner.
_TWISTS = [
    twist for a in range(-4, 5) for b in range(-4, 5) if abs(twist := complex(a, b) * 3) <= REACH
]
_FALSE_ALARMS = 1e-3
_LEAST_PARTNERS, _PARTNERS_FOR_A_TWIST = 5, 12
_MOST_OBJECTS, _MOST_SEARCHED = 2000, 20_000
# Unrelated centres are not quite even either: they clump, and lie on a grid of pixels.
_MARGIN = 1.3


class Offsets(NamedTuple):
    """The `moves` from centres of the first channel to all near ones of the second.

    `places` are where they start, as x + iy from the image's centre. Both are in pixel widths,
    of which a pixel measures `steps`.
    """

    places: Array
    moves: Array
    steps: Array


def offsets_between(first: Array, second: Array, shape: tuple[int, ...], steps: Array) -> Offsets:
    """Return what two channels' centres tell about their alignment."""
    centre = (np.array(shape) - 1) / 2
    first = (first[:: len(first) // _MOST_OBJECTS + 1] - centre) * steps
    second = (second - centre) * steps
    near = KDTree(first).sparse_distance_matrix(
        KDTree(second), REACH + _OUTER, output_type="ndarray"
    )
    starts = first[near["i"]]
    return Offsets(starts[:, -1] + 1j * starts[:, -2], second[near["j"]] - starts, steps)


def measure_alignment(images: Sequence[Offsets]) -> Alignment | None:
    """Return the alignment under which most centres meet, or None if none stands out."""
    places = np.concatenate([each.places for each in images])
    moves = np.concatenate([each.moves for each in images])
    if len(moves) < _LEAST_PARTNERS:
        return None
    extent = max(float(np.abs(places).max()), REACH)
    places = places / extent
    some = np.s_[:: len(moves) // _MOST_SEARCHED + 1]
    tilts = _effects(places, moves.shape[1])[..., -2:]
    few, their_tilts = moves[some][:, -2:], tilts[some][:, -2:].reshape(-1, 2)

    def height(twist: complex) -> float:
        rest = few - (their_tilts @ (twist.real, twist.imag)).reshape(-1, 2)
        return float(_heights(rest, _SCATTERS[1]).max())

    found = []
    for twist in dict.fromkeys([0j, max(_TWISTS, key=height)]):
        rest = moves - tilts @ (twist.real, twist.imag)
        for scatter in _SCATTERS:
            chance, peak = _peak(rest, scatter)
            tries = len(_TWISTS) if twist else 1
            found.append((chance * tries, scatter, [*peak, twist.real, twist.imag]))
    chance, scatter, start = min(found, key=lambda each: each[0])
    if chance > _FALSE_ALARMS:
        return None

    effects = _effects(places, moves.shape[1])
    fit, errors, partners = _fit(moves, effects, np.array(start), scatter)
    free = np.abs(fit) > np.maximum(3.5 * errors, 0.25)
    free[-2:] &= partners >= _PARTNERS_FOR_A_TWIST
    free[:-2] = True
    fit[free], errors[free], _ = _fit(moves, effects[..., free], fit[free], scatter)
    size, angle = cmath.polar(1 + complex(*(fit * free)[-2:]) / extent)
    steps = images[0].steps
    larger, turned = float(100 * (size - 1) * free[-2]), float(math.degrees(angle) * free[-1])
    return Alignment(fit[:-2] / steps, larger + 0.0, turned + 0.0, errors[:-2] / steps)


def _effects(places: Array, dimensions: int) -> Array:
    """Return, by place and axis, the move of a unit of each shift, magnification and rotation."""
    effects = np.zeros((len(places), dimensions, dimensions + 2))
    effects[..., :dimensions] = np.eye(dimensions)
    effects[:, -2, -2:] = np.column_stack([places.imag, places.real])
    effects[:, -1, -2:] = np.column_stack([places.real, -places.imag])
    return effects


def _fit(moves: Array, effects: Array, start: Array, scatter: float) -> tuple[Array, Array, float]:
    """Climb to the top of the peak; return the values, their errors and the number of partners."""
    near = np.linalg.norm(moves - effects @ start, axis=1) < 4 * scatter + 3
    moves, effects = moves[near] / scatter, effects[near] / scatter

    def weighed(values: Array) -> tuple[Array, Array]:
        rest = moves - effects @ values
        return np.exp(-0.5 * (rest**2).sum(axis=1)), np.einsum("na,nap->np", rest, effects)

    def depth(values: Array) -> tuple[float, Array]:
        weights, pulls = weighed(values)
        return -weights.sum() / len(moves), -weights @ pulls / len(moves)

    values = minimize(depth, start, jac=True).x
    # The sandwich estimate of a robust fit's errors.
    weights, pulls = weighed(values)
    scores = weights[:, None] * pulls
    sharpness = np.einsum("n,nap,naq->pq", weights, effects, effects) - scores.T @ pulls
    errors = np.linalg.norm(scores @ np.linalg.pinv(sharpness), axis=0)
    return values, errors, float(weights.sum())


def _heights(moves: Array, scatter: float) -> Array:
    """Return the smoothed histogram of moves, with no move in the middle and 0 past the reach."""
    side = math.ceil(_OUTER)
    shape = (2 * side + 3,) * moves.shape[1]
    bins = np.ravel_multi_index(tuple((moves.T + side + 1.5).astype(int)), shape, "clip")
    counts = np.bincount(bins, minlength=math.prod(shape)).reshape(shape).astype(np.float32)
    counts = counts[(slice(1, -1),) * len(shape)]
    reached = np.linalg.norm(np.indices(counts.shape) - side, axis=0) <= REACH
    return np.asarray(ndi.gaussian_filter(counts, scatter, mode="constant") * reached)


def _peak(moves: Array, scatter: float) -> tuple[float, Array]:
    """Return the chance of so high a peak among unrelated centres, and its place."""
    heights = _heights(moves, scatter)
    peak = np.array(np.unravel_index(heights.argmax(), heights.shape), float) - len(heights) // 2
    # Compare with a ring at the same depth: thin stacks and coarse slices favour some depths.
    radius = 1.6 * scatter
    level = (np.abs(moves - peak)[:, :-2] <= radius).all(axis=1)
    apart = np.linalg.norm((moves - peak)[level, -2:], axis=1)
    ring = min(4 * radius, _OUTER - float(np.linalg.norm(peak)))
    inside, around = (apart <= radius).sum(), ((apart > radius) & (apart <= ring)).sum()
    if inside < _LEAST_PARTNERS or ring <= radius * _MARGIN:
        return 1.0, peak
    chance = betainc(inside, around + 1, _MARGIN * (radius / ring) ** 2)
    return float(chance * (REACH / scatter) ** moves.shape[1]), peak
