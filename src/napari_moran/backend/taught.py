"""What a user taught, as plain values that a settings file holds. Quick to import."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from napari_moran.backend.errors import InputError

# What the model knows of a candidate; docs/methods/calibration.md defines each.
FEATURES = (
    *("margin", "height", "snr", "roundness", "background", "brightness"),
    *("core", "body", "halo", "surround", "slope", "texture", "neighbours"),
)


class Answer(NamedTuple):
    """Whether the candidate at a pixel is an object; `image` is a checksum of its frame.

    Its `features` let it count where that image is not at hand. One that was `pointed` at, not
    asked about, is surely no slip.
    """

    image: str
    at: tuple[int, ...]
    yes: bool
    features: tuple[float, ...]
    pointed: bool = False


@dataclass(frozen=True, repr=False)
class Taught:
    """A logistic model, with a weight for each of `FEATURES`, and the answers it was fitted to."""

    bias: float
    weights: tuple[float, ...]
    answers: tuple[Answer, ...] = ()

    def __repr__(self) -> str:
        return f"<taught with {self}>"

    def __str__(self) -> str:
        return f"{len(self.answers)} answers, {sum(each.yes for each in self.answers)} of them yes"

    def as_json(self) -> dict[str, Any]:
        """Return the model as a settings file holds it."""
        answers = [
            {
                "image": answer.image,
                "at": " ".join(map(str, answer.at)),
                "yes": answer.yes,
                "pointed": answer.pointed,
                "features": " ".join(map(str, answer.features)),
            }
            for answer in self.answers
        ]
        weights = dict(zip(FEATURES, self.weights, strict=True))
        return {"bias": self.bias, "weights": weights, "answers": answers}

    @classmethod
    def of(cls, stored: object) -> "Taught":
        """Return the model that `as_json` gave, or raise InputError."""
        if isinstance(stored, cls):
            return stored
        try:
            if not isinstance(stored, Mapping) or {*stored["weights"]} != {*FEATURES}:
                raise ValueError(f"it needs a weight for each of {', '.join(FEATURES)}")
            weights = tuple(_finite(stored["weights"][name]) for name in FEATURES)
            answers = tuple(map(_answer, stored.get("answers", ())))
            return cls(_finite(stored["bias"]), weights, answers)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The setting taught is damaged ({error}); remove it, or teach again."
            ) from error


def _answer(stored: Mapping[str, Any]) -> Answer:
    features = tuple(map(_finite, stored["features"].split()))
    if len(features) != len(FEATURES) or stored["yes"] not in (True, False):
        raise ValueError("an answer is incomplete")
    at = tuple(map(int, stored["at"].split()))
    return Answer(str(stored["image"]), at, bool(stored["yes"]), features, bool(stored["pointed"]))


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is no number")
    return number
