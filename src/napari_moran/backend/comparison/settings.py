"""The settings of a comparison, and of fitting an analysis to annotations."""

from dataclasses import dataclass
from typing import ClassVar

from napari_moran.backend.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    """When a found object and a mark count as the same thing."""

    analysis: ClassVar[str] = "compare"

    match: str = setting(
        "auto",
        "Match by",
        "Automatic matches outlines by overlap, and a point with the object that it is in or near.",
        choices={
            "auto": "Automatic",
            "iou": "Overlap",
            "distance": "Distance",
            "inside": "Point inside object",
            "circles": "Circles (SimMolCC)",
        },
    )
    iou: float = setting(
        0.5,
        "Least overlap",
        "The share of their joint area that two outlines must have in common (IoU).",
        low=0.01,
        high=1,
    )
    distance: float = setting(
        3.0, "Within", "How far apart two centres may lie.", unit="px", low=0, high=100
    )
    radius: float = setting(
        3.0,
        "Circle radius",
        "The circle drawn around each mark; Hattori et al. 2024 used 3.",
        unit="px",
        low=0.5,
        high=20,
    )
    votes: int | None = setting(
        None,
        "Majority",
        "How many of several observers must agree on a mark; more than half unless set.",
        low=1,
        high=1000,
        automatic=True,
    )


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    """What `fit_settings` aims for, and on which pixels."""

    analysis: ClassVar[str] = "fit"

    goal: str = setting(
        "auto",
        "Best means",
        "Automatic is the mean of Dice and F1 for outlines, and F1 for points.",
        choices={
            "auto": "Automatic",
            "dice_f1": "Mean of Dice and F1",
            "dice": "Pixel Dice",
            "f1": "Object F1",
            "distance": "Paper's distance",
        },
    )
    noise: float = setting(
        0.0,
        "Add noise",
        "The SD of Gaussian noise added first, in intensity units; Dávid et al. added 80 and 160.",
        low=0,
        high=1e6,
    )
    noise_seed: int = setting(0, "Noise seed", "Makes the added noise repeatable.", low=0)
