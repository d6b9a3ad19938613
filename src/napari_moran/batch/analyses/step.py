"""What each step of a recipe is given, and what it hands on.

An analysis's file has the first of these functions, and may have the others:

- `analyse(before, settings, task)` returns the `Analysed` so far with its own results.
- `channels(images, finders, settings)` returns an (image, finder) for each channel to analyse.
- `sample(before, settings, task)` returns what one image tells about the experiment, and
  `calibrate(samples, settings)` makes of these the settings for all, and warnings.
- `from_single_stain(images, finders, settings)` returns the settings that such a control fixes.
- `methods(used, names)` yields sentences on a later step's values, given the channels' names.
- `from_tables(paths, out, finder, settings, overwrite)` lets the command take tables in place of
  images, and yields a line and warnings for each.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.settings import Settings
from napari_moran.backend.source.stacks import Stack
from napari_moran.backend.stages import Stages
from napari_moran.io.results.overlay import Outlines


@dataclass(frozen=True)
class Task:
    """One image: each channel to analyse with its settings, and the files that go with it.

    Attributes
    ----------
    cells, stages
        The cells that a file gives, and what each channel keeps for another sensitivity.
    corrected
        Applies the corrections by hand to a channel's objects, given its key in `found`.
    edits
        The file of those corrections, which need not exist, for a step that applies its own.
    zarr_path
        Where labels too large for the memory go; None if a later step needs them.
    brief
        Whether only the first of the figures is wanted.
    """

    channels: Sequence[tuple[Stack, Finder]]
    annotations: Sequence[Path] = ()
    cells: object = None
    stages: Sequence[Stages] = ()
    corrected: Callable[[str, Objects], Objects] = lambda role, objects: objects
    edits: Path | None = None
    zarr_path: Path | None = None
    progress: Progress = silent
    brief: bool = False
    paths: Sequence[Path] = ()


@dataclass(frozen=True)
class Analysed:
    """One image's results so far.

    Attributes
    ----------
    found, maps
        The objects and where they were sought, and further labels with the same axes, by
        what their files' names end in.
    files
        Further files of the image: how each is written, by what its name ends in.
    figures
        The numbers to plot, by title; the main result comes first.
    pixels, outlines, detail
        The frame that the overlay shows, what is drawn on it, and which part it is, if not all.
    edited
        How many things other than the objects were corrected by hand.
    """

    found: dict[str, tuple[Objects, Stack]]
    tables: dict[str, pd.DataFrame]
    used: dict[str, Settings]
    finding: str
    figures: dict[str, float]
    warnings: Sequence[str]
    pixels: Array
    outlines: list[Outlines]
    maps: dict[str, Array] = field(default_factory=dict)
    detail: str = ""
    edited: int = 0
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)
