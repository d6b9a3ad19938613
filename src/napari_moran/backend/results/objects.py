"""The result of finding or measuring objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_moran.backend.errors import InputError
from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import relabel
from napari_moran.backend.results import summaries
from napari_moran.backend.results.measure import neighbour_columns, size_columns
from napari_moran.backend.results.numbering import Labelled, numbered, whole_numbers
from napari_moran.backend.results.summaries import FrameFacts
from napari_moran.backend.rules import passing
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import Index, Stack

S = TypeVar("S", bound=FinderSettings)

_MISMATCH = (
    "The table's rows are not the objects in the labels; use result.subset(...) to leave some "
    "out, or nm.measure(labels, image) after changing the labels."
)


class CellStatistics(NamedTuple):
    """Over the cells that are `included`; `cut` more were left out. NaN where undefined."""

    cells: int
    cut: int
    mean_count: float
    positive_share: float


@dataclass(frozen=True, eq=False, repr=False)
class Objects(Generic[S]):
    """Objects in an image, with their measurements.

    Attributes
    ----------
    labels
        Read-only, with the axes in `axes`. Numbers can have gaps.
    table
        One row an object.
    settings
        Every value used, which repeats the run and treats another image alike.
    warnings, notes
        What the user should act on, and what is only worth knowing.
    stack
        The image, and how its frames were read.
    outlines
        The cells that objects were counted in, or None.
    nuclei
        The cells before they were grown, or None.
    left_out
        The objects that failed the `keep` rule, or None.
    """

    labels: Array
    table: pd.DataFrame
    settings: S
    stack: Stack
    frames: tuple[FrameFacts, ...]
    outlines: Regions | None = None
    nuclei: Array | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    left_out: "Objects[S] | None" = None
    # The labels that were last found to fit the table, and their numbers.
    checked: tuple[Array, Array] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if "label" not in self.table:
            raise InputError(_MISMATCH)
        numbers = np.sort(self.table["label"].to_numpy())
        if self.checked is None or self.checked[0] is not self.labels:
            object.__setattr__(self, "labels", np.array(whole_numbers(self.labels)))
            self.consecutive()
        elif not np.array_equal(numbers, np.sort(self.checked[1])):
            raise InputError(_MISMATCH)
        if isinstance(self.labels, np.ndarray) and self.labels.flags.writeable:
            object.__setattr__(self, "labels", self.labels.view())
            self.labels.flags.writeable = False
        object.__setattr__(self, "checked", (self.labels, numbers))

    def __repr__(self) -> str:
        return f"<{len(self.table)} objects in {self.axes} {self.labels.shape}>"

    @property
    def axes(self) -> str:
        """The axes of `labels`."""
        return self.stack.axes

    @property
    def spacing_um(self) -> Mapping[str, float]:
        """The step along each axis, where it is known."""
        return self.stack.spacing_um

    @property
    def channel(self) -> str:
        """The name of the channel that was analysed."""
        return self.stack.channel.name

    @property
    def regions(self) -> Regions | None:
        """The regions that were given, or None."""
        return self.stack.regions

    @property
    def stepped(self) -> list[str]:
        """The columns, "t" and "z", that tell the frames apart."""
        return list(self.stack.stepped.lower())

    @property
    def size_columns(self) -> dict[str, float]:
        """The table's columns for an area or a volume, with a pixel's size in each."""
        return size_columns(self.stack.frame_axes, self.spacing_um)

    @property
    def region(self) -> Array | None:
        """The labels of the regions that were given, or None."""
        return self.stack.region

    @cached_property
    def cells(self) -> Array:
        """The cells' labels, shaped like `labels`; all 0 if the image was analysed whole."""
        if self.outlines is None:
            return np.broadcast_to(np.int32(0), self.labels.shape)
        return np.array(np.broadcast_to(self.outlines.innermost_labels, self.labels.shape))

    @cached_property
    def levels(self) -> pd.DataFrame:
        """One row a frame, with its count and the values used on it."""
        return summaries.by_frame(self)

    @cached_property
    def time_course(self) -> pd.DataFrame:
        """One row a frame, with its count and its objects' intensity."""
        return summaries.time_course(self)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a cell and frame, also where it holds no object; cell 0 is a whole frame."""
        return summaries.by_cell(self)

    @cached_property
    def by_region(self) -> pd.DataFrame:
        """One row a region and frame, counting all that lies inside; region 0 is a whole frame."""
        return summaries.by_region(self)

    @property
    def cell_statistics(self) -> CellStatistics | None:
        """The figures per cell, or None if objects were not counted in cells."""
        if self.outlines is None:
            return None
        rows = self.summary[self.summary["included"]]
        share = rows["positive"].mean() if "positive" in rows else np.nan
        cut = len(self.summary) - len(rows)
        return CellStatistics(len(rows), cut, float(rows["count"].mean()), float(share))

    def subset(self, keep: str | ArrayLike) -> Self:
        """Return some of the objects, under their own numbers.

        Parameters
        ----------
        keep
            A rule such as "area_px<50, not saturated", or true or false for each row of `table`.

        Returns
        -------
        Objects
            Their labels and rows, with every summary made anew.

        Examples
        --------
        >>> import napari_moran as nm
        >>> labels = np.array([[3, 0, 7, 7]])
        >>> nm.measure(labels, np.ones((1, 4))).subset("area_px>1").labels.tolist()
        [[0, 0, 7, 7]]
        """
        kept = np.asarray(passing(self.table, keep) if isinstance(keep, str) else keep)
        if kept.shape != (len(self.table),) or (kept.size and kept.dtype != bool):
            raise InputError(
                f"Give a rule, or true or false for each of the {len(self.table):,} rows."
            )
        if kept.all():
            return self
        table = self.table[kept].reset_index(drop=True)
        axes, aspect = self.stack.frame_axes, self.stack.aspect
        centres = table[list(axes.lower())].to_numpy()
        for _, rows in self._rows(table):
            for name, own in neighbour_columns(
                centres[rows], axes, aspect, self.spacing_um
            ).items():
                table.loc[rows, name] = own
        return self.relabelled(self._labels_of(table), table)

    def filtered(self, spared: Array | bool = False) -> Self:
        """Return the objects that meet the `keep` rule or are `spared`; others are `left_out`."""
        if self.settings.keep is None:
            return self
        kept = passing(self.table, self.settings.keep).to_numpy() | spared
        if kept.all():
            return self
        note = f"Objects left out by the rule {self.settings.keep}: {(~kept).sum():,}."
        others = self.table[~kept].reset_index(drop=True)
        left_out = self.relabelled(self._labels_of(others), others)
        return replace(self.subset(kept), left_out=left_out, notes=(*self.notes, note))

    def relabelled(self, labels: Array, table: pd.DataFrame) -> Self:
        """Return a copy with other labels and the rows that were made for them."""
        numbers = table["label"].to_numpy()
        return replace(self, labels=labels, table=table, checked=(labels, numbers))

    def consecutive(self) -> Labelled:
        """Return labels from 1 in the order of the table's rows, checked, for kernels to index."""
        if self.labels.shape != self.stack.shape or not {"label", *self.stepped} <= {*self.table}:
            raise InputError(_MISMATCH)
        numbers, frames = self.table["label"].to_numpy(), []
        for index, rows in self._rows(self.table):
            labels, _, present = numbered(np.asarray(self.labels[index]))
            rows = rows[np.argsort(numbers[rows])]
            if not np.array_equal(numbers[rows], present):
                raise InputError(_MISMATCH)
            same = np.array_equal(rows, np.arange(len(rows)))
            frames.append(labels if same else relabel(labels, np.r_[0, rows + 1].astype(np.int32)))
        whole = frames[0] if len(frames) == 1 else np.stack(frames)
        if whole.max() != len(numbers):
            raise InputError(_MISMATCH)
        return Labelled(whole.reshape(self.labels.shape), len(numbers), numbers)

    def _rows(self, table: pd.DataFrame) -> Iterator[tuple[Index, Array]]:
        """Yield each frame's index, and the places of its rows in a table."""
        places = summaries.frame_numbers(self, table)
        order = np.argsort(places, kind="stable")
        ends = np.searchsorted(places[order], np.arange(len(self.frames) + 1))
        for at, frame in enumerate(self.frames):
            yield frame.index, order[ends[at] : ends[at + 1]]

    def _labels_of(self, table: pd.DataFrame) -> Array:
        """Return the labels with only the objects of these rows."""
        numbers = table["label"].to_numpy()
        if not isinstance(self.labels, np.ndarray):  # on disk, where no number comes twice
            import dask.array as da

            lazy = da.asarray(self.labels)
            return lazy.map_blocks(_only, numbers.tolist(), dtype=lazy.dtype)  # type: ignore[no-any-return]
        labels = np.empty_like(self.labels)
        for index, rows in self._rows(table):
            labels[index] = _only(self.labels[index], numbers[rows])
        return labels


def _only(labels: Array, numbers: ArrayLike) -> Array:
    ranks, _, present = numbered(labels)
    return relabel(ranks, np.r_[0, present * np.isin(present, numbers)].astype(labels.dtype))
