"""Experiment I of Hattori et al. 2024 on simulated cells: python benchmarks/paper_simmolcc.py.

The paper's 15 cells are not public, so its figures stand beside ours for their pattern, not
their digits. As there, the truth is a circle of radius 3 on each cluster. "mAP" is the paper's
form, precision averaged over the hits alone; "AP" is the standard one.
"""

from functools import cache

import numpy as np
import pandas as pd

import napari_moran as nm
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.results.measure import measure
from napari_moran.samples.tirf import tirf_cell

CELLS = 15
IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
KERNELS = (1, 3, 5, 7, 9, 11, 13)
HISTOGRAMS = (1, 2, 3, 4, 5)
SCORES = {
    "hit_precision": "mAP",
    "ap": "AP",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
}
# Table 2: mean mAP and F1 at IoU 0.5, with kernel 5.
PAPER = {"4c": (0.472, 0.239), "4d 1st": (0.804, 0.080), "4d 3rd": (0.695, 0.250)}


@cache
def cell(seed):
    return tirf_cell(seed)


@cache
def curve(step="4d", rule="3rd", kernel=5, histograms=5, method="published"):
    """Return the mean over the cells of each score, by IoU."""
    curves = []
    for sample in map(cell, range(CELLS)):
        options = {"rule": rule, "kernel": kernel, "histograms": histograms}
        found = nm.detect_clusters(sample.image, method, **options)
        if step != "4d":
            labels, count = found.steps[step], found.published.count_after(step)
            scores = measure(found.published.frame, labels, count, {})["mean_intensity"]
            found = Annotation.of_labels(labels, split=False, scores=scores)
        curves.append(nm.compare(found, Annotation(sample.centres), match="circles").curve(IOUS))
    return pd.concat(curves).groupby("iou")[list(SCORES)].mean().rename(columns=SCORES)


def show(title, curves):
    """Print mAP and F1 against IoU; return every score at IoU 0.5, a row a curve."""
    for score in ("mAP", "F1"):
        table = pd.DataFrame({name: each[score] for name, each in curves.items()}).T
        print(f"\n{score} against IoU, by {title}\n{table.to_string(float_format='%.3f')}")
    return pd.DataFrame({name: each.loc[0.5] for name, each in curves.items()}).T


def judge(claim, holds, ours):
    print(f"{'agrees   ' if holds else 'DISAGREES'}  {claim}. Ours: {ours}.")


def listed(values):
    return ", ".join(f"{name}: {value:.3f}" for name, value in values.items())


if __name__ == "__main__":
    curves = {step: curve(step) for step in ("3d", "4a", "4b", "4c")}
    curves |= {f"4d {rule}": curve(rule=rule) for rule in ("1st", "3rd")}
    steps = show("step and rule", curves | {"adaptive": curve(method="adaptive")})
    kernels = show("kernel, at 4d 3rd", {size: curve(kernel=size) for size in KERNELS})
    numbers = show("n, at 4d 3rd", {n: curve(histograms=n) for n in HISTOGRAMS})

    paper = pd.DataFrame(PAPER, index=["paper's mAP", "paper's F1"]).T
    beside = steps.join(paper).to_string(float_format="%.3f", na_rep="")
    print(f"\nAt IoU 0.5, beside the paper's Table 2\n{beside}\n")
    pieces = [nm.detect_clusters(cell(seed).image, "published").published for seed in range(CELLS)]
    for step, theirs in (("3d", 5507), ("4d", 237)):
        ours = np.mean([steps.count_after(step) for steps in pieces])
        print(
            f"Pieces at step {step}: {ours:.0f} on average; {theirs} in the paper's example cell."
        )

    print("\nThe paper's findings, at IoU 0.5")
    three, early = steps.loc[list(PAPER)], steps.loc[["3d", "4a", "4b", "4c"], "F1"]
    for name, (_, f1) in PAPER.items():
        ours = steps.loc[name, "F1"]
        judge(f"F1 at {name} is {f1:.3f} (to within 0.1)", abs(ours - f1) <= 0.1, f"{ours:.3f}")
    judge('"1st" has the best mAP', three["mAP"].idxmax() == "4d 1st", listed(three["mAP"]))
    judge('"3rd" has the best F1', three["F1"].idxmax() == "4d 3rd", listed(three["F1"]))
    judge("4c beats 3d, 4a and 4b in F1", early.idxmax() == "4c", listed(early))
    third = steps.loc["4d 3rd", ["precision", "recall"]]
    judge("Recall is worse than precision", third["recall"] < third["precision"], listed(third))
    judge("Kernel 5 has the best F1", kernels["F1"].idxmax() == 5, listed(kernels["F1"]))
    judge("Kernel 1 has the best mAP", kernels["mAP"].idxmax() == 1, listed(kernels["mAP"]))
    judge("F1 is best at n = 5", numbers["F1"].idxmax() == 5, listed(numbers["F1"]))
    judge(
        "mAP falls a little with n", numbers["mAP"][5] < numbers["mAP"][1], listed(numbers["mAP"])
    )
