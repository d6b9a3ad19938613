"""Corrections of one image of a batch, whose file lies in its result folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari.layers import Layer

from napari_moran.backend.progress import Progress
from napari_moran.batch.correcting import update_results
from napari_moran.batch.results import Results
from napari_moran.io.edits import save_edits, stored_edits
from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.corrections import Corrections
from napari_moran.widgets.model.live import LiveModel


@dataclass(frozen=True)
class InResults:
    """An image's layer and corrections; `saved()` is called once the tables have followed."""

    image: Layer
    corrections: Corrections
    results: Results
    file: Path
    saved: Call

    def save(self, model: LiveModel[Any]) -> None:
        """Store the corrections, and then have the tables and the report follow."""
        known, stored = self.corrections.saved, stored_edits(self.file)
        # A run may have added what another program did to the labels meanwhile.
        if stored != known and stored[: len(known)] == known:
            self.corrections.become((*self.corrections.edits, *stored[len(known) :]))
        save_edits(self.file, self.corrections.edits)
        self.corrections.saved = self.corrections.edits
        model.rerun()

        def write(progress: Progress) -> None:
            update_results(self.results, progress)
            model.later(0, self.saved)

        model.save(self.results.out / "summary.csv", write)

    def clear_away(self, model: LiveModel[Any]) -> None:
        """Remove the layers, but only hide an image with corrections that are not saved."""
        model.layers.remove()
        if self.image in model.viewer.layers:
            self.image.visible = False
            if not self.corrections.unsaved:
                model.viewer.layers.remove(self.image)
