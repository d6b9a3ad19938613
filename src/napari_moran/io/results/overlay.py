"""Pictures of an image with its objects outlined: a small one, and one to zoom into."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_moran.backend.image import Array

SIDE = 640
CLOSE_UP_SIDE = 2048
CYAN, YELLOW, MAGENTA = "#00e5ff", "#ffe500", "#ff4fd8"
_SAMPLE = 1 << 16
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 70),
    # Halved colour resolution would wash out lines one pixel wide.
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


class Outlines(NamedTuple):
    """Labels of a plane or volume, with their name and colour in the legend."""

    name: str
    colour: str
    labels: Array


def overlay_jpeg(pixels: Array, outlines: Sequence[Outlines]) -> bytes:
    """Draw outlines on a plane, or on a volume's maximum, at most `SIDE` pixels long."""
    plane = np.fmax.reduce(pixels) if pixels.ndim == 3 else pixels
    longest = max(plane.shape)
    zoom = SIDE / longest if longest > SIDE else SIDE // longest
    size = (max(1, round(plane.shape[1] * zoom)), max(1, round(plane.shape[0] * zoom)))
    resampling = cv2.INTER_AREA if zoom < 1 else cv2.INTER_NEAREST
    picture = cv2.cvtColor(
        cv2.resize(_grey(plane), size, interpolation=resampling), cv2.COLOR_GRAY2BGR
    )
    for _, colour, labels in outlines:
        flat = (labels.max(axis=0) if labels.ndim == 3 else labels).astype(np.float32)
        if zoom > 1:
            flat = cv2.resize(flat, size, interpolation=resampling)
        # Just outside each object, so that a small one stays visible.
        grown = cv2.dilate(flat, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        edges = cv2.resize(cv2.compare(grown, flat, cv2.CMP_NE), size, interpolation=cv2.INTER_AREA)
        where = np.nonzero(edges)
        opacity = np.minimum(edges[where] / np.float32(255 * min(zoom, 1)), 1)[:, None]
        bgr = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)[::-1]
        picture[where] = picture[where] * (1 - opacity) + bgr * opacity
    return cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()


def close_up(
    pixels: Array, outlines: Sequence[Outlines], others: Mapping[str, Array] | None = None
) -> bytes:
    """Return JSON with the pixels and `others` channels at full size, and the outlines apart.

    An outline is a picture of where a pixel's label differs from that on its left (85), above
    it (170) or both, so that the report can draw thin lines at any zoom. Of a larger image, the
    middle `CLOSE_UP_SIDE` pixels are kept.
    """
    shape = pixels.shape[-2:]
    top, left = (max(0, (n - CLOSE_UP_SIDE) // 2) for n in shape)
    box = (..., slice(top, top + CLOSE_UP_SIDE), slice(left, left + CLOSE_UP_SIDE))
    pictures = []
    for name, own in (("", pixels), *(others or {}).items()):
        plane = np.fmax.reduce(own[box]) if own.ndim == 3 else own[box]
        pictures.append([name, _encoded(".jpg", _grey(plane), cv2.IMWRITE_JPEG_QUALITY, 90)])
    drawn = []
    for name, colour, labels in outlines:
        flat = np.pad(labels[box].max(axis=0) if labels.ndim == 3 else labels[box], 1)
        beside, above = flat[1:, 1:] != flat[1:, :-1], flat[1:, 1:] != flat[:-1, 1:]
        edges = beside * np.uint8(85) + above * np.uint8(170)
        drawn.append({"name": name, "colour": colour, "edges": _encoded(".png", edges)})
    part = "" if plane.shape == shape else f"detail from y = {top}, x = {left}"
    return json.dumps({"pictures": pictures, "outlines": drawn, "part": part}).encode()


def _encoded(kind: str, picture: Array, *options: int) -> str:
    return base64.b64encode(cv2.imencode(kind, picture, options)[1].tobytes()).decode()


def _grey(plane: Array) -> Array:
    """Stretch to 8 bits, letting the few most extreme pixels clip."""
    sample = plane.reshape(-1)[:: plane.size // _SAMPLE | 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, [0.1, 99.9]) if sample.size else (0.0, 0.0)
    if high == low:
        high = sample.max(initial=low)
    gain = 255 / (high - low) if high > low else 1.0
    stretched = (plane - np.float32(low)) * np.float32(gain)
    return np.asarray(np.fmin(np.fmax(stretched, 0), 255).astype(np.uint8))
