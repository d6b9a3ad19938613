"""Preparing a machine that has only Python. Uses the standard library alone."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_XCB = "cursor0 icccm4 image0 keysyms1 randr0 render-util0 shape0 xinerama0 xfixes0"
# What Qt and OpenGL need on Debian and Ubuntu.
GRAPHICS = [
    *("libgl1", "libegl1", "libgl1-mesa-dri", "libglx-mesa0", "libdbus-1-3", "libglib2.0-0"),
    *("libfontconfig1", "fonts-dejavu-core", "libxkbcommon-x11-0"),
    *(f"libxcb-{name}" for name in _XCB.split()),
]


def say(text):
    print(text, flush=True)


def run(*command, **options):
    """Run a command, and leave with its status if it fails."""
    if status := subprocess.call([str(word) for word in command], **options):
        sys.exit(status)


def install_debian_packages(packages, purpose):
    """Install those that are missing, saying so first; on other systems do nothing."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-query")):
        return
    fields = "${db:Status-Status} ${Package} ${Provides}\n"
    listing = subprocess.check_output(["dpkg-query", "-W", "-f", fields], text=True)
    installed = [line for line in listing.splitlines() if line.startswith("installed ")]
    present = set(" ".join(installed).replace(",", " ").split())
    missing = [package for package in packages if package not in present]
    if not missing:
        return
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    if as_root and not shutil.which("sudo"):
        sys.exit(f"{purpose}, ask an administrator to run: apt-get install {' '.join(missing)}")
    say(f"{purpose}, installing these Debian packages: {' '.join(missing)}")
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    subprocess.call([*apt, "update"])  # one unreachable source must not stop the install
    run(*apt, "install", "-y", "--no-install-recommends", *missing)


def environment(folder, *requirements, then=None):
    """Return the Python of a virtual environment that holds what `pip install` is given.

    It is installed once, and again when the project's description has changed.
    `then` is called with that Python after each installation.
    """
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"napari-moran needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    described = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    wanted = hashlib.sha256(described + repr(requirements).encode()).hexdigest()
    stamp = folder / "installed.sha256"
    if python.exists() and stamp.exists() and stamp.read_text() == wanted:
        return python
    if importlib.util.find_spec("ensurepip") is None:
        package = "python{}.{}-venv".format(*sys.version_info)
        install_debian_packages([package], "To make a virtual environment")
    say(f"Installing into {folder}; the first time takes a few minutes.")
    run(sys.executable, "-m", "venv", folder)
    run(python, "-m", "pip", "install", "--disable-pip-version-check", *requirements)
    stamp.write_text(wanted)
    if then:
        then(python)
    return python
