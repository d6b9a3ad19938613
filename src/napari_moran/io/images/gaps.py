"""Leaving out the planes that a file declares and does not hold, which libraries give as zeros."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.io.images.scene import Scene

_NOUNS = {"T": "frames", "Z": "slices", "C": "channels"}
# Up to this share of the frames is given up to keep the channels in one image.
_FEW = 0.1


def without_gaps(scene: Scene) -> Iterator[Scene]:
    """Yield what was acquired of one position, as scenes in which every plane exists.

    Channels that were taken on different frames or slices become scenes of their own.
    """
    if _stored(scene).all():
        yield scene
        return
    if not _stored(scene).any():
        return
    for axis in range(len(scene.axes)):
        scene = _keeping(scene, axis, np.asarray(_along(_stored(scene), axis).any(axis=1)))
    stored = _stored(scene)
    stacked = [at for at, n in enumerate(stored.shape) if n > 1 and scene.axes[at] != "C"]
    if stored.all() or not stacked:
        yield scene
        return
    axis = min(stacked, key=lambda at: scene.axes[at] != "T")
    whole = np.asarray(_along(stored, axis).all(axis=1))
    groups = _channel_groups(scene)
    if whole[:-1].all() or whole.mean() >= 1 - _FEW or (whole.any() and len(groups) < 2):
        yield _keeping(scene, axis, whole)
    elif len(groups) > 1:
        for group in groups:
            part = scene.take(scene.axes.index("C"), group)
            names = part.channel_names or [f"channel {at}" for at in group]
            yield from without_gaps(replace(part, name=f"{scene.name} {', '.join(names)}".strip()))
    else:
        yield replace(scene, problem="lacks planes in every frame; export it again")


def _stored(scene: Scene) -> Array:
    return np.ones((1,) * len(scene.axes), bool) if scene.planes is None else scene.planes >= 0


def _along(stored: Array, axis: int) -> Array:
    """Return a row for each place along an axis."""
    return np.moveaxis(stored, axis, 0).reshape(stored.shape[axis], -1)


def _channel_groups(scene: Scene) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    if "C" in scene.axes:
        for channel, planes in enumerate(_along(_stored(scene), scene.axes.index("C"))):
            groups.setdefault(planes.tobytes(), []).append(channel)
    return list(groups.values())


def _keeping(scene: Scene, axis: int, keep: Array) -> Scene:
    """Return the scene at some places along an axis, and say that the others are missing."""
    if keep.all():
        return scene
    letter, kept = scene.axes[axis], np.flatnonzero(keep)
    scene = scene.take(axis, kept.tolist())
    said = f"The file holds {len(kept):,} of its {len(keep):,} {_NOUNS.get(letter, 'planes')}"
    steps = set(np.diff(kept).tolist())
    if letter == "Z" and len(steps) > 1:
        return replace(scene, problem="lacks slices inside its stack; export it again")
    if letter == "Z" and steps and (step := scene.spacing_um.get("Z")):
        scene = replace(scene, spacing_um={**scene.spacing_um, "Z": step * max(steps)})
    if kept[-1] == len(kept) - 1:
        return replace(scene, notes=(*scene.notes, f"{said} in full, and only those are read."))
    warning = f"{said} in full, and they are numbered anew; check that the others are not needed."
    return replace(scene, warnings=(*scene.warnings, warning))
