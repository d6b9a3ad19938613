"""The texture at the size of the smallest spots, where large objects have none."""

import math
from dataclasses import replace

import numpy as np

from napari_moran.backend.engine import constants as c
from napari_moran.backend.engine.bins import Bins
from napari_moran.backend.engine.picture import Picture
from napari_moran.backend.engine.spots import Spots
from napari_moran.backend.engine.texture import Texture, of_rank
from napari_moran.backend.image import Array
from napari_moran.backend.processing.filters import opening, square

# So many pixels of a glow are measured, and it is sought among at most so many.
_SAMPLE, _SEARCHED = 1 << 15, 1 << 21
# The picture is sampled in tiles so many of the filter's sigmas wide, whose seams reach so far.
_TILE, _SEAM = 48, 3
# A glow holds a square of so many bins of this width, which puncta do not.
_GLOW_BINS, _BIN = 11, 4


def finest_texture(picture: Picture, wider: float = 1, *, glow: bool) -> Texture:
    """Return the texture all over the picture, through a filter so many times wider.

    With `glow`, that of a soma counts wherever it lies, if it is stronger. The whole picture
    would not show it, since the puncta elsewhere make a crowd.
    """
    sigma, pixels = wider * c.USUAL_SIGMA, round(_SAMPLE * wider**2)
    overall = _in_tiles(picture, sigma, 2 * pixels)
    soma = _on_glow(picture, sigma, pixels) if glow and picture.values.size > pixels else None
    return soma if soma and soma.strength > overall.strength else overall


def texture_up_to(picture: Picture, sigma: float, finest: Texture) -> Texture:
    """Return the `finest` texture, or a coarser one where the noise was smoothed that widely."""
    if finest.strength <= 1:
        return finest
    extrema = len(finest.maxima) + len(finest.minima)
    wider = min(c.COARSE * finest.windows / extrema, sigma / c.USUAL_SIGMA)
    return finest_texture(picture, wider, glow=True) if wider > 1 else finest


def _measured(picture: Picture, sigma: float, inside: Array | None) -> Texture:
    return replace(Spots(picture, sigma).texture(inside), windows=picture.windows(sigma, inside))


def _in_tiles(picture: Picture, sigma: float, pixels: int) -> Texture:
    """Return the texture of about so many `pixels` that exist, spread evenly."""
    existing = picture.values.size if picture.exists is None else np.count_nonzero(picture.exists)
    if existing <= pixels:
        return _measured(picture, sigma, None)
    share, taken, whole = math.sqrt(pixels / existing), [], []
    for length in picture.values.shape[-2:]:
        count = max(round(share * length / _TILE / sigma), 1)
        side = max(int(share * length / count), 1)
        firsts = ((np.arange(count) + 0.5) * length / count - side / 2).astype(int)
        taken.append(np.add.outer(firsts, np.arange(side)).ravel())
        to_seam = np.minimum(np.arange(side), np.arange(side)[::-1])
        whole.append(np.tile(to_seam >= _SEAM * sigma * (count > 1), count))
    tiles = picture.taken(*taken)
    return _measured(tiles, sigma, np.broadcast_to(np.outer(*whole), tiles.values.shape))


def _around(picture: Picture, place: tuple[int, int], pixels: int) -> Picture:
    """Return about so many pixels, from around a y and x in each plane."""
    share, taken = math.sqrt(pixels / picture.values.size), []
    for middle, length in zip(place, picture.values.shape[-2:], strict=True):
        side = math.ceil(share * length)
        taken.append(min(max(middle - side // 2, 0), length - side) + np.arange(side))
    return picture.taken(*taken)


def _on_glow(picture: Picture, sigma: float, pixels: int) -> Texture | None:
    """Return the texture of the `pixels` that glow most; None if it is only the pixels' noise."""
    bins, glow = _glow(picture)
    *_, y, x = np.unravel_index(glow.argmax(), glow.shape)
    brightest = _BIN * int(y), _BIN * int(x)
    around = _around(picture, brightest, pixels)
    if not Spots(around, sigma).texture(None).excess:
        return None  # which spares filtering the rest
    # A place that hardly glows is no soma, and stands for the whole picture.
    soma = glow.max() - picture.dark > c.LEAST_SNR * around.noise.mean()
    share = pixels / picture.values.size if soma else 1.0
    if picture.values.size > _SEARCHED:
        picture = _around(picture, brightest, _SEARCHED)
        bins, glow = _glow(picture)
    inside = bins.spread(glow) >= of_rank(glow.ravel(), pixels // _BIN**2)
    texture = _measured(picture, sigma, inside)
    return replace(texture, trust=float(np.interp(texture.excess, c.SOMA, (1, 0))), brightest=share)


def _glow(picture: Picture) -> tuple[Bins, Array]:
    bins = Bins(picture, (1, _BIN, _BIN)[-picture.values.ndim :])
    return bins, opening(bins.means(picture.values), square(_GLOW_BINS, picture.values.ndim))
