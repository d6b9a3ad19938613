"""Logistic regression whose prior is the calibration's own rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from napari_moran.backend.finding.features import STEEPNESS
from napari_moran.backend.image import Array
from napari_moran.backend.taught import FEATURES, Answer, Taught

# Prior SDs, in log odds: of the bias, and for one SD of the margin and of any other feature.
_PRIOR = np.array([2.5, 1.0, *[0.7] * (len(FEATURES) - 1)])
# The share of answers that are taken to be slips, and what a click counts for.
_SLIPS, _POINTED = 0.03, 3.0
_ROUNDS, _TRUSTING_ROUNDS, _LONGEST_STEP = 12, 4, 1.5
_DIGITS = 4


@dataclass(frozen=True, eq=False)
class Scales:
    """The features' means and SDs among the candidates near the calibration's threshold."""

    mean: Array
    sd: Array

    @classmethod
    def of(cls, features: Array) -> "Scales":
        """Weigh those above and below the threshold alike, however many there are of each."""
        if not len(features):
            return cls(np.zeros(len(FEATURES)), np.ones(len(FEATURES)))
        margin = features[:, 0]
        side = (margin > 0).astype(int)
        weights = 1 / (1 + margin**2) / np.bincount(side)[side]
        mean = np.average(features, 0, weights)
        return cls(mean, np.sqrt(np.average((features - mean) ** 2, 0, weights)) + 0.05)


def fit_model(answers: Sequence[Answer], scales: Scales) -> Taught:
    """Return the most probable model, by Newton's method; with no answers it is the prior."""
    features = np.reshape([answer.features for answer in answers], (-1, len(FEATURES)))
    yes = np.array([answer.yes for answer in answers], float)
    pointed = np.array([answer.pointed for answer in answers], bool)
    design = np.c_[np.ones(len(yes)), (features - scales.mean) / scales.sd] * _PRIOR
    change = np.zeros(len(_PRIOR))
    for turn in range(_ROUNDS):
        chance = expit(STEEPNESS * features[:, 0] + design @ change)
        # An answer counts by the chance that it was meant, once the model is roughly right.
        meant = (1 - 2 * _SLIPS) * np.where(yes, chance, 1 - chance)
        trust = meant / (meant + _SLIPS) if turn >= _TRUSTING_ROUNDS else 1.0
        trust = np.where(pointed, _POINTED, trust)
        curvature = np.eye(len(change)) + (design.T * trust * chance * (1 - chance)) @ design
        step = np.linalg.solve(curvature, design.T @ (trust * (yes - chance)) - change)
        change += step / max(1, float(np.linalg.norm(step)) / _LONGEST_STEP)
    change *= _PRIOR
    weights = change[1:] / scales.sd
    bias = change[0] - weights @ scales.mean
    weights[0] += STEEPNESS
    return Taught(
        round(float(bias), _DIGITS), tuple(weights.round(_DIGITS).tolist()), tuple(answers)
    )
