"""The first step of a recipe whose objects are given: measuring the labels beside each image."""

from dataclasses import replace

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import MeasureSettings
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.results.numbering import is_mask
from napari_moran.batch.analyses.finding import described
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.cell_files import holds_labels
from napari_moran.io.annotations.read import read_annotation
from napari_moran.io.images.read import read_image
from napari_moran.io.images.sets import is_image

_OF_PIXELS = "intensity|contrast|background|saturated|snr|score|noise|density$"


def analyse(before: None, settings: MeasureSettings, task: Task) -> Analysed:
    """Measure the labels; where they have no image, only their sizes and shapes."""
    (stack, _), path = task.channels[0], next(iter(task.annotations), None)
    if path is None and not holds_labels(stack.image):
        raise InputError(
            f"It has no labels; keep them beside it, named like {stack.image.name}.labels.tif or "
            '_mask.png, or say where they are (--labels "masks/{name}.tif").'
        )
    if task.annotations[1:]:
        raise InputError(f"{len(task.annotations)} files fit the labels' name; keep one of them.")
    picture = read_image(path) if path and is_image(path) else None
    if path is None:
        labels = stack.image.data
    elif picture and picture.sizes.get("S", 1) == 1 and not is_mask(np.asarray(picture.data)):
        labels = picture.data
    else:
        labels = read_annotation(path, stack.image, use="outlines")
    objects = measure(
        labels, stack.image, cells=task.cells, region=stack.regions, settings=settings
    )
    analysed = described([objects], task)
    if path is not None or task.brief:
        return analysed
    tables = {
        name: t.drop(columns=[*t.filter(regex=_OF_PIXELS)]) for name, t in analysed.tables.items()
    }
    figures = {
        title: value for title, value in analysed.figures.items() if "intensity" not in title
    }
    return replace(analysed, tables=tables, figures=figures, warnings=())
