"""A result that follows its inputs. Whether it is stale is decided here, for every dock."""

import time
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

from napari import Viewer
from psygnal import Signal

from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import Settings
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.layers import ResultLayers
from napari_moran.widgets.model.runner import Later, Runner

S = TypeVar("S")

# Slow views wait until the sliders have rested this long.
REST_MS = 200
# While a slider is dragged, a run may take this long before the next position displaces it.
_PATIENCE_S = 0.4


class LiveModel(DockModel, Generic[S]):
    """A subclass gives `kind` and `plan`, and calls `invalidate` when an input changes."""

    kind: ClassVar[type[Settings]]

    # `values` have changed.
    updated = Signal()
    # `shown` has changed, perhaps to None. Keep what listens to this quick.
    changed = Signal()
    # The same once the sliders rest, and after `rest`. Never with None.
    rested = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.values: dict[str, Any] = self.kind().as_dict()
        self.shown: S | None = None
        self.layers = ResultLayers(self)
        # Tells whether the mouse holds a slider.
        self.dragged: Callable[[], bool] = lambda: False
        self._inputs, self._shown_inputs, self._started = 0, -1, 0.0
        self._followers: list[Runner] = []

    @property
    def settings(self) -> Any:
        """What the controls say, as an instance of `kind`; automatic values are None."""
        return self.kind(**self.values)

    @property
    def stale(self) -> bool:
        """Whether an input has changed since what is shown was asked for."""
        return self._shown_inputs != self._inputs

    def plan(self) -> Callable[[Progress], S] | None:
        """Read the inputs and return the work; with None, or an error, nothing is shown."""
        raise NotImplementedError

    def update(self, **values: object) -> None:
        """Change some settings; the controls and the result follow."""
        self.values = self.values | values
        self.updated.emit()
        self._follow_slider()

    def interrupt(self) -> None:
        """Drop the work under way, whose inputs no longer hold."""
        self._inputs += 1
        self.runner.cancel()

    def invalidate(self, milliseconds: int = 0) -> None:
        """Interrupt, and refresh once the inputs have rested this long."""
        self.interrupt()
        self.soon(self.refresh, milliseconds)

    def refresh(self) -> None:
        """Work the result out anew."""
        self.start(self.plan)

    def rerun(self) -> None:
        """Refresh after a correction by hand."""
        self.refresh()

    def start(self, plan: Callable[[], Callable[[Progress], S] | None]) -> None:
        """Refresh by another plan than the usual one."""
        self._inputs += 1
        inputs, self._started = self._inputs, time.monotonic()

        def failed(error: Exception) -> None:
            self._show(None, inputs)
            self.fail(error)

        try:
            if (work := plan()) is not None:
                self.runner.submit(work, lambda shown: self._show(shown, inputs), failed)
                return
            self._show(None, inputs)
        except Exception as error:
            failed(error)
        self.runner.cancel()

    def new_follower(self, *, bar: bool = False) -> Runner:
        """Return a thread for work on the result, which is dropped with the result."""
        self._followers.append(self.new_runner(bar=bar))
        return self._followers[-1]

    def rest(self, milliseconds: int = REST_MS) -> None:
        """Emit `rested` soon."""
        self.soon(self._rested, milliseconds)

    def _show(self, shown: S | None, inputs: int) -> None:
        self.shown, self._shown_inputs = shown, inputs
        for runner in self._followers:
            runner.cancel()
        self.changed.emit()
        self.rest()

    def _rested(self) -> None:
        if self.dragged():
            self.rest()
        elif self.shown is not None and not self.runner.busy:
            self.rested.emit()

    def _follow_slider(self) -> None:
        """A mouse moves more often than a run ends, and no picture would come until it stops."""
        if self.dragged() and self.runner.busy and time.monotonic() - self._started < _PATIENCE_S:
            self._inputs += 1
            self.soon(self._follow_slider, 5)
        else:
            self.refresh()
