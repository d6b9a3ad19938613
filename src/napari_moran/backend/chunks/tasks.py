"""Running a function on each chunk, as dask tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from napari_moran.backend.chunks import limits
from napari_moran.backend.compiled import thread_count
from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

# The chunks that are in memory at once have at most this many pixels, unless one alone has more.
_PIXELS_AT_ONCE = 36_000_000


class Tasks:
    """Threads of this process, or the workers of a dask.distributed `client`.

    `progress` counts the steps from 0 to `total`, and can cancel between two chunks.
    """

    def __init__(self, progress: Progress, total: int, client: Any = None) -> None:
        self._progress, self._total, self._client = progress, total, client
        self._done = 0.0

    def check_memory(self, pixels: int) -> None:
        """Refuse a chunk of so many pixels if this machine is to hold it and cannot."""
        import psutil

        needed, large = limits.BYTES_PER_PIXEL * pixels, pixels > limits.CHUNK_PIXELS
        if self._client is None and large and needed > psutil.virtual_memory().available:
            raise InputError(
                f"At this scale one chunk with its overlap needs {needed / 1e9:.0f} GB of free "
                "memory; set a smaller order or spot size, or analyse a stack plane by plane "
                "(--stack each)."
            )

    def map(
        self, function: Callable[[T], R], items: Sequence[T], *, pixels: int, steps: float
    ) -> list[R]:
        """Return `function` of each item, which has so many pixels; together they take `steps`."""
        import dask

        # Wrapped, so that dask does not search the arguments for tasks of its own.
        tasks = [dask.delayed(partial(function, item), pure=False)() for item in items]

        def step(*_: Any) -> None:
            self._done += steps / len(items)
            self._progress(min(round(self._done), self._total), self._total)

        if self._client is not None:
            futures = self._client.compute(tasks)
            for future in futures:
                step(future.result())
            return list(self._client.gather(futures))
        threads = max(1, min(thread_count(), _PIXELS_AT_ONCE // pixels))
        # A pool of our own, so that no task is left running after a failure.
        with ThreadPoolExecutor(threads, "napari-moran-chunk") as pool:
            after_each = [(None, None, None, step, None)]
            return list(dask.compute(*tasks, scheduler="threads", pool=pool, callbacks=after_each))
