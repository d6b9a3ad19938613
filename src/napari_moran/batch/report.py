"""What a run's report says, the most important first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from napari_moran.backend.errors import InputError
from napari_moran.backend.groups.result import GroupComparison, interval_text, number_text, p_text
from napari_moran.batch.experiment import Experiment, Measure, Outcome
from napari_moran.batch.prose import methods
from napari_moran.batch.results import Results
from napari_moran.io.figures.write import figure_bytes
from napari_moran.io.results.plots import plots_by_group
from napari_moran.io.results.records import Record
from napari_moran.io.results.report import Listed, Page, Panel, Section, Shown, write_page

# At the top; each also stands under its image.
_MOST_WARNINGS = 4


def write_report(results: Results) -> None:
    """Write a result folder's report, from what the folder holds."""
    experiment = Experiment(results)
    excluded = experiment.review.excluded
    done = results.done
    sections, outcomes = [], []
    for measure in experiment.main if len(experiment.groups) > 1 else ():
        try:
            outcomes.append(Outcome.of(experiment, measure))
            sections.append(_section(outcomes[-1]))
        except InputError as error:
            sections.append(Section(measure.title, notes=[str(error)]))

    # Channels are plotted apart, and a title needs their names only if there are several.
    several = len(experiment.main) > 1
    measures = {
        measure: measure.title if several else measure.column
        for measure in experiment.measures("figures")
    }
    figures = [
        {
            measures[Measure("figures", title, experiment.channel(each))]: v
            for title, v in each.figures.items()
        }
        if each.name not in excluded
        else {}
        for each in done
    ]
    findings = {}
    for measure, title in measures.items():
        with suppress(InputError):
            findings[title] = experiment.compare(measure).findings() if outcomes else []
    shown = [
        Shown(each, excluded.get(each.name, ""), [*_unusual(experiment, each), *each.warnings])
        for each in done
    ]
    page = Page(
        results.title,
        results.describe(),
        [*results.cautions, *_common_warnings(experiment.included, results.cautions)],
        sections,
        plots_by_group([each.group for each in done], figures),
        findings,
        list(_lists(experiment)),
        methods(experiment, outcomes),
        shown,
        list(experiment.oddities),
        results.passed_over,
    )
    write_page(results.folder, page)


def _section(outcome: Outcome) -> Section:
    comparison = outcome.comparison
    panels = [Panel("superplot", figure_bytes(outcome.superplot(), "svg"))]
    findings = comparison.findings()
    if outcome.dependence:
        caption = " ".join(outcome.dependence.findings())
        panels.append(Panel("threshold", figure_bytes(outcome.threshold_plot(), "svg"), caption))
    return Section(outcome.measure.title, findings, comparison.notes, panels, _rows(comparison))


def _rows(comparison: GroupComparison) -> list[dict[str, object]]:
    rows = []
    for at, row in enumerate(comparison.table.to_dict("records")):
        effect = {
            "Ratio": number_text(row["ratio"]),
            "95% CI of ratio": interval_text(row["ratio_low"], row["ratio_high"]),
            "Difference": number_text(row["difference"]),
            "95% CI of difference": interval_text(row["difference_low"], row["difference_high"]),
            "Test": f"{row['test']}, {p_text(row['p'])}" if row["test"] else "–",
        }
        rows.append(
            {"Group": row["group"], f"n ({comparison.unit})": row["n"]}
            | {"Mean": number_text(row["mean"]), "SD": number_text(row["sd"])}
            | (effect if at else dict.fromkeys(effect, "") | {"Ratio": "control"})
        )
    return rows


def _unusual(experiment: Experiment, record: Record) -> list[str]:
    reasons = experiment.oddities[record.name].reasons
    return [f"Unusual: {', '.join(reasons)}."] if reasons else []


def _common_warnings(records: Sequence[Record], said: Sequence[str]) -> list[str]:
    """Return the warnings that several images have, whatever their numbers, with one example."""
    examples: dict[str, tuple[str, str]] = {}
    counts: Counter[str] = Counter()
    for record in records:
        own = [each for each in record.warnings if each not in said]
        kinds = {re.sub(r"[-−+]?\d[\d.,]*", "", each): each for each in own}
        counts.update(kinds.keys())
        examples = {kind: (record.name, each) for kind, each in kinds.items()} | examples
    return [
        f"In {count:,} of {len(records):,} images, such as {': '.join(examples[kind])}"
        for kind, count in counts.most_common(_MOST_WARNINGS)
        if count > 1
    ]


def _lists(experiment: Experiment) -> Iterator[Listed]:
    results, excluded = experiment.results, experiment.review.excluded
    records = results.records
    yield Listed("Calibration", [{"Chosen once for these images": line} for line in results.notes])
    yield Listed(
        "Not analysed", [{"Image": r.name, "Cause": r.problem} for r in records if r.problem]
    )
    out = [each for each in records if each.name in excluded]
    yield Listed(
        "Excluded",
        [{"Image": each.name, "Group": each.group, "Reason": excluded[each.name]} for each in out],
        "These count in no plot or comparison." if out else "No image was excluded.",
    )
    titles = "Edited by hand", "Deleted by hand", "Left out by a filter"
    counts = {
        each.name: dict(zip(titles, (each.edited, each.deleted, each.left_out), strict=True))
        for each in records
    }
    yield Listed(
        "Objects edited or left out",
        [{"Image": name, **own} for name, own in counts.items() if any(own.values())],
        " ".join(f"{each}: {sum(own[each] for own in counts.values()):,}." for each in titles),
    )
