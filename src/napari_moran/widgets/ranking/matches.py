"""The ranked list of thumbnails."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QStyledItemDelegate

from napari_moran.backend.image import Array
from napari_moran.backend.similarity.result import Similarity
from napari_moran.widgets.shared.style import tooltip
from napari_moran.widgets.shared.table import Table

THUMBNAIL_PX = 50
_LEAST_NAME_PX = 80
_SCORES = {
    "profile": ("Profile", 3),
    "published": ("SimMolCC", 4),
    "published_prime": ("Paper", 2),
    "expected_rating": ("Rating", 2),
}
_HELP = (
    "Click a cell to see it beside the query, and a heading to sort. SimMolCC is the published "
    "score. Paper is SimMolCC′, the paper's calibration by two people's ratings of its own 15 "
    "cells. Rating is what your own ratings predict."
)


def pixmap(thumbnail: Array | None) -> QPixmap:
    """Return a thumbnail for Qt."""
    if thumbnail is None:
        return QPixmap()
    height, width = thumbnail.shape
    image = QImage(thumbnail.tobytes(), width, height, width, QImage.Format.Format_Grayscale8)
    return QPixmap.fromImage(image)


class _Thumbnails(QStyledItemDelegate):
    """Draws the entry whose index the table's cell holds."""

    result: Similarity

    def paint(self, painter: Any, option: Any, index: Any) -> None:
        painter.setRenderHint(painter.RenderHint.SmoothPixmapTransform)
        entry = self.result.entries[int(index.data())]
        painter.drawPixmap(option.rect, pixmap(entry.thumbnail))


class Matches(Table):
    """Unscored cells stay last, however the list is sorted."""

    # The index of the entry that the user has chosen.
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("matches")
        self._indices: Array = np.arange(0)
        self._sorted = -1
        self._thumbnails = _Thumbnails(self)
        self.setItemDelegateForColumn(0, self._thumbnails)
        self.setWordWrap(True)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setMinimumHeight(3 * THUMBNAIL_PX + 30)
        self.verticalHeader().setDefaultSectionSize(THUMBNAIL_PX)
        header = self.horizontalHeader()
        header.setStretchLastSection(False)
        header.setToolTip(tooltip(_HELP))
        header.sectionClicked.connect(self._best_first)
        self.setMouseTracking(True)
        self.entered.connect(self._tell_name)
        self.chosen.connect(lambda row: self.picked.emit(int(self._indices[row])))

    def show_ranking(self, result: Similarity, ranking: pd.DataFrame) -> None:
        """Show a ranking, or the result's table if no cell can be the query."""
        self._thumbnails.result, self._indices = result, ranking["index"].to_numpy()
        # A line may break after any separator in a name.
        names = ranking["name"].str.replace(r"([_/])", "\\1\u200b", regex=True)
        notes = ranking["note"]
        shown = {" ": ranking["index"], "Cell": names.where(notes == "", names + "\n" + notes)}
        published = result.settings.method == "published"
        for column, (title, digits) in _SCORES.items():
            if column in ranking and (published or column != "published_prime"):
                shown[title] = ranking[column].round(digits)
        self.show_table(pd.DataFrame(shown))
        for at, title in enumerate(shown):
            width = self.fontMetrics().horizontalAdvance(title) + 10 if at else THUMBNAIL_PX
            self.setColumnWidth(at, width)
        self._fit_names()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def pick(self, index: int | None) -> None:
        """Mark an entry's row, emitting nothing."""
        rows = np.flatnonzero(self._indices == index)
        self.choose(int(rows[0]) if len(rows) else None)

    def _fit_names(self) -> None:
        others = self.horizontalHeader().length() - self.columnWidth(1)
        self.setColumnWidth(1, max(self.viewport().width() - others, _LEAST_NAME_PX))

    def _tell_name(self, index: Any) -> None:
        self.setToolTip(tooltip(str(index.siblingAtColumn(1).data())))

    def _best_first(self, column: int) -> None:
        if column > 1 and column != self._sorted:
            self.horizontalHeader().setSortIndicator(column, Qt.SortOrder.DescendingOrder)
        self._sorted = column
