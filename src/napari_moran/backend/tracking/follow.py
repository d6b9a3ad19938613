"""The order of the work: drift, learning, linking, looking again, branches, measuring."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_moran.backend.compiled import beside
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.tracking.branching import find_branches
from napari_moran.backend.tracking.describing import Linked
from napari_moran.backend.tracking.drift import find_jolts, measure_drift
from napari_moran.backend.tracking.learning import crowding, first_guess, learn, pooled, sample
from napari_moran.backend.tracking.linking import link
from napari_moran.backend.tracking.missed import look_again
from napari_moran.backend.tracking.recording import Recording
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.backend.tracking.spots import NONE, Spots, track_numbers
from napari_moran.backend.tracking.traces import measure_traces

# With more rivals than this for each link, over a tenth of the links are wrong.
_CROWDED = 0.5
# Lifetimes are bleaching's, more than the clusters', if it alone ends this share of the deaths.
_BLEACHED = 0.5
_NOTABLE_DRIFT_PX = 3.0
_NO_PAIRS: Array = np.empty((0, 2), np.int64)


def follow(recording: Recording, settings: TrackSettings, progress: Progress = silent) -> Tracks:
    """Link and measure a recording's spots; `keep_tracks` is not applied."""
    recording = recording.timed(settings.frame_interval_s)
    steady, drift, rivals = recording.spots, np.zeros((len(recording.frames), 3)), 0.0
    after = np.full(len(steady), NONE)
    if linkable := len(steady.frames) > 1:
        steady, drift = _steadied(recording, settings, part_of(progress, 0, 0.1))
        motion = learn(sample(steady), settings)
        settings = settings.replace(**motion._asdict())
        after = link(steady, motion, settings.max_gap, 2, None, part_of(progress, 0.1, 0.3))
        if settings.remove_drift:
            drift = drift + _in_all_frames(measure_drift(steady, after), steady, recording)
            steady = _less(recording.spots, drift)
        if recording.objects is not None:
            recording, after = look_again(recording, steady, after, part_of(progress, 0.3, 0.6))
            steady = _less(recording.spots, drift)
        after = link(steady, motion, settings.max_gap, 1, after, part_of(progress, 0.6, 0.7))
        rivals = crowding(steady, after, motion)
    linked = Linked(recording, track_numbers(after), drift, _NO_PAIRS, _NO_PAIRS)
    branching, last = linkable and settings.branches, part_of(progress, 0.7, 1)
    branches, traces = beside(
        lambda: find_branches(steady, after) if branching else (_NO_PAIRS, _NO_PAIRS),
        lambda: measure_traces(recording, linked.paths, linked.numbers, drift, last),
    )
    merges, splits = branches
    result = Tracks.of(replace(linked, merges=merges, splits=splits), settings, traces)
    warnings = (*recording.warnings, *_warnings(result, rivals))
    return replace(result, warnings=warnings, notes=(*recording.notes, *_notes(result)))


def sample_spots(recording: Recording, settings: TrackSettings) -> Spots | None:
    """Return one movie's share of what an experiment's motion is learned from."""
    recording = recording.timed(settings.frame_interval_s)
    enough = len(recording.spots.frames) > 1
    return sample(_steadied(recording, settings, silent)[0]) if enough else None


def calibrate_spots(samples: Sequence[Spots | None], settings: TrackSettings) -> TrackSettings:
    """Return the settings with one motion for all the samples."""
    if not (runs := [spots for spots in samples if spots is not None]):
        return settings
    return settings.replace(**learn(pooled(runs, settings.max_gap), settings)._asdict())


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Return a callback for one stretch of the work, given as shares of the whole."""
    return lambda done, total: progress(round(1000 * (start + (stop - start) * done / total)), 1000)


def _steadied(
    recording: Recording, settings: TrackSettings, progress: Progress
) -> tuple[Spots, Array]:
    """Take off the drift that a first, rough linking shows, so that it is not learned as motion."""
    spots, drift = recording.spots, np.zeros((len(recording.frames), 3))
    if not settings.remove_drift:
        return spots, drift
    rough = first_guess(spots)
    after = link(spots, rough, 0, 1, None, progress)
    if (jolts := find_jolts(spots, after)).any():
        spots = spots.shifted(jolts)
        after = link(spots, rough, 0, 1)
    drift = _in_all_frames(jolts + measure_drift(spots, after), spots, recording)
    return _less(recording.spots, drift), drift


def _in_all_frames(drift: Array, spots: Spots, recording: Recording) -> Array:
    frames = np.arange(len(recording.frames))
    return np.column_stack([np.interp(frames, spots.frames, along) for along in drift.T])


def _less(spots: Spots, drift: Array) -> Spots:
    return spots.shifted(drift[spots.frames])


def _warnings(result: Tracks, rivals: float) -> Iterator[str]:
    if rivals > _CROWDED:
        yield (
            "The steps are so long beside the spots' spacing that many links are guesses; "
            "film faster, or label fewer molecules."
        )
    drift = result.linked.drift
    moved, jolt = np.linalg.norm(drift[-1]), np.linalg.norm(np.diff(drift, axis=0), axis=1).max()
    if moved > max(_NOTABLE_DRIFT_PX, 2 * jolt) and "immobile" not in set(result.tracks["class"]):
        yield (
            f"All spots move {moved:.2g} px the same way, which was removed as drift, and none is "
            "still to confirm it; if this is a flow, switch off Remove drift (--no-remove-drift)."
        )
    tracks = result.tracks[result.tracks["frames"] > 1]
    deaths, time = (~tracks["censored"]).sum(), tracks["followed_frames"].sum()
    lost = 1 - np.exp(-result.bleaching_rate * np.ptp(result.recording.clock))
    if deaths and lost > _BLEACHED and result.bleaching_rate * time > _BLEACHED * deaths:
        yield (
            f"The spots lose {lost:.0%} of their light during the movie, so bleaching may be what "
            "ends most tracks; read the lifetimes as lower limits."
        )


def _notes(result: Tracks) -> Iterator[str]:
    recording = result.recording
    if recording.interval_s is None:
        yield "The time between frames is unknown, so times are in frames."
    else:
        yield f"Frames are {recording.interval_s:.4g} s apart ({recording.time_source})."
    if (furthest := np.linalg.norm(result.linked.drift, axis=1).max()) > 0:
        yield f"Stage drift of up to {furthest:.2g} px was removed."
