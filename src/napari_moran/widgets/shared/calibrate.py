"""The control that says which images the automatic values are chosen on, and shows them."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QLabel

from napari_moran.backend.moran.settings import DIAMETER_PER_ORDER
from napari_moran.backend.progress import Progress
from napari_moran.backend.stages import Stages
from napari_moran.io.wording import rounded
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.request import Shown
from napari_moran.widgets.model.scope import OPEN_IMAGES, THIS_IMAGE
from napari_moran.widgets.shared.actions import ask_for_folder, button
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.style import MUTED, Form, row, text_label

HELP = (
    "Size and least contrast are chosen once on these images, so that their counts can be "
    "compared. With a folder, you see what a batch on it will give."
)
_ASK = "ask"
_SIZES = {"order": DIAMETER_PER_ORDER, "spot_size": 1}
# The size itself stands beside its slider.
_SAID = ("level", "outline_cells")
# Sizes closer than this find much the same objects.
_DISTINCT = 1.5


class CalibrateOn(Choice):
    """`value` is `THIS_IMAGE`, `OPEN_IMAGES` or a folder's Path."""

    changed = Signal()

    def __init__(self, model: DockModel) -> None:
        super().__init__("calibrate_on")
        self._model = model
        self._folders: dict[Path, str] = {}
        self.show_value(THIS_IMAGE)
        self.currentIndexChanged.connect(model.guarded(self._picked))

    def show_value(self, on: str | Path) -> None:
        """Choose, also a folder that is not on offer yet, emitting nothing."""
        self._value = on
        self._folders |= {on: f"Folder {on.name}"} if isinstance(on, Path) else {}
        options = {THIS_IMAGE: "This image", OPEN_IMAGES: "The open images"}
        self.offer(options | self._folders | {_ASK: "A folder…"}, on)

    def choose_value(self, on: str | Path) -> None:
        """Choose as the user would."""
        self.show_value(on)
        self.changed.emit()

    def _picked(self) -> None:
        on = ask_for_folder(self._model, "Calibrate on") if self.value == _ASK else self.value
        self.show_value(on or self._value)
        if on:
            self.changed.emit()


class CalibrationRows(Form):
    """A finder's Calibrate on, the values chosen, and the sizes of object that the image holds."""

    def __init__(self, model: FinderModel) -> None:
        super().__init__()
        self._model, self._runner = model, model.new_follower()
        self._size = next(name for name in _SIZES if name in model.values)
        self._sized: object = None
        self.on, self.chosen = CalibrateOn(model), text_label(colour=MUTED)
        self.chosen.setObjectName("calibration")
        self.sizes: list[float] = []
        self._buttons = [
            button(
                model, f"size {at}", "Look for the objects of this size.", partial(self._use, at)
            )
            for at in range(2)
        ]
        self._offer = row(QLabel("Two sizes of object:"), *self._buttons)
        self.add("Calibrate on", self.on, HELP)
        self.add_note(self.chosen)
        self.add_row(self._offer)
        self.show_row(self._offer, False)
        self.on.changed.connect(lambda: model.calibrate_on(self.on.value))
        model.recalibrated.connect(lambda: self.on.show_value(model.calibration.on))
        model.changed.connect(self._show)
        model.rested.connect(self._find_sizes)

    def _show(self) -> None:
        shown = self._model.shown
        self.chosen.setText("" if shown is None else _in_words(shown))
        self.show_row(self.chosen, bool(self.chosen.text()))
        if shown is None or _question(shown) != self._sized:
            self._sized = None
            self.show_row(self._offer, False)

    def _find_sizes(self) -> None:
        shown = self._model.shown
        if shown is None or self._sized is not None or shown.settings.method == "published":
            return

        def work(progress: Progress) -> list[float]:
            from napari_moran.backend.engine.method import sizes

            search = shown.search(progress, Stages())
            cells = search.cells(frame := search.frame(search.stack.middle))
            inside = [cells.compartments if cells else None]
            found = sizes([frame], search.settings, cells=inside)
            distinct = [size for size in found if max(size / found[0], found[0] / size) > _DISTINCT]
            return found[:1] + distinct[:1]

        def done(found: list[float]) -> None:
            self._sized, self.sizes = _question(shown), sorted(found)
            step = shown.result.spacing_um.get("X")
            for each, size in zip(self._buttons, self.sizes, strict=False):
                width = size * _SIZES[self._size] * (step or 1)
                each.setText(f"{rounded(width, 2)} {'µm' if step else 'px'}")
            self.show_row(self._offer, len(found) > 1)

        self._runner.submit(work, done)

    def _use(self, at: int) -> None:
        self._model.update(**{self._size: self.sizes[at]})


def _question(shown: Shown) -> object:
    """Return all that the sizes in an image depend on."""
    asked = shown.request.settings
    own = ("method", "channel", "stack", "polarity", "cells_from", "pixel_size_um")
    return shown.request.source, shown.request.corner, [getattr(asked, name) for name in own]


def _in_words(shown: Shown) -> str:
    asked, used, words = shown.request.settings, shown.result.settings, []
    for name, spec in used.specs().items():
        if (
            name in _SAID
            and getattr(asked, name) is None
            and (value := getattr(used, name)) is not None
        ):
            if spec.kind is bool:
                words.append("only in cells" if value else "no cell outline")
            else:
                words.append(f"{spec.label.lower()} {rounded(value)} {spec.unit}".strip())
    return f"chose {', '.join(words)}" if words and used.method != "published" else ""
