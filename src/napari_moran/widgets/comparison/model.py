"""Which layers are compared, and how well they agree."""

import re
import weakref
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from napari import Viewer
from napari.layers import Labels, Layer, Points, Shapes
from psygnal import Signal

from napari_moran.backend.comparison.agreement import Agreement, compare_observers
from napari_moran.backend.comparison.fit import Fit
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.backend.progress import Progress
from napari_moran.widgets.comparison.charts import score_text
from napari_moran.widgets.comparison.grid import Grid
from napari_moran.widgets.comparison.job import Shown, Truth
from napari_moran.widgets.comparison.overlay import Overlay
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import is_image, origin_of, result_in
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.runner import Later
from napari_moran.widgets.model.scope import Scope

SAME_MARKS = "The settings were fitted to these same marks, so expect less on other images."
# A brush stroke is compared whenever it pauses this long.
_BRUSH_MS = 40
_ANNOTATION_NAME = re.compile(r"truth|annot|manual|expert|observer|\bgt\b", re.IGNORECASE)


def holds_marks(layer: Layer) -> bool:
    """Tell whether a layer can be a result or an annotation."""
    if origin_of(layer) is not None:
        return result_in(layer) is not None
    return isinstance(layer, Labels | Points | Shapes)


def is_annotation(layer: Layer | None) -> bool:
    """Tell whether a layer's file or name marks it as people's work."""
    if layer is None:
        return False
    return "annotation_path" in layer.metadata or bool(_ANNOTATION_NAME.search(layer.name))


