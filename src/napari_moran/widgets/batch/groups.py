"""The Groups tab: any column compared between the groups, as it will be exported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.batch.experiment import Experiment, Measure, Outcome
from napari_moran.io.figures.groups import row_at
from napari_moran.io.figures.write import figure_bytes, write_figure
from napari_moran.io.tables import write_table
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.batch.picture import Picture
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.shared.actions import TABLES, save_as
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import MUTED, Form, row, text_label, tooltip

_TABLES = {"figures": "Main results", "summary": "Images"}
_DPI = 170
_Export = Callable[[Outcome, Path], None]
_EXPORTS: dict[str, tuple[str, _Export]] = {
    "SuperPlot as SVG…": ("svg", lambda of, path: write_figure(path, of.superplot())),
    "SuperPlot as PDF…": ("pdf", lambda of, path: write_figure(path, of.superplot())),
    "Threshold plot…": ("threshold.svg", lambda of, path: write_figure(path, of.threshold_plot())),
    "Table for Prism…": ("prism.csv", lambda of, path: write_table(path, of.comparison.wide)),
    "Statistics…": ("statistics.csv", lambda of, path: write_table(path, of.comparison.table)),
}


class _Shown(NamedTuple):
    """A table's measures, and the chosen one's outcome and pictures, or why there is none."""

    offered: list[Measure]
    text: str
    outcome: Outcome | None = None
    superplot: bytes = b""
    threshold: bytes = b""
    image_at: Callable[[float, float], str] = lambda x, y: ""


class GroupsTab(QWidget):
    """What to compare and against which group; `outcome` is what is shown."""

    # The user has clicked a dot of this image.
    image_chosen = Signal(str)

    def __init__(self, model: BatchModel) -> None:
        super().__init__()
        self._model, self._runner = model, model.new_runner()
        self._shown = _Shown([], "")
        self.outcome: Outcome | None = None
        self.table, self.measure, self.control = map(Choice, ("rows", "measure", "control"))
        self.paired = QCheckBox("Paired")
        self.paired.setObjectName("paired")
        self.paired.setToolTip(tooltip("A replicate's name means the same one in every group."))
        self.findings, self._holds = text_label(), text_label()
        self.findings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._notes = text_label(colour=MUTED)
        self.superplot, self.threshold = Picture("superplot"), Picture("threshold")
        self.superplot.setToolTip(tooltip("Click a dot to open its image."))
        against = row(self.control, self.paired)
        against.layout().setStretch(0, 1)
        form = Form()
        form.add("Compare", self.table, "The table whose columns are offered below.")
        form.add("Column", self.measure, "Its values are averaged within each replicate.")
        form.add("Control", against, "The group that the others are compared with.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for each in (form, self.findings, self._notes, self.superplot, self._holds, self.threshold):
            layout.addWidget(each)
        layout.addStretch(1)

        for signal, call in (
            (self.table.currentIndexChanged, self._compare),
            (self.measure.currentIndexChanged, self._compare),
            (self.control.currentIndexChanged, lambda: model.set_control(self.control.value)),
            (self.paired.clicked, lambda: model.set_paired(self.paired.isChecked())),
        ):
            signal.connect(model.guarded(call))
        self.superplot.clicked.connect(
            lambda *at: model.guarded(lambda: self.image_chosen.emit(self._shown.image_at(*at)))()
        )
        model.changed.connect(self._renew)
        self._renew()

    def exports(self) -> dict[str, Call]:
        """Return the entries of the Export menu."""
        return {entry: partial(self._export, *how) for entry, how in _EXPORTS.items()}

    def _export(self, ending: str, write: _Export) -> None:
        if (outcome := self.outcome) is None:
            raise InputError("There is no comparison to export yet; see the Groups tab.")
        kinds = TABLES if ending.endswith("csv") else "Figure (*.svg *.pdf *.png)"
        name = f"{outcome.measure.title.replace(':', '')}.{ending}"
        save_as(self._model, "comparison", name, kinds, partial(write, outcome))

    def _renew(self) -> None:
        experiment = self._model.experiment
        tables, groups = (experiment.tables, experiment.groups) if experiment else ([], [])
        self.table.offer({name: _TABLES.get(name, name.title()) for name in tables})
        self.control.offer({group: group for group in groups})
        self.paired.setEnabled(bool(experiment and any(r.replicate for r in experiment.included)))
        self.paired.setChecked(bool(experiment and experiment.review.paired))
        self._compare()

    def _compare(self) -> None:
        self.outcome = None  # an export must not give what the controls no longer say
        if (experiment := self._model.experiment) is None:
            self._runner.cancel()
            self._show(_Shown([], "Press Run, or Open results, to compare groups."))
        else:
            work = partial(_work, experiment, self.table.value, self.measure.value)
            self._runner.submit(work, self._show)

    def _show(self, shown: _Shown) -> None:
        self._shown, self.outcome = shown, (outcome := shown.outcome)
        self.measure.offer({each: each.title for each in shown.offered})
        self.findings.setText(shown.text)
        self.superplot.show_png(shown.superplot)
        self.threshold.show_png(shown.threshold)
        self._notes.setText("\n".join(outcome.comparison.notes if outcome else []))
        dependence = outcome and outcome.dependence
        self._holds.setText("\n".join(dependence.findings() if dependence else []))
        if outcome:
            with signals_blocked(self.control):
                self.control.choose(outcome.comparison.control)
            self.paired.setChecked(outcome.comparison.paired)


def _work(experiment: Experiment, table: str, chosen: Measure | None, progress: Progress) -> _Shown:
    if not (offered := experiment.measures(table)):
        return _Shown([], "This table has no numbers to compare.")
    try:
        outcome = Outcome.of(experiment, chosen if chosen and chosen in offered else offered[0])
    except InputError as error:
        return _Shown(offered, str(error))
    progress(0, 0)
    plot = figure_bytes(figure := outcome.superplot(), "png", _DPI)
    progress(0, 0)
    sweep = figure_bytes(outcome.threshold_plot(), "png", _DPI) if outcome.dependence else b""
    images = experiment.values(outcome.measure)["image"]

    def image_at(x: float, y: float) -> str:
        return str(images[row_at(figure, outcome.comparison, x, y)])

    return _Shown(offered, "\n".join(outcome.comparison.findings()), outcome, plot, sweep, image_at)
