"""Opening an annotation of any format."""

import re
import zipfile
from pathlib import Path

from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image, as_image
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.source.regions import Regions
from napari_moran.io.annotations.cell_counter import read_cell_counter
from napari_moran.io.annotations.geojson import read_geojson
from napari_moran.io.annotations.imagej import read_rois
from napari_moran.io.annotations.marks import Marks
from napari_moran.io.annotations.masks import read_mask
from napari_moran.io.annotations.mosaic import is_mosaic_text, read_mosaic_text
from napari_moran.io.annotations.placing import placed, placed_regions
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.io.annotations.table import read_mark_table
from napari_moran.io.images.read import read_image
from napari_moran.io.images.sets import is_image
from napari_moran.io.reading import read_text, reading
from napari_moran.io.tables import LIMIT_MB, WORKBOOKS

MARK_SUFFIXES = (".roi", ".zip", ".csv", ".tsv", ".txt", ".xls", ".xml", ".geojson", ".json")
# Endings that many programs use, and what shows that such a file holds marks.
_SIGNS = {".json": rb'"(geometry|coordinates|features)"', ".xml": rb"<Marker_Data"}
_SIGNS |= {".zip": rb"^Iout", "": rb"^\s*frame \d"}
_SNIFFED = 2**16
Annotated = Image | ArrayLike | Path


def read_annotation(
    path: str | Path,
    image: Annotated | None = None,
    settings: AnnotationSettings | None = None,
    **options: object,
) -> Annotation:
    """Read points, outlines or a mask, by the conventions of the program that wrote them.

    Parameters
    ----------
    path
        A mask or label image; an ImageJ .roi or RoiSet.zip; Cell Counter markers; GeoJSON; or a
        table from Fiji, MOSAIC, TrackMate, ComDet, ThunderSTORM or napari, or with x and y.
    image
        The annotated Image, or its path. It gives the shape, the pixel size and the planes.
    settings, **options
        Override the reading, which the result's `.reading` reports; see AnnotationSettings.

    Returns
    -------
    Annotation
        The marks in pixels. One with outlines also serves as `region` or `cells`.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "clicks.csv")).write_text("x,y\\n10,5")
    >>> read_annotation(path).points.tolist()
    [[5.0, 10.0]]
    """
    path = Path(path).expanduser()
    settings = AnnotationSettings.merged(settings, **options)
    image = None if image is None else _annotated(image)
    if is_image(path):
        return read_mask(path, image, settings)
    with reading(path):
        marks = _marks(path)
    return placed(path, marks, image, settings)


def read_region(path: str | Path, image: Annotated, *, cells: bool = False) -> Regions:
    """Read outlines, a mask or labels for an analysis' `region` or `cells`.

    Parameters
    ----------
    path, image
        As for `read_annotation`.
    cells
        Take QuPath's detections, where there are any, and not the annotations around them.

    Returns
    -------
    Regions
        Named and whole, also where they overlap. An outline holds for every plane, unless its
        region was outlined slice by slice.
    """
    path, annotated = Path(path).expanduser(), _annotated(image)
    if is_image(path):
        # A region may well be all but a few blemishes.
        settings = AnnotationSettings(invert=None if cells else False)
        regions = read_mask(path, annotated, settings).as_regions()
        if not (cells or regions.labels.any()):
            raise InputError(f"{path.name} marks no region that can be used; draw one in it.")
        return regions
    with reading(path):
        marks = _marks(path)
    return placed_regions(path, marks, annotated, cells=cells)


def is_annotation(path: Path) -> bool:
    """Tell by its name whether a file may hold marks; any image may be a mask as well."""
    return path.suffix.lower() in MARK_SUFFIXES


def may_hold_marks(path: Path) -> bool:
    """Tell a file of marks by its beginning from others with the same ending."""
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in _SIGNS:
        return is_annotation(path) or suffix in WORKBOOKS
    if zipfile.is_zipfile(path):
        with reading(path), zipfile.ZipFile(path) as archive:
            return any(name.lower().endswith(".roi") for name in archive.namelist())
    with reading(path), path.open("rb") as file:
        return bool(re.search(_SIGNS[suffix], file.read(_SNIFFED), re.IGNORECASE))


def _annotated(image: Annotated) -> Image:
    return read_image(image, lazy=True) if isinstance(image, str | Path) else as_image(image)


def _marks(path: Path) -> Marks:
    with path.open("rb") as file:
        head = file.read(_SNIFFED)
    start = head[:4]
    if path.suffix.lower() in WORKBOOKS or start == b"\xd0\xcf\x11\xe0":
        return read_mark_table(path)
    if start == b"\x93NUM":
        raise InputError(
            f"{path.name} is a NumPy file, which may hold a program; save the labels as TIFF or "
            "PNG (in Cellpose: Save masks as PNG/tif)."
        )
    if start in (b"Iout", b"PK\3\4", b"PK\5\6"):
        return read_rois(path)
    if not start or path.suffix.lower() in (".roi", ".zip"):
        problem = "is not an ImageJ ROI or ROI set" if start else "is empty"
        raise InputError(f"{path.name} {problem}; save it again.")
    text = "\n".join(head.decode("utf-8-sig", "replace").splitlines())
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        return read_geojson(path, read_text(path, LIMIT_MB))
    if re.match(r"\s*<[?!a-zA-Z]", text):
        return read_cell_counter(path, read_text(path, LIMIT_MB))
    if is_mosaic_text(f"{text}\n"):
        return read_mosaic_text(path, read_text(path, LIMIT_MB))
    return read_mark_table(path)
