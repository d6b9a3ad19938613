"""Getting a process of our own ready to analyse."""

import atexit
import subprocess
import sys

from napari_moran.backend.compiled import start_numba, thread_count

# The kernels that every analysis needs last, the very last first.
_LAST_KERNELS = """
import gc; gc.disable()
from napari_moran.backend.compiled import start_numba; start_numba()
from napari_moran.io.annotations.write import traced_rings
import numpy as np; labels = np.eye(8, dtype=np.int32); list(traced_rings(labels))
from napari_moran import measure; measure(labels, labels).table
"""


def start_kernels(*, with_help: bool) -> None:
    """Start numba. After an install, a second process may take over part of the compiling."""
    if start_numba() and with_help and thread_count() > 1:
        command, nowhere = [sys.executable, "-P", "-c", _LAST_KERNELS], subprocess.DEVNULL
        atexit.register(subprocess.Popen(command, stdout=nowhere, stderr=nowhere).kill)
