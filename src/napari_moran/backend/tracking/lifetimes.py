"""How long spots live, how often they appear, and how fast the movie bleaches."""

import numpy as np
import pandas as pd

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.diffusion import Paths
from napari_moran.backend.tracking.recording import Recording

# Within so many steps of the border, a spot may have left or entered and not died or been born.
_BORDER_STEPS = 2.5


def in_view(recording: Recording, paths: Paths, raw: Array) -> tuple[Array, int]:
    """Tell which rows lie clear of the border, and for how many frames a spot may stay dark.

    `raw` holds the rows' z, y and x in the image. A table has no known border.
    """
    rows = np.flatnonzero(np.diff(paths.track) == 0)
    missed = np.diff(paths.frame)[rows] - 1
    dark = int(min(np.quantile(missed, 0.99), len(recording.frames) // 10)) if len(rows) else 0
    if recording.objects is None or not len(rows):
        return np.ones(len(raw), bool), dark
    shape, dims = np.array(recording.shape), len(recording.axes)
    steps = np.diff(paths.position, axis=0)[rows] / recording.aspect[-dims:]
    margin = _BORDER_STEPS * np.sqrt((steps**2).mean(axis=0))
    margin[-2:] += recording.widths[1:] / 2
    places = raw[:, -dims:]
    clear = ((places >= margin) & (places <= shape - 1 - margin)).all(axis=1)
    if (region := recording.objects.region) is not None:
        region = np.broadcast_to(region, (len(recording.frames), *shape))
        for shift in (*np.diag(margin), *np.diag(-margin)):
            beside = np.clip(np.rint(places + shift).astype(int), 0, shape - 1)
            clear &= region[(paths.frame, *beside.T)] > 0
    return clear, dark


def observed(
    recording: Recording, paths: Paths, clear: Array, dark: int, split: Array, merged: Array
) -> dict[str, Array]:
    """Return whether each track's start and end were seen, and for how long it was followed.

    Following stops where a track first nears the border, whatever it does there. To censor only
    those that end there would keep the time at risk and drop the deaths. A spot that shows only
    once is mostly noise, so its start does not count.
    """
    start, end = paths.frame[paths.first], paths.frame[paths.last]
    last_sure = len(recording.frames) - 1 - dark
    leaves = np.full(len(start), last_sure)
    np.minimum.at(leaves, paths.track[~clear], paths.frame[~clear])
    censored = (leaves <= end) | merged
    until = np.where(censored, np.minimum(leaves, end), end + 1)
    return {
        "start_seen": (start > dark) & clear[paths.first] & ~split & (paths.length > 1),
        "censored": censored,
        "followed_frames": np.maximum(recording.clock[until] - recording.clock[start], 0),
    }


def kaplan_meier(times: Array, censored: Array, at: Array) -> tuple[Array, Array, Array]:
    """Return the share that outlives each of the sorted times `at`, its SE, and those at risk."""
    place = np.searchsorted(at, times)
    deaths = np.bincount(place, ~censored, len(at))
    at_risk = np.bincount(place, minlength=len(at))[::-1].cumsum()[::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        survival = np.cumprod(1 - deaths / at_risk)
        greenwood = np.cumsum(deaths / (at_risk * (at_risk - deaths)))
        return survival, np.where(survival == 0, 0, survival * np.sqrt(greenwood)), at_risk


def survival_curve(tracks: pd.DataFrame, first_t: int, bleaching_rate: float) -> pd.DataFrame:
    """Return the survival of tracks that were seen to start, and of those there from the first.

    The second kind have lived for an unknown time already, so they get a curve of their own.
    """
    times, censored = tracks["followed_frames"].to_numpy().round(6), tracks["censored"].to_numpy()
    born, old = tracks["start_seen"].to_numpy(), (tracks["t_start"] == first_t).to_numpy()
    old = old & (tracks["frames"] > 1).to_numpy()
    at = np.unique(np.append(0, times[born | old]))
    survival, error, at_risk = kaplan_meier(times[born], censored[born], at)
    return pd.DataFrame(
        {
            "lifetime_frames": at,
            "survival": survival,
            "survival_se": error,
            "at_risk": at_risk,
            "survival_from_first_frame": kaplan_meier(times[old], censored[old], at)[0],
            "unbleached": np.exp(-bleaching_rate * at),
        }
    )


def fit_bleaching(recording: Recording) -> tuple[pd.DataFrame, float]:
    """Fit an exponential to the light of all spots, which falls whether they fade or vanish.

    Returns the light in each frame with the fit, and the rate in a frame. Without intensities
    the spots are counted.
    """
    spots, clock = recording.spots, recording.clock[:-1] - recording.clock[0]
    weights = np.nan_to_num(spots.brightness) if np.isfinite(spots.brightness).any() else None
    light, rate = np.maximum(np.bincount(spots.frame, weights, len(clock)), 0), np.nan
    fitted = np.full(len(clock), np.nan)
    if light.sum() > 0:
        # The likeliest rate, for noise like that of counts, gives the light's own mean time.
        low, high, mean = 0.0, 10.0, clock @ light / light.sum()
        for _ in range(40):
            rate = (low + high) / 2
            fitted = np.exp(-rate * clock)
            low, high = (rate, high) if clock @ fitted / fitted.sum() > mean else (low, rate)
        rate, fitted = low, fitted * light.sum() / fitted.sum()
    times = {} if recording.times_s is None else {"time_s": recording.times_s}
    count = np.bincount(spots.frame, minlength=len(clock))
    columns = {"t": recording.frames, **times, "count": count, "light": light, "fitted": fitted}
    return pd.DataFrame(columns), rate


def exposure(recording: Recording, clear: Array, dark: int) -> pd.Series:
    """Return, by cell, the pixels × frames in which a birth would have been seen.

    `clear` tells which of the recording's rows lie clear of the border.
    """
    if recording.objects is None:
        return pd.Series([np.nan])
    unit, rows = next(iter(recording.objects.size_columns)), []
    for frame, facts in enumerate(recording.objects.frames):
        whole = [(0, sum(facts.searched.values()))]
        own = zip(facts.cells["cell"], facts.cells[unit], strict=True) if facts.cells else whole
        time = (recording.clock[frame] - recording.clock[frame - 1]) * (frame > dark)
        rows += [(cell, size * time) for cell, size in own]
    watched = pd.DataFrame(rows, columns=["cell", "watched"]).groupby("cell")["watched"].sum()
    inner = pd.Series(clear, dtype=float).groupby(recording.table["cell"].to_numpy()).mean()
    return watched * inner.reindex(watched.index, fill_value=1)
