"""The main results of a movie and of each of its cells, which groups are compared by."""

import math

import numpy as np
import pandas as pd

from napari_moran.backend.tracking.describing import Linked, with_units
from napari_moran.backend.tracking.diffusion import CLASSES, LEAST_FOR_CLASS
from napari_moran.backend.tracking.lifetimes import exposure, survival_curve

_LEAST_BIRTHS = 10


def by_cell(linked: Linked, tracks: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each cell; cell 0 is the whole image."""
    cells, rows = tracks.get("cell", pd.Series(0, tracks.index)), []
    for cell, watched in _exposure(linked).items():
        rows.append({"cell": cell} | _figures(linked, tracks[cells == cell], watched))
    columns = ["cell", *_figures(linked, tracks[:0], 0)]
    return with_units(pd.DataFrame(rows, columns=columns), linked.recording)


def whole(
    linked: Linked, tracks: pd.DataFrame, bleaching_rate: float, error: float
) -> pd.DataFrame:
    """Return one row for all cells together."""
    recording = linked.recording
    row: dict[str, float | str] = {
        **_figures(linked, tracks, _exposure(linked).sum(min_count=1)),
        "bleaching_half_life_frames": math.log(2) / bleaching_rate if bleaching_rate else np.nan,
        "localization_error_px": error,
        "drift_px": float(np.linalg.norm(linked.drift, axis=1).max()),
    }
    if recording.interval_s is not None:
        row |= {"frame_interval_s": recording.interval_s, "time_source": recording.time_source}
    return with_units(pd.DataFrame([row]), recording)


def _exposure(linked: Linked) -> pd.Series:
    clear, dark = linked.view
    return exposure(linked.recording, clear[np.argsort(linked.order)], dark)


def _figures(linked: Linked, tracks: pd.DataFrame, watched: float) -> dict[str, float]:
    recording = linked.recording
    # Weighted by length, the mean is that of all steps; a median of short tracks is biased low.
    known = tracks.dropna(subset="diffusion_px2_per_frame")
    weights = known["frames"] / known["frames"].sum()
    long = tracks[tracks["frames"] >= LEAST_FOR_CLASS]
    curve = survival_curve(tracks, recording.frames[0], 0)
    halved = curve["lifetime_frames"][curve["survival"] <= 0.5].min()
    births, dims = int(tracks["start_seen"].sum()), len(recording.axes)
    rate = births / watched if watched else np.nan
    figures = {
        "tracks": len(tracks),
        "diffusion_px2_per_frame": (known["diffusion_px2_per_frame"] * weights).sum(min_count=1),
        "exponent": long["exponent"].mean(),
        **{f"{kind}_share": (long["class"] == kind).mean() for kind in CLASSES},
        "median_lifetime_frames": halved if births >= _LEAST_BIRTHS else np.nan,
        "appearances": births,
        "appearances_per_px_frame": rate,
        "merges": int((tracks["merged_into"] > 0).sum()),
        "splits": int((tracks["parent"] > 0).sum()),
    }
    if len(recording.spacing_um) == dims and recording.interval_s:
        size = math.prod(recording.spacing_um.values())
        figures[f"appearances_per_um{dims}_s"] = rate / size / recording.interval_s
    if "bleaching_steps" in tracks:
        figures["mean_bleaching_steps"] = tracks["bleaching_steps"].mean()
    return figures
