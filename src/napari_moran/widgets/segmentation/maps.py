"""The paper's statistic on request: the class map, the I and p images, the scatterplot."""

import math
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_moran.backend.engine import method as engine
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.moran import significance as classes
from napari_moran.backend.moran.local import LocalMoran, local_moran
from napari_moran.backend.progress import Progress
from napari_moran.backend.stages import Stages
from napari_moran.io.figures.charts import write_charts
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.object_views import LayerOption
from napari_moran.widgets.model.request import Shown
from napari_moran.widgets.segmentation.scatter import brushed_pixels, scatterplot
from napari_moran.widgets.shared.actions import FIGURES, ask_to_save
from napari_moran.widgets.shared.style import MUTED, text_label
from napari_moran.widgets.shared.tabs import Tab

_CLASSES = {
    classes.HIGH_HIGH: ("bright among bright", "#e41a1c"),
    classes.LOW_LOW: ("dark among dark", "#2f6fde"),
    classes.LOW_HIGH: ("dark among bright", "#a6cee3"),
    classes.HIGH_LOW: ("bright among dark", "#fbb4ae"),
    classes.NOISE: ("not significant", "#808080"),
}
_MAPS = {
    "classes": ("Class map", "The paper's map of significant pixels."),
    "local_i": (
        "Local Moran's I",
        "Each pixel times its neighbours' lag, as the method tested it.",
    ),
    "p": ("p values", "The chance of so high a lag in noise, as −log₁₀."),
}
# Brushed pixels would be lost among these.
_OVER_BRUSH = ("labels", "centres", "outlines")
_LEAST_P = 1e-30
_HINT = "Drag a box to see those pixels in the image."


