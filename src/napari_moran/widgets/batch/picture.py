"""A figure in a dock, just as it will be exported."""

from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import QSizePolicy, QWidget


class Picture(QWidget):
    """A figure as wide as the dock."""

    # Where, in shares of the figure from its bottom left.
    clicked = Signal(float, float)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self.pixmap = QPixmap()
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.hide()

    def show_png(self, png: bytes) -> None:
        """Show a picture, or with no bytes nothing."""
        self.pixmap.loadFromData(png)
        self.setVisible(bool(png))
        self.updateGeometry()
        self.update()

    def heightForWidth(self, width: int) -> int:
        return int(self._fitted(QSize(width, 420)).height())

    def paintEvent(self, event: QPaintEvent) -> None:
        size, painter = self._fitted(self.size()), QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        left = (self.width() - size.width()) // 2
        painter.drawPixmap(left, 0, size.width(), size.height(), self.pixmap)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        size, at = self._fitted(self.size()), event.position()
        across = (at.x() - (self.width() - size.width()) / 2) / size.width()
        self.clicked.emit(across, 1 - at.y() / size.height())

    def _fitted(self, room: QSize) -> QSize:
        return self.pixmap.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
