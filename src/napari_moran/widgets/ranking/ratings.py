"""The tab that sets the scores against people's ratings of pairs."""

from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.backend.similarity.ratings import Calibration, calibrate
from napari_moran.io.figures.ranking import calibration_chart
from napari_moran.io.ratings import read_ratings
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.shared.actions import ask_to_open, button
from napari_moran.widgets.shared.style import text_label
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab

_INVITATION = (
    "To see which features agree with people, load a table with the columns first, second "
    "(two cells' names) and rating."
)


class RatingsTab(Tab[RankingModel]):
    """Gives the model the user's own line for the result on screen."""

    title = "Ratings"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self._runner = model.new_follower()
        self._path: Path | None = None
        self.line, self.plot, self.table = text_label(), Plot(model, height=130), Table()
        self.add(button(model, "Load ratings…", _INVITATION, self._ask), self.line)
        self.rows.addWidget(self.plot, 100)
        self.rows.addWidget(self.table, 100)
        self.rows.addStretch(1)
        model.changed.connect(self._fit)
        self._show(_INVITATION)

    def load(self, path: Path) -> None:
        """Use the ratings in this file from now on."""
        self._path = path
        self._fit()

    def _fit(self) -> None:
        result, path = self.model.result, self._path
        if path is None:
            return
        self._show("Waiting for the scores…")
        if result is None:
            return

        def work(_: Progress) -> Calibration | str:
            try:
                return calibrate(result, read_ratings(path))
            except InputError as error:
                return str(error)

        self._runner.submit(work, self._show)

    def _ask(self) -> None:
        if path := ask_to_open(self.model, "Ratings of pairs", "Table (*.csv *.tsv *.txt)"):
            self.load(path)

    def _show(self, outcome: Calibration | str) -> None:
        fit = self.model.ratings = outcome if isinstance(outcome, Calibration) else None
        self.line.setText("\n".join([str(outcome), *(fit.warnings if fit else ())]))
        for widget in (self.plot, self.table):
            widget.setVisible(fit is not None)
        self.plot.show_chart(calibration_chart(fit) if fit else None)
        columns = ["r", "method", "features", "step", "log2", "slope", "intercept", "pairs"]
        self.table.show_table(fit.table if fit else None, columns)
        self.model.paired.emit()
