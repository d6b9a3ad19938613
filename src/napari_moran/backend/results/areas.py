"""Cells and regions: their own measurements, which objects lie in them, and the totals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import label_sizes
from napari_moran.backend.results.found import Columns
from napari_moran.backend.results.measure import DENSITY, shape_columns, size_columns
from napari_moran.backend.results.numbering import numbered
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Stack

# A cell is cut if a region, padding or missing pixels leave less than this share of it.
_WHOLE = 0.95


def zones_at(
    objects: pd.DataFrame | Columns, zones: Array, axes: str, *, inside: bool = True
) -> Array:
    """Return the zone under each object's centre; `zones` may lack the first of `axes`.

    The centre of a bent object can miss the zone that it is known to be `inside`. It then gets
    the commonest zone in its box.
    """
    axes = axes.lower()[-zones.ndim :]
    centres = [np.floor(np.asarray(objects[axis]) + 0.5).astype(np.intp) for axis in axes]
    pixels = tuple(at.clip(0, n - 1) for at, n in zip(centres, zones.shape, strict=True))
    found = np.maximum(zones[pixels].astype(np.int64), 0)
    for row in np.flatnonzero(found == 0) if inside else ():
        ends = [
            [int(np.asarray(objects.get(f"{axis}_{end}", at))[row]) for end in ("min", "max")]
            for axis, at in zip(axes, pixels, strict=True)
        ]
        box = zones[tuple(slice(first, last + 1) for first, last in ends)]
        numbers, sizes = np.unique(box[box > 0], return_counts=True)
        found[row] = numbers[sizes.argmax()] if sizes.size else 0
    return found


def place_columns(kind: str, regions: Regions, zones: Array) -> Columns:
    """Return the number, and the name if it has one, of the smallest region over each zone."""
    numbers = regions.innermost(zones)
    if not regions.names:
        return {kind: numbers}
    names = np.array([regions.names.get(number, "") for number in numbers.tolist()], object)
    return {kind: numbers, f"{kind}_name": names}


def searched_sizes(frame: Frame, searched: Array | None) -> dict[int, int]:
    """Return the number of pixels searched in each zone; a frame with no regions is zone 0."""
    if frame.regions is None:
        return {0: frame.pixels.size if searched is None else int(np.count_nonzero(searched))}
    labels, count, zones = numbered(frame.regions)
    sizes = label_sizes(labels if searched is None else labels * searched, count)
    return dict(zip(zones.tolist(), sizes.tolist(), strict=True))


def cell_columns(
    stack: Stack,
    frame: Frame,
    others: Mapping[str, Frame],
    cells: Regions,
    searched: Array | None,
    kind: str = "cell",
) -> Columns:
    """Measure each cell of a frame, over those of its pixels in which objects were sought."""
    labels, count, zones = numbered(cells.labels if searched is None else cells.labels * searched)
    at, members = cells.members(zones)
    numbers, row = np.unique(members, return_inverse=True)
    pieces = Totals.of(frame, labels, count, others).rows(at)
    totals = Totals.joined([pieces], row + 1, len(numbers))

    shapes = shape_columns(totals, frame.aspect, stack.spacing_um)
    wanted = [*stack.frame_axes.lower(), *size_columns(stack.frame_axes, stack.spacing_um)]
    columns = {"cell": numbers} | {name: shapes[name] for name in [*wanted, "elongation", "extent"]}
    first = totals.boxes[:, :3] == 0
    last = totals.boxes[:, 3:] + 1 == (1, *labels.shape)[-3:]
    # An outline that holds for every slice is not cut by the stack's ends.
    columns["touches_border"] = (first | last)[:, 1:].any(axis=1) | (first ^ last)[:, 0]
    if searched is not None:
        whole, count, zones = numbered(cells.labels)
        at, members = cells.members(zones)
        sizes = pd.Series(label_sizes(whole, count)[at]).groupby(members).sum()
        columns["touches_border"] |= totals.sizes < _WHOLE * sizes[numbers].to_numpy()
    own = f"{kind}_mean_intensity_{stack.channel.name}".removesuffix("_" * (not stack.channel.name))
    columns[own] = totals.intensity()[1]
    return columns | {f"{kind}_{name}": totals.intensity(name)[1] for name in others}


def with_totals(
    areas: pd.DataFrame, objects: pd.DataFrame, keys: list[str], sizes: Mapping[str, float]
) -> pd.DataFrame:
    """Add to each area the count, size and intensity of the objects that share its `keys`."""
    size = next(iter(sizes))
    wanted = {
        "count": ("label", "size"),
        f"total_{size}": (size, "sum"),
        f"median_{size}": (size, "median"),
        "mean_intensity": ("mean_intensity", "mean"),
    }
    summed = ["total_intensity", "corrected_intensity", f"total_{DENSITY}"]
    wanted |= {name: (name, "sum") for name in summed if name in objects}
    groups = objects.groupby(keys)  # named aggregation takes four times as long on small tables
    totals = {name: groups[column].agg(how) for name, (column, how) in wanted.items()}
    joined = areas.join(pd.DataFrame(totals), on=keys)
    joined = joined.fillna({name: 0 for name, (_, how) in wanted.items() if how in ("size", "sum")})
    physical = {
        f"{kind}_{name}": joined[f"{kind}_{size}"] * pixel
        for name, pixel in list(sizes.items())[1:]
        for kind in ("total", "median")
    }
    return joined.astype({"count": np.int64, f"total_{size}": np.int64}).assign(**physical)


def with_densities(
    areas: pd.DataFrame, sizes: Mapping[str, float], prefix: str = ""
) -> pd.DataFrame:
    """Add the count over each area's size, in columns that begin with `prefix`, and its share."""
    size = next(iter(sizes))
    pixels = areas[prefix + size].where(areas[prefix + size] > 0)
    densities = {
        f"density_per_{name.split('_')[1]}": areas["count"] / (pixels * pixel)
        for name, pixel in sizes.items()
    }
    return areas.assign(**densities, covered_share=areas[f"total_{size}"] / pixels)
