"""Tracking: the entry points."""

from collections.abc import Iterable
from typing import TypeAlias

import pandas as pd

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.calibrate import calibrate
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.acquisition import evenly
from napari_moran.backend.source.stacks import ImageLike
from napari_moran.backend.tracking.follow import calibrate_spots, follow, part_of, sample_spots
from napari_moran.backend.tracking.movie import as_movie, find_in_movie
from napari_moran.backend.tracking.recording import Recording, from_objects, from_table
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings

Movie: TypeAlias = ImageLike | Objects | pd.DataFrame

_SAMPLED_MOVIES, SAMPLED_FRAMES = 8, 40


def track(
    movie: Movie,
    *,
    settings: TrackSettings | None = None,
    detection: Finder | None = None,
    region: object = None,
    cells: object = None,
    edits: Iterable[Edit] = (),
    progress: Progress = silent,
    **options: object,
) -> Tracks:
    """Follow spots through a movie, learning from it how they move.

    Parameters
    ----------
    movie
        An `Image` or a (T, Y, X) array; a result that has each frame on its own; or a DataFrame
        with the columns t, (z,) y and x, in frames and pixels.
    settings, detection
        How spots are linked, and how they are found: `DetectSettings` or `SegmentSettings`.
        A result has both under these names, and `calibrate_tracking` gives an experiment's.
    region, cells
        As in `detect_clusters`.
    edits
        Cuts and joins by hand, as `load_edits` gives them; they precede `keep_tracks`.
    progress
        Called with (done, total).
    **options
        Fields of either class of settings, such as `frame_interval_s` or `channel`.

    Returns
    -------
    Tracks
        A row for each spot in `.table` and for each track in `.tracks`, and the `.traces`.

    Examples
    --------
    >>> spots = pd.DataFrame({"t": [0, 0, 1, 1], "y": [5, 40, 6, 41], "x": [9, 20, 9, 21]})
    >>> track(spots).tracks[["track", "frames", "y_start", "y_end"]].to_numpy().tolist()
    [[1.0, 2.0, 5.0, 6.0], [2.0, 2.0, 40.0, 41.0]]
    """
    settings, finder = _settings(settings, detection, options)
    recording = record(movie, finder, region, cells, part_of(progress, 0, 0.6))
    result = follow(recording, settings, part_of(progress, 0.6, 1)).corrected(edits)
    return result.subset(settings.keep_tracks) if settings.keep_tracks else result


def calibrate_tracking(
    movies: Iterable[Movie],
    settings: TrackSettings | None = None,
    detection: Finder | None = None,
    *,
    progress: Progress = silent,
    **options: object,
) -> tuple[TrackSettings, Finder]:
    """Learn once, for all the movies of an experiment, what spots look like and how they move.

    Parameters
    ----------
    movies
        What `track` takes, from all groups. Up to eight, evenly spread over the list, are read.
    settings, detection, progress, **options
        As in `track`. A value that is set stays as it is.

    Returns
    -------
    settings, detection
        With the automatic values fixed, to be given to `track`.

    Examples
    --------
    >>> from napari_moran.samples.movie import moving_clusters
    >>> movies = [moving_clusters(seed, size=96, frames=12).image for seed in range(2)]
    >>> settings, detection = calibrate_tracking(movies)
    >>> track(movies[0], settings=settings, detection=detection).settings == settings
    True
    """
    settings, finder = _settings(settings, detection, options)
    listed = [] if isinstance(movies, pd.DataFrame | str) else movies
    if not isinstance(listed, Iterable) or not (listed := list(listed)):
        raise InputError("Give a list of movies to calibrate on, with at least one.")
    chosen, samples = evenly(listed, _SAMPLED_MOVIES), []
    images = [as_movie(m, finder) for m in chosen if not isinstance(m, Objects | pd.DataFrame)]
    if images:
        fixed = calibrate([image for image, _ in images], images[0][1])
        finder = fixed.replace(axes=finder.axes, stack=finder.stack)
    for done, movie in enumerate(chosen):
        own = part_of(progress, done / len(chosen), (done + 1) / len(chosen))
        recording = record(movie, finder, progress=own, most=SAMPLED_FRAMES)
        samples.append(sample_spots(recording, settings))
    return calibrate_spots(samples, settings), finder


def record(
    movie: Movie,
    finder: Finder,
    region: object = None,
    cells: object = None,
    progress: Progress = silent,
    most: int | None = None,
) -> Recording:
    """Return the spots of anything that can be tracked; in pixels, of up to `most` frames."""
    if not isinstance(movie, pd.DataFrame | Objects):
        return from_objects(find_in_movie(*as_movie(movie, finder), region, cells, progress, most))
    units = ("pixel_size_um", "z_step_um") if isinstance(movie, pd.DataFrame) else ()
    idle = [name for name, value in {"region": region, "cells": cells}.items() if value is not None]
    if finder != getattr(movie, "settings", None):
        specs = finder.specs().values()
        idle += [s.name for s in specs if s.name not in units and vars(finder)[s.name] != s.default]
    if idle:
        raise InputError(f"The spots are found already, so {idle[0]} has no effect; leave it out.")
    if isinstance(movie, Objects):
        return from_objects(movie)
    return from_table(movie, finder.pixel_size_um, finder.z_step_um)


def _settings(
    settings: TrackSettings | None, detection: Finder | None, options: dict[str, object]
) -> tuple[TrackSettings, Finder]:
    if not isinstance(detection, Finder | None):
        raise InputError("Give detection as DetectSettings or SegmentSettings.")
    finder = detection or DetectSettings()
    finding = {name: options.pop(name) for name in [*options] if name in finder.specs()}
    return TrackSettings.merged(settings, **options), finder.merged(finder, **finding)  # type: ignore[arg-type]
