"""What a method finds in one frame, before it is measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.processing.labelling import keep_labels, label_sizes

Columns = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Found:
    """A method's objects.

    Attributes
    ----------
    labels, count
        int32, from 1 to `count` with none empty.
    columns
        What only the method knows of each object: its `score`, or a more exact centre.
    chosen
        What the method measured on this frame, such as its noise.
    searched
        Where objects were sought, if that is not simply every pixel that exists.
    cells
        The cells' labels, if the method outlined them itself.
    scale_bar
        Whether a burnt-in scale bar was left out.
    clutter, outside
        How many clear peaks were left out for lying under the level, or outside the cells.
    by_chance
        How many objects noise alone would give.
    steps
        The image after each step of a published method.
    """

    labels: Array
    count: int
    columns: Columns = field(default_factory=dict)
    chosen: Mapping[str, float | bool] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    searched: Array | None = None
    cells: Array | None = None
    scale_bar: bool = False
    clutter: int = 0
    outside: int = 0
    by_chance: float = 0.0
    steps: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def nothing(cls, shape: tuple[int, ...]) -> "Found":
        """Return no objects in a frame of this shape."""
        return cls(np.zeros(shape, np.int32), 0)

    def stripped(self) -> "Found":
        """Return a copy without the arrays of the frame's size, which would fill the memory."""
        return replace(self, labels=np.zeros(0, np.int32), searched=None, cells=None, steps={})

    def within(self, cells: Array) -> "Found":
        """Return the objects that lie mostly in cells."""
        inside = label_sizes(self.labels * (cells > 0), self.count)
        keep = 2 * inside >= label_sizes(self.labels, self.count)
        return replace(
            self,
            labels=keep_labels(self.labels, keep),
            count=int(keep.sum()),
            columns={name: values[keep] for name, values in self.columns.items()},
            outside=self.outside + int((~keep).sum()),
        )
