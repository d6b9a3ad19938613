"""Comparing groups, with the replicate as the unit: the entry point."""

import numpy as np
import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.backend.groups.control import likely_control
from napari_moran.backend.groups.estimates import FEWEST_REPLICATES, Estimate, estimate, holm
from napari_moran.backend.groups.result import GroupComparison


def compare_groups(
    table: pd.DataFrame,
    column: str,
    *,
    group: str = "group",
    replicate: str | None = None,
    control: str | float | None = None,
    paired: bool | None = None,
) -> GroupComparison:
    """Compare each group with the control: ratio, difference, 95% intervals and p.

    The rows of each replicate are averaged first, since its images, cells and objects are not
    independent. Rows with no value, or with a reason under `excluded`, are left out.

    Parameters
    ----------
    table
        A row for each image, cell or object, such as a batch's summary.
    column
        The numbers to compare.
    group
        The column that names the condition.
    replicate
        The column that names the animal, coverslip or day. By default it is `replicate` where
        that is filled in, or else the image: `image`, or `file` and `series`, or the row.
    control
        The group to compare with; by default one named like ctrl or WT, or else the first.
    paired
        Whether a replicate's name means the same animal or day in every group. By default it
        does if all groups have the same names.

    Returns
    -------
    GroupComparison
        Its `table` has a row for each group. The ratio is of the geometric means, unless a
        replicate's mean is zero or less. With under three replicates there is no p.

    Examples
    --------
    >>> counts = [9, 10, 11, 18, 20, 22]
    >>> table = pd.DataFrame({"group": ["ctrl"] * 3 + ["drug"] * 3, "count": counts})
    >>> compare_groups(table, "count").table["ratio"].round(2).tolist()
    [1.0, 2.0]
    """
    values, unit, notes = _usable(table, column, group, replicate)
    groups = _control_first(list(values["group"].unique()), control)
    by_replicate = values.groupby(["group", "replicate"], sort=False)["value"]
    replicates = by_replicate.agg(mean="mean", rows="size").reset_index()
    means = {name: own.set_index("replicate")["mean"] for name, own in replicates.groupby("group")}
    paired = _pairing([set(means[name].index) for name in groups], unit, paired, notes)

    reference = means[groups[0]]
    rows = [Estimate(1.0 if reference.mean() > 0 else np.nan, difference=0.0)]
    sizes = [len(reference)]
    for name in groups[1:]:
        own, other = means[name].align(reference, "inner") if paired else (means[name], reference)
        rows.append(estimate(own.to_numpy(), other.to_numpy(), paired=paired))
        sizes.append(len(own))
        if lone := len(means[name]) + len(reference) - len(own) - len(other):
            notes.append(f"{name} against {groups[0]} leaves out {lone} without a partner.")
        if min(len(own), len(other)) < FEWEST_REPLICATES:
            notes.append(
                f"{name} has no interval and no p: they need {FEWEST_REPLICATES} replicates "
                "in it and in the control."
            )
        elif not rows[-1].test:
            notes.append(f"{name} has no interval and no p: the replicates show no scatter.")
    described = {
        "group": groups,
        "n": sizes,
        "mean": [means[name].mean() for name in groups],
        "sd": [means[name].std() for name in groups],
    }
    result = pd.DataFrame(described).join(pd.DataFrame(rows))
    result = result.assign(p=holm(result["p"].to_numpy()), p_uncorrected=result["p"])
    return GroupComparison(
        result, replicates, values, column, str(groups[0]), unit, paired, tuple(notes)
    )


