"""What a run's summary table and plots say of one image's objects."""

import math

import pandas as pd

from napari_moran.backend.results.areas import with_densities, with_totals
from napari_moran.backend.results.objects import Objects

# In the region column, where no region was given.
WHOLE = "all"
_UNITS = {"px": "px", "um2": "µm²", "um3": "µm³"}


def summary_rows(result: Objects) -> pd.DataFrame:
    """Return a row for each frame and region, also where it holds no object."""
    rows, frames = result.by_region, result.stepped
    edited = result.subset(result.table["edited"]) if "edited" in result.table else None
    others = {"left_out": result.left_out, "edited": edited}
    if result.settings.keep:
        rows = rows.assign(left_out=0)
    rows = rows.assign(
        **{name: o.by_region["count"] for name, o in others.items() if o is not None}
    )
    # What was deleted is known only for a whole frame.
    whole = ["count", *["deleted"] * (result.regions is not None)]
    extras = [result.levels.drop(columns=whole, errors="ignore")]
    if result.outlines is not None and result.regions is None:
        extras.insert(0, _per_cell(result))
    for each in extras:
        rows = rows.merge(each, "left", on=frames) if frames else rows.merge(each, "cross")
    return rows.assign(region=rows["region"].astype(object).where(rows["region"] > 0, WHOLE))


def whole_row(result: Objects) -> pd.DataFrame:
    """Return one row for all frames and regions together."""
    sizes = result.size_columns
    pixels = sum(size for frame in result.frames for size in frame.searched.values())
    row = pd.DataFrame(
        [{"region": WHOLE} | {f"analysed_{n}": pixels * s for n, s in sizes.items()}]
    )
    row = with_totals(row, result.table.assign(region=WHOLE), ["region"], sizes)
    return with_densities(row, sizes, "analysed_")


def main_figure(result: Objects, *, by_cell: bool) -> dict[str, float]:
    """Return the number that groups are compared by, under its title."""
    if by_cell and (cells := result.cell_statistics):
        return {"Objects per cell": cells.mean_count}
    frames = len(result.frames)
    return {f"Objects per {'image' if frames == 1 else 'frame'}": len(result.table) / frames}


def object_figures(result: Objects) -> dict[str, float]:
    """Return an image's numbers for the plots, by title, in µm where the pixel size is known."""
    column, pixel = list(result.size_columns.items())[-1]
    name, unit = column.split("_")
    per, table = 1_000_000 if unit == "px" else 100, result.table
    searched = sum(size for frame in result.frames for size in frame.searched.values()) * pixel
    return main_figure(result, by_cell=False) | {
        f"Objects per {per:,} {_UNITS[unit]}": per * len(table) / (searched or math.nan),
        f"Median {name} ({_UNITS[unit]})": table[column].median(),
        "Mean intensity of objects": table["mean_intensity"].mean(),
    }


def _per_cell(result: Objects) -> pd.DataFrame:
    """Return each frame's figures over its cells; those that the border cuts may be left out."""
    cells = result.summary
    included = cells["included"]
    columns = {"cells": included, "cut_cells": ~included, "count_per_cell": cells["count"]}
    columns |= {"positive_share": cells["positive"]} if "positive" in cells else {}
    table = pd.DataFrame(columns).astype(float)
    table.loc[~included, [*columns][2:]] = math.nan
    by = [cells[axis] for axis in result.stepped] or [0 * cells["cell"]]
    figures = table.groupby(by).agg(
        {name: "sum" if "cells" in name else "mean" for name in columns}
    )
    return figures.astype({"cells": int, "cut_cells": int}).reset_index(drop=not result.stepped)
