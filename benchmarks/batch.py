"""Batch and chunks: more workers, more files, and an image larger than memory.

python benchmarks/batch.py [--images 200] [--size 1024] [--large 20000]

Each run is the whole command in a process of its own, and its memory includes its workers'.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import tifffile
from timing import report, run_command, seconds

import napari_moran as nm
from napari_moran.backend.chunks.limits import LARGEST_FRAME
from napari_moran.batch.workers import InProcess
from napari_moran.samples.puncta import puncta

TILE = 1024


def field(seed, size):
    return np.asarray(puncta(seed, size=size, count=size**2 // 2000).image.data)


def many_files(scratch, count, size):
    kinds = [field(seed, size) for seed in range(8)]
    for at in range(count):
        path = scratch / "images" / ("few" if at < max(4, count // 10) else "rest") / f"{at}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, kinds[at % len(kinds)])

    def segment(inputs, workers):
        shutil.rmtree(scratch / "out", ignore_errors=True)
        return run_command("segment", scratch / inputs, "-o", scratch / "out", "--workers", workers)

    segment("images/few/0.tif", 1)  # compiles
    few, one, two = segment("images/few", 2), segment("images", 1), segment("images", 2)
    name = f"batch of {count} images of {size}²"
    report(f"{name}: one worker", one[0], "s")
    report(f"{name}: two workers", two[0], "s")
    report(f"{name}: two workers against one", one[0] / two[0], "times as fast")
    report(f"{name}: peak memory, two workers", two[1], "MB")
    report(f"{name}: against a tenth of the images", two[1] / few[1], "times the memory")
    report(
        f"{name}: running it again",
        run_command("segment", scratch / "images", "-o", scratch / "out")[0],
        "s",
    )


def shares(scratch, size):
    """Processor time of the parts of a 50-image run, all in this process."""
    for at in range(50):
        path = scratch / "fifty" / "ab"[at % 2] / f"{at}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, field(at, size))

    def run(settings, names):
        marks = [time.process_time()]
        with mock.patch("napari_moran.batch.run.LocalWorkers", return_value=InProcess()):
            nm.run_batch(
                scratch / "fifty",
                scratch / "fifty out",
                settings,
                names=names,
                overwrite=True,
                planned=lambda _: marks.append(time.process_time()),
            )
        return marks[1] - marks[0], time.process_time() - marks[0]

    for settings in (nm.SegmentSettings(), nm.DetectSettings()):
        nm.run_batch(scratch / "fifty/a/0.tif", scratch / "warm", settings, overwrite=True)
        (before, one), (_, two) = run(settings, "*/{field}"), run(settings, "folders")
        name = f"{settings.analysis}, 50 images of {size}²"
        report(f"{name}: one group", one, "s")
        report(f"{name}: headers and calibration", 100 * before / one, "% of the run")
        report(f"{name}: two groups, with the threshold plot", two / one, "times the time")
    opening = seconds(lambda: nm.open_results(scratch / "fifty out").objects)
    report("opening its folder and its objects", opening, "s")


def large_image(scratch, side):
    kinds = [field(seed, TILE) for seed in range(5)]
    across = -(-side // TILE)
    tiles = (kinds[at % len(kinds)] for at in range(across**2))
    path = scratch / "large.tif"
    tifffile.imwrite(
        path, tiles, shape=(side, side), dtype=kinds[0].dtype, tile=(TILE, TILE), bigtiff=True
    )
    image = nm.read_image(path, lazy=True)
    part = image.data[:4096, :4096]
    for method in ("refined", "published"):
        # The published method marks noise too, and its table alone would fill the memory.
        settings = nm.SegmentSettings(method=method, min_size=1 if method == "refined" else 20)
        name, out = f"{side}², {method}", scratch / method
        in_memory = (
            seconds(lambda settings=settings: nm.segment(part, settings=settings), 2) / part.size
        )
        nm.analyse_in_chunks(
            part, scratch / f"{method}.zarr", settings, chunk_pixels=part.size // 2
        )
        start = time.perf_counter()
        nm.analyse_in_chunks(
            image,
            scratch / f"{method} timed.zarr",
            settings,
            chunk_pixels=None if side**2 > LARGEST_FRAME else side**2 // 2,
        )
        in_chunks = (time.perf_counter() - start) / side**2
        report(f"{name}: in memory", in_memory * 1e9, "ns a pixel")
        report(f"{name}: from the file to OME-Zarr in chunks", in_chunks * 1e9, "ns a pixel")
        report(f"{name}: chunks against memory", in_chunks / in_memory, "times the time")
        whole, memory = run_command(
            "segment", path, "-o", out, "--method", method, "--min-size", settings.min_size
        )
        report(f"{name}: the command", whole, "s")
        report(f"{name}: the command's peak memory", memory, "MB")
        report(f"{name}: objects", pd.read_csv(out / "summary.csv")["count"].item())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200, help="0 leaves the batch out")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--large", type=int, default=20_000, help="0 leaves the large image out")
    given = parser.parse_args()
    report("cores", os.cpu_count())
    with tempfile.TemporaryDirectory() as folder:
        if given.images:
            shares(Path(folder), given.size)
            many_files(Path(folder), given.images, given.size)
        if given.large:
            large_image(Path(folder), given.large)
