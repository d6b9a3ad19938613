"""Every feature through Python and the command, at the usual size and at ten times the pixels.

Usage: python benchmarks/paths.py

Also the start-up times, and the peers that are installed: esda and big-fish.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from experiment import save
from timing import report, report_command, report_job, run_command, seconds

import napari_moran as nm
from napari_moran.samples.puncta import puncta
from napari_moran.samples.synapses import synapses
from napari_moran.samples.tirf import tirf_cell

CELLS = 6
COMPILE = "from napari_moran.widgets.shared.compiling import compile_all; compile_all()"


def features(folder, size):
    """Yield each subcommand with its input on disk, and the same job in Python."""
    dots, pair = puncta(1, size=size), synapses(1, size=size).image
    cells = [tirf_cell(seed, size=size, clusters=size**2 // 1000).image for seed in range(CELLS)]
    for number, cell in enumerate(cells):
        save(folder / "cells" / f"{number}.tif", cell.data)
    save(folder / "dots.mask.tif", dots.truth.astype(np.uint16))
    yield "segment", save(folder / "dots.tif", dots.image.data), partial(nm.segment, dots.image)
    yield "detect", folder / "cells" / "0.tif", partial(nm.detect_clusters, cells[0])
    yield "rank", folder / "cells", partial(nm.similarity, cells)
    yield "compare", folder / "dots.tif", lambda: nm.compare(nm.segment(dots.image), dots.truth)
    yield (
        "colocalize",
        save(folder / "pair.tif", pair.data, "CYX"),
        lambda: nm.colocalize(pair, pair),
    )


def each_path(folder, size):
    for name, path, job in features(folder, size):
        report_job(f"{size}², {name}: Python", job)
        shutil.rmtree(folder / "out", ignore_errors=True)
        report_command(f"{size}², {name}", name, path, "-o", folder / "out")


def start_up(folder):
    importing = partial(subprocess.run, [sys.executable, "-c", "import napari_moran"], check=True)
    report("import napari_moran, with Python's own start", seconds(importing), "s")
    report("--help", min(run_command("segment", "--help")[0] for _ in range(5)), "s")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "nothing compiled")
    for name in ("segment", "detect"):
        took = run_command(name, folder / "dots.tif", "-o", folder / f"first {name}")[0]
        report(f"the first {name} after an install, which compiles", took, "s")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled ahead")
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", COMPILE], check=True)
    report("compiling every analysis, as scripts/start.py does", time.perf_counter() - start, "s")
    for name in ("segment", "detect"):
        took = run_command(name, folder / "dots.tif", "-o", folder / f"then {name}")[0]
        report(f"the first {name} after that", took, "s")
    del os.environ["NUMBA_CACHE_DIR"]


def peers():
    if find_spec("esda"):
        from esda import Moran_Local
        from libpysal.weights import lat2W

        pixels = puncta(size=256).image.data
        weights = lat2W(*pixels.shape, rook=False)
        peer = seconds(lambda: Moran_Local(pixels.ravel() * 1.0, weights, permutations=99), 1)
        for name, count in (("the exact law", None), ("99 permutations", 99)):
            ours = seconds(lambda n=count: nm.local_moran(pixels, order=1, permutations=n).p)
            report(f"256², order 1, {name}: times faster than esda with 99", peer / ours)
    if find_spec("bigfish"):
        from bigfish.detection import detect_spots

        pixels = tirf_cell(frames=10).image.data
        peer = seconds(partial(detect_spots, pixels, log_kernel_size=1.5, minimum_distance=2), 2)
        ours = seconds(partial(nm.detect_clusters, pixels, spot_size=3.5))
        report("512², detect: times faster than big-fish", peer / ours)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for side in (512, 1620):
            each_path(Path(scratch, str(side)), side)
        start_up(Path(scratch, "512"))
    peers()
