"""One comparison of layers: read on the GUI thread, worked out in the background."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from napari.layers import Layer

from napari_moran.backend.comparison.compare import compare
from napari_moran.backend.comparison.observers import Panel, panel_of
from napari_moran.backend.comparison.result import Comparison
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.backend.progress import Progress
from napari_moran.backend.stages import Stages
from napari_moran.widgets.comparison.grid import Grid, found_reader, marks_reader, scored_reader
from napari_moran.widgets.comparison.overlay import Picture, picture_of
from napari_moran.widgets.model.placement import Placement


@dataclass(frozen=True, eq=False)
class Shown:
    """A comparison with all that the dock shows of it at once."""

    result: Comparison
    panel: Panel | None
    picture: Picture
    place: Placement
    warnings: tuple[str, ...]


class Truth:
    """The annotations and the region on a grid, read once however often the result changes."""

    def __init__(self, layers: list[Layer], region: Layer | None, grid: Grid) -> None:
        self.key = grid.key
        self._readers = {layer.name: marks_reader(layer, grid) for layer in layers}
        self._read_region = scored_reader(region, layers, grid)
        self._warnings = [text for layer in layers for text in layer.metadata.get("warnings", ())]
        self._stages = Stages()

    def job(
        self, result: Layer, grid: Grid, settings: CompareSettings, view: str
    ) -> Callable[[Progress], Shown]:
        """Return the work of comparing a result; jobs of one Truth must not overlap."""
        read_found, place, keep = found_reader(result, grid), grid.place, self._stages.reuse

        def work(progress: Progress) -> Shown:
            marks = keep(
                "marks", (), lambda: {name: read() for name, read in self._readers.items()}
            )
            region, found = keep("region", (), self._read_region), read_found()
            progress(0, 0)
            truth: Any = marks if len(marks) > 1 else next(iter(marks.values()))
            distance = settings.distance
            panel = keep("panel", distance, lambda: panel_of(truth, found, distance))
            # The slider may still stand where a larger panel had it.
            votes = panel and settings.votes and min(settings.votes, len(panel.observers))
            used = replace(settings, votes=votes or None)
            compared = compare(found, panel or truth, region, settings=used)
            _ = compared.summary(), compared.disagreements, compared.truth.sizes
            progress(0, 0)
            picture = picture_of(compared, panel, view, place)
            return Shown(compared, panel, picture, place, (*self._warnings, *compared.warnings))

        return work
