import numpy as np

import napari_moran as nm
from napari_moran.io.tracks import tables_of
from napari_moran.samples.movie import moving_clusters


def test_tracking(check, listed):
    data = moving_clusters(size=128, frames=40).image.data
    planes = nm.Image(np.stack([data, data], 1), "TCYX", {"X": 0.1}, channel_names=("a", "CHANNEL"))
    depth = np.exp(-0.5 * (np.arange(-4, 5)[:, None, None] / 1.3) ** 2)
    light = 20 + np.maximum(data[:4, None, :64, :64] - 120.0, 0) * depth
    volumes = nm.Image(np.random.default_rng(0).poisson(light), "TZYX", {"Z": 0.1, "X": 0.1})
    results = [
        tables_of(nm.track(planes, channel="a", region=np.ones((128, 128)), frame_interval_s=1)),
        tables_of(nm.track(volumes, frame_interval_s=1)),
    ]

    def tables(*names):
        return [each[name] for each in results for name in names]

    check("Tracked spots", tables("objects"), listed["Objects"])
    check("Tracks", tables("tracks"))
    check("Traces", tables("traces", "cohorts"))
    check("Over time", tables("survival", "frames"))
    check("Tracking of a movie", tables("summary", "cells"))
