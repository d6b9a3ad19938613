"""What the command does to start quickly, and only if the process is its own."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress


def run_and_leave(main: Callable[[], int]) -> int:
    """Return `main`'s status, and at the exit spare Python taking the libraries apart."""
    returned: list[int] = []

    @atexit.register  # first, so that it runs after all others
    def leave() -> None:
        with suppress(OSError, AttributeError, IndexError):  # Python then ends as usual
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(returned[0])

    returned.append(main())
    return returned[0]


class Process:
    """The process that the command runs in; it is not its `own` if a program called `main`."""

    def __init__(self, own: bool) -> None:
        self._own = own
        if own:
            # Searching what the imports make for garbage, and again at the exit, takes a third
            # of a short run.
            gc.disable()
            atexit.register(gc.freeze)
            # Our own threads fill the cores, and OpenBLAS's would spin beside them.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    def start_kernels(self, workers: int | None = None) -> None:
        """Get ready to analyse right here, on no more cores than `workers`."""
        if self._own:
            from napari_moran.batch.starting import start_kernels

            start_kernels(with_help=workers != 1)

    def collect_garbage(self) -> None:
        """Switch the collector on again before the long work, sparing it what is there by now."""
        if self._own:
            gc.freeze()
            gc.set_threshold(10_000)
            gc.enable()
