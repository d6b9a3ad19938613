"""The tab with the scores as numbers and as curves."""

import math

import pandas as pd
from qtpy.QtWidgets import QGridLayout, QLabel

from napari_moran.widgets.comparison.charts import curve_chart, curve_colours, score_text
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.shared.style import MUTED, legend, legend_text, text_label, tooltip
from napari_moran.widgets.shared.tabs import Tab

_OBJECTS = {
    "f1": ("F1", "Precision and recall in one number; 1 is perfect."),
    "precision": ("Precision", "The share of the found objects that were marked."),
    "recall": ("Recall", "The share of the marks that were found."),
    "ap": ("AP", "Average precision, with the objects ranked by their score."),
    "hit_precision": ("Paper's mAP", "Precision averaged over the hits alone; it ignores misses."),
}
_PIXELS = {
    "pixel_dice": ("Dice", "The shared pixels over the mean of the two areas; 1 is perfect."),
    "pixel_iou": ("IoU", "The shared pixels over the joint area."),
    "pixel_tpr": ("TPR", "The share of the marked pixels that were found."),
    "pixel_fpr": ("FPR", "The share of the unmarked pixels that were found."),
    "pixel_distance": ("Distance", "From TPR 1, FPR 0, as in Dávid et al.; lower is better."),
}


class ScoresTab(Tab[ComparisonModel]):
    """Object scores on the left, pixel scores on the right, and the curves below."""

    title = "Scores"

    def __init__(self, model: ComparisonModel) -> None:
        super().__init__(model)
        self._cells: dict[str, tuple[QLabel, QLabel]] = {}
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        self._titles = text_label("Objects", MUTED), text_label("Pixels", MUTED)
        for side, scores in enumerate((_OBJECTS, _PIXELS)):
            grid.addWidget(self._titles[side], 0, 2 * side)
            for line, (name, (title, help)) in enumerate(scores.items(), 1):
                self._cells[name] = QLabel(title), QLabel("–")
                self._cells[name][1].setObjectName(name)
                for offset, cell in enumerate(self._cells[name]):
                    cell.setToolTip(tooltip(help))
                    grid.addWidget(cell, line, 2 * side + offset)
        self.rows.addLayout(grid)
        model.soon(self._add_plot)

    def _add_plot(self) -> None:
        """This has a turn of its own, since the first plot takes as long as all the dock."""
        from napari_moran.widgets.shared.plot import Plot

        self.plot, self._key = Plot(self.model, height=115), legend({})
        self.plot.clicked.connect(self._clicked)
        self.add(self.plot, self._key, grows=self.plot)
        self.model.changed.connect(self._show_scores)
        self.model.detailed.connect(self._show_curve)
        self._show_scores()

    def _show_scores(self) -> None:
        """Show the numbers; those that do not apply to these marks are hidden."""
        result = self.model.result
        scores = {} if result is None else result.summary()
        outlined = result is None or result.pixels is not None
        circles = result is not None and result.settings.match == "circles"
        self._titles[1].setVisible(outlined)
        for name, (title, value) in self._cells.items():
            value.setText(score_text(scores.get(name, math.nan)))
            shown = outlined if name in _PIXELS else circles or name != "hit_precision"
            title.setVisible(shown)
            value.setVisible(shown)
        if result is None:
            self.plot.show_chart(None)
            self._key.clear()

    def _show_curve(self, curve: pd.DataFrame) -> None:
        result = self.model.result
        self.plot.show_chart(curve_chart(result, curve))
        self._key.setText(legend_text(curve_colours(result)))

    def _clicked(self, level: float, _: float) -> None:
        if (result := self.model.result) is not None:
            name = "iou" if result.by_overlap else "distance"
            spec = result.settings.specs()[name]
            level = round(min(max(level, spec.low), spec.high), 2)
            self.model.update(**{name: level})