class ScatterplotTab(Tab[FinderModel]):
    """It and the maps follow the result on a thread of their own, so the objects never wait."""

    title = "Plot"

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        self._runner, self._brusher = model.new_follower(), model.new_follower()
        self._stages = Stages()
        self._plotted: tuple[Shown, LocalMoran] | None = None
        self._hint = text_label(_HINT, MUTED)
        for role, (text, help) in _MAPS.items():
            model.views.options[role] = LayerOption(text, help, live=True)
        model.views.options["classes"].key = dict(_CLASSES.values())
        model.changed.connect(self._result_changed)
        model.rested.connect(self.draw)

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        self.plot = Plot(self.model, brush=True, height=230)
        self.add(self.plot, self._hint, grows=self.plot)
        self.plot.brushed.connect(self._brush)
        self.plot.clicked.connect(self.leave)

    def exports(self) -> dict[str, Call]:
        return {"Scatterplot…": self._export}

    def _result_changed(self) -> None:
        self._plotted = None
        self._hint.setText(_HINT)
        if self.model.shown is None:
            self._stages = Stages()
        elif not self.in_front:
            self.draw()

    def draw(self) -> None:
        shown, stages = self.model.shown, self._stages
        roles = [role for role in _MAPS if self.model.views.due(role)]
        plotting = self.in_front and self._plotted is None
        if shown is None or not (roles or plotting):
            return

        refined = shown.settings.method != "published"

        def work(progress: Progress) -> tuple[Any, ...]:
            kept = stages.within("source", shown.request.source)
            papers = [role for role in roles if role == "classes" or not refined]
            moran = _statistic(shown, progress, kept) if papers or plotting else None
            maps = _as_tested(shown, progress, kept) if len(papers) < len(roles) else {}
            maps |= {role: getattr(moran, role).copy() for role in papers}
            if "p" in maps:
                maps["p"] = -np.log10(np.maximum(maps["p"], _LEAST_P))
            top = np.nanpercentile(maps["local_i"].flat[::7], 99.5) if "local_i" in maps else 1
            return (
                moran,
                {role: maps[role] for role in roles},
                top,
                moran and plotting and scatterplot(moran),
            )

        def done(outcome: tuple[Any, ...]) -> None:
            moran, maps, top, chart = outcome
            for role, values in maps.items():
                if self.model.views.due(role):
                    self._draw(role, shown.place.array(values), top)
            if chart:
                self._plotted = shown, moran
                self.plot.show_chart(chart)

        self._runner.submit(work, done)

    def _draw(self, role: str, values: Any, top: float) -> None:
        draw = self.model.views.draw
        style: dict[str, Any]
        if role == "classes":
            # An Image layer, since Labels leave class 0 clear.
            colours = [_CLASSES[number][1] for number in sorted(_CLASSES)]
            steps = {"colors": colours, "name": "Moran classes", "interpolation": "zero"}
            style = {"colormap": steps, "contrast_limits": (-0.5, len(colours) - 0.5)}
            draw(role, Image, values, style=style | {"opacity": 0.6, "rgb": False})
        elif role == "p":
            style = {"colormap": "hot", "opacity": 0.7, "rgb": False}
            # What just passes the test lies in the middle of the colours.
            used = self.model.result.settings
            least = used.alpha if used.method == "published" else NormalDist().cdf(-used.threshold)
            limits = (0.0, -2 * math.log10(max(least, _LEAST_P)))
            draw(role, Image, values, name="−log₁₀ p", style=style, contrast_limits=limits)
        else:
            limits = (0, top if top > 0 else 1)
            style = {"colormap": "inferno", "opacity": 0.7, "rgb": False}
            draw(role, Image, values, name="local I", style=style, contrast_limits=limits)

    def _brush(self, *box: float) -> None:
        if self._plotted is None:
            return
        shown, moran = self._plotted

        def done(mask: Any) -> None:
            colours = CyclicLabelColormap(colors=["transparent", "magenta"])
            style = {"colormap": colours, "opacity": 0.9}
            self.model.views.draw("brushed", Labels, shown.place.array(mask), style=style)
            for role in _OVER_BRUSH:
                self.model.layers.hide(role)
            self._hint.setText(f"{np.count_nonzero(mask):,} pixels. Click the plot to clear.")

        self._brusher.submit(lambda _: brushed_pixels(moran, box), done)

    def leave(self) -> None:
        if self._plotted is None:
            self.plot.show_chart(None)
        self.plot.clear_brush()
        self._brusher.cancel()
        self.model.layers.remove("brushed")
        for role in _OVER_BRUSH:
            self.model.layers.unhide(role, self.model.result)
        self._hint.setText(_HINT)

    def _export(self) -> None:
        shown = self.model.shown
        if shown is None:
            raise InputError("There is nothing to export yet; open an image first.")
        name = f"{shown.name}.scatterplot.pdf"
        if path := ask_to_save(self.model, "Export scatterplot", name, FIGURES):
            self.model.save(path, lambda progress: _write(path, shown, progress))


def _statistic(shown: Shown, progress: Progress, stages: Stages) -> LocalMoran:
    """Return the paper's statistic, at the whole order nearest to the one used."""
    used = shown.result.settings

    def at_order_used(
        image: Any, *, settings: object, cells: object = None, **options: Any
    ) -> LocalMoran:
        return local_moran(image, round(used.order), settings=used.replace(order=None), **options)

    moran: LocalMoran = shown.request.run(at_order_used, progress, stages)
    return moran


def _as_tested(shown: Shown, progress: Progress, stages: Stages) -> dict[str, Array]:
    """Return the I and p by which the refined method decided."""
    search = shown.search(progress, stages)
    frames: list[tuple[Array, Array]] = []
    for index in search.stack.indices:
        progress(len(frames), len(search.stack.indices))
        cells = search.cells(frame := search.frame(index))
        frames.append(
            engine.maps(
                frame, search.settings, search.stages, cells.compartments if cells else None
            )
        )
    local_i, p = (np.reshape(each, search.stack.shape) for each in zip(*frames, strict=True))
    return {"local_i": local_i, "p": p}


def _write(path: Path, shown: Shown, progress: Progress) -> None:
    write_charts(path, [scatterplot(_statistic(shown, progress, Stages()))])
