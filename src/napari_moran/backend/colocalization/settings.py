"""The settings of colocalization."""

from dataclasses import dataclass
from typing import ClassVar, Self

from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import Settings, setting

# Points have no area to overlap, so by default they associate within this many pixels.
POINT_DISTANCE = 3.0
# The association that reads each of these settings.
_RULES = {"min_overlap_percent": "overlap", "within_um": "distance", "within_px": "distance"}


def _shift(axis: str) -> float | None:
    return setting(
        None,
        f"Shift in {axis}",
        f"How far the second channel lies from the first along {axis}, if you know it from beads.",
        unit="px",
        low=-1000,
        high=1000,
        automatic=True,
    )


def _bleed(into: str, source: str) -> float:
    return setting(
        0.0,
        f"Bleed into {into}",
        f"The share of the {source} channel's light that shows in the {into}, and is subtracted.",
        unit="%",
        low=0,
        high=90,
    )


@dataclass(frozen=True, kw_only=True)
class ColocalizeSettings(Settings):
    """When `colocalize` calls two objects associated, and how it asks about chance."""

    analysis: ClassVar[str] = "colocalize"

    association: str = setting(
        "auto",
        "Associated if",
        "Automatic means overlap, unless a distance is given or a channel holds points.",
        choices={"auto": "Automatic", "overlap": "They overlap", "distance": "They are near"},
    )
    min_overlap_percent: int = setting(
        0,
        "Least overlap",
        "How much of an object the other channel must cover; at 0 one pixel is enough.",
        unit="%",
        low=0,
        high=100,
    )
    within_um: float | None = setting(
        None,
        "Within",
        "The greatest distance between two objects' nearest pixels.",
        unit="µm",
        low=0,
        high=1e6,
    )
    within_px: float | None = setting(
        None,
        "Within",
        "The same in pixels, for images of unknown pixel size.",
        unit="px",
        low=0,
        high=1e6,
    )
    correct_shift: bool = setting(
        False,
        "Correct shift",
        "Take off the shift, magnification and rotation that were measured between the channels.",
    )
    shift_z: float | None = _shift("z")
    shift_y: float | None = _shift("y")
    shift_x: float | None = _shift("x")
    magnification_percent: float | None = setting(
        None,
        "Magnification",
        "How much larger the second channel is, about the image's centre.",
        unit="%",
        low=-50,
        high=100,
        automatic=True,
    )
    rotation_deg: float | None = setting(
        None,
        "Rotation",
        "How far the second channel is turned clockwise, about the image's centre.",
        unit="°",
        low=-180,
        high=180,
        automatic=True,
    )
    bleed_into_first_percent: float = _bleed("first", "second")
    bleed_into_second_percent: float = _bleed("second", "first")
    draws: int = setting(
        999,
        "Random draws",
        "How often the objects are moved at random; p is at least 1 / (draws + 1).",
        low=19,
        high=9999,
    )
    seed: int = setting(0, "Seed", "Makes the random draws repeatable.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if None not in (self.within_um, self.within_px):
            raise InputError("Give the distance as within_um or as within_px, not both.")

    @property
    def bleed_percents(self) -> tuple[float, float]:
        """What bleeds into the first channel, and into the second."""
        return self.bleed_into_first_percent, self.bleed_into_second_percent

    def swapped(self) -> Self:
        """Return the settings for the same channels in the other order."""
        moves = {n: v and -v for n, v in self.as_dict().items() if n.startswith(("shift", "rot"))}
        larger = self.magnification_percent
        return self.replace(
            **moves,
            magnification_percent=larger and -100 * larger / (100 + larger),
            bleed_into_first_percent=self.bleed_into_second_percent,
            bleed_into_second_percent=self.bleed_into_first_percent,
        )

    def needed_by(self, name: str) -> tuple[str, str] | None:
        rule = _RULES.get(name)
        return ("association", rule) if rule and self.association not in ("auto", rule) else None
