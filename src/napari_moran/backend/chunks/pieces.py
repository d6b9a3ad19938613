"""The pieces of objects that each chunk holds, and joining them across the seams."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_moran.backend.chunks.tiles import Tile
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import keep_labels
from napari_moran.backend.results.areas import searched_sizes
from napari_moran.backend.results.found import Columns, Found
from napari_moran.backend.results.photometry import dark_level, surroundings
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.stacks import Box

_NOWHERE = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Pieces:
    """What is kept of one chunk, a row for each label in its window.

    Attributes
    ----------
    totals, first
        Of the pixels in the core: their totals, and the first one's flat index in the frame.
    around
        The background and the noise.
    seam
        The flat indices and labels of the objects' pixels on either side of the core's edge.
    found
        The method's result, less its arrays.
    searched, dark_level
        Of the core, as in `FrameFacts`.
    """

    totals: Totals
    first: Array
    around: Array
    seam: tuple[Array, Array]
    found: Found
    searched: Mapping[int, int]
    dark_level: float

    @classmethod
    def of(
        cls, frame: Frame, others: Mapping[str, Frame], found: Found, tile: Tile, min_size: int
    ) -> "Pieces":
        """Take what is needed from the result for a tile of `frame.whole`."""

        def in_frame(box: Box) -> tuple[Array, Array]:
            """Return the flat indices in the whole frame, and the labels, of a box's objects."""
            assert frame.whole is not None
            at = np.nonzero(found.labels[box])
            moved = [a + side.start + c for a, side, c in zip(at, box, tile.corner, strict=True)]
            return np.asarray(np.ravel_multi_index(moved, frame.whole.shape)), found.labels[box][at]

        bands = [in_frame(band) for band in _bands(tile)] or [(np.zeros(0, int),) * 2]
        first, (places, labels) = np.full(found.count + 1, _NOWHERE), in_frame(tile.inner)
        np.minimum.at(first, labels, places)
        own = np.zeros(found.labels.shape, np.int32)
        own[tile.inner] = found.labels[tile.inner]
        starts = dict(zip("zyx"[-own.ndim :], tile.corner, strict=True))
        columns = {n: c + starts[n] if n in starts else c for n, c in found.columns.items()}
        in_window = Totals.of(frame, found.labels, found.count)
        # What will be too small is part of the others' background.
        large = keep_labels(found.labels, in_window.sizes >= min_size)

        regions = None if frame.regions is None else frame.regions[tile.inner]
        core = Frame(frame.floats[tile.inner], None, regions, frame.aspect)
        searched = frame.valid if found.searched is None else found.searched
        searched = None if searched is None else searched[tile.inner]
        return cls(
            Totals.of(frame, own, found.count, others).moved(tile.corner),
            first[1:],
            np.column_stack(surroundings(frame, large, in_window.boxes)),
            (np.concatenate([b[0] for b in bands]), np.concatenate([b[1] for b in bands])),
            replace(found.stripped(), columns=columns),
            searched_sizes(core, searched),
            dark_level(core, searched),
        )


@dataclass(frozen=True, eq=False)
class Joined:
    """A frame's objects, numbered in the order of their first pixels.

    `numbers` has, for each chunk, the object of each of its labels from 0. `crossing` tells
    which objects lie in several chunks. What is `around` an object, and the method's `columns`,
    come from the chunk that holds most of it.
    """

    numbers: list[Array]
    totals: Totals
    around: tuple[Array, Array]
    columns: Columns
    crossing: Array


def join(chunks: Sequence[Pieces], min_size: int) -> Joined:
    """Make one object of the pieces that share a pixel at a seam."""
    ends = np.cumsum([chunk.found.count for chunk in chunks])
    starts = np.r_[0, ends[:-1]]
    sizes = np.concatenate([chunk.totals.sizes for chunk in chunks])
    groups, group_of = _groups(chunks, starts, len(sizes))

    first = np.full(groups, _NOWHERE)
    np.minimum.at(first, group_of, np.concatenate([chunk.first for chunk in chunks]))
    kept = np.flatnonzero(np.bincount(group_of, sizes, groups) >= max(min_size, 1))
    count, number_of = len(kept), np.zeros(groups, np.int32)
    number_of[kept[np.argsort(first[kept])]] = np.arange(1, count + 1)
    labels = number_of[group_of]

    totals = Totals.joined([chunk.totals for chunk in chunks], labels, count)
    rising, winners = np.argsort(sizes, kind="stable"), np.zeros(count + 1, np.intp)
    winners[labels[rising]] = rising  # the largest piece is written last
    largest = winners[1:]
    filled = [chunk.found.columns for chunk in chunks if chunk.found.count]
    filled = filled or [max((chunk.found.columns for chunk in chunks), key=len)]
    columns = {name: np.concatenate([each[name] for each in filled])[largest] for name in filled[0]}
    background, noise = np.concatenate([chunk.around for chunk in chunks])[largest].T
    numbers = [np.r_[np.int32(0), labels[a:b]] for a, b in zip(starts, ends, strict=True)]
    return Joined(numbers, totals, (background, noise), columns, sizes[largest] < totals.sizes)


def _groups(chunks: Sequence[Pieces], starts: Array, count: int) -> tuple[int, Array]:
    """Return the number of objects, and the one that each piece belongs to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places = np.concatenate([chunk.seam[0] for chunk in chunks])
    pieces = np.concatenate([c.seam[1] - 1 + at for c, at in zip(chunks, starts, strict=True)])
    order = np.argsort(places, kind="stable")
    same, pieces = np.flatnonzero(np.diff(places[order]) == 0), pieces[order]
    links = coo_array((np.ones(len(same), bool), (pieces[same], pieces[same + 1])), (count, count))
    groups, group_of = connected_components(links, directed=False)
    return groups, group_of


def _bands(tile: Tile) -> Iterator[Box]:
    """Yield, for each face of the core that is a seam, the pixel on either side of it."""
    lengths = [side.stop - side.start for side in tile.window]
    grown = [slice(max(side.start - 1, 0), side.stop + 1) for side in tile.inner]
    for axis, side in enumerate(tile.inner):
        for face in {side.start, side.stop} - {0, lengths[axis]}:
            yield (*grown[:axis], slice(face - 1, face + 1), *grown[axis + 1 :])
