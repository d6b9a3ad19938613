"""Opening annotation files, showing how one was read, and reading it another way."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from superqt.utils import signals_blocked

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.annotation import Annotation
from napari_moran.io.annotations.settings import AnnotationSettings
from napari_moran.widgets.annotation_reader import annotation_layer, annotation_on
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.shared.actions import ask_to_open_several
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.style import MUTED, Fold, column, text_label

_FIRST = ("unit", "origin", "swap_xy", "invert", "pixel_size_um")


class Reading:
    """The part of the dock that appears when the annotation came from a file."""

    def __init__(self, model: ComparisonModel) -> None:
        self._model, self._runner = model, model.new_runner(bar=True)
        self._runner.failed.connect(self._failed)
        # Files that have no layer yet, since they could not be read as they were set to be.
        self._unread: Sequence[Path] = ()
        self.words = text_label(colour=MUTED)
        self.words.setObjectName("reading")
        self.form = SettingsForm(AnnotationSettings, _FIRST, fold_title="Planes and classes")
        self._fold = Fold("Read the file another way", self.form)
        self.widget = column(self.words, self._fold)
        self.form.changed.connect(model.guarded(self._read_again))
        self._described: Layer | None = None
        self.widget.hide()
        model.rechosen.connect(self._describe)

    def ask(self) -> None:
        """Ask for one annotation file, or for one of each observer."""
        if paths := ask_to_open_several(self._model, "Open annotations"):
            self.open(paths)

    def open(self, paths: Sequence[Path], settings: AnnotationSettings | None = None) -> None:
        """Open files as the annotation; several are one observer each."""
        self._unread = paths
        self._show(settings or AnnotationSettings())
        self._read(paths, [], self.form.settings)

    def _read_again(self) -> None:
        if self._unread:
            self._read(self._unread, [], self.form.settings)
            return
        layers = [each for each in self._model.observers if _path(each)]
        self._read([Path(_path(layer)) for layer in layers], layers, self.form.settings)

    def _read(self, paths: Sequence[Path], old: list[Layer], settings: AnnotationSettings) -> None:
        image = self._model.image
        earlier = [(Path(_path(layer)), _settings(layer), layer.data) for layer in old]

        def untouched(path: Path, read_as: AnnotationSettings, data: Any) -> bool:
            try:
                as_read = annotation_layer(annotation_on(image, path, read_as), path, image)[0]
            except InputError:
                return False
            return np.array_equal(as_read, data)

        def work(progress: Progress) -> tuple[list[Annotation], list[bool]]:
            annotations: list[Annotation] = []
            for path in paths:
                progress(len(annotations), len(paths))
                annotations.append(annotation_on(image, path, settings))
            return annotations, [untouched(*each) for each in earlier]

        def done(outcome: tuple[list[Annotation], list[bool]]) -> None:
            pairs = zip(outcome[0], paths, strict=True)
            spent = [layer for layer, same in zip(old, outcome[1], strict=True) if same]
            self._add([self._layer(*pair, image, settings) for pair in pairs], old, spent)

        self._runner.submit(work, done)

    def _layer(self, read: Annotation, path: Path, image: Any, settings: Any) -> Layer:
        layer = Layer.create(*annotation_layer(read, path, image))
        layer.metadata.update(read_as=settings.as_dict(), warnings=list(read.warnings))
        return layer

    def _add(self, new: list[Layer], old: list[Layer], spent: list[Layer]) -> None:
        """Put new layers in the place of old ones, and remove those that were never edited."""
        model, layers = self._model, self._model.viewer.layers
        others = [layer for layer in model.observers if old and layer not in old]
        for layer in spent:
            if layer in layers:
                layers.remove(layer)
        layers.extend(new)
        model.choose("annotation", new[0])
        model.tick([*new[1:], *others])

    def _failed(self, _: Exception) -> None:
        if self._unread:
            self.words.setText(f"Not read yet: {', '.join(path.name for path in self._unread)}")
            self.widget.show()
            self._fold.expand(animate=False)

    def _describe(self) -> None:
        if (layer := self._model.chosen["annotation"]) is self._described:
            return
        self._described, self._unread = layer, ()
        self.widget.setVisible(layer is not None and bool(_path(layer)))
        if layer is not None and _path(layer):
            self.words.setText(f"Read as {layer.metadata.get('reading', 'the file says')}.")
            self._show(_settings(layer))

    def _show(self, settings: AnnotationSettings) -> None:
        with signals_blocked(self.form):
            self.form.apply(settings)


def _path(layer: Layer) -> str:
    return str(layer.metadata.get("annotation_path", ""))


def _settings(layer: Layer) -> AnnotationSettings:
    return AnnotationSettings(**layer.metadata.get("read_as", {}))
