"""The result of tracking."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.rules import passing
from napari_moran.backend.tracking import summaries
from napari_moran.backend.tracking.describing import Linked, spot_table, track_table, with_units
from napari_moran.backend.tracking.diffusion import describe_movement
from napari_moran.backend.tracking.edits import Renumbering, spot_at
from napari_moran.backend.tracking.labels import LazyLabels
from napari_moran.backend.tracking.lifetimes import fit_bleaching, survival_curve
from napari_moran.backend.tracking.recording import Recording
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.backend.tracking.traces import mean_traces, measure_traces


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Spots followed through a movie.

    Attributes
    ----------
    table, tracks, traces
        A row for each spot, for each track, and for each track and frame around it.
    settings
        Every value used, which repeats the run and treats another movie alike.
    localization_error_px
        The SD of a position along one axis, as the tracks imply it.
    warnings, notes
        What the user should act on, and what is only worth knowing.
    """

    table: pd.DataFrame
    tracks: pd.DataFrame
    traces: pd.DataFrame
    settings: TrackSettings
    linked: Linked
    localization_error_px: float
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, linked: Linked, settings: TrackSettings, traces: pd.DataFrame) -> Self:
        """Measure linked spots."""
        movement = describe_movement(linked.paths, settings.immobile_px)
        tracks = track_table(linked, movement, traces)
        return cls(spot_table(linked), tracks, traces, settings, linked, movement.error)

    def __repr__(self) -> str:
        return f"<{len(self.tracks)} tracks through {len(self.recording.frames)} frames>"

    @property
    def recording(self) -> Recording:
        """The spots with their `times_s`, `time_source`, `interval_s` and `spacing_um`."""
        return self.linked.recording

    @property
    def detection(self) -> Finder | None:
        """The settings that found the spots; None for a table."""
        return None if self.recording.objects is None else self.recording.objects.settings

    @cached_property
    def drift(self) -> pd.DataFrame:
        """The stage's shift in each frame, in px."""
        axes = self.recording.axes.lower()
        shifts = (self.linked.drift / self.recording.aspect).T[-len(axes) :]
        return pd.DataFrame({"t": self.recording.frames} | dict(zip(axes, shifts, strict=True)))

    @cached_property
    def branches(self) -> Array:
        """The merges and splits, as pairs of an earlier and a later row of `table`."""
        linked = self.linked
        shown = linked.order[np.isin(linked.number[linked.order], self.tracks["track"])]
        row = np.full(len(linked.number), -1)
        row[shown] = np.arange(len(shown))
        pairs = row[np.vstack([linked.merges, linked.splits[:, ::-1]])]
        return pairs[(pairs >= 0).all(axis=1)]

    @cached_property
    def _bleaching(self) -> tuple[pd.DataFrame, float]:
        return fit_bleaching(self.recording)

    @property
    def bleaching(self) -> pd.DataFrame:
        """The light of all spots in each frame, and the exponential fitted to it."""
        return self._bleaching[0]

    @property
    def bleaching_rate(self) -> float:
        """The share of the light that is lost in a frame."""
        return self._bleaching[1]

    @cached_property
    def survival(self) -> pd.DataFrame:
        """The Kaplan–Meier curve of the lifetimes, beside the one that bleaching alone gives."""
        curve = survival_curve(self.tracks, self.recording.frames[0], self.bleaching_rate)
        return with_units(curve, self.recording)

    @cached_property
    def cohorts(self) -> pd.DataFrame:
        """The mean traces of tracks of like lifetime."""
        return mean_traces(self.traces, self.tracks, self.recording.interval_s)

    @cached_property
    def step_counts(self) -> pd.DataFrame:
        """How many immobile tracks bleach in each number of steps."""
        steps = self.tracks.get("bleaching_steps", pd.Series()).dropna().to_numpy(int)
        counts = np.bincount(steps)[1:]
        return pd.DataFrame({"bleaching_steps": np.arange(len(counts)) + 1, "tracks": counts})

    @cached_property
    def by_cell(self) -> pd.DataFrame:
        """A row for each cell, with the main results of the tracks that start in it."""
        return summaries.by_cell(self.linked, self.tracks)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row, with the main results of the whole movie."""
        return summaries.whole(
            self.linked, self.tracks, self.bleaching_rate, self.localization_error_px
        )

    @cached_property
    def labels(self) -> LazyLabels | None:
        """The spots' pixels, numbered by track and drawn on demand; None for a table."""
        if (objects := self.recording.objects) is None:
            return None
        return LazyLabels(objects.stack.shape, self._frame_labels)

    def msd(self, track: int) -> pd.DataFrame:
        """Return a track's mean squared displacement, over up to half of its length."""
        paths = self.linked.paths_of(np.array([self._known(track)]))
        lags = range(1, min(np.ptp(paths.frame) // 2 + 1, 50) + 1)
        curve = np.array([paths.msd(lag) for lag in lags])[..., 0]
        table = pd.DataFrame(curve, columns=["lag_frames", "msd_px2"]).dropna(ignore_index=True)
        return with_units(table, self.recording)

    def subset(self, keep: str | ArrayLike) -> Self:
        """Return the tracks that meet a rule, such as "frames>=10, class=free", or a mask."""
        mask = np.asarray(passing(self.tracks, keep) if isinstance(keep, str) else keep)
        if mask.dtype != bool or mask.shape != (len(self.tracks),):
            raise InputError("Give a rule, or true or false for each row of the tracks.")
        numbers = self.tracks["track"][mask]
        table, tracks, traces = (
            rows[rows["track"].isin(numbers)].reset_index(drop=True)
            for rows in (self.table, self.tracks, self.traces)
        )
        return replace(self, table=table, tracks=tracks, traces=traces)

    def cut(self, track: int, t: int, *, progress: Progress = silent) -> Self:
        """Return the tracks with the spots of one, from frame `t` on, under a new number."""
        new = Renumbering(self.recording, self.linked.number)
        new.cut(self._known(track), t)
        return self._edited(new, progress)

    def join(self, track: int, other: int, *, progress: Progress = silent) -> Self:
        """Return the tracks with two made one, under the earlier one's number."""
        new = Renumbering(self.recording, self.linked.number)
        new.join(self._known(track), self._known(other))
        return self._edited(new, progress)

    def corrected(self, edits: Iterable[Edit], *, progress: Progress = silent) -> Self:
        """Return the tracks after cuts and joins that name places, such as a file's."""
        new = Renumbering(self.recording, self.linked.number)
        lost = new.replay(edits)
        edited = self._edited(new, progress) if new.changed else self
        warning = f"Corrections that no longer fit the tracks: {lost:,}; correct those anew."
        return replace(edited, warnings=(*edited.warnings, warning)) if lost else edited

    def track_at(self, place: Sequence[float], within: float) -> int | None:
        """Return the track with the nearest spot to a t, (z,) y and x, if that is near enough."""
        row = spot_at(self.recording, place, within) if len(place) else None
        track = None if row is None else int(self.linked.number[row])
        return track if track in self.tracks["track"].to_numpy() else None

    def _known(self, track: int) -> int:
        if track not in self.tracks["track"].to_numpy():
            raise InputError(f"There is no track {track!r:.20}; choose one from the table.")
        return int(track)

    def _edited(self, edited: Renumbering, progress: Progress) -> Self:
        """Measure again, reading only the frames of the tracks that changed."""
        linked = self.linked.renumbered(edited.number, edited.changed)
        numbers = np.array(sorted(edited.changed))
        shown = np.intersect1d(np.union1d(self.tracks["track"], numbers), linked.numbers)
        # Tracks that a subset left out have no traces any more, and stay out.
        fresh = np.union1d(numbers, np.setdiff1d(linked.numbers, shown))
        new = measure_traces(self.recording, linked.paths_of(fresh), fresh, linked.drift, progress)
        kept = self.traces[self.traces["track"].isin(np.setdiff1d(shown, numbers))]
        traces = pd.concat([kept, new]).sort_values(["track", "t"], ignore_index=True)
        whole = replace(self.of(linked, self.settings, traces), warnings=self.warnings)
        return replace(whole, notes=self.notes).subset(whole.tracks["track"].isin(shown))

    def _frame_labels(self, frame: int) -> Array:
        assert self.recording.objects is not None
        labels = np.asarray(self.recording.objects.labels[frame])
        rows = self.table[self.table["t"].to_numpy() == frame].sort_values("label")
        own, tracks = np.append(0, rows["label"]), np.append(0, rows["track"]).astype(np.int32)
        drawn, places = np.zeros(labels.shape, np.int32), np.nonzero(labels)
        at = np.searchsorted(own, labels[places], "right") - 1
        drawn[places] = np.where(own[at] == labels[places], tracks[at], 0)
        # A spot that was found again has no outline, so it gets a square of the usual width.
        again, radii = rows[rows["found_again"]], self.recording.widths[-labels.ndim :] / 2
        for track, *centre in again[["track", *self.recording.axes.lower()]].to_numpy():
            low, high = np.maximum(np.ceil(centre - radii), 0), np.floor(centre + radii) + 1
            box = drawn[tuple(map(slice, low.astype(int), high.astype(int)))]
            box[box == 0] = track
        return drawn
