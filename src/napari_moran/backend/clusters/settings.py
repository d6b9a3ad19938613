"""The settings of cluster detection."""

from dataclasses import dataclass
from typing import ClassVar

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.settings import setting

MIN_SPOT_SIZE = 1.0
MAX_SPOT_SIZE = 64.0


@dataclass(frozen=True, kw_only=True)
class DetectSettings(FinderSettings):
    """How `detect_clusters` finds clusters."""

    analysis: ClassVar[str] = "detect"
    retired: ClassVar[tuple[str, ...]] = ("texture", "least_noise")

    method: str = setting(
        "adaptive",
        "Method",
        "Adaptive needs no tuning; As published follows Hattori et al. 2024 step by step.",
        choices={"adaptive": "Adaptive", "published": "As published"},
    )
    spot_size: float | None = setting(
        None,
        "Spot size",
        "The width of a small cluster at half its height.",
        unit="px",
        low=MIN_SPOT_SIZE,
        high=MAX_SPOT_SIZE,
        method="adaptive",
        automatic=True,
    )
    polarity: str = setting(
        "bright",
        "Spots are",
        "Bright in fluorescence, dark in immunogold and bright field.",
        choices={"bright": "Bright", "dark": "Dark"},
        method="adaptive",
    )
    sensitivity: float = setting(
        0.0,
        "Sensitivity",
        "Below 0 keeps fewer, clearer clusters; above 0 adds fainter ones.",
        low=-1,
        high=1,
        method="adaptive",
    )
    outline_cells: bool | None = setting(
        None,
        "Only in cells",
        "Outline each cell, and leave out the spots on the coverslip.",
        automatic=True,
    )
    average: bool | None = setting(
        None,
        "Average frames",
        "Whether a movie is averaged; by default it is, unless its spots move.",
        automatic=True,
    )
    level: float | None = setting(
        None,
        "Least contrast",
        "How far a spot must rise above its surroundings, in the image's intensity units.",
        low=0,
        method="adaptive",
        automatic=True,
    )
    false_objects: float = setting(
        0.05,
        "False clusters",
        "How many clusters noise alone may give in one image, on average.",
        low=1e-6,
        high=100,
        method="adaptive",
    )
    min_snr: float | None = setting(
        None,
        "Least signal-to-noise",
        "How many SDs of the local noise a spot must reach; it follows from False clusters.",
        low=0,
        method="adaptive",
        automatic=True,
    )
    padded: bool | None = setting(
        None,
        "Cleared surround",
        "Whether flat patches of the lowest value lie outside the picture; unset, each image says.",
        method="adaptive",
    )
    kernel: int = setting(
        5,
        "Laplacian kernel",
        "The width of step 2's Laplacian, an odd number.",
        unit="px",
        low=1,
        high=13,
        method="published",
    )
    rule: str = setting(
        "3rd",
        "Intensity rule",
        "How step 4d reads its level from the histograms, if at all.",
        choices={"3rd": "3rd", "1st": "1st", "none": "Neither"},
        method="published",
    )
    histograms: int = setting(
        5,
        "Histograms",
        "How many histograms step 4d averages its level over: the paper's n.",
        low=1,
        high=100,
        method="published",
    )

    @property
    def averages_time(self) -> bool:
        """Whether a movie is averaged, unless `stack` says otherwise."""
        return self.average is not False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel % 2 == 0:
            raise InputError(f"The setting kernel must be odd, from 1 to 13, not {self.kernel}.")
