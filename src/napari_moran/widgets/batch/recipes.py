"""Choosing what a batch does: the settings of an open dock, of a file, or the defaults."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from napari_moran.backend.errors import InputError
from napari_moran.backend.taught import Taught
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.batch.recipe import NAME, Recipe
from napari_moran.widgets.batch.fields import text_field
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.model.corrections import all_corrections
from napari_moran.widgets.model.scope import Scope
from napari_moran.widgets.shared.actions import SETTINGS, ask_to_open
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.dock import Dock, open_docks
from napari_moran.widgets.shared.style import MUTED, WARNING, Form, row, text_label, tooltip

_ASK_FOR_FILE = "file"
_NOT_CORRECTED = (
    "The dock's corrections are not used; save them as NAME.edits.json among the results, or "
    "correct under Review."
)
_NOT_SAVED = (
    "A batch cannot count in “{}” as the dock does; save such a file for each image, and name "
    "it under “{}”."
)
_ONE_FILE = "All images are counted in the cells of {}; for their own, write {} under “Cells”."
_OTHER_IMAGES = "A batch calibrates on the images above and the dock did not, so counts may differ."
_OUTLINES = "region", "cells"
# The files that go with each image: a field's example and help.
_FILES = {
    "annotation": (
        "{name}.mask.tif, .roi, .zip…",
        "The file beside each image; {name} is the image's name, and * takes in several "
        "observers. Left empty, the usual names are tried.",
    ),
    "region": (
        "none, or such as {name}.roi",
        "ROIs or a mask: one file for all images, or one beside each, where {name} is the "
        "image's name.",
    ),
    "cells": ("none, or such as {name}.cells.zip", "The cells to count in: ROIs or labels."),
    "single_stain": ("none", "An image with only one of the stains, which shows bleed-through."),
}


class RecipeChoice(QWidget):
    """Where the settings come from, and which files go with each image; `more` is to fold away."""

    changed = Signal()

    def __init__(self, model: BatchModel) -> None:
        super().__init__()
        self._model = model
        # Settings from a file or a result folder, with their name in the list.
        self._taken: dict[Path, tuple[Recipe, str]] = {}
        self._chosen: Dock | Path | str | None = None
        self._by_user = False
        self.source, self._note = Choice("settings"), text_label(colour=MUTED)
        self._cautions = text_label(colour=WARNING)
        self._cautions.setObjectName("differences")
        self.channels = Choice("first_channel"), Choice("second_channel")
        for choice in self.channels:
            choice.setMinimumContentsLength(1)
        self._words = text_field("pair_first", "_pre"), text_field("pair_second", "_post")
        self._pair, self._stains = row(*self._words), row(*self.channels)
        self.files = {name: text_field(name, example) for name, (example, _) in _FILES.items()}
        self.per_image = QCheckBox("each image on its own")
        self.per_image.setObjectName("per_image")

        self._form, self.more = Form(), Form()
        self._form.add("Channel", self._stains, "Which of the files of each field are analysed.")
        self._form.add(
            "Paired files",
            self._pair,
            "If the channels are separate files, the parts of their names that tell them apart.",
        )
        for name, field in self.files.items():
            form = self.more if name == "single_stain" else self._form
            form.add(name.replace("_", " ").capitalize(), field, _FILES[name][1])
            field.editingFinished.connect(model.guarded(self._show_cautions))
        self.more.add("Calibrate", self.per_image, "For unrelated pictures: counts then differ.")
        # The list takes the dock's whole width, since its entries are long.
        self.source.setToolTip(tooltip("A dock's settings are taken as they are at Run."))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (text_label("Settings"), self.source, self._note, self._cautions, self._form):
            layout.addWidget(widget)
        self.source.currentIndexChanged.connect(model.guarded(self._picked))
        model.names.changed.connect(self._describe)

    @property
    def recipe(self) -> Recipe:
        """The recipe as it is now."""
        recipe = self._stated()
        files: dict = {name: field.text().strip() or None for name, field in self.files.items()}
        files["annotation"] = files["annotation"] if recipe.annotated else None
        files["single_stain"] = files["single_stain"] if recipe.takes_pair else None
        for name in _OUTLINES if isinstance(self.source.value, Dock) else ("cells",):
            files[name] = files[name] or getattr(recipe, name)
        words = self._words[0].text().strip(), self._words[1].text().strip()
        by_words = recipe.takes_pair and any(words) and not self._pair.isHidden()
        recipe = replace(
            recipe, pair=words if by_words else None, per_image=self.per_image.isChecked(), **files
        )
        if self._stains.isHidden():
            return recipe
        stains = [choice.value for choice in self.channels[: len(recipe.finders)]]
        # What the run would take anyway is left unsaid, as on the command line.
        unsaid = not any(finder.channel for finder in recipe.finders)
        usual = unsaid and tuple(stains) == self._model.names.design.channels
        return recipe if usual else recipe.on_channels(stains)

    @property
    def scope(self) -> Scope:
        """What the chosen dock's result rests on besides its settings."""
        return self.source.value.scope if isinstance(self.source.value, Dock) else Scope()

    @property
    def cautions(self) -> list[str]:
        """Where a batch will count otherwise than the chosen dock."""
        scope = self.scope
        cautions = [
            _NOT_SAVED.format(layer.name, role.capitalize())
            for role, layer in scope.unsaved.items()
            if not self.files[role].text().strip()
        ]
        with suppress(InputError):  # the note says so
            if (cells := self.recipe.cells) and NAME not in cells:
                cautions.append(_ONE_FILE.format(Path(cells).name, NAME))
        if scope.spots is not None:
            cautions.append(f"A batch finds the spots itself; it cannot link “{scope.spots.name}”.")
        if scope.image and any(each.edits for each in all_corrections(scope.image).values()):
            cautions.append(_NOT_CORRECTED)
        return cautions

    def renew(self) -> None:
        """List the docks that are open now, and show what the chosen one says."""
        docks = [each for each in open_docks(self._model.viewer, Dock) if _is_source(each)]
        options: dict[Dock | Path | str, str] = {each: f"{each.title} dock" for each in docks}
        options |= {name: each.title for name, each in ANALYSES.items()}
        options |= {path: name for path, (_, name) in self._taken.items()}
        preferred = [self._chosen] if self._by_user else docks[-1:]
        self.source.offer(
            options | {_ASK_FOR_FILE: "From a file…"}, *preferred, next(iter(options))
        )
        self._describe()

    def take(self, path: Path, recipe: Recipe, name: str) -> None:
        """Offer and choose a recipe that was read from a file."""
        self._taken, self._chosen, self._by_user = {path: (recipe, name)}, None, True
        self.source.offer({path: name}, path)
        self._describe()
        self._show_pair(recipe.pair)
        for key, field in self.files.items():
            field.setText(getattr(recipe, key) or "")
        self.per_image.setChecked(recipe.per_image)
        self.renew()

    def _picked(self) -> None:
        if self.source.value != _ASK_FOR_FILE:
            self._by_user = True
            self._describe()
            return
        try:
            if path := ask_to_open(self._model, "Load settings", SETTINGS):
                self.take(path, Recipe.load(path), path.name)
        finally:
            self.renew()

    def _stated(self) -> Recipe:
        source = self.source.value
        if isinstance(source, Path):
            return self._taken[source][0]
        if isinstance(source, str):
            analysis = ANALYSES[source]
            return Recipe(*filter(None, [analysis.after, analysis.settings()]))
        settings = source.settings
        roles = getattr(source, "all_settings", {settings.analysis: settings})
        if (analysis := ANALYSES[settings.analysis]).after and len(roles) <= analysis.channels:
            raise InputError(
                f"A batch has to find the objects itself; in {source.title}, choose "
                "images or the results of another dock."
            )
        return Recipe.of(roles, region=source.scope.files.get("region"))

    def _describe(self) -> None:
        source, before = self.source.value, self._chosen
        self._chosen = source
        try:
            recipe = self._stated()
            note = _departures(recipe)
            if isinstance(source, Dock) and self._calibrates_otherwise(recipe):
                note += f"\n{_OTHER_IMAGES}"
        except InputError as error:
            recipe, note = Recipe(), str(error)
        words = _pair_of(source) if recipe.takes_pair and isinstance(source, Dock) else None
        if source != before and words:
            self._show_pair(words)
        stains = self._model.names.design.channels
        self._offer_stains(recipe, stains, words, afresh=source != before)
        self._note.setText(note)
        self._form.show_row(self._stains, bool(stains) and not recipe.pair)
        self._form.show_row(self._pair, recipe.takes_pair and self._stains.isHidden())
        self._form.show_row(self.files["annotation"], recipe.annotated)
        self.more.show_row(self.files["single_stain"], recipe.takes_pair)
        for name in _OUTLINES:
            taken = isinstance(source, Dock) and getattr(recipe, name)
            self.files[name].setPlaceholderText(taken or _FILES[name][0])
        self._show_cautions()
        self.changed.emit()

    def _show_cautions(self) -> None:
        self._cautions.setText("\n".join(self.cautions))
        self._cautions.setVisible(bool(self._cautions.text()))

    def _calibrates_otherwise(self, recipe: Recipe) -> bool:
        names = self._model.names
        same = self.scope.calibrated_on == names.folder and names.as_found
        unset = any(getattr(finder, "level", 0) is None for finder in recipe.finders)
        return unset and names.folder is not None and not same

    def _offer_stains(
        self, recipe: Recipe, stains: tuple[str, ...], words: tuple[str, str] | None, afresh: bool
    ) -> None:
        options: dict[str | None, str] = {} if recipe.takes_pair else {None: "each on its own"}
        options |= {stain: stain for stain in stains}
        self.channels[1].setVisible(recipe.takes_pair)
        for at, (choice, finder) in enumerate(zip(self.channels, recipe.finders, strict=False)):
            kept = [] if afresh or choice.value is None else [choice.value]
            asked = filter(None, [finder.channel, words and words[at]])
            choice.offer(options, *kept, *asked, *list(options)[at : at + 1])

    def _show_pair(self, words: tuple[str, str] | None) -> None:
        for field, word in zip(self._words, words or ("", ""), strict=True):
            field.setText(word)


