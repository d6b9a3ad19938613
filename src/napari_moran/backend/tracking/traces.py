"""Each track's light in every channel, through its gaps and for some frames before and after."""

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress
from napari_moran.backend.source.channels import other_channels
from napari_moran.backend.tracking.ahead import each_ahead
from napari_moran.backend.tracking.diffusion import Paths
from napari_moran.backend.tracking.photometry import (
    fit_heights,
    read_volume,
    sigmas_of,
    total_light,
)
from napari_moran.backend.tracking.recording import Recording

MARGIN = 5
PHASES = ("before", "seen", "gap", "after")
_COHORTS, _LEAST_LIFETIME = 4, 3


def measure_traces(
    recording: Recording, paths: Paths, numbers: Array, drift: Array, progress: Progress
) -> pd.DataFrame:
    """Return a row for each of the tracks `numbers` and each frame around it.

    Where the spot was not seen, the place lies between its neighbours in time, or stays at the
    track's end, and follows the `drift` of each frame. A table has no pixels, and so no light.
    """
    start, end = paths.frame[paths.first], paths.frame[paths.last]
    count = len(recording.frames)
    first, last = np.maximum(start - MARGIN, 0), np.minimum(end + MARGIN, count - 1)
    lengths = last - first + 1
    track = np.repeat(np.arange(len(start)), lengths)
    frame = np.arange(len(track)) + (first - lengths.cumsum() + lengths)[track]
    held = np.clip(frame, start[track], end[track])
    keys, wanted = paths.track * count + paths.frame, track * count + held
    seen = keys[np.searchsorted(keys, wanted)] == wanted
    places, dims = drift[frame], paths.position.shape[1]
    for axis, along in enumerate(paths.position.T if len(keys) else (), 3 - dims):
        places[:, axis] += np.interp(wanted, keys, along)
    places /= recording.aspect
    phase = np.select([frame < held, frame > held, seen], [0, 3, 1], 2)
    columns = {"track": numbers[track], "t": recording.frames[frame]}
    if recording.times_s is not None:
        columns["time_s"] = recording.times_s[frame]
    columns |= dict(zip(recording.axes.lower(), places.T[-dims:], strict=True))
    light = _light(recording, frame, places, progress)
    return pd.DataFrame(columns | {"phase": pd.Categorical.from_codes(phase, PHASES)} | light)


def _light(
    recording: Recording, frame: Array, places: Array, progress: Progress
) -> dict[str, Array]:
    if (objects := recording.objects) is None:
        return {}
    stack, sigmas = objects.stack, sigmas_of(recording.widths)
    others = other_channels(stack.image, stack.channel, stains=False)
    channels = {"intensity": stack.channel} | {f"intensity_{each.name}": each for each in others}
    light = {name: np.full(len(frame), np.nan) for name in channels}
    order = np.argsort(frame, kind="stable")
    starts = np.searchsorted(frame[order], np.arange(len(recording.frames) + 1))

    def measure(now: int) -> None:
        rows = order[starts[now] : starts[now + 1]]
        for name, channel in channels.items():
            heights = fit_heights(read_volume(objects, now, channel), places[rows], sigmas)[0]
            light[name][rows] = heights * total_light(sigmas)

    list(each_ahead(measure, np.unique(frame).tolist(), stack.shape[1:], progress))
    return light


def mean_traces(
    traces: pd.DataFrame, tracks: pd.DataFrame, interval_s: float | None
) -> pd.DataFrame:
    """Average the traces of tracks that were seen from start to end, in cohorts by lifetime.

    Each trace is stretched to its cohort's median lifetime, so that starts and ends line up.
    """
    span = tracks["t_end"] - tracks["t_start"] + 1
    whole = tracks[tracks["start_seen"] & ~tracks["censored"] & (span >= _LEAST_LIFETIME)]
    names = [name for name in traces if name.startswith("intensity")]
    light = traces.set_index(["track", "t"])[names]
    span, parts = span[whole.index], []
    cohort = np.ceil(_COHORTS * span.rank(method="max", pct=True))
    for _, own in whole.groupby(cohort) if names else ():
        spans = span[own.index].to_numpy()[:, None]
        typical = int(np.median(spans))
        age = np.arange(-MARGIN, typical + MARGIN)
        within = np.clip(age, 0, typical - 1)
        frames = np.rint(within * (spans - 1) / (typical - 1)).astype(int) + age - within
        frames += own["t_start"].to_numpy()[:, None]
        keys = pd.MultiIndex.from_arrays([own["track"].repeat(len(age)), frames.ravel()])
        by_age = light.reindex(keys).groupby(np.tile(age, len(own)))
        part = pd.concat([by_age.mean(), by_age.sem().add_prefix("sem_")], axis=1)
        head = {"shortest_frames": spans.min(), "longest_frames": spans.max(), "tracks": len(own)}
        ages = {"age_frames": age} | ({"age_s": age * interval_s} if interval_s else {})
        parts.append(pd.DataFrame(head | ages).join(part.reset_index(drop=True)))
    columns = ["shortest_frames", "longest_frames", "tracks", "age_frames"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
