"""How likely a step is, given the steps before and after it.

A spot is in one of three hidden states: slow diffusion, diffusion, or directed motion. In each
frame it keeps its state, or draws a new one. `past` and `future` are the forward and backward
messages of that Markov chain, so joining two pieces of track is judged by all of both.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_moran.backend.compiled import kernel
from napari_moran.backend.image import Array

# Steps follow Student's t, whose tails forgive motion that the model does not know.
FREEDOM = 8.0
Triple = tuple[float, float, float]


class Motion(NamedTuple):
    """The model's values, which `TrackSettings` explains under the same names."""

    step_px: float
    slow_step_px: float
    slow_share: float
    directed_share: float
    speed_px: float
    speed_sd_px: float
    wobble_px: float
    switch_rate: float
    birth_rate: float
    blink_rate: float
    dark_rate: float
    lone_share: float
    brightness_memory: float


class Chains(NamedTuple):
    """Spots as rows of z, y, x and time, with their links and the messages along them."""

    points: Array
    before: Array
    after: Array
    past: Array
    future: Array
    dims: int


@kernel
def student(squared: float, variance: float, dims: int) -> float:
    """Return the density of a step of that squared length."""
    tail = 1 / (1 + squared / (FREEDOM * variance))
    peak = 1 / (2 * math.pi * variance)
    return peak * tail**5 * (1.09 * math.sqrt(tail * peak) if dims == 3 else 1.0)


@kernel
def squared_step(points: Array, i: int, j: int) -> float:
    """Return the squared distance between two spots."""
    dz, dy = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1]
    return float(dz * dz + dy * dy + (points[j, 2] - points[i, 2]) ** 2)


@kernel
def _fresh(points: Array, dims: int, m: Motion, i: int, j: int) -> Triple:
    """Return the density of the step in each state, if nothing is known of the last step."""
    squared, time = squared_step(points, i, j), points[j, 3] - points[i, 3]
    radius, width = m.speed_px * time, m.speed_sd_px * time
    shell = 4 * math.pi * (radius**2 + width**2) if dims == 3 else 2 * math.pi * radius
    tail = 1 / (1 + ((math.sqrt(squared) - radius) / width) ** 2 / 7)
    return (
        student(squared, m.slow_step_px**2 * time, dims),
        student(squared, m.step_px**2 * time, dims),
        0.385 * tail**4 / (width * shell),  # Student's t about a ring, with 7 degrees of freedom
    )


@kernel
def _shares(m: Motion) -> Triple:
    diffusing = 1 - m.directed_share
    return diffusing * m.slow_share, diffusing * (1 - m.slow_share), m.directed_share


@kernel
def _off_course(points: Array, m: Motion, h: int, i: int, j: int) -> tuple[float, float]:
    """Return how far j lies, squared, from where h and i were heading, and in wobbles² expected."""
    earlier, time = points[i, 3] - points[h, 3], points[j, 3] - points[i, 3]
    length = math.sqrt(squared_step(points, h, i)) + 1e-12
    # Where speeds differ by little more than the wobble, the common speed is the better guess.
    trust = max(0.0, 1 - 0.5 * (m.wobble_px / m.speed_sd_px) ** 2)
    stretch = time * (trust / earlier + (1 - trust) * m.speed_px / length)
    squared = 0.0
    for axis in range(3):
        heading = stretch * (points[i, axis] - points[h, axis])
        squared += (points[j, axis] - points[i, axis] - heading) ** 2
    return squared, time * (time + earlier) / 2


@kernel
def _onward(points: Array, dims: int, m: Motion, h: int, i: int, j: int) -> float:
    squared, spread = _off_course(points, m, h, i, j)
    return student(squared, m.wobble_px**2 * spread, dims)


