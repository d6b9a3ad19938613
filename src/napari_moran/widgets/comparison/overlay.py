"""The layer that shows hits, false alarms and misses, or the observers' votes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points
from napari.utils.colormaps import CyclicLabelColormap, ensure_colormap
from napari.utils.colormaps.standardize_color import transform_color

from napari_moran.backend.comparison.observers import Panel
from napari_moran.backend.comparison.result import FALSE_ALARM, HIT, MISS, Comparison
from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import BLUE
from napari_moran.io.wording import counted
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.layers import ResultLayers, origin_of
from napari_moran.widgets.model.placement import Placement

# These differ in lightness as well as hue, so that colour-blind users can tell them apart.
COLOURS = {HIT: BLUE, FALSE_ALARM: "#d01c6b", MISS: "#ffc20a"}
VIEWS = {"object": "Objects", "pixel": "Pixels", "votes": "Votes"}

# More points than this are drawn as Labels, which napari replaces far faster.
_MOST_RINGS = 5000
_RGBA = transform_color(list(COLOURS.values()))
_FADED = 0.08
_RING_STYLE: dict[str, Any] = {
    "face_color": "transparent",
    "border_width": 0.14,
    "opacity": 1,
    "blending": "translucent_no_depth",
}


@dataclass(frozen=True, eq=False)
class Picture:
    """A layer's content, prepared in the background. Its name says what its colours mean."""

    name: str
    kind: type[Layer]
    data: Array
    colours: Any = None  # the RGBA of labels 1, 2 and so on
    attributes: dict[str, Any] = field(default_factory=dict)


def picture_of(result: Comparison, panel: Panel | None, view: str, place: Placement) -> Picture:
    """Return the chosen view, or the objects where that one does not apply."""
    size = 2 * max(result.settings.distance, 2) + 3
    if view == "votes" and panel is not None:
        count = len(panel.observers)
        shades = _vote_colours(count)
        if panel.outlined:
            return Picture(f"votes of {count}", Labels, place.array(panel.vote_map.copy()), shades)
        points, votes = panel.spots
        sizes = size * np.sqrt(votes / count)
        return _rings(f"votes of {count}", place.points(points), shades[votes - 1], sizes)
    few = len(result.table) <= _MOST_RINGS
    if not result.by_overlap and (few or result.found.shape is None):
        shades = _RGBA[result.table["outcome"].cat.codes]
        return _rings("comparison", place.centres(result.table), shades, size)
    by = "pixel" if view == "pixel" and result.pixels is not None else "object"
    return Picture("comparison", Labels, place.array(result.map(by)), _RGBA)


def key_of(result: Comparison, panel: Panel | None, view: str) -> dict[str, str]:
    """Return the legend of that picture, with its counts."""
    if view == "votes" and panel is not None:
        shades = 255 * _vote_colours(len(panel.observers))[:, :3]
        steps = np.unique(np.linspace(1, len(shades), 5).round().astype(int))
        return {
            counted(votes, "vote"): "#" + shades[votes - 1].astype(np.uint8).tobytes().hex()
            for votes in steps.tolist()
        }
    scores = result.pixels if view == "pixel" and result.pixels is not None else result.objects
    names = ("hits", "false alarms", "misses")
    counts = (scores.tp, scores.fp, scores.fn)
    return {
        f"{name} {count:,}{' px' * (scores is result.pixels)}": colour
        for name, count, colour in zip(names, counts, COLOURS.values(), strict=True)
    }


def _vote_colours(count: int) -> Array:
    """Return the RGBA of 1 to `count` votes."""
    return np.asarray(ensure_colormap("viridis").map(np.linspace(0.15, 1, count)))


def _rings(name: str, points: Array, colours: Array, size: Any) -> Picture:
    attributes = {"size": size, "border_color": colours} if len(points) else {}
    return Picture(f"{name} as rings", Points, points, attributes=attributes)


class Overlay:
    """Shows one picture, and meanwhile fades the layers whose colours would mix with it."""

    def __init__(
        self, model: DockModel, layers: ResultLayers, under: Callable[[], list[Layer]]
    ) -> None:
        self._model, self._layers, self._under = model, layers, under
        # Labels and rings each keep their layer, since napari is slow to remove one.
        self._role = self._coloured = ""
        self._faded: dict[Layer, float] = {}
        self._opacity_of_role: dict[str, float] = {}
        model.subscriptions.on_close(self._restore)
        model.subscriptions.listen(model.viewer.layers.events.inserted, self._inserted)

    @property
    def layer(self) -> Any:
        """The layer now shown, or None."""
        return self._layers.get(self._role)

    def show(self, picture: Picture, place: Placement, result: Comparison) -> None:
        """Draw the picture above the layers that were compared."""
        style, attributes = _RING_STYLE, dict(picture.attributes)
        self._role = picture.kind.__name__
        self._layers.outdate(but=(self._role, "chosen"))
        before = self.layer
        if picture.kind is Labels:
            # napari's DirectLabelColormap would compile on the GUI thread, for seconds.
            colours = CyclicLabelColormap(colors=np.vstack([np.zeros(4), picture.colours]))
            style = {"opacity": 0.6, "colormap": colours}
            if picture.name != self._coloured and before is not None:
                before.colormap = colours
            self._coloured = picture.name
        details: dict[str, Any] = {
            "name": picture.name,
            "place": place,
            "settings": result.settings,
        }
        layer = self._layers.show(
            self._role,
            picture.kind,
            picture.data,
            result=result,
            style=style,
            **details,
            **attributes,
        )
        layer.editable = False
        if layer is not before:
            layer.opacity = style["opacity"]
            subscriptions, group = self._model.subscriptions, (self, self._role)
            subscriptions.drop(group)
            subscriptions.listen(layer.events.visible, lambda _: self.fade(), group)
        for source in self._under():
            self._layers.raise_above(source)
        self.fade()

    def clear(self) -> None:
        """Show nothing."""
        self._role = ""
        self._layers.outdate()
        self.fade()

    def fade(self) -> None:
        """Fade the compared layers if the picture is in view, and else give them back."""
        wanted = self._under() if self.layer is not None and self.layer.visible else []
        self._restore(but=wanted)
        for layer in wanted:
            if layer not in self._faded:
                if origin := origin_of(layer):
                    self._opacity_of_role[origin.role] = layer.opacity
                self._faded[layer], layer.opacity = layer.opacity, _FADED

    def _inserted(self, event: Any) -> None:
        """A layer that copies or replaces a faded one must not stay faded for good."""
        layer, origin = event.value, origin_of(event.value)
        if origin and layer.opacity == _FADED:
            layer.opacity = self._opacity_of_role.get(origin.role, 1)
        self._model.soon(self.fade)

    def _restore(self, but: Iterable[Layer] = ()) -> None:
        for layer in self._faded.keys() - set(but):
            opacity = self._faded.pop(layer)
            if layer.opacity == _FADED:  # or else the user has since chosen their own
                layer.opacity = opacity
