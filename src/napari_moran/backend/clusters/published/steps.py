"""The image after each step, made when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from napari_moran.backend.clusters.published.levels import LevelHistogram
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import Frame

STEP_NAMES = {
    "1a": "Brighter than the coverslip",
    "1b": "The cell, without specks",
    "2a": "Brighter than the membrane",
    "2b": "Laplacian edges",
    "2c": "Divided at Laplacian edges",
    "3a": "Canny edges and the cell's outline",
    "3b": "Divided at Canny edges",
    "3c": "Numbered pieces",
    "3d": "Edge pixels given back",
    "4a": "Touching an inner edge",
    "4b": "Away from the cell's outline",
    "4c": "At least 5 pixels",
    "4d": "Unusually bright",
}
# From this step on the images are labels; before it they are masks.
FIRST_NUMBERED = "3c"


@dataclass(frozen=True, eq=False)
class Steps(Mapping[str, Array]):
    """The image after each step, made on every look-up so that none takes up memory.

    Attributes
    ----------
    count_after
        Returns the number of pieces, or edges, after a step.
    histograms
        Those that steps "1a" and "4d" read their levels from.
    level
        Step 4d's level, if it has one.
    kept
        For steps "4a" to "4d", whether each piece of step 3d is still there.
    """

    frame: Frame
    image_after: Callable[[str], Array]
    count_after: Callable[[str], int]
    histograms: Mapping[str, tuple[LevelHistogram, ...]]
    level: float | None
    kept: Mapping[str, Array]

    def __getitem__(self, step: str) -> Array:
        if step not in STEP_NAMES:
            raise KeyError(step)
        return self.image_after(step)

    def __iter__(self) -> Iterator[str]:
        return iter(STEP_NAMES)

    def __len__(self) -> int:
        return len(STEP_NAMES)
