"""The methods paragraph of a report, written from the values that a run used."""

from collections.abc import Sequence
from typing import Any

from napari_moran import __version__
from napari_moran.backend.settings import Settings, SourceSettings, Spec
from napari_moran.batch.analyses.table import ANALYSES, PAPERS, SIDES
from napari_moran.batch.recipe import Recipe
from napari_moran.io.results.folder import Record
from napari_moran.io.results.report import Methods
from napari_moran.io.wording import rounded

# Settings that count only under some values of another.
_READ_ONLY_BY = {
    "iou": ("match", ("iou", "circles")),
    "distance": ("match", ("distance", "inside")),
    "radius": ("match", ("circles",)),
    "min_overlap_percent": ("association", ("overlap",)),
}


def methods(recipe: Recipe, records: Sequence[Record]) -> Methods:
    """Describe a run, given its finished images."""
    count = f"{len(records):,} images were" if len(records) != 1 else "One image was"
    sentences = [f"{count} analysed with napari-moran {__version__}."]
    for role, asked in recipe.roles.items():
        what = ANALYSES[asked.analysis].sentence(asked).rstrip(".")
        what += f" in the {role} channel" * (role in SIDES)
        used = [record.used["settings"][role] for record in records]
        sentences.append(f"{what} ({'; '.join(_values(asked, used))}).")
    if recipe.region:
        sentences.append("Only the pixels within the given regions were analysed.")
    sizes = [size for record in records if (size := record.used["spacing_um"].get("X"))]
    if sizes:
        known = "" if len(sizes) == len(records) else f" in the {len(sizes)} images that state it"
        sentences.append(f"The pixel size was {_span(sizes)} µm{known}.")
    text = " ".join(sentences)
    return Methods(text, [paper for cited, paper in PAPERS.items() if cited in text])


def _values(asked: Settings, used: list[dict[str, Any]]) -> list[str]:
    """Name the values that the method reads; of those about the source, only the ones set."""
    values, phrases = asked.as_dict(), []
    for name, spec in asked.specs().items():
        unread = name == "method" or spec.method not in (None, values.get("method"))
        if unread or (name in SourceSettings.specs() and values[name] == spec.default):
            continue
        seen = [each[name] for each in used if _was_read(name, each)]
        if seen or (spec.automatic and isinstance(asked, SourceSettings)):
            chosen = "chosen from each image" if spec.automatic and values[name] is None else ""
            words = ", ".join(filter(None, [_worded(spec, seen) if seen else "", chosen]))
            phrases.append(f"{spec.label[0].lower()}{spec.label[1:]}: {words}")
    return phrases


def _was_read(name: str, values: dict[str, Any]) -> bool:
    rule, readers = _READ_ONLY_BY.get(name, ("", ()))
    return values[name] is not None and (rule not in values or values[rule] in readers)


def _worded(spec: Spec, seen: list[Any]) -> str:
    if spec.kind in (int, float):
        return f"{_span(seen)} {spec.unit}".strip()
    names: dict[Any, str] = {True: "yes", False: "no"} if spec.kind is bool else spec.choices
    return " or ".join(sorted({names.get(value, value).lower() for value in seen}))


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{rounded(low)} to {rounded(high)}"
