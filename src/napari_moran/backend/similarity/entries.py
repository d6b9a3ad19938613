"""Reducing an image to what ranking needs, so that the image itself can be forgotten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from napari_moran.backend.clusters.published.features import PAPER_BINNINGS, Binned, bin_clusters
from napari_moran.backend.clusters.published.method import detect_published
from napari_moran.backend.clusters.published.steps import Steps
from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.edits.correct import correct
from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.cells import NoCell, given_cells
from napari_moran.backend.finding.find import Search
from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.measure import measure
from napari_moran.backend.similarity.profile import Profile, profiles
from napari_moran.backend.similarity.settings import STEPS, SimilaritySettings
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.stacks import ImageLike, plan_stack
from napari_moran.backend.stages import Stages

THUMBNAIL_SIDE = 96
_ONE_FRAME = (
    "Ranking needs one plane or volume for each cell; "
    "choose a projection or one plane (--stack), not every plane."
)


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of a ranking: a whole field, or one of its cells.

    Attributes
    ----------
    field, cell
        The image's name, and the cell's label in it or None for the whole field.
    profiles
        The profile by unit, "px" and perhaps "µm"; empty if there is none.
    pieces
        The published method's binned pieces by step; empty if there are none.
    thumbnail
        A uint8 square, or None where a result came without its image.
    problem
        Why the image could not be described, if it could not.
    """

    field: str
    cell: int | None
    group: str
    clusters: int
    dimensions: int
    profiles: Mapping[str, Profile]
    pieces: Mapping[str, Binned]
    thumbnail: Array | None
    problem: str = ""

    @property
    def name(self) -> str:
        return self.field if self.cell is None else f"{self.field} (cell {self.cell})"


@dataclass(frozen=True, eq=False)
class Field:
    """An analysed image as one entry and, if it has several cells, as one entry each."""

    whole: Entry
    cells: tuple[Entry, ...]

    def entries(self, per_cell: bool) -> tuple[Entry, ...]:
        return self.cells if per_cell and self.cells else (self.whole,)


def describe(
    source: ImageLike | Clusters,
    name: str,
    group: str,
    settings: DetectSettings,
    progress: Progress = silent,
    cells: object = None,
    edits: Sequence[Edit] = (),
) -> Field:
    """Describe an image by both methods, or a result of `detect_clusters` by its own."""
    if isinstance(source, Clusters):
        if len(source.frames) > 1:
            raise InputError(_ONE_FRAME)
        return _field(name, group, source, source.published, None)
    try:
        found, frame = _detected(source, settings, progress, cells, edits)
    except NoCell:
        return Field(Entry(name, None, group, 0, 2, {}, {}, None, "no cell found"), ())
    published = _published(frame, found, settings) if frame.pixels.ndim == 2 else None
    return _field(name, group, found, published, frame.pixels)


def picture(
    source: Image,
    entry: Entry,
    settings: SimilaritySettings,
    progress: Progress = silent,
    edits: Sequence[Edit] = (),
    cells: object = None,
) -> tuple[Image, Array]:
    """Return an entry's image as one plane, and the labels that its score rests on."""
    found, frame = _detected(source, settings.detection(), progress, cells, edits)
    pixels, labels = frame.pixels, found.labels
    if settings.method == "published" and entry.pieces:
        labels = _published(frame, found, settings.detection())[settings.step]
    if entry.cell is not None:
        labels = labels * (found.cells == entry.cell)
    if pixels.ndim == 3:
        pixels, labels = np.fmax.reduce(pixels), labels.max(axis=0)
    return Image(pixels, "YX", found.spacing_um), labels


