"""How soon the objects follow a correction at 1024², beside the time to find them."""

from functools import partial

import numpy as np
from timing import report, seconds

import napari_moran as nm
from napari_moran.backend.edits.anchors import anchored
from napari_moran.backend.edits.correct import correct
from napari_moran.backend.edits.difference import edits_between
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.stages import Stages
from napari_moran.samples.puncta import puncta

if __name__ == "__main__":
    image, stages = puncta(size=1024).image, Stages()
    found = nm.segment(image, stages=stages)
    finding = seconds(partial(nm.segment, image))
    report(f"finding {len(found.table):,} objects", 1000 * finding, "ms")
    centres = found.table.sort_values("area_px")[["y", "x"]].to_numpy()[::-1]
    free = np.random.default_rng(0).permutation(np.argwhere(found.labels == 0))
    painted = found.labels.copy()
    painted[500:510, 500:510] = painted.max() + 1
    steps = {
        "delete": lambda: [anchored(found, "delete", centres[:1])],
        "split": lambda: [anchored(found, "split", centres[:1] + np.array([[-9, 0], [9, 0]]))],
        "merge": lambda: [Edit.merge(*centres[:2])],
        "paint": lambda: edits_between(found.labels, painted, found),
    }
    new = iter(free[50:])
    steps["add"] = lambda: [anchored(found, "add", [next(new)])]
    earlier = [*map(Edit.delete, centres[2:52]), *map(Edit.add, free[:50])]
    for before in ([], earlier):
        for name, step in steps.items():
            taken = seconds(lambda b=before, s=step: correct(found, b + s(), stages=stages))
            report(f"{name}, after {len(before)} corrections", 1000 * taken, "ms")
            report("  as a share of finding", taken / finding)
