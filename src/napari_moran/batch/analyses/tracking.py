"""Following the spots of a movie, whose frames are read one at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array, Image
from napari_moran.backend.tracking.diffusion import CLASSES
from napari_moran.backend.tracking.follow import calibrate_spots, sample_spots
from napari_moran.backend.tracking.movie import SLICES_AS_FRAMES, as_movie
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.backend.tracking.spots import Spots
from napari_moran.backend.tracking.track import SAMPLED_FRAMES, calibrate_tracking, record, track
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.io.edits import stored_edits
from napari_moran.io.results.overlay import MAGENTA, YELLOW, Outlines
from napari_moran.io.trackmate import write_trackmate
from napari_moran.io.tracks import (
    describe_tracks,
    read_positions,
    tables_of,
    unit_of,
    write_tables,
    write_track_labels,
)

_FIGURES = {
    "diffusion": "Diffusion coefficient",
    "median_lifetime": "Median lifetime",
    "appearances": "Appearances",
}


def channels(
    images: Sequence[Image], finders: Sequence[Finder], settings: TrackSettings
) -> list[tuple[Image, Finder]]:
    """Take the file as a movie."""
    return [as_movie(images[0], finders[0])]


def sample(before: None, settings: TrackSettings, task: Task) -> Spots | None:
    """Return the spots of a few frames."""
    [(stack, finder)] = task.channels
    recording = record(stack.image, finder, stack.regions, task.cells, most=SAMPLED_FRAMES)
    return sample_spots(recording, settings)


def calibrate(
    samples: Sequence[Spots | None], settings: TrackSettings
) -> tuple[TrackSettings, list[str]]:
    """Learn one motion for all movies; a single one learns from all of its frames."""
    return calibrate_spots(samples, settings) if samples[1:] else settings, []


def analyse(before: None, settings: TrackSettings, task: Task) -> Analysed:
    """Find and link the spots."""
    [(stack, finder)] = task.channels
    result = track(
        stack.image,
        settings=settings,
        detection=finder,
        region=stack.regions,
        cells=task.cells,
        edits=stored_edits(task.edits),
        progress=task.progress,
    )
    objects, middle = result.recording.objects, stack.middle[0]
    assert objects is not None
    assert result.labels is not None
    spots = result.labels[middle]
    by_hand = result.table["track"].isin(result.linked.edited)
    renamed = "; slices taken as frames" * (SLICES_AS_FRAMES in result.notes)
    return Analysed(
        {"": (objects, objects.stack)},
        tables_of(result) | {"objects": result.table.assign(edited=by_hand)},
        {finder.analysis: objects.settings, settings.analysis: result.settings},
        describe_tracks(result) + renamed,
        _figures(result),
        result.warnings,
        objects.stack.frame((middle,)).pixels,
        [
            Outlines("tracks", MAGENTA, _paths(result, middle, spots.shape[-2:])),
            Outlines("clusters", YELLOW, spots),
        ],
        edited=int(result.tracks["edited"].sum()),
        files={
            ".tracks.labels.tif": partial(write_track_labels, result=result),
            ".trackmate.xml": partial(
                write_trackmate, result=result, image_path=task.paths[0].name
            ),
        },
    )


def from_tables(
    paths: Sequence[Path], out: Path, finder: Finder, settings: TrackSettings, overwrite: bool
) -> Iterator[tuple[str, list[str]]]:
    """Link tables of positions with one calibration, each into a folder of its name."""
    if len({path.stem.casefold() for path in paths}) < len(paths):
        raise InputError("Two of the tables have the same name; rename one.")
    for folder in (out / path.stem for path in paths):
        if folder.exists() and not overwrite:
            raise InputError(f"{folder} exists; choose another folder, or add --overwrite.")
    tables = [*map(read_positions, paths)]
    if tables[1:]:
        settings, _ = calibrate_tracking(tables, settings, finder)
    for path, table in zip(paths, tables, strict=True):
        result = track(table, settings=settings, detection=finder)
        write_tables(out / path.stem / "tracks.csv", result)
        write_trackmate(out / path.stem / "tracks.trackmate.xml", result)
        warnings = [f"{path.name}: {text}" for text in result.warnings]
        yield f"{path.name}: {describe_tracks(result)}; see {out / path.stem}", warnings


def _figures(result: Tracks) -> dict[str, float]:
    row, figures = result.summary.iloc[0], {}
    for quantity, title in _FIGURES.items():
        column, unit = unit_of(result.summary, quantity)
        figures[f"{title} ({unit})"] = row[column]
    figures |= {f"Share of {kind} tracks": row[f"{kind}_share"] for kind in CLASSES}
    return figures | {"Bleaching steps": row["mean_bleaching_steps"]}


def _paths(result: Tracks, frame: int, shape: tuple[int, ...]) -> Array:
    """Draw the tracks that pass through a frame."""
    shown = result.subset(f"t_start<={frame}, t_end>={frame}").table
    lines = [
        own.to_numpy().round().astype(np.int32) for _, own in shown.groupby("track")[["x", "y"]]
    ]
    return cv2.polylines(np.zeros(shape, np.uint8), lines, False, (1,))
