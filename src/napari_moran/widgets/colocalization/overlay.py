"""The layers of a colocalization, and the tab that ticks them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtWidgets import QCheckBox

from napari_moran.backend.colocalization.side import ASSOCIATED, LONE
from napari_moran.backend.image import Array
from napari_moran.backend.moran.significance import HIGH_HIGH, HIGH_LOW, LOW_HIGH
from napari_moran.widgets.shared.dock import Dock
from napari_moran.widgets.shared.layers import ResultLayers
from napari_moran.widgets.shared.style import column, legend, tooltip

if TYPE_CHECKING:
    from napari_moran.widgets.colocalization.views import Shown

# The colours of the paper's Figure 5.
GROUPS = {ASSOCIATED: ("associated", "#00e5ff"), LONE: ("lone", "#ffe100")}
_CLASSES = {
    HIGH_HIGH: ("both bright", "#e41a1c"),
    HIGH_LOW: ("first only", "#fbb4ae"),
    LOW_HIGH: ("second only", "#a6cee3"),
}
# By role: the text of its box, its help, and whether it is shown at first.
_LAYERS = {
    "first": ("First channel's objects", "Associated in cyan, lone in yellow.", True),
    "second": ("Second channel's objects", "The same, as outlines.", False),
    "overlaps": ("Overlaps", "A point where each pair of partners meets.", True),
    "region": ("Region", "Where objects are counted, and moved for chance.", True),
    "moran": (
        "Bivariate Moran map",
        "The first channel's pixels against the second's neighbourhoods.",
        False,
    ),
}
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
    """Draws the ticked layers one short step at a time; `page` holds the ticks."""

    def __init__(self, dock: Dock, layers: ResultLayers) -> None:
        self._layers, self._mapper, self._drawer = layers, dock.new_runner(), dock.new_runner()
        self._shown: Shown | None = None
        # What the slow layers were last drawn from, by role.
        self._drawn: dict[str, Any] = {}
        self.toggles: dict[str, QCheckBox] = {}
        for role, (text, help, on) in _LAYERS.items():
            toggle = self.toggles[role] = QCheckBox(text)
            toggle.setObjectName(f"show_{role}")
            toggle.setToolTip(tooltip(help))
            toggle.setChecked(on)
            toggle.toggled.connect(dock.guarded(partial(self._toggled, role)))
        self.page = column(*self.toggles.values(), legend(dict(_CLASSES.values())))
        self.page.layout().addStretch()

    def show(self, shown: Shown | None) -> None:
        """Draw a result, or with None hide the last one."""
        self._shown = shown
        self._mapper.cancel()
        self._drawer.cancel()
        if shown is None:
            self._layers.outdate()
            self._drawn = {}
        else:
            self._drawer.step_through(self._steps(shown))

    def _toggled(self, role: str) -> None:
        if not self.toggles[role].isChecked():
            self._layers.remove(role)
        self.show(self._shown)

    def _steps(self, shown: Shown) -> Iterator[None]:
        for role, toggle in self.toggles.items():
            if toggle.isChecked():
                yield
                if role == "overlaps":
                    table = shown.result.overlaps
                    options = _described(shown, role) | {"style": _OVERLAPS, "features": table}
                    yield from self._layers.show_points(role, _places(shown, table), **options)
                elif role == "region":
                    self._draw_region(shown)
                elif role == "moran":
                    self._draw_moran(shown)
                else:
                    yield from self._draw_groups(shown, role)
        self._layers.raise_above(shown.pair.grid)

    def _draw_groups(self, shown: Shown, role: str) -> Iterator[None]:
        side, colours = getattr(shown.result, role), _colormap(GROUPS)
        channel = shown.pair.channels[role == "second"]
        options = _described(shown, f"associated or lone · {channel.name}")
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
        inputs = shown.pair, found, result.correction.key

        def done(classes: Array) -> None:
            self._drawn["moran"] = result.region, inputs
            options = _described(shown, "bivariate Moran")
            options["style"] = {"colormap": _colormap(_CLASSES), "opacity": 0.7}
            self._layers.show("moran", Labels, shown.place.array(classes), **options)

        region, before = self._drawn.get("moran", (None, None))
        if self._layers.get("moran") is None or region is not result.region or before != inputs:
            self._drawn.pop("moran", None)
            self._layers.hide("moran")
            self._mapper.submit(partial(shown.pair.bivariate_classes, result), done)


def _described(shown: Shown, name: str) -> dict[str, Any]:
    result = shown.result
    return {"name": name, "place": shown.place, "result": result, "settings": result.settings}


def _places(shown: Shown, table: Any) -> Array:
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
