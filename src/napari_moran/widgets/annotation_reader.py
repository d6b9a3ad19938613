"""Opening an annotation as a layer that lies on its image."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer
from napari.utils.notifications import show_info, show_warning

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.annotation import Annotation
from napari_moran.io.annotations.read import read_annotation
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.io.images.read import image_stem
from napari_moran.io.wording import counted
from napari_moran.widgets.model.images import axes_of, image_of
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.reader import LayerData

_MASK_NAME = re.compile(
    r"(^|[-_. ])(masks?|labels|label image|truth|gt|annotations?)$", re.IGNORECASE
)
_POINT_STYLE = {
    "size": 7,
    "face_color": "transparent",
    "border_color": "#f0e442",
    "border_width": 0.15,
}


def annotation_on(
    layer: Layer | None, path: Path, settings: AnnotationSettings | None = None
) -> Annotation:
    """Read an annotation of an Image layer, which stands for one channel of its file."""
    if layer is None:
        return read_annotation(path, None, settings)
    image = image_of(layer)
    if image.spacing_um == layer.metadata.get("spacing_um"):  # not calibrated by the user since
        image = replace(image, fiji_scale=layer.metadata.get("fiji_scale", image.fiji_scale))
    count = None if settings and settings.channel_count else layer.metadata.get("channel_count")
    return read_annotation(path, image, settings, channel_count=count)


def annotation_layer(annotation: Annotation, path: Path, layer: Layer | None) -> LayerData:
    """Return Points or Labels with the transform of the annotated layer."""
    place = _placement(annotation.axes, layer)
    metadata: dict[str, object] = {
        "axes": place.axes,
        "annotation_path": str(path),
        "reading": annotation.reading,
    }
    details: dict[str, Any] = {"name": annotation.name, "metadata": metadata, **place.transform}
    if annotation.labels is not None:
        labels = annotation.labels
        if annotation.regions:  # while the layer is not painted on, it stands for these
            labels, metadata["annotation"] = labels.copy(), annotation
        return place.array(labels), details | {"opacity": 0.5}, "labels"
    features = {
        "name": list(annotation.names) or None,
        "score": annotation.scores,
        "observer": annotation.observers,
    }
    details["features"] = {name: cells for name, cells in features.items() if cells is not None}
    details |= _POINT_STYLE | {"ndim": len(place.axes)}
    return place.points(annotation.points), details, "points"


def dropped_annotation(path: Path) -> LayerData:
    """Read marks for the selected image, or else the top one, and say how they were read."""
    layer = _annotated_layer()
    return _announced(annotation_on(layer, path), path, layer)


def dropped_mask(path: Path, as_image: LayerData) -> LayerData:
    """Return an image file as Labels if it is named as a mask, or is a mask of the open image."""
    pixels, details, _ = as_image
    if not isinstance(pixels, np.ndarray):
        return as_image
    layer = _annotated_layer()
    sizes = image_of(layer).sizes if layer else {}
    plane = pixels.shape[:-1] if details["rgb"] else pixels.shape
    fits = plane[-2:] == (sizes.get("Y"), sizes.get("X"))
    if not (_MASK_NAME.search(image_stem(path)) or (fits and _is_binary(pixels))):
        return as_image
    try:
        if fits:
            return _announced(annotation_on(layer, path), path, layer)
        labels, own, kind = _announced(read_annotation(path), path, None)
    except InputError:  # a picture after all, such as one of the dye CellMask
        return as_image
    return labels, own | {name: details[name] for name in ("scale", "units")}, kind


def _is_binary(pixels: Array) -> bool:
    top = pixels.max()
    return top in (1, 255) and bool(((pixels == 0) | (pixels == top)).all())


def _annotated_layer() -> Layer | None:
    viewer = napari.current_viewer()
    images = [each for each in viewer.layers if isinstance(each, Image)] if viewer else []
    if viewer is None or not images:
        return None
    selected = [each for each in images if each in viewer.layers.selection and each.visible]
    return (selected or [each for each in images if each.visible] or images)[-1]


def _announced(annotation: Annotation, path: Path, layer: Layer | None) -> LayerData:
    show_info(f"{counted(len(annotation.points), 'mark')}, read as {annotation.reading}.")
    for warning in annotation.warnings:
        show_warning(warning)
    return annotation_layer(annotation, path, layer)


def _placement(axes: str, layer: Layer | None) -> Placement:
    if layer is None:
        return Placement({"axis_labels": list(axes)}, axes, axes)
    own = axes_of(layer)
    for axis in axes[:-2]:
        own = own if axis in own else own.replace("Q", axis, 1)
    if set(axes) <= set(own):
        return Placement.on(layer, axes, axes=own)
    # The marks have planes that the image lacks.
    extra = len(axes) - 2
    transform = {
        "scale": [1] * extra + list(layer.scale[-2:]),
        "translate": [0] * extra + list(layer.translate[-2:]),
        "units": ["pixel"] * extra + list(layer.units[-2:]),
        "axis_labels": list(axes),
    }
    return Placement(transform, axes, axes)
