"""Write docs/settings.md from the Settings classes: python scripts/settings_page.py."""

import math
from pathlib import Path

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.comparison.settings import CompareSettings, FitSettings
from napari_moran.backend.finder_settings import FinderSettings, MeasureSettings
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.backend.tracking.settings import TrackSettings
from napari_moran.io.annotations.settings import AnnotationSettings

PAGE = Path(__file__).resolve().parent.parent / "docs" / "settings.md"

INTRODUCTION = """\
# Settings

<!-- Written by scripts/settings_page.py. -->

A setting has one name in Python, in [files](formats.md#settings-files) and, with `-` for `_`, as a
flag. Its label in the dock follows in brackets where it differs. An *automatic* one is chosen from
the data. One that would have no effect with the method is refused.
"""
SECTIONS = {
    SourceSettings: "The image",
    FinderSettings: "Keeping and cells",
    SegmentSettings: "Segmentation",
    DetectSettings: "Detection",
    MeasureSettings: "Measuring",
    TrackSettings: "Tracking",
    SimilaritySettings: "Ranking",
    ColocalizeSettings: "Colocalization",
    CompareSettings: "Comparison",
    FitSettings: "Fitting",
    AnnotationSettings: "Reading annotations",
}
WITHOUT_FLAGS = {FitSettings: "nm.fit_settings", AnnotationSettings: "nm.read_annotation"}
HEADER = "| Name | Meaning | Values | Default |\n|---|---|---|---|"


def page():
    parts = [INTRODUCTION]
    for kind, title in SECTIONS.items():
        inherited = kind.__base__.specs()
        specs = [spec for name, spec in kind.specs().items() if name not in inherited]
        parts.append(f"## {title}\n")
        if kind in WITHOUT_FLAGS:
            parts.append(f"Keywords of `{WITHOUT_FLAGS[kind]}`, with no flags.\n")
        if kind is SimilaritySettings:
            shared = [s for s in specs if s.name in DetectSettings.specs().keys() - {"method"}]
            specs = [spec for spec in specs if spec not in shared]
            parts.append(f"As in detection: {', '.join(f'`{spec.name}`' for spec in shared)}.\n")
        specs.sort(key=lambda spec: (spec.method is not None, spec.method == "published"))
        parts.append("\n".join([HEADER, *map(row, specs), ""]))
    return "\n".join(parts)


def row(spec):
    label = "" if spec.label.casefold() in spec.name.replace("_", " ") else f" ({spec.label})"
    method = f"*{spec.method.capitalize()}:* " if spec.method else ""
    return f"| `{spec.name}`{label} | {method}{spec.help} | {values(spec)} | {default(spec)} |"


def values(spec):
    if spec.choices:
        return ", ".join(
            f"`{value}`" + ("" if words.casefold().startswith(value) else f" ({words})")
            for value, words in spec.choices.items()
        )
    if spec.kind not in (bool, str, int, float):
        return "from [teaching](teaching.md)"
    if spec.kind in (bool, str):
        return "yes, no" if spec.kind is bool else "text"
    bounded = math.isfinite(spec.high)
    end = f"to {number(spec.high)} {spec.unit}" if bounded else f"{spec.unit} or more"
    return f"{number(spec.low)} {end.strip()}" + (", whole" if spec.kind is int else "")


def default(spec):
    if spec.default is None:
        return "automatic" if spec.automatic else "unset"
    if spec.kind is bool:
        return "yes" if spec.default else "no"
    return f"`{spec.default}`" if spec.kind is str else number(spec.default)


def number(value):
    return f"{value:,.6f}".rstrip("0").rstrip(".").replace("-", "−")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
