"""Finding the settings that agree best with annotations, and how far to trust their score."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_moran.backend.comparison.compare import compare
from napari_moran.backend.comparison.marks import Marks
from napari_moran.backend.comparison.result import Comparison
from napari_moran.backend.comparison.scores import ObjectScores, PixelScores
from napari_moran.backend.comparison.settings import CompareSettings, FitSettings
from napari_moran.backend.comparison.sweeps import (
    TAUGHT,
    Subject,
    Sweep,
    automatic,
    size_name,
    sweeps_around,
)
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.teaching.teacher import Teacher

GOALS = {"dice_f1": "Mean of Dice and F1", "dice": "Dice", "f1": "F1", "distance": "Distance"}
# The grid's centre where an image is too blank, or too varied, for a size to be chosen.
_USUAL_SIZE = 3
_SCORES = ("precision", "recall", "f1", "tpr", "fpr", "dice", "distance")


class Case(NamedTuple):
    """An image with its annotation, and the part that was annotated.

    `options` are keywords for the analysis of this image alone: its `region`, its `cells`,
    and fields of SourceSettings such as `channel`.
    """

    image: Any
    truth: Any
    region: Any = None
    options: Mapping[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """Every setting that was tried, with scores pooled over the images.

    Attributes
    ----------
    trials
        One row a trial: `method`, `size`, `level` and its scores.
    best
        Each method's best row of `trials`, under the same index, with `leave_one_out`: the
        score when each image gets the settings that were best on the others.
    before
        The score of `start`, the settings that the fit began with.
    """

    trials: pd.DataFrame
    best: pd.DataFrame
    sweeps: dict[str, Sweep]
    goal: str
    start: Finder
    before: float
    images: int
    noise: float

    @property
    def chosen(self) -> int:
        """The best trial of the method that the fit began with, taught if that does better."""
        taught = [TAUGHT] * (self.start.method != "published")
        own = self.best[self.best["method"].isin([self.start.method, *taught])]
        scores = own["leave_one_out" if self.images > 1 else self.goal]
        return int(own.index[np.argmax(_merit(scores, self.goal))])

    @property
    def improved(self) -> bool:
        """Whether any trial of that method beats the settings that the fit began with."""
        gain = _merit(self.trials[self.goal][self.chosen], self.goal)
        return bool(gain > _merit(self.before, self.goal))

    @property
    def settings(self) -> Finder:
        """The best settings, with size and level fixed so that they carry to other images."""
        return self.settings_of(self.chosen) if self.improved else self.start

    @property
    def caveat(self) -> str:
        """One sentence on what the best score is worth."""
        held_out = self.best["leave_one_out"][self.chosen]
        if self.images == 1:
            return (
                "These scores come from the same marks that they were fitted to, so expect "
                "less on other images; a second annotated image gives a leave-one-out score."
            )
        return (
            f"The best score comes from the same {self.images} images that it was fitted to. "
            f"With each left out of the fit in turn, it is {held_out:.3f}."
        )

    def settings_of(self, trial: int) -> Finder:
        """Return the settings of one row of `trials`."""
        method, size, level = self.trials.loc[trial, ["method", "size", "level"]]
        if self.sweeps[method].is_baseline:
            raise InputError("A threshold is shown for reference only; choose another trial.")
        return self.sweeps[method].settings(self.start, size, level)

    def describe(self, trial: int) -> str:
        """Return one row's settings in the user's words."""
        method, size, level = self.trials.loc[trial, ["method", "size", "level"]]
        return self.sweeps[method].describe(self.start, size, level)


def fit_settings(
    cases: Sequence[Sequence[Any]],
    settings: Finder | None = None,
    *,
    scoring: CompareSettings | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Fit:
    """Find the size and sensitivity, or the taught model, that agree best with annotations.

    Every trial is calibrated on all the images together. Plain and smoothed thresholds are
    tried beside them.

    Parameters
    ----------
    cases
        (image, truth) or (image, truth, region) for each annotated image; see `Case`.
    settings
        `SegmentSettings` (the default) or `DetectSettings` to start from.
    scoring
        How objects are matched.
    **options
        Fields of `FitSettings`: `goal`, `noise` and `noise_seed`.

    Returns
    -------
    Fit
        With the best `.settings`, and every one of the `.trials`.

    Examples
    --------
    >>> from napari_moran.samples.discs import discs
    >>> sample = discs(size=96, count=3)
    >>> fit_settings([(sample.image, sample.truth)]).settings.analysis
    'segment'
    """
    how, start = FitSettings.merged(None, **options), settings or SegmentSettings()
    if not len(cases) or not all(isinstance(c, tuple | list) and 2 <= len(c) <= 4 for c in cases):
        raise InputError("Give a list with an (image, annotation) pair for each image.")
    if not isinstance(start, Finder):
        raise InputError("Give settings as SegmentSettings or DetectSettings.")
    known = [Case(*case) for case in cases]

    # A first look at every image finds bad input, and the objects' size, before the long part.
    subjects, firsts, sizes = [], [], []
    for number, case in enumerate(known):
        progress(0, 1)
        rng = np.random.default_rng([how.noise_seed, number])
        subjects.append(subject := Subject(case.image, start, case.options or {}, how.noise, rng))
        firsts.append(compare(subject.found(start), case.truth, case.region, settings=scoring))
        sizes.append(_natural_size(subject, start))
        subject.forget()
    before = [_counts(first) for first in firsts]
    outlined = all(first.pixels is not None for first in firsts)
    goal = _goal(how.goal, outlined, np.sum(before, axis=0))
    default, taught, *others = sweeps_around(start, float(np.median(sizes)))
    plain, learnt, unseen = _calibrations(subjects, firsts, start, default, progress)
    sweeps = replace(default, calibrated=plain), replace(taught, calibrated=learnt), *others
    grid = [(sweep, *point) for sweep in sweeps for point in product(sweep.sizes, sweep.levels)]

    # A taught model is also scored on each image without the answers about that one.
    counts, held_out = np.zeros((2, len(known), len(grid), len(before[0])), np.int64)
    for number, (subject, first, case) in enumerate(zip(subjects, firsts, known, strict=True)):
        for trial, (sweep, size, level) in enumerate(grid):
            progress(number * len(grid) + trial, len(known) * len(grid))
            found = [_try(subject, start, sweep, size, level)]
            if sweep.method == TAUGHT and len(known) > 1:
                found.append(subject.found(unseen[size][number]))
            scored = [compare(f, first.truth, case.region, settings=first.settings) for f in found]
            counts[number, trial], held_out[number, trial] = map(_counts, (scored[0], scored[-1]))
        subject.forget()
    held_out[..., 3:] *= outlined
    counts[..., 3:] *= outlined

    points = [(sweep.method, size, level) for sweep, size, level in grid]
    trials = pd.DataFrame(points, columns=["method", "size", "level"])
    trials = trials.join(pd.DataFrame([_scores(row) for row in counts.sum(axis=0)]))
    groups = [np.flatnonzero(trials["method"] == sweep.method) for sweep in sweeps]
    best = trials.loc[[rows[_winner(counts[:, rows], goal)] for rows in groups]].assign(
        leave_one_out=[leave_one_out(counts[:, rows], goal, held_out[:, rows]) for rows in groups]
    )
    score = _scores(np.sum(before, axis=0))[goal]
    by_method = {sweep.method: sweep for sweep in sweeps}
    return Fit(trials, best, by_method, goal, start, score, len(known), how.noise)


def leave_one_out(counts: Array, goal: str, unseen: Array | None = None) -> float:
    """Score each image at the trial that is best on the others; counts are image × trial.

    `unseen` are the counts of trials that learned nothing from the image, where that differs.
    """
    if len(counts) < 2:
        return math.nan
    own = counts if unseen is None else unseen
    held_out = [own[at, _winner(np.delete(counts, at, 0), goal)] for at in range(len(own))]
    return _scores(np.sum(held_out, axis=0))[goal]


def _calibrations(
    subjects: list[Subject],
    firsts: list[Comparison],
    start: Finder,
    sweep: Sweep,
    progress: Progress,
) -> tuple[dict[float, Finder], dict[float, Finder], dict[float, list[Finder]]]:
    """Return settings by size: calibrated, taught, and taught without each image in turn."""
    plain, taught, unseen = {}, {}, {}
    truths = [Annotation(f.truth.points, f.truth.labels, axes=f.truth.axes) for f in firsts]
    for size in sweep.sizes:
        progress(0, 1)
        sized = subjects[0].prepared(sweep.settings(start, size, 0))
        teacher = Teacher([s.image for s in subjects], sized, each=[s.masks for s in subjects])
        plain[size] = teacher.settings
        with suppress(InputError):  # at this size no mark lies on a candidate
            distance = firsts[0].settings.distance
            teacher.learn_from(truths, [f.region for f in firsts], distance=distance)
        taught[size] = teacher.settings
        unseen[size] = [teacher.without_image(at) for at in range(len(subjects))]
    return plain, taught, unseen


def _try(subject: Subject, start: Finder, sweep: Sweep, size: float, level: float) -> Marks:
    if sweep.is_baseline:
        return subject.above(size, level)
    return subject.found(sweep.settings(start, size, level))


def _natural_size(subject: Subject, start: Finder) -> float:
    """Return the size that the default method chooses, so that a bad start does not matter."""
    result = subject.result(automatic(start).replace(method=start.specs()["method"].default))
    return float(getattr(result.settings, size_name(start)) or _USUAL_SIZE)


def _goal(goal: str, outlined: bool, counts: Array) -> str:
    if not counts[0] + counts[2]:
        raise InputError("There are no marks to fit to; mark some objects inside the region.")
    if goal == "auto":
        return "dice_f1" if outlined else "f1"
    if goal != "f1" and not outlined:
        raise InputError("Points have no pixels to score; make object F1 the goal.")
    return goal


def _counts(comparison: Comparison) -> list[int]:
    objects, pixels = comparison.objects, comparison.pixels or PixelScores(0, 0, 0, 0)
    return [objects.tp, objects.fp, objects.fn, pixels.tp, pixels.fp, pixels.fn, pixels.tn]


def _scores(counts: Array) -> dict[str, float]:
    objects, pixels = ObjectScores(*counts[:3].tolist()), PixelScores(*counts[3:].tolist())
    scores = {
        name: getattr(objects if hasattr(objects, name) else pixels, name) for name in _SCORES
    }
    # Dice alone would put up with any number of false specks, and F1 alone with loose outlines.
    return scores | {"dice_f1": (pixels.dice + objects.f1) / 2}


def _winner(counts: Array, goal: str) -> int:
    return int(np.argmax(_merit([_scores(row)[goal] for row in counts.sum(axis=0)], goal)))


def _merit(scores: Any, goal: str) -> Array:
    """Return scores such that higher is better, and undefined is worst."""
    return np.nan_to_num(np.multiply(scores, -1 if goal == "distance" else 1), nan=-np.inf)
