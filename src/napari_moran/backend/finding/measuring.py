"""Measuring one frame's objects and cells, whoever drew them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_moran.backend.compiled import beside
from napari_moran.backend.finder_settings import FinderSettings, MeasureSettings
from napari_moran.backend.finding.cells import Cells
from napari_moran.backend.image import Array
from napari_moran.backend.results.areas import cell_columns, place_columns, searched_sizes, zones_at
from napari_moran.backend.results.found import Columns, Found
from napari_moran.backend.results.measure import (
    DENSITY,
    contrast_columns,
    intensity_columns,
    neighbour_columns,
    shape_columns,
    size_columns,
)
from napari_moran.backend.results.photometry import dark_level, surroundings
from napari_moran.backend.results.summaries import FrameFacts
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.channels import Channel, other_channels, white_level
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Box, Index, Stack
from napari_moran.backend.stages import Stages

# The highest optical density that 8 bits can tell, and so the highest that is reported.
_LEAST_LIGHT = 1 / 255


@dataclass(frozen=True, eq=False)
class Measured:
    """One frame's objects, with the numbers in `found.labels` as their rows from 1."""

    found: Found
    table: pd.DataFrame
    facts: FrameFacts
    cells: Cells | None = None


def other_pictures(
    stack: Stack, frame: Frame, settings: FinderSettings, box: Box = ()
) -> dict[str, Frame]:
    """Return what else is averaged over each object, by its column: channels, and stains."""
    bright_field = settings.dark or stack.channel.convert is not None
    pictures = {DENSITY: _density(frame, stack.channel)} if bright_field else {}
    for channel in other_channels(stack.image, stack.channel, stains=bright_field):
        other = replace(stack, channel=channel).frame(frame.index, box=box)
        if channel.convert:
            pictures[f"{DENSITY}_{channel.name}"] = _density(other, channel)
        else:
            pictures[f"mean_intensity_{channel.name}"] = other
    return pictures


def measure_frame(
    stack: Stack,
    frame: Frame,
    found: Found,
    cells: Cells | None,
    settings: FinderSettings,
    stages: Stages,
    only: Collection[str] | None = None,
) -> Measured:
    """Measure a frame's objects, perhaps `only` in some columns, and their cells and regions."""
    others = stages.reuse("others", settings.dark, lambda: other_pictures(stack, frame, settings))

    def table() -> pd.DataFrame:
        totals = Totals.of(frame, found.labels, found.count, others)
        around = surroundings(frame, found.labels, totals.boxes)
        return frame_table(stack, frame.index, totals, around, found.columns, cells, settings, only)

    def facts() -> FrameFacts:
        searched = frame.valid if found.searched is None else found.searched
        values = frame_values(settings, found.chosen, dark_level(frame, searched))
        if cells is None:
            return FrameFacts(frame.index, values, searched_sizes(frame, searched))
        key = cells, None if searched is None else int(np.count_nonzero(searched)), settings.dark
        rows = stages.reuse(
            "cell rows", key, lambda: _cell_rows(stack, frame, others, cells, searched)
        )
        if not isinstance(settings, MeasureSettings):  # given labels count outside the cells too
            inside = cells.outlines.labels > 0
            searched = inside if searched is None else inside & searched
        return FrameFacts(frame.index, values, searched_sizes(frame, searched), rows)

    _ = frame.floats  # both need them
    rows, of_frame = beside(table, facts, frame.pixels.size)
    return Measured(found, rows, of_frame, cells)


def frame_table(
    stack: Stack,
    index: Index,
    totals: Totals,
    around: tuple[Array, Array],
    own: Columns,
    cells: Cells | None,
    settings: FinderSettings,
    only: Collection[str] | None = None,
) -> pd.DataFrame:
    """Return a frame's rows; `around` are its `surroundings`, and `own` the method's columns."""
    axes, spacing = stack.frame_axes, stack.spacing_um
    columns = shape_columns(totals, stack.aspect, spacing) | intensity_columns(totals)
    columns |= contrast_columns(totals, *around, dark=settings.dark)
    columns |= {"score": columns["mean_intensity"]} | own
    centres = np.column_stack([columns[axis] for axis in axes.lower()])
    if only is None:
        columns |= neighbour_columns(centres, axes, stack.aspect, spacing)
    if stack.regions is not None:
        zones = zones_at(columns, np.broadcast_to(stack.regions.labels, stack.shape)[index], axes)
        columns |= place_columns("region", stack.regions, zones)
    columns["cell"] = np.zeros(len(centres), np.int64)
    if cells is not None:
        sought_inside = not isinstance(settings, MeasureSettings)
        zones = zones_at(columns, cells.outlines.labels, axes, inside=sought_inside)
        columns |= place_columns("cell", cells.outlines, zones)
        if cells.nuclei is not None:
            columns["in_nucleus"] = zones_at(columns, cells.nuclei, axes, inside=False) > 0

    place = {a: np.full(len(centres), at) for a, at in zip(stack.stepped, index, strict=True)}
    place |= {axis: columns.pop(axis.lower()) for axis in axes}
    first = {"label": columns.pop("label")} | {axis.lower(): at for axis, at in place.items()}
    first |= {f"{a.lower()}_um": at * spacing[a] for a, at in place.items() if a in spacing}
    # Bounding boxes matter least to a reader, so they come last.
    boxes = {name: columns.pop(name) for name in [*columns] if name[1:] in ("_min", "_max")}
    columns = first | columns | boxes
    return pd.DataFrame({n: v for n, v in columns.items() if only is None or n in only}, copy=False)


def frame_values(
    settings: FinderSettings, chosen: Mapping[str, float | bool], dark: float
) -> dict[str, float | str | bool]:
    """Return the automatic settings that were used on a frame, and what was measured on it."""
    used = {name: vars(settings)[name] for name, spec in settings.specs().items() if spec.automatic}
    fixed = {name: value for name, value in used.items() if value is not None}
    return {**fixed, **chosen, "dark_level": dark}


def _cell_rows(
    stack: Stack, frame: Frame, others: Mapping[str, Frame], cells: Cells, searched: Array | None
) -> Columns:
    columns = cell_columns(stack, frame, others, cells.outlines, searched)
    if cells.nuclei is None:
        return columns
    nuclei = Regions(cells.nuclei, overlaps=cells.outlines.overlaps)
    own = pd.DataFrame(cell_columns(stack, frame, others, nuclei, searched, "nucleus"))
    sizes = size_columns(stack.frame_axes, stack.spacing_um)
    own = own.set_index("cell").rename(columns={name: f"nucleus_{name}" for name in sizes})
    own = own.filter(regex="^nucleus_").reindex(columns["cell"])
    return columns | {name: own[name].to_numpy() for name in own}


def _density(frame: Frame, channel: Channel) -> Frame:
    """Return the optical density, −log₁₀ of the share of light that gets through."""
    white = 1 if channel.convert else white_level(frame.pixels)
    with np.errstate(invalid="ignore", divide="ignore"):
        density = -np.log10(np.maximum(frame.floats / np.float32(white), np.float32(_LEAST_LIGHT)))
    return Frame.of(density, frame.valid, frame.aspect)
