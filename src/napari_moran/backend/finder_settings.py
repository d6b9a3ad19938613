"""The settings that segmentation, detection and measuring share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from napari_moran.backend.rules import parse_rule
from napari_moran.backend.settings import SourceSettings, setting
from napari_moran.backend.taught import Taught


def polarity_setting() -> Any:
    """Declare whether objects are bright or dark, for segmenting and for measuring."""
    return setting(
        "bright",
        "Objects are",
        "Bright in fluorescence, dark in bright field.",
        choices={"bright": "Bright", "dark": "Dark"},
    )


@dataclass(frozen=True, kw_only=True)
class FinderSettings(SourceSettings):
    """Which objects are kept, and in which cells they are counted."""

    keep: str | None = setting(
        None, "Keep", "Leave out the objects that fail a rule, as in: area_um2<2, not saturated."
    )
    cells_from: str | None = setting(
        None, "Cells from", "The channel that shows the nuclei or the cells to count in."
    )
    cells_are: str | None = setting(
        None,
        "Cells are",
        "Nuclei are segmented; a footprint is the outline of a whole cell on the coverslip.",
        choices={"nuclei": "Nuclei", "footprints": "Footprints"},
        automatic=True,
    )
    nuclei_order: float | None = setting(
        None,
        "Order for nuclei",
        "About a quarter of the nuclei's diameter.",
        unit="px",
        low=1,
        high=64,
        automatic=True,
    )
    nuclei_level: float | None = setting(
        None,
        "Least contrast of nuclei",
        "How far a nucleus must stand out, in its channel's intensity units.",
        low=0,
        automatic=True,
    )
    nuclei_threshold: float | None = setting(
        None,
        "Least z of nuclei",
        "The Moran test's threshold for a nucleus.",
        unit="SD",
        low=2,
        high=1000,
        automatic=True,
    )
    nuclei_sensitivity: float = setting(
        0.0,
        "Sensitivity for nuclei",
        "Below 0 keeps fewer, clearer nuclei; above 0 adds fainter ones.",
        low=-1,
        high=1,
    )
    grow: float = setting(
        0.0,
        "Grow by",
        "Widen each nucleus into a territory, and count in the nucleus and around it.",
        unit="px",
        low=0,
        high=10_000,
    )
    cut_cells: bool = setting(
        False, "Include cut cells", "Take cells that the border cuts into per-cell statistics."
    )
    positive: str | None = setting(
        None,
        "Positive if",
        "Class cells by a rule on their row, as in: count>=5. A bare number is a least count.",
    )

    taught: Taught | None = setting(
        None,
        "Taught",
        "What your answers taught the default method; it then decides in place of the level.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.positive or "").strip().isdecimal():
            object.__setattr__(self, "positive", f"count>={self.positive}")
        for name in ("keep", "positive", "cells_from"):
            object.__setattr__(self, name, (getattr(self, name) or "").strip() or None)
        for rule in (self.keep, self.positive):
            parse_rule(rule or "")

    def for_calibration(self) -> Self:
        """Return a copy without the values that have no say in a calibration."""
        return self.for_finding().without("sensitivity", "min_size", "split", "taught")

    def for_finding(self) -> Self:
        """Return a copy without the values that apply only to a finished table."""
        return self.without("keep", "positive", "cut_cells")

    @property
    def published(self) -> bool:
        """Whether the method is one of the papers'."""
        return vars(self).get("method") == "published"

    @property
    def dark(self) -> bool:
        """Whether objects are darker than their background."""
        return vars(self).get("polarity") == "dark"


@dataclass(frozen=True, kw_only=True)
class MeasureSettings(FinderSettings):
    """How `measure` reads the image under given labels."""

    analysis: ClassVar[str] = "measure"

    polarity: str = polarity_setting()
    average: bool = setting(
        False, "Average frames", "Measure a movie on the mean of its frames, as detection may."
    )

    @property
    def averages_time(self) -> bool:
        return self.average
