"""The tab with a summary of each cell."""

import numpy as np

from napari_moran.io.tables import write_table
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.exports import export
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab


class CellsTab(Tab[FinderModel]):
    """Choosing a cell rings its clusters."""

    title = "Cells"

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        self.table = Table()
        self.table.setObjectName("cell_table")
        self.add(self.table)
        self.table.chosen.connect(self._ring_clusters)

    def exports(self) -> dict[str, Call]:
        return {
            "Cells…": lambda: export(
                self.model, "cells.csv", lambda to, r: write_table(to, r.summary)
            )
        }

    def draw(self) -> None:
        summary = self.model.result.summary
        physical = any("_um" in name for name in summary)
        names = [name for name in summary if not (physical and name.endswith("_px"))]
        self.table.show_table(summary, sorted(names, key=lambda name: name.endswith("intensity")))

    def leave(self) -> None:
        self.table.show_table(None)

    def _ring_clusters(self, row: int) -> None:
        result = self.model.result
        keys = list(result.summary.loc[:, :"cell"])
        same = result.table[keys].to_numpy() == result.summary[keys].to_numpy()[row]
        self.model.views.choose(np.flatnonzero(same.all(axis=1)))
