"""The cells that objects are counted in: given, outlined, or found in another channel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_moran.backend.cells.footprints import outline_cells
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.finding.methods import method_of
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import silent
from napari_moran.backend.results.numbering import numbered, split_mask
from napari_moran.backend.source.channels import STAINS, choose_channel
from napari_moran.backend.source.frame import Frame
from napari_moran.backend.source.regions import CELLS, Regions, regions_for
from napari_moran.backend.source.stacks import Stack
from napari_moran.backend.stages import Stages

# A blank channel must give no cell, and a real nucleus is never a close call.
_FALSE_NUCLEI = 1e-4


class NoCell(InputError):
    """The image is to be counted in cells, and none was found."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of one frame, and the `nuclei` that they were grown from, if they were."""

    outlines: Regions
    nuclei: Array | None = None

    @classmethod
    def grown(cls, outlines: Regions, distance: float, aspect: tuple[float, ...]) -> "Cells":
        """Widen each outline by a distance, or until it meets its neighbour's."""
        if not distance:
            return cls(outlines)
        from skimage.segmentation import expand_labels

        territories = expand_labels(outlines.labels, distance, spacing=aspect)
        return cls(replace(outlines, labels=territories), outlines.labels)

    @cached_property
    def compartments(self) -> Array:
        """Int32 labels of the parts that each have a background of their own."""
        labels, count, _ = numbered(self.outlines.labels)
        if self.nuclei is None:
            return labels
        return numbered(labels + np.int32(count) * (self.nuclei > 0))[0]


def given_cells(cells: object, stack: Stack, settings: FinderSettings) -> Regions | None:
    """Check the user's cells; the pieces of a mask become separate ones."""
    if cells is None or (outlines_itself(settings) and vars(settings)["outline_cells"] is False):
        return None
    regions = regions_for(cells, stack.image, stack.axes, stack.fixed, CELLS)
    labels = np.maximum(regions.labels, 0)
    if not (top := labels.max()):
        raise NoCell("The given outline is empty: there is no cell, and so no count.")
    labels = labels if regions.names else split_mask(labels, len(stack.frame_axes))
    return replace(regions, labels=labels.astype(np.int32 if top < 2**31 else np.int64))


def outlines_itself(settings: FinderSettings) -> bool:
    """Tell whether cells may be outlined in the analysed channel, as detection does."""
    return isinstance(settings, DetectSettings) and settings.cells_from is None


def cell_stack(stack: Stack, settings: FinderSettings) -> Stack | None:
    """Return the stack in which cells are sought; None if they are not."""
    if settings.cells_from is not None:
        channel = choose_channel(stack.image, settings.cells_from, "cells_from")
        # A region would cut the cells, and change what is taken for one.
        return replace(stack, channel=channel, regions=None, tamed=True)
    if isinstance(settings, DetectSettings) and settings.method != "published":
        return None if settings.outline_cells is False else stack
    return None


def nuclei_settings(settings: FinderSettings) -> SegmentSettings:
    """Return how nuclei are segmented. What is under half their diameter is a speck."""
    order = settings.nuclei_order
    stained = (settings.cells_from or "").casefold().replace("hema", "haema") in STAINS
    return SegmentSettings(
        order=order,
        fibres=0,
        level=settings.nuclei_level,
        false_objects=_FALSE_NUCLEI,
        threshold=settings.nuclei_threshold,
        sensitivity=settings.nuclei_sensitivity,
        polarity="dark" if stained else "bright",
        min_size=round(math.pi * order**2) if order else 1,
    )


def cells_in(frame: Frame, settings: FinderSettings, stages: Stages) -> Array:
    """Return int32 labels of the nuclei or footprints in a frame of `cell_stack`."""
    if not frame.count:
        return np.zeros(frame.pixels.shape, np.int32)
    if settings.cells_from is None or settings.cells_are == "footprints":
        return stages.reuse("footprints", (), lambda: outline_cells(frame))
    nuclei = nuclei_settings(settings)

    def segmented() -> Array:
        find = method_of(nuclei).find
        return find(frame, nuclei, stages, cells=None, survey=None, progress=silent).labels

    return stages.reuse("nuclei", nuclei, segmented)


def no_cell(settings: FinderSettings) -> NoCell:
    """Return the error for an image that is to be counted in cells, and has none."""
    if settings.cells_from is not None:
        return NoCell(
            f"No cell was found in {settings.cells_from}, so there is no count; choose another "
            "channel for the cells, or outline them yourself."
        )
    return NoCell(
        "No cell was found, so there is no count; take the cells from a brighter channel "
        "(--cells-from), or count the whole image (--no-outline-cells)."
    )
