"""How the second channel lies against the first: shifted, magnified and turned."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.image import Array


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the second channel shows what the first does.

    Attributes
    ----------
    pixels
        The shift at the image's centre, by axis.
    magnification_percent, rotation_deg
        About that centre; the rotation is clockwise on the screen.
    error
        The standard error of a measured shift, by axis.
    """

    pixels: Array
    magnification_percent: float = 0.0
    rotation_deg: float = 0.0
    error: Array | float = 0.0

    @classmethod
    def given(cls, settings: ColocalizeSettings, dimensions: int) -> "Alignment":
        """Return what the settings take off; a value that is not set is 0."""
        shift = np.array([settings.shift_z or 0, settings.shift_y or 0, settings.shift_x or 0])
        twist = settings.magnification_percent or 0.0, settings.rotation_deg or 0.0
        return cls(shift[-dimensions:].astype(float), *twist)

    @property
    def is_shifted(self) -> bool:
        """Whether the shift is surely not zero, and large enough to matter."""
        return bool((np.abs(self.pixels) > np.maximum(3.5 * self.error, 0.25)).any())

    @property
    def is_clear(self) -> bool:
        """Whether the channels are surely out of line."""
        return self.is_shifted or bool(self.magnification_percent or self.rotation_deg)

    @property
    def key(self) -> tuple[float, ...]:
        """All the values, to compare."""
        return *self.pixels.tolist(), self.magnification_percent, self.rotation_deg

    def any(self) -> bool:
        """Tell whether anything is moved at all."""
        return any(self.key)

    def filled_into(self, settings: ColocalizeSettings) -> ColocalizeSettings:
        """Return the settings with these values, or 0 if unclear, wherever they have none."""
        names = [f"shift_{axis}" for axis in "zyx"[-len(self.pixels) :]]
        values = dict(zip(names, self.pixels * self.is_clear, strict=True))
        values["magnification_percent"] = self.magnification_percent
        values["rotation_deg"] = self.rotation_deg
        unset = [name for name in values if getattr(settings, name) is None]
        return settings.replace(**{name: round(values[name], 3) + 0.0 for name in unset})

    def points_back(self, points: Array, shape: tuple[int, ...], steps: Array) -> Array:
        """Return where points of the second channel lie in the first."""
        matrix, offset = self._affine(shape, steps)
        return np.asarray((points - offset) @ np.linalg.inv(matrix).T)

    def array_back(self, array: Array, steps: Array) -> Array:
        """Return the second channel's nearest pixels on the first's, or 0 where it has none."""
        if not self.any():
            return array
        matrix, offset = self._affine(array.shape, steps)
        return np.asarray(
            ndi.affine_transform(array, matrix, offset, order=0, mode="grid-constant")
        )

    def largest_move(self, shape: tuple[int, ...], steps: Array) -> float:
        """Return the most pixels by which any place of an image is moved along an axis."""
        corners = np.array(list(np.ndindex((2,) * len(shape)))) * (np.array(shape) - 1)
        return float(np.abs(self.points_back(corners, shape, steps) - corners).max())

    def describe(self) -> str:
        """Return what is not zero, as in "shifted by y +0.3, x -2.0 px and turned by +0.20°"."""
        by_axis = zip("zyx"[-len(self.pixels) :], self.pixels.round(1) + 0.0, strict=True)
        shift = ", ".join(f"{axis} {pixels:+.1f}" for axis, pixels in by_axis)
        larger = "magnified" if self.magnification_percent > 0 else "shrunk"
        parts = {
            f"shifted by {shift} px": self.is_shifted or not self.is_clear,
            f"{larger} by {abs(self.magnification_percent):.2f}%": self.magnification_percent,
            f"turned by {self.rotation_deg:+.2f}°": self.rotation_deg,
        }
        return " and ".join(text for text, applies in parts.items() if applies)

    def _affine(self, shape: tuple[int, ...], steps: Array) -> tuple[Array, Array]:
        """Return the matrix and offset that lead from the first channel to the second."""
        twist = cmath.rect(1 + self.magnification_percent / 100, math.radians(self.rotation_deg))
        matrix, centre = np.eye(len(shape)), (np.array(shape) - 1) / 2
        matrix[-2:, -2:] = [
            [twist.real, twist.imag / steps[-2]],
            [-twist.imag * steps[-2], twist.real],
        ]
        return matrix, self.pixels + centre - matrix @ centre
