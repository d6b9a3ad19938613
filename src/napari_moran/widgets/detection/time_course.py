"""The tab that follows a movie's clusters frame by frame."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_moran.backend.progress import Progress
from napari_moran.io.figures.clusters import time_course_charts, write_time_course_figure
from napari_moran.io.tables import write_table
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.request import Request, Shown
from napari_moran.widgets.shared.actions import FIGURES, TABLES, menu_button, save_as
from napari_moran.widgets.shared.style import tooltip
from napari_moran.widgets.shared.tabs import Tab


class TimeTab(Tab[FinderModel]):
    """Opening it analyses every frame; clicking a plot goes to that frame."""

    title, slow = "Time", True

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self._runner = model.new_runner(bar=True)
        self._asked: Any = None
        self.course: pd.DataFrame | None = None
        self.plots = [Plot(model, height=140) for _ in range(2)]
        for plot in self.plots:
            plot.setToolTip(tooltip("Every frame on its own. Click to see that frame's clusters."))
            plot.clicked.connect(lambda t, _: model.guarded(partial(self._go_to, round(t)))())
            self.add(plot, grows=plot)
        entries = {
            "Table…": partial(self._export, "csv", TABLES, write_table),
            "Figure…": partial(self._export, "pdf", FIGURES, write_time_course_figure),
        }
        self._save = menu_button(model, "Export time course", "Save what is plotted.", entries)
        self.add(self._save)
        model.changed.connect(self._outdate)
        model.subscriptions.listen(model.viewer.dims.events.point, lambda _: model.soon(self._mark))

    def applies(self) -> bool:
        return self._question() is not None

    def _question(self) -> Any:
        """Return all that the course depends on, which the frame in view is not part of."""
        shown = self.model.shown
        if shown is None or shown.request.source.image.sizes.get("T", 1) < 2:
            return None
        return (
            shown.request.source,
            self._by_frame(shown).settings.without("average"),
            shown.request.calibration,
            shown.request.edits,
        )

    def _by_frame(self, shown: Shown) -> Request:
        asked = shown.request
        volume = asked.source.image.sizes.get("Z", 1) > 1
        mode = asked.settings.stack if volume else "each"
        mode = {"auto": "3d", "plane": "each"}.get(mode, mode)
        return asked.otherwise(stack=mode, t=0, z=0)

    def _outdate(self) -> None:
        if self._question() != self._asked:
            self._asked = None
            self._runner.cancel()
            self._show(None)

    def draw(self) -> None:
        shown, analysis = self.model.shown, self.model.analysis
        if shown is None or self.course is not None or self._runner.busy:
            return
        request, self._asked = self._by_frame(shown), self._question()
        self._show(None)

        def work(progress: Progress) -> pd.DataFrame:
            whole = "T" in shown.result.axes
            return (shown.result if whole else request.run_whole(analysis, progress)).time_course

        self._runner.submit(work, self._show)

    def _show(self, course: pd.DataFrame | None) -> None:
        if course is not None or self.course is not None:
            charts: list[Any] = [None, None] if course is None else time_course_charts(course)
            for plot, chart in zip(self.plots, charts, strict=True):
                plot.show_chart(chart)
        self.course = course
        self._save.setEnabled(course is not None)
        self._mark()

    def _mark(self) -> None:
        if self.course is not None and self.model.source is not None:
            t = self.model.source.position(self.model.viewer).get("T", 0)
            for plot in self.plots:
                series: Any = plot.chart and plot.chart.marks[0]
                plot.ring(t, np.interp(t, series.x, series.y))

    def _go_to(self, t: int) -> None:
        if (shown := self.model.shown) is None or self.course is None:
            return
        t = int(np.clip(t, 0, self.course["t"].max()))
        shown.request.source.go_to(self.model.viewer, {"T": t})
        if shown.request.plan.projected == "T":
            self.model.apply(self._by_frame(shown).settings)

    def _export(self, ending: str, kinds: str, write: Callable[[Path, pd.DataFrame], None]) -> None:
        shown, course = self.model.shown, self.course
        if shown is not None and course is not None:
            name = f"{shown.name}.time.{ending}"
            save_as(self.model, "the time course", name, kinds, lambda path: write(path, course))
