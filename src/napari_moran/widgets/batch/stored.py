"""Reading an image of a batch, with its stored results, for the viewer."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.analyses.table import SIDES
from napari_moran.batch.fields import read_images
from napari_moran.batch.recipe import Recipe
from napari_moran.io.images.read import read_image
from napari_moran.io.results.records import Record
from napari_moran.widgets.model.layers import own_labels
from napari_moran.widgets.reader import LayerData, file_layers, image_layers


@dataclass(frozen=True)
class Stored:
    """The layers of an image's files, and its labels by role with how they lie on it.

    `titles` has the channel's name for a role that is one of two channels.
    """

    images: list[LayerData]
    labels: dict[str, Any]
    axes: str = ""
    fixed: dict[str, int] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)


def read_stored(out: Path, record: Record) -> Stored:
    """Read what a record lists; of an image that failed, only the image."""
    paths = [*map(Path, record.paths)]
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} is not there; choose the folder of images in Set up.")
    if record.problem:
        return Stored([each for path in paths for each in file_layers(path, record.series)], {})
    read = read_images(paths, record.series, record.stains)
    stack = plan_stack(*Recipe.stored(record.used["settings"], {}).channels(read)[0])
    images = []
    for image, path in zip(read, paths, strict=False):
        # With the axes and the pixel size as the run had them.
        axes = stack.image.axes if image.data.shape == stack.image.data.shape else image.axes
        placed = replace(image, axes=axes, spacing_um=stack.spacing_um)
        images += image_layers(placed, path, record.series)
    for at, (_, details, _) in enumerate(images):
        if len(read) == len(images) == 2:
            details |= {"colormap": ("green", "magenta")[at], "blending": "additive"}
        elif details["metadata"]["channel_count"] > 1 and not details["rgb"]:
            details["visible"] = details["metadata"]["channel"] in record.used["channels"]
    labels = {}
    for file in record.files:
        role, _, kind = file.removeprefix(record.name).rpartition(".labels.")
        if kind == "tif":
            data = np.asarray(read_image(out / file).data).reshape(stack.shape)
            labels[role[1:] or "objects"] = own_labels(data)
        elif kind == "zarr":
            labels["objects"] = file_layers(out / file)[0][0]
    names = zip(SIDES, record.used["channels"], strict=False)
    titles = {side: f"objects of {name}" for side, name in names if name}
    return Stored(images, labels, stack.axes, stack.fixed, titles)
