"""Speed and memory of ranking: python benchmarks/similarity.py [scores] [dock].

For the dock on Linux with no screen, put `xvfb-run -a` first.
"""

import gc
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import tifffile
from timing import peak_bytes, report, seconds

import napari_moran as nm
from napari_moran.backend.similarity.entries import describe
from napari_moran.backend.similarity.settings import HEATMAPS
from napari_moran.backend.similarity.similarity import compare_fields
from napari_moran.samples.tirf import tirf_cell

MANY = 1000


def scores(cells):
    report(
        "15 cells at 512², both scores and a ranking",
        seconds(lambda: nm.similarity(cells).rank(0), 3),
        "s",
    )
    for count in (15, 45):
        copies = (cells[at % len(cells)].copy() for at in range(count))
        peak = peak_bytes(lambda copies=copies: nm.similarity(copies))
        report(f"{count} cells from a generator: peak memory", peak / 1e6, "MB")
    tracemalloc.start()
    fields = [describe(cell, str(at), "", nm.DetectSettings()) for at, cell in enumerate(cells)]
    gc.collect()
    report("kept for each cell", tracemalloc.get_traced_memory()[0] / len(cells) / 1e3, "kB")
    tracemalloc.stop()
    report("the image itself", cells[0].nbytes / 1e3, "kB")

    many = [fields[at % len(fields)] for at in range(MANY)]
    for what, features in (("the paper's choice", "extent"), ("six heatmaps", "+".join(HEATMAPS))):
        settings = nm.SimilaritySettings(features=features)
        spent = seconds(lambda settings=settings: compare_fields(many, settings), 1)
        report(f"{MANY} cells: every pair by profile and by {what}", spent, "s")
    result = compare_fields(many, nm.SimilaritySettings())
    report(f"{MANY} cells: a new query", 1e3 * seconds(lambda: result.rank(500)), "ms")


def dock(cells):
    from docks import Window
    from qtpy.QtWidgets import QComboBox

    window, rng = Window("SimMolCC Ranking"), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for at, (y, x) in enumerate(rng.integers(160, 260, (MANY, 2))):
            crop = cells[at % len(cells)][y : y + 96, x : x + 96]
            tifffile.imwrite(Path(folder) / f"cell{at}.tif", crop)
        window.wait()
        window.stall = 0.0
        window.dock.sources.use_folder(Path(folder))
        window.wait()
        query = window.dock.findChild(QComboBox, "query")
        report("dock: cells ranked", query.count())
        report("dock: longest stall while analysing them", 1e3 * window.stall, "ms")
        times = []
        for index in range(1, 10):
            start = time.perf_counter()
            query.setCurrentIndex(index)
            window.dock.repaint()
            times.append(time.perf_counter() - start)
        report("dock: a new query, painted", 1e3 * np.median(times), "ms")
    window.viewer.close()


if __name__ == "__main__":
    cells = [tirf_cell(seed, clusters=100 + 20 * seed).image.data for seed in range(15)]
    for part in sys.argv[1:] or ("scores", "dock"):
        {"scores": scores, "dock": dock}[part](cells)
