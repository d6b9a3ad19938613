"""The steps of an experiment in Python and the command, at the usual size and ten times that.

Usage: python benchmarks/experiment.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from timing import report, report_command, report_job

import napari_moran as nm
from napari_moran.samples.foci import foci
from napari_moran.samples.movie import moving_clusters
from napari_moran.samples.puncta import puncta


def save(path, pixels, axes="YX"):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": axes})
    return path


def field(times):
    """Return foci in nuclei, with the area of so many fields of 512²."""
    side, image = round(512 * times**0.5), foci(7).image
    pixels = np.pad(image.data, [(0, 0), (0, side - 512), (0, side - 512)], "symmetric")
    return nm.Image(pixels, "CYX", channel_names=image.channel_names, name=image.name)


def two_groups(folder, count):
    kinds = [puncta(100 + seed).image.data for seed in range(10)]
    images = [np.roll(kinds[at % 10], at, axis=0) for at in range(count)]
    for at, pixels in enumerate(images):
        save(folder / ("ctrl", "drug")[at % 2] / f"{at}.tif", pixels)
    return images


def batch(folder, count):
    images, out = two_groups(folder / "images", count), folder / "out"
    report_job(f"calibrating on {count} images of 512²", partial(nm.calibrate, images))
    report_command("segmenting them, in two groups", "segment", folder / "images", "-o", out)
    report_command("the same again, all reused", "segment", folder / "images", "-o", out)
    report_job("opening the results and their objects", lambda: nm.open_results(out).objects)


def teaching(side):
    sample = puncta(101, size=side)
    report_job(f"{side}²: gathering candidates to teach on", partial(nm.Teacher, sample.image))
    teacher = nm.Teacher(sample.image)

    def answer():
        asked = teacher.ask()
        teacher.answer(asked, bool(sample.truth[round(asked.y), round(asked.x)]))

    report_job(f"{side}²: a question and its answer", answer)


def cells(folder, times):
    image = field(times)
    count = partial(nm.detect_clusters, image, channel="foci", cells_from="DAPI")
    name = f"{image.data.shape[-1]}²: foci in each of {len(count().summary)} nuclei"
    report_job(name, lambda: count().summary)
    path = save(folder / "foci.tif", image.data, "CYX")
    report_command(name, "detect", path, "--channel", 1, "--cells-from", 0, "-o", folder / "foci")


def tracking(folder, frames):
    movie = moving_clusters(7, frames=frames).image
    name = f"tracking {frames} frames of 256²"
    report_job(name, lambda: nm.track(movie).summary, runs=1)
    path = save(folder / "movie.tif", movie.data, "TYX")
    report_command(name, "track", path, "-o", folder / "tracks")


def statistics(rows):
    rng = np.random.default_rng(0)
    mouse = rng.integers(12, size=rows)
    table = pd.DataFrame({"group": np.array(["ctrl", "a", "b"])[mouse % 3], "mouse": mouse})
    table["area"] = rng.lognormal(size=rows)
    compare = partial(nm.compare_groups, table, "area", replicate="mouse")
    report_job(f"comparing three groups on {rows:,} rows", compare)


if __name__ == "__main__":
    for times in (1, 10):
        report("times the usual size", times)
        with tempfile.TemporaryDirectory() as scratch:
            batch(Path(scratch), 20 * times)
            teaching(round(1024 * times**0.5))
            cells(Path(scratch), times)
            tracking(Path(scratch), 100 * times)
            statistics(100_000 * times)
