"""The Groups tab: any column compared between the groups, as it will be exported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import QCheckBox, QSizePolicy, QVBoxLayout, QWidget

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.batch.experiment import Experiment, Measure, Outcome
from napari_moran.io.figures.write import figure_bytes, write_figure
from napari_moran.io.tables import write_table
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.shared.actions import TABLES, save_as
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import MUTED, Form, row, text_label, tooltip

_TABLES = {"figures": "Main results", "summary": "Images"}
_DPI = 170


class Picture(QWidget):
    """A figure as wide as the dock."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self.pixmap = QPixmap()
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.hide()

    def show_png(self, png: bytes) -> None:
        """Show a picture, or with no bytes nothing."""
        self.pixmap.loadFromData(png)
        self.setVisible(bool(png))
        self.updateGeometry()
        self.update()

    def heightForWidth(self, width: int) -> int:
        return int(self._fitted(QSize(width, 420)).height())

    def paintEvent(self, event: QPaintEvent) -> None:
        size, painter = self._fitted(self.size()), QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        left = (self.width() - size.width()) // 2
        painter.drawPixmap(left, 0, size.width(), size.height(), self.pixmap)

    def _fitted(self, room: QSize) -> QSize:
        return self.pixmap.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio)


class GroupsTab(QWidget):
    """What to compare and against which group; `outcome` is what is shown."""

    def __init__(self, model: BatchModel) -> None:
        super().__init__()
        self._model, self._runner = model, model.new_runner()
        self.outcome: Outcome | None = None
        self.table, self.measure, self.control = map(Choice, ("rows", "measure", "control"))
        self.paired = QCheckBox("Paired")
        self.paired.setObjectName("paired")
        self.paired.setToolTip(tooltip("A replicate's name means the same one in every group."))
        self.findings, self._notes, self._holds = (
            text_label(),
            text_label(colour=MUTED),
            text_label(),
        )
        self.findings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.superplot, self.threshold = Picture("superplot"), Picture("threshold")
        against = row(self.control, self.paired)
        against.layout().setStretch(0, 1)
        form = Form()
        form.add("Compare", self.table, "The table whose columns are offered below.")
        form.add("Column", self.measure, "Its values are averaged within each replicate.")
        form.add("Control", against, "The group that the others are compared with.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for each in (form, self.findings, self.superplot, self._holds, self.threshold, self._notes):
            layout.addWidget(each)
        layout.addStretch(1)

        for choice in (self.table, self.measure):
            choice.currentIndexChanged.connect(model.guarded(self._compare))
        self.control.currentIndexChanged.connect(
            model.guarded(lambda: model.set_control(self.control.value))
        )
        self.paired.clicked.connect(
            model.guarded(lambda: model.set_paired(self.paired.isChecked()))
        )
        model.changed.connect(self._renew)
        self._renew()

    def exports(self) -> dict[str, Call]:
        """Return the entries of the Export menu."""

        def figure(draw: Callable) -> Callable[[Outcome, Path], None]:
            return lambda outcome, path: write_figure(path, draw(outcome))

        def table(name: str) -> Callable[[Outcome, Path], None]:
            return lambda outcome, path: write_table(path, getattr(outcome.comparison, name))

        entries = {
            "SuperPlot as SVG…": ("svg", figure(Outcome.superplot)),
            "SuperPlot as PDF…": ("pdf", figure(Outcome.superplot)),
            "Threshold plot as SVG…": ("threshold.svg", figure(Outcome.threshold_plot)),
            "Threshold plot as PDF…": ("threshold.pdf", figure(Outcome.threshold_plot)),
            "Table for Prism…": ("prism.csv", table("wide")),
            "Statistics…": ("statistics.csv", table("table")),
        }
        return {entry: partial(self._export, *how) for entry, how in entries.items()}

    def _export(self, ending: str, write: Callable[[Outcome, Path], None]) -> None:
        if (outcome := self.outcome) is None:
            raise InputError("There is no comparison to export yet; see the Groups tab.")
        kinds = TABLES if ending.endswith("csv") else f"Figure (*.{ending[-3:]} *.png)"
        name = f"{outcome.measure.title.replace(':', '')}.{ending}"
        save_as(self._model, "comparison", name, kinds, partial(write, outcome))

    def _renew(self) -> None:
        experiment = self._model.experiment
        tables = experiment.tables if experiment else []
        self.table.offer({name: _TABLES.get(name, name.title()) for name in tables})
        self.control.offer({group: group for group in experiment.groups} if experiment else {})
        self._compare()

    def _compare(self) -> None:
        experiment, table, chosen = self._model.experiment, self.table.value, self.measure.value
        self.outcome = None  # an export must not give what the controls no longer say
        if experiment is None:
            self._runner.cancel()
            self._show({}, "Press Run, or Open results, to compare groups.")
            return
        self._runner.submit(
            partial(_work, experiment, table, chosen), lambda done: self._show(*done)
        )

    def _show(
        self,
        offered: dict[Measure, str],
        outcome: Outcome | str,
        plot: bytes = b"",
        sweep: bytes = b"",
    ) -> None:
        self.superplot.show_png(plot)
        self.threshold.show_png(sweep)
        if isinstance(outcome, str):
            self.measure.offer(offered)
            self.findings.setText(outcome)
            self._holds.clear()
            self._notes.clear()
            return
        self.outcome, comparison = outcome, outcome.comparison
        self.measure.offer(offered, outcome.measure)
        groups = self._model.experiment.groups if self._model.experiment else []
        self.control.offer({group: group for group in groups}, comparison.control)
        self.paired.setChecked(comparison.paired)
        self.paired.setEnabled(comparison.unit != "image")
        self.findings.setText("\n".join(comparison.findings()))
        self._holds.setText("\n".join(outcome.dependence.findings() if outcome.dependence else []))
        self._notes.setText("\n".join(comparison.notes))


def _work(
    experiment: Experiment, table: str, chosen: Measure | None, progress: Progress
) -> tuple[dict[Measure, str], Outcome | str, bytes, bytes]:
    """Return a table's measures, and the chosen one's outcome and figures, or why there is none."""
    offered = {measure: measure.title for measure in experiment.measures(table)}
    try:
        if not offered:
            raise InputError("This table has no numbers to compare.")
        outcome = Outcome.of(experiment, chosen if chosen in offered else next(iter(offered)))
    except InputError as error:
        return offered, str(error), b"", b""
    progress(0, 0)
    plot = figure_bytes(outcome.superplot(), "png", _DPI)
    progress(0, 0)
    sweep = figure_bytes(outcome.threshold_plot(), "png", _DPI) if outcome.dependence else b""
    return offered, outcome, plot, sweep
