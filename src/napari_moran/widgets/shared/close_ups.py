"""A candidate between accepted and rejected ones, all at one display contrast."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QWidget

from napari_moran.backend.image import Array

ASKED, ACCEPTED, REJECTED = "#f0c020", "#2fb6a0", "#e0609a"
_HEIGHT, _GAP = 176, 3
# The ring around a candidate, as a share of its close-up.
_RING = 0.36


class CloseUps(QWidget):
    """The rejected on the left, the accepted on the right, and the question large between them."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("close_ups")
        self.setFixedHeight(_HEIGHT)
        self.pictures: dict[str, list[QImage]] = {}

    def sizeHint(self) -> QSize:
        return QSize(300, _HEIGHT)

    def show_pixels(
        self, asked: Array | None, accepted: Sequence[Array], rejected: Sequence[Array]
    ) -> None:
        """Show squares of pixels; with no question, nothing."""
        self.pictures = {}
        if asked is not None:
            every = [asked, *accepted, *rejected]
            # The middle of the others sets the range, so that one bright neighbour dims nothing.
            ends = np.array([np.nanpercentile(each, (2, 99.5)) for each in every])
            low = min(ends[0, 0], np.median(ends[:, 0]))
            high = np.median(ends[: 1 + len(accepted), 1])
            middle = asked[tuple(slice(n // 2 - 1, n // 2 + 2) for n in asked.shape)]
            high = max(high + (high - low) / 4, np.nanmax(middle))
            groups = {ASKED: [asked], ACCEPTED: accepted, REJECTED: rejected}
            self.pictures = {c: [_grey(p, low, high) for p in own] for c, own in groups.items()}
        self.update()

    def paintEvent(self, _: object) -> None:
        large = min(_HEIGHT, (self.width() - 2 * _GAP) * 3 / 5)
        small, left = (large - 2 * _GAP) / 3, (self.width() - large) / 2
        columns = {REJECTED: left - _GAP - small, ASKED: left, ACCEPTED: left + large + _GAP}
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for colour, pictures in self.pictures.items():
            side = large if colour == ASKED else small
            painter.setPen(QPen(QColor(colour), 1.2))
            for row, picture in enumerate(pictures):
                box = QRectF(columns[colour], row * (small + _GAP), side, side)
                painter.drawImage(box, picture)
                painter.drawRect(box.adjusted(0.5, 0.5, -0.5, -0.5))
                painter.drawEllipse(box.center(), _RING * side / 2, _RING * side / 2)
        painter.end()


def _grey(pixels: Array, low: float, high: float) -> QImage:
    shares = np.nan_to_num((pixels - low) / (high - low or 1)).clip(0, 1)
    grey = np.ascontiguousarray(255 * shares, np.uint8)
    height, width = grey.shape
    return QImage(grey.data, width, height, width, QImage.Format.Format_Grayscale8).copy()
