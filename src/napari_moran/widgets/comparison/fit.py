"""The tab that finds the settings that agree best with the annotation."""

import weakref
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from napari.layers import Layer

from napari_moran.backend.comparison.fit import GOALS, Case, Fit, fit_settings
from napari_moran.backend.comparison.result import Comparison
from napari_moran.backend.comparison.settings import FitSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.stages import NO_REUSE
from napari_moran.widgets.comparison import charts
from napari_moran.widgets.comparison.charts import score_text
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.request import Request
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.style import (
    MUTED,
    Fold,
    column,
    legend,
    legend_text,
    row,
    text_label,
)
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab


@dataclass(frozen=True, eq=False)
class _Annotated:
    """One image of a fit, as it was analysed and compared when it was added."""

    name: str
    request: Request
    comparison: Comparison
    marks: weakref.WeakSet[Layer]

    def case(self) -> Case:
        """Return exactly what the image's own dock hands to its analysis."""

        def arguments(
            image: Any, *, settings: Any, stages: Any, progress: Any, **masks: Any
        ) -> Any:
            source = {name: getattr(settings, name) for name in SourceSettings.specs()}
            return Case(image, self.comparison.truth, self.comparison.region, source | masks)

        case: Case = self.request.run(arguments, silent, NO_REUSE)
        return case


