"""What a batch does with each image. Quick to import, like the settings that it holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
_OPTIONS = ("pair", "annotation", "region", "cells", "single_stain", "per_image")
_FILE = re.compile(r"\{name\}|\.(tiff?|png|roi|zip|(geo)?json|zarr)$", re.IGNORECASE)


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
    cells
        The cells to count in, likewise: ROIs, labels, or a picture to find them in. A finder's
        `cells_from` that names a file comes to the same.
    single_stain
        For colocalization, an image with only one of the stains, which shows the bleed-through.
    per_image
        Choose the automatic values anew on each image, as for unrelated pictures.
    """

    steps: tuple[Settings, ...]
    second: Finder | None = None
    pair: tuple[str, str] | None = None
    annotation: str | None = None
    region: str | None = None
    cells: str | None = None
    single_stain: str | None = None
    per_image: bool = False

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
        if (self.second or self.pair or self.single_stain) and not self.takes_pair:
            raise InputError("A second channel needs ColocalizeSettings as the relation.")
        if self.annotation and not self.annotated:
            raise InputError("An annotation needs CompareSettings as the relation.")
        if self.pair is not None:
            words = tuple(self.pair) if isinstance(self.pair, list | tuple) else ()
            distinct = {word.casefold() for word in words if isinstance(word, str) and word}
            if not len(words) == len(distinct) == 2:
                raise InputError("Give the pair as two parts of file names, as in _pre and _post.")
            object.__setattr__(self, "pair", words)
        if self.takes_pair and ANALYSES[self.finder.analysis].annotated:
            raise InputError("Two channels need their objects found; segment or detect them.")
        if any(_names_file(finder.cells_from) for finder in self.finders):
            cells = next(f.cells_from for f in self.finders if _names_file(f.cells_from))
            second = self.second and self.second.replace(cells_from=None)
            steps = (self.finder.replace(cells_from=None), *self.steps[1:])
            vars(self).update(steps=steps, second=second, cells=cells)
        for name in ("annotation", "region", "cells", "single_stain"):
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
        return any(ANALYSES[step.analysis].annotated for step in self.steps)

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
        if not (last := ANALYSES[self.analysis]).has("channels"):
            return [(images[0], self.finder)]
        return [*last.call("channels", images, self.finders, self.steps[-1])]

    @property
    def files(self) -> dict[str, Any]:
        """What a settings file holds beside the steps: mostly the files that go with an image."""
        return {name: getattr(self, name) for name in _OPTIONS} | {
            "pair": list(self.pair) if self.pair else None
        }

    def changed(self, role: str, values: Mapping[str, object]) -> "Recipe":
        """Return a copy with other values in one of the `roles`."""
        roles = self.roles
        first, *others = (roles | {role: roles[role].replace(**values)}).values()
        second = others.pop(0) if self.takes_pair else None
        return replace(self, steps=(first, *others), second=cast(Finder | None, second))

    def on_channels(self, names: Sequence[str | None]) -> "Recipe":
        """Return a copy whose finders take these channels."""
        recipe = self
        for role, name in zip(self.roles, names, strict=False):
            recipe = recipe.changed(role, {"channel": name})
        return recipe

    @classmethod
    def stored(cls, entries: Mapping[str, Mapping[str, Any]], files: Mapping[str, Any]) -> "Recipe":
        """Return the recipe that a result folder holds."""
        from napari_moran.io.settings import settings_of

        known = {role: each for role, each in entries.items() if each["analysis"] in ANALYSES}
        roles = {r: settings_of(ANALYSES[e["analysis"]].settings, e) for r, e in known.items()}
        return cls.of(roles, **{name: files[name] for name in _OPTIONS if name in files})

    @classmethod
    def of(cls, roles: Mapping[str, Any], analysis: str | None = None, **files: Any) -> "Recipe":
        """Make a recipe for `analysis` of settings named as in `roles`; the rest are defaults."""
        kind = FINDERS.get(analysis or "", tuple(FINDERS.values()))
        finders = {name: each for name, each in roles.items() if isinstance(each, kind)}
        later = [each for each in roles.values() if each.analysis not in FINDERS]
        if not finders and not any(analysis in (None, each.analysis) for each in later):
            raise InputError(
                f"The settings are for {', '.join(roles)}; "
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
        finder = next(iter(finders.values()), ANALYSES[bare.analysis].after)
        return cls(
            finder,
            *later,
            second=second,
            pair=files.get("pair") if bare.takes_pair else None,
            single_stain=files.get("single_stain") if bare.takes_pair else None,
            annotation=files.get("annotation") if cls(finder, *later).annotated else None,
            region=files.get("region"),
            cells=files.get("cells"),
            per_image=bool(files.get("per_image")),
        )

    @classmethod
    def load(cls, path: str | Path, analysis: str | None = None) -> "Recipe":
        """Read settings that a dock saved, or a run's settings.json."""
        from napari_moran.io.settings import load_all_settings, read_settings_file

        roles = load_all_settings(path, *(each.settings for each in ANALYSES.values()))
        document = read_settings_file(path)
        held = ", ".join(f"{each['analysis']!r:.30}" for each in document["settings"].values())
        if not roles:
            raise InputError(
                f"{Path(path).name} holds settings for {held or 'nothing'}; "
                f"choose settings for {analysis or 'segment or detect'}."
            )
        stored = document.get("files")
        files = stored if isinstance(stored, dict) else {}
        try:
            return cls.of(roles, analysis, **{name: files.get(name) for name in _OPTIONS})
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from error


def _names_file(cells_from: str | None) -> bool:
    return bool(cells_from and _FILE.search(cells_from))
