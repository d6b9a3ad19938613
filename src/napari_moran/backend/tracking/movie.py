"""Finding the spots of a movie one frame at a time, holding only their pixels' places."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.cells import cell_stack, no_cell
from napari_moran.backend.finding.find import Search
from napari_moran.backend.finding.gather import gather
from napari_moran.backend.finding.measuring import Measured
from napari_moran.backend.image import Array, Image, as_image
from napari_moran.backend.progress import Progress
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.rules import passing
from napari_moran.backend.source.stacks import ImageLike, Stack, plan_stack
from napari_moran.backend.tracking.ahead import each_ahead
from napari_moran.backend.tracking.cells import CellNumbers
from napari_moran.backend.tracking.labels import LazyLabels, SparseFrames

SLICES_AS_FRAMES = "The file does not call its planes frames; they were taken as frames."
# What is kept of each spot's measurements; all of them would fill the memory.
KEPT_COLUMNS = (
    *("label", "t", "z", "y", "x", "area_px", "volume_px", "elongation", "corrected_intensity"),
    *("snr", "cell", "region", "z_min", "z_max", "x_min", "x_max"),
)


def as_movie(image: ImageLike, finder: Finder) -> tuple[Image, Finder]:
    """Return the image with a T axis, and settings that go through it frame by frame."""
    bare = not isinstance(image, Image) and getattr(image, "ndim", 2) == 3
    image = as_image(image, finder.axes or ("TYX" if bare else None))
    lengths = zip(image.axes, image.data.shape, strict=True)
    planes = [at for at, (axis, length) in enumerate(lengths) if axis in "ZQ" and length > 1]
    if image.sizes.get("T", 1) == 1 and len(planes) == 1:
        axes = list(image.axes.replace("T", "Q"))
        axes[planes[0]] = "T"
        spacing = {axis: step for axis, step in image.spacing_um.items() if axis != "Z"}
        notes = (SLICES_AS_FRAMES, *image.notes)
        image = replace(image, axes="".join(axes), spacing_um=spacing, notes=notes)
    every = "3d" if image.sizes.get("Z", 1) > 1 else "each"
    finder = finder.replace(axes=None, stack=every if finder.stack == "auto" else finder.stack)
    check_frames(plan_stack(image, finder))
    return image, finder


def check_frames(stack: Stack) -> None:
    """Raise InputError unless the stack is a single series of frames."""
    if len(stack.stepped) > 1:
        raise InputError(
            "The slices were analysed one by one, so they cannot be tracked; set stack to auto "
            "for 3-D, or to max for a projection."
        )
    if not stack.stepped and stack.image.sizes.get("T", 1) > 1:
        raise InputError('Tracking needs every frame on its own; set stack to "auto" or "each".')
    if not stack.stepped:
        raise InputError(
            "Tracking needs two frames or more, and this image has one; open a movie, or say "
            "which axis is time (--axes TYX)."
        )


def find_in_movie(
    image: Image,
    finder: Finder,
    region: object,
    cells: object,
    progress: Progress,
    most: int | None,
) -> Objects:
    """Return each frame's spots, with labels that are drawn when they are asked for.

    Only the `most` frames in the middle are searched, if that is given.
    """
    search = Search.of(image, finder, region, cells)
    shape = search.stack.shape
    sparse = SparseFrames(shape[1:], {})
    wanted = range(shape[0])[max(shape[0] - most, 0) // 2 :][:most] if most else range(shape[0])

    def analyse(t: int) -> Measured:
        if not finder.keep:
            return search.analyse((t,), only=KEPT_COLUMNS)
        frame = search.analyse((t,))
        table = frame.table[passing(frame.table, finder.keep)]
        return replace(frame, table=table.filter(KEPT_COLUMNS))

    def numbered() -> Iterator[Measured]:
        total, known = 0, CellNumbers()
        for frame in each_ahead(analyse, wanted, shape[1:], progress):
            sparse.add(frame.facts.index[0], frame.found.labels, total)
            frame.table["label"] = frame.table["label"].to_numpy() + total
            total += frame.found.count
            facts, table = frame.facts, frame.table
            if frame.cells is not None and search.given is None:
                outlines, inside = frame.cells.outlines.labels, table["cell"].to_numpy()
                facts, table["cell"] = known.carry(outlines, facts, inside)
            yield replace(frame, facts=facts, cells=None)

    labels = cast(Array, LazyLabels(shape, sparse))
    objects = gather(search.stack, search.settings, numbered(), labels)
    sought = search.given is None and cell_stack(search.stack, search.settings)
    if sought and not any(facts.cells and len(facts.cells["cell"]) for facts in objects.frames):
        raise no_cell(search.settings)
    return objects