class ComparisonModel(LiveModel[Shown]):
    """Scores where a result and an annotation agree, as either changes."""

    kind = CompareSettings

    # `chosen` or `observers` has changed.
    rechosen = Signal()
    # The curve of the result on screen has come, with `agreement`.
    detailed = Signal(pd.DataFrame)

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.chosen: dict[str, Any] = dict.fromkeys(("result", "annotation", "region"))
        self.view = "object"
        self.agreement: Agreement | None = None
        self.fit: Fit | None = None
        # The settings that a fit has applied, and the layers that they were fitted to.
        self.fitted: object = None
        self.fitted_to: weakref.WeakSet[Layer] = weakref.WeakSet()
        self.overlay = Overlay(self, self.layers, self._under)
        self._ticked: set[Layer] = set()
        self._truth: Truth | None = None
        self._side = self.new_follower()
        self.changed.connect(self._draw)
        self.rested.connect(self._add_details)
        self.subscriptions.listen(self.viewer.layers.events.removed, self._removed)
        self.invalidate()

    @property
    def result(self) -> Any:
        """The Comparison on screen; None if there is none."""
        return self.shown and self.shown.result

    @property
    def finder(self) -> FinderModel | None:
        """The model whose sliders the result follows, if any."""
        origin = self.chosen["result"] and origin_of(self.chosen["result"])
        return origin.model if origin and isinstance(origin.model, FinderModel) else None

    @property
    def image(self) -> Layer | None:
        """The image that the result is of, as far as can be told."""
        images = sorted(filter(is_image, self.viewer.layers), key=lambda layer: layer.visible)
        return self.finder.layer if self.finder else images[-1] if images else None

    @property
    def offered(self) -> list[Layer]:
        """The layers that could be further observers."""
        free = [layer for layer in self.viewer.layers if layer not in self.chosen.values()]
        return [layer for layer in free if holds_marks(layer) and origin_of(layer) is None]

    @property
    def observers(self) -> list[Layer]:
        """Every observer's layer, the chosen annotation first."""
        first, others = self.chosen["annotation"], filter(self._ticked.__contains__, self.offered)
        return [] if first is None else [first, *others]

    @property
    def all_settings(self) -> dict[str, Any]:
        """These settings and, by their analysis, those that the result was found with."""
        found = self.finder or result_in(self.chosen["result"])
        return {each.analysis: each for each in (found and found.settings, self.settings) if each}

    @property
    def scope(self) -> Scope:
        """The finder's, in the region that is scored."""
        scope = self.finder.scope if self.finder else Scope(self.image)
        return replace(scope, region=self.chosen["region"] or scope.region)

    def grid(self) -> Grid:
        """Return the pixels on which the chosen layers are compared."""
        outlines = self.chosen["annotation"]
        outlines = outlines if isinstance(outlines, Labels) else None
        return Grid.of(self.chosen["result"], self.image, outlines)

    def choose(self, role: str, layer: Layer | None) -> None:
        """Choose the result, the annotation or the region."""
        earlier, self.chosen[role] = self.chosen[role], layer
        # Choosing one of the ticked layers keeps the panel; any other layer starts afresh.
        if role == "annotation" and layer is not earlier:
            self._ticked = self._ticked | {earlier} if layer in self._ticked else set()
        self.tick(self._ticked)

    def tick(self, layers: Collection[Layer]) -> None:
        """Make exactly these layers the other observers."""
        self._ticked = set(layers) & set(self.offered)
        self._edited()
        self.soon(self._follow)
        self.rechosen.emit()

    def look_at(self, view: str) -> None:
        """Colour whole objects, single pixels, or the votes."""
        self.view = view
        self.invalidate()

    def plan(self) -> Callable[[Progress], Shown] | None:
        result, marks, region = self.chosen["result"], self.observers, self.chosen["region"]
        if result is None or not marks or result is marks[0]:
            self.say(
                "Choose a result, or make one with Moran Segmentation or TIRF Cluster Detection."
                if result is None
                else "The annotation is the result itself; choose another layer."
                if marks
                else "Drag an annotation file into the window, or press Draw or Open."
            )
            return None
        grid, undrawn = self.grid(), isinstance(region, Shapes) and not region.nshapes
        if self._truth is None or self._truth.key != grid.key:
            self._truth = Truth(marks, None if undrawn else region, grid)
        return self._truth.job(result, grid, self.settings, self.view)

    def report(self, first: str = "") -> None:
        """Say what was found, after another sentence if one is given."""
        assert self.shown is not None
        objects, pixels = self.result.objects, self.result.pixels
        line = f"F1 {score_text(objects.f1, 2)}"
        line += "" if pixels is None else f", Dice {score_text(pixels.dice, 2)}"
        if (panel := self.shown.panel) is not None:
            line += f" against {self.result.settings.votes} of {len(panel.observers)} observers"
        line += f"; {objects.tp:,} of {objects.tp + objects.fn:,} marks found."
        if not objects.tp + objects.fn:
            line = "There are no marks here yet, so recall is undefined."
        fitted = self.finder is not None and self.finder.settings == self.fitted
        same = fitted and any(layer in self.fitted_to for layer in self.observers)
        self.say(f"{first} {line}".strip(), [*self.shown.warnings, *[SAME_MARKS] * same])

    def builds_on(self, other: DockModel) -> bool:
        return other is self.finder

    def layer_removed(self, role: str) -> None:
        super().layer_removed(role)
        self.overlay.fade()

    def layer_edited(self, role: str) -> None:
        self.overlay.fade()

    def _under(self) -> list[Layer]:
        """Return the layers that draw the compared objects; one being drawn in stays clear."""
        found = map(self.finder.layers.get, ("centres", "outlines")) if self.finder else ()
        # An annotation that is no longer compared would mix its colours in all the same.
        earlier = filter(is_annotation, self.offered)
        return [
            layer
            for layer in (*found, self.chosen["result"], *self.observers, *earlier)
            if layer is not None and (isinstance(layer, Labels) or layer.mode == "pan_zoom")
        ]

    def _removed(self, event: Any) -> None:
        if event.value in self._ticked:
            self.tick(self._ticked)

    def _follow(self) -> None:
        listen, result = partial(self.subscriptions.listen, group="marks"), self.chosen["result"]
        self.subscriptions.drop("marks")
        for layer in {*self.chosen.values(), *self.observers} - {None}:
            changed = self.invalidate if layer is result else self._edited
            self.subscriptions.follow(layer, layer, changed)
            self.subscriptions.on_close(partial(self.subscriptions.drop, layer), "marks")
            listen(layer.events.mode, lambda _: self.overlay.fade())
            if isinstance(layer, Labels):
                listen(layer.events.labels_update, self.guarded(partial(changed, _BRUSH_MS)))

    def _edited(self, milliseconds: int = 0) -> None:
        self._truth = None
        self.invalidate(milliseconds)

    def _draw(self) -> None:
        if self.shown is None:
            self.agreement = None
            self.overlay.clear()
        else:
            self.overlay.show(self.shown.picture, self.shown.place, self.result)
            self.report()

    def _add_details(self) -> None:
        """Add the curves and the observers, which take several comparisons each."""
        result, panel = self.result, self.shown.panel if self.shown else None

        def work(progress: Progress) -> Any:
            if panel is None or len(panel.observers) < 2:
                return result.curve(), None
            options = {"settings": result.settings, "progress": progress}
            return result.curve(), compare_observers(result.found, panel, result.region, **options)

        def done(outcome: Any) -> None:
            curve, self.agreement = outcome
            self.detailed.emit(curve)

        self._side.submit(work, done)
