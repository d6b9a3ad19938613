"""What the headers of an image's files tell, before any pixel is read."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import as_image
from napari_moran.backend.source.acquisition import Acquisition, Channels
from napari_moran.backend.source.channels import channels
from napari_moran.batch.fields import as_one
from napari_moran.batch.sources import Source
from napari_moran.io.images.read import ImageFile

_PROBED_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Scene:
    """One scene: its channels' names, and how each of those to analyse was acquired."""

    name: str = ""
    pixels: int = 0
    channels: tuple[str, ...] = ()
    acquired: Channels = ()
    problem: str = ""
    content: str = ""


def survey(source: Source) -> list[Scene]:
    """Read the headers of a source's files."""
    if source.problem:
        return [Scene(problem=source.problem)]
    try:
        files = [ImageFile(path) for path in source.paths]
        if source.recipe.pair and len(files) == 1:
            first, second = source.recipe.pair
            raise InputError(f"It has no partner; each {first} file needs a {second} file.")
        if len({len(file.names) for file in files}) > 1:
            raise InputError("Its files hold different numbers of scenes; pair those of the same.")
    except InputError as error:
        return [Scene(problem=str(error))]
    names = files[0].names if files[0].names[1:] else [""]
    content = _content(source.analysed[0])
    scenes = (_scene(source, files, at) for at in range(len(names)))
    return [replace(s, name=name, content=content) for s, name in zip(scenes, names, strict=True)]


def _content(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        return hashlib.blake2s(b"%d " % size + file.read(_PROBED_BYTES), digest_size=8).hexdigest()


def _scene(source: Source, files: list[ImageFile], series: int) -> Scene:
    # With their defaults, later steps choose the same channels and need no pixels for it.
    recipe = source.recipe
    recipe = replace(recipe, steps=(recipe.finder, *(type(step)() for step in recipe.steps[1:])))
    try:
        images = as_one([file.image(series, lazy=True) for file in files], source.stains)
        stains = dict(zip(source.paths, source.stains, strict=False))
        acquired = tuple(
            Acquisition.of(
                image, finder, stains.get(source.analysed[at % len(source.analysed)], "")
            )
            for at, (image, finder) in enumerate(recipe.channels(images))
        )
        names = tuple(each.name for each in channels(as_image(images[0], recipe.finder.axes)))
    except InputError as error:
        return Scene(problem=str(error))
    return Scene("", sum(image.data.size for image in images), names, acquired)
