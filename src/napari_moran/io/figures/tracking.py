"""The charts of tracking."""

from itertools import cycle

import numpy as np

from napari_moran.backend.tracking.result import Tracks
from napari_moran.io.figures.charts import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    Chart,
    Rule,
    Series,
    log_ticks,
)
from napari_moran.io.tracks import unit_of

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE)


def all_charts(result: Tracks) -> list[Chart]:
    """Return the charts of a whole movie that have something to show."""
    kinds = (
        diffusion_chart,
        drift_chart,
        survival_chart,
        bleaching_chart,
        cohort_chart,
        step_chart,
    )
    return [chart for kind in kinds if (chart := kind(result)).marks]


def trace_chart(result: Tracks, track: int) -> Chart:
    """Plot a track's light in each channel, with a rule at its first and last frame."""
    rows = result.traces[result.traces["track"] == track]
    time, label = _time(result)
    names = [name for name in rows if name.startswith("intensity")]
    lines = [
        Series(rows[time].to_numpy(), rows[name].to_numpy(), "line", colour, _channel(name))
        for name, colour in zip(names, cycle(_COLOURS))
    ]
    seen = rows[time][rows["phase"] == "seen"]
    ends = [Rule(at, colour=GREY) for at in (seen.min(), seen.max())] if lines else []
    return Chart([*ends, *lines], label, "Intensity")


def msd_chart(result: Tracks, track: int) -> Chart:
    """Plot a track's mean squared displacement."""
    curve = result.msd(track)
    (lag, time), (msd, area) = unit_of(curve, "lag"), unit_of(curve, "msd")
    x, y = curve[lag].to_numpy(), curve[msd].to_numpy()
    if not len(x):
        return Chart(())
    ranges = {"x_range": (0, x.max()), "y_range": (0, 1.05 * y.max())}
    return Chart([Series(x, y, "dotted line")], f"Lag ({time})", f"MSD ({area})", **ranges)  # type: ignore[arg-type]


def diffusion_chart(result: Tracks) -> Chart:
    """Plot the diffusion coefficients on a log axis, which those at or under 0 cannot be on."""
    column, unit = unit_of(result.tracks, "diffusion")
    values = result.tracks[column].dropna().to_numpy()
    if not len(moving := values[values > 0]):
        return Chart(())
    edges = np.geomspace(moving.min() / 1.2, moving.max() * 1.2, 25)
    bars = Series(edges, np.histogram(moving, edges)[0], "bars")
    title = f"and {len(values) - len(moving):,} with D at or under 0" * (len(moving) < len(values))
    return Chart([bars], f"D ({unit})", "Tracks", title, log_x=True, x_ticks=log_ticks(moving))


def drift_chart(result: Tracks) -> Chart:
    """Plot the stage's shift along each axis, if there is any."""
    drift, lines = result.drift, []
    time, label = _time(result)
    for axis, colour in zip(drift.columns[1:], _COLOURS, strict=False):
        times = result.bleaching[time].to_numpy()
        lines.append(Series(times, drift[axis].to_numpy(), colour=colour, name=axis))
    return Chart(lines if result.linked.drift.any() else (), label, "Drift (px)")


def survival_chart(result: Tracks) -> Chart:
    """Plot the survival curves beside the one that bleaching alone would give."""
    curve = result.survival
    column, unit = unit_of(curve, "lifetime")
    steps = curve.ffill().iloc[np.arange(len(curve)).repeat(2)[:-1]]
    x, marks = curve[column].to_numpy().repeat(2)[1:], []
    if curve["survival"].notna().any():
        y, error = steps["survival"].to_numpy(), 1.96 * steps["survival_se"].to_numpy()
        marks.append(Series(x, np.maximum(y - error, 0), "band", upper=np.minimum(y + error, 1)))
        marks.append(Series(x, y, name="Appeared"))
    if (old := steps["survival_from_first_frame"]).notna().any():
        marks.append(Series(x, old.to_numpy(), colour=GREEN, name="There at first"))
    if marks:
        unbleached = curve[column].to_numpy(), curve["unbleached"].to_numpy()
        marks.append(Series(*unbleached, "dashes", ORANGE, "Bleaching alone"))
    return Chart(marks, f"Lifetime ({unit})", "Surviving", y_range=(0, 1))


def bleaching_chart(result: Tracks) -> Chart:
    """Plot the light of all spots, and its fit."""
    time, label = _time(result)
    x, light, fitted = result.bleaching[[time, "light", "fitted"]].to_numpy().T
    if not light.any():
        return Chart(())
    marks = [Series(x, light / fitted[0]), Series(x, fitted / fitted[0], "dashes", ORANGE)]
    return Chart(marks, label, "All light", y_range=(0, light.max() / fitted[0]))


def cohort_chart(result: Tracks, name: str = "intensity") -> Chart:
    """Plot the mean trace of each cohort of lifetimes, in one channel."""
    (age, unit), marks = unit_of(result.cohorts, "age"), []
    cohorts = result.cohorts.groupby(["shortest_frames", "longest_frames"])
    for ((low, high), rows), colour in zip(cohorts, cycle(_COLOURS)):
        x, y, error = rows[[age, name, f"sem_{name}"]].fillna(0).to_numpy().T
        marks.append(Series(x, y - error, "band", colour, upper=y + error))
        marks.append(Series(x, y, colour=colour, name=f"{low}–{high} frames"))
    return Chart(marks, f"Age ({unit})", f"Mean intensity {_channel(name)}".strip())


def step_chart(result: Tracks) -> Chart:
    """Plot how many immobile tracks bleach in each number of steps."""
    steps, tracks = result.step_counts.to_numpy().T
    marks = [Series(np.arange(len(steps) + 1) + 0.5, tracks, "bars")] if len(steps) else []
    ticks = steps[:: len(steps) // 10 + 1].tolist()
    return Chart(marks, "Bleaching steps", "Tracks", x_ticks=ticks)


def _time(result: Tracks) -> tuple[str, str]:
    return ("t", "Frame") if result.recording.times_s is None else ("time_s", "Time (s)")


def _channel(column: str) -> str:
    return column.removeprefix("intensity").removeprefix("_")
