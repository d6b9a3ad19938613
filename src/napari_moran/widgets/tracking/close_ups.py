"""A strip of close-ups along a track."""

import numpy as np
from qtpy.QtCore import QRect, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.photometry import read_volume
from napari_moran.backend.tracking.result import Tracks

_COUNT, _SIDE = 8, 41
# Each close-up's frame, whether the spot was seen there, and its 8-bit pixels.
CloseUps = list[tuple[int, bool, Array]]


def close_ups(result: Tracks, track: int) -> CloseUps:
    """Cut out evenly spaced frames, from just before the track to just after, at one contrast."""
    objects, rows = result.recording.objects, result.traces[result.traces["track"] == track]
    if objects is None:
        return []
    seen = rows["t"][rows["phase"] == "seen"]
    rows = rows[rows["t"].between(seen.min() - 1, seen.max() + 1)]
    rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _COUNT).round().astype(int))]
    reach, patches = np.arange(-(far := round(2 * result.recording.widths[2])), far + 1), []
    for row in rows.itertuples():
        volume = read_volume(objects, row.t)
        centre = getattr(row, "z", 0), row.y, row.x
        z, y, x = (
            np.clip(round(at) + reach, 0, length - 1)
            for at, length in zip(centre, volume.shape, strict=True)
        )
        patches.append(volume[z[far]][np.ix_(y, x)])
    low, high = np.nanpercentile(patches, [5, 99.9])
    grey = np.nan_to_num(255 * np.clip((np.array(patches) - low) / (high - low or 1), 0, 1))
    return list(zip(rows["t"], rows["phase"] == "seen", grey.astype(np.uint8), strict=True))


class Strip(QWidget):
    """Shows close-ups with their frames' numbers, in brackets where the spot was not seen."""

    clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("close_ups")
        self.setFixedHeight(_SIDE)
        self.shown: CloseUps = []

    def show_close_ups(self, shown: CloseUps) -> None:
        """Replace the pictures."""
        self.shown = shown
        self.setVisible(bool(shown))
        self.update()

    @property
    def _side(self) -> int:
        return min(_SIDE, int(self.width()) // _COUNT)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, font = QPainter(self), self.font()
        font.setPixelSize(9)
        painter.setFont(font)
        painter.setPen(QColor("yellow"))
        for at, (frame, seen, pixels) in enumerate(self.shown):
            box, side = QRect(at * self._side, 0, self._side - 1, self._side - 1), len(pixels)
            data = pixels.tobytes()
            painter.drawImage(box, QImage(data, side, side, side, QImage.Format.Format_Grayscale8))
            painter.drawText(box, Qt.AlignmentFlag.AlignLeft, str(frame) if seen else f"({frame})")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (at := int(event.position().x()) // self._side) < len(self.shown):
            self.clicked.emit(self.shown[at][0])
