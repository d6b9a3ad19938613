"""Keeping the last result of each stage, so that a slider reruns only what it changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Stages:
    """Results kept between calls on one image and region; use a new one when either changes.

    Calls that share one must not overlap in time. With `keep=False` nothing is held.
    """

    def __init__(self, *, keep: bool = True) -> None:
        self._keep = keep
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    def reuse(self, stage: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the stage's last result if `key`, all that it depends on, is unchanged."""
        if not self._keep:
            return compute()
        if stage not in self._kept or self._kept[stage][0] != key:
            self._kept.pop(stage, None)  # free the old arrays first
            self._kept[stage] = key, compute()
        result: T = self._kept[stage][1]
        return result

    def within(self, stage: str, key: Hashable) -> "Stages":
        """Return stages that are all forgotten when `key` changes."""
        return self.reuse(stage, key, lambda: Stages(keep=self._keep))


class Same:
    """A key that is equal only for the very same object, such as an array."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


NO_REUSE = Stages(keep=False)
