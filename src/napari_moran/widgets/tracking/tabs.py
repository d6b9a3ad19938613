"""The tabs of the Cluster Tracking dock."""

from functools import cached_property

import numpy as np
import pandas as pd

from napari_moran.backend.tracking.diffusion import CLASSES, LEAST_FOR_CLASS
from napari_moran.io.edits import load_edits
from napari_moran.io.figures import tracking as charts
from napari_moran.io.figures.charts import Chart
from napari_moran.io.tracks import unit_of
from napari_moran.io.wording import counted, rounded
from napari_moran.widgets.shared.actions import ask_to_open, button, menu_button
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.plot import Plot
from napari_moran.widgets.shared.style import MUTED, row, text_label
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab
from napari_moran.widgets.shared.unsaved import KINDS, guard_corrections, save_corrections
from napari_moran.widgets.tracking.close_ups import CloseUps, Strip, close_ups
from napari_moran.widgets.tracking.model import TrackingModel

_WITH_UNITS = {
    "diffusion": "D",
    "lifetime": "Lifetime",
    "median_lifetime": "Median lifetime",
    "displacement": "Displacement",
    "velocity": "Velocity",
    "followed": "Followed",
    "appearances": "Appearances",
}


class TracksTab(Tab[TrackingModel]):
    """A row for each track, and the chosen one's close-ups, trace and MSD."""

    title = "Tracks"

    def build(self) -> None:
        model = self.model
        self.table, self.strip = Table(), Strip()
        self.table.setMinimumHeight(90)
        self._hint = text_label("Choose a track here, or click one of its spots.", MUTED)
        self._cut = button(model, "Cut", "Start a new track at the frame in view.", model.cut)
        self._join = button(model, "Join", "Then choose the other track.", model.start_join)
        self._join.setCheckable(True)
        self._undo = button(model, "Undo", "Take back the last cut or join.", model.undo)
        self._plots, self._reader = row(), model.new_follower()
        entries = {"Save…": self._save, "Load…": self._load, "Clear": lambda: model.become(())}
        self._files = menu_button(model, "Corrections", "Keep them for another day.", entries)
        edits = row(self._cut, self._join, self._undo, self._files)
        guard_corrections(model.viewer)
        self.add(self.table, self._hint, self.strip, self._plots, edits, grows=self.table)
        self.table.chosen.connect(self._row_chosen)
        self.strip.clicked.connect(model.go_to)
        model.chose.connect(lambda: model.soon(self._show_chosen))

    # The plots are made when a track is first chosen, so that the dock opens quickly.
    @cached_property
    def trace(self) -> Plot:
        """The chosen track's intensity."""
        self._plots.layout().insertWidget(0, plot := Plot(self.model, height=125))
        plot.clicked.connect(self._time_clicked)
        return plot

    @cached_property
    def msd(self) -> Plot:
        """Its mean squared displacement."""
        self._plots.layout().addWidget(plot := Plot(self.model, height=125))
        return plot

    def draw(self) -> None:
        assert self.model.shown is not None
        self.table.show_table(_titled(self.model.shown.result.tracks))
        self._show_chosen()

    def leave(self) -> None:
        self.table.show_table(None)
        self._show_chosen()

    def _save(self) -> None:
        model = self.model
        if path := save_corrections(model, model.layer, model.corrections):
            model.mention(f"Saved {path.name}.")

    def _load(self) -> None:
        if path := ask_to_open(self.model, "Load corrections", KINDS):
            self.model.become(self.model.corrections.add_saved(load_edits(path)))

    def _row_chosen(self, at: int) -> None:
        if (shown := self.model.shown) is not None:
            self.model.guarded(lambda: self.model.choose(int(shown.result.tracks["track"][at])))()

    def _time_clicked(self, time: float, _: float) -> None:
        if (shown := self.model.shown) is not None:
            frames, times = shown.result.recording.frames, shown.result.recording.times_s
            self.model.go_to(time if times is None else float(np.interp(time, times, frames)))

    def _show_chosen(self) -> None:
        shown, track = self.model.shown, self.model.chosen
        some = shown is not None and track is not None and self.table.model().rowCount() > 0
        self._hint.setVisible(not some)
        self._plots.setVisible(some)
        self._cut.setEnabled(some)
        self._join.setEnabled(some)
        self._join.setChecked(self.model.joining)
        self._undo.setEnabled(bool(self.model.corrections.edits))
        self._files.setEnabled(shown is not None)
        if shown is None or track is None or not some:
            self._reader.cancel()
            self.table.choose(None)
            self.strip.show_close_ups([])
            return
        result = shown.result
        self.table.choose(int(np.searchsorted(result.tracks["track"], track)))
        _show(self.trace, charts.trace_chart(result, track))
        _show(self.msd, charts.msd_chart(result, track))
        self._reader.submit(lambda _: close_ups(result, track), self._show_close_ups)

    def _show_close_ups(self, shown: CloseUps) -> None:
        self.strip.show_close_ups(shown)
        self.rows.activate()  # the table has less room now, and the chosen row must stay in view
        self.table.scrollTo(self.table.currentIndex())
        if self.in_front:
            self.model.soon(self.scroll_into_view)


