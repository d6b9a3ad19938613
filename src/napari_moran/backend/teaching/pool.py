"""The candidates of all the frames that are taught on."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_moran.backend.engine import method as engine
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.features import diameter, features_of
from napari_moran.backend.image import Array
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.taught import FEATURES

_DIGITS = 3
# A close-up reaches this many object diameters from its centre, and at least so many pixels.
_CLOSE_UP, _LEAST_CLOSE_UP = 2.0, 12


@dataclass(frozen=True, eq=False)
class Page:
    """One frame's candidates. The frame begins at `corner` of a frame of image number `image`."""

    image: int
    frame: Frame
    corner: tuple[int, ...]
    checksum: str
    positions: Array
    features: Array
    at_border: Array

    @classmethod
    def of(
        cls,
        image: int,
        frame: Frame,
        corner: tuple[int, ...],
        cells: Array | None,
        settings: Finder,
    ) -> "Page":
        """Find the candidates of a frame, in its `cells` if it has any."""
        found = engine.candidates(frame, settings, cells=cells)
        features = features_of(frame, found, settings).round(_DIGITS)
        inside = np.minimum(found.positions, np.array(frame.pixels.shape) - 1 - found.positions)
        at_border = inside[:, -2:].min(axis=1) < diameter(settings)
        return cls(image, frame, corner, checksum(frame), found.positions, features, at_border)

    def distances(self, point: Sequence[float] | Array) -> Array:
        """Return how far each candidate is from a place in the frame, in pixel widths."""
        return np.asarray(np.linalg.norm((self.positions - point) * self.frame.aspect, axis=1))

    def close_up(self, number: int, settings: Finder) -> Array:
        """Return the square of the plane around a candidate; NaN where there is no pixel."""
        *plane, y, x = self.positions[number]
        far = max(math.ceil(_CLOSE_UP * diameter(settings)), _LEAST_CLOSE_UP)
        box = (*plane, slice(max(y - far, 0), y + far + 1), slice(max(x - far, 0), x + far + 1))
        pixels = self.frame.pixels[box].astype(float)
        if self.frame.valid is not None:
            pixels[~self.frame.valid[box]] = np.nan
        before = np.maximum(far - np.array([y, x]), 0)
        return np.pad(
            pixels, np.c_[before, 2 * far + 1 - before - pixels.shape], constant_values=np.nan
        )


class Pool:
    """Pages, with one row of `features` for each of their candidates."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self.pages = list(pages)
        self.features = np.vstack([np.empty((0, len(FEATURES))), *(p.features for p in pages)])
        counts = [len(page.positions) for page in pages]
        # A page that was only clicked on is none of the images that questions are about.
        self.askable = np.repeat([page.image >= 0 for page in pages], counts)
        # What the frame's border cuts is hard to judge.
        self.at_border = np.concatenate([page.at_border for page in pages])
        self._starts = np.cumsum([0, *counts])

    def rows(self, page: Page) -> Array:
        """Return the rows of a page's candidates."""
        at = self.pages.index(page)
        return np.arange(self._starts[at], self._starts[at + 1])

    def locate(self, row: int) -> tuple[Page, int]:
        """Return a row's page, and its number there."""
        at = int(np.searchsorted(self._starts, row, "right")) - 1
        return self.pages[at], int(row - self._starts[at])

    def page_with(self, wanted: str) -> Page | None:
        """Return the page of a frame with this `checksum`, if there is one."""
        return next((page for page in self.pages if page.checksum == wanted), None)


def checksum(frame: Frame) -> str:
    """Return what tells a frame from others, whatever its file is called."""
    return f"{zlib.crc32(frame.pixels.data):08x}"
