"""The one definition of each column that describes an object."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.results.found import Columns
from napari_moran.backend.results.totals import Totals
from napari_moran.backend.source.frame import Frame

# The column for the analysed channel as absorbed light.
DENSITY = "optical_density"


def measure(frame: Frame, labels: Array, count: int, spacing_um: Mapping[str, float]) -> Columns:
    """Return the shapes and intensities of int32 labels 1 to `count`, none of them empty."""
    totals = Totals.of(frame, labels, count)
    return shape_columns(totals, frame.aspect, spacing_um) | intensity_columns(totals)


def shape_columns(
    totals: Totals, aspect: tuple[float, ...], spacing_um: Mapping[str, float]
) -> Columns:
    """Return each object's place, size and shape."""
    dimensions, boxes = len(aspect), totals.boxes
    axes = "zyx"[-dimensions:]
    first, last = boxes[:, 3 - dimensions : 3], boxes[:, -dimensions:]
    box = last - first + 1
    sides = box * aspect
    columns: Columns = {"label": np.arange(1, len(box) + 1)}
    columns |= dict(zip(axes, totals.centres.T[-dimensions:], strict=True))
    sizes = size_columns(axes.upper(), spacing_um)
    for (name, pixel), unit in zip(sizes.items(), ("px", "um"), strict=False):
        size = columns[name] = totals.sizes.astype(np.int64) * pixel
        columns[f"diameter_{unit}"] = (2 * dimensions * size / np.pi) ** (1 / dimensions)
    columns |= {
        "elongation": _elongation(totals, aspect),
        "extent": totals.sizes / box.prod(axis=1),
        "side_ratio": sides.min(axis=1) / sides.max(axis=1),
        "touches_border": totals.at_edge,
    }
    for at, axis in enumerate(axes):
        columns |= {f"{axis}_min": first[:, at], f"{axis}_max": last[:, at]}
    return columns


def intensity_columns(totals: Totals) -> Columns:
    """Return each object's intensities, and its mean in each of the other pictures."""
    total, mean = totals.intensity()
    columns = {
        "mean_intensity": mean,
        "max_intensity": totals.extreme(),
        "total_intensity": total,
        "saturated": totals.saturated,
    }
    columns |= {name: totals.intensity(name)[1] for name in totals.others}
    if DENSITY in totals.others:
        columns[f"total_{DENSITY}"] = totals.intensity(DENSITY)[0]
    return columns


def contrast_columns(totals: Totals, background: Array, noise: Array, *, dark: bool) -> Columns:
    """Return how far each object stands out from its background; positive for dark ones too."""
    sign = -1 if dark else 1
    contrast = sign * (totals.extreme(lowest=dark) - background)
    with np.errstate(all="ignore"):
        snr = contrast / noise
    return {
        "background": background,
        "contrast": contrast,
        "corrected_intensity": sign * (totals.intensity()[1] - background) * totals.sizes,
        "snr": snr,
    }


def neighbour_columns(
    centres: Array, axes: str, aspect: tuple[float, ...], spacing_um: Mapping[str, float]
) -> Columns:
    """Return the distance from each centre to the nearest other one; NaN if it is alone."""
    distance = np.full(len(centres), np.nan)
    if len(centres) > 1:
        places = centres * aspect
        # An exact k-d tree, twice as fast as SciPy's and loaded already.
        narrow = np.ascontiguousarray(places, np.float32)
        tree = cv2.flann.Index(narrow, {"algorithm": 4})
        nearest, _ = tree.knnSearch(narrow, 2, params={"checks": -1})
        distance = np.linalg.norm(places - places[nearest[:, 1].astype(np.intp)], axis=1)
    physical = {"nearest_um": distance * spacing_um["X"]} if set(axes) <= set(spacing_um) else {}
    return {"nearest_px": distance} | physical


def size_columns(axes: str, spacing_um: Mapping[str, float]) -> dict[str, float]:
    """Return the names of the columns for an area or a volume, with a pixel's size in each."""
    name, unit = ("area", "um2") if len(axes) == 2 else ("volume", "um3")
    sizes: dict[str, float] = {f"{name}_px": 1}
    if set(axes) <= spacing_um.keys():
        sizes[f"{name}_{unit}"] = math.prod(spacing_um[axis] for axis in axes)
    return sizes


def _elongation(totals: Totals, aspect: tuple[float, ...]) -> Array:
    """Return the longest over the shortest axis of the ellipse with the same moments."""
    spread = totals.covariances[:, -len(aspect) :, -len(aspect) :] * np.outer(aspect, aspect)
    if len(aspect) == 3:
        least, _, most = np.linalg.eigvalsh(spread).T
    else:
        mean = (spread[:, 0, 0] + spread[:, 1, 1]) / 2
        half = np.hypot(spread[:, 0, 0] - mean, spread[:, 0, 1])
        least, most = mean - half, mean + half
    return np.asarray(np.sqrt(most / least))
