"""The first step of a recipe: finding the objects of each channel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.find import find_with
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import Box, Stack
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.analyses.table import SIDES
from napari_moran.batch.large import analyse_in_chunks, needs_chunks
from napari_moran.batch.summaries import main_figure, object_figures, summary_rows
from napari_moran.batch.workers import cluster_client
from napari_moran.io.results.overlay import CYAN, MAGENTA, SIDE, YELLOW, Outlines
from napari_moran.io.wording import describe_objects


def analyse(before: None, settings: Finder, task: Task) -> Analysed:
    """Find the objects of each of the task's channels."""
    whole = task.zarr_path is None or task.cells is not None
    if needs_chunks(*task.channels[0], related=whole) and task.zarr_path:
        return _found_in_chunks(*task.channels[0], task.zarr_path, task)
    found = [
        find_with(
            finder,
            stack.image,
            region=stack.regions,
            cells=task.cells,
            stages=stages,
            progress=task.progress,
        )
        for (stack, finder), stages in zip(task.channels, task.stages, strict=True)
    ]
    return described(found, task)


def described(automatic: Sequence[Objects], task: Task, box: Box = ()) -> Analysed:
    """Correct each channel's objects, and return what is kept of them.

    The tables are the first channel's, and the overlay shows `box` of its middle frame.
    """
    roles = [f".{side}" for side in SIDES] if automatic[1:] else [""]
    found = {
        role: (task.corrected(role, objects), objects.stack)
        for role, objects in zip(roles, automatic, strict=True)
    }
    result, stack = found[roles[0]]
    used = {role[1:] or each.settings.analysis: each.settings for role, (each, _) in found.items()}
    by_cell = result.settings.cells_from is not None or task.cells is not None
    main = main_figure(result, by_cell=by_cell)
    if task.brief:
        return Analysed(found, {}, used, "", main, (), np.empty((0, 0)), [])

    tables = {"summary": summary_rows(result), "objects": result.table}
    noun = "cluster" if isinstance(result, Clusters) else "object"
    shown: tuple[int | slice, ...] = (*stack.middle, *box)
    outlines, maps = [Outlines(f"{noun}s", YELLOW, result.labels[shown])], {}
    if result.outlines is not None or isinstance(result, Clusters):
        tables["cells"] = result.summary
    if result.outlines is not None:
        maps[".cells"] = result.cells
        outlines.insert(0, Outlines("cells", CYAN, result.cells[shown]))
    if stack.region is not None:
        region = np.broadcast_to(stack.region, stack.shape)[shown]
        outlines.insert(0, Outlines("region", MAGENTA, region))
    return Analysed(
        found,
        tables,
        used,
        describe_objects(result, noun),
        main | object_figures(result),
        result.warnings,
        stack.frame(stack.middle, box=box).pixels,
        outlines,
        maps,
    )


def _found_in_chunks(stack: Stack, finder: Finder, path: Path, task: Task) -> Analysed:
    with cluster_client() as client:
        result = analyse_in_chunks(
            stack.image, path, finder, region=stack.regions, client=client, progress=task.progress
        )
    # Shrunk to a thumbnail, such an image would show none of its objects.
    shape, table = stack.shape[len(stack.stepped) :], result.table
    centre = table[["y", "x"]].iloc[len(table) // 2] if len(table) else np.array(shape[-2:]) / 2
    top, left = (
        max(0, min(int(at) - SIDE // 2, n - SIDE)) for at, n in zip(centre, shape[-2:], strict=True)
    )
    box = (*(slice(None) for _ in shape[:-2]), slice(top, top + SIDE), slice(left, left + SIDE))
    detail = f"detail from y = {top}, x = {left}" if max(shape[-2:]) > SIDE else ""
    return replace(described([result], task, box), detail=detail)
