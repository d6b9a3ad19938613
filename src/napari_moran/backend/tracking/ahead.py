"""Working on the next few frames while the caller deals with this one."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from napari_moran.backend.compiled import thread_count
from napari_moran.backend.progress import Progress

T = TypeVar("T")

# Larger frames keep all cores busy by themselves, and several would fill the memory.
_PIXELS_AT_ONCE, _MOST_THREADS = 1 << 22, 4


def each_ahead(
    work: Callable[[int], T], frames: Sequence[int], shape: Sequence[int], progress: Progress
) -> Iterator[T]:
    """Yield `work` of each frame in order; the frames have this shape."""
    threads = max(1, min(thread_count(), _MOST_THREADS, _PIXELS_AT_ONCE // math.prod(shape)))
    with ThreadPoolExecutor(threads, "napari-moran-frames") as pool:
        pending = deque(pool.submit(work, frame) for frame in frames[:threads])
        for done in range(len(frames)):
            progress(done, len(frames))
            pending.extend(pool.submit(work, frame) for frame in frames[done + threads :][:1])
            yield pending.popleft().result()
