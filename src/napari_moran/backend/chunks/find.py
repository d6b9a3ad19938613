"""Finding objects in an image that is larger than memory, with its labels going to disk."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from imagecodecs import zstd_decode, zstd_encode

from napari_moran.backend.chunks import limits
from napari_moran.backend.chunks.pieces import Pieces, join
from napari_moran.backend.chunks.survey import Survey
from napari_moran.backend.chunks.tasks import Tasks
from napari_moran.backend.chunks.tiles import Tile, core_shape, cut
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.find import Search
from napari_moran.backend.finding.gather import numbered_after
from napari_moran.backend.finding.measuring import (
    Measured,
    frame_table,
    frame_values,
    other_pictures,
)
from napari_moran.backend.finding.methods import method_of
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import relabel
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.found import Found
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.summaries import FrameFacts
from napari_moran.backend.rules import passing
from napari_moran.backend.source.frame import Whole
from napari_moran.backend.source.stacks import NO_PIXEL, Index, Stack
from napari_moran.backend.stages import NO_REUSE

# A frame's share of the progress: surveying, analysing and numbering.
_STEPS = 100
_ANALYSING, _NUMBERING = 76, 15
# An object of half this size has the pixels that give its background within this of a seam.
_MEASURING_REACH = 64


def why_not_in_chunks(settings: Finder) -> str:
    """Return what keeps these settings from running on chunks, and the way out; or nothing."""
    values = vars(settings)
    if settings.method == "published" and values.get("permutations"):
        return "shuffling needs all of it at once; leave permutations unset, for the exact test"
    if settings.method == "published" and settings.analysis == "detect":
        return "the published detector needs all of it at once; use the adaptive method"
    if settings.cells_from is not None:
        return "finding cells needs all of it at once; leave cells_from unset"
    if values.get("outline_cells"):
        return "outlining cells needs all of it at once; switch that off (--no-outline-cells)"
    return ""


def find_in_chunks(
    search: Search[Any],
    labels: Array,
    block: tuple[int, ...],
    *,
    chunk_pixels: int | None = None,
    client: object = None,
    progress: Progress = silent,
) -> Objects[Any]:
    """Find a stack's objects, writing their labels to `labels` as it goes.

    `labels` is an array on disk, in which different blocks of a frame can be written at once.
    With `chunk_pixels`, frames are cut to that size even if they would fit in memory. The
    result still has rows for the objects that the `keep` rule leaves out of the labels.
    """
    stack = search.stack
    pixels = math.prod(stack.shape[len(stack.stepped) :])
    tasks = Tasks(progress, _STEPS * len(stack.indices), client)
    total = 0

    def analyse(index: Index, _: Progress) -> Measured:
        nonlocal total
        if pixels <= (chunk_pixels or limits.LARGEST_FRAME):
            work = partial(_whole_frame, replace(search, stages=NO_REUSE), labels, total)
            (frame,) = tasks.map(work, [index], pixels=pixels, steps=_STEPS)
        else:
            frame = _in_chunks(search, labels, total, index, tasks, block, chunk_pixels)
        table = frame.table.assign(label=frame.table["label"] + total)
        total += len(table)
        return replace(frame, table=table)

    return search.result(search.each_frame(analyse), labels)


def _whole_frame(search: Search[Any], labels: Array, total: int, index: Index) -> Measured:
    frame = search.analyse(index)
    found, numbers = frame.found, _final_numbers(frame.table, search.settings, total)
    key: Any = (*index, *(slice(0, length) for length in found.labels.shape))
    labels[key] = relabel(found.labels, numbers)
    return replace(frame, found=found.stripped())


def _in_chunks(
    search: Search[Any],
    labels: Array,
    total: int,
    index: Index,
    tasks: Tasks,
    block: tuple[int, ...],
    chunk_pixels: int | None,
) -> Measured:
    stack, settings, method = search.stack, search.settings, method_of(search.settings)
    parts = Survey(stack, index, tasks)
    whole = parts.whole
    if not (whole.existing or index):
        raise InputError(NO_PIXEL)
    halo, grid, largest = method.reach(settings, stack.aspect)
    halo = tuple(
        max(far, math.ceil(_MEASURING_REACH / step))
        for far, step in zip(halo, stack.aspect, strict=True)
    )
    most = chunk_pixels or limits.chunk_pixels(halo)
    tiles = cut(whole.shape, core_shape(whole.shape, halo, block, most), halo, grid)
    pixels = max(tile.size for tile in tiles)
    tasks.check_memory(pixels)

    survey = method.survey(parts, settings) if whole.existing else None
    analyse = partial(_analyse, stack, index, settings, whole, survey)
    chunks, packed = zip(*tasks.map(analyse, tiles, pixels=pixels, steps=_ANALYSING), strict=True)
    joined = join(chunks, vars(settings).get("min_size", 1))
    table = frame_table(stack, index, joined.totals, joined.around, joined.columns, None, settings)
    final = _final_numbers(table, settings, total)
    numbered = list(zip(tiles, packed, (final[own] for own in joined.numbers), strict=True))
    tasks.map(partial(_write, labels, index), numbered, pixels=pixels // 2, steps=_NUMBERING)

    founds = [chunk.found for chunk in chunks]
    warnings = [text for found in founds for text in found.warnings]
    sides = np.diff(joined.totals.boxes.reshape(-1, 2, 3), axis=1)[:, 0, -len(halo) :] + 1
    if large := np.count_nonzero(joined.crossing & (sides * stack.aspect > largest).any(axis=1)):
        warnings.append(
            f"Objects that are over {largest:.0f} px across and lie on a seam between chunks "
            f"may differ from those found in memory; there are {large:,}."
        )
    searched: Counter[int] = Counter()
    for chunk in chunks:
        searched.update(chunk.searched)
    chosen = max((found.chosen for found in founds), key=len)
    dark = float(np.fmin.reduce([chunk.dark_level for chunk in chunks]))
    by_chance = max(found.by_chance for found in founds)
    # Chunks overlap, so each one's clutter counts by the share that its core has of it.
    shares = [math.prod(s.stop - s.start for s in tile.core) / tile.size for tile in tiles]
    clutter = round(np.dot([found.clutter for found in founds], shares))
    found = replace(
        founds[0],
        count=len(table),
        chosen=chosen,
        warnings=tuple(warnings),
        clutter=clutter,
        by_chance=by_chance,
    )
    return Measured(found, table, FrameFacts(index, frame_values(settings, chosen, dark), searched))


def _analyse(
    stack: Stack, index: Index, settings: Finder, whole: Whole, survey: object, tile: Tile
) -> tuple[Pieces, bytes]:
    """Return a chunk's pieces, and its core's labels, which pack to next to nothing."""
    frame = replace(stack.frame(index, box=tile.window), whole=whole)
    found = Found.nothing(frame.pixels.shape)
    if frame.count:
        find = method_of(settings).find
        # The smallest size is for joined objects, not their pieces.
        found = find(
            frame,
            settings.without("min_size"),
            NO_REUSE,
            cells=None,
            survey=survey,
            progress=silent,
        )
    core: Any = found.labels[tile.inner].astype(_narrow(found.count), "C")
    others = other_pictures(stack, frame, settings, tile.window)
    return Pieces.of(frame, others, found, tile, vars(settings).get("min_size", 1)), bytes(
        zstd_encode(core, level=1)
    )


def _final_numbers(table: pd.DataFrame, settings: Finder, total: int) -> Array:
    """Return what each of a frame's labels from 0 is stored as; 0 if it is not kept."""
    kept = np.r_[False, passing(table, settings.keep)]
    return numbered_after(total, np.arange(len(kept), dtype=np.int32) * kept)


def _write(labels: Array, index: Index, chunk: tuple[Tile, bytes, Array]) -> None:
    tile, packed, numbers = chunk
    own = np.empty([side.stop - side.start for side in tile.core], _narrow(len(numbers) - 1))
    zstd_decode(packed, out=own.reshape(-1).view(np.uint8).data)
    key: Any = (*index, *tile.core)
    labels[key] = relabel(own, numbers)


def _narrow(count: int) -> type[np.integer[Any]]:
    return np.uint16 if count < 2**16 else np.int32
