"""Making one result of the frames of an image."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.measuring import Measured
from napari_moran.backend.image import Array
from napari_moran.backend.results.found import Found
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import Index, Stack

S = TypeVar("S", bound=FinderSettings)

_NOTABLE_SHARE = 0.05


def gather(
    stack: Stack, settings: S, frames: Iterable[Measured], labels: Array | None = None
) -> Objects[S]:
    """Return the frames' objects, numbered through the stack unless `labels` have them already."""
    numbered, middle = labels is not None, stack.middle
    wholes: dict[str, Array] = {} if labels is None else {"labels": labels}

    def put(name: str, index: Index, part: Array) -> None:
        if not index:
            wholes[name] = part
            return
        if name not in wholes:
            wholes[name] = np.zeros(stack.shape, part.dtype)
        wholes[name][index] = part

    tables, facts, founds, outlines, total = [], [], [], None, 0
    for frame in frames:
        index, found, table = frame.facts.index, frame.found, frame.table
        if not numbered:
            put("labels", index, numbered_after(total, found.labels))
            table = table.assign(label=table["label"] + total) if total else table
        if frame.cells is not None:
            outlines = frame.cells.outlines
            put("cells", index, outlines.labels)
            if frame.cells.nuclei is not None:
                put("nuclei", index, frame.cells.nuclei)
        total += len(table)
        tables.append(table)
        facts.append(frame.facts)
        founds.append(found if index == middle else found.stripped())

    filled = [table for table in tables if len(table)] or tables[:1]
    table = pd.concat(filled, ignore_index=True) if filled[1:] else filled[0]
    kind, more = Objects, {}
    if isinstance(settings, DetectSettings):
        outside = sum(found.outside for found in founds)
        kind, more = Clusters, {"steps": founds[len(founds) // 2].steps, "outside": outside}  # type: ignore[assignment]
    return kind(
        wholes["labels"],
        table,
        settings,
        stack,
        tuple(facts),
        outlines and replace(outlines, labels=wholes["cells"]),
        wholes.get("nuclei"),
        tuple(dict.fromkeys(_warnings(stack, founds, total))),
        tuple(_notes(stack, settings, founds)),
        checked=(wholes["labels"], table["label"].to_numpy()),
        **more,  # type: ignore[arg-type]
    )


def numbered_after(total: int, labels: Array) -> Array:
    """Return labels whose numbers follow those of `total` earlier objects."""
    return np.where(labels > 0, labels + np.int32(total), np.int32(0)) if total else labels


def _warnings(stack: Stack, frames: list[Found], count: int) -> Iterable[str]:
    yield from stack.image.warnings
    if "Z" in stack.frame_axes and not {"Z", "X"} <= stack.spacing_um.keys():
        yield "The voxel size is unknown, so voxels are taken as cubes; set it if they are not."
    yield from (text for found in frames for text in found.warnings)
    by_chance = sum(found.by_chance for found in frames)
    if count and by_chance >= max(len(frames), _NOTABLE_SHARE * count):
        yield f"Up to about {min(round(by_chance), count):,} of the objects may be noise."


def _notes(stack: Stack, settings: FinderSettings, frames: list[Found]) -> Iterable[str]:
    yield from stack.image.notes
    if vars(settings).get("average") is False and "T" in stack.stepped and settings.stack == "auto":
        yield "The movie is not averaged, as spots that move would smear; each frame is counted."
    if outside := sum(found.outside for found in frames):
        yield f"Objects outside the cells, which are not counted: {outside:,}."
    if settings.taught is None and (clutter := sum(found.clutter for found in frames)):
        yield f"Faint peaks left out as clutter: {clutter:,}; a higher sensitivity adds them."
    if any(found.scale_bar for found in frames):
        yield "A burnt-in scale bar and its caption were left out."
    if any(found.chosen.get("padded") for found in frames):
        yield "Flat patches of zero were taken as lying outside the picture."
