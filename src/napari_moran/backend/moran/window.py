"""The Moran window: which neighbours count, and how much."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array

# The authors' script has σ = (order + 1) / 1.7; the paper gives no width.
_ORDERS_PER_SIGMA = 1.7
_UNCHANGED = np.ones(1, np.float32)


@dataclass(frozen=True, eq=False)
class Window:
    """Separable weights: float32 taps along each axis, with 1 at the centre.

    The centre pixel is not its own neighbour, so the statistic subtracts it from `sum`.
    """

    taps: tuple[Array, ...]

    @classmethod
    def of(cls, order: int, weights: str = "auto", aspect: tuple[float, ...] = (1, 1)) -> "Window":
        """Return the window that reaches `order` pixel widths along every axis."""
        uniform = weights == "uniform" or (weights == "auto" and order == 1)
        sigma = np.inf if uniform else window_sigma(order)
        reach = [int(order / step + 0.5) for step in aspect]
        offsets = [np.arange(-far, far + 1) * step for far, step in zip(reach, aspect, strict=True)]
        return cls(tuple(np.exp(-0.5 * (at / sigma) ** 2).astype(np.float32) for at in offsets))

    @property
    def reach(self) -> tuple[int, ...]:
        """How many pixels the window extends from its centre, along each axis."""
        return tuple(len(taps) // 2 for taps in self.taps)

    @property
    def weights(self) -> Array:
        """The whole window, with 0 at its centre."""
        weights: Array = reduce(np.multiply.outer, [taps.astype(float) for taps in self.taps])
        weights[self.reach] = 0
        return weights

    def squared(self) -> "Window":
        """Return the window of squared weights, whose sums give variances."""
        return Window(tuple(taps * taps for taps in self.taps))

    def within(self, shape: tuple[int, ...]) -> "Window":
        """Return the window without the taps that no pixel of such an image can use."""
        spare = [max(0, far - length + 1) for far, length in zip(self.reach, shape, strict=True)]
        return Window(tuple(t[cut : len(t) - cut] for t, cut in zip(self.taps, spare, strict=True)))

    def sum(self, values: Array, out: Array | None = None) -> Array:
        """Return float32 weighted sums, centre included, with zeros beyond the border."""
        out = np.empty(values.shape, np.float32) if out is None else out
        *deep, down, across = self.taps
        if not deep:
            return _filter(values, out, across, down)
        _filter(values.reshape(len(out), -1), out.reshape(len(out), -1), _UNCHANGED, deep[0])
        for plane in out:
            _filter(plane.copy(), plane, across, down)
        return out


def window_sigma(order: float) -> float:
    """Return the Gaussian window's sigma, in pixel widths."""
    return (order + 1) / _ORDERS_PER_SIGMA


def largest_order(shape: tuple[int, ...]) -> int:
    """Return the largest order whose window suits frames of this shape; 0 if none does."""
    height, width = shape[-2:]
    return min(min(height, width) - 1, (max(height, width) - 1) // 2)


def check_order(order: int, shape: tuple[int, ...]) -> None:
    """Raise InputError if the window is too large for frames of this shape."""
    height, width = shape[-2:]
    largest = largest_order(shape)
    if order > largest:
        advice = f"choose an order of at most {largest}" if largest else "give a larger image"
        raise InputError(
            f"Order {order} is too large for an image of {width} × {height} pixels; {advice}."
        )


def _filter(values: Array, out: Array, across: Array, down: Array) -> Array:
    return cv2.sepFilter2D(values, cv2.CV_32F, across, down, out, borderType=cv2.BORDER_CONSTANT)
