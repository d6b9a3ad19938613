"""The settings of tracking."""

from dataclasses import dataclass
from typing import Any, ClassVar

from napari_moran.backend.rules import parse_rule
from napari_moran.backend.settings import Settings, setting

SHORTEST_STEP, LONGEST_STEP = 1e-6, 1e6


def _length(label: str, help: str) -> Any:
    return setting(
        None, label, help, unit="px", low=SHORTEST_STEP, high=LONGEST_STEP, automatic=True
    )


def _share(label: str, help: str, low: float = 0, high: float = 1) -> Any:
    return setting(None, label, help, low=low, high=high, automatic=True)


@dataclass(frozen=True, kw_only=True)
class TrackSettings(Settings):
    """How `track` links spots. What is left as None is learned from the movie."""

    analysis: ClassVar[str] = "track"

    frame_interval_s: float | None = setting(
        None, "Frame interval", "Overrides the file's time stamps.", unit="s", low=1e-9, high=1e9
    )
    motion: str = setting(
        "auto",
        "Motion",
        "Which kinds of motion the links may assume.",
        choices={
            "auto": "Learn from the movie",
            "diffusing": "Diffusing or still",
            "directed": "Directed",
            "switching": "Switching between both",
        },
    )
    keep_tracks: str | None = setting(
        None, "Keep tracks", "Leave out the tracks that fail a rule, as in: frames>=10, class=free."
    )
    max_gap: int = setting(
        3,
        "Longest gap",
        "For how many frames in a row a spot may be missing from its track.",
        unit="frames",
        low=0,
        high=50,
    )
    remove_drift: bool = setting(
        True, "Remove drift", "Take the motion that all spots share for the stage's."
    )
    branches: bool = setting(
        True, "Merges and splits", "Report tracks that join or part, with their parents."
    )
    immobile_px: float = setting(
        0.5,
        "Immobile within",
        "The largest SD of its positions, along one axis, at which a spot may count as immobile.",
        unit="px",
        low=0,
        high=LONGEST_STEP,
    )
    step_px: float | None = _length(
        "Step size", "How far a diffusing spot moves in a frame: the SD along one axis."
    )
    birth_rate: float | None = _share(
        "Birth rate", "The share of the spots that appear, or vanish, in each frame.", 1e-4, 0.9
    )
    slow_step_px: float | None = _length("Slow step size", "The step size of the slower spots.")
    slow_share: float | None = _share("Slow share", "The share of diffusing steps that are slow.")
    directed_share: float | None = _share("Directed share", "The share of steps that are directed.")
    speed_px: float | None = _length("Speed", "How far a directed spot moves in a frame.")
    speed_sd_px: float | None = _length("Spread of speeds", "The SD of the directed steps' length.")
    wobble_px: float | None = _length(
        "Wobble", "How far a directed spot lands from where it was heading: the SD along one axis."
    )
    switch_rate: float | None = _share(
        "Switch rate", "The chance, in each frame, that a spot takes up a new motion.", 1e-3
    )
    blink_rate: float | None = _share(
        "Blink rate", "The chance that a spot is missing from the next frame.", 1e-4, 0.9
    )
    dark_rate: float | None = _share(
        "Dark rate", "The chance that a missing spot stays missing for another frame.", 1e-3, 0.95
    )
    lone_share: float | None = _share("Lone share", "The share of spots that show only once.")
    brightness_memory: float | None = _share(
        "Brightness memory", "The correlation of a spot's brightness between frames.", 0, 0.99
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "keep_tracks", (self.keep_tracks or "").strip() or None)
        parse_rule(self.keep_tracks or "")
