"""Which files make up each image of an experiment."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.batch.companions import named_files, paired
from napari_moran.batch.design import Design
from napari_moran.batch.inputs import Listing
from napari_moran.batch.naming.proposal import propose
from napari_moran.batch.naming.sample import Sample, with_fields
from napari_moran.batch.recipe import NAME, Recipe
from napari_moran.io.images.read import image_stem


@dataclass(frozen=True, slots=True)
class Source:
    """A file, a pair of files, or the files of one field, which hold these `stains`.

    `analysed` are those of the files in which objects are sought.
    """

    name: str
    paths: tuple[Path, ...]
    analysed: tuple[Path, ...]
    sample: Sample
    recipe: Recipe
    stains: tuple[str, ...] = ()
    problem: str = ""


def without_companions(listing: Listing, recipe: Recipe) -> Listing:
    """Pass over the pictures that the recipe names as regions, cells or annotations."""
    patterns = list(filter(None, (recipe.region, recipe.annotation, recipe.cells)))
    for pattern in patterns:
        if NAME not in pattern and not named_files(pattern, listing.root, ""):
            raise InputError(
                f"There is no file {pattern}; check its name, or write {NAME} where each "
                "image has its own."
            )
    files = [*map(listing.relative, listing.images)]
    fields = with_fields(propose(files)[0]) if patterns else {}
    companions = {
        file
        for pattern in patterns
        for path, relative in zip(listing.images, files, strict=True)
        for name in {image_stem(path), fields[relative].field}
        for file in named_files(pattern, path.parent, name)
        if file != path
    }
    images = [path for path in listing.images if path not in companions]
    if not images:
        raise InputError("The region or annotation names the images themselves; correct it.")
    passed_over = [*listing.passed_over, *companions.intersection(listing.images)]
    return replace(listing, images=images, passed_over=passed_over)


def sources(listing: Listing, design: Design, recipe: Recipe) -> list[Source]:
    """Return the images to analyse. A field's files are one if the recipe names any of them."""
    paths = {listing.relative(path): path for path in listing.images}
    files = {
        path: file for path in listing.images if (file := listing.relative(path)) in design.samples
    }
    if recipe.pair:
        pairs = paired([*files], recipe.pair)[0]
        return [
            Source(n, two, two, design.samples[files[two[0]]], recipe) for two, n in pairs.items()
        ]
    stains = {stain.casefold() for stain in design.channels}
    named = {
        name.strip().casefold()
        for f in recipe.finders
        for name in (f.channel, f.cells_from)
        if name
    }
    joined = recipe.takes_pair or named & stains
    found: dict[tuple[Path, ...], Source] = {}
    for path, file in files.items():
        sample = design.samples[file]
        if joined and sample.channel:
            field = {
                stain: paths[each] for stain, each in design.siblings(file).items() if each in paths
            }
            found[*field.values()] = _field(field, sample, recipe, design.channels)
        else:
            own = (sample.channel,) if sample.channel else ()
            found[path,] = Source(image_stem(path), (path,), (path,), sample, recipe, own)
    return [*found.values()]


def _field(
    files: dict[str, Path], sample: Sample, recipe: Recipe, stains: tuple[str, ...]
) -> Source:
    """Return a field's files; what does not show the cells is analysed, if that leaves no doubt."""
    cells = {(finder.cells_from or "").casefold() for finder in recipe.finders}
    others = [stain for stain in stains if stain.casefold() not in cells]
    if len(others) == len(recipe.finders) and not any(f.channel for f in recipe.finders):
        recipe = recipe.on_channels(others)
    by_name = {stain.casefold(): path for stain, path in files.items()}
    wanted = [(finder.channel or "").strip().casefold() for finder in recipe.finders]
    paths = tuple(files.values())
    analysed = tuple(dict.fromkeys(by_name.get(name, paths[0]) for name in wanted))
    lacking = [s for s in stains if s.casefold() in {*wanted, *cells} - by_name.keys()]
    problem = f"It has no {lacking[0]} file; put that beside {paths[0].name}." if lacking else ""
    return Source(sample.field, paths, analysed, sample, recipe, tuple(files), problem)