def _usable(
    table: pd.DataFrame, column: str, group: str, replicate: str | None
) -> tuple[pd.DataFrame, str, list[str]]:
    """Return the rows that count, what a replicate is, and notes on both."""
    if not isinstance(table, pd.DataFrame):
        raise InputError("Give the table as a DataFrame, such as open_results(folder).summary.")
    for name in (column, group, replicate):
        if name is not None and list(table.columns).count(name) != 1:
            raise InputError(
                f"The table needs one column {name!r:.40}; "
                f"choose among {', '.join(map(str, table.columns)):.300}."
            )
    numbers = pd.to_numeric(table[column], errors="coerce").astype(float)
    if (typed := table[column][numbers.isna() & _filled(table[column])]).size:
        raise InputError(f"{column} holds {typed.iloc[0]!r:.40}; choose a column of numbers.")
    reasons = {
        "excluded": _filled(table["excluded"]) if "excluded" in table else False,
        f"without a {group}": ~_filled(table[group]),
        "without a value": ~np.isfinite(numbers),
    }
    kept, notes = np.ones(len(table), bool), []
    for reason, applies in reasons.items():
        if count := int((kept & np.asarray(applies)).sum()):
            notes.append(f"Rows left out, {reason}: {count:,}.")
        kept &= ~np.asarray(applies)
    table = table[kept]
    if "channel" in table and "channel" not in (group, replicate):
        channels = table["channel"][_filled(table["channel"])].unique()
        if len(channels) > 1:
            raise InputError(
                f"The table mixes the channels {channels[0]} and {channels[1]}; give the rows of "
                f"one, as in table[table.channel == {channels.tolist()[0]!r}]."
            )

    if replicate is None and "replicate" in table and _filled(table["replicate"]).any():
        replicate = "replicate"
    if replicate is None:
        units = _images(table)
        notes.insert(
            0,
            "No replicate is named, so each image counts as one: "
            "p speaks of these images, not of animals or cultures.",
        )
    elif (missing := ~_filled(table[replicate])).any():
        raise InputError(
            f"{missing.sum():,} of the rows have no {replicate}, the first in "
            f"{table[group][missing].iloc[0]}; name it for all images or for none."
        )
    else:
        units = _trimmed(table[replicate])
    parts = {"group": _trimmed(table[group]), "replicate": units, "value": numbers[kept].to_numpy()}
    return pd.DataFrame(parts, index=table.index), replicate or "image", notes


def _filled(cells: pd.Series) -> pd.Series:
    """Tell which cells hold anything; of a column of yes and no, those with yes."""
    if cells.dtype.kind == "b":
        return cells.fillna(False).astype(bool)
    if cells.dtype.kind in "iuf":
        return cells.notna()
    blank = [cell for cell in cells.dropna().unique() if not str(cell).strip()]
    return cells.notna() & ~cells.isin(blank)


def _trimmed(cells: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(cells)
    trimmed = [name.strip() if isinstance(name, str) else name for name in names]
    return np.array(trimmed, object)[codes]


def _images(table: pd.DataFrame) -> np.ndarray:
    """Return each row's image."""
    if "image" in table and _filled(table["image"]).all():
        return _trimmed(table["image"])
    if keys := [name for name in ("file", "series") if "file" in table and name in table]:
        return np.asarray(table.groupby(keys, sort=False, dropna=False).ngroup() + 1)
    return np.arange(1, len(table) + 1)


def _control_first(groups: list[str], control: str | float | None) -> list[str]:
    names = [str(name) for name in groups]
    if len(groups) < 2:
        having = f"only {names[0]}" if names else "none"
        raise InputError(
            f"A comparison needs values in two groups, and {having} has any; "
            "say which group each image belongs to, or see why the others have none."
        )
    wanted = likely_control(names) if control is None else str(control).strip()
    fitting = [name for name in groups if name == control or str(name) == wanted]
    fitting = fitting or [name for name in groups if str(name).casefold() == wanted.casefold()]
    if len(fitting) != 1:
        raise InputError(
            f"The control {wanted!r:.40} is no group with values; "
            f"choose among {', '.join(names):.300}."
        )
    return [*fitting, *(name for name in groups if name != fitting[0])]


def _pairing(names: list[set[str]], unit: str, asked: bool | None, notes: list[str]) -> bool:
    """Decide whether the groups are paired, given each one's replicates, the control's first."""
    shared = [names[0] & each for each in names[1:]]
    if asked and not all(shared):
        raise InputError(
            f"Paired groups need the same {unit} names as the control; "
            "name the replicates alike, or compare unpaired."
        )
    if asked is not None:
        return bool(asked)
    alike = all(each == names[0] for each in names)
    if alike:
        notes.append(
            f"All groups have the same {unit} names, so they are paired; "
            "switch pairing off if those are only numbered alike."
        )
    elif any(shared):
        notes.append(
            f"The groups share only some {unit} names, so they are not paired; "
            "switch pairing on if a name means the same in each."
        )
    return alike
