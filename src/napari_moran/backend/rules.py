"""Conditions on a table's columns, such as "area_um2<2, not saturated". Parsed, never evaluated."""

import difflib
import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_moran.backend.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SPELLINGS = {"=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "=<": "<=", "=>": ">="}
_TURNED = str.maketrans("<>", "><")
_QUOTED = r"\"[^\"]*\"|'[^']*'"
_SIGN = re.compile(r"(<=|>=|!=|==|=<|=>|[<>=≤≥≠])")
_JOINT = re.compile(rf"{_QUOTED}|(,|;|&+|\sand\s)", re.IGNORECASE)
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_LONGEST = 2000


class Condition(NamedTuple):
    """A column, one of <, <=, >, >=, == and !=, and what the column is compared with."""

    column: str
    sign: str
    value: float | str

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else f"{self.value:.12g}"
        return f"{self.column}{self.sign}{value}"


def parse_rule(rule: str) -> list[Condition]:
    """Return the conditions of a rule, all of which must hold; commas or "and" join them."""
    if len(rule) > _LONGEST:
        raise InputError(f"A rule may have up to {_LONGEST:,} characters; this one is longer.")
    clauses = _JOINT.sub(lambda match: "\n" if match[1] else match[0], rule).splitlines()
    return [each for clause in clauses if clause.strip() for each in _conditions(clause.strip())]


def passing(table: "pd.DataFrame", rule: str | None) -> "pd.Series[bool]":
    """Tell which rows meet a rule. A row whose value is undefined meets no condition on it."""
    passed = table.index.to_series().notna()
    for condition in parse_rule(rule or ""):
        values = table[_column(condition.column, [*table])]
        value, is_text = condition.value, values.dtype.kind not in "buif"
        if is_text:
            value = value if isinstance(value, str) else f"{value:.12g}"
            values, value = values.astype(str).str.casefold(), value.casefold()
        elif isinstance(value, str):
            raise InputError(f"The column {condition.column} holds numbers; {value!r} is none.")
        passed &= _SIGNS[condition.sign](values, value) & values.notna()
    return passed


def _conditions(clause: str) -> list[Condition]:
    parts = [part.strip() for part in _SIGN.split(clause)]
    signs = [_SPELLINGS.get(sign, sign) for sign in parts[1::2]]
    words = [_value(word) for word in parts[::2]]
    match words:
        case [str(name)] if name:
            denied = re.fullmatch(r"(?:not\s+|[!~]\s*)(.+)", name, re.IGNORECASE)
            return [Condition(denied[1] if denied else name, "==" if denied else "!=", 0.0)]
        case [str(name), value] if name and value != "":
            if signs[0] in ("==", "!=") or not isinstance(value, str):
                return [Condition(name, signs[0], value)]
        case [float(value), str(name)] if name:
            return [Condition(name, signs[0].translate(_TURNED), value)]
        case [float(low), str(name), float(high)] if name:
            return [
                Condition(name, signs[0].translate(_TURNED), low),
                Condition(name, signs[1], high),
            ]
    raise InputError(
        f"Cannot read {clause!r:.60} as a condition; write a column, a sign and a number with a "
        'decimal point, and join several with commas, as in "area_um2<2.5, not saturated".'
    )


def _value(word: str) -> float | str:
    if re.fullmatch(_QUOTED, word):
        return word[1:-1]
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", word, re.IGNORECASE):
        return float(word)
    return _TRUTHS.get(word.casefold(), word)


def _column(name: str, columns: list[str]) -> str:
    if same := [column for column in columns if column.casefold() == name.casefold()]:
        return name if name in same else same[0]
    if re.search(r"_um\d?$", name) and not any(re.search(r"_um\d?$", each) for each in columns):
        raise InputError(f"There is no {name}, since the pixel size is unknown; set it, or use px.")
    near = difflib.get_close_matches(name, columns, 5, 0.4) or columns
    raise InputError(f"There is no column {name!r:.60}; choose one such as {', '.join(near)}.")
