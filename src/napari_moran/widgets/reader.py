"""Images as napari's layers: one a channel, with its axes and pixel size."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.utils.notifications import show_warning

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.io.images.lazy import LazyArray
from napari_moran.io.images.read import ImageFile

if TYPE_CHECKING:
    import dask.array as da

LayerData = tuple[Any, dict[str, Any], str]

MAX_SCENES_SHOWN = 24
_LAYER_ORDER = "CQTZYXS"
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_CHUNK_SIDE = 2048
_CONTRAST_SAMPLES = 500_000
# An image that fills less than this of the range shown is stretched.
_DIM = 0.7
# Larger planes are shown through a pyramid, so that napari never holds one whole.
_LARGEST_SHOWN_SIDE, _PYRAMID_STEP = 8192, 4


def file_layers(path: str | Path, series: int | None = None) -> list[LayerData]:
    """Return the layers of one scene, or of all with only the first one visible."""
    file = ImageFile(path)
    wanted = range(len(file.names)) if series is None else [series]
    if len(wanted) > MAX_SCENES_SHOWN:
        show_warning(
            f"Showing the first {MAX_SCENES_SHOWN} of {len(wanted):,} scenes; "
            "the Batch dock analyses and opens them all."
        )
    layers: list[LayerData] = []
    problems = []
    for index in wanted[:MAX_SCENES_SHOWN]:
        try:
            image = file.image(index, lazy=True if layers else None)
        except InputError as error:
            problems.append(error)
            continue
        own = image_layers(image, file.path, index, coarser=file.pyramid(index)[1:])
        shown = {"visible": False} if layers else {}
        layers += [(data, details | shown, kind) for data, details, kind in own]
    if not layers:
        raise problems[0]
    said = (warning for _, details, _ in layers for warning in details["metadata"]["warnings"])
    for problem in dict.fromkeys([*map(str, problems), *said]):
        show_warning(problem)
    return layers


def image_layers(
    image: Image,
    path: str | Path | None = None,
    series: int = 0,
    *,
    coarser: Sequence[LazyArray] = (),
) -> list[LayerData]:
    """Return a layer for each channel; `coarser` holds the further levels of a pyramid."""
    axes = "".join(sorted(image.axes, key=_LAYER_ORDER.index)).replace("C", "")
    is_rgb = image.sizes.get("S", 1) >= 3
    shown = axes.replace("S", "")
    count = image.sizes.get("C", 1)
    names = image.channel_names if len(image.channel_names) == count else ()
    levels = list(_levels(image, coarser))
    layers = []
    for index in range(count):
        channel = (names[index] if names else str(index)) if count > 1 else ""
        data = [level[index] if "C" in image.axes else level for level in levels]
        if "S" in axes:  # further samples are opacity, which says nothing of the specimen
            data = [level[..., :3] if is_rgb else level[..., 0] for level in data]
        details = {
            "name": " - ".join(filter(None, [image.name, channel])) or "Image",
            "rgb": is_rgb,
            "multiscale": len(data) > 1,
            "scale": [image.spacing_um.get(axis, 1.0) for axis in shown],
            "units": ["µm" if axis in image.spacing_um else "pixel" for axis in shown],
            "axis_labels": list(shown),
            "metadata": {
                "axes": shown + "S" * is_rgb,
                "file_axes": image.axes,
                "spacing_um": dict(image.spacing_um),
                "spacing_source": image.spacing_source,
                "fiji_scale": image.fiji_scale,
                "times_s": image.times_s,
                "time_source": image.time_source,
                "bit_depth": image.bit_depth,
                "exposures_ms": image.exposures_ms[index : index + 1],
                "warnings": image.warnings,
                "notes": image.notes,
                "channel": channel,
                "channel_count": count,
                "path": str(path or ""),
                "series": series,
            },
        }
        if limits := _contrast_limits(data[-1], is_rgb):
            details["contrast_limits"] = limits
        if count > 1:
            details["visible"] = index < (1 if is_rgb else len(_COLOURS))
        if count > 1 and not is_rgb:
            own = channel.lower() if channel.lower() in _COLOURS else None
            details |= {"colormap": own or _COLOURS[index % len(_COLOURS)], "blending": "additive"}
        layers.append((data if len(data) > 1 else data[0], details, "image"))
    return layers


def _contrast_limits(pixels: "Array | da.Array", is_rgb: bool) -> tuple[float, float] | None:
    """Return limits for an image that napari would leave nearly black.

    It shows 8 bits from 0 to 255, and other types up to their brightest speck.
    """
    is_8_bit = pixels.dtype == np.uint8
    if not is_8_bit and (is_rgb or not isinstance(pixels, np.ndarray)):
        return None
    pixels = pixels if isinstance(pixels, np.ndarray) else _middle(pixels, is_rgb)
    step = slice(None, None, 1 + math.isqrt(pixels.size // _CONTRAST_SAMPLES))
    sample = (pixels[..., step, step, :] if is_rgb else pixels[..., step, step]).astype(float)
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return None
    low, middle, bright, top = np.percentile(sample, [0, 50, 99.9, 100])
    # Where objects are very sparse, `bright` is only the top of the noise.
    above_noise = bright - middle > 3 * (middle - low)
    high = bright if above_noise else float(pixels.max()) if is_8_bit else top
    if is_8_bit:
        return (0, high) if 0 < high < _DIM * 255 else None
    return (low, high) if high - low < _DIM * (top - low) else None


def _middle(pixels: "Array | da.Array", is_rgb: bool) -> Array:
    """Read the middle of the middle plane."""
    *planes, height, width = pixels.shape[: pixels.ndim - is_rgb]
    starts = (max(0, (side - _CHUNK_SIDE) // 2) for side in (height, width))
    window = (slice(start, start + _CHUNK_SIDE) for start in starts)
    return np.asarray(pixels[(*(length // 2 for length in planes), *window)])


def _levels(image: Image, coarser: Sequence[LazyArray]) -> Iterator["Array | da.Array"]:
    """Yield the pyramid, finest first, with its axes in a layer's order and nothing read."""
    order = sorted(range(len(image.axes)), key=lambda at: _LAYER_ORDER.index(image.axes[at]))
    for stored in (image.data, *coarser):
        data = (
            _as_dask(stored, image.axes, _CHUNK_SIDE) if isinstance(stored, LazyArray) else stored
        )
        yield data.transpose(order)
    sides = [stored.shape[image.axes.index(axis)] for axis in "YX"]
    if not isinstance(stored, LazyArray) or math.prod(sides) <= _LARGEST_SHOWN_SIDE**2:
        return
    step = 1
    while max(sides) > step * _CHUNK_SIDE:
        step *= _PYRAMID_STEP
        thinned = stored.thinned(tuple(step if axis in "YX" else 1 for axis in image.axes))
        yield _as_dask(thinned, image.axes, max(1, _CHUNK_SIDE // step)).transpose(order)


def _as_dask(stored: LazyArray, axes: str, side: int) -> "da.Array":
    """Wrap a lazy array, so that it can be sliced and transposed and still not be read."""
    import dask.array as da

    chunks = [
        n if axis == "S" else c
        for axis, n, c in zip(axes, stored.shape, stored.chunks, strict=True)
    ]
    rows, columns = axes.index("Y"), axes.index("X")
    chunks[columns] *= max(1, side // chunks[columns])
    chunks[rows] *= max(1, side**2 // (chunks[columns] * chunks[rows]))
    empty = np.empty((0,) * len(axes), stored.dtype)
    return da.from_array(stored, chunks=tuple(chunks), name=False, meta=empty, fancy=False)
