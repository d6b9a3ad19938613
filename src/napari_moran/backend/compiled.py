"""Compiled kernels and the threads that run them.

Kernels release the GIL and run on our own pool. numba's `parallel=True` is not used: two
parallel calls at once abort the process on its fallback layer, and napari makes its own.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import cv2
import numba

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
U = TypeVar("U")

# Below this many pixels a band is not worth handing to another thread.
_LEAST_BAND = 1 << 15
# NaNs and infinities keep their meaning; sums may be reordered, which lets loops vectorise.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_thread_limit: int | None = None


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code on disk."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(F, numba.njit(**options)(function))


def thread_count() -> int:
    """Return how many threads an analysis uses."""
    return _thread_limit or max(1, cv2.getNumThreads())


def limit_threads(count: int | None) -> None:
    """Let analyses use so many threads; None lifts the limit."""
    global _thread_limit
    _thread_limit = count
    # OpenCV's macOS wheels ignore every limit but 0, which switches their threads off.
    cv2.setNumThreads(-1 if count is None else 0 if count == 1 else count)


def in_bands(work: Callable[[int, int], T], length: int, pixels_each: int = _LEAST_BAND) -> list[T]:
    """Call `work(start, stop)` on parts of `range(length)` at once; do not nest calls."""
    parts = max(1, min(thread_count(), length, length * pixels_each // _LEAST_BAND))
    first, *others = pairwise(length * part // parts for part in range(parts + 1))
    pending = [_pool(os.getpid()).submit(work, *band) for band in others]
    return [work(*first), *(future.result() for future in pending)]


def beside(one: Callable[[], T], other: Callable[[], U]) -> tuple[T, U]:
    """Return the results of two calls that are made at once; both may use `in_bands`."""
    if thread_count() == 1:
        return one(), other()
    with ThreadPoolExecutor(1, "napari-moran") as helper:
        first = helper.submit(one)
        second = other()
        return first.result(), second


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's pool; a forked child cannot use its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "napari-moran")
