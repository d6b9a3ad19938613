"""A comparison of groups, and how it is said."""

import math
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison:
    """Each group against the control.

    Attributes
    ----------
    table
        A row for each group, the control first.
    replicates
        A row for each replicate of each group: `group`, `replicate`, `mean` and its `rows`.
    values
        The rows that were used: `group`, `replicate` and `value`, under their own index.
    column, control
        What was compared, and against which group.
    unit
        What one replicate is, such as "animal" or "image".
    notes
        What was assumed or left out.
    """

    table: pd.DataFrame
    replicates: pd.DataFrame
    values: pd.DataFrame
    column: str
    control: str
    unit: str
    paired: bool
    notes: tuple[str, ...]

    @property
    def wide(self) -> pd.DataFrame:
        """The replicates' means with a column for each group, as Prism's column tables take."""
        means = self.replicates
        rows = means["replicate"] if self.paired else means.groupby("group").cumcount()
        wide = means.assign(row=rows).pivot(index="row", columns="group", values="mean")
        wide = wide.reindex(index=rows.unique(), columns=self.table["group"])
        wide = wide.rename_axis(index=self.unit, columns=None)
        return wide.reset_index(drop=not self.paired)

    def findings(self) -> list[str]:
        """Return a sentence for each group but the control."""
        control, *others = self.table.to_dict("records")
        lines = []
        for row in others:
            name = "difference" if math.isnan(row["ratio"]) else "ratio"
            details = [f"n = {row['n']} and {control['n']}"]
            if not math.isnan(row["p"]):
                span = interval_text(row[f"{name}_low"], row[f"{name}_high"])
                details = [f"95% CI {span}", p_text(row["p"]), *details]
            lines.append(
                f"{row['group']} against {self.control}: {name} {number_text(row[name])} "
                f"({'; '.join(details)})."
            )
        return lines

    def methods(self) -> str:
        """Return the sentences for a paper's methods."""
        text = f"The unit of analysis was the {self.unit}"
        if len(self.values) > len(self.replicates):
            text += ", within which values were averaged"
        tested = self.table.dropna(subset="p")
        if tested.empty:
            return f"{text}; no test was made."
        ways = []
        for (geometric, test), rows in tested.groupby(["geometric", "test"], sort=False):
            ratio = "geometric means with its" if geometric else "means with Fieller's"
            who = "Each group" if len(rows) == len(tested) else ", ".join(map(str, rows["group"]))
            ways.append(
                f"{who} {'were' if 1 < len(rows) < len(tested) else 'was'} compared with "
                f"{self.control} by {'' if test[0].isupper() else 'a '}{test} (two-sided), giving "
                f"the ratio of the {ratio} 95% confidence interval."
            )
        text = " ".join([f"{text}.", *ways])
        if len(tested) > 1:
            text += (
                f" P values, but not intervals, were corrected for {len(tested)} comparisons "
                "by Holm's method."
            )
        return text

    def describe(self) -> str:
        """Return the findings and the notes, a line each."""
        return "\n".join([*self.findings(), *self.notes])

    def __repr__(self) -> str:
        return f"<{self.column}\n{self.describe()}>"


def number_text(value: float) -> str:
    """Return three significant digits, or a dash for no value."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞"
    text = f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"
    return text.replace("-", "−")


def interval_text(low: float, high: float) -> str:
    """Return "0.61 to 0.78", or a dash for no interval."""
    return "–" if math.isnan(low) else f"{number_text(low)} to {number_text(high)}"


def p_text(p: float) -> str:
    """Return "p = 0.031" or "p < 0.0001", with digits enough to tell it from 0.05."""
    if math.isnan(p):
        return "no p"
    return "p < 0.0001" if p < 1e-4 else f"p = {p:#.{3 if 0.049 < p < 0.051 else 2}g}"
