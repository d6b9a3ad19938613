"""The layers of a colocalization."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from psygnal import Signal

from napari_moran.backend.colocalization.side import ASSOCIATED, LONE
from napari_moran.backend.image import Array
from napari_moran.backend.moran.significance import HIGH_HIGH, HIGH_LOW, LOW_HIGH
from napari_moran.backend.stages import Same
from napari_moran.widgets.colocalization.shown import Shown
from napari_moran.widgets.model.live import LiveModel

# The colours of the paper's Figure 5.
GROUPS = {ASSOCIATED: ("associated", "#00e5ff"), LONE: ("lone", "#ffe100")}
CLASSES = {
    HIGH_HIGH: ("both bright", "#e41a1c"),
    HIGH_LOW: ("only {0}", "#fbb4ae"),
    LOW_HIGH: ("only {1}", "#a6cee3"),
}
_ROLES = "first", "second", "overlaps", "region", "moran"
_OVERLAPS = {
    "size": 2.5,
    "face_color": "red",
    "border_width": 0,
    "antialiasing": 0.5,
    "canvas_size_limits": (2, 12),
    "blending": "translucent_no_depth",
}
# napari traces contours on the GUI thread, at 25 ms a megapixel; a larger region is tinted.
_MOST_CONTOURED = 1500**2


class Overlay:
    """Draws the `ticked` layers, one short step at a time."""

    reticked = Signal()

    def __init__(self, model: LiveModel[Shown]) -> None:
        self._model, self._layers = model, model.layers
        self._mapper, self._drawer = model.new_follower(bar=True), model.new_follower()
        self.ticked = {"first", "overlaps", "region"}
        # What the slow layers were last drawn from, by role.
        self._drawn: dict[str, object] = {}
        model.changed.connect(self._show)

    def tick(self, role: str, on: bool) -> None:
        """Show a layer, or take it away."""
        self.ticked = self.ticked | {role} if on else self.ticked - {role}
        if not on:
            self._layers.remove(role)
        self.reticked.emit()
        self._mapper.cancel()
        self._show()

    def untick(self, roles: set[str]) -> None:
        """Draw no more of the layers that the user has removed."""
        self.ticked -= roles
        self.reticked.emit()

    def _show(self) -> None:
        if (shown := self._model.shown) is None:
            self._layers.outdate()
            self._drawn = {}
        else:
            self._drawer.step_through(self._steps(shown))

    def _steps(self, shown: Shown) -> Iterator[None]:
        for role in _ROLES:
            if role in self.ticked:
                yield
                if role == "overlaps":
                    table = shown.result.overlaps
                    options = _described(shown, f"pairs · {_both(shown)}") | {
                        "style": _OVERLAPS,
                        "features": table,
                    }
                    yield from self._layers.show_points(role, _places(shown, table), **options)
                elif role == "region":
                    self._draw_region(shown)
                elif role == "moran":
                    self._draw_moran(shown)
                else:
                    yield from self._draw_groups(shown, role)
        self._layers.raise_above(shown.pair.grid)

    def _draw_groups(self, shown: Shown, role: str) -> Iterator[None]:
        side, colours = shown.result.sides[role], _colormap(GROUPS)
        options = _described(shown, f"associated or lone · {side.name}")
        if side.groups is None:
            style = {"size": 6, "face_color": "transparent", "border_width": 0.25}
            options["style"] = style | {"symbol": "disc" if role == "first" else "square"}
            if side.count:
                groups = np.where(side.associated, ASSOCIATED, LONE)
                options["border_color"] = np.asarray(colours.colors[groups])
            yield from self._layers.show_points(role, _places(shown, side.table), **options)
        else:
            groups = side.groups.copy() if role == "first" else _rims(side.groups)
            options["style"] = {"colormap": colours, "opacity": 0.6 if role == "first" else 1}
            self._layers.show(role, Labels, shown.place.array(groups), **options)

    def _draw_region(self, shown: Shown) -> None:
        region, new = shown.result.region, self._layers.get("region") is None
        if new or self._drawn.get("region") is not region:
            self._drawn["region"] = region
            contoured = np.prod(region.shape[-2:]) <= _MOST_CONTOURED
            layer = self._layers.show(
                "region",
                Labels,
                shown.place.array(region.astype(np.uint8)),
                style={"colormap": _colormap({1: ("", "white")})},
                **_described(shown, "region for chance"),
            )
            if new or self._drawn.get("contoured") != contoured:
                self._drawn["contoured"] = contoured
                layer.contour, layer.opacity = (2, 0.6) if contoured else (0, 0.1)

    def _draw_moran(self, shown: Shown) -> None:
        result = shown.result
        found = [side.result and side.result.settings for side in (result.first, result.second)]
        inputs = Same(result.region), shown.pair, found, result.correction.key

        def done(classes: Array) -> None:
            self._drawn["moran"] = inputs
            options = _described(shown, f"bivariate Moran · {_both(shown)}")
            options["style"] = {"colormap": _colormap(CLASSES), "opacity": 0.7}
            self._layers.show("moran", Labels, shown.place.array(classes), **options)

        if self._layers.get("moran") is None or self._drawn.get("moran") != inputs:
            self._drawn.pop("moran", None)
            self._layers.hide("moran")
            self._mapper.submit(partial(shown.pair.bivariate_classes, result), done)


def _described(shown: Shown, name: str) -> dict[str, Any]:
    result = shown.result
    return {"name": name, "place": shown.place, "result": result, "settings": result.settings}


def _both(shown: Shown) -> str:
    return f"{shown.result.first.name} and {shown.result.second.name}"


def _places(shown: Shown, table: pd.DataFrame) -> Array:
    return shown.place.points(table[shown.result.first.channel.axes].to_numpy(float))


def _rims(groups: Array) -> Array:
    """Keep the pixels at the objects' edges, several times faster than napari's contours."""
    rims, middle = groups.copy(), groups[..., 1:-1, 1:-1]
    inner = (middle == groups[..., :-2, 1:-1]) & (middle == groups[..., 2:, 1:-1])
    inner &= (middle == groups[..., 1:-1, :-2]) & (middle == groups[..., 1:-1, 2:])
    rims[..., 1:-1, 1:-1] *= ~inner
    return rims


def _colormap(colours: dict[int, tuple[str, str]]) -> CyclicLabelColormap:
    """Colour small numbers. napari compiles for seconds before it shows a direct colormap."""
    listed = [colours[n][1] if n in colours else "transparent" for n in range(max(colours) + 2)]
    return CyclicLabelColormap(colors=listed)
