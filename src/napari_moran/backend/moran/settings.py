"""The settings of Moran segmentation."""

from dataclasses import dataclass
from typing import ClassVar

from napari_moran.backend.finder_settings import FinderSettings, polarity_setting
from napari_moran.backend.settings import setting

# The paper's best order is a quarter of the objects' diameter.
DIAMETER_PER_ORDER = 4
MAX_ORDER = 64


@dataclass(frozen=True, kw_only=True)
class SegmentSettings(FinderSettings):
    """How `segment` finds objects."""

    analysis: ClassVar[str] = "segment"
    retired: ClassVar[tuple[str, ...]] = ("noise_ratio", "texture", "photon")

    method: str = setting(
        "refined",
        "Method",
        "Refined needs no tuning; As published follows Dávid et al. 2024 step by step.",
        choices={"refined": "Refined", "published": "As published"},
    )
    order: float | None = setting(
        None,
        "Order",
        "The reach of the Moran window: a fifth to a quarter of the objects' diameter.",
        unit="px",
        low=1,
        high=MAX_ORDER,
        automatic=True,
    )
    polarity: str = polarity_setting()
    min_size: int = setting(
        1, "Smallest object", "Objects of fewer pixels are left out.", unit="px", low=1
    )
    sensitivity: float = setting(
        0.0,
        "Sensitivity",
        "Below 0 keeps fewer, clearer objects; above 0 adds fainter ones.",
        low=-1,
        high=1,
        method="refined",
    )
    split: bool = setting(
        True, "Split touching", "Divide objects where they are narrow or dim.", method="refined"
    )
    false_objects: float = setting(
        0.05,
        "False objects",
        "How many objects noise alone may give in one image, on average.",
        low=1e-6,
        high=100,
        method="refined",
    )
    level: float | None = setting(
        None,
        "Least contrast",
        "How far an object must stand out, in intensity units.",
        low=0,
        method="refined",
        automatic=True,
    )
    threshold: float | None = setting(
        None,
        "Least z",
        "The Moran test's threshold, which otherwise follows from False objects.",
        unit="SD",
        low=2,
        high=1000,
        method="refined",
        automatic=True,
    )
    fibres: float | None = setting(
        None,
        "Fibres as background",
        "1 takes dendrites and other long fibres for background; 0 keeps rods and rows of objects.",
        low=0,
        high=1,
        method="refined",
        automatic=True,
    )
    padded: bool | None = setting(
        None,
        "Zeros are padding",
        "Whether flat patches of the lowest value lie outside the picture; unset, each image says.",
        method="refined",
    )
    alpha: float = setting(
        0.05,
        "Significance",
        "Pixels with p at or below this are classed.",
        low=1e-6,
        high=0.5,
        method="published",
    )
    weights: str = setting(
        "auto",
        "Weights",
        "The paper's are equal at order 1 and Gaussian above.",
        choices={"auto": "As in the paper", "gaussian": "Gaussian", "uniform": "Equal"},
        method="published",
    )
    two_sided: bool = setting(
        False, "Two-sided p", "Count lags as far out on either side.", method="published"
    )
    permutations: int | None = setting(
        None,
        "Permutations",
        "Shuffle the image this many times, as the paper does, instead of using the exact law.",
        low=1,
        high=1_000_000,
        method="published",
    )
    seed: int = setting(0, "Seed", "Makes the shuffles repeatable.", low=0, method="published")

    def __post_init__(self) -> None:
        super().__post_init__()
        # Only the refined window can lie between two of the paper's.
        if self.order is not None and (self.method == "published" or self.order % 1 == 0):
            object.__setattr__(self, "order", round(self.order))
