"""Choosing what a batch does: the settings of an open dock, of a file, or the defaults."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import ANALYSES, FINDERS
from napari_moran.batch.recipe import Recipe
from napari_moran.widgets.batch.fields import text_field
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.dock import Dock, open_docks
from napari_moran.widgets.shared.exports import SETTINGS
from napari_moran.widgets.shared.style import MUTED, Form, row, text_label

_ASK_FOR_FILE = "file"


class RecipeChoice(QWidget):
    """Where the settings come from, and which further files go with each image."""

    changed = Signal()

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self._file: Path | None = None
        self._chosen: Any = None
        self._by_user = False
        self.source = Choice("settings")
        self._note = text_label(colour=MUTED)
        self._words = text_field("pair_first", "_pre"), text_field("pair_second", "_post")
        self._pair = row(*self._words)
        self._annotation = text_field("annotation", "{name}.mask.tif, .roi, .zip…")
        self.region = text_field("region", "none, or such as {name}.roi")
        self._form = form = Form()
        form.add("Settings", self.source, "A dock's settings are taken as they are at Run.")
        form.add_note(self._note)
        form.add(
            "Paired files",
            self._pair,
            "If the channels are separate files, the parts of their names that tell them apart.",
        )
        form.add(
            "Annotation",
            self._annotation,
            "The file beside each image; {name} is the image's name, and * takes in several "
            "observers. Left empty, the usual names are tried.",
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(form)
        self.source.currentIndexChanged.connect(dock.guarded(self._picked))
        dock.siblings_changed.connect(dock.guarded(self.renew))

    @property
    def recipe(self) -> Recipe:
        """The recipe as it is now."""
        recipe = self._stated()
        words = self._words[0].text().strip(), self._words[1].text().strip()
        if recipe.takes_pair:
            recipe = replace(recipe, pair=words if any(words) else None)
        if recipe.annotated:
            recipe = replace(recipe, annotation=self._annotation.text().strip())
        return replace(recipe, region=self.region.text().strip())

    @property
    def cautions(self) -> list[str]:
        """What a batch cannot take over from the chosen dock."""
        regions = getattr(getattr(self.source.value, "picker", None), "regions", None)
        if regions is None or regions.layer is None or self.region.text().strip():
            return []
        return ["The region drawn in the dock is not used; name region files under More settings."]

    def renew(self) -> None:
        """List the docks that are open now, and show what the chosen one says."""
        docks = [each for each in open_docks(self._dock.viewer, Dock) if _is_source(each)]
        options: dict[Any, str] = {each: f"{each.title} dock" for each in docks}
        options |= {kind: f"Defaults: {ANALYSES[name].title}" for name, kind in FINDERS.items()}
        options |= {self._file: self._file.name} if self._file else {}
        preferred = [self._chosen] if self._by_user else docks[-1:]
        self.source.offer(
            options | {_ASK_FOR_FILE: "From a file…"}, *preferred, next(iter(options))
        )
        self._describe()

    def _picked(self) -> None:
        if self.source.value != _ASK_FOR_FILE:
            self._by_user = True
            self._describe()
            return
        try:
            if path := self._dock.ask_to_open("Load settings", SETTINGS):
                self._show_files(Recipe.load(path))
                self._file = self._chosen = path
                self._by_user = True
        finally:
            self.renew()

    def _stated(self) -> Recipe:
        source = self.source.value
        if isinstance(source, Path):
            return Recipe.load(source)
        if not isinstance(source, Dock):
            return Recipe(source())
        settings: Any = source.settings
        roles = getattr(source, "all_settings", {settings.analysis: settings})
        if (analysis := ANALYSES[settings.analysis]).after and len(roles) <= analysis.channels:
            raise InputError(
                f"A batch has to find the objects itself; in {source.title}, choose "
                "images or the results of another dock."
            )
        return Recipe.of(roles)

    def _describe(self) -> None:
        source, before = self.source.value, self._chosen
        self._chosen = source
        try:
            recipe = self._stated()
            note = _departures(recipe)
        except InputError as error:
            recipe, note = Recipe(), str(error)
        if source is not before and recipe.takes_pair and isinstance(source, Dock):
            self._show_pair(_pair_of(source))
        self._note.setText(note)
        self._form.show_row(self._pair, recipe.takes_pair)
        self._form.show_row(self._annotation, recipe.annotated)
        self.changed.emit()

    def _show_files(self, recipe: Recipe) -> None:
        self._show_pair(recipe.pair)
        self._annotation.setText(recipe.annotation or "")
        self.region.setText(recipe.region or "")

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
    return "\n".join(lines) or "all at their defaults"


def _worded(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _pair_of(dock: Any) -> tuple[str, str] | None:
    """Return the word in which the names of a Colocalization dock's two files differ."""
    layers = dock.first.layer, dock.second.layer
    one, other = (re.split(r"[-_. ]", Path(each.metadata.get("path", "")).name) for each in layers)
    differing = [words for words in zip(one, other, strict=False) if words[0] != words[1]]
    return differing[0] if len(differing) == 1 and len(one) == len(other) else None
