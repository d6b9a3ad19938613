"""Running work off the GUI thread, where only the latest request counts."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from psygnal import Signal

from napari_moran.backend.progress import Cancelled, Progress

T = TypeVar("T")
# From any thread, has the GUI thread make a call after so many milliseconds.
Later = Callable[[int, Callable[[], object]], None]

_SECONDS_BETWEEN_REPORTS = 0.05


class Runner:
    """One background thread. Its jobs never overlap, so they can share `Stages`."""

    busy_changed = Signal(bool)
    progressed = Signal(int, int)
    failed = Signal(object)

    def __init__(self, later: Later) -> None:
        self._later = later
        self._worker = ThreadPoolExecutor(1, "napari-moran-dock")
        self._wanted: object | None = None
        self._closed = False

    @property
    def busy(self) -> bool:
        """Whether a result is still to come."""
        return self._wanted is not None

    def submit(
        self,
        work: Callable[[Progress], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """Call `work(progress)` in the background, then `done(result)` on the GUI thread.

        Earlier work stops at its next call of `progress`, and its result is dropped.
        """
        if not self._closed:
            ticket = object()
            self._want(ticket)
            self._worker.submit(self._work, ticket, work, done, failed or self.failed.emit)

    def step_through(self, steps: Iterator[None]) -> None:
        """Do work that needs the GUI thread one step a turn; it is displaced like any other."""
        if self._closed:
            return
        ticket = object()
        self._want(ticket)

        def step() -> None:
            try:
                next(steps)
            except StopIteration:
                self._want(None if self._wanted is ticket else self._wanted)
            except Exception:
                self._want(None)
                raise
            else:
                self._later(1, partial(self._deliver, ticket, step))

        self._deliver(ticket, step)

    def post(self, call: Callable[[], object]) -> None:
        """From inside `work`, have the GUI thread make a call, unless the work is stale."""
        self._later(0, partial(self._deliver, self._running, call))

    def warm_up(self, work: Callable[[], object]) -> None:
        """Import and compile ahead of the first real job, with nothing shown."""
        if not self._closed:
            self._worker.submit(work)

    def cancel(self) -> None:
        """Stop the work, and drop its result."""
        self._want(None)

    def close(self) -> None:
        """Cancel, and let the thread end; emits nothing, since the dock may be gone."""
        self._wanted, self._closed = None, True
        self._worker.shutdown(wait=False, cancel_futures=True)

    def finish(self) -> None:
        """Wait until the work is done."""
        self._worker.shutdown()

    def _want(self, ticket: object | None) -> None:
        was_busy, self._wanted = self.busy, ticket
        if self.busy != was_busy:
            self.busy_changed.emit(self.busy)

    def _work(
        self,
        ticket: object,
        work: Callable[[Progress], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object],
    ) -> None:
        self._running, reported = ticket, time.monotonic()

        def progress(step: int, total: int) -> None:
            nonlocal reported
            if ticket is not self._wanted:
                raise Cancelled
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                self.post(partial(self.progressed.emit, step, total))

        try:
            progress(0, 0)
            outcome = partial(done, work(progress))
        except Cancelled:
            self.post(self.cancel)
        except Exception as error:
            self.post(partial(self._finish, partial(failed, error)))
        else:
            self.post(partial(self._finish, outcome))

    def _finish(self, outcome: Callable[[], object]) -> None:
        self._want(None)
        outcome()

    def _deliver(self, ticket: object, call: Callable[[], object]) -> None:
        if ticket is self._wanted:
            try:
                call()
            except Exception as error:
                self.failed.emit(error)
