"""The OME-XML of a TIFF file, and the set of files that it describes."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_moran.io.images.calibration import in_micrometres
from napari_moran.io.images.scene import Acquisition, Scene, refuse_absurd, refuse_many_planes
from napari_moran.io.images.times import in_seconds


@dataclass(frozen=True)
class OmeHeader:
    """OME-XML, and the file that holds it; `opened` is the TIFF that led there."""

    path: Path
    opened: Path
    xml: str
    root: ElementTree.Element

    @classmethod
    def of(cls, path: Path, tiff: tifffile.TiffFile) -> "OmeHeader | None":
        """Return the XML that describes a file, which another file may hold."""
        if not (xml := tiff.ome_metadata):
            return None
        try:
            root = ElementTree.fromstring(xml)
        except ElementTree.ParseError:
            return None
        pointer = root.find("{*}BinaryOnly")
        if pointer is None:
            return cls(path, path, xml, root)
        holder = _beside(path, pointer.get("MetadataFile", ""))
        if not holder.is_file():  # on its own, the file is a plain TIFF
            return None
        if holder.suffix.lower() in (".ome", ".xml"):
            xml = holder.read_text(encoding="utf-8-sig")
        else:
            with tifffile.TiffFile(holder) as other:
                xml = other.ome_metadata or ""
        return cls(holder, path, xml, ElementTree.fromstring(xml))

    @cached_property
    def images(self) -> list[ElementTree.Element]:
        """The Image elements of which any pixels are there."""
        return [
            image
            for image in self.root.iterfind("{*}Image")
            if image.find(".//{*}TiffData") is not None
            and (not (files := self._files(image)) or any(map(Path.is_file, files)))
        ]

    def image_of(self, series: tifffile.TiffPageSeries) -> ElementTree.Element:
        """Return the element that describes a series."""
        every = series.parent.series if series.parent else []
        if len(self.images) == len(every):
            return self.images[next(at for at, each in enumerate(every) if each is series)]
        images = self.root.findall("{*}Image")
        return next((each for each in images if each.get("Name") == series.name), images[0])

    @property
    def first_file(self) -> Path:
        """The TIFF that stands for the whole set, whichever of its files was opened."""
        return next((file for file in self._files(self.root) if file.is_file()), self.opened)

    def missing_files(self, image: ElementTree.Element | None = None) -> list[str]:
        """Return the names of the files that are not there, of one image or of all."""
        files = self._files(self.root if image is None else image)
        return [file.name for file in files if not file.is_file()]

    def refuse_absurd(self) -> None:
        """Refuse sizes that no image has."""
        for pixels in self.root.iterfind("{*}Image/{*}Pixels"):
            t, z, c, y, x = (int(pixels.get(f"Size{axis}", 1)) for axis in "TZCYX")
            refuse_absurd(self.opened, (t, z, c, y, x), np.dtype(np.uint8))
            # tifffile lists every plane that the XML claims before it looks for any.
            refuse_many_planes(self.opened, t * z * c)

    def _files(self, element: ElementTree.Element) -> list[Path]:
        # A file finds itself by its UUID, so that it can be renamed.
        names = {
            self.path.name if uuid.text == self.root.get("UUID") else uuid.get("FileName", ""): None
            for uuid in element.iterfind(".//{*}TiffData/{*}UUID")
        }
        return [_beside(self.path, name) for name in names if name]


def described(scene: Scene, image: ElementTree.Element) -> Scene:
    """Return the scene with what its Image element says."""
    (pixels,) = image.findall("{*}Pixels")
    channels = pixels.findall("{*}Channel")
    stamps, exposures = {}, dict[int, float]()
    for plane in pixels.iterfind("{*}Plane"):
        t, z, c = (int(plane.get(f"The{axis}", 0)) for axis in "TZC")
        stamps[t, z, c] = _seconds(plane, "DeltaT")
        exposures.setdefault(c, _seconds(plane, "ExposureTime"))
    places = [scene.plane_places(axis) for axis in "TZC"]

    def stamp(plane: int) -> float:
        t, z, c = (along[plane] for along in places)
        return stamps[t, z, c]

    return replace(
        scene,
        spacing_um={
            axis: in_micrometres(
                pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm")
            )
            for axis in "ZYX"
        },
        spacing_source="OME metadata",
        channel_names=tuple((c.get("Name") or c.get("Fluor") or "").strip() for c in channels),
        acquisition=Acquisition(
            "OME's", stamp if stamps else None, _seconds(pixels, "TimeIncrement")
        ),
        exposures_s=tuple(exposures.get(c, np.nan) for c in range(len(channels) or 1)),
        bit_depth=int(pixels.get("SignificantBits", 0)),
    )


def _seconds(element: ElementTree.Element, name: str) -> float:
    return in_seconds(element.get(name), element.get(f"{name}Unit", "s"))


def _beside(path: Path, name: str) -> Path:
    return path.parent.joinpath(*PureWindowsPath(name).parts)
