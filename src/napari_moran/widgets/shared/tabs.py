"""Tabs that draw only while in front, and unlike Qt's are only as tall as that page."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from qtpy.QtWidgets import QScrollArea, QTabBar, QVBoxLayout, QWidget

from napari_moran.widgets.model.base import Call
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.shared.style import lay_out

M = TypeVar("M", bound=LiveModel[Any])


class Tab(QWidget, Generic[M]):
    """A page that knows its model and nothing of its dock; add its widgets to `rows`."""

    title: ClassVar[str]
    # Whether `draw` waits for the sliders to rest.
    slow: ClassVar[bool] = False

    def __init__(self, model: M) -> None:
        super().__init__()
        self.model, self.in_front, self.built = model, False, False
        self.rows = QVBoxLayout(self)
        lay_out(self.rows)

    def add(self, *widgets: QWidget, grows: QWidget | None = None) -> None:
        """Add widgets one above another; one of them may take the spare height."""
        for widget in widgets:
            self.rows.addWidget(widget, int(widget is grows))

    def build(self) -> None:
        """Make the widgets; called when the tab first comes to the front, to open docks quickly."""

    def applies(self) -> bool:
        """Tell whether to offer the tab for the result on screen, which may be None."""
        return True

    def draw(self) -> None:
        """Show the result; called while in front, when there is one."""

    def leave(self) -> None:
        """Undo `draw`, since the tab is no longer in front or there is no result."""

    def exports(self) -> Mapping[str, Call]:
        """Return its entries of the Export menu."""
        return {}

    def redraw(self, *_: object) -> None:
        """Call `draw` or `leave` soon."""
        self.model.soon(self._redraw)

    def scroll_into_view(self) -> None:
        """Scroll the dock to show as much of this page as it can, with the tabs above it."""
        for area in self.window().findChildren(QScrollArea):
            if area.isAncestorOf(tabs := self.parent()):
                bar, hidden = area.verticalScrollBar(), tabs.y() + tabs.height() - area.height()
                bar.setValue(max(bar.value(), min(tabs.y(), hidden)))

    def _redraw(self) -> None:
        wanted = self.in_front and self.model.shown is not None and self.applies()
        if self.built:
            (self.draw if wanted else self.leave)()


class Tabs(QWidget):
    """A bar, and below it one of the pages."""

    def __init__(self, *pages: Tab[Any]) -> None:
        super().__init__()
        self.pages, self.bar, self._model = pages, QTabBar(), pages[0].model
        self.bar.setDrawBase(False)
        self.bar.setExpanding(False)
        self.bar.setStyleSheet("QTabBar::tab { padding: 3px 3px; min-width: 0; }")
        lay_out(layout := QVBoxLayout(self), self.bar)
        for page in pages:
            self.bar.addTab(page.title)
            layout.addWidget(page, 1)
        self.bar.currentChanged.connect(self._show)
        self.bar.currentChanged.connect(lambda at: self._model.soon(pages[at].scroll_into_view, 50))
        self._model.changed.connect(self._result_changed)
        self._model.rested.connect(self._rested)
        self._show(0)
        self._result_changed()

    def __getitem__(self, title: str) -> Any:
        return next(page for page in self.pages if page.title == title)

    def open(self, title: str) -> Any:
        """Bring a page to the front, and return it."""
        self.bar.setCurrentIndex(self.pages.index(self[title]))
        return self[title]

    def exports(self) -> dict[str, Call]:
        """Return all the pages' entries of the Export menu."""
        return {entry: call for page in self.pages for entry, call in page.exports().items()}

    def _show(self, chosen: int) -> None:
        for at, page in enumerate(self.pages):
            if at == chosen and not page.built:
                page.built = True
                page.build()
            if page.in_front or at == chosen:
                page.redraw()
            page.in_front = at == chosen
            page.setVisible(page.in_front)

    def _result_changed(self) -> None:
        for at, page in enumerate(self.pages):
            if self.bar.isTabVisible(at) != page.applies():
                self.bar.setTabVisible(at, page.applies())
            if page.in_front and (self._model.shown is None or not page.slow):
                page.redraw()

    def _rested(self) -> None:
        if (page := self.pages[self.bar.currentIndex()]).slow:
            page.redraw()
