"""How a channel was acquired, as far as its file says, and which images are alike in that."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import TypeVar

import numpy as np

from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.stacks import ImageLike, plan_stack

T = TypeVar("T")

# An experiment is calibrated on about this many images, and on one of each group up to the most.
SAMPLE_IMAGES, _MOST_GROUPS = 8, 96
# Programs round the pixel size and the exposure differently.
_SAME_WITHIN = 0.02
_WORDS = {"bits": "{} bits stated", "pixel_um": "{:.3g} µm pixels", "exposure_ms": "{:.4g} ms"}


@dataclass(frozen=True, slots=True)
class Acquisition:
    """What sets the scale of a channel's sizes and intensities; None where it is not stated.

    `stain` is what the file's name calls the channel, and `channel` what its header does.
    """

    stain: str
    channel: str | None
    storage: str | None
    bits: int | None
    pixel_um: float | None
    exposure_ms: float | None
    frames: str

    @classmethod
    def of(cls, image: ImageLike, settings: SourceSettings, stain: str = "") -> "Acquisition":
        """Describe the channel that the settings choose, reading no pixels."""
        stack = plan_stack(image, settings)
        image = stack.image
        dtype, at, name = (
            np.dtype(image.data.dtype),
            stack.channel.position["C"],
            stack.channel.name,
        )
        storage = "floating-point" if dtype.kind == "f" else f"{8 * dtype.itemsize}-bit"
        return cls(
            stain,
            None if name in ("", stain) or name.isdecimal() else name,
            None if dtype.itemsize == 8 else storage,  # no camera gives 64 bits
            image.bit_depth,
            stack.spacing_um.get("X"),
            image.exposures_ms[at] if at < len(image.exposures_ms) else None,
            "volumes" if "Z" in stack.frame_axes else "planes",
        )

    def differences(self, other: "Acquisition") -> list[str]:
        """Return the facts that both state and that plainly differ, or a pixel size of one alone.

        A microscope states that for all its images or for none.
        """
        names = [each.name for each in fields(self)]
        lone = {"pixel_um"} if (self.pixel_um is None) != (other.pixel_um is None) else set()
        return [n for n in names if n in lone or _differ(getattr(self, n), getattr(other, n))]

    def describe(self, names: Sequence[str]) -> str:
        """Return some of the facts in words."""
        values = {name: getattr(self, name) for name in names}
        words = [_WORDS.get(n, "{}").format(v) for n, v in values.items() if v]
        return ", ".join(words + ["no pixel size"] * (values.get("pixel_um", 0) is None))


Channels = tuple[Acquisition, ...]


def alike(one: Channels, other: Channels) -> bool:
    """Tell whether one calibration can serve both."""
    return not any(a.differences(b) for a, b in zip(one, other, strict=True))


def sets_of(
    members: Mapping[T, Channels], known: Sequence[Channels] = ()
) -> dict[Channels, list[T]]:
    """Sort members into sets that are alike, the `known` ones first, whatever their order."""

    def fullest_first(kind: Channels) -> tuple[int, str]:
        return sum(astuple(each).count(None) for each in kind), repr(kind)

    sets: dict[Channels, list[T]] = {kind: [] for kind in known}
    homes = {}
    for kind in sorted(set(members.values()), key=fullest_first):
        homes[kind] = kind if kind in sets else next((s for s in sets if alike(s, kind)), kind)
        sets.setdefault(homes[kind], [])
    for member, kind in members.items():
        sets[homes[kind]].append(member)
    return sets


def spread(members: Sequence[T], groups: Sequence[Hashable]) -> list[T]:
    """Return a bounded sample with an equal share of each group, evenly spread over its members.

    The groups' names play no part.
    """
    by_group: dict[Hashable, list[T]] = {}
    for member, group in zip(members, groups, strict=True):
        by_group.setdefault(group, []).append(member)
    # The share of a small group is not made up from the others, which would outweigh it.
    share = math.ceil(SAMPLE_IMAGES / len(by_group))
    return [one for own in evenly([*by_group.values()], _MOST_GROUPS) for one in evenly(own, share)]


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Return up to `most` items, each from the middle of an equal stretch."""
    count = min(len(items), most)
    return [items[(2 * at + 1) * len(items) // (2 * count)] for at in range(count)]


def _differ(one: str | float | None, other: str | float | None) -> bool:
    if one is None or other is None:
        return False
    if isinstance(one, str) or isinstance(other, str):
        return str(one).casefold() != str(other).casefold()
    return not math.isclose(one, other, rel_tol=_SAME_WITHIN)
