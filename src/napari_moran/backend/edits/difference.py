"""The corrections that labels changed with a brush, or in another program, amount to."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy

from napari_moran.backend.edits.edit import Edit, Rows, runs_of
from napari_moran.backend.edits.places import Corner, View, innermost, start_of
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_sizes
from napari_moran.backend.results.numbering import Labelled, numbered, whole_numbers
from napari_moran.backend.results.objects import Objects


def edits_between(
    before: Array, after: Array, result: Objects[FinderSettings], *, corner: Corner | None = None
) -> list[Edit]:
    """Return the corrections that give `before` the objects of `after`, on a result's axes.

    Objects are told by their pixels, so that new numbers alone change nothing.
    """
    after, view = whole_numbers(after), View(result.stack, corner or {})
    if after.shape != before.shape:
        raise InputError(
            f"The changed labels have shape {after.shape} and the result {before.shape}; "
            "save them at their own size, with all their planes."
        )
    edits = []
    for index in result.stack.indices:
        if np.array_equal(before[index], after[index]):
            continue

        def placed(pixels: Array, index: tuple[int, ...] = index) -> Array:
            return view.in_image(np.hstack([np.tile(index, (len(pixels), 1)), pixels]))

        for anchor, pixels, label in _changes(numbered(before[index]), numbered(after[index])):
            point = _rows(placed(anchor[None]))
            if pixels is None:
                edits.append(Edit("delete", point, axes=view.axes))
            else:
                runs, wish = _rows(runs_of(placed(pixels))), label * (label < 2**30)
                edits.append(Edit("draw", point, runs=runs, axes=view.axes, label=wish))
    return edits


def _changes(old: Labelled, new: Labelled) -> Iterator[tuple[Array, Array | None, int]]:
    """Yield a pixel of each object that differs, its new pixels if any, and a new one's number."""
    both = (old.labels > 0) & (new.labels > 0)
    codes = old.labels[both].astype(np.int64) * (new.count + 1) + new.labels[both]
    codes, shared = np.unique(codes, return_counts=True)
    olds, news = np.divmod(codes, new.count + 1)
    old_sizes, new_sizes = label_sizes(old.labels, old.count), label_sizes(new.labels, new.count)
    same = (shared == old_sizes[olds - 1]) & (shared == new_sizes[news - 1])

    # Each changed object goes on from the one with its number, or else with most of its pixels.
    heirs: dict[int, int] = {}
    taken: set[int] = set()
    renumbered = old.numbers[olds - 1] != new.numbers[news - 1]
    for at in np.lexsort((-shared, renumbered)):
        if not same[at] and news[at] not in heirs and olds[at] not in taken:
            heirs[news[at]] = olds[at]
            taken.add(olds[at])

    was, now = _pixels(old), _pixels(new)
    absorbed = olds[2 * shared > old_sizes[olds - 1]]
    for number in np.setdiff1d(np.arange(1, old.count + 1), [*taken, *absorbed]):
        yield innermost(was(number)), None, 0
    # Those that shrink come first, to make room for the others.
    for number in sorted(heirs, key=lambda n: new_sizes[n - 1] - old_sizes[heirs[n] - 1]):
        pixels = now(number)
        yield innermost(pixels[old.labels[tuple(pixels.T)] == heirs[number]]), pixels, 0
    for number in np.setdiff1d(np.arange(1, new.count + 1), [*heirs, *news[same]]):
        yield innermost(now(number)), now(number), int(new.numbers[number - 1])


def _pixels(labelled: Labelled) -> Callable[[int], Array]:
    boxes = scipy.ndimage.find_objects(labelled.labels)
    return lambda n: np.argwhere(labelled.labels[boxes[n - 1]] == n) + start_of(boxes[n - 1])


def _rows(array: Array) -> Rows:
    return tuple(map(tuple, array.tolist()))
