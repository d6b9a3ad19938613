"""Cuts and joins as data, so that they outlast a change of the settings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.backend.tracking.result import Tracks

# A spot's t, (z,) y and x.
Place = tuple[float, ...]

_SAME_SPOT_PX = 1.5


class Edit(NamedTuple):
    """Join the track of one spot to that of the other or, with no other, cut before the spot."""

    spot: Place
    other: Place | None = None


def track_at(result: Tracks, place: Sequence[float], within: float) -> int | None:
    """Return the track whose spot in that frame is nearest to a place, if one is near enough."""
    if len(place) != len(result.recording.axes) + 1:  # it was of a volume, and this is a projection
        return None
    rows = result.table[result.table["t"].to_numpy() == round(place[0])]
    apart = np.linalg.norm(rows[list(result.recording.axes.lower())].to_numpy() - place[1:], axis=1)
    return int(rows["track"].iloc[apart.argmin()]) if (apart <= within).any() else None


def edited(result: Tracks, edits: Sequence[Edit], progress: Progress) -> tuple[Tracks, int]:
    """Return the tracks after the edits, and how many of these no longer fit them."""
    lost = 0
    for spot, other in edits:
        first, second = (track_at(result, each or spot, _SAME_SPOT_PX) for each in (spot, other))
        try:
            if first is None or second is None:
                lost += 1
            elif other is None:
                result = result.cut(first, round(spot[0]), progress=progress)
            elif first != second:
                result = result.join(first, second, progress=progress)
        except InputError:
            lost += other is not None  # a track that starts at the cut needs none
    return result, lost
