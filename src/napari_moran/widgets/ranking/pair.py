"""A match beside the query: the two cells on the canvas, and their distributions in the dock."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.similarity.differences import largest_difference, overlays
from napari_moran.backend.similarity.entries import picture
from napari_moran.io.figures.charts import BLUE, ORANGE
from napari_moran.io.figures.ranking import overlay_chart
from napari_moran.widgets.model.layers import own_labels
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.plot import Plot
from napari_moran.widgets.shared.style import lay_out, legend, row, text_label

# Between the two, and before them, as shares of the query's width.
_GAP, _CLEARANCE = 0.04, 0.5
_KEY = {"query, on the left": BLUE, "match, on the right": ORANGE}


@dataclass(frozen=True, eq=False)
class _Side:
    name: str
    image: Image
    labels: Array
    limits: tuple[float, float]


class PairView(QWidget):
    """The pair lies to the right of the user's own layers, which stay as they are."""

    def __init__(self, model: RankingModel) -> None:
        super().__init__()
        self._model, self._runner, self.layers = model, model.new_follower(), model.layers
        # The two on screen, so that the query is not read again for each match.
        self._sides: dict[Hashable, _Side] = {}
        self.line, self.feature = text_label(), Choice("feature")
        self.plot = Plot(model, height=120, key=False)
        controls = row(
            self.feature, button(model, "Use as query", "Rank against this match.", self._swap)
        )
        controls.layout().setStretch(0, 1)
        lay_out(QVBoxLayout(self), self.line, controls, self.plot, legend(_KEY))
        self.feature.currentIndexChanged.connect(self._draw)
        model.paired.connect(self._show_pair)
        self.hide()

    def _show_pair(self) -> None:
        """Overlay the distributions at once, and open the images in the background."""
        ranked, query, match = self._model.shown, self._model.query, self._model.match
        if ranked is None or query is None or match is None:
            self._runner.cancel()
            self.layers.outdate()
            self.hide()
            return
        settings = ranked.similarity.settings
        entries = [ranked.similarity.entries[at] for at in (query, match)]
        features = overlays(entries[0], entries[1], settings)
        self.line.setText(largest_difference(features))
        by_difference = sorted(features, key=lambda each: each.score)
        self.feature.offer({each: f"{each.name}: {each.score:.3f}" for each in by_difference})
        self._draw()
        self.show()
        known = self._sides

        def work(progress: Progress) -> list[tuple[Hashable, _Side]]:
            sides: list[tuple[Hashable, _Side]] = []
            for entry in entries:
                source, settings = ranked.sources[entry.field], ranked.settings[entry.field]
                key = source.version, source.edits, entry.name, settings
                side = known.get(key)
                if side is None:
                    whole, used, cells = ranked.read[entry.field]()
                    own = {name: getattr(used, name) for name in ("channel", "cells_from", "axes")}
                    settings = settings.replace(**own)
                    image, labels = picture(whole, entry, settings, progress, source.edits, cells)
                    side = _Side(entry.name, image, own_labels(labels), _limits(image.data))
                sides.append((key, side))
            return sides

        self._runner.submit(work, lambda sides: self._runner.step_through(self._place(sides)))

    def _swap(self) -> None:
        model = self._model
        if model.result is not None and model.match is not None:
            model.open_pair(model.result.scored(model.result.names[model.match]), model.query)

    def _draw(self) -> None:
        overlay = self.feature.value
        self.plot.show_chart(overlay and overlay_chart(overlay))

    def _place(self, keyed: list[tuple[Hashable, _Side]]) -> Iterator[None]:
        self._sides, sides = dict(keyed), [side for _, side in keyed]
        viewer = self._model.viewer
        physical = all("X" in side.image.spacing_um for side in sides)
        steps = [[side.image.spacing_um[a] if physical else 1.0 for a in "YX"] for side in sides]
        sizes = np.array([side.labels.shape for side in sides]) * steps
        gap, ours = _GAP * sizes[0, 1], set(self.layers)
        ends = [layer.extent.world[1, -1] for layer in viewer.layers if layer not in ours]
        clearance = _CLEARANCE * sizes[0, 1]
        left = np.nanmax([-clearance, *ends]) + clearance
        starts = left, left + sizes[0, 1] + gap
        for role, side, step, start in zip(("query", "match"), sides, steps, starts, strict=True):
            units = ("µm" if physical else "pixel",) * 2
            place = Placement({"scale": step, "translate": [0, start], "units": units}, "YX", "YX")
            yield from self._show_side(role, side, place)
        height, width = sizes[:, 0].max(), sizes[:, 1].sum() + gap
        viewer.scene.camera.center = height / 2, left + width / 2
        viewer.scene.camera.zoom = 0.95 * min(np.array(viewer.canvas.size) / (height, width))

    def _show_side(self, role: str, side: _Side, place: Placement) -> Iterator[None]:
        name = f"{role} · {side.name}"
        layer = self.layers.show(role, ImageLayer, side.image.data, name=name, place=place)
        layer.reset_contrast_limits_range()
        layer.contrast_limits = side.limits
        yield
        clusters = f"{role} clusters"
        style = {"opacity": 0.5}
        self.layers.show(
            clusters, Labels, side.labels.copy(), name=clusters, place=place, style=style
        )
        yield


def _limits(pixels: Array) -> tuple[float, float]:
    low, high = map(float, np.percentile(pixels[np.isfinite(pixels)], (1, 99.9)))
    return low, high if high > low else low + 1
