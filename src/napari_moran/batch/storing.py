"""Writing one image's results into the result folder."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_moran.backend.edits.correct import edit_counts
from napari_moran.backend.source.stacks import Stack
from napari_moran.batch.analyses.step import Analysed
from napari_moran.batch.corrected_files import copy, correction_files, edits_stamp
from napari_moran.batch.jobs import Job
from napari_moran.batch.quality import quality_of
from napari_moran.batch.summaries import WHOLE
from napari_moran.io.annotations.write import write_roi_set
from napari_moran.io.atomic import atomic_path
from napari_moran.io.images.write import write_labels
from napari_moran.io.results.folder import ResultFolder, digest_of
from napari_moran.io.results.overlay import close_up, overlay_jpeg
from napari_moran.io.results.records import Record
from napari_moran.io.settings import entries_of
from napari_moran.io.tables import write_table


def store(
    folder: ResultFolder, job: Job, record: Record, analysed: Analysed, sweep: dict[str, float]
) -> Record:
    """Write an image's files and rows, and return the record that will mark it as finished."""
    found = [objects for objects, _ in analysed.found.values()]
    stack, files = found[0].stack, _write_files(folder, job.name, analysed)
    stains = [each.stain for each in job.acquired]
    channels = [stain or each.channel for stain, each in zip(stains, found, strict=True)]
    # What the experiment as a whole showed is not said again with this image's figures.
    said = {warning.partition(":")[0] for warning in job.warnings}
    own = (warning for warning in analysed.warnings if warning.partition(":")[0] not in said)
    warnings = list(dict.fromkeys([*job.warnings, *own]))
    edited, deleted = map(sum, zip(*map(edit_counts, found), strict=True))
    edited += analysed.edited
    for name, table in _with_edits(analysed.tables, edited, deleted).items():
        named = _beginning_with(
            table, {"channel": found[0].channel or channels[0], "region": WHOLE}
        )
        write_table(folder.part(job.name, f"{name}.csv"), named)
    others = {
        name or "second channel": each.stack.frame(each.stack.middle).pixels
        for name, each in zip(channels[1:], found[1:], strict=True)
    }
    shown = analysed.pixels, analysed.outlines
    for ending, picture in (("jpg", overlay_jpeg(*shown)), ("zoom", close_up(*shown, others))):
        with atomic_path(folder.part(job.name, ending)) as partial:
            partial.write_bytes(picture)

    used = {
        "axes": stack.axes,
        "spacing_um": dict(stack.spacing_um),
        "channels": [each.channel or name for each, name in zip(found, channels, strict=True)],
        "annotations": [path.name for path in job.annotations],
        "region": job.region and job.region.name,
        "edits": edits_stamp(folder, job.name),
        "settings": entries_of(analysed.used),
    }
    return replace(
        record,
        channel=channels[0],
        count=len(found[0].table),
        edited=edited,
        deleted=deleted,
        left_out=sum(len(each.left_out.table) for each in found if each.left_out is not None),
        finding=analysed.finding,
        warnings=warnings,
        files=files,
        digests={f: digest_of(folder.path / f) for f in files if (folder.path / f).is_file()},
        tables=list(analysed.tables),
        figures={title: float(v) for title, v in analysed.figures.items() if math.isfinite(v)},
        sweep=sweep,
        quality=quality_of(analysed.pixels, others),
        legend={each.name: each.colour for each in analysed.outlines},
        view=_view(stack, analysed.detail),
        used=record.used | used | job.planned,
    )


def _write_files(folder: ResultFolder, name: str, analysed: Analysed) -> list[str]:
    files = []
    for role, (result, stack) in analysed.found.items():
        if not isinstance(result.labels, np.ndarray):  # on disk already, or among the `files`
            files += [each for each in [f"{name}.labels.zarr"] if (folder.path / each).exists()]
            continue
        files.append(f"{name}{role}.labels.tif")
        kept = correction_files(folder, name, role)
        write_labels(kept.labels, result.labels, result.axes, result.spacing_um)
        copy(kept.labels, kept.written)
        if len(result.table):  # ImageJ refuses an empty set
            files.append(f"{name}{role}.RoiSet.zip")
            channels = stack.image.sizes.get("C", 1), stack.channel.position["C"]
            write_roi_set(folder.path / files[-1], result.labels, result.axes, *channels)
    for role, labels in analysed.maps.items():
        files.append(f"{name}{role}.labels.tif")
        write_labels(folder.path / files[-1], labels, result.axes, result.spacing_um)
    for ending, write in analysed.files.items():
        files.append(name + ending)
        write(folder.path / files[-1])
    return files


def _with_edits(
    tables: dict[str, pd.DataFrame], edited: int, deleted: int
) -> dict[str, pd.DataFrame]:
    """Give every image the columns of a corrected one; totals go into the summary's first row."""
    summary, objects = tables["summary"], tables["objects"]
    first = np.arange(len(summary)) == 0
    totals = {"edited": edited * first, "deleted": deleted * first}
    summary = summary.assign(**{name: summary.get(name, n) for name, n in totals.items()})
    return tables | {
        "summary": summary,
        "objects": objects if edited else objects.assign(edited=False),
    }


def _beginning_with(table: pd.DataFrame, defaults: Mapping[str, str]) -> pd.DataFrame:
    own = pd.DataFrame({n: table.get(n, value) for n, value in defaults.items()}, index=table.index)
    return pd.concat([own, table.drop(columns=list(defaults), errors="ignore")], axis=1)


def _view(stack: Stack, detail: str) -> str:
    """Say which part of a stack the overlay shows."""
    places = stack.fixed | dict(zip(stack.stepped, stack.middle, strict=True))
    words = [f"{axis.lower()} = {position}" for axis, position in places.items()]
    if stack.projected:
        words.append(f"{'maximum' if stack.maximum else 'mean'} over {stack.projected.lower()}")
    if "Z" in stack.frame_axes:
        words.append("3-D, seen from above")
    return ", ".join(filter(None, [*words, detail]))
