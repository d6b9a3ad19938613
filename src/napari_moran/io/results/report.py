"""The report of a run: one HTML file that needs no other file and no network."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from napari_moran.io.atomic import atomic_path
from napari_moran.io.results.folder import REPORT, ResultFolder
from napari_moran.io.results.plots import Plot
from napari_moran.io.results.records import Record
from napari_moran.io.wording import rounded

# Beyond this, images come reduced only, or a browser could not open the page.
CLOSE_UP_BYTES = 100_000_000

Rows = Sequence[Mapping[str, object]]


class Methods(NamedTuple):
    """A paragraph for a paper, its references with their DOIs, and a row for each setting."""

    text: str
    references: list[tuple[str, str]]
    settings: Rows


class Panel(NamedTuple):
    """A figure."""

    name: str
    svg: bytes
    caption: str = ""


class Section(NamedTuple):
    """The comparison of one channel's main result."""

    title: str
    findings: Sequence[str] = ()
    notes: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    rows: Rows = ()


class Listed(NamedTuple):
    """A table under a title; it is shown only if there are rows or text."""

    title: str
    rows: Rows
    text: str = ""


class Shown(NamedTuple):
    """An image with the reason for excluding it, if any, and what else is said under it."""

    record: Record
    excluded: str
    remarks: Sequence[str]


class Page(NamedTuple):
    """All that the report says, in its order; `by_interest` ranks the images for close-ups."""

    title: str
    headline: str
    cautions: Sequence[str]
    sections: Sequence[Section]
    plots: Sequence[Plot]
    plot_findings: Mapping[str, Sequence[str]]
    lists: Sequence[Listed]
    methods: Methods
    images: Sequence[Shown]
    by_interest: Sequence[str]
    passed_over: Sequence[str]


def write_page(folder: ResultFolder, page: Page) -> None:
    """Write the report, holding one overlay in memory at a time."""
    close_ups, room = {}, CLOSE_UP_BYTES
    for name in page.by_interest:
        path = folder.part(name, "zoom")
        if path.is_file() and (room := room - path.stat().st_size) >= 0:
            close_ups[name] = path
    here = Path(__file__).parent
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(here), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"percent": "{:.2%}".format, "number": rounded, "base64": _base64}
    script = (here / "report.js").read_text("utf-8")
    pieces = environment.get_template("report.html.j2").generate(
        page=page,
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
        overlay_of=lambda record: folder.part(record.name, "jpg").read_bytes(),
        close_up_of=lambda record: (
            record.name in close_ups and json.loads(close_ups[record.name].read_bytes())
        ),
    )
    with atomic_path(folder.path / REPORT) as partial, partial.open("wb") as file:
        file.writelines(piece.encode(errors="replace") for piece in pieces)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
