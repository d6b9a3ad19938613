"""The settings that override how an annotation file is read."""

from dataclasses import dataclass
from typing import ClassVar

from napari_moran.backend.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class AnnotationSettings(Settings):
    """How `read_annotation` reads a file; by default, as the program that wrote it means it."""

    analysis: ClassVar[str] = "annotation"

    unit: str = setting(
        "auto",
        "Unit",
        "The unit of x and y in the file.",
        choices={
            "auto": "As the file says",
            "px": "Pixels",
            "um": "µm",
            "nm": "nm",
            "image": "The image's unit in Fiji",
        },
    )
    origin: str = setting(
        "auto",
        "First pixel's centre",
        "The x and y that the file gives to the centre of the top left pixel.",
        choices={
            "auto": "As the file says",
            "centre": "0 (napari, Python)",
            "corner": "0.5 (Fiji areas, QuPath)",
            "one": "1 (MATLAB, R)",
        },
    )
    swap_xy: bool = setting(False, "Swap x and y", "For files whose x runs down the image.")
    first_plane: int | None = setting(
        None, "First plane", "The number of the first slice or frame in the file.", low=0, high=1
    )
    merge_planes: bool = setting(
        False, "Merge planes", "Put the marks of all slices and frames on one plane."
    )
    use: str = setting(
        "all",
        "Use",
        "Which marks to take from a file that has both points and outlines.",
        choices={"all": "All marks", "points": "Points", "outlines": "Outlines"},
    )
    only: str | None = setting(
        None, "Only", "Take only the marks of this class, counter type or channel."
    )
    invert: bool | None = setting(
        None,
        "Invert mask",
        "The mask's objects have the lower value; unset, if the higher lines the border.",
        automatic=True,
    )
    pixel_size_um: float | None = setting(
        None, "Pixel size", "Overrides the image's pixel size.", unit="µm", low=1e-6, high=1e6
    )
    z_step_um: float | None = setting(
        None, "Slice spacing", "Overrides the image's z step.", unit="µm", low=1e-6, high=1e6
    )
    channel_count: int | None = setting(
        None,
        "Channels in Fiji",
        "How many channels the annotated stack had: Fiji counts them among its planes.",
        low=1,
        high=1000,
    )
