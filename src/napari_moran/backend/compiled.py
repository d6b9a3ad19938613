"""Compiled kernels and the threads that run them.

Kernels release the GIL and run on our own pool. numba's `parallel=True` is not used: two
parallel calls at once abort the process on its fallback layer, and napari makes its own.

Users wait for each kernel to compile. One that is handed its arrays, and allocates none, takes
half as long. Unsigned indices spare the test for negative ones, which stops loops vectorising.
"""

import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import cv2

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
U = TypeVar("U")

# Below this many pixels a band is not worth handing to another thread.
_LEAST_BAND = 1 << 15
# On fewer pixels, two stages mostly wait for each other's Python.
_LEAST_BESIDE = 1 << 19
# So many pixels, and a few temporary copies, stay in the processor's cache.
_STRIP = 1 << 17
# NaNs and infinities keep their meaning; sums may be reordered, which lets loops vectorise.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_BLAS = "scipy.linalg.cython_blas"
_thread_limit: int | None = None


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code on disk."""
    return _compiled(function, _FAST_MATH)


def kernel_without_nan(function: F) -> F:
    """Compile a kernel that compares no NaN, so that its minima and maxima vectorise too."""
    return _compiled(function, _FAST_MATH | {"nnan"})


def _compiled(function: F, fast_math: set[str]) -> F:
    import numba  # a process that only hands out jobs needs none

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fast_math}
    options["no_cfunc_wrapper"] = True  # no kernel is passed as a value
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(F, numba.njit(**options)(function))


def start_numba() -> bool:
    """Start numba without its optional BLAS; only for our own process, before it has threads.

    No kernel uses BLAS, and numba's look for it imports scipy.linalg: a third of its start.
    Return whether the cache on disk is yet to be filled, as after an install.
    """
    first: Any = kernel(_nothing)
    hidden = _BLAS not in sys.modules
    sys.modules.setdefault(_BLAS, None)  # type: ignore[arg-type]
    try:
        first()
    finally:
        if hidden:
            del sys.modules[_BLAS]
    return bool(first.stats.cache_path and first.stats.cache_misses)


def _nothing() -> None:
    pass


class unlocked_property(cached_property[T]):
    """A `cached_property` as in Python 3.12; that of 3.11 lets one instance at a time compute."""

    def __get__(self, instance: object, owner: type | None = None) -> T:  # type: ignore[override]
        if instance is None:
            return cast(T, self)
        value = vars(instance)[self.func.__name__] = self.func(instance)
        return value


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
    """Call `work(start, stop)` on parts of `range(length)` at once."""
    parts = max(1, min(thread_count(), length, length * pixels_each // _LEAST_BAND))
    bands = pairwise(length * part // parts for part in range(parts + 1))
    return _at_once([partial(work, *band) for band in bands])


def in_strips(work: Callable[[slice], T], length: int, pixels_each: int = 1) -> list[T]:
    """Call `work` on slices of `range(length)` that fit the cache, several at once if many."""
    step = max(_STRIP // max(pixels_each, 1), 1)
    strips = [slice(start, min(start + step, length)) for start in range(0, length or 1, step)]
    return each_at_once(work, strips, _LEAST_BAND // 2)


def each_at_once(
    function: Callable[[U], T], items: Sequence[U], pixels_each: int = _LEAST_BAND
) -> list[T]:
    """Return `function` of each item, working on several at once."""
    bands = in_bands(lambda a, b: list(map(function, items[a:b])), len(items), pixels_each)
    return [result for band in bands for result in band]


def beside(one: Callable[[], T], other: Callable[[], U], pixels: float = math.inf) -> tuple[T, U]:
    """Return the results of two calls, made at once if they have enough `pixels` to work on."""
    if thread_count() == 1 or pixels < _LEAST_BESIDE:
        return one(), other()
    calls: list[Callable[[], object]] = [one, other]
    return cast(tuple[T, U], tuple(_at_once(calls)))


def _at_once(calls: Sequence[Callable[[], T]]) -> list[T]:
    """The caller takes back what no thread has begun, so calls can nest and cannot starve."""
    first, *others = calls
    pending = [(call, _pool(os.getpid()).submit(call)) for call in others]
    try:
        return [first(), *(call() if job.cancel() else job.result() for call, job in pending)]
    except BaseException:  # nothing may go on writing to stages that the next call uses
        wait([job for _, job in pending if not job.cancel()])
        raise


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's pool; a forked child cannot use its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "napari-moran")
