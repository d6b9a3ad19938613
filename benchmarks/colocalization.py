"""Speed, memory and calibration of colocalization.

Usage: python benchmarks/colocalization.py [FOLDER of NAME_post.tif and NAME_pre.tif pairs]
"""

import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from skimage.segmentation import expand_labels
from timing import peak_bytes, report, seconds

import napari_moran as nm
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.stages import Stages

rng = np.random.default_rng(0)


def spots(places, shape, radius=2.5):
    seeds = np.zeros(shape, np.int32)
    seeds.flat[places] = np.arange(1, len(places) + 1)
    return expand_labels(seeds, radius)


def scattered(shape, count):
    return spots(rng.choice(np.prod(shape), count, replace=False), shape)


def speed():
    pair = [scattered((1024, 1024), 5000) for _ in range(2)]
    job = partial(nm.colocalize, *pair)
    report("1024², 5,000 objects each, 999 draws in both directions", seconds(job, 3), "s")
    report("  peak memory", peak_bytes(job) / 1024**2, "bytes a pixel")
    stages, distances = Stages(), cycle([3, 4])
    moved = seconds(lambda: job(stages=stages, within_px=next(distances)).table)
    report("  table after moving the distance", 1e3 * moved, "ms")
    points = [Annotation(each) for each in rng.uniform(0, 1024, (2, 5000, 2))]
    report("The same with points", seconds(partial(nm.colocalize, *points), 1), "s")
    volumes = [scattered((32, 256, 256), 1000) for _ in range(2)]
    report("32 × 256², 1,000 objects each", seconds(partial(nm.colocalize, *volumes), 1), "s")


def calibration(pairs=200):
    y, x = np.mgrid[-128:128, -128:128]
    cell, frame = np.hypot(y, x) < 100, np.ones((256, 256), bool)
    for name, density, count, planted, region in (
        ("independent, 150 objects", cell, 150, 0, cell),
        ("independent, 150 objects, no region given", cell, 150, 0, None),
        ("independent, 900 objects", cell, 900, 0, cell),
        ("independent, density falls by e in 30 px", np.exp(-x / 30), 150, 0, frame),
        ("independent, the same from a centre", np.exp(-np.hypot(y, x) / 30), 150, 0, frame),
        ("10% planted, 150 objects", cell, 150, 15, cell),
        ("20% planted, 150 objects", cell, 150, 30, cell),
        ("20% planted, density falls by e in 30 px", np.exp(-x / 30), 150, 30, frame),
    ):
        p, odds = [], density.ravel() / density.sum()
        for seed in range(pairs):
            first, second = (rng.choice(odds.size, count, False, odds) for _ in range(2))
            first[:planted] = second[:planted]
            channels = [spots(places, cell.shape) for places in (first, second)]
            p.append(nm.colocalize(*channels, region, seed, draws=99).p)
        report(f"Called at 0.05: {name}", 100 * np.mean(np.array(p) <= 0.05), "%")


def real(folder):
    """Each image's own channels, and as a control one of them upside down."""
    for path in sorted(folder.glob("*_post.tif")):
        images = map(nm.read_image, (path, path.with_name(path.name.replace("_post", "_pre"))))
        post, pre = (nm.segment(image) for image in images)
        result = nm.colocalize(post, pre)
        print(f"{path.name}: {result.describe()}")
        print(f"  upside down: {nm.colocalize(post, pre.labels[::-1]).describe()}")


if __name__ == "__main__":
    speed()
    calibration()
    if len(sys.argv) > 1:
        real(Path(sys.argv[1]))
