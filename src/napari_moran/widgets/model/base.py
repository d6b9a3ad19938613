"""What every dock's model can do: work in the background, wait for a rest, and speak."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

from napari import Viewer
from napari.layers import Layer
from napari.utils.notifications import show_info, show_warning
from psygnal import EmitLoopError, Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.widgets.model.events import Subscriptions
from napari_moran.widgets.model.runner import Later, Runner

T = TypeVar("T")
Call = Callable[[], object]


class DockModel:
    """Use it on the GUI thread only; `later` is its way back there."""

    # The status line with its warnings and notes; a remark and whether it lasts; an error.
    said = Signal(str, tuple, tuple)
    mentioned = Signal(str, bool)
    failed = Signal(str)
    # Work that deserves a progress bar has begun or ended, or has come further.
    working = Signal(bool)
    progressed = Signal(int, int)
    # Another dock whose layers lie on the image has come in front, or is no longer there.
    covered = Signal(bool)

    def __init__(self, viewer: Viewer, later: Later) -> None:
        # napari's proxy wraps every layer anew, which is slow and defeats `is`.
        self.viewer, self.later = getattr(viewer, "__wrapped__", viewer), later
        self.subscriptions = Subscriptions()
        self.closed = False
        self._waiting: dict[Call, object] = {}
        # Each with whether it shows the bar.
        self._runners: dict[Runner, bool] = {}
        self._saving: set[Runner] = set()
        self.runner = self.new_runner(bar=True)

    @property
    def idle(self) -> bool:
        """Whether all that was asked for is shown."""
        return not self._waiting and not any(runner.busy for runner in self._runners)

    def say(self, text: str, warnings: Iterable[str] = (), notes: Iterable[str] = ()) -> None:
        """Say what was found, what the user should act on, and what is only worth knowing."""
        self.said.emit(text, tuple(warnings), tuple(notes))

    def mention(self, text: str) -> None:
        """Say what has just been done, in napari's own window if the dock is gone."""
        if self.closed:
            show_info(text)
        else:
            self.mentioned.emit(text, False)

    def fail(self, error: BaseException) -> None:
        """Say an error in one sentence; a fault of ours also goes to napari's error report."""
        while isinstance(error, EmitLoopError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, InputError):
            text = str(error)
        elif isinstance(error, MemoryError):
            text = "There is not enough memory; analyse one plane or a crop, or use Batch."
        elif isinstance(error, OSError):
            text = f"{error.filename or 'A file'} cannot be used: {error.strerror or error}."
        else:
            text = f"Unexpected {type(error).__name__}: {error!s:.200}"
            sys.excepthook(type(error), error, error.__traceback__)
        (show_warning if self.closed else self.failed.emit)(text)

    def run(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Do `work(progress)`, which must touch no widget or layer, in place of earlier work."""
        self.runner.submit(work, done)

    def save(self, path: Path, write: Callable[[Progress], object]) -> None:
        """Call `write(progress)` in the background; only Cancel stops it, closing does not."""

        def retire(busy: bool) -> None:
            if not busy:
                runner.close()
                self._saving.remove(runner)
                del self._runners[runner]

        self._saving.add(runner := self.new_runner(bar=True))
        runner.busy_changed.connect(retire)
        self.mentioned.emit(f"Saving {path.name}…", True)
        runner.submit(write, lambda _: self.mention(f"Saved {path.name}."))

    def new_runner(self, *, bar: bool = False) -> Runner:
        """Return a further thread, for work that must not displace the main work."""
        runner = Runner(self.later)
        runner.failed.connect(self.fail)
        self._runners[runner] = bar
        if bar:
            runner.busy_changed.connect(self._show_bar)
            runner.progressed.connect(self.progressed.emit)
        return runner

    def soon(self, call: Call, milliseconds: int = 0) -> None:
        """Make one call of a method once requests for it have rested this long."""
        if not self.closed:
            ticket = self._waiting[call] = object()
            self.later(milliseconds, partial(self._call, call, ticket))

    def guarded(self, call: Call) -> Callable[..., None]:
        """Return a slot that ignores its arguments and sends errors to the status line."""

        def slot(*_: object) -> None:
            try:
                call()
            except Exception as error:
                self.fail(error)

        return slot

    def follow(self, role: str, layer: Layer | None, call: Call) -> None:
        """Call a method soon after each change of a layer, in place of the role's last layer."""
        self.subscriptions.follow(role, layer, lambda: self.soon(call))

    def cancel(self) -> None:
        """Stop all work."""
        for runner in list(self._runners):
            runner.cancel()
        self.say("Cancelled.")

    def builds_on(self, other: "DockModel") -> bool:
        """Tell whether this dock's layers are to be seen together with the other's."""
        return False

    def layer_removed(self, role: str) -> None:
        """Stop the work, since the user has removed one of its result layers."""
        if self.runner.busy:
            self.cancel()

    def layer_edited(self, role: str) -> None:
        """Say what becomes of a result layer that the user has begun to edit."""
        self.say(
            "The edited layer is yours now, and no run will change it. "
            "The table and Export still give the automatic result."
        )

    def shut_down(self) -> None:
        """Stop for good; the layers stay, and files that are being saved are finished."""
        self.closed = True
        self._waiting.clear()
        self.subscriptions.close()
        for runner in self._runners.keys() - self._saving:
            runner.close()

    def quit(self) -> None:
        """Shut down, and wait for the files."""
        self.shut_down()
        for runner in self._saving:
            runner.finish()

    def _call(self, call: Call, ticket: object) -> None:
        if self._waiting.get(call) is ticket:
            del self._waiting[call]
            self.guarded(call)()

    def _show_bar(self) -> None:
        self.working.emit(any(runner.busy for runner, bar in self._runners.items() if bar))