def _is_source(dock: Dock) -> bool:
    return dock.settings is not None and dock.settings.analysis in ANALYSES


def _departures(recipe: Recipe) -> str:
    """Name the settings that are not at their defaults."""
    lines = []
    for role, settings in recipe.roles.items():
        values = settings.as_dict()
        changed = [
            f"{spec.label.lower()} {_worded(values[name])} {spec.unit}".strip()
            for name, spec in settings.specs().items()
            if values[name] != spec.default and spec.method in (None, values.get("method"))
        ]
        if changed:
            lines.append(f"{role.title()}: " * (len(recipe.roles) > 1) + ", ".join(changed))
    lines += [f"{name} in {file}" for name in _OUTLINES if (file := getattr(recipe, name))]
    return "\n".join(lines) or "all at their defaults"


def _worded(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return f"by {Taught.of(value)}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _pair_of(dock: Dock) -> tuple[str, str] | None:
    """Return the word in which the names of a Colocalization dock's two files differ."""
    layers = dock.first.layer, dock.second.layer
    one, other = (re.split(r"[-_. ]", Path(each.metadata.get("path", "")).name) for each in layers)
    differing = [words for words in zip(one, other, strict=False) if words[0] != words[1]]
    return differing[0] if len(differing) == 1 and len(one) == len(other) else None
