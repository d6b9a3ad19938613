"""What is to be tracked, in one form, whether it came from pixels or from a table."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.stacks import aspect_of
from napari_moran.backend.tracking.cells import with_lasting_cells
from napari_moran.backend.tracking.movie import KEPT_COLUMNS, SLICES_AS_FRAMES, check_frames
from napari_moran.backend.tracking.spots import Spots

_MOST_FRAMES = 1_000_000
_FURTHEST_PX = 1e9
_BAD_TIMES = "The time stamps do not rise from frame to frame; type the frame interval."
_INTENSITIES = ("corrected_intensity", "intensity", "mass")
READ_COLUMNS = ("t", "z", "y", "x", "time_s", "z_um", "y_um", "x_um", *_INTENSITIES)


@dataclass(frozen=True, eq=False)
class Recording:
    """Spots with their times and units.

    Attributes
    ----------
    table
        A row for each spot, in the order of `t`.
    frames
        The value of `t` in each frame, evenly spaced.
    axes
        "YX" or "ZYX".
    times_s
        When each frame was taken; None if that is unknown.
    objects
        The result that the spots came from, with its pixels; None for a table.
    """

    table: pd.DataFrame
    frames: Array
    axes: str
    spacing_um: Mapping[str, float] = field(default_factory=dict)
    times_s: Array | None = None
    time_source: str = ""
    objects: Objects | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def timed(self, interval_s: float | None) -> "Recording":
        """Return the recording with evenly spaced frames, if an interval is given."""
        if interval_s is None:
            return self
        rest = tuple(text for text in self.warnings if text != _BAD_TIMES)
        return replace(self, times_s=self.frames * interval_s, time_source="typed", warnings=rest)

    @cached_property
    def interval_s(self) -> float | None:
        """The typical time from one `t` to the next."""
        if self.times_s is None:
            return None
        return float(np.median(np.diff(self.times_s) / np.diff(self.frames)))

    @cached_property
    def clock(self) -> Array:
        """Each frame's time in typical intervals, and last the time at which the movie ends."""
        clock = self.frames * 1.0 if self.times_s is None else self.times_s / self.interval_s
        return np.append(clock, clock[-1] + self.frames[1] - self.frames[0])

    @property
    def aspect(self) -> Array:
        """The step along z, y and x, in pixel widths."""
        return np.array((1.0, *aspect_of(self.axes, self.spacing_um))[-3:])

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape of a frame; None for a table."""
        return None if self.objects is None else self.objects.stack.shape[1:]

    @cached_property
    def widths(self) -> Array:
        """The spots' width at half height along z, y and x, in that axis's pixels; 0 if unknown."""
        if self.objects is None or self.table.empty:
            return np.zeros(3)
        table, width = self.objects.table, vars(self.objects.settings).get("spot_size")
        across = float((table["x_max"] - table["x_min"] + 1).median())
        deep = float((table["z_max"] - table["z_min"] + 1).median()) if "Z" in self.axes else 0
        return (width or across) * np.array([deep / across, 1 / self.aspect[1], 1])

    @cached_property
    def spots(self) -> Spots:
        """The table as the linker takes it."""
        table = self.table
        frame = np.searchsorted(self.frames, table["t"].to_numpy())
        position = np.zeros((len(table), 3))
        position[:, -len(self.axes) :] = table[list(self.axes.lower())].to_numpy(float)
        known = [name for name in _INTENSITIES if name in table and table[name].dtype.kind in "uif"]
        light = table[known[0]].to_numpy(float) if known else np.full(len(table), np.nan)
        room = math.prod(self.shape) * float(self.aspect.prod()) if self.shape else 0.0
        size = float(self.widths[2])
        return Spots(
            frame, self.clock[frame], position * self.aspect, light, len(self.axes), size, room
        )


def from_objects(objects: Objects) -> Recording:
    """Take the spots of a result that has each frame on its own."""
    stack, table, notes = objects.stack, objects.table, objects.notes
    check_frames(stack)
    spacing = {
        axis: objects.spacing_um[axis] for axis in {*stack.frame_axes} & {*objects.spacing_um}
    }
    if stack.stepped == "Z":
        table, notes = table.rename(columns={"z": "t"}), (*notes, SLICES_AS_FRAMES)
    table = table[[name for name in KEPT_COLUMNS[:-4] if name in table]]
    table = table.sort_values("t", kind="stable", ignore_index=True)
    objects, table = with_lasting_cells(objects, table)
    frames, image = np.arange(stack.shape[0]), stack.image
    recording = Recording(
        table, frames, stack.frame_axes, spacing, None, "", objects, objects.warnings, notes
    )
    return _with_times(recording, image.times_s, image.time_source or "the image")


def from_table(
    given: pd.DataFrame, pixel_size_um: float | None, z_step_um: float | None
) -> Recording:
    """Take rows of t, (z,) y and x in any order and letter case; other columns are kept."""
    table = _named(given)
    axes = "ZYX" if "z" in table else "YX"
    place = ["t", *axes.lower()]
    blank = table[place].isna().all(axis=1)
    table = table[~blank].assign(
        **{name: pd.to_numeric(table[name][~blank], errors="coerce") for name in place}
    )
    for name in place:
        if len(bad := table.index[~(table[name].astype(float).abs() < _FURTHEST_PX)]):
            raise InputError(
                f"Row {bad[0]} of the table has no usable number for {name}; correct or remove it."
            )
    if ((table["t"] % 1 != 0) | (table["t"] < 0)).any():
        raise InputError("The column t must count frames from 0; put seconds in a column time_s.")
    table = table.astype({"t": np.int64} | dict.fromkeys(place[1:], float))
    table = table.sort_values(place, kind="stable", ignore_index=True)
    seen = table["t"].unique()
    if len(seen) < 2:
        raise InputError("Tracking needs spots in two frames or more; check the table's column t.")
    stride = int(np.gcd.reduce(np.diff(seen)))
    if (seen[-1] - seen[0]) // stride >= _MOST_FRAMES:
        raise InputError(f"The column t spans over {_MOST_FRAMES:,} frames; it must count frames.")
    axes = axes if "z" in table and table["z"].nunique() > 1 else "YX"
    typed = {"Z": z_step_um, "Y": pixel_size_um, "X": pixel_size_um}
    spacing = {a: step for a in axes if (step := typed[a] or _scale(table, a.lower()))}
    recording = Recording(table, np.arange(seen[0], seen[-1] + 1, stride), axes, spacing)
    if "time_s" not in table:
        return recording
    stamps = pd.to_numeric(table["time_s"], errors="coerce").groupby(table["t"]).median()
    return _with_times(recording, np.interp(recording.frames, seen, stamps), "the table")


def plain_name(name: object) -> str:
    """Return a column's name as it is known here: "Time (s)" is time_s, and "X [px]" is x."""
    words = re.findall(r"[^\W_]+", str(name).casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    return re.sub(r"^([zyx])_(px|pixels?)$", r"\1", "_".join(words))


def _named(given: pd.DataFrame) -> pd.DataFrame:
    plain = [*map(plain_name, given.columns)]
    plain = ["t" if name == "frame" and "t" not in plain else name for name in plain]
    for name in "tzyx":
        if plain.count(name) > 1:
            raise InputError(f"The table has two columns named {name}; remove or rename one.")
        if name != "z" and name not in plain:
            raise InputError(
                f"The table has no column {name}; it needs t (the frame), y and x (in pixels), "
                "and z in 3-D."
            )
    names = [
        new if new in READ_COLUMNS else str(old) for new, old in zip(plain, given, strict=True)
    ]
    table = given.set_axis(names, axis=1)
    return table.loc[:, ~table.columns.duplicated()]


def _scale(table: pd.DataFrame, axis: str) -> float | None:
    """Return the pixel size that a table's columns in px and in µm imply."""
    if f"{axis}_um" not in table:
        return None
    ratio = (pd.to_numeric(table[f"{axis}_um"], errors="coerce") / table[axis]).median()
    return float(f"{ratio:.9g}") if 0 < ratio < math.inf else None


def _with_times(recording: Recording, times_s: Sequence[float] | Array, source: str) -> Recording:
    times = np.asarray(times_s, float)
    if len(times) == len(recording.frames) and (np.diff(times) > 0).all():
        return replace(recording, times_s=times, time_source=source)
    warnings = (*recording.warnings, _BAD_TIMES)
    return replace(recording, warnings=warnings) if len(times) else recording
