"""Writing one image's results into the result folder."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_moran.backend.source.stacks import Stack
from napari_moran.batch.analyses.step import Analysed
from napari_moran.batch.jobs import Job
from napari_moran.batch.one_image import failure
from napari_moran.batch.summaries import WHOLE
from napari_moran.io.annotations.write import write_roi_set
from napari_moran.io.atomic import atomic_path
from napari_moran.io.images.write import write_labels
from napari_moran.io.results.folder import Record, ResultFolder
from napari_moran.io.results.overlay import overlay_jpeg
from napari_moran.io.tables import write_table


def write_failure_row(folder: ResultFolder, job: Job, problem: str) -> None:
    """Give an image that could not be analysed its row in the summary."""
    folder.forget(job.name)
    row = _named(pd.DataFrame({"problem": [problem]}), job, {"channel": "", "region": ""})
    write_table(folder.part(job.name, "summary.csv"), row)


def store(folder: ResultFolder, job: Job, analysed: Analysed) -> Record:
    """Write an image's files and rows, and return the record that will mark it as finished."""
    first, stack = next(iter(analysed.found.values()))
    files = []
    for role, (result, source) in analysed.found.items():
        if not isinstance(result.labels, np.ndarray):  # found in chunks, and on disk already
            files.append(f"{job.name}.labels.zarr")
            continue
        files.append(f"{job.name}{role}.labels.tif")
        write_labels(folder.path / files[-1], result.labels, result.axes, result.spacing_um)
        if len(result.table):  # ImageJ refuses an empty set
            files.append(f"{job.name}{role}.RoiSet.zip")
            channels = source.image.sizes.get("C", 1), source.channel.position["C"]
            write_roi_set(folder.path / files[-1], result.labels, result.axes, *channels)
    for role, labels in analysed.maps.items():
        files.append(f"{job.name}{role}.labels.tif")
        write_labels(folder.path / files[-1], labels, first.axes, first.spacing_um)

    tables = dict(analysed.tables)
    tables["summary"] = tables["summary"].assign(warnings=" ".join(analysed.warnings), problem="")
    for name, table in tables.items():
        named = _named(table, job, {"channel": first.channel, "region": WHOLE})
        write_table(folder.part(job.name, f"{name}.csv"), named)
    with atomic_path(folder.part(job.name, "jpg")) as partial:
        partial.write_bytes(overlay_jpeg(analysed.pixels, analysed.outlines))

    used = {role: {"analysis": s.analysis} | s.as_dict() for role, s in analysed.used.items()}
    source_facts = {
        "axes": first.axes,
        "spacing_um": dict(first.spacing_um),
        "channels": [result.channel for result, _ in analysed.found.values()],
        "annotations": [path.name for path in job.annotations],
        "region": job.region and job.region.name,
    }
    return replace(
        failure(job, ""),
        count=len(first.table),
        finding=analysed.finding,
        warnings=list(analysed.warnings),
        files=files,
        tables=list(tables),
        figures={title: float(v) for title, v in analysed.figures.items() if math.isfinite(v)},
        legend={each.name: each.colour for each in analysed.outlines},
        view=_view(stack, analysed.detail),
        used={**job.identity, **source_facts, "settings": used},
    )


def _named(table: pd.DataFrame, job: Job, defaults: Mapping[str, str]) -> pd.DataFrame:
    """Begin each row with where it comes from."""
    own = {name: table.get(name, default) for name, default in defaults.items()}
    names = pd.DataFrame({**job.identity, **own}, index=table.index)
    return pd.concat([names, table.drop(columns=list(defaults), errors="ignore")], axis=1)


def _view(stack: Stack, detail: str) -> str:
    """Say which part of a stack the overlay shows."""
    places = stack.fixed | dict(zip(stack.stepped, stack.middle, strict=True))
    words = [f"{axis.lower()} = {position}" for axis, position in places.items()]
    if stack.projected:
        words.append(f"{'maximum' if stack.maximum else 'mean'} over {stack.projected.lower()}")
    if "Z" in stack.frame_axes:
        words.append("3-D, seen from above")
    return ", ".join(filter(None, [*words, detail]))
