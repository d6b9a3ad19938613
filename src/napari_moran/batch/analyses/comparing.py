"""Scoring an image's objects against its annotation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_moran.backend.comparison.compare import compare
from napari_moran.backend.comparison.result import FALSE_ALARM, HIT, MISS, OUTCOMES
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.summaries import whole_row
from napari_moran.io.annotations.read import read_annotation
from napari_moran.io.results.overlay import CYAN, MAGENTA, YELLOW, Outlines


def analyse(alone: Analysed, settings: CompareSettings, task: Task) -> Analysed:
    """Add the scores; several annotations are several observers."""
    result, stack = alone.found[""]
    marks = [read_annotation(path, stack.image) for path in task.annotations]
    comparison = compare(result, marks if marks[1:] else marks[0], settings=settings)
    if task.brief:
        return replace(alone, figures={"F1": comparison.objects.f1})
    scores, objects, picture = comparison.summary(), comparison.objects, comparison.map()
    verdicts = pd.Series(comparison.verdicts.found).map(OUTCOMES)
    shown = picture[stack.middle] if picture.shape == stack.shape else picture
    colours = {HIT: CYAN, FALSE_ALARM: MAGENTA, MISS: YELLOW}
    titles = {"f1": "F1", "precision": "Precision", "recall": "Recall", "pixel_dice": "Pixel Dice"}
    return replace(
        alone,
        tables=alone.tables
        | {
            "summary": whole_row(result).assign(**scores),
            "objects": result.table.assign(outcome=verdicts),
            "matches": comparison.table,
        },
        used=alone.used | {"compare": comparison.settings},
        finding=f"{objects.tp:,} hits, {objects.fp:,} false alarms, {objects.fn:,} misses"
        + ("" if np.isnan(objects.f1) else f"; F1 {objects.f1:.2f}"),
        figures={title: scores[name] for name, title in titles.items()},
        warnings=list(dict.fromkeys([*result.warnings, *comparison.warnings])),
        outlines=[Outlines(OUTCOMES[code], colours[code], shown == code) for code in colours],
        maps=alone.maps | ({".outcomes": picture} if picture.shape == stack.shape else {}),
    )
