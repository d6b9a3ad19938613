"""The result of cluster detection."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_moran.backend.clusters.published.steps import Steps
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Objects[DetectSettings]):
    """Clusters found in an image; see `Objects` for the labels, tables and settings.

    Attributes
    ----------
    steps
        The published method's image after each step, "1a" to "4d", of the middle frame if
        there are several. Empty for the default method.
    outside
        How many spots were left out for lying outside the cells.
    """

    steps: Mapping[str, Array] = field(default_factory=dict)
    outside: int = 0

    @property
    def published(self) -> Steps | None:
        """The published method's steps, with their counts and histograms."""
        return self.steps if isinstance(self.steps, Steps) else None

    @property
    def extras(self) -> dict[str, Mapping[str, int]]:
        """Under "counts", the published method's number of pieces after each step."""
        steps = self.published
        return {"counts": {step: steps.count_after(step) for step in steps}} if steps else {}
