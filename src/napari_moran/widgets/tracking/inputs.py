"""What the dock tracks: an image's own spots, or those of another layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings, MeasureSettings
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.measure import measure
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.backend.tracking.movie import as_movie
from napari_moran.backend.tracking.recording import Recording, from_objects, from_table
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.backend.tracking.track import calibrate_tracking, record
from napari_moran.widgets.model.calibration import Calibration, filled
from napari_moran.widgets.model.images import spacing_of
from napari_moran.widgets.model.layers import result_in
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import region_reader
from napari_moran.widgets.model.scope import THIS_IMAGE
from napari_moran.widgets.model.source import Source


@dataclass(frozen=True, eq=False)
class Input:
    """The layer that the tracks lie on, and how to get its spots in the background."""

    layer: Layer
    place: Placement
    read: Callable[[Finder, Progress], Recording]


def holds_spots(layer: Layer) -> bool:
    """Tell whether a layer has points or labels through time."""
    return isinstance(layer, Points | Labels) and layer.ndim in (3, 4)


def from_points(layer: Points, source: Source | None, finder: Finder) -> Input:
    """Take points as t, (z,) y and x; one that lies on the movie takes its times and pixel size."""
    axes = "TYX" if layer.ndim == 3 else "TZYX"
    table = pd.DataFrame(np.array(layer.data), columns=list(axes.lower())).round({"t": 0})
    spacing, times = spacing_of(layer, axes)[0], np.zeros(0)
    if source is not None and np.array_equal(source.layer.scale, layer.scale):
        spacing, times = dict(source.image.spacing_um), np.array(source.image.times_s)
    if table["t"].between(0, len(times) - 1).all():
        table["time_s"] = times[table["t"].to_numpy(int)]
    steps = finder.pixel_size_um or spacing.get("X"), finder.z_step_um or spacing.get("Z")
    return Input(layer, Placement.on(layer, axes=axes), lambda *_: from_table(table, *steps))


def from_pixels(source: Source, labels: Labels | None, cells: Layer | None, asked: Finder) -> Input:
    """Find the spots in the movie, or measure those that a Labels layer outlines."""
    image, finder = as_movie(source.image, source.localised(asked))
    stack = plan_stack(image, finder)
    # The layer may have another letter for its frames.
    time = source.image.axes[image.axes.index("T")]
    place = Placement.on(source.layer, time + stack.frame_axes, axes=source.axes)
    if place.axes[0] != time or len(place.axes) > 4:
        raise InputError(
            "napari draws tracks only on a layer whose first axis is time, as in TZYX."
        )
    if (found := result_in(labels)) is not None and found.stepped and len(found.frames) > 1:
        return Input(source.layer, place, lambda *_: from_objects(found))
    if labels is not None and labels.data.shape != stack.shape:
        raise InputError("The labels do not have the movie's shape; press Run where they are made.")
    drawn = None if labels is None else labels.data

    read_cells = None if cells is None else region_reader(cells, source.layer)

    def read(fixed: Finder, progress: Progress) -> Recording:
        whole, used = source.resolved(fixed)
        region, outlines = (
            call and call() for call in (whole.read_region, read_cells or whole.read_cells)
        )
        if drawn is None:
            return record(whole.image, used, region, outlines, progress)
        movie, used = as_movie(whole.image, used)
        how = MeasureSettings(**{name: vars(used)[name] for name in FinderSettings.specs()})
        measured = measure(
            np.array(drawn), movie, cells=outlines, region=region, settings=how, progress=progress
        )
        return from_objects(measured)

    return Input(source.layer, place, read)


def calibrated(
    on: Calibration, source: Source, finder: Finder, linking: TrackSettings, progress: Progress
) -> tuple[Finder, TrackSettings]:
    """Return the settings with the values that other movies fix, if there are any."""
    if on.on == THIS_IMAGE:
        return finder, linking
    if on.inputs:
        recipe = on.as_a_batch(source, finder, linking, progress=progress)
        finding, motion = recipe.finder, cast(TrackSettings, recipe.relation)
    else:
        movies = [each for each in on.images(source, finder) if len(each.axes.strip("CS")) > 2]
        local = source.localised(finder)
        motion, finding = calibrate_tracking(movies, linking, local, progress=progress)
    return filled(finder, finding), filled(linking, motion)


def stack_modes(image: Image) -> dict[str, str]:
    """Return the ways to treat the slices of a movie; one without slices leaves no choice."""
    deep = all(image.sizes.get(axis, 1) > 1 for axis in "ZT")
    return (
        {"auto": "In 3-D", "max": "Maximum projection", "mean": "Mean projection"} if deep else {}
    )