@kernel
def _behind(c: Chains, m: Motion, i: int, j: int) -> tuple[Triple, Triple]:
    """Return the chance of the step i to j in each state: as one kept, and as one newly drawn."""
    slow, fast, directed = _fresh(c.points, c.dims, m, i, j)
    shares, h = _shares(m), c.before[i]
    draw = m.switch_rate if h >= 0 else 1.0
    drawn = draw * shares[0] * slow, draw * shares[1] * fast, draw * shares[2] * directed
    if h < 0:
        return (0.0, 0.0, 0.0), drawn
    keep, onward = 1 - draw, _onward(c.points, c.dims, m, h, i, j)
    kept = keep * c.past[i, 0] * slow, keep * c.past[i, 1] * fast, keep * c.past[i, 2] * onward
    return kept, drawn


@kernel
def _ahead(c: Chains, m: Motion, i: int, j: int) -> Triple:
    """Return how much likelier the steps after j become, for each state of the step i to j."""
    if c.after[j] < 0:
        return 1.0, 1.0, 1.0
    draw, keep = m.switch_rate, 1 - m.switch_rate
    onward = _onward(c.points, c.dims, m, i, j, c.after[j])
    return (
        draw + keep * c.future[j, 0],
        draw + keep * c.future[j, 1],
        draw + keep * c.future[j, 2] * onward,
    )


@kernel
def joined(c: Chains, m: Motion, i: int, j: int) -> float:
    """Return the likelihood of one track through i and j, over that of its two pieces."""
    (kept, drawn), ahead = _behind(c, m, i, j), _ahead(c, m, i, j)
    return (
        (kept[0] + drawn[0]) * ahead[0]
        + (kept[1] + drawn[1]) * ahead[1]
        + (kept[2] + drawn[2]) * ahead[2]
    )


@kernel
def pass_forward(c: Chains, m: Motion, start: int, stop: int) -> None:
    """Work out `past` for these rows."""
    for j in range(start, stop):
        if c.before[j] >= 0:
            kept, drawn = _behind(c, m, c.before[j], j)
            total = kept[0] + kept[1] + kept[2] + drawn[0] + drawn[1] + drawn[2] + 1e-300
            for state in range(3):
                c.past[j, state] = (kept[state] + drawn[state]) / total


@kernel
def pass_backward(c: Chains, m: Motion) -> None:
    """Work out `future` for all rows."""
    shares = _shares(m)
    for i in range(len(c.after) - 1, -1, -1):
        if c.after[i] >= 0:
            fresh, ahead = _fresh(c.points, c.dims, m, i, c.after[i]), _ahead(c, m, i, c.after[i])
            alone = 1e-300
            for state in range(3):
                alone += shares[state] * fresh[state] * ahead[state]
            c.future[i, 0] = fresh[0] * ahead[0] / alone
            c.future[i, 1] = fresh[1] * ahead[1] / alone
            c.future[i, 2] = ahead[2] / alone


def step_states(c: Chains, m: Motion) -> tuple[Array, Array, Array, Array]:
    """Explain each link, in the order of the spots that they leave.

    Returns the chances of each state as kept and as newly drawn, the squared distance from a
    directed course in a frame, and the step's density given the steps before it.
    """
    pass_forward(c, m, 0, len(c.after))
    pass_backward(c, m)
    rows = np.flatnonzero(c.after >= 0)
    found = np.zeros((len(rows), 8))
    _explain(c, m, rows, found)
    chances = found[:, :6] / (found[:, :6].sum(axis=1, keepdims=True) + 1e-300)
    return chances[:, :3], chances[:, 3:], found[:, 6], found[:, 7]


@kernel
def _explain(c: Chains, m: Motion, rows: Array, found: Array) -> None:
    for row in range(len(rows)):
        i = rows[row]
        (kept, drawn), ahead = _behind(c, m, i, c.after[i]), _ahead(c, m, i, c.after[i])
        for state in range(3):
            found[row, state] = kept[state] * ahead[state]
            found[row, 3 + state] = drawn[state] * ahead[state]
            found[row, 7] += kept[state] + drawn[state]
        if c.before[i] >= 0:
            squared, spread = _off_course(c.points, m, c.before[i], i, c.after[i])
            found[row, 6] = squared / spread
