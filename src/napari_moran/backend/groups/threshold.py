"""Whether a comparison's direction depends on the threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_moran.backend.groups.result import GroupComparison, number_text


@dataclass(frozen=True, eq=False)
class ThresholdDependence:
    """`table` has a comparison's columns for each `sensitivity` and each group but the control."""

    table: pd.DataFrame
    control: str

    @classmethod
    def of(cls, comparisons: Mapping[float, GroupComparison]) -> "ThresholdDependence":
        """Gather the same comparison, made at several sensitivities."""
        rows = [each.table[1:].assign(sensitivity=at) for at, each in sorted(comparisons.items())]
        return cls(pd.concat(rows, ignore_index=True), next(iter(comparisons.values())).control)

    def findings(self) -> list[str]:
        """Say for each group whether the direction holds."""
        by_group = self.table.groupby("group", sort=False)
        return [self._finding(str(group), rows) for group, rows in by_group]

    def _finding(self, group: str, rows: pd.DataFrame) -> str:
        empty = (rows["mean"] == 0) & (rows["difference"] == 0)
        if empty.all():
            return f"Nothing was found in {group} or {self.control} at any sensitivity."
        steps = rows["sensitivity"].map(lambda at: f"{at:g}".replace("-", "−"))
        rows, steps, nothing = rows[~empty], steps[~empty], ", ".join(steps[empty])
        # Where the control has nothing there is no ratio, but still a direction.
        sides = np.sign((rows["ratio"] - 1).fillna(rows["difference"]))
        words = {1: "above", -1: "below", 0: "level with"}
        ratios = rows["ratio"].dropna()
        if sides.nunique() == 1:
            verdict = "does not depend"
            span = f"every sensitivity from {steps.iloc[0]} to {steps.iloc[-1]}"
            text = f"{group} is {words[sides.max()]} {self.control} at {span}"
        else:
            verdict = "depends"
            text = f"{group} is " + ", and ".join(
                f"{words[side]} {self.control} at sensitivity {', '.join(own)}"
                for side, own in steps.groupby(sides, sort=False)
            )
        if len(ratios):
            text += f" (ratio {number_text(ratios.min())} to {number_text(ratios.max())})"
        if rows["p"].notna().any():
            text += (
                f"; p ≤ 0.05 at {(rows['p'] <= 0.05).sum() or 'none'} of these {len(rows)} steps"
            )
        if nothing:
            text += f"; at {nothing} nothing was found in either"
        return f"The direction {verdict} on the threshold: {text}."
