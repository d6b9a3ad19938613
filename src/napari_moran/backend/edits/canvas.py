"""One frame's labels while corrections are replayed on them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from napari_moran.backend.edits.cutting import cut, line
from napari_moran.backend.edits.places import box_around, start_of
from napari_moran.backend.image import Array
from napari_moran.backend.source.stacks import Box


class Numbers:
    """Hands out numbers that no object of a result has, or had."""

    def __init__(self, taken: Array) -> None:
        self._taken = set(taken.tolist())
        self._top = max(self._taken, default=0)

    def new(self, wish: int = 0) -> int:
        """Return the number wished for if it is free, or else one above all."""
        number = wish if wish and wish not in self._taken else self._top + 1
        self._taken.add(number)
        self._top = max(self._top, number)
        return number


class Canvas:
    """Changes `labels` in place; each method tells whether it found something to change.

    Attributes
    ----------
    changed
        For each object with new pixels, the automatic objects that it comes from.
    gone
        The objects that are no more.
    by_hand
        The objects that were added or drawn, which no rule leaves out.
    deleted
        How many objects that counted were deleted.
    """

    def __init__(self, labels: Array, rows: pd.DataFrame, left_out: set[int], numbers: Numbers):
        self.labels, self._left_out, self._numbers = labels, left_out, numbers
        self.changed: dict[int, set[int]] = {}
        self.gone: set[int] = set()
        self.by_hand: set[int] = set()
        self.deleted = 0
        axes = "zyx"[-labels.ndim :]
        self._row = pd.Index(rows["label"])
        self._ends = np.column_stack([rows[f"{a}_{end}"] for a in axes for end in ("min", "max")])
        self._boxes: dict[int, Box] = {}

    def at(self, points: Array) -> list[int]:
        """Return the objects at some pixels, in their order and each once."""
        return [number for number in dict.fromkeys(self.labels[tuple(points.T)].tolist()) if number]

    def pixels(self, number: int) -> Array:
        """Return an object's pixels, row by row."""
        box = self._box(number)
        return np.asarray(np.argwhere(self.labels[box] == number) + start_of(box))

    def counts(self, number: int) -> bool:
        """Tell whether an object is counted, as far as is known before it is measured."""
        return number in self.by_hand or number not in self._left_out

    def delete(self, points: Array) -> bool:
        """Remove the objects at the points."""
        numbers = self.at(points)
        for number in numbers:
            self.deleted += any(origin not in self._left_out for origin in self._origins([number]))
            self._remove(number)
        return bool(numbers)

    def add(self, pixels: Array) -> bool:
        """Make an object of the free pixels of an outline, unless it is there already."""
        under = self.labels[tuple(pixels.T)]
        if 2 * np.count_nonzero(under) >= len(under):
            return bool(under.size) and self.spare(self._commonest(under))
        self.by_hand.add(self._put(self._numbers.new(), pixels[under == 0], set()))
        return True

    def spare(self, number: int) -> bool:
        """Take in an object that the rule leaves out."""
        counted = self.counts(number)
        self.by_hand.add(number)
        return not counted

    def merge(self, points: Array) -> bool:
        """Join the objects at the points, under the lowest of their numbers."""
        numbers = self.at(points)
        if len(numbers) < 2:
            return False
        pixels, origins = np.vstack([*map(self.pixels, numbers)]), self._origins(numbers)
        if self.by_hand.intersection(numbers):
            self.by_hand.add(min(numbers))
        self.gone.update(numbers)
        self._put(min(numbers), pixels, origins)
        return True

    def parts(self, stroke: Array, along: int, points: Array) -> list[Array]:
        """Return the pixels of the two parts that a stroke makes, the larger first, or of none.

        It splits the object at its middle, or that which holds both `points`. Without them, a
        stroke between two objects that a slider has parted already would shave one.
        """
        passed = line(stroke, self.labels.shape)
        from_middle = np.argsort(np.abs(np.arange(len(passed)) - len(passed) / 2), kind="stable")
        numbers = self.at(points) if len(points) else self.at(passed[from_middle])[:1]
        if len(numbers) != 1 or len(points) not in (0, 2) or not self.labels[*points.T].all():
            return []
        start = start_of(box := self._box(numbers[0]))
        parts = cut(self.labels[box] == numbers[0], stroke - start, along, points - start)
        each = [] if parts is None else [np.argwhere(parts == part) + start for part in (1, 2)]
        return sorted(each, key=len, reverse=True)

    def split(self, stroke: Array, along: int, points: Array) -> bool:
        """Split an object in two; the larger part keeps the number."""
        if parts := self.parts(stroke, along, points):
            (number,) = self.at(parts[0][:1])
            origins = self._origins([number])
            self._put(number, parts[0], origins)
            other = self._put(self._numbers.new(), parts[1], origins)
            self.by_hand.update([other] if number in self.by_hand else [])
        return bool(parts)

    def draw(self, pixels: Array, points: Array, wish: int) -> bool:
        """Make the pixels one object, in place of those at the points and those mostly covered."""
        if not len(pixels):
            return False
        under, sizes = np.unique(self.labels[tuple(pixels.T)], return_counts=True)
        shared = {n: size for n, size in zip(under.tolist(), sizes, strict=True) if n}
        covered = [number for number, size in shared.items() if 2 * size > len(self.pixels(number))]
        replaced = [*dict.fromkeys(self.at(points) + covered)]
        origins = self._origins(replaced)
        for number in replaced:
            self._remove(number)
        number = replaced[0] if replaced else self._numbers.new(wish)
        self.by_hand.add(self._put(number, pixels, origins))
        for other in shared.keys() - set(replaced):
            self.changed[other] = self._origins([other])
        return True

    def _origins(self, numbers: Iterable[int]) -> set[int]:
        return {origin for number in numbers for origin in self.changed.get(number, {number})}

    def _box(self, number: int) -> Box:
        if number in self._boxes:
            return self._boxes[number]
        return box_around(self._ends[self._row.get_loc(number)].reshape(-1, 2).T)

    def _put(self, number: int, pixels: Array, origins: set[int]) -> int:
        self.labels[tuple(pixels.T)] = number
        self._boxes[number], self.changed[number] = box_around(pixels), origins
        self.gone.discard(number)
        return number

    def _remove(self, number: int) -> None:
        self.labels[tuple(self.pixels(number).T)] = 0
        self.gone.add(number)

    @staticmethod
    def _commonest(under: Array) -> int:
        numbers, sizes = np.unique(under[under > 0], return_counts=True)
        return int(numbers[sizes.argmax()])
