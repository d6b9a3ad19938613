"""A result's tables with one row for each frame, cell or region."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Array
from napari_moran.backend.results.areas import with_densities, with_totals, zones_at
from napari_moran.backend.results.found import Columns
from napari_moran.backend.rules import passing
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Index


@dataclass(frozen=True, eq=False)
class FrameFacts:
    """What is kept of a frame besides its objects.

    Attributes
    ----------
    values
        The automatic settings, and what was measured on the frame, such as its noise.
    searched
        The number of pixels in which objects were sought, by zone of the regions.
    cells
        The cells' own measurements; None if the frame was analysed whole.
    """

    index: Index
    values: Mapping[str, float | str | bool]
    searched: Mapping[int, int]
    cells: Columns | None = None


class Result(Protocol):
    """What the summaries read of `Objects`."""

    @property
    def labels(self) -> Array: ...
    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def settings(self) -> FinderSettings: ...
    @property
    def axes(self) -> str: ...
    @property
    def frames(self) -> tuple[FrameFacts, ...]: ...
    @property
    def regions(self) -> Regions | None: ...
    @property
    def outlines(self) -> Regions | None: ...
    @property
    def stepped(self) -> list[str]: ...
    @property
    def size_columns(self) -> dict[str, float]: ...


def frame_numbers(result: Result, table: pd.DataFrame) -> Array:
    """Return the place of each row's frame among the result's frames."""
    if not result.stepped:
        return np.zeros(len(table), np.intp)
    places = tuple(table[axis].to_numpy(np.intp) for axis in result.stepped)
    return np.asarray(np.ravel_multi_index(places, result.labels.shape[: len(places)], "clip"))


def by_frame(result: Result) -> pd.DataFrame:
    """Return each frame's count and values."""
    counts = np.bincount(frame_numbers(result, result.table), minlength=len(result.frames))
    return pd.DataFrame(
        _place(result, frame) | {"count": count, **frame.values}
        for frame, count in zip(result.frames, counts, strict=True)
    )


def time_course(result: Result) -> pd.DataFrame:
    """Return each frame's count and intensities; a single frame is at t = 0."""
    frames = pd.DataFrame(_place(result, frame) or {"t": 0} for frame in result.frames)
    table = result.table if result.stepped else result.table.assign(t=0)
    totals = with_totals(frames, table, [*frames], result.size_columns)
    return totals[[*frames, "count", "mean_intensity", "corrected_intensity"]]


def by_cell(result: Result) -> pd.DataFrame:
    """Return each cell's own measurements, the totals of its objects, and its class."""
    sizes, keys, cells = result.size_columns, [*result.stepped, "cell"], result.outlines

    def own(frame: FrameFacts) -> Mapping[str, object]:
        pixels = np.array([sum(frame.searched.values())])
        return frame.cells or {"cell": 0} | {name: pixels * one for name, one in sizes.items()}

    rows = [pd.DataFrame({**_place(result, frame), **own(frame)}) for frame in result.frames]
    areas = pd.concat([each for each in rows if len(each)] or rows[:1], ignore_index=True)
    table = _in_each(result, "cell", cells)
    areas = with_densities(with_totals(areas, table, keys, sizes), sizes)
    if "in_nucleus" in table:
        inside = table.groupby(keys)["in_nucleus"].sum().rename("count_in_nucleus")
        areas["count_in_nucleus"] = areas.join(inside, on=keys)[inside.name].fillna(0).astype(int)
        areas["count_around"] = areas["count"] - areas["count_in_nucleus"]
    if cells is not None:
        areas["included"] = ~areas["touches_border"] | result.settings.cut_cells
    areas = _named(areas, "cell", cells)
    if result.settings.positive:
        areas["positive"] = passing(areas, result.settings.positive)
    return areas


def by_region(result: Result) -> pd.DataFrame:
    """Return the area analysed in each region, and the totals of its objects."""
    sizes, keys, regions = result.size_columns, [*result.stepped, "region"], result.regions
    zones = pd.DataFrame(
        [(*f.index, *zone) for f in result.frames for zone in f.searched.items()],
        columns=[*keys, "pixels"],
        dtype=np.int64,
    )
    if regions is not None:
        at, numbers = regions.members(zones["region"].to_numpy())
        zones = zones.iloc[at].assign(region=numbers)
    areas = zones.groupby(keys, as_index=False).sum()
    pixels = areas.pop("pixels")
    areas = areas.assign(**{f"analysed_{name}": pixels * one for name, one in sizes.items()})
    areas = with_totals(areas, _in_each(result, "region", regions), keys, sizes)
    return _named(with_densities(areas, sizes, "analysed_"), "region", regions)


def _place(result: Result, frame: FrameFacts) -> dict[str, int]:
    return dict(zip(result.stepped, frame.index, strict=True))


def _in_each(result: Result, kind: str, regions: Regions | None) -> pd.DataFrame:
    """Return the table with a row for each object and each of the regions that it lies in."""
    if regions is None:
        return result.table.assign(**{kind: 0})
    if not regions.overlaps:
        return result.table
    table = result.table[result.table[kind] > 0]
    at, numbers = regions.members(zones_at(table, regions.labels, result.axes))
    return table.iloc[at].assign(**{kind: numbers})


def _named(areas: pd.DataFrame, kind: str, regions: Regions | None) -> pd.DataFrame:
    if regions is not None and regions.names:
        areas.insert([*areas].index(kind) + 1, f"{kind}_name", areas[kind].map(regions.names))
    return areas
