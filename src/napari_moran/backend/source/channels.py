"""Choosing one channel, colour or stain of an image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.backend.source.appearance import COLOURS, likely_channel

# Columns of scikit-image's haematoxylin and DAB unmixing matrix.
STAINS = {"haematoxylin": 0, "dab": 1}
_WHITE_SAMPLE = 1 << 16
_SPELLINGS = {"hematoxylin": "haematoxylin"}


@dataclass(frozen=True)
class Channel:
    """Where a channel lies along C and S, and what turns its samples into one value."""

    name: str
    position: dict[str, int]
    convert: Callable[[Array], Array] | None = None


def channels(image: Image) -> list[Channel]:
    """Return every channel that can be analysed; a plain image has one, with no name."""
    count, samples = image.sizes.get("C", 1), image.sizes.get("S", 1)
    names = image.channel_names if len(image.channel_names) == count else ()
    found = []
    for index in range(count):
        name = names[index] if names else str(index) if count > 1 else ""
        if samples < 3:  # a second sample is opacity
            found.append(Channel(name, {"C": index, "S": 0}))
            continue
        prefix = f"{name} " if count > 1 else ""
        found += [Channel(prefix + c, {"C": index, "S": s}) for s, c in enumerate(COLOURS)]
        found += [Channel(prefix + s, {"C": index}, partial(_transmitted, s)) for s in STAINS]
    return found


def other_channels(image: Image, chosen: Channel, *, stains: bool) -> list[Channel]:
    """Return the channels that say something besides the chosen one, perhaps with the stains."""
    others = [each for each in channels(image) if each.name != chosen.name]
    if image.sizes.get("C", 1) == 1 and others and _is_grey(image):
        return []
    return [each for each in others if stains or not each.convert]


def choose_channel(image: Image, wanted: str | None, setting: str = "channel") -> Channel:
    """Return the channel of that name or number; with several, the user has to choose."""
    offered, hint = channels(image), ""
    if wanted is None:
        if len(offered) == 1:
            return offered[0]
        if len(offered) == len(COLOURS) + len(STAINS):
            if _is_grey(image):
                return offered[0]
            hint = _hint(image)
        problem = "The image has several channels"
    else:
        name = wanted.strip().casefold()
        for channel in offered:
            if channel.name.casefold() == _SPELLINGS.get(name, name):
                return channel
        if name.isdecimal() and len(name) < 9 and int(name) < len(offered):
            return offered[int(name)]
        problem = f"The image has no channel {wanted!r}"
    names = ", ".join(channel.name or "0" for channel in offered)
    flag = setting.replace("_", "-")
    raise InputError(f"{problem}; set {setting} (--{flag}) to one of: {names}{hint}.")


def white_level(pixels: Array) -> float:
    """Return what bare glass gives in bright field: 255 in 8 bits, or else the brightest 2%."""
    if pixels.dtype.itemsize == 1:
        return 255
    sample = pixels.ravel()[:: pixels.size // _WHITE_SAMPLE | 1]
    sample = sample[np.isfinite(sample)]
    return max(float(np.quantile(sample, 0.98)), 1e-12) if sample.size else 1


def _is_grey(image: Image) -> bool:
    """Tell whether this is a grey picture saved as RGB, which leaves nothing to choose."""
    if image.sizes.get("S", 1) < len(COLOURS):
        return False
    axis = image.axes.index("S")
    red, green, blue = (image.data[(slice(None),) * axis + (sample,)] for sample in range(3))
    return bool((red == green).all() and (red == blue).all())


def _hint(image: Image) -> str:
    """Return the end of a sentence that names the channel which a dock would propose."""
    sizes = zip(image.axes, image.data.shape, strict=True)
    plane = image.data[tuple(slice(None) if axis in "YXS" else n // 2 for axis, n in sizes)]
    samples = [axis for axis in image.axes if axis in "YXS"].index("S")
    likely = likely_channel(np.moveaxis(np.asarray(plane), samples, -1))
    if likely in STAINS:
        return f"; it looks like {likely}, whose objects are dark (--polarity dark)"
    return f"; most is to be seen in {likely}" if likely else ""


def _transmitted(stain: str, rgb: Array) -> Array:
    """Return the share of light that this stain alone lets through, so it stays dark."""
    from skimage.color import hdx_from_rgb

    white = white_level(rgb[..., :3])
    # Ruifrok and Johnston 2001: optical densities add, so stains unmix linearly.
    density = -np.log(np.maximum(rgb[..., :3].astype(np.float32) / white, 1 / 255))
    amount = density @ hdx_from_rgb[:, STAINS[stain]].astype(np.float32)
    return np.asarray(np.exp(-amount / np.sqrt(3)), np.float32)
