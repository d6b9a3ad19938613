"""Timing and memory, measured the same way in every benchmark."""

import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import psutil

COMMAND = [
    sys.executable,
    "-c",
    "from napari_moran.cli import program; raise SystemExit(program())",
]


def seconds(job, runs=5):
    """Return the best of `runs` times, after one call that warms up."""
    job()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(job):
    """Return the most memory that arrays and objects made by `job` held at once."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_command(*words):
    """Return the seconds that the command takes, and its peak memory in MB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*COMMAND, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.05)
    if process.returncode:
        raise SystemExit(process.stderr.read().decode())
    return time.perf_counter() - start, peak / 1e6


def report(name, value, unit=""):
    """Print one figure."""
    print(f"{name:<72} {value:>10.4g} {unit}".rstrip(), flush=True)


def report_job(name, job, runs=3):
    """Print a call's time and its peak memory."""
    report(name, 1e3 * seconds(job, runs), "ms")
    report("  peak memory", peak_bytes(job) / 1e6, "MB")


def report_command(name, *words):
    """Print the command's time, from its start to the written report, and its peak memory."""
    took, memory = run_command(*words)
    report(f"{name}: the command", took, "s")
    report("  peak memory", memory, "MB")
