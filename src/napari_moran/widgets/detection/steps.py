"""The tab that steps through the published method, from 1a to 4d."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider

from napari_moran.backend.clusters.published.steps import FIRST_NUMBERED, STEP_NAMES
from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.io.figures.charts import write_charts
from napari_moran.io.figures.clusters import level_chart
from napari_moran.io.wording import counted
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import ResultLayers, own_labels
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.request import Shown
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.exports import export
from napari_moran.widgets.shared.style import row, tamed, text_label
from napari_moran.widgets.shared.tabs import Tab

_STEPS = list(STEP_NAMES)
_EDGES = ("2b", "3a")


class StepsTab(Tab[FinderModel]):
    """While it is open, the step's image lies on top of the other layers."""

    title = "Steps"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self.layers, self._runner = ResultLayers(model), model.new_follower()
        self.slider = tamed(QSlider(Qt.Orientation.Horizontal))
        self.slider.setObjectName("step")
        self.slider.setRange(0, len(_STEPS) - 1)
        self.slider.setPageStep(1)
        back = button(model, "Back", "The step before.", lambda: self._move(-1))
        on = button(model, "Next", "The step after.", lambda: self._move(1))
        self.line, self.plot = text_label(), Plot(model, height=150)
        self.add(row(back, self.slider, on), self.line, self.plot, grows=self.plot)
        self.slider.valueChanged.connect(self.redraw)

    def applies(self) -> bool:
        return self.model.shown is not None and bool(self.model.result.steps)

    def exports(self) -> dict[str, Call]:
        return {
            "Published thresholds…": lambda: export(self.model, "thresholds.pdf", _write_levels)
        }

    def leave(self) -> None:
        self._runner.cancel()
        self.layers.outdate()

    def _move(self, by: int) -> None:
        self.slider.setValue(self.slider.value() + by)

    def draw(self) -> None:
        shown = self.model.shown
        assert shown is not None
        step = _STEPS[self.slider.value()]
        self._runner.submit(
            lambda _: _picture(shown.result, step),
            lambda picture: self._runner.step_through(self._draw(shown, step, *picture)),
        )

    def _draw(
        self, shown: Shown, step: str, line: str, pixels: Array, labels: Array
    ) -> Iterator[None]:
        result, place = shown.result, shown.place
        source, frame = shown.request.source.layer, result.published.frame
        if len(result.levels) > 1:
            fixed = dict(zip(result.axes, frame.index, strict=False))
            place = Placement.on(source, "YX", axes=shown.request.source.axes, fixed=fixed)
            line += f", in the middle plane ({', '.join(map(str, frame.index))})"
        self.line.setText(line)
        self.plot.show_chart(level_chart(result.published, "4d" if step == "4d" else "1a"))
        limits = (frame.limits[0], frame.limits[1] + 1) if source.rgb else source.contrast_limits
        contents: list[tuple[str, Any, Array, dict[str, Any]]] = [
            ("step image", Image, pixels, {"contrast_limits": limits}),
            ("step", Labels, labels, {}),
        ]
        for role, kind, data, style in contents:
            yield
            name = f"{role} · {shown.name}"
            self.layers.show(role, kind, place.array(data), name=name, place=place, **style)
        for layer in (source, *self.model.layers):
            self.layers.raise_above(layer)


def _picture(result: Clusters, step: str) -> tuple[str, Array, Array]:
    """Return a step's count in words, the pixels that it keeps, and its edges or pieces."""
    assert result.published is not None
    frame, marks = result.published.frame, result.steps[step]
    count = counted(result.published.count_after(step), "edge" if step in _EDGES else "piece")
    line = f"{step}  {STEP_NAMES[step]}: {count.lower()}, {np.count_nonzero(marks):,}\xa0px"
    kept = result.steps["1b"] if step in _EDGES else marks > 0
    pixels = np.where(kept, frame.pixels, frame.limits[0]).astype(np.float32)
    drawn = marks if step in _EDGES or step >= FIRST_NUMBERED else np.zeros_like(marks)
    return line, pixels, own_labels(drawn)


def _write_levels(path: Path, result: Clusters) -> None:
    if result.published is None:
        raise InputError("Only the published method has these thresholds; choose As published.")
    write_charts(path, [level_chart(result.published, step) for step in ("1a", "4d")], columns=2)
