"""The values that an experiment's images share, and what to say about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from napari_moran.backend.settings import Settings
from napari_moran.backend.source.acquisition import Acquisition, Channels
from napari_moran.io.wording import counted, rounded

_MOST_NAMED = 3
# With more groups than this the sample is meant to leave some out.
_MANY_GROUPS = 90


@dataclass(frozen=True)
class Calibration:
    """The values fixed for one step of a recipe, on images that were acquired alike.

    Attributes
    ----------
    role
        The step's name in `Recipe.roles`.
    sampled, images
        The names of the images that the values were chosen on, and of all that they serve.
    warnings
        What the sample showed to be wrong with the experiment.
    """

    role: str
    acquired: Channels
    values: dict[str, Any]
    sampled: list[str]
    images: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Calibration":
        """Return what `dataclasses.asdict` stored."""
        acquired = tuple(Acquisition(**each) for each in stored["acquired"])
        return cls(**{**stored, "acquired": acquired})

    @property
    def channel(self) -> str:
        """The name of the channel or channels, if they have any."""
        return " and ".join(filter(None, (each.stain or each.channel for each in self.acquired)))

    def apart(self, others: Sequence["Calibration"]) -> str:
        """Say what sets these images apart from others of the same stain, if there are any."""
        words = []
        for at, own in enumerate(self.acquired):
            rivals = [each.acquired[at] for each in others if self._rivals(each)]
            words.append(own.describe([name for each in rivals for name in own.differences(each)]))
        return "; ".join(filter(None, words))

    def describe(self, asked: Settings, others: Sequence["Calibration"] = ()) -> str:
        """Return a line such as "GFP, 12 images, calibrated on 8: order 2 px, level 31.5."."""
        specs = asked.specs()
        values = ", ".join(
            f"{specs[name].label.lower()} {_worded(value)} {specs[name].unit}".strip()
            for name, value in self.values.items()
            if name in specs
        )
        images = counted(len(self.images), "image")
        if apart := self.apart(others):
            more = ", …" * (len(self.images) > _MOST_NAMED)
            images += f" ({apart}: {', '.join(self.images[:_MOST_NAMED])}{more})"
        subject = ", ".join(filter(None, [self.channel, images]))
        return f"{subject}, calibrated on {len(self.sampled):,}: {values}."

    def _rivals(self, other: "Calibration") -> bool:
        stains = ([each.stain for each in one.acquired] for one in (self, other))
        return other.role == self.role and next(stains) == next(stains)


def values_fixed(asked: Settings, calibrated: Settings) -> dict[str, Any]:
    """Return the values in which calibrated settings differ from those asked for."""
    before = asked.as_dict()
    return {name: value for name, value in calibrated.as_dict().items() if value != before[name]}


def cautions(calibrations: Sequence[Calibration], groups: Mapping[str, str]) -> list[str]:
    """Say where the way of calibrating may make groups differ, given each image's group."""
    lines: list[str] = []
    unseen: dict[str, None] = {}
    for each in (each for each in calibrations if len(each.acquired) == 1):
        rivals = [other for other in calibrations if each._rivals(other)]
        served = [groups[name] for other in rivals for name in other.images if name in groups]
        own = [groups[name] for name in each.images if name in groups]
        shares = {group: own.count(group) / served.count(group) for group in dict.fromkeys(served)}
        sampled = {groups.get(name) for name in each.sampled}
        if None not in sampled and len(sampled) < _MANY_GROUPS:
            unseen |= dict.fromkeys(group for group in own if group and group not in sampled)
        # The split follows the groups if it holds most of one and little of another.
        if shares and max(shares.values()) - min(shares.values()) >= 0.5:
            most = " and ".join(g or "the top folder" for g, share in shares.items() if share > 0.5)
            lines.append(f"{most or 'some images'} ({each.apart(calibrations)})")
    apart = (
        "Counts may not be comparable between groups, which were acquired differently and so "
        f"calibrated apart: {'; '.join(dict.fromkeys(lines))}."
    )
    late = (
        f"The calibration was made before {' and '.join(unseen):.200} joined, and holds for them "
        "too; overwrite (--overwrite) to calibrate on all groups."
    )
    return [text for text, applies in ((apart, lines), (late, unseen)) if applies]


def _worded(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return rounded(value) if isinstance(value, float) else str(value)
