"""The first step of a recipe: finding the objects of each channel."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.finders import Finder, find_with
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import Box, Stack
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.analyses.table import SIDES
from napari_moran.batch.large import analyse_in_chunks, needs_chunks
from napari_moran.batch.summaries import object_figures, summary_rows
from napari_moran.batch.workers import cluster_client
from napari_moran.io.results.overlay import CYAN, MAGENTA, SIDE, YELLOW, Outlines
from napari_moran.io.wording import describe_objects


def analyse(before: None, settings: Finder, task: Task) -> Analysed:
    """Find the objects of each of the task's channels; the tables are the first's."""
    if needs_chunks(*task.channels[0], related=not task.zarr_path) and task.zarr_path:
        return _found_in_chunks(*task.channels[0], task.zarr_path, task.progress)
    sides = [_found(stack, finder, task.progress) for stack, finder in task.channels]
    if len(sides) == 1:
        return sides[0]
    found = {f".{role}": side.found[""] for role, side in zip(SIDES, sides, strict=True)}
    used = {role[1:]: objects.settings for role, (objects, _) in found.items()}
    return replace(sides[0], found=found, used=used)


def _described(result: Objects, stack: Stack, box: Box = ()) -> Analysed:
    """Return what is kept of any objects; the overlay shows `box` of the middle frame."""
    noun, tables = "object", {"summary": summary_rows(result, stack), "objects": result.table}
    if isinstance(result, Clusters):
        noun, tables["cells"] = "cluster", result.summary
    shown: Any = (*stack.middle, *box)
    return Analysed(
        {"": (result, stack)},
        tables,
        {result.settings.analysis: result.settings},
        describe_objects(result, noun),
        object_figures(result, tables["summary"]),
        result.warnings,
        stack.frame(stack.middle, box=box).pixels,
        [Outlines(f"{noun}s", YELLOW, result.labels[shown])],
    )


def _found(stack: Stack, finder: Finder, progress: Progress) -> Analysed:
    result = find_with(finder, stack.image, region=stack.region, progress=progress)
    analysed = _described(result, stack)
    if isinstance(result, Clusters) and result.cells.any():
        analysed.maps[".cells"] = result.cells
        analysed.outlines.insert(0, Outlines("cells", CYAN, result.cells[stack.middle]))
    if stack.region is not None:
        shown = np.broadcast_to(stack.region, stack.shape)[stack.middle]
        analysed.outlines.insert(0, Outlines("region", MAGENTA, shown))
    return analysed


def _found_in_chunks(stack: Stack, finder: Finder, path: Path, progress: Progress) -> Analysed:
    with cluster_client() as client:
        result = analyse_in_chunks(
            stack.image, path, finder, region=stack.region, client=client, progress=progress
        )
    # Shrunk to a thumbnail, such an image would show none of its objects.
    shape, table = stack.shape[len(stack.stepped) :], result.table
    centre = table[["y", "x"]].iloc[len(table) // 2] if len(table) else np.array(shape[-2:]) / 2
    top, left = (
        max(0, min(int(at) - SIDE // 2, n - SIDE)) for at, n in zip(centre, shape[-2:], strict=True)
    )
    box = (*(slice(None) for _ in shape[:-2]), slice(top, top + SIDE), slice(left, left + SIDE))
    detail = f"detail from y = {top}, x = {left}" if max(shape[-2:]) > SIDE else ""
    return replace(_described(result, stack, box), detail=detail)
