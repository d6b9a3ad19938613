"""Install napari-moran into .venv, then run it: python scripts/start.py [ARGUMENTS]."""

import os
import sys

from environment import GRAPHICS, ROOT, environment, install_debian_packages, run, say

COMPILE = "from napari_moran.widgets.shared.compiling import compile_all; compile_all()"


def compile_ahead(python):
    say("Compiling the analyses, so that the first result does not wait for it.")
    run(python, "-m", "compileall", "-q", ROOT / "src")
    run(python, "-c", COMPILE)


if __name__ == "__main__":
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        install_debian_packages(GRAPHICS, "To open napari's window")
    python = environment(ROOT / ".venv", "--editable", f"{ROOT}[all]", then=compile_ahead)
    command = python.with_name("napari-moran")
    say(f"The napari-moran command is {command}")
    run(command, *sys.argv[1:])
