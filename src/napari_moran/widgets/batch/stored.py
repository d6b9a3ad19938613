"""Reading an image of a batch, with its stored results, for the viewer."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.analyses.table import FINDERS
from napari_moran.io.images.read import read_image
from napari_moran.io.results.folder import Record
from napari_moran.widgets.reader import LayerData, file_layers, image_layers
from napari_moran.widgets.shared.layers import own_labels


@dataclass(frozen=True)
class Stored:
    """The layers of an image's files, and its labels by role with how they lie on it."""

    images: list[LayerData]
    labels: dict[str, Any]
    axes: str = ""
    fixed: dict[str, int] = field(default_factory=dict)


def read_stored(out: Path, record: Record) -> Stored:
    """Read what a record lists; of an image that failed, only the image."""
    if record.problem:
        return Stored([each for p in record.paths for each in file_layers(p, record.series)], {})
    used = [dict(each) for each in record.used["settings"].values() if each["analysis"] in FINDERS]
    finders = [FINDERS[each.pop("analysis")](**each) for each in used]
    images, stacks = [], []
    for path, finder in zip(record.paths, finders, strict=False):
        image = read_image(path, record.series)
        stacks.append(stack := plan_stack(image, finder))
        # With the axes and the pixel size as the run had them.
        calibrated = replace(stack.image, spacing_um=stack.spacing_um)
        images += image_layers(calibrated, path, record.series)
    for at, (_, details, _) in enumerate(images):
        if len(record.paths) == len(images) == 2:
            details |= {"colormap": ("green", "magenta")[at], "blending": "additive"}
        elif details["metadata"]["channel_count"] > 1 and not details["rgb"]:
            details["visible"] = details["metadata"]["channel"] in record.used["channels"]
    labels = {}
    for file in record.files:
        role, _, kind = file.removeprefix(record.name).rpartition(".labels.")
        if kind == "tif":
            data = np.asarray(read_image(out / file).data).reshape(stacks[0].shape)
            labels[role[1:] or "objects"] = own_labels(data)
        elif kind == "zarr":
            labels["objects"] = file_layers(out / file)[0][0]
    return Stored(images, labels, stacks[0].axes, stacks[0].fixed)
