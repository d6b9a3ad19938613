"""The tabs with a row for each cell and for each region, linked with their objects."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from napari.layers import Labels

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.results.areas import zones_at
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.results.summaries import frame_numbers
from napari_moran.io.figures.charts import column_title
from napari_moran.io.tables import write_table
from napari_moran.io.wording import counted, rounded
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.cell_views import paintable_cells, shaded_cells, shades_colormap
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.selection import on_click, value_at
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.exports import export
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.style import ColourBar, Form, text_label
from napari_moran.widgets.shared.table import Table, first_things_first
from napari_moran.widgets.shared.tabs import Tab

# The settings whose controls are here, and not among the finder's own.
CELL_SETTINGS = (
    "positive",
    "grow",
    "cut_cells",
    "cells_are",
    "nuclei_order",
    "nuclei_sensitivity",
    "nuclei_level",
    "nuclei_threshold",
)
_NO_CELLS = "The image is counted whole. To count in each cell, choose under “Cells from”."
_CORRECT_HELP = "Paint from a cell to extend it, or on the coverslip to add one; the eraser trims."


class RegionsTab(Tab[FinderModel]):
    """Choosing a row rings its objects, and choosing an object marks its row."""

    title = "Regions"
    # The column that numbers the rows, and the result's attributes with the rows and the outlines.
    key: ClassVar[str] = "region"
    summary: ClassVar[str] = "by_region"
    outlines: ClassVar[str] = "regions"

    def build(self) -> None:
        self.table = Table()
        self.table.setObjectName(f"{self.key}_table")
        self.table.setMinimumHeight(100)
        self.add(self.table, grows=self.table)
        self.table.chosen.connect(self._ring_objects)
        self.model.views.chosen.connect(self._mark_row)

    def applies(self) -> bool:
        return self.model.shown is not None and self.model.result.regions is not None

    def exports(self) -> dict[str, Call]:
        def save() -> None:
            ending = f"{self.key}s.csv"
            export(self.model, ending, lambda to, r: write_table(to, getattr(r, self.summary)))

        return {f"{self.title}…": save}

    def draw(self) -> None:
        first = [self.key, f"{self.key}_name", "t", "count", "positive"]
        self.table.show_table(self._rows, first_things_first(self._rows, first))
        self._mark_row()

    def leave(self) -> None:
        self.table.show_table(None)

    @property
    def _rows(self) -> pd.DataFrame:
        return getattr(self.model.result, self.summary)

    def _ring_objects(self, row: int) -> None:
        result, number = self.model.result, self._rows[self.key].iloc[row]
        inside = frame_numbers(result, result.table) == frame_numbers(result, self._rows)[row]
        if (outlines := getattr(result, self.outlines)) is not None and outlines.overlaps:
            at, numbers = outlines.members(zones_at(result.table, outlines.labels, result.axes))
            inside &= np.isin(np.arange(len(inside)), at[numbers == number])
        elif outlines is not None:
            inside &= result.table[self.key].to_numpy() == number
        self.model.views.choose(np.flatnonzero(inside), look=False)
        self.table.choose(row)

    def _mark_row(self) -> None:
        result, rows = self.model.result, self.model.views.rows
        if len(rows) == 1 and self.in_front and self.key in result.table:
            one = result.table.iloc[rows]
            self.table.choose(self._row_of(one[self.key].item(), frame_numbers(result, one)[0]))

    def _row_of(self, number: int, frame: int) -> int | None:
        same = (self._rows[self.key] == number) & (
            frame_numbers(self.model.result, self._rows) == frame
        )
        return next(map(int, np.flatnonzero(same)), None)


class CellsTab(RegionsTab):
    """It also colours the cells by a column while it is open, and classes them."""

    title, key, summary, outlines = "Cells", "cell", "summary", "outlines"

    def build(self) -> None:
        model = self.model
        self._runner = model.new_follower()
        self.line, self.colour_by, self.bar = text_label(), Choice("colour_by"), ColourBar()
        self.line.setObjectName("cell_statistics")
        self._colouring = Form()
        self._colouring.add("Colour by", self.colour_by, "Colour each cell by a column of its row.")
        self._colouring.add("", self.bar)
        self.add(self.line, self._colouring)
        super().build()
        others = model.kind.specs().keys() - set(CELL_SETTINGS)
        self.form = SettingsForm(
            model.kind, ["positive"], skip=others, fold_title="Finding the cells"
        )
        self.form.more.add("", button(model, "Edit outlines", _CORRECT_HELP, self.correct))
        self.form.bind(model)
        self.add(self.form)
        self.colour_by.currentIndexChanged.connect(self.redraw)
        on_click(model, self._clicked)

    def applies(self) -> bool:
        return True

    def correct(self) -> None:
        """Put the outlines on screen into a layer of the user's, and hand them the brush."""
        model, layer = self.model, self.model.cells_layer
        if model.shown is None:
            raise InputError("There is no outline to correct yet; open an image first.")
        if not isinstance(layer, Labels):
            model.viewer.layers.append(layer := paintable_cells(model.shown))
            # The outlines on screen are grown already.
            model.values["grow"] = 0.0
            model.use_cells(layer)
        layer.visible = True
        model.viewer.layers.selection.active = layer
        layer.mode = "paint"

    def draw(self) -> None:
        super().draw()
        shown, result, rows = self.model.shown, self.model.result, self._rows
        assert shown is not None
        self.form.show_chosen(result.settings)
        self.line.setText(_NO_CELLS if result.outlines is None else _statistics(result))
        self._colouring.setVisible(result.outlines is not None)
        self.form.show_setting("positive", result.outlines is not None)
        names = [
            name
            for name in first_things_first(rows, ["positive", "count"])
            if rows[name].dtype.kind in "buif"
        ]
        options = {name: column_title(name) for name in names if name != "cell"}
        fresh = ["positive"] if self.colour_by.findText(column_title("positive")) < 0 else []
        self.colour_by.offer(options | {"": "Nothing"}, *fresh)
        if result.outlines is None or not (name := self.colour_by.value):
            self.bar.hide()
            self.model.layers.hide("cell colours")
            return

        def done(shaded: tuple[Array, float, float]) -> None:
            style = {"colormap": shades_colormap(), "opacity": 0.85}
            shades = shown.place.array(shaded[0])
            layer = self.model.views.draw("cell colours", Labels, shades, style=style)
            layers = self.model.viewer.layers
            layers.move(layers.index(layer), min(map(layers.index, self.model.layers)))
            self.bar.show_ends(
                *(("no", "yes") if rows[name].dtype == bool else map(rounded, shaded[1:]))
            )

        self._runner.submit(lambda _: shaded_cells(result, rows[name]), done)

    def leave(self) -> None:
        super().leave()
        self.line.clear()
        self._runner.cancel()
        self.model.layers.hide("cell colours")

    def _clicked(self, position: Array) -> None:
        """A click on a cell, beside its objects, chooses them all."""
        shown, labels = self.model.shown, self.model.layers.get("labels")
        if self.in_front and shown and labels is not None and not len(self.model.views.rows):
            result = shown.result
            frames = np.arange(len(result.frames)).reshape(
                *result.labels.shape[: len(result.stepped)], *[1] * len(result.stack.frame_axes)
            )
            number, frame = (
                value_at(
                    labels, position, shown.place.array(np.broadcast_to(each, result.labels.shape))
                )
                for each in (result.cells, frames)
            )
            if number and (row := self._row_of(number, frame)) is not None:
                self._ring_objects(row)


def _statistics(result: Objects[Any]) -> str:
    """Return a line such as "12 cells, 3.1 objects a cell, 25% positive."."""
    figures = result.cell_statistics
    assert figures is not None
    line = counted(figures.cells, "cell")
    line += f", mean count {rounded(figures.mean_count)}" if figures.cells else ""
    line += (
        f", {figures.positive_share:.0%} positive" if np.isfinite(figures.positive_share) else ""
    )
    return line + f"; {figures.cut:,} more cut by the border." * bool(figures.cut)
