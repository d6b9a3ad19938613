"""Tracking in tables of positions, which other programs have found."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.tracking.result import Tracks
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.backend.tracking.track import calibrate_tracking, track
from napari_moran.io.trackmate import write_trackmate
from napari_moran.io.tracks import read_positions, write_tables


def track_tables(
    paths: Sequence[Path], out: Path, finder: Finder, settings: TrackSettings, *, overwrite: bool
) -> Iterator[tuple[Path, Tracks]]:
    """Link each table with one calibration, and write its tables to a folder of its name."""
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
        yield path, result
