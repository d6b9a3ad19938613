"""Tracking: accuracy and speed beside trackpy, how time grows, and the memory of a long movie."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import trackpy
from timing import report, run_command, seconds

import napari_moran as nm
from napari_moran.samples.movie import moving_clusters


def link_f1(truth, found):
    def links(track):
        rows = truth.assign(by=track).sort_values(["by", "t"])
        same = np.diff(rows["by"]) == 0
        return set(zip(rows.index[:-1][same], rows.index[1:][same], strict=True))

    true, made = links(truth["track"]), links(found)
    return 2 * len(true & made) / (len(true) + len(made))


def walkers(count, frames, size):
    rng = np.random.default_rng(0)
    paths = rng.uniform(0, size, (count, 2)) + rng.normal(0, 1.5, (frames, count, 2)).cumsum(axis=0)
    return pd.DataFrame(paths.reshape(-1, 2), columns=["y", "x"]).assign(
        t=np.arange(frames).repeat(count)
    )


def beside_trackpy(movie):
    spots = movie.truth[["t", "y", "x"]]
    ours = nm.track(spots.assign(row=spots.index)).table.set_index("row")["track"]
    report("Link F1 on true positions, no settings", link_f1(movie.truth, ours))
    best = max(
        link_f1(movie.truth, trackpy.link(spots, reach, t_column="t", memory=1)["particle"])
        for reach in (3, 4, 5, 6)
    )
    report("  trackpy, with its best search range", best)
    data = movie.image.data

    def peer():
        trackpy.link(trackpy.batch(data, 7, minmass=200, processes=1), 5, memory=1)

    ratio = seconds(peer, 2) / seconds(partial(nm.track, movie.image), 2)
    report("Movie to tracks, 50 frames of 512², times faster than trackpy", ratio)


def growth():
    def per_spot(*scene):
        table = walkers(*scene)
        return seconds(partial(nm.track, table), 1) / len(table)

    usual = per_spot(500, 100, 512)
    report("Time for a spot, 10 times the frames", per_spot(500, 1000, 512) / usual, "×")
    report("Time for a spot, 25 times the field", per_spot(12_500, 20, 2560) / usual, "×")
    report("Time for a spot, 25 times the density", per_spot(12_500, 20, 512) / usual, "×")


def long_movie(movie):
    """Play the movie forwards and backwards, so that its spots never jump."""
    data = movie.image.data
    with tempfile.TemporaryDirectory() as folder:
        frames = (data[min(t % 98, 98 - t % 98)] for t in range(1000))
        options = {"imagej": True, "metadata": {"axes": "TYX"}, "dtype": data.dtype}
        tifffile.imwrite(
            path := Path(folder, "long.tif"), frames, shape=(1000, 512, 512), **options
        )
        time, peak = run_command("track", path, "-o", Path(folder, "out"))
    report("The command on 1,000 frames of 512² with 290 spots each", time, "s")
    report("  its peak memory, all processes together", peak, "MB")


if __name__ == "__main__":
    trackpy.quiet()
    sample = moving_clusters(size=512, frames=50)
    beside_trackpy(sample)
    growth()
    long_movie(sample)
