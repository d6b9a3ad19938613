"""A flag for each setting."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import Settings, SourceSettings, Spec

S = TypeVar("S", bound=Settings)


def add_flags(parser: argparse.ArgumentParser, offered: Sequence[Settings]) -> set[str]:
    """Add a flag for each setting, and return their names; of two alike, the first has it."""
    groups, names = {}, set()
    for settings in offered:
        specs = sorted(
            (s for s in settings.specs().values() if s.kind in (bool, int, float, str)),
            key=lambda s: s.name in SourceSettings.specs(),
        )
        for spec in (spec for spec in specs if spec.name not in names):
            title = f"{settings.analysis} settings" + f", with --method {spec.method}" * bool(
                spec.method
            )
            title = "the image" if spec.name in SourceSettings.specs() else title
            if title not in groups:
                groups[title] = parser.add_argument_group(title)
            groups[title].add_argument(
                _flag(spec.name), default=argparse.SUPPRESS, **_details(spec)
            )
            names.add(spec.name)
    return names


def _details(spec: Spec) -> dict[str, Any]:
    unset = "auto" if spec.automatic else "none"

    def value(text: str) -> Any:
        if spec.optional and text.casefold() in ("auto", "none"):
            return None
        typed: Any = text
        with suppress(ValueError):  # the check then says what is wanted
            typed = spec.kind(text)
        try:
            return spec.checked(typed)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from error

    default = ("no", "yes")[spec.default] if isinstance(spec.default, bool) else spec.default
    facts = [spec.unit, f"default: {unset if default is None else default}"]
    text = f"{spec.help} ({'; '.join(filter(None, facts))})".replace("%", "%%")
    if spec.kind is bool:
        return {"action": argparse.BooleanOptionalAction, "help": text}
    metavar = "|".join(spec.choices) or {int: "N", float: "X", str: "TEXT"}[spec.kind]
    return {"type": value, "metavar": metavar, "help": text}


def with_flags(settings: list[S], values: dict[str, Any]) -> list[S]:
    """Apply flags to the settings that have them, and refuse one that would have no effect."""
    changed = [
        each.replace(**{name: value for name, value in values.items() if name in each.specs()})
        for each in settings
    ]
    for name in values:
        needs = [each.needed_by(name) for each in changed if name in each.specs()]
        if all(needs) and (needed := needs[0]):
            raise InputError(f"{_flag(name)} has an effect only with --{' '.join(needed)}.")
    return changed


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
