"""Which files make up each image of an experiment, and reading them as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array, Image
from napari_moran.batch.companions import named_files, paired
from napari_moran.batch.design import Design
from napari_moran.batch.inputs import Listing
from napari_moran.batch.naming.sample import Sample
from napari_moran.batch.recipe import NAME, Recipe
from napari_moran.io.images.read import image_stem, read_image

# Of the neighbouring pixels of labels, at most this share differ where objects touch.
_MOST_STEPS = 0.15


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


def without_companions(listing: Listing, recipe: Recipe) -> Listing:
    """Pass over the pictures that the recipe names as regions, cells or annotations."""
    patterns = list(filter(None, (recipe.region, recipe.annotation, recipe.cells)))
    for pattern in patterns:
        if NAME not in pattern and not named_files(pattern, listing.root, ""):
            raise InputError(
                f"There is no file {pattern}; check its name, or write {NAME} where each "
                "image has its own."
            )
    companions = {
        file
        for pattern in patterns
        for path in listing.images
        for file in named_files(pattern, path.parent, image_stem(path))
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
    paths = tuple(files.values())
    analysed = tuple(
        by_name.get((finder.channel or "").strip().casefold(), paths[0])
        for finder in recipe.finders
    )
    return Source(sample.field, paths, analysed, sample, recipe, tuple(files))


def read_images(paths: Sequence[Path], series: int, stains: Sequence[str] = ()) -> list[Image]:
    """Read one scene of each file; files that are `stains` of one field give one image."""
    return as_one([read_image(path, series) for path in paths], stains)


def as_one(images: list[Image], stains: Sequence[str]) -> list[Image]:
    """Return the images as the channels of one, if they are `stains`."""
    if len(images) == 1 and images[0].sizes.get("C", 1) * images[0].sizes.get("S", 1) > 1:
        return images
    return [as_channels(images, stains)] if stains else images


def as_channels(images: Sequence[Image], names: Sequence[str]) -> Image:
    """Return images of one channel each as the channels of one."""
    first = images[0]
    if len(images) == 1:
        return replace(first, channel_names=tuple(names))
    planes = [_only_channel(image) for image in images]
    for image, plane in zip(images, planes, strict=True):
        if plane.shape != planes[0].shape:
            raise InputError(
                f"{first.name} has shape {planes[0].shape} and {image.name} {plane.shape}; "
                "the channels of a field must fit each other."
            )
    stated = [image.exposures_ms[0] for image in images if image.exposures_ms]
    return replace(
        first,
        data=stacked(planes),
        axes="C" + first.axes.replace("C", "").replace("S", ""),
        channel_names=tuple(names),
        exposures_ms=tuple(stated) if len(stated) == len(images) else (),
        bit_depth=first.bit_depth if len({each.bit_depth for each in images}) == 1 else None,
    )


def with_channel(image: Image, other: Image, name: str) -> Image:
    """Return an image with another file's only channel added to its own."""
    if "C" not in image.axes:
        own = image.channel_names[:1] or ("image",)
        return as_channels([image, other], (*own, name))
    at, data = image.axes.index("C"), image.data
    data = data if isinstance(data, np.ndarray) else _chunked(data)
    axes, count = image.axes.replace("C", ""), image.sizes["C"]
    parts = [replace(image, data=data[(slice(None),) * at + (c,)], axes=axes) for c in range(count)]
    names = image.channel_names or tuple(map(str, range(count)))
    return replace(as_channels([*parts, other], (*names, name)), exposures_ms=())


def holds_labels(image: Image) -> bool:
    """Tell labels or a mask from a photograph, in which few pixels equal their neighbour."""
    if image.sizes.get("C", 1) > 1:
        return False
    pixels = np.asarray(_only_channel(image))
    marked = (pixels[..., 1:] > 0) & (pixels[..., :-1] > 0)
    steps = np.count_nonzero((pixels[..., 1:] != pixels[..., :-1]) & marked)
    return bool(steps <= _MOST_STEPS * np.count_nonzero(marked))


def stacked(planes: Sequence[Array]) -> Array:
    """Join arrays along a new first axis; what is still on disk stays there."""
    if all(isinstance(plane, np.ndarray) for plane in planes):
        return np.stack(planes)
    import dask.array as da

    return da.stack([_chunked(plane) for plane in planes])  # type: ignore[no-any-return]


def _chunked(data: Array) -> Array:
    import dask.array as da

    if isinstance(data, da.Array):
        return data  # type: ignore[return-value]
    chunks = (*(1 for _ in data.shape[:-2]), 4096, 4096)
    return da.from_array(data, chunks, name=False, meta=np.empty((0,) * len(chunks), data.dtype))  # type: ignore[no-any-return]


def _only_channel(image: Image) -> Array:
    """Return the pixels with no axis C or S; a channel may have been exported in a colour."""
    data, axes = image.data, image.axes
    if image.sizes.get("C", 1) > 1:
        raise InputError(
            f"{image.name} has several channels, and its name says that it is one; "
            "say how the files are named (--names)."
        )
    if "S" in axes:
        colours = np.moveaxis(np.asarray(data), axes.index("S"), 0)
        data, axes = colours[: 3 if len(colours) > 2 else 1].max(axis=0), axes.replace("S", "")
    if "C" in axes:
        data = data if isinstance(data, np.ndarray) else _chunked(data)
        data = data[(slice(None),) * axes.index("C") + (0,)]
    return data  # type: ignore[no-any-return]
