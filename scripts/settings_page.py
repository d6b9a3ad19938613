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

<!-- Written by scripts/settings_page.py. Edit the Settings classes, and run it again. -->

A setting has one name in Python, in a [settings file](formats.md#settings-files) and, with `-` for
`_`, as a [flag](command.md#settings). One whose default is *automatic* is chosen from the data, and
the result's `.settings` holds the value that was used. A keyword or flag that would have no effect,
such as `alpha` with the refined method, is refused.
"""
SECTIONS = {
    SourceSettings: ("The image", "Part of the settings of all that reads images."),
    FinderSettings: ("Keeping and cells", "Part of segmentation, detection and measuring."),
    SegmentSettings: ("Segmentation", "`nm.SegmentSettings`, for `segment`."),
    DetectSettings: ("Detection", "`nm.DetectSettings`, for `detect`."),
    MeasureSettings: ("Measuring", "`nm.MeasureSettings`, for `measure`."),
    TrackSettings: ("Tracking", "`nm.TrackSettings`, for `track`."),
    SimilaritySettings: ("Ranking", "`nm.SimilaritySettings`, for `rank`."),
    ColocalizeSettings: ("Colocalization", "`nm.ColocalizeSettings`, for `colocalize`."),
    CompareSettings: ("Comparison", "`nm.CompareSettings`, for `compare`."),
    FitSettings: ("Fitting", "Keywords of `nm.fit_settings`; they have no flags."),
    AnnotationSettings: (
        "Reading annotations",
        "Keywords of `nm.read_annotation`; they have no flags.",
    ),
}
HEADER = "| Name | In the dock | Meaning | Values | Unit | Default |\n|---|---|---|---|---|---|"


def page():
    parts = [INTRODUCTION]
    for kind, (title, note) in SECTIONS.items():
        inherited = kind.__base__.specs()
        specs = [spec for name, spec in kind.specs().items() if name not in inherited]
        if kind is SimilaritySettings:
            borrowed = [
                spec for spec in specs if spec.name in DetectSettings.specs().keys() - {"method"}
            ]
            specs = [spec for spec in specs if spec not in borrowed]
            note += f" As in detection: {', '.join(f'`{spec.name}`' for spec in borrowed)}."
        parts.append(f"## {title}\n\n{note}\n")
        for method in dict.fromkeys([None, *(spec.method for spec in specs)]):
            if method:
                parts.append(f"With the method `{method}`:\n")
            rows = [row(spec) for spec in specs if spec.method == method]
            parts.append("\n".join([HEADER, *rows, ""]))
    return "\n".join(parts)


def row(spec):
    cells = f"`{spec.name}`", spec.label, spec.help, values(spec), spec.unit, default(spec)
    return f"| {' | '.join(cells)} |"


def values(spec):
    if spec.choices:
        return ", ".join(
            f"`{value}`" + ("" if words.casefold() == value else f" ({words})")
            for value, words in spec.choices.items()
        )
    if spec.kind not in (bool, str, int, float):
        return "from [teaching](teaching.md)"
    if spec.kind in (bool, str):
        return "yes, no" if spec.kind is bool else "text"
    end = f"to {number(spec.high)}" if math.isfinite(spec.high) else "or more"
    return f"{number(spec.low)} {end}" + (", whole" if spec.kind is int else "")


def default(spec):
    if spec.default is None:
        return "automatic" if spec.automatic else "not set"
    if spec.kind is bool:
        return "yes" if spec.default else "no"
    return f"`{spec.default}`" if spec.kind is str else number(spec.default)


def number(value):
    return f"{value:,.6f}".rstrip("0").rstrip(".").replace("-", "−")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