def _detected(
    source: ImageLike,
    settings: DetectSettings,
    progress: Progress,
    cells: object = None,
    edits: Sequence[Edit] = (),
) -> tuple[Clusters, Frame]:
    """Return the clusters, and the frame, which is read or averaged once for both methods."""
    if plan_stack(source, settings.replace(average=True)).stepped:
        raise InputError(_ONE_FRAME)
    search = Search.of(source, settings, None, cells, None, progress)
    if search.stack.stepped:  # its spots move, so its middle frame stands for the movie
        still = replace(search.stack, stepped="", fixed={"T": search.stack.middle[0]})
        given = given_cells(cells, still, search.settings)
        search = Search(still, search.settings, given, Stages())
    found = correct(search.result([search.analyse((), progress)]).filtered(), edits)
    assert isinstance(found, Clusters)
    return found, search.frame(())


def _published(frame: Frame, found: Clusters, settings: DetectSettings) -> Steps:
    """Return the published method's steps, with no table made and no cell outlined again."""
    stages = Stages()
    stages.reuse("footprints", (), lambda: np.array(found.cells))
    borrowed = np.array(found.cells) if settings.cells_from else None
    steps = detect_published(frame, settings, stages, borrowed).steps
    assert isinstance(steps, Steps)
    return steps


def _field(
    name: str, group: str, found: Clusters, published: Steps | None, pixels: Array | None
) -> Field:
    adaptive = found.settings.method == "adaptive"
    sizes = found.summary.set_index("cell")[next(iter(found.size_columns))]
    steps = [found.spacing_um.get(axis, np.nan) for axis in found.axes]
    coverslip = float(found.frames[0].values["dark_level"])
    binned, kept, owners = _pieces(published, found.cells) if published else ({}, {}, np.zeros(0))

    def entry(cell: int | None) -> Entry:
        table, room = found.table, sum(found.frames[0].searched.values())
        own = np.ones(len(owners), bool)
        if cell is not None:
            table, room, own = table[table["cell"] == cell], sizes[cell], owners == cell
        rooms = {"px": room, "µm": room * np.prod(steps)}
        pieces = {
            step: {feature: bins[there & own] for feature, bins in binned.items()}
            for step, there in kept.items()
        }
        thumbnail = None
        if pixels is not None:
            thumbnail = _thumbnail(pixels, found.cells == cell if cell else found.cells > 0)
        return Entry(
            name,
            cell,
            group,
            len(table),
            found.labels.ndim,
            profiles(table, rooms, coverslip) if adaptive else {},
            # Noise alone gives thousands of pieces, and would score about 0.99 with any cell.
            pieces if len(table) else {},
            thumbnail,
        )

    numbers = [int(cell) for cell in sizes.index if cell]
    return Field(entry(None), tuple(map(entry, numbers)) if len(numbers) > 1 else ())


def _pieces(published: Steps, cells: Array) -> tuple[Binned, dict[str, Array], Array]:
    """Return step 3d's pieces: their bins, the steps that keep them, and the cell under each."""
    count = published.count_after("3d")
    columns = measure(published.frame, published["3d"], count, {})
    kept = {step: published.kept.get(step, np.ones(count, bool)) for step in STEPS}
    y, x = (np.rint(columns[axis]).astype(np.intp) for axis in "yx")
    return bin_clusters(columns, PAPER_BINNINGS), kept, cells[y, x]


def _thumbnail(pixels: Array, shown: Array) -> Array:
    """Return the box around `shown`, stretched in contrast and centred on a black square."""
    if pixels.ndim == 3:
        pixels, shown = np.fmax.reduce(pixels), shown.max(axis=0)
    x, y, width, height = cv2.boundingRect(shown.view(np.uint8))
    crop = (pixels[y : y + height, x : x + width] if width else pixels).astype(np.float32)
    finite = np.isfinite(crop)
    crop[~finite] = crop.min(where=finite, initial=np.finfo(np.float32).max)
    size = np.maximum(np.array(crop.shape) * THUMBNAIL_SIDE // max(crop.shape), 1)
    small = cv2.resize(crop, size[::-1].tolist(), interpolation=cv2.INTER_AREA)
    low, high = np.percentile(small, (2, 99.8))
    grey = 255 * np.clip((small - low) / (high - low or 1), 0, 1)
    spare = THUMBNAIL_SIDE - size
    return np.pad(grey.astype(np.uint8), np.c_[spare // 2, spare - spare // 2])
