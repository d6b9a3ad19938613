"""The settings of SimMolCC ranking."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Self

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import SourceSettings, setting
from napari_moran.backend.taught import Taught

HISTOGRAMS = ("area", "intensity", "extent", "side_ratio")
HEATMAPS = tuple("-".join(pair) for pair in combinations(HISTOGRAMS, 2))
STEPS = ("3d", "4c", "4d")
_PAPER_NAMES = {"ratio_area_bb": "extent", "ratio_width_height": "side_ratio"}


def _as_in_detection(name: str, method: str | None) -> Any:
    spec = DetectSettings.specs()[name]
    details = {key: getattr(spec, key) for key in ("unit", "low", "high", "choices", "automatic")}
    return setting(spec.default, spec.label, spec.help, method=method, **details)


@dataclass(frozen=True, kw_only=True)
class SimilaritySettings(SourceSettings):
    """How `similarity` describes and compares cells."""

    analysis: ClassVar[str] = "rank"

    method: str = setting(
        "profile",
        "Score",
        "Profile tells conditions apart; As published is the SimMolCC of Hattori et al. 2024.",
        choices={"profile": "Profile", "published": "As published"},
    )
    per_cell: bool = setting(
        False, "Cell by cell", "Rank each cell of a field with several on its own."
    )
    features: str = setting(
        "extent",
        "Features",
        "Histograms (area, intensity, extent, side_ratio) or heatmaps (such as area-extent), "
        "joined by + for a hybrid. The paper chose extent, the area over the bounding box.",
        method="published",
    )
    step: str = setting(
        "3d",
        "Step",
        "The step of the published detector whose pieces are counted.",
        choices={step: step for step in STEPS},
        method="published",
    )
    log2: bool = setting(
        False, "Log₂ counts", "Compare log₂(1 + count) instead of counts.", method="published"
    )
    kernel: int = _as_in_detection("kernel", "published")
    rule: str = _as_in_detection("rule", "published")
    histograms: int = _as_in_detection("histograms", "published")
    spot_size: float | None = _as_in_detection("spot_size", "profile")
    sensitivity: float = _as_in_detection("sensitivity", "profile")
    level: float | None = _as_in_detection("level", "profile")
    min_snr: float | None = _as_in_detection("min_snr", "profile")
    polarity: str = _as_in_detection("polarity", "profile")
    taught: Taught | None = _as_in_detection("taught", "profile")
    keep: str | None = _as_in_detection("keep", "profile")
    outline_cells: bool | None = _as_in_detection("outline_cells", None)
    cells_from: str | None = _as_in_detection("cells_from", None)
    cells_are: str | None = _as_in_detection("cells_are", None)
    nuclei_order: float | None = _as_in_detection("nuclei_order", None)
    nuclei_level: float | None = _as_in_detection("nuclei_level", None)
    nuclei_threshold: float | None = _as_in_detection("nuclei_threshold", None)
    nuclei_sensitivity: float = _as_in_detection("nuclei_sensitivity", None)
    grow: float = _as_in_detection("grow", None)
    per_image: bool = setting(
        False, "Choose for each image", "Choose size and contrast anew on each unrelated picture."
    )
    permutations: int = setting(
        9999, "Permutations", "How often the group test shuffles the groups.", low=1, high=1_000_000
    )
    seed: int = setting(0, "Seed", "Makes the shuffles repeatable.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "features", _checked_features(self.features))
        self.detection()

    def needed_by(self, name: str) -> tuple[str, str] | None:
        # Both scores are given, whichever of them ranks.
        return None if self.specs()[name].method else super().needed_by(name)

    def detection(self) -> DetectSettings:
        """Return the settings on which detection depends; the others only change the scores."""
        shared = (self.specs().keys() & DetectSettings.specs().keys()) - {"method"}
        return DetectSettings(**{name: getattr(self, name) for name in shared})

    def calibrated(self, detection: DetectSettings) -> Self:
        """Return a copy that has the automatic values of a calibrated `detection()`."""
        shared = self.specs().keys() & detection.specs().keys()
        automatic = [name for name in shared if self.specs()[name].automatic]
        return self.replace(**{name: getattr(detection, name) for name in automatic})


def _checked_features(text: str) -> str:
    """Return the features in their standard spelling and order, joined by +."""
    wanted = set()
    for part in re.split("[+,]", text.casefold()):
        names = [_PAPER_NAMES.get(name.strip(), name.strip()) for name in part.split("-")]
        if not set(names) <= set(HISTOGRAMS) or len(names) != len(set(names)) or len(names) > 2:
            raise InputError(
                f"There is no feature {part.strip()!r:.40}; join any of "
                f"{', '.join(HISTOGRAMS + HEATMAPS)} with +."
            )
        wanted.add("-".join(sorted(names, key=HISTOGRAMS.index)))
    return "+".join(name for name in HISTOGRAMS + HEATMAPS if name in wanted)
