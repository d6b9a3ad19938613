"""Which images, and which whole groups, stand out from an experiment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_moran.io.results.records import Record
from napari_moran.io.wording import rounded

# In robust SDs: Iglewicz and Hoaglin's limit for an outlier.
_FAR = 3.5
_SD_PER_MAD = 1.4826
# A few images can agree by chance; so much scatter is always allowed, as a log ratio.
_LEAST_SPREAD = 0.1
_SATURATED = 0.001
# Groups whose background or noise differ by this factor, and do not overlap, were not imaged alike.
_UNLIKE = 1.5


class Oddity(NamedTuple):
    """How far an image stands out, and the reasons that are worth a look."""

    score: float
    reasons: tuple[str, ...]


def oddities(records: Sequence[Record]) -> dict[str, Oddity]:
    """Return each image's oddity by name, the most unusual first."""
    found = {each.name: Oddity(np.inf, (each.problem,)) for each in records if each.problem}
    for _, images in _figures(records).groupby("channel"):
        # A treatment may change the count, so that is judged within the group.
        count = np.log(images["count"] + 1)
        count -= count.groupby(images["group"]).transform("median")
        focus = _deviation(np.log(images["focus"].clip(lower=0.01)), _LEAST_SPREAD)
        usual = images[["noise", "background", "saturated"]].median()
        least = max(usual["noise"], _LEAST_SPREAD * abs(usual["background"]), 1e-12)
        background = _deviation(images["background"], least)
        counts = _deviation(count, max(_LEAST_SPREAD, (images["count"].median() + 1) ** -0.5))
        scores = {
            "out of focus": -focus,
            "saturated": _FAR * images["saturated"] / max(_SATURATED, 3 * usual["saturated"]),
            "high background": background,
            "low background": -background,
            "high count for its group": counts,
            "low count for its group": -counts,
        }
        for name, own in pd.DataFrame(scores).fillna(0).to_dict("index").items():
            far = sorted((why for why in own if own[why] > _FAR), key=lambda why: -own[why])
            before = found.get(name, Oddity(0, ()))  # in its other channel
            reasons = tuple(dict.fromkeys([*before.reasons, *far]))
            found[name] = Oddity(max(before.score, *own.values()), reasons)
    names = sorted((each.name for each in records), key=lambda name: -found[name].score)
    return {name: found[name] for name in names}


def unlike_groups(records: Sequence[Record]) -> list[str]:
    """Return a caution for each channel whose background or noise differs between groups."""
    if len({each.group for each in records}) < 2:
        return []
    cautions = []
    for channel, images in _figures(records).query("group != ''").groupby("channel"):
        differences = []
        for figure in ("background", "noise"):
            groups = images.groupby("group")[figure].agg(["median", "min", "max"]).dropna()
            if len(groups) < 2:
                continue
            low, high = (groups.sort_values("median").iloc[end] for end in (0, -1))
            # A background of 1 against 3 is nothing where the noise is 5.
            least = images["noise"].median() if figure == "background" else 0
            apart = high["min"] > low["max"] and high["median"] - low["median"] > least
            if apart and high["median"] > _UNLIKE * low["median"]:
                differences.append(
                    f"the {figure} is {rounded(high['median'])} in {high.name} and "
                    f"{rounded(low['median'])} in {low.name}"
                )
        if differences:
            cautions.append(
                f"Counts may not be comparable{f' in {channel}' if channel else ''}: "
                f"{', and '.join(differences)}; check that they were stained and imaged alike."
            )
    return cautions


def _figures(records: Sequence[Record]) -> pd.DataFrame:
    """Return a row for each channel of each image, under the image's name."""
    rows: list[dict[str, object]] = []
    for each in (each for each in records if not each.problem):
        channels: dict[str, dict[str, float | None]] = {each.channel: {"count": each.count}}
        for key, value in each.quality.items():
            figure, _, channel = key.partition(" of ")
            channels.setdefault(channel or each.channel, {})[figure] = value
        origin = {"name": each.name, "group": each.group}
        rows += [{**origin, "channel": channel, **own} for channel, own in channels.items()]
    numbers = ["count", "background", "noise", "saturated", "focus"]
    table = pd.DataFrame(rows, columns=["name", "group", "channel", *numbers])
    return table.set_index("name").astype(dict.fromkeys(numbers, float))


def _deviation(values: pd.Series, least: float) -> pd.Series:
    """Return the distance from the median, in robust SDs of at least `least`."""
    off = values - values.median()
    return off / max(least, _SD_PER_MAD * off.abs().median())
