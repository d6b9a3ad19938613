"""The images that a dock's automatic values are chosen on."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from napari import Viewer

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.calibrate import calibrate_frames, is_calibrated, sample_frames
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress
from napari_moran.backend.settings import Settings
from napari_moran.backend.source.acquisition import Acquisition, alike, spread
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.recipe import Recipe
from napari_moran.widgets.model.fields import channel_layers, field_image, file_of
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.model.scope import OPEN_IMAGES, THIS_IMAGE
from napari_moran.widgets.model.source import Source

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, eq=False)
class Calibration:
    """`THIS_IMAGE`, `OPEN_IMAGES` or a folder; safe to use in any thread."""

    on: str | Path = THIS_IMAGE
    # The open images, each with its own channel first.
    opened: tuple[Image, ...] = ()
    # The folder, or the open images' files if they all have one: a batch's inputs.
    inputs: tuple[Path, ...] = ()
    known: dict[Hashable, dict[str, object]] = field(default_factory=dict)

    @classmethod
    def of(cls, on: str | Path, viewer: Viewer) -> "Calibration":
        """Take note of the images that are open now."""
        if on != OPEN_IMAGES:
            return cls(on, inputs=(on,) if isinstance(on, Path) else ())
        layers = list(filter(is_image, viewer.layers))
        files = [file for file in map(file_of, layers) if file]
        paths = dict.fromkeys(Path(path) for path, _ in files if len(files) == len(layers))
        opened = (field_image(layer, channel_layers(layer, layers)) for layer in layers)
        return cls(on, tuple(opened), tuple(paths))

    def values(
        self, source: Source, settings: FinderSettings, progress: Progress
    ) -> dict[str, object]:
        """Return the automatic values for this source; a batch on `inputs` fixes the same."""
        start, (own, local) = settings.for_calibration(), source.resolved(settings)
        if is_calibrated(plan_stack(own.image, local), local, cells_given=bool(own.read_cells)):
            return {}
        # Other images outlast a change of this one's region.
        known = source.calibrated if self.on == THIS_IMAGE else self.known
        if (key := (source.file, source.image.name, start, *source.files.items())) not in known:
            fixed = self._calibrated(source, start, progress)
            automatic = [name for name, spec in start.specs().items() if spec.automatic]
            known[key] = {name: getattr(fixed, name) for name in automatic}
        # Whether other images show cells has no say where the user has outlined these.
        unsaid = "outline_cells" if own.read_cells else None
        return {name: value for name, value in known[key].items() if name != unsaid}

    def images(self, source: Source, settings: FinderSettings) -> list[Image]:
        """Return the images, unread, that show the source's stain as it was acquired.

        Each takes `source.resolved(settings)[1]`, but for a file's own axes and cells.
        """
        own, local = source.resolved(settings)
        if self.on == THIS_IMAGE:
            return [own.image]
        if not self.inputs:
            # What the user has said of this image's planes holds for the others'.
            axes = own.image.axes
            opened = [
                replace(each, axes=axes)
                if "Q" in each.axes and len(each.axes) == len(axes)
                else each
                for each in self.opened
            ]
            return _like(own.image, tuple(opened), local, first=True)
        from napari_moran.batch.collection import file_sources

        files = file_sources(self.inputs)
        stain = next(
            (f.stain for f in files if source.file and f.path == Path(source.file[0])), None
        )
        headers = []
        for each in files:
            with suppress(InputError):
                headers += [(each.peek or each.read)()] * (stain in (None, each.stain))
        return _like(_file_image(source), tuple(headers), settings, first=False)

    def as_a_batch(
        self, source: Source, finder: FinderSettings, *later: Settings, progress: Progress
    ) -> Recipe:
        """Return the steps with the values that a batch on `inputs` fixes for this source."""
        from napari_moran.batch.calibrating import calibrate_folder

        recipe = Recipe(source.for_batch(finder), *later, region=source.files.get("region"))
        like = _file_image(source)
        if (stain := recipe.finder.channel) and not finder.channel:
            like = replace(like, channel_names=(stain,))
        return calibrate_folder(self.inputs, recipe, like, progress=progress)

    def _calibrated(
        self, source: Source, start: FinderSettings, progress: Progress
    ) -> FinderSettings:
        if self.inputs:
            return self.as_a_batch(source, start, progress=progress).finder
        (own, local), samples = source.resolved(start), []
        if self.on == THIS_IMAGE:
            region, cells = (read and read() for read in (own.read_region, own.read_cells))
            samples = sample_frames(own.image, local, region=region, cells=cells, progress=progress)
        else:
            images = self.images(source, start)
            chosen = spread(images, [""] * len(images))
            for done, image in enumerate(chosen):
                progress(done, len(chosen))
                samples += sample_frames(image, _for(image, local), images=len(chosen))
        return calibrate_frames(samples, local)


def filled(asked: S, fixed: S) -> S:
    """Return the settings with what is automatic in them taken from `fixed`."""
    automatic = (name for name, spec in asked.specs().items() if spec.automatic)
    return asked.replace(**{name: getattr(fixed, name) for name in automatic})


def _file_image(source: Source) -> Image:
    from napari_moran.io.images.read import read_image

    return read_image(*source.file, lazy=True) if source.file else source.image


def _like(
    own: Image, images: tuple[Image, ...], settings: FinderSettings, *, first: bool
) -> list[Image]:
    """Return the images acquired like `own`; with `first`, their first channel is the one meant."""
    kind, found = Acquisition.of(own, settings), []
    for image in images:
        with suppress(InputError):  # it lacks the channel, or its axes are unknown
            same = not first or image.channel_names[:1] in (own.channel_names[:1], ())
            if same and alike(
                (kind,), (Acquisition.of(image, _for(image, settings) if first else settings),)
            ):
                found.append(image)
    return found or [own]


def _for(image: Image, settings: FinderSettings) -> FinderSettings:
    """An open image may lack the channels that another has."""
    if "S" in image.axes:
        return settings
    names = image.channel_names
    cells = settings.cells_from if settings.cells_from in names else None
    return settings.replace(
        channel=settings.channel if settings.channel in names else "0", cells_from=cells
    )
