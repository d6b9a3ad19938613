import numpy as np
import pandas as pd
import pytest

import napari_moran as nm


class Simulator:
    """Tracks as arrays of (track, frame, axis), in which NaN means unseen."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def walk(self, count, frames, step=1.0, size=300, dims=2):
        return self.placed(self.rng.normal(0, step, (count, frames, dims)), size)

    def placed(self, steps, size=300):
        return steps.cumsum(axis=1) + self.rng.uniform(0, size, (len(steps), 1, steps.shape[2]))

    def apart(self, paths, by=200):
        """Put each path in a place of its own, so that linking is beyond doubt."""
        side = int(np.ceil(len(paths) ** 0.5))
        places = np.column_stack(np.divmod(np.arange(len(paths)), side)) * by
        return paths - paths[:, :1] + places[:, None]

    def runs(self, count, frames, speed=3.0, turn=0.1):
        heading = self.rng.normal(0, turn, (count, frames)).cumsum(axis=1)
        heading += self.rng.uniform(0, 2 * np.pi, (count, 1))
        return speed * np.stack([np.sin(heading), np.cos(heading)], axis=2)

    def fractional(self, count, frames, exponent):
        lag = np.abs(np.subtract.outer(np.arange(frames), np.arange(frames)))
        covariance = ((lag + 1) ** exponent + abs(lag - 1) ** exponent) / 2 - lag**exponent
        return np.linalg.cholesky(covariance) @ self.rng.normal(size=(count, frames, 2))

    def corralled(self, count, frames, pull=0.6):
        paths = self.rng.normal(size=(count, frames, 2))
        for t in range(1, frames):
            paths[:, t] += pull * paths[:, t - 1]
        return paths

    def table(self, paths, error=0.0):
        paths = paths + self.rng.normal(0, error, paths.shape)
        truth, t = np.nonzero(np.isfinite(paths).all(axis=2))
        places = dict(zip("zyx"[-paths.shape[2] :], paths[truth, t].T, strict=True))
        return pd.DataFrame({"truth": truth, "t": t, **places}).sample(frac=1, random_state=0)

    def pixels(self, paths, size, heights=100.0, sigma=1.3, background=20):
        heights, frames = np.broadcast_to(heights, paths.shape[:2]), []
        for places, own in zip(paths.swapaxes(0, 1), heights.T, strict=True):
            seen = np.isfinite(places).all(axis=1)
            y, x = np.exp(-0.5 * ((np.arange(size) - places[seen].T[..., None]) / sigma) ** 2)
            frames.append(self.rng.poisson(background + (y.T * own[seen]) @ x))
        return np.array(frames, np.uint16)

    def movie(self, paths, size, heights=100.0, **facts):
        return nm.Image(self.pixels(paths, size, heights), "TYX", **facts)

    def grid(self, side, frames, by=16):
        places = np.argwhere(np.ones((side, side))) * by + by + self.rng.random((side**2, 2))
        return np.repeat(places[:, None], frames, axis=1)

    @staticmethod
    def link_f1(table):
        def links(by):
            rows = table.sort_values([by, "t"])
            same = np.diff(rows[by]) == 0
            return set(zip(rows.index[:-1][same], rows.index[1:][same], strict=True))

        true, found = links("truth"), links("track")
        return 2 * len(true & found) / (len(true) + len(found))


@pytest.fixture
def sim():
    return Simulator()
