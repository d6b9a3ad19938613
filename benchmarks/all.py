"""Run every speed and memory benchmark: xvfb-run -a python benchmarks/all.py.

The peers are installed with: pip install napari-morans-i esda trackpy big-fish
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__)

if __name__ == "__main__":
    for script in sorted(HERE.parent.glob("*.py")):
        if script.stem not in ("all", "timing", "held_out") and not script.stem.startswith(
            "paper_"
        ):
            print(f"\n# {script.name}", flush=True)
            subprocess.run([sys.executable, script], check=True)
