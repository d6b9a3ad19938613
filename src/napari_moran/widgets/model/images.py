"""Reading a napari layer as an Image."""

import math
from typing import Any

from napari.layers import Layer

from napari_moran.backend.image import Image
from napari_moran.backend.source.appearance import is_bright_field, likely_channel

_AXIS_WORDS = {"t": "T", "time": "T", "frame": "T", "z": "Z", "slice": "Z", "depth": "Z"}
_AXIS_WORDS |= {"c": "C", "channel": "C"}
# Fields of Image that the reader leaves in a layer's metadata.
_STATED = ("times_s", "time_source", "bit_depth", "exposures_ms", "warnings", "notes")


def full_resolution(layer: Layer) -> Any:
    """Return an Image or Labels layer's pixels, unread."""
    return layer.data[0] if layer.multiscale else layer.data


def axes_of(layer: Layer) -> str:
    """Return a letter for each of the layer's dimensions, Q where nothing says what it is."""
    stated = str(layer.metadata.get("axes", "")).upper().replace("S", "")
    if len(stated) == layer.ndim and {"Y", "X"} <= set(stated):
        return stated
    letters = [_AXIS_WORDS.get(str(label).lower(), "Q") for label in layer.axis_labels[:-2]]
    return "".join(letter if letters.count(letter) == 1 else "Q" for letter in letters) + "YX"


def spacing_of(layer: Layer, axes: str | None = None) -> tuple[dict[str, float], str]:
    """Return the steps in µm that the layer's scale and units give, and their origin."""
    spacing = {
        axis: abs(float((step * unit).m_as("micrometer")))
        for axis, step, unit in zip(axes or axes_of(layer), layer.scale, layer.units, strict=False)
        if axis in "ZYX" and unit.is_compatible_with("micrometer")
    }
    stated = dict(layer.metadata.get("spacing_um", {}))
    if "X" not in spacing or math.isclose(spacing["X"], stated.get("X", 0)):
        return stated | spacing, str(layer.metadata.get("spacing_source", ""))
    return spacing, "the layer's scale"


def image_of(layer: Layer, axes: str | None = None) -> Image:
    """Return an Image layer with its axes and pixel size, reading no pixels.

    `axes` overrides the letters of the layer's dimensions.
    """
    axes = axes or axes_of(layer)
    spacing, origin = spacing_of(layer, axes)
    channel = layer.metadata.get("channel")
    return Image(
        full_resolution(layer),
        axes + "S" * bool(getattr(layer, "rgb", False)),
        spacing,
        spacing_source=origin,
        channel_names=(channel,) if channel and isinstance(channel, str) else (),
        name=layer.name,
        **{name: layer.metadata[name] for name in _STATED if name in layer.metadata},
    )


def likely_colour(layer: Layer) -> str | None:
    """Return the channel to propose for an RGB layer; None if it is grey, and any will do."""
    return likely_channel(_middle_plane(layer))


def looks_dark(layer: Layer) -> bool:
    """Tell whether a layer's objects are darker than their background, as far as is known."""
    stated = layer.metadata.get("polarity")
    return bool(stated == "dark" if stated else layer.rgb and is_bright_field(_middle_plane(layer)))


def _middle_plane(layer: Layer) -> Any:
    data = layer.data[-1] if layer.multiscale else layer.data
    return data[tuple(length // 2 for length in data.shape[:-3])]
