"""The images to rank, each analysed once and remembered only as vectors and a thumbnail."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import cast

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.calibrate import sample_frames
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.similarity.entries import Field, describe
from napari_moran.backend.similarity.result import Similarity
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.backend.similarity.similarity import compare_fields, unused_name
from napari_moran.backend.source.acquisition import Acquisition, sets_of, spread
from napari_moran.batch.calibrations import Calibration, cautions
from napari_moran.batch.cell_files import cells_of
from napari_moran.batch.companions import named_files
from napari_moran.batch.design import Names, read_design
from napari_moran.batch.fields import read_images
from napari_moran.batch.inputs import Paths, find_images
from napari_moran.batch.one_image import finder_values
from napari_moran.batch.recipe import Recipe
from napari_moran.io.images.read import image_stem, list_scenes, read_image


@dataclass(frozen=True)
class Source:
    """An image that can be read again. `version` changes whenever its pixels may have.

    `peek` reads only its header. If it is one `stain` of a field, `siblings` are the field's
    files by stain, and `field_name` is what they share.
    """

    name: str
    group: str
    read: Callable[[], Image]
    version: Hashable
    path: Path | None = None
    peek: Callable[[], Image] | None = None
    series: int = 0
    stain: str = ""
    siblings: dict[str, Path] = field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    field_name: str = ""

    def read_field(self) -> Image:
        """Read the field's files as the channels of one image."""
        return read_images([*self.siblings.values()], self.series, [*self.siblings])[0]


@dataclass(frozen=True)
class Ranked:
    """The scores, and by name the images behind them and the causes of those left out.

    `settings` are those that each image was given, and `notes` say how they were calibrated.
    """

    similarity: Similarity
    sources: dict[str, Source]
    unreadable: dict[str, str]
    settings: dict[str, SimilaritySettings]
    notes: list[str]
    cautions: list[str]
    # Each reads an image as it was analysed, with its settings and the cells from its file.
    read: dict[str, Callable[[], tuple[Image, DetectSettings, object]]]


def file_sources(
    paths: Paths, pattern: str = "", progress: Progress = silent, names: Names = None
) -> list[Source]:
    """Return each scene of each file whose name holds `pattern`, in a batch's groups."""
    listing, sources = find_images(paths), []
    design, files = read_design(listing, names), {listing.relative(p): p for p in listing.images}
    whole = design.of_files
    for done, (name, sample) in enumerate(whole.samples.items()):
        progress(done, len(whole.samples))
        if not fnmatch(name.casefold(), f"*{pattern.strip().casefold()}*"):
            continue
        path, siblings = files[name], {s: files[f] for s, f in whole.siblings(name).items()}
        try:
            scenes, modified = list_scenes(path), path.stat().st_mtime_ns
        except InputError:  # reading it will give the cause
            scenes, modified = [""], 0
        for series, scene in enumerate(scenes):
            if not (said := design.sample(name, scene) if scenes[1:] else sample):
                continue
            own = name if len(scenes) == 1 else f"{name} - {scene}"
            read, version = partial(read_image, path, series), (path, series, modified)
            place = path, partial(read, lazy=True), series, sample.channel, siblings
            sources.append(Source(own, said.group, read, version, *place, field_name=sample.field))
    return sources