class FitTab(Tab[ComparisonModel]):
    """Sweeps the settings of the dock that the result follows, and hands the choice back."""

    title = "Fit"

    def build(self) -> None:
        from napari_moran.widgets.shared.plot import Plot

        model = self.model
        self._runner = model.new_runner(bar=True)
        model.rechosen.connect(self._runner.cancel)
        self._trial = 0
        self._added: dict[Any, _Annotated] = {}
        self._target: FinderModel | None = None

        find = button(model, "Find best settings", "Try many, and apply the best.", self.sweep)
        add = button(
            model, "Add image", "Keep this image and its marks for the fit.", self.add_image
        )
        self._forget = button(model, "Forget", "Fit to the open image alone.", self.forget)
        self._back = button(model, "Back to mine", "The settings from before the fit.", self.back)
        self.images = text_label(colour=MUTED)
        self.form = SettingsForm(FitSettings, ("goal", "noise", "noise_seed"))
        self.choice, self.caveat = text_label(), text_label(colour=MUTED)
        self.table, self._key = Table(), legend({})
        self.table.setFixedHeight(5 * self.fontMetrics().height() + 45)
        self.curve, self.plane = Plot(model, height=150), Plot(model, height=150)
        self._outcome = column(
            self.choice, self.curve, self._key, self.plane, self.table, self.caveat, self._back
        )
        self._outcome.hide()
        self.add(row(find, add, self._forget), self.images, Fold("Goal and noise", self.form))
        self.add(self._outcome)
        self.rows.addStretch()
        self.table.chosen.connect(self._row_chosen)
        self.curve.clicked.connect(self._curve_clicked)
        self.plane.clicked.connect(self._plane_clicked)
        self._describe_images()

    def add_image(self) -> None:
        """Keep the compared image, so that the next fit takes it in as well."""
        self._added |= self._current()
        self._describe_images()

    def forget(self) -> None:
        """Drop the images that were added."""
        self._added = {}
        self._describe_images()

    def sweep(self) -> None:
        """Fit to the compared image and to all that were added."""
        annotated = list((self._added | self._current()).values())
        target = self.model.finder
        assert target is not None
        start, scoring, how = target.settings, self.model.settings, self.form.settings

        def work(progress: Progress) -> Fit:
            cases = [each.case() for each in annotated]
            # A file of cells has been read into the cases.
            local = start.replace(
                cells_from=annotated[-1].request.source.resolved(start)[1].cells_from
            )
            return fit_settings(cases, local, scoring=scoring, progress=progress, **how.as_dict())

        def done(fit: Fit) -> None:
            self._target, self.model.fitted = target, None
            self.model.fitted_to = weakref.WeakSet(
                layer for each in annotated for layer in each.marks
            )
            self._show(fit)

        self._runner.submit(work, done)

    def choose(self, trial: int, *, apply: bool = True) -> None:
        """Show one trial and, unless it is a threshold, set the other dock to it."""
        fit, self._trial = self.model.fit, trial
        assert fit is not None
        method, size, score = fit.trials.loc[trial, ["method", "size", fit.goal]]
        sweep = fit.sweeps[method]
        # The goal's name is longer than the plot is tall, and stands above it.
        self.curve.show_chart(replace(charts.sweep_chart(fit, trial), y_label="Score"))
        self.curve.ring(size, score)
        self.plane.ring(*(places[trial] for places in charts.plane_places(fit)))
        self.table.choose(list(fit.sweeps).index(method))
        applied = apply and not sweep.is_baseline and self._apply(fit.settings_of(trial))
        state = "Applied" if applied else "For reference" if sweep.is_baseline else "Not applied"
        if not (apply or fit.improved or fit.noise):
            state = "Your settings stay, as none did better. Best tried"
        self.choice.setText(
            f"{state}: {sweep.title}, {fit.describe(trial)}. "
            f"{GOALS[fit.goal]}: {score_text(score)}; yours had {score_text(fit.before)}."
        )

    def back(self) -> None:
        """Return the other dock to the settings that the fit began with."""
        if self.model.fit is not None:
            self._apply(self.model.fit.start)
            self.model.fitted = None
            self.choose(self._trial, apply=False)

    def _current(self) -> dict[Any, _Annotated]:
        source, result = self.model.finder, self.model.result
        if result is None or self.model.stale:
            raise InputError("Compare a result with an annotation first.")
        if source is None or source.shown is None or "method" not in source.values:
            raise InputError(
                "Only a live result has settings to fit; choose the layer of an open "
                "Moran Segmentation or TIRF Cluster Detection dock."
            )
        shown, marks = source.shown, weakref.WeakSet(self.model.observers)
        corner = shown.request.corner
        name = " ".join([shown.name, *(f"{axis.lower()}={at}" for axis, at in corner.items())])
        key = (id(shown.request.source.image.data), *corner.items())
        return {key: _Annotated(name, shown.request, result, marks)}

    def _show(self, fit: Fit) -> None:
        self.model.fit, best = fit, fit.best
        table = {
            "method": [sweep.title for sweep in fit.sweeps.values()],
            "score": best[fit.goal].map(score_text).tolist(),
            "left_out": best["leave_one_out"].map(score_text).tolist(),
            "at": [fit.describe(trial) for trial in best.index],
        }
        shown = [name for name in table if name != "left_out" or fit.images > 1]
        self.table.show_table(pd.DataFrame(table), shown)
        self.plane.show_chart(charts.plane_chart(fit))
        self._key.setText(legend_text(charts.method_colours(fit)))
        noisy = f"With noise of SD {fit.noise:g} added; click a point to apply it. "
        self.caveat.setText(noisy * bool(fit.noise) + fit.caveat)
        self._outcome.show()
        self.model.soon(self.scroll_into_view, 50)
        # Settings that suit a noisier image are not the best for this one.
        self.choose(fit.chosen, apply=fit.improved and not fit.noise)

    def _apply(self, settings: Any) -> bool:
        target = self._target
        if target is None or target.closed:
            return False
        target.tune(settings.replace(cells_from=target.values["cells_from"]))
        self.model.fitted = target.settings
        return True

    def _describe_images(self) -> None:
        names = ", ".join(each.name for each in self._added.values())
        self._forget.setVisible(bool(names))
        self.images.setText(
            f"Fits to the open image and to: {names}"
            if names
            else "Add each annotated image in turn for a leave-one-out score."
        )

    def _row_chosen(self, position: int) -> None:
        assert self.model.fit is not None
        self.choose(int(self.model.fit.best.index[position]))

    def _curve_clicked(self, x: float, y: float) -> None:
        assert self.model.fit is not None
        trials = self.model.fit.trials
        own = trials[trials["method"] == trials["method"][self._trial]]
        self.choose(int(own.index[self.curve.nearest(x, y, own["size"], own[self.model.fit.goal])]))

    def _plane_clicked(self, x: float, y: float) -> None:
        assert self.model.fit is not None
        self.choose(self.plane.nearest(x, y, *charts.plane_places(self.model.fit)))
