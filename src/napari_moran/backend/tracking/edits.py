"""Cutting and joining tracks, by their numbers or at places that outlast a change of settings."""

from collections.abc import Iterable, Sequence

import numpy as np

from napari_moran.backend.edits.edit import TRACK_KINDS, Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.tracking.recording import Recording

_SAME_SPOT_PX = 1.5


class Renumbering:
    """The track of each of a recording's spots, as it is edited; `changed` are new or altered."""

    def __init__(self, recording: Recording, number: Array) -> None:
        self._recording, self._times = recording, recording.table["t"].to_numpy()
        self.number = number.copy()
        self.changed: set[int] = set()

    def cut(self, track: int, t: int) -> None:
        """Give a track's spots, from frame `t` on, a new number."""
        first, last = self._span(track)
        if not first < t <= last:
            raise InputError(
                f"Track {track} runs from frame {first} to {last}; "
                "cut it at a frame after its first."
            )
        new = int(self.number.max()) + 1
        self.number[(self.number == track) & (self._times >= t)] = new
        self.changed |= {track, new}

    def join(self, track: int, other: int) -> None:
        """Give the later track the earlier one's number."""
        early, late = sorted((track, other), key=self._span)
        if self._span(early)[1] >= self._span(late)[0]:
            raise InputError(
                f"Tracks {track} and {other} share frames; cut one first, so that it ends "
                "before the other starts."
            )
        self.number[self.number == late] = early
        self.changed = self.changed - {late} | {early}

    def replay(self, edits: Iterable[Edit]) -> int:
        """Make the cuts and joins in order, and return how many no longer fit."""
        return sum(not self._made(edit) for edit in edits)

    def _made(self, edit: Edit) -> bool:
        rows = [spot_at(self._recording, point, _SAME_SPOT_PX) for point in edit.points]
        if edit.kind not in TRACK_KINDS or None in rows:
            return False
        tracks = self.number[np.array(rows)].tolist()
        try:
            if edit.kind == "cut":
                self.cut(tracks[0], round(edit.points[0][0]))
            elif tracks[0] != tracks[1]:
                self.join(*tracks)
        except InputError:
            return edit.kind == "cut"  # a track that starts at the cut needs none
        return True

    def _span(self, track: int) -> tuple[int, int]:
        own = self._times[self.number == track]
        return own[0], own[-1]


def spot_at(recording: Recording, place: Sequence[float], within: float) -> int | None:
    """Return the row of the spot nearest to a t, (z,) y and x, if one is near enough."""
    if len(place) != len(recording.axes) + 1:  # it was of a volume, and this is a projection
        return None
    start, stop = np.searchsorted(recording.table["t"], round(place[0]) + np.array([0, 1]))
    seen = recording.table.iloc[start:stop][list(recording.axes.lower())].to_numpy()
    apart = np.linalg.norm(seen - place[1:], axis=1)
    return int(start + apart.argmin()) if (apart <= within).any() else None