class Collection:
    """Remembers what it has analysed, even when cancelled. Calls must not overlap in time."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Field] = {}
        self._calibrated: tuple[object, list[Calibration]] = None, []

    def rank(
        self, sources: Sequence[Source], settings: SimilaritySettings, progress: Progress = silent
    ) -> Ranked:
        """Calibrate, analyse the sources that are new, and score all; one that fails is listed."""
        recipe = Recipe(settings.detection())
        named: dict[str, _Entrant] = {}
        for entrant in _entrants(sources, recipe):
            named[unused_name(entrant.source.name, named)] = entrant
        # The sensitivity is applied afterwards, so its slider needs no new sample.
        state = [(n, e.source.group, e.key("sensitivity")) for n, e in named.items()]
        if not settings.per_image and state != self._calibrated[0]:
            self._calibrated = state, [*_calibrate(named, progress)]
        calibrations = [] if settings.per_image else self._calibrated[1]
        values = {name: each.values for each in calibrations for name in each.images}
        named = {
            n: replace(e, finder=e.finder.replace(**values.get(n, {}))) for n, e in named.items()
        }
        keys = {name: (each.key(), each.source.edits) for name, each in named.items()}
        self._known = {key: self._known[key] for key in keys.values() if key in self._known}
        fields: list[Field] = []
        unreadable: dict[str, str] = {}
        for done, (name, entrant) in enumerate(named.items()):

            def report(*_: int, done: int = done) -> None:
                progress(done, len(named))

            with _noting(unreadable, name):
                if keys[name] not in self._known:
                    report()
                    image, finder, cells = entrant.read()
                    self._known[keys[name]] = describe(
                        image, "", "", finder, report, cells, entrant.source.edits
                    )
                fields.append(_named(self._known[keys[name]], name, entrant.source.group))
        own = {name: settings.calibrated(each.finder) for name, each in named.items()}
        shared = own[calibrations[0].images[0]] if len(calibrations) == 1 else settings
        own = {name: each.replace(channel=named[name].finder.channel) for name, each in own.items()}
        try:
            result = compare_fields(fields, shared)
        except InputError as error:
            if not unreadable:
                raise
            name, cause = next(iter(unreadable.items()))
            raise InputError(f"Fewer than two images can be ranked. {name}: {cause}") from error
        notes = [each.describe(recipe.finder, calibrations) for each in calibrations if each.values]
        ranked = {name: each.source for name, each in named.items()}
        groups = {name: each.group for name, each in ranked.items()}
        read = {name: each.read for name, each in named.items()}
        return Ranked(result, ranked, unreadable, own, notes, cautions(calibrations, groups), read)


@dataclass(frozen=True)
class _Entrant:
    """A source with its own settings, and the files that fit the name of its cells, if any."""

    source: Source
    finder: DetectSettings
    cells: tuple[Path, ...] | None

    def key(self, *ignored: str) -> Hashable:
        return self.source.version, self.finder.without(*ignored), self.cells

    def read(self) -> tuple[Image, DetectSettings, object]:
        if self.cells is not None and len(self.cells) != 1:
            raise InputError(
                "It needs one file of cells beside it; check that name (--cells-from)."
            )
        return cells_of(self.source.read(), self.finder, self.cells[0] if self.cells else None)


def _entrants(sources: Sequence[Source], recipe: Recipe) -> list[_Entrant]:
    """Return what to rank: not the files of cells, nor the stains that were not asked for."""
    asked, entrants = cast(DetectSettings, recipe.finder), []
    wanted, cells = ((name or "").casefold() for name in (asked.channel, asked.cells_from))
    for source in sources:
        stain, stains = source.stain.casefold(), {each.casefold() for each in source.siblings}
        if stain != wanted and (wanted in stains or (stain and stain == cells)):
            continue
        finder = asked.replace(channel=None) if wanted in stains else asked
        if cells in stains:
            source, finder = (
                replace(source, read=source.read_field),
                asked.replace(channel=source.stain),
            )
        files: tuple[Path, ...] | None = None
        if recipe.cells:
            files = ()
            if path := source.path:
                for name in filter(None, (image_stem(path), source.field_name)):
                    files = files or (*named_files(recipe.cells, path.parent, name),)
        entrants.append(_Entrant(source, finder, files))
    of_cells = {file for each in entrants for file in each.cells or ()}
    return [each for each in entrants if each.source.path not in of_cells]


def _calibrate(named: dict[str, _Entrant], progress: Progress) -> Iterator[Calibration]:
    """Yield the calibration of each set of images that were acquired alike."""
    kinds = {}
    for name, each in named.items():
        progress(0, len(named))
        with _noting({}, name):  # it is listed when its turn comes
            header = (each.source.peek or each.source.read)()
            finder = each.finder.without(*["channel"] * (each.finder.channel == each.source.stain))
            kinds[name] = (Acquisition.of(header, finder, each.source.stain),)
    for kind, names in sets_of(kinds).items():
        chosen, samples = spread(names, [named[name].source.group for name in names]), []
        for name in chosen:
            progress(0, len(named))
            with _noting({}, name):
                image, finder, cells = named[name].read()
                samples.append(sample_frames(image, finder, images=len(chosen), cells=cells))
        if any(samples):
            yield Calibration("detect", kind, finder_values(finder, samples), chosen, names)


@contextmanager
def _noting(problems: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems[name] = str(error)
    except MemoryError:
        problems[name] = "It does not fit in memory; rank a crop of it."


def _named(field: Field, name: str, group: str) -> Field:
    whole, *cells = (replace(each, field=name, group=group) for each in (field.whole, *field.cells))
    return Field(whole, tuple(cells))
