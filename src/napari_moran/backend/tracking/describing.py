"""From numbered spots to the tables of a result."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.diffusion import Movement, Paths
from napari_moran.backend.tracking.lifetimes import in_view, observed
from napari_moran.backend.tracking.recording import Recording
from napari_moran.backend.tracking.steps import count_steps

# For a column's unit: the physical one, and its powers of µm and of seconds.
_UNITS = {
    "_px2_per_frame": ("_um2_per_s", 2, -1),
    "_px_per_frame": ("_um_per_s", 1, -1),
    "_px2": ("_um2", 2, 0),
    "_px": ("_um", 1, 0),
    "_frames": ("_s", 0, 1),
}


@dataclass(frozen=True, eq=False)
class Linked:
    """A recording with the track of each spot.

    Attributes
    ----------
    number
        Each spot's track.
    drift
        The stage's shift along z, y and x in each frame, in pixel widths.
    merges, splits
        Rows of a spot that ends or starts a track, and of the spot that it joins or leaves.
    edited
        The tracks that were cut or joined by hand.
    """

    recording: Recording
    number: Array
    drift: Array
    merges: Array
    splits: Array
    edited: tuple[int, ...] = ()

    @cached_property
    def order(self) -> Array:
        """The spots by track, and then by time."""
        return np.argsort(self.number, kind="stable")

    @cached_property
    def numbers(self) -> Array:
        """The tracks' numbers, rising."""
        return np.unique(self.number)

    @cached_property
    def paths(self) -> Paths:
        """The tracks less the drift."""
        return self.paths_of(self.numbers)

    @cached_property
    def view(self) -> tuple[Array, int]:
        """`in_view` of the paths."""
        raw = self.recording.spots.position[self.order] / self.recording.aspect
        return in_view(self.recording, self.paths, raw)

    def paths_of(self, numbers: Array) -> Paths:
        """Return some tracks, whose numbers rise, less the drift."""
        rows = self.order[np.isin(self.number[self.order], numbers)]
        spots = self.recording.spots
        frame = spots.frame[rows]
        steady = (spots.position[rows] - self.drift[frame])[:, -spots.dims :]
        return Paths(np.searchsorted(numbers, self.number[rows]), frame, spots.clock[rows], steady)

    def renumbered(self, number: Array, changed: set[int]) -> "Linked":
        """Return other tracks, less the merges and splits whose spot is no longer an end."""
        new = replace(self, number=number, edited=tuple(changed.union(self.edited)))
        merges = self.merges[np.isin(self.merges[:, 0], new.order[new.paths.last])]
        splits = self.splits[np.isin(self.splits[:, 0], new.order[new.paths.first])]
        return replace(new, merges=merges, splits=splits)

    def partners(self, pairs: Array, ends: Array) -> Array:
        """Return the track that each of these rows of the paths touches, or 0."""
        touched = np.zeros(len(self.number), np.int64)
        touched[pairs[:, 0]] = self.number[pairs[:, 1]]
        return touched[self.order[ends]]


def with_units(table: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    """Add, after each column in px or frames, the same in µm and seconds if they are known."""
    size, interval, columns = recording.spacing_um.get("X"), recording.interval_s, {}
    for name, values in table.items():
        columns[name] = values
        if ending := next((each for each in _UNITS if str(name).endswith(each)), None):
            unit, length, time = _UNITS[ending]
            if (size or not length) and (interval or not time):
                factor = (size or 1) ** length * (interval or 1) ** time
                columns[str(name).removesuffix(ending) + unit] = values * factor
    return pd.DataFrame(columns)


def spot_table(linked: Linked) -> pd.DataFrame:
    """Return a row for each spot, by track and time."""
    recording, rows = linked.recording, linked.order
    table, frame = recording.table.take(rows).reset_index(drop=True), recording.spots.frame[rows]
    axes = recording.axes.lower()
    columns = {"track": linked.number[rows], "t": table["t"]} | {a: table[a] for a in axes}
    if recording.times_s is not None:
        columns["time_s"] = recording.times_s[frame]
    steps = {axis: recording.spacing_um.get(axis.upper()) for axis in axes}
    columns |= {f"{axis}_um": table[axis] * step for axis, step in steps.items() if step}
    steady = linked.paths.position / recording.aspect[-len(axes) :]
    columns |= {f"{axis}_steady": along for axis, along in zip(axes, steady.T, strict=True)}
    if recording.objects is not None:
        columns["found_again"] = table["label"] == 0
    return pd.DataFrame(columns | {name: table[name] for name in table if name not in columns})


def track_table(linked: Linked, movement: Movement, traces: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each track."""
    recording, paths = linked.recording, linked.paths
    start, end = paths.frame[paths.first], paths.frame[paths.last]
    parent = linked.partners(linked.splits, paths.first)
    merged_into = linked.partners(linked.merges, paths.last)
    moved = np.linalg.norm(paths.position[paths.last] - paths.position[paths.first], axis=1)
    elapsed = recording.clock[end] - recording.clock[start]
    columns = {
        "track": linked.numbers,
        "frames": paths.length,
        "class": movement.kind,
        "diffusion_px2_per_frame": movement.diffusion,
        "exponent": movement.exponent,
        "lifetime_frames": recording.clock[end + 1] - recording.clock[start],
        "displacement_px": moved,
        "velocity_px_per_frame": moved / np.where(elapsed > 0, elapsed, np.nan),
        "t_start": recording.frames[start],
        "t_end": recording.frames[end],
    }
    if recording.times_s is not None:
        columns |= {"start_s": recording.times_s[start], "end_s": recording.times_s[end]}
    first, last = (recording.table.take(linked.order[rows]) for rows in (paths.first, paths.last))
    for side, rows in (("start", first), ("end", last)):
        columns |= {f"{axis}_{side}": rows[axis].to_numpy() for axis in recording.axes.lower()}
    columns |= observed(recording, paths, *linked.view, parent > 0, merged_into > 0)
    columns |= {"parent": parent, "merged_into": merged_into}
    columns["edited"] = np.isin(linked.numbers, linked.edited)
    places = ("cell", "region") if recording.objects is not None else ()
    columns |= {name: first[name].to_numpy() for name in places if name in first}
    if "intensity" in traces:
        light = traces[traces["phase"] == "seen"].groupby("track")
        names = [name for name in traces if name.startswith("intensity")]
        columns |= {f"mean_{name}": light[name].mean().to_numpy() for name in names}
        bleached = (movement.kind == "immobile") & (merged_into == 0)
        columns["bleaching_steps"] = _steps(traces, linked.numbers, bleached)
    return with_units(pd.DataFrame(columns), recording)


def _steps(traces: pd.DataFrame, numbers: Array, wanted: Array) -> Array:
    lit = traces[traces["track"].isin(numbers[wanted]) & (traces["phase"] != "before")]
    starts = np.searchsorted(lit["track"], numbers[wanted])
    steps = np.full(len(numbers), np.nan)
    steps[wanted] = count_steps(np.split(lit["intensity"].to_numpy(), starts)[1:])
    return steps
