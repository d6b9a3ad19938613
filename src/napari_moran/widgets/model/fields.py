"""Putting the layers of a field's channels together again, without copying a pixel."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from napari.layers import Layer

from napari_moran.backend.image import Array, Image
from napari_moran.widgets.model.images import full_resolution, image_of
from napari_moran.widgets.model.layers import is_image


def file_of(layer: Layer) -> tuple[str, int] | None:
    """Return the path and the scene that a layer was read from."""
    path = layer.metadata.get("path")
    return (path, layer.metadata.get("series", 0)) if path else None


def field_of(layer: Layer) -> object:
    """Return what the layers of one image's channels have in common, and no others."""
    channel = layer.metadata.get("channel")
    return file_of(layer) or (layer.name.removesuffix(f" - {channel}") if channel else layer)


def fits(layer: Layer, other: Layer) -> bool:
    """Tell whether another layer could be one more channel of this one."""
    grey = is_image(other) and other is not layer and not (layer.rgb or other.rgb)
    return grey and full_resolution(other).shape == full_resolution(layer).shape


def channel_layers(layer: Layer, layers: Iterable[Layer]) -> dict[str, Layer]:
    """Return by name the channels of a layer's image that are open; its own name may be ""."""
    own = layer.metadata.get("channel")
    others = [each for each in layers if own and fits(layer, each)]
    named = {
        each.metadata.get("channel"): each for each in others if field_of(each) == field_of(layer)
    }
    return {name: each for name, each in named.items() if name} | {own or "": layer}


def stain_name(layer: Layer, beside: Layer) -> str:
    """Return the word that tells a layer's file from another's, as a batch names the stain."""
    own, other = (
        re.split(r"[-_. ]", Path(each.metadata.get("path", "")).name) for each in (layer, beside)
    )
    differing = [word for word, theirs in zip(own, other, strict=False) if word != theirs]
    return differing[0] if len(differing) == 1 and len(own) == len(other) else str(layer.name)


def field_image(layer: Layer, channels: Mapping[str, Layer], axes: str | None = None) -> Image:
    """Return a layer as the first channel of an Image that also holds the other `channels`."""
    image = image_of(layer, axes)
    others = {name: each for name, each in channels.items() if each is not layer}
    if not others or "C" in image.axes:
        return image
    return replace(
        image,
        data=_Channels([image.data, *map(full_resolution, others.values())]),
        axes="C" + image.axes,
        channel_names=(*(image.channel_names or ("",)), *others),
    )


class _Channels:
    """Arrays of one shape along a new first axis. Each keeps its own pixel type."""

    def __init__(self, arrays: list[Array]) -> None:
        self._arrays = arrays
        self.shape, self.dtype = (len(arrays), *arrays[0].shape), arrays[0].dtype
        self.ndim = len(self.shape)

    def __getitem__(self, key: tuple[int | slice, ...]) -> Array:
        first, rest = key[0], key[1:]
        if isinstance(first, slice):
            return np.stack([np.asarray(each[rest]) for each in self._arrays[first]])
        return np.asanyarray(self._arrays[first][rest])
