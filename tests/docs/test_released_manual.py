"""The commands and Python examples of the released manual still run."""

import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).resolve().parents[1] / "batch" / "released" / "manual.txt"
PAGES = dict(page.split("\n", 1) for page in MANUAL.read_text("utf-8").split("\n## ")[1:])


@pytest.mark.parametrize("page", PAGES)
def test_page(page, command):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page], re.M | re.S)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(compile(block, page, "exec"), {})
        for line in block.splitlines() if language == "sh" else ():
            command(line)
