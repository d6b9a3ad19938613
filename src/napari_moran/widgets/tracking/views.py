"""The layers that show tracks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels
from napari.layers import Tracks as TracksLayer
from napari.utils.colormaps import Colormap, ensure_colormap

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.diffusion import CLASSES
from napari_moran.backend.tracking.labels import LazyLabels
from napari_moran.backend.tracking.result import Tracks
from napari_moran.io.figures.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, YELLOW
from napari_moran.io.wording import rounded
from napari_moran.widgets.model.layers import ResultLayers
from napari_moran.widgets.model.placement import Placement

_COLOUR = "colour"
_BY_KIND = (PURPLE, GREEN, BLUE, ORANGE)
# Without turbo's ends, which are too dark to see on a movie.
_RAMP = Colormap(ensure_colormap("turbo").map(np.linspace(0.12, 0.9, 32)), nan_color=GREY)
_RINGS = {"face_color": "transparent", "border_color": YELLOW, "border_width": 0.06, "opacity": 0.6}


@dataclass(frozen=True, eq=False)
class Shown:
    """Tracks on screen, and where they lie."""

    result: Tracks
    place: Placement
    name: str
    path: str

    def places(self, rows: pd.DataFrame) -> Array:
        """Return rows of the table of spots as a layer's data."""
        return self.place.points(rows[["t", *self.result.recording.axes.lower()]].to_numpy(float))

    @property
    def ring(self) -> float:
        """The diameter of a ring round a spot, in pixels."""
        return float(2.5 * self.result.recording.widths[2] or 5)


def segments(result: Tracks) -> tuple[Array, dict[int, list[int]]]:
    """Return each row's number in the Tracks layer, and each number's parents.

    napari draws a branch from a parent's end to a child's start. So a track is cut where another
    joins or leaves it, and its later pieces get numbers above those of the tracks.
    """
    track = result.table["track"].to_numpy()
    first = np.diff(track, prepend=0) != 0
    cut = np.zeros(len(track) + 1, bool)
    cut[result.branches[:, 0] + 1] = cut[result.branches[:, 1]] = True
    cut = cut[:-1] & ~first
    names = np.where(cut, track.max() + cut.cumsum(), track)[first | cut]
    numbers, rows = names[(first | cut).cumsum() - 1], np.flatnonzero(cut)
    parents = defaultdict(set)
    for parent, child in numbers[np.vstack([np.c_[rows - 1, rows], result.branches])].tolist():
        parents[child].add(parent)
    return numbers, {child: sorted(each) for child, each in parents.items()}


def colouring(tracks: pd.DataFrame, column: str) -> tuple[Array, Colormap, dict[str, str]]:
    """Return a value from 0 to 1 for each track, the map that colours these, and its key."""
    if column == "track":  # neighbours in number should differ
        return tracks[column].to_numpy() * 0.618034 % 1, _RAMP, {}
    if column == "class" or tracks[column].dtype == bool:
        kinds = CLASSES if column == "class" else (False, True)
        colours = _BY_KIND[-len(kinds) :]
        values = tracks[column].map({kind: at / (len(kinds) - 1) for at, kind in enumerate(kinds)})
        key = {str(kind).lower(): colour for kind, colour in zip(kinds, colours, strict=True)}
        return values.to_numpy(float), Colormap(list(colours), nan_color=GREY), key
    low, high = tracks[column].quantile([0.02, 0.98])
    values = ((tracks[column] - low) / (high - low or 1)).clip(0, 1).to_numpy(float)
    shades = (255 * _RAMP.map(np.array([0, 0.5, 1]))[:, :3]).astype(np.uint8)
    marks = zip(np.linspace(low, high, 3), shades, strict=True)
    key = {rounded(at): f"#{shade.tobytes().hex()}" for at, shade in marks if np.isfinite(at)}
    return values, _RAMP, key


def draw(layers: ResultLayers, shown: Shown, column: str) -> Iterator[None]:
    """Show the tracks, a ring on each spot and the hidden labels, a step at a time."""
    result, place = shown.result, shown.place
    if result.table.empty:  # napari has no Tracks layer without tracks
        layers.outdate()
        return
    described: dict[str, Any] = {"place": place, "result": result, "settings": result.settings}
    places, features = shown.places(result.table), result.table[["track"]]
    yield
    if (labels := result.labels) is None:
        layers.hide("labels")
    else:
        shape = (len(labels), *place.array(np.broadcast_to(0, (1, *labels.shape[1:]))).shape[1:])
        placed = LazyLabels(shape, lambda t: place.array(labels[t][None])[0])
        name, style = f"labels by track · {shown.name}", {"visible": False}
        layers.show("labels", Labels, placed, name=name, style=style, **described)
        yield
    name = f"spots · {shown.name}"
    yield from layers.show_points(
        "spots", places, name=name, style=_RINGS, size=shown.ring, features=features, **described
    )
    yield
    numbers, graph = segments(result)
    rows = np.column_stack([numbers, places])
    described |= {"name": f"tracks · {shown.name}", "style": {"blending": "translucent_no_depth"}}
    if layers.get("tracks") is None:  # to add a layer takes as long as to fill it
        bare: dict[str, Any] = described | {"result": None}
        layers.show("tracks", TracksLayer, rows[[0, -1]], **bare)
        yield
    if (layer := layers.get("tracks")) is not None:
        layer.color_by = "track_id"  # new data has no features at first
    layers.show("tracks", TracksLayer, rows, **described)
    recolour(layers, result, column)
    yield
    if layers.get("tracks") is not None:
        layers.get("tracks").graph = graph


def recolour(layers: ResultLayers, result: Tracks, column: str) -> None:
    """Colour the Tracks layer by a column of the tracks."""
    if layers.get("tracks") is None or layers.result_of("tracks") is not result:
        return
    layer, tracks = layers.get("tracks"), result.tracks
    values, colours, _ = colouring(tracks, column)
    # napari keeps its rows by number and time, and takes features in the order given with the data.
    layer.features = {"track": result.table["track"], _COLOUR: values.repeat(tracks["frames"])}
    layer.colormaps_dict = {_COLOUR: colours}
    layer.color_by = _COLOUR
