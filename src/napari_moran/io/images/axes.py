"""Splitting a file's series into positions, and naming their axes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.images.gaps import without_gaps
from napari_moran.io.images.scene import Level, Scene, Window

MAX_SCENES = 100_000


def positions(path: Path, scene: Scene) -> Iterator[Scene]:
    """Yield a scene for each stage position or tile that was taken, in the project's axes."""
    if "R" not in scene.axes:
        yield from map(_in_our_axes, without_gaps(scene))
        return
    axis = scene.axes.index("R")
    count = scene.shape[axis]
    if count > MAX_SCENES:
        raise InputError(
            f"{path.name} claims {count:,} positions, and the limit is {MAX_SCENES:,}; "
            "export a part of it."
        )
    given = scene.position_names if len(scene.position_names) == count else ("",) * count
    for index, own in enumerate(given):
        name = f"{scene.name} {own or f'position {index + 1}'}".strip() if count > 1 else scene.name
        yield from positions(path, replace(scene.at(axis, index), name=name, position_names=()))


def _in_our_axes(scene: Scene) -> Scene:
    """Drop axes of length 1, and give the others one of the letters TZCYXSQ."""
    for axis in reversed(range(len(scene.axes))):
        if scene.shape[axis] == 1 and scene.axes[axis] not in "YX":
            scene = scene.at(axis, 0)
    if "C" not in scene.axes and "E" in scene.axes:  # the bands of a spectrum are its channels
        scene = replace(scene, axes=scene.axes.replace("E", "C", 1), channel_names=())
    if "S" in scene.axes and scene.shape[scene.axes.index("S")] > 4:
        scene = samples_as_channels(scene)
    axes = scene.axes
    for missing in "YX":
        if missing not in axes and "Z" in axes:  # a vertical section: depth runs down the picture
            axes = axes.replace("Z", missing)
            across = "X" if missing == "Y" else "Y"
            spacing = {across: scene.spacing_um.get(across), missing: scene.spacing_um.get("Z")}
            name = f"{scene.name} ({across}Z section)".strip()
            scene = replace(scene, name=name, spacing_um=spacing)
    named = (a if a in "TZCYXS" and a not in axes[at + 1 :] else "Q" for at, a in enumerate(axes))
    return replace(scene, axes="".join(named))


def samples_as_channels(scene: Scene) -> Scene:
    """Return the scene with each sample of each channel as a channel."""
    if "C" not in scene.axes:
        return replace(scene, axes=scene.axes.replace("S", "C"))
    count = scene.shape[scene.axes.index("S")]
    samples = [scene.at(scene.axes.index("S"), at) for at in range(count)]
    first, axis = samples[0], samples[0].axes.index("C")

    def merged(*levels: Level) -> Level:
        def read(window: Window) -> Array:
            places = (divmod(at, count) for at in range(window[axis].start, window[axis].stop))
            before, after = window[:axis], window[axis + 1 :]
            parts = [levels[s].read((*before, slice(c, c + 1), *after)) for c, s in places]
            return np.concatenate(parts, axis)

        shape = tuple(n * count if at == axis else n for at, n in enumerate(levels[0].shape))
        return Level(shape, read, levels[0].chunks)

    planes = first.planes
    if planes is not None and planes.shape[axis] > 1:
        planes = planes.repeat(count, axis)
    return replace(first, levels=tuple(map(merged, *(s.levels for s in samples))), planes=planes)
