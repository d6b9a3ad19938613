"""What a batch does with each image. Quick to import, like the settings that it holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.settings import Settings
from napari_moran.batch.analyses.table import ANALYSES, FINDERS, SIDES

if TYPE_CHECKING:
    from napari_moran.backend.image import Image

# In the name of a file beside each image, this stands for the image's own name.
NAME = "{name}"
RELATIONS = ANALYSES.keys() - FINDERS.keys()


@dataclass(frozen=True, init=False)
class Recipe:
    """How objects are found in each image, and what is then done with them.

    Parameters
    ----------
    *steps
        `SegmentSettings` (the default) or `DetectSettings`, which find and keep objects, and
        then the settings of what follows, such as `CompareSettings` or `ColocalizeSettings`.
        The first two may be named `finder` and `relation`.
    second
        How the second channel's objects are found; by default like the first's.
    pair
        Where the channels are separate files, what tells them apart, as in ("_pre", "_post").
    annotation
        The annotation beside each image, as in "{name}.marks.csv"; a * takes in several
        observers. By default the usual names are tried.
    region
        One ROI file or mask for all images, or one beside each, as in "{name}.cell.roi".
    """

    steps: tuple[Settings, ...]
    second: Finder | None = None
    pair: tuple[str, str] | None = None
    annotation: str | None = None
    region: str | None = None

    def __init__(self, *steps: Settings | None, **options: Any) -> None:
        first, *later = options.pop("steps", steps) or [None]
        later = [options.pop("relation")] if "relation" in options else later
        steps = (options.pop("finder", first) or FINDERS["segment"](), *filter(None, later))
        if unknown := options.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"A Recipe has no {unknown.pop()}.")
        vars(self).update(options, steps=steps)
        names = [getattr(step, "analysis", "") for step in steps[1:]]
        if len(names) > len(set(names) & ANALYSES.keys() - FINDERS.keys()):
            kinds = ", ".join(each.settings.__name__ for each in ANALYSES.values() if each.after)
            raise InputError(f"After finding objects, a recipe takes at most one each of {kinds}.")
        if not all(getattr(each, "analysis", "") in FINDERS for each in self.finders):
            raise InputError("Give the way to find objects as SegmentSettings or DetectSettings.")
        if (self.second or self.pair) and not self.takes_pair:
            raise InputError("A second channel needs ColocalizeSettings as the relation.")
        if self.annotation and not self.annotated:
            raise InputError("An annotation needs CompareSettings as the relation.")
        if self.pair is not None:
            words = tuple(self.pair) if isinstance(self.pair, list | tuple) else ()
            distinct = {word.casefold() for word in words if isinstance(word, str) and word}
            if not len(words) == len(distinct) == 2:
                raise InputError("Give the pair as two parts of file names, as in _pre and _post.")
            object.__setattr__(self, "pair", words)
        for name in ("annotation", "region"):
            text = str(getattr(self, name) or "")
            if text and NAME not in text:
                text = str(Path(text).expanduser().absolute())
            object.__setattr__(self, name, text or None)

    @property
    def finder(self) -> Finder:
        """The first step."""
        return cast(Finder, self.steps[0])

    @property
    def relation(self) -> Settings | None:
        """The last step, unless it is the first."""
        return self.steps[-1] if self.steps[1:] else None

    @property
    def analysis(self) -> str:
        """The subcommand that this recipe belongs to."""
        return self.steps[-1].analysis

    @property
    def takes_pair(self) -> bool:
        """Whether two channels are analysed."""
        return any(ANALYSES[step.analysis].channels == 2 for step in self.steps[1:])

    @property
    def annotated(self) -> bool:
        """Whether each image needs an annotation."""
        return any(ANALYSES[step.analysis].annotated for step in self.steps[1:])

    @property
    def finders(self) -> list[Finder]:
        """How each channel's objects are found."""
        return [self.finder, self.second or self.finder][: 1 + self.takes_pair]

    @property
    def roles(self) -> dict[str, Settings]:
        """All the settings, by their name in a settings file."""
        names = SIDES if self.takes_pair else [self.finder.analysis]
        found = dict(zip(names, self.finders, strict=True))
        return found | {step.analysis: step for step in self.steps[1:]}

    def channels(self, images: Sequence["Image"]) -> list[tuple["Image", Finder]]:
        """Return each channel to analyse with its settings, given a job's file or two."""
        choose = ANALYSES[self.analysis].function("channels")
        return (
            choose(images, self.finders, self.steps[-1]) if choose else [(images[0], self.finder)]
        )

    @property
    def files(self) -> dict[str, Any]:
        """Which other files go with each image."""
        pair = list(self.pair) if self.pair else None
        return {"pair": pair, "annotation": self.annotation, "region": self.region}

    @classmethod
    def of(cls, roles: Mapping[str, Any], analysis: str | None = None, **files: Any) -> "Recipe":
        """Make a recipe for `analysis` of settings named as in `roles`; the rest are defaults."""
        kind = FINDERS.get(analysis or "", tuple(FINDERS.values()))
        finders = {name: each for name, each in roles.items() if isinstance(each, kind)}
        later = [each for each in roles.values() if each.analysis not in FINDERS]
        if not finders and not any(analysis in (None, each.analysis) for each in later):
            raise InputError(
                f"The settings are for {', '.join(roles) or 'another analysis'}; "
                f"choose settings for {analysis or 'segment or detect'}."
            )
        if analysis and analysis not in [each.analysis for each in later[-1:]]:
            later = (
                [] if analysis in FINDERS else [roles.get(analysis, ANALYSES[analysis].settings())]
            )
        bare = cls(None, *later)
        second = finders.pop("second", None) if bare.takes_pair else None
        if len(finders) > 1:
            raise InputError(
                f"The settings hold {' and '.join(finders)}; choose a file with one of them."
            )
        return cls(
            next(iter(finders.values()), ANALYSES[bare.analysis].after),
            *later,
            second=second,
            pair=files.get("pair") if bare.takes_pair else None,
            annotation=files.get("annotation") if bare.annotated else None,
            region=files.get("region"),
        )

    @classmethod
    def load(cls, path: str | Path, analysis: str | None = None) -> "Recipe":
        """Read settings that a dock saved, or a run's settings.json."""
        from napari_moran.io.settings import load_all_settings, read_settings_file

        roles = load_all_settings(path, *(each.settings for each in ANALYSES.values()))
        stored = read_settings_file(path).get("files")
        files = stored if isinstance(stored, dict) else {}
        try:
            return cls.of(roles, analysis, **{name: files.get(name) for name in cls().files})
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from error
