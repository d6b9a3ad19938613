"""Settings that describe themselves, so that controls, flags and files follow from them."""

import dataclasses
import math
import numbers
import typing
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

from napari_moran.backend.errors import InputError
from napari_moran.backend.taught import Taught


@dataclass(frozen=True)
class Spec:
    """One setting: its type, range and wording."""

    name: str
    kind: type
    optional: bool
    default: Any
    label: str
    help: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    # Each allowed value, with its name in the user's words.
    choices: dict[str, str] = dataclasses.field(default_factory=dict)
    # The only method that reads this setting; None if all do.
    method: str | None = None
    # True if None means "chosen from the image", and results report the choice.
    automatic: bool = False

    def checked(self, value: Any) -> Any:
        """Return `value` as a plain Python value, or raise InputError."""
        if value is None and self.optional:
            return None
        if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
            value = value.item()
        if self.kind is Taught:
            return Taught.of(value)
        if self.kind is str:
            return self._text(value)
        if self.kind is bool:
            if not isinstance(value, numbers.Real) or value not in (True, False):
                raise self._refusal(value, "true or false")
            return bool(value)
        return self._number(value)

    def _text(self, value: Any) -> str:
        if not self.choices:
            if not isinstance(value, str | int):
                raise self._refusal(value, "text")
            return str(value)
        for choice in self.choices:
            if str(value).strip().casefold() == choice.casefold():
                return choice
        raise self._refusal(value, "one of " + ", ".join(self.choices))

    def _number(self, value: Any) -> float:
        usable = isinstance(value, numbers.Real) and not isinstance(value, bool)
        usable = usable and self.low <= value <= self.high and abs(value) < 1e308
        if not usable or (self.kind is int and value != int(value)):
            wanted = "a whole number" if self.kind is int else "a number"
            if math.isfinite(self.high):
                wanted += f" from {self.low:g} to {self.high:,.10g}"
            elif math.isfinite(self.low):
                wanted += f" of at least {self.low:g}"
            raise self._refusal(value, wanted)
        return int(value) if self.kind is int else float(value)

    def _refusal(self, value: Any, wanted: str) -> InputError:
        return InputError(f"The setting {self.name} must be {wanted}, not {value!r:.40}.")


def setting(default: Any, label: str, help: str, **details: Any) -> Any:
    """Declare a field of a Settings class; `details` are further fields of Spec."""
    return dataclasses.field(default=default, metadata={"label": label, "help": help, **details})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked, frozen values of type bool, int, float, str or `Taught`, each perhaps None."""

    # The subcommand, and the name in a settings file.
    analysis: ClassVar[str]
    # Names that older settings files hold, and that no longer mean anything.
    retired: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        values = vars(self)
        for name, spec in self.specs().items():
            if values[name] is not spec.default:
                values[name] = spec.checked(values[name])

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        """Return the description of each setting, by name."""
        return _specs(typing.cast(type, cls))

    @classmethod
    def merged(cls, base: Self | None, **given: Any) -> Self:
        """Return `base`, or the defaults, with the given values that are not None.

        A change that the other settings would leave without effect is refused.
        """
        if base is not None and not isinstance(base, cls):
            raise InputError(f"Give settings as {cls.__name__}, not as {type(base).__name__}.")
        if unknown := sorted(given.keys() - cls.specs().keys()):
            raise InputError(
                f"There is no setting {unknown[0]!r:.40}; choose among {', '.join(cls.specs())}."
            )
        changes = {name: value for name, value in given.items() if value is not None}
        base = base or cls()
        merged = base.replace(**changes)
        for name in changes:
            if getattr(merged, name) != getattr(base, name) and (needed := merged.needed_by(name)):
                raise InputError(
                    f"The setting {name} has an effect only with {needed[0]}={needed[1]!r}; "
                    "set that too, or leave it out."
                )
        return merged

    def needed_by(self, name: str) -> tuple[str, str] | None:
        """Return another setting and the value it needs, if `name` has no effect as things are."""
        method = self.specs()[name].method
        return ("method", method) if method and method != vars(self)["method"] else None

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some values changed; None makes a value automatic again."""
        own = vars(self)
        same = all(name in own and own[name] is value for name, value in changes.items())
        return self if same else type(self)(**own | changes)

    def without(self, *names: str) -> Self:
        """Return a copy in which these settings, where it has them, are at their defaults."""
        specs = self.specs()
        return self.replace(**{name: specs[name].default for name in names if name in specs})

    def as_dict(self) -> dict[str, Any]:
        """Return the values by name, ready for JSON."""
        values = {name: getattr(self, name) for name in self.specs()}
        return {n: v.as_json() if isinstance(v, Taught) else v for n, v in values.items()}


@cache
def _specs(cls: type) -> dict[str, Spec]:
    hints = typing.get_type_hints(cls)
    specs = {}
    for field in dataclasses.fields(cls):
        kinds = typing.get_args(hints[field.name]) or (hints[field.name],)
        specs[field.name] = Spec(
            field.name, kinds[0], type(None) in kinds, field.default, **field.metadata
        )
    return specs


@dataclass(frozen=True, kw_only=True)
class SourceSettings(Settings):
    """Which pixels of an image are analysed, and how large they are."""

    channel: str | None = setting(
        None,
        "Channel",
        "A channel's name or its number from 0; for RGB: red, green, blue, dab or haematoxylin.",
    )
    stack: str = setting(
        "auto",
        "Stack",
        "How a z-stack or a movie is analysed.",
        choices={
            "auto": "As the file says",
            "plane": "This plane",
            "each": "Every plane",
            "mean": "Mean projection",
            "max": "Maximum projection",
            "3d": "True 3-D",
        },
    )
    z: int = setting(0, "Slice", "The slice, from 0, when one plane is analysed.", low=0)
    t: int = setting(0, "Frame", "The frame, from 0, when one plane is analysed.", low=0)
    axes: str | None = setting(
        None, "Axes", "What the image's axes are, such as ZYX or TYX, if the file does not say."
    )
    pixel_size_um: float | None = setting(
        None, "Pixel size", "Overrides the file's pixel size.", unit="µm", low=1e-6, high=1e6
    )
    z_step_um: float | None = setting(
        None, "Slice spacing", "Overrides the file's z step.", unit="µm", low=1e-6, high=1e6
    )

    @property
    def averages_time(self) -> bool:
        """Whether a movie is averaged, unless `stack` says otherwise."""
        return False

    def needed_by(self, name: str) -> tuple[str, str] | None:
        if name in ("z", "t") and self.stack != "plane":
            return "stack", "plane"
        return super().needed_by(name)
