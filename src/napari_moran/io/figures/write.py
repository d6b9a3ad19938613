"""Making and saving figures, without pyplot and so on any thread."""

import io
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from napari_moran.backend.errors import InputError
from napari_moran.io.atomic import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("pdf", "svg", "png")
# Text stays text, which a drawing program can edit, and the same figure gives the same bytes.
_STYLE: dict = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "napari-moran"}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
# matplotlib keeps its style in one place for all threads.
_SAVING = threading.Lock()


def new_figure(width: float, height: float) -> "Figure":
    """Return an empty figure of that many inches, which lays itself out."""
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def write_figure(path: str | Path, figure: "Figure") -> None:
    """Save a figure atomically, in the format that the path's ending names."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FIGURE_FORMATS:
        raise InputError(f"Give the figure a name that ends in .pdf, .svg or .png, not {path}.")
    with atomic_path(path) as partial:
        partial.write_bytes(figure_bytes(figure, kind))


def figure_bytes(figure: "Figure", kind: str, dpi: float = 200) -> bytes:
    """Return a figure as the content of a pdf, svg or png file."""
    from matplotlib import rc_context

    content = io.BytesIO()
    with _SAVING, rc_context(_STYLE), warnings.catch_warnings():
        if kind == "svg":  # whatever shows it finds a font for each letter
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return content.getvalue()


def plain(text: str) -> str:
    """Escape dollar signs, between which matplotlib reads a formula."""
    return text.replace("$", r"\$")
