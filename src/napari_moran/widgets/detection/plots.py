"""The tab with the paper's four histograms and six heatmaps."""

import numpy as np

from napari_moran.backend.clusters.published import features
from napari_moran.backend.image import Array
from napari_moran.io.figures.clusters import feature_chart, write_feature_figure
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.exports import export
from napari_moran.widgets.shared.style import tooltip
from napari_moran.widgets.shared.tabs import Tab

PLOT_NAMES = {
    plot: " × ".join(features.PAPER_BINNINGS[name].label for name in plot.split("-")).replace(
        " (px)", ""
    )
    for plot in features.PLOTS
}


class PlotsTab(Tab[FinderModel]):
    """Clicking a bin or dragging a box rings its clusters; a chosen cluster is ringed here."""

    title = "Plots"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self.which, self.plot = Choice("plot", PLOT_NAMES), Plot(model, brush=True)
        self.plot.setToolTip(tooltip("Click a bin or drag a box to see its clusters."))
        self.add(self.which, self.plot, grows=self.plot)
        self.which.currentIndexChanged.connect(self.redraw)
        model.views.chosen.connect(self._mark)
        self.plot.clicked.connect(self._clicked)
        self.plot.brushed.connect(self._brushed)

    def exports(self) -> dict[str, Call]:
        return {
            "Histograms and heatmaps…": lambda: export(
                self.model, "features.pdf", lambda to, r: write_feature_figure(to, r.table)
            )
        }

    @property
    def _binnings(self) -> list[features.Binning]:
        fitted = features.fitted_binnings(self.model.result.table)
        return [fitted[name] for name in self.which.value.split("-")]

    def _values(self) -> Array:
        return np.asarray(self.model.result.table[[each.column for each in self._binnings]], float)

    def draw(self) -> None:
        self.plot.show_chart(feature_chart(self.model.result.table, self.which.value))
        self._mark()

    def leave(self) -> None:
        self.plot.show_chart(None)

    def _mark(self) -> None:
        rows = self.model.views.rows
        if len(rows) == 1 and self.plot.chart is not None:
            self.plot.ring(*self._values()[rows[0]])
        else:
            self.plot.ring(None)

    def _clicked(self, *position: float) -> None:
        if self.model.result is not None:
            same = [
                each.bin_of(values) == each.bin_of(np.array(at))
                for each, values, at in zip(
                    self._binnings, self._values().T, position, strict=False
                )
            ]
            self.model.views.choose(np.flatnonzero(np.all(same, axis=0)))

    def _brushed(self, *ends: float) -> None:
        if self.model.result is not None:
            values = self._values()
            low, high = np.reshape(ends, (2, 2))[: values.shape[1]].T
            self.model.views.choose(
                np.flatnonzero(((values >= low) & (values <= high)).all(axis=1))
            )
