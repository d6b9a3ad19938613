"""Exact distance maps of planes and volumes with any voxel size."""

import cv2
import numpy as np
from scipy import ndimage as ndi

from napari_moran.backend.image import Array

# Distances this close, relatively, are equal but for rounding.
ROUNDING = 1e-5


def distance_to(mask: Array, steps: Array) -> Array:
    """Return each voxel's float32 distance to the nearest True one, or infinity if none is.

    `mask` is (Z, Y, X), and `steps` are the voxel's sides.
    """
    flat = np.full(mask.shape, np.inf, np.float32)
    for plane, out in zip(mask, flat, strict=True):
        if not plane.any():
            continue
        if steps[1] == steps[2]:
            cv2.distanceTransform((~plane).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE, out)
            out *= steps[2]
        else:
            out[:] = ndi.distance_transform_edt(~plane, steps[1:])
    if len(mask) == 1:
        return flat
    # Ten times faster than SciPy's transform of the whole volume.
    flat **= 2
    deep = flat.copy()
    for apart in range(1, len(flat)):
        rise = np.float32((apart * steps[0]) ** 2)
        np.minimum(deep[apart:], flat[:-apart] + rise, out=deep[apart:])
        np.minimum(deep[:-apart], flat[apart:] + rise, out=deep[:-apart])
    return np.sqrt(deep, out=deep)