class _ChartsTab(Tab[TrackingModel]):
    """Two charts of the whole movie, under a few words."""

    keyed = True

    def build(self) -> None:
        model = self.model
        self.words = text_label()
        self.plots = Plot(model, height=170, key=self.keyed), Plot(model, height=120)
        self.add(self.words, *self.plots, grows=self.plots[0])
        self.rows.addStretch()

    def show_all(self, words: str, *drawn: Chart) -> None:
        """Replace the words and the charts."""
        self.words.setText(words)
        for plot, chart in zip(self.plots, drawn, strict=True):
            _show(plot, chart)

    def leave(self) -> None:
        self.show_all("", Chart(()), Chart(()))


class MotionTab(_ChartsTab):
    """The classes, the diffusion coefficients and the drift."""

    title = "Motion"

    def draw(self) -> None:
        assert self.model.shown is not None
        result = self.model.shown.result
        figures, long = result.summary.iloc[0], (result.tracks["frames"] >= LEAST_FOR_CLASS).sum()
        shares = ", ".join(f"{figures[f'{kind}_share']:.0%} {kind}" for kind in CLASSES)
        words = f"{counted(long, 'track')} of {LEAST_FOR_CLASS} frames or more"
        words += f": {shares}. " if long else ". "
        words += f"Merges: {figures['merges']:,.0f}, splits: {figures['splits']:,.0f}."
        self.show_all(words, charts.diffusion_chart(result), charts.drift_chart(result))


class LifetimesTab(_ChartsTab):
    """Survival beside bleaching, and the appearances."""

    title = "Lifetimes"

    def draw(self) -> None:
        assert self.model.shown is not None
        result = self.model.shown.result
        figures, words = result.summary.iloc[0], []
        for quantity, phrase in (
            ("appearances", "Appearances:"),
            ("bleaching_half_life", "Bleaching halves the light in"),
        ):
            column, unit = unit_of(result.summary, quantity)
            if np.isfinite(figures[column]):
                words.append(f"{phrase} {rounded(figures[column], 2)} {unit}.")
        drawn = charts.survival_chart(result), charts.bleaching_chart(result)
        self.show_all(" ".join(words), *drawn)


class IntensityTab(_ChartsTab):
    """The mean traces by lifetime, and the bleaching steps."""

    title = "Intensity"
    keyed = False  # a cohort's lifetime shows on the axis

    def build(self) -> None:
        super().build()
        self._channel = Choice("trace_channel")
        self.rows.insertWidget(0, self._channel)
        self._channel.currentIndexChanged.connect(self.redraw)

    def applies(self) -> bool:
        return self.model.shown is None or "intensity" in self.model.shown.result.traces

    def draw(self) -> None:
        assert self.model.shown is not None
        result = self.model.shown.result
        names = [name for name in result.traces if name.startswith("intensity")]
        self._channel.offer({n: n.partition("_")[2] or "The tracked channel" for n in names})
        self._channel.setVisible(len(names) > 1)
        whole = result.cohorts.groupby("shortest_frames")["tracks"].first().sum()
        bleached = result.step_counts["tracks"].sum()
        words = (
            f"Mean traces of the {counted(whole, 'track')} seen from start to end. "
            if whole
            else "Mean traces need tracks that are seen from start to end. "
        ) + (
            f"Steps of the {counted(bleached, 'immobile track')} that went dark."
            if bleached
            else "Bleaching steps need immobile tracks that go dark."
        )
        drawn = charts.cohort_chart(result, self._channel.value), charts.step_chart(result)
        self.show_all(words, *drawn)


class CellsTab(Tab[TrackingModel]):
    """The main results of each cell."""

    title = "Cells"

    def build(self) -> None:
        self.table = Table()
        self.add(self.table)

    def applies(self) -> bool:
        shown = self.model.shown
        return shown is not None and bool(shown.result.tracks.get("cell", np.zeros(0)).any())

    def draw(self) -> None:
        assert self.model.shown is not None
        self.table.show_table(_titled(self.model.shown.result.by_cell))


def _show(plot: Plot, chart: Chart) -> None:
    plot.show_chart(chart)
    plot.setVisible(bool(chart.marks))


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    """Keep one unit of each quantity, the physical one if it is known, and name it in words."""
    for quantity, title in _WITH_UNITS.items():
        if units := [name for name in table if name.startswith(f"{quantity}_")]:
            column, unit = unit_of(table, quantity)
            table = table.drop(columns=units[:-1]).rename(columns={column: f"{title} ({unit})"})
    return table.rename(columns={"t_start": "first_frame", "t_end": "last_frame"})
