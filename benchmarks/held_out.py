"""Score the fitted constants on sets that had no say in them: python benchmarks/held_out.py DATA

DATA/sets.json lists the annotated sets under "corpus". Each fitted constant is tried a step
lower and higher on every set. A set is then scored with the steps that raise the mean of the
*other* sets. Point sets are scored by F1, and masks by the mean of Dice and object F1.
"""

import json
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from timing import report

import napari_moran as nm
from napari_moran.backend.engine import constants, method
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.stages import Stages

LEVEL = ["SMOOTHING", "ENOUGH", "TEXTURE_REACH"]
CUES = {"points": "DETECTION_CUES", "masks": "SEGMENTATION_CUES"}
FITTED = {
    "points": [*LEVEL, "SPECK"],
    "masks": [
        *LEVEL,
        *("FULL_AREA", "SIZE_POWER", "ORDER_PER_SIGMA", "ROUND_SIGMAS", "OFF_SIZE", "PLATEAU"),
        *("NECK", "PEAKED"),
    ],
}
STEPS = {"NECK": 1.03, "SIZE_POWER": 1.15, "ORDER_PER_SIGMA": 1.1}
MOST_IMAGES = 60


def load(data, spec, ending):
    paths = [p for p in sorted(data.glob(spec["images"])) if p.with_suffix(ending).exists()]
    paths = paths[:: len(paths) // MOST_IMAGES + 1]
    images = [iio.imread(path) for path in paths]
    frames = [Frame.of(image[..., 0] if image.ndim == 3 else image) for image in images]
    if ending == ".mask.tif":
        return frames, [iio.imread(path.with_suffix(ending)) for path in paths]
    tables = [pd.read_csv(path.with_suffix(ending)) for path in paths]
    return frames, [Annotation(table[["y", "x"]].to_numpy(float)) for table in tables]


def found_in(frames, settings, together):
    if together:
        settings = method.calibrate(frames, settings)
    for frame in frames:
        stages = Stages()
        yield method.find(frame, method.calibrate([frame], settings, stages), stages).labels


def score(kind, spec, frames, truths):
    polarity = "dark" if spec.get("dark") else "bright"
    settings = (nm.SegmentSettings if kind == "masks" else nm.DetectSettings)(polarity=polarity)
    pairs = zip(found_in(frames, settings, spec["experiment"]), truths, strict=True)
    if kind == "masks":
        scores = [nm.compare(labels, truth) for labels, truth in pairs]
        return np.mean([(each.pixels.dice + each.objects.f1) / 2 for each in scores])
    within = {"match": "distance", "distance": max(3, spec["size"] / 2)}
    scores = [nm.compare(labels, truth, **within).objects for labels, truth in pairs]
    hits = 2 * sum(each.tp for each in scores)
    return hits / (hits + sum(each.fp + each.fn for each in scores))


def with_factors(kind, factors, job):
    """Run a job with some constants, or fields of the finder's cues, multiplied."""
    shipped, cues = dict(vars(constants)), getattr(constants, CUES[kind])
    for name, factor in factors.items():
        if name in cues._fields:
            cues = cues._replace(**{name: np.multiply(getattr(cues, name), factor)})
        else:
            setattr(constants, name, shipped[name] * factor)
    setattr(constants, CUES[kind], cues)
    try:
        return job()
    finally:
        vars(constants).update(shipped)


def held_out(data, kind):
    specs = json.loads((data / "sets.json").read_text())["corpus"][kind]["sets"]
    ending = ".mask.tif" if kind == "masks" else ".points.csv"
    sets = [(spec, *load(data, spec, ending)) for spec in specs]

    def scores():
        return np.array([score(kind, *each) for each in sets])

    shipped, trials = scores(), {}
    cues = [name for name, value in getattr(constants, CUES[kind])._asdict().items() if value]
    cues.remove("counted_at")
    for name in FITTED[kind] + cues:
        step = STEPS.get(name, 1.25)
        others = {by: with_factors(kind, {name: by}, scores) for by in (1 / step, step)}
        trials[name] = {1: shipped} | others
    left_out = []
    for n, each in enumerate(sets):
        factors = {
            name: max(tried, key=lambda by: np.delete(tried[by], n).mean())
            for name, tried in trials.items()
        }
        left_out.append(with_factors(kind, factors, lambda: score(kind, *each)))  # noqa: B023
        report(f"{each[0]['name']}: as shipped", shipped[n])
        report("  left out", left_out[-1])
    report(f"{kind}, mean: as shipped", shipped.mean())
    report("  left out", np.mean(left_out))


if __name__ == "__main__":
    for kind in sys.argv[2:] or FITTED:
        held_out(Path(sys.argv[1]), kind)
