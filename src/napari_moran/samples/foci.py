"""Three channels of cultured cells: nuclei, damage foci in them, and a marker's level."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from napari_moran.backend.image import Array, Image
from napari_moran.samples.sample import SIMULATED, Sample, camera, separate_balls, smooth_field

_PIXELS_PER_NUCLEUS = 11_000
_FOCUS_SIGMA, _FOCUS_RADIUS, _FOCUS_GAP = 1.5, 2, 3


@dataclass(frozen=True, eq=False)
class Foci(Sample):
    """`truth` is CYX, like the image: nuclei, foci and nuclei again.

    `counts` and `levels` are each nucleus's foci and its marker's photons, from label 1.
    """

    counts: Array
    levels: Array


def foci(seed: int = 0, *, size: int = 512, mean_count: float = 4) -> Foci:
    """Return textured nuclei, in which more of the marker goes with more foci."""
    rng, shape = np.random.default_rng(seed), (size, size)
    radii = rng.lognormal(np.log(23), 0.08, size**2 // _PIXELS_PER_NUCLEUS)
    nuclei = separate_balls(rng, shape, radii, gap=8)
    damage = rng.gamma(2, 1 / 2, nuclei.max())
    spots, light = np.zeros(shape, np.int32), np.zeros(shape)
    depth = ndi.distance_transform_edt(nuclei)
    y, x = np.indices(shape)
    for number, wanted in enumerate(rng.poisson(mean_count * damage), 1):
        free = (nuclei == number) & (depth > 2 * _FOCUS_RADIUS)
        for _ in range(wanted):
            if free.any():
                centre = rng.choice(np.argwhere(free))
                away = np.hypot(y - centre[0], x - centre[1])
                spots[away <= _FOCUS_RADIUS] = spots.max() + 1
                light[tuple(centre)] = (
                    2 * np.pi * _FOCUS_SIGMA**2 * rng.lognormal(np.log(160), 0.15)
                )
                free &= away > 2 * _FOCUS_RADIUS + _FOCUS_GAP

    def stain(per_nucleus: Array) -> Array:
        return np.asarray(ndi.gaussian_filter(np.r_[0, per_nucleus][nuclei], 1))

    levels = 100 + 250 * damage
    chromatin = stain(rng.uniform(400, 800, len(damage))) * np.exp(
        0.15 * smooth_field(rng, shape, 2)
    )
    glow = stain(rng.uniform(30, 90, len(damage))) + ndi.gaussian_filter(light, _FOCUS_SIGMA)
    image = Image(
        camera(rng, 20 + np.array([chromatin, glow, stain(levels)])),
        "CYX",
        {"X": 0.25},
        spacing_source=SIMULATED,
        channel_names=("DAPI", "foci", "marker"),
        name="Foci in nuclei",
    )
    counts = np.bincount(nuclei[light > 0], minlength=len(damage) + 1)[1:]
    return Foci(image, np.array([nuclei, spots, nuclei]), counts, levels)
