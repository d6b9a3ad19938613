"""Speed, memory and accuracy of the adaptive detector: python benchmarks/clusters.py [FOLDER...].

Speed is set beside trackpy. Each FOLDER holds images with their spots in NAME.points.csv
(columns y and x), and is scored as one set, with no settings.
"""

import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import trackpy
from timing import peak_bytes, report, seconds

import napari_moran as nm
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.stages import Stages
from napari_moran.samples.tirf import tirf_cell

SCENES = {
    "100 frames": {},
    "1 frame": {"frames": 1},
    "three cells": {"cells": 3},
    "unstained membrane": {"membrane": 0},
    "half of them patches": {"patches": 0.5},
}


def speed(size):
    pixels = tirf_cell(0, frames=10, size=size, clusters=size**2 // 500, sigma=1.3).image.data
    ours = seconds(lambda: nm.detect_clusters(pixels, spot_size=3))
    report(f"{size}², size given", 1e3 * ours, "ms")
    unaided = seconds(lambda: nm.detect_clusters(pixels))
    report(f"{size}², no settings", 1e3 * unaided, "ms")
    peer = seconds(lambda: trackpy.locate(pixels, 7))
    report(f"{size}², times faster than trackpy.locate", peer / ours)
    report("  with no settings", peer / unaided)


def slider(name, values):
    pixels, stages, moves = tirf_cell().image.data, Stages(), cycle(values)
    move = seconds(lambda: nm.detect_clusters(pixels, stages=stages, **{name: next(moves)}))
    report(f"512², a move of {name}", 1e3 * move, "ms")


def memory(frames):
    # Every frame is the same memory, as good as a file read a frame at a time.
    movie = nm.Image(np.broadcast_to(tirf_cell().image.data, (frames, 512, 512)), "TYX")
    report(
        f"memory, {frames} frames averaged",
        peak_bytes(lambda: nm.detect_clusters(movie)) / 1e6,
        "MB",
    )


def simulated():
    for name, scene in SCENES.items():
        samples = [tirf_cell(seed, **scene) for seed in range(5)]
        scores = [nm.compare(nm.detect_clusters(s.image), s.truth).objects.f1 for s in samples]
        report(f"F1 at IoU 0.5, {name}", np.mean(scores))
    for photons in (0.2, 5, 100):
        blanks = np.random.default_rng(0).poisson(photons, (10, 512, 512)).astype(np.uint16)
        found = [len(nm.detect_clusters(blank).table) for blank in blanks]
        report(f"clusters in a blank of {photons} photons a pixel", np.mean(found))


def annotated(folder):
    hits = errors = 0
    for truth in sorted(folder.glob("*.points.csv")):
        stem = truth.name.removesuffix(".points.csv")
        path = next(p for p in (folder / f"{stem}{end}" for end in (".tif", ".png")) if p.exists())
        found = nm.detect_clusters(nm.read_image(path), channel="0")
        points = Annotation(pd.read_csv(truth)[["y", "x"]].to_numpy(float))
        score = nm.compare(found, points, match="distance").objects
        hits, errors = hits + score.tp, errors + score.fp + score.fn
    report(f"F1 within 3 px, {folder.name}", 2 * hits / (2 * hits + errors))


if __name__ == "__main__":
    for size in (512, 2048):
        speed(size)
    slider("spot_size", (3.5, 4, 5))
    slider("sensitivity", (-0.3, 0.1, 0.3))
    for frames in (10, 100, 1000):
        memory(frames)
    simulated()
    for folder in sys.argv[1:]:
        annotated(Path(folder))
