"""Telling the control group by its name."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(
    r"(?<![a-z])(c(on)?tr?o?ls?|con|wt|wild.?type|untreated|veh(icle)?|dmso|mock|sham|saline"
    r"|scr(ambled?)?|(si|sh|sg)(ctrl|control|nt|scr)|baseline|naive)(?![a-z])",
    re.IGNORECASE,
)


def names_a_control(name: str) -> bool:
    """Tell whether a name holds a word such as ctrl, WT or DMSO."""
    return bool(_CONTROL.search(name))


def likely_control(groups: Sequence[str]) -> str:
    """Return the group with the most such words (WT_DMSO before WT_drug), or else the first."""
    return max(groups, key=lambda name: len(_CONTROL.findall(name)))
