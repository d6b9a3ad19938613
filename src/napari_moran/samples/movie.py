"""A TIRF movie of clusters that sit, diffuse or run, on a stage that drifts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array, Image
from napari_moran.samples.sample import SIMULATED, camera

PIXEL_UM, INTERVAL_S = 0.1, 0.1
KINDS = ("immobile", "confined", "free", "directed")
# In px and frames. A free cluster's D is STEP² / 2, or 0.05 µm²/s.
STEP, SPEED, CORRAL, LIFETIME, BLINK, BLEACHING = 1.0, 2.0, 1.3, 40, 0.02, 0.04
DRIFT = (0.03, -0.05)
SIGMA, BACKGROUND, MOLECULE = 1.3, 20, 45
_PIXELS_PER_CLUSTER = 900


@dataclass(frozen=True, eq=False)
class Movie:
    """A synthetic movie, with a row of track, t, y, x, kind and molecules for each visible spot."""

    image: Image
    truth: pd.DataFrame


def moving_clusters(seed: int = 0, *, size: int = 256, frames: int = 80) -> Movie:
    """Return a 16-bit movie. Immobile clusters hold 2 to 4 molecules, which bleach one by one."""
    rng = np.random.default_rng(seed)
    count = max(size**2 // _PIXELS_PER_CLUSTER, 1)
    parts: list[pd.DataFrame] = []
    for kind in np.resize(KINDS, count):
        start = 0
        while start < frames:
            part = _track(rng, kind, size, frames - start)
            parts.append(part.assign(track=len(parts) + 1, t=part["t"] + start))
            start += len(part)
    truth = pd.concat(parts, ignore_index=True)
    truth[["y", "x"]] += np.outer(truth["t"], DRIFT)
    inside = truth[["y", "x"]].sub((size - 1) / 2).abs().max(axis=1) <= (size - 1) / 2
    lit = (rng.random(len(truth)) > BLINK) | (truth["kind"] == "immobile")
    truth = truth.loc[inside & lit, ["track", "t", "y", "x", "kind", "molecules"]]
    pixels = [camera(rng, _light(truth[truth["t"] == t], size)) for t in range(frames)]
    image = Image(
        np.array(pixels),
        "TYX",
        {"X": PIXEL_UM},
        spacing_source=SIMULATED,
        name="Moving clusters",
        times_s=tuple(INTERVAL_S * np.arange(frames)),
        time_source=SIMULATED,
    )
    return Movie(image, truth.reset_index(drop=True))


def _track(rng: np.random.Generator, kind: str, size: int, most: int) -> pd.DataFrame:
    lives = rng.geometric(BLEACHING, rng.integers(2, 5))
    if kind != "immobile":
        lives = np.full(rng.integers(2, 5), rng.geometric(1 / LIFETIME))
    t = np.arange(min(lives.max(), most))
    path = rng.normal(0, STEP, (len(t), 2)) * (kind != "immobile")
    if kind == "directed":
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.08, len(t)).cumsum()
        path = SPEED * np.column_stack([np.sin(heading), np.cos(heading)])
    pull = np.sqrt(1 - (STEP / CORRAL) ** 2) if kind == "confined" else 1
    for now in t[1:]:
        path[now] += pull * path[now - 1]
    y, x = (path + rng.uniform(0, size - 1, 2)).T
    molecules = (t[:, None] < lives).sum(axis=1)
    return pd.DataFrame({"t": t, "y": y, "x": x, "kind": kind, "molecules": molecules})


def _light(spots: pd.DataFrame, size: int) -> Array:
    y, x = np.exp(
        -0.5 * ((np.arange(size) - spots[["y", "x"]].to_numpy().T[..., None]) / SIGMA) ** 2
    )
    return BACKGROUND + MOLECULE * (y.T * spots["molecules"].to_numpy()) @ x
