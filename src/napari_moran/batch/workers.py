"""Where a batch runs: in this process, in local worker processes, or on a dask cluster."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from typing import Any, TypeVar

from napari_moran.backend.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

CRASHED = "The process reading it died twice; the file may be damaged, or too large for the memory."
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 300  # with a cluster that has no worker
_WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # A reader that crashes is reported in a sentence, not by a dump of its stack.
    "PYTHONFAULTHANDLER": "",
    # loky would restart a worker that has grown by 300 MB, as one does on its first image.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


class Workers:
    """Runs calls in slots that each hold one at a time, so that a crash has one suspect."""

    slots: int
    crash: type[BaseException]

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        poll: Callable[[], None],
        bytes_each: int = 0,
    ) -> Iterator[tuple[T, R | None]]:
        """Yield each item with its result as it comes, or with None if it crashes its worker.

        `poll` is called several times a second, and may raise to stop the work.
        """
        suspects = []
        for item, result in self._map(function, deque(items), poll, self._room(bytes_each)):
            if result is None:
                suspects.append(item)
            else:
                yield item, result
        # Alone, a call has all the memory and no neighbour that could be the cause.
        yield from self._map(function, deque(suspects), poll, 1)

    def _map(
        self, function: Callable[[T], R], waiting: deque[T], poll: Callable[[], None], most: int
    ) -> Iterator[tuple[T, R | None]]:
        running: dict[Future[R], tuple[int, T]] = {}
        most = min(most, len(waiting))
        while waiting or running:
            poll()
            busy = {slot for slot, _ in running.values()}
            for slot in range(min(most, self.slots)):
                if waiting and slot not in busy:
                    item = waiting.popleft()
                    running[self._submit(slot, most, function, item)] = slot, item
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                item = running.pop(future)[1]
                yield item, self._result(future)

    def _result(self, future: Future[R]) -> R | None:
        return None if isinstance(future.exception(), self.crash) else future.result()

    def start(self, calls: int) -> None:
        """Have workers for so many calls get ready, without waiting for them."""

    def _room(self, bytes_each: int) -> int:
        """Return how many calls that need this much memory may run at once."""
        raise NotImplementedError

    def _submit(self, slot: int, sharing: int, function: Callable[[T], R], item: T) -> Future[R]:
        raise NotImplementedError

    def close(self) -> None:
        """Stop all work at once."""
        raise NotImplementedError


class InProcess(Workers):
    """One call after another, right here: for a single image, which is not worth a process."""

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        poll: Callable[[], None],
        bytes_each: int = 0,
    ) -> Iterator[tuple[T, R | None]]:
        for item in items:
            poll()
            yield item, function(item)

    def close(self) -> None:
        """There is nothing to stop."""


class LocalWorkers(Workers):
    """Processes on this machine, started when first needed. No network port is opened."""

    crash = BrokenExecutor

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores
        self._pools: dict[int, Any] = {}
        self._calls: dict[int, Future[Any]] = {}

    def start(self, calls: int) -> None:
        for slot in range(min(calls, self._room(0))):
            self._submit(slot, 1, int, 0)

    def _room(self, bytes_each: int) -> int:
        import loky
        import psutil

        self.slots = self._cores or loky.cpu_count()
        return max(1, min(self.slots, psutil.virtual_memory().available // max(bytes_each, 1)))

    def _submit(self, slot: int, sharing: int, function: Callable[[T], R], item: T) -> Future[R]:
        # Unlike multiprocessing, loky does not run the user's script again in each worker.
        import loky

        call = _with_threads, self.slots // sharing, function, item
        if slot in self._pools:
            with suppress(BrokenExecutor):
                self._calls[slot] = self._pools[slot].submit(*call)
                return self._calls[slot]
        self._pools[slot] = loky.ProcessPoolExecutor(
            1,
            initializer=_follow,
            initargs=(os.getpid(), slot),
            env=_WORKER_ENVIRONMENT,
        )
        self._calls[slot] = self._pools[slot].submit(*call)
        return self._calls[slot]

    def close(self) -> None:
        while self._pools:
            slot, pool = self._pools.popitem()
            busy = slot not in self._calls or not self._calls[slot].done()
            pool.shutdown(wait=busy, kill_workers=busy)


class ClusterWorkers(Workers):
    """The workers of a running dask.distributed scheduler, which may come and go."""

    def __init__(self, address: str) -> None:
        from distributed import Client, KilledWorker

        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No dask scheduler answers at {address}; "
                "give the address that it prints, as in tcp://HOST:8786."
            ) from error
        self.crash = KilledWorker
        self._executor = self._client.get_executor(pure=False)
        self._lost = InputError(
            f"The cluster at {address} has stopped or has no workers; "
            "start it and run again to finish the rest."
        )
        self._counted, self._staffed = 0.0, time.monotonic()
        self.slots = 1

    def _map(
        self, function: Callable[[T], R], waiting: deque[T], poll: Callable[[], None], most: int
    ) -> Iterator[tuple[T, R | None]]:
        def poll_and_count() -> None:
            poll()
            self._count_threads()

        return super()._map(function, waiting, poll_and_count, most)

    def _count_threads(self) -> None:
        now = time.monotonic()
        if now - self._counted < 1:
            return
        try:
            threads = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:
            raise self._lost from error
        # One call more than there are threads lets an adaptive cluster see a reason to grow.
        self._counted, self.slots = now, threads + 1
        if threads:
            self._staffed = now
        elif now - self._staffed > _PATIENCE_SECONDS:
            raise self._lost

    def _result(self, future: Future[R]) -> R | None:
        try:
            return super()._result(future)
        except CancelledError as error:
            raise self._lost from error

    def _room(self, bytes_each: int) -> int:
        return 1 << 30  # the cluster's owner has sized its workers

    def _submit(self, slot: int, sharing: int, function: Callable[[T], R], item: T) -> Future[R]:
        return self._executor.submit(_with_threads, 1, function, item)

    def close(self) -> None:
        self._client.close()  # which cancels our calls, and leaves the cluster running


def cluster_client() -> AbstractContextManager[Any]:
    """Inside a call on a cluster, give a client for tasks of its own; elsewhere give None."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return distributed.worker_client()  # type: ignore[no-any-return]
    return nullcontext()


def _with_threads(threads: int, function: Callable[[T], R], item: T) -> R:
    from napari_moran.backend.compiled import limit_threads

    limit_threads(threads)
    return function(item)


def _follow(parent: int, slot: int) -> None:
    """Start a worker: leave Ctrl-C to the parent, and end with it even if it is killed."""
    import psutil

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()  # it would search what the imports make again and again
    from napari_moran.batch.starting import start_kernels

    start_kernels(with_help=slot == 1)  # the second worker's core is idle during the calibration
    import_module("napari_moran.batch.storing")
    gc.freeze()
    gc.enable()
