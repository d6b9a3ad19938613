"""GeoJSON, as QuPath writes it: pixels, from the top left corner of the image."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.io.annotations.marks import DETECTION, Mark, Marks, gathered
from napari_moran.io.annotations.parents import role_of
from napari_moran.io.reading import JsonObject


def read_geojson(path: Path, text: str) -> Marks:
    """Return the marks of a collection, a list of features, a feature or a bare geometry."""
    document = json.loads(text)
    if isinstance(document, dict) and not {
        "features",
        "geometry",
        "geometries",
        "coordinates",
    } & set(document):
        raise InputError(f"{path.name} is not GeoJSON; in QuPath, use Export objects as GeoJSON.")
    return gathered("GeoJSON", _marks(document))


def _marks(
    node: JsonObject | list[JsonObject] | None, name: str = "", kind: str = "", role: str = ""
) -> Iterator[Mark | str]:
    if isinstance(node, list):
        for each in node:
            yield from _marks(each, name, kind, role)
    elif not node:
        yield "features with no geometry"
    elif "features" in node or "geometries" in node:
        yield from _marks(node.get("features") or node.get("geometries") or [], name, kind, role)
    elif "geometry" in node:
        properties = node.get("properties") or {}
        kind = properties.get("classification") or ""
        if isinstance(kind, dict):
            kind = kind.get("name") or ": ".join(kind.get("names", []))
        # Before QuPath 0.3 the type was the feature's id, as in PathAnnotationObject.
        role = role_of(
            properties.get("objectType") or properties.get("object_type") or node.get("id")
        )
        yield from _marks(node["geometry"], str(properties.get("name") or ""), str(kind), role)
        yield from _marks(properties.get("childObjects") or [])
    else:
        yield from _geometry(node, name, kind, role)


def _geometry(node: JsonObject, name: str, kind: str, role: str) -> Iterator[Mark | str]:
    plane = node.get("plane") or {}  # left out for the first plane
    planes = {"Z": plane.get("z", 0), "T": plane.get("t", 0)}
    shape = node["type"].lower()
    parts = node["coordinates"] if shape.startswith("multi") else [node["coordinates"]]
    if shape.endswith("point"):
        role = DETECTION if role == DETECTION else ""  # a click encloses nothing
        yield from (Mark((float(y), float(x)), 0.5, planes, name, kind, role) for x, y, *_ in parts)
    elif shape.endswith("polygon") and any(map(any, parts)):
        rings = [np.array(ring, float)[:, [1, 0]] for part in parts for ring in part if ring]
        yield Mark(rings, 0.5, planes, name, kind, role)
    else:
        yield "lines, which enclose nothing"
