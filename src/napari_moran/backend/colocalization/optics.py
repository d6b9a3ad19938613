"""What the microscope does to two channels alike in every image: misalignment, bleed-through."""

from collections.abc import Iterable, Sequence
from statistics import mode
from typing import NamedTuple

import numpy as np

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.bleed import Copies, copies_between, signature
from napari_moran.backend.colocalization.channel import Channel, as_channels
from napari_moran.backend.colocalization.registration import (
    Offsets,
    measure_alignment,
    offsets_between,
)
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import SIDES, Source, common_spacing, in_prose
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image

# Labels move by whole pixels, so less than this at the worst corner changes next to nothing.
_WORTH_CORRECTING = 0.75
# What may be left after a correction, at the worst corner, before it is mentioned.
_LEFT_OVER = 1.5


class Evidence(NamedTuple):
    """The little that one image has to hand on. `copies` are into the first and into the second."""

    names: tuple[str, str]
    shape: tuple[int, ...]
    offsets: Offsets
    copies: tuple[Copies, Copies] | None

    @classmethod
    def of(cls, first: Channel, second: Channel) -> "Evidence":
        """Look at two channels' centres and, where they are known, at their pixels."""
        steps = first.steps[-len(first.shape) :]
        offsets = offsets_between(first.centres, second.centres, first.shape, steps)
        return cls((first.name, second.name), first.shape, offsets, _copies(first, second))


class Optics(NamedTuple):
    """The `alignment`, if one stands out, and the shares that seem to bleed into each channel."""

    names: tuple[str, str]
    alignment: Alignment | None
    # How far that moves the worst corner, in pixels.
    largest_move: float
    bleed: tuple[float, ...]

    @classmethod
    def of(cls, images: Sequence[Evidence]) -> "Optics":
        """Judge one image, or those of an experiment together."""
        dimensions = mode(len(each.shape) for each in images)
        alike = [each for each in images if len(each.shape) == dimensions]
        alignment, move = measure_alignment([each.offsets for each in alike]), 0.0
        if alignment is not None and alignment.is_clear:
            move = alignment.largest_move(alike[0].shape, alike[0].offsets.steps)
        copies = [each.copies for each in images if each.copies]
        bleed = tuple(signature([each[side] for each in copies]) for side in (0, 1))
        return cls(alike[0].names, alignment, move, bleed)

    def corrected(self, settings: ColocalizeSettings) -> ColocalizeSettings:
        """Return the settings with this alignment filled in, if they ask for it."""
        asked = settings.correct_shift and self.alignment
        return asked.filled_into(settings) if asked else settings

    def misalignment(self, *, corrected: bool = False) -> list[str]:
        """Return the warning, if the channels are out of line, or are so even when `corrected`."""
        if not self.alignment or self.largest_move < (
            _LEFT_OVER if corrected else _WORTH_CORRECTING
        ):
            return []
        first, second = map(in_prose, self.names)
        how = f"{second} is {self.alignment.describe()} against {first}"
        if self.alignment.magnification_percent or self.alignment.rotation_deg:
            how += f", up to {self.largest_move:.1f} px at the corners"
        if corrected:
            return [f"After the correction {how}; check the values, and how this image was taken."]
        return [
            f"The channels are misaligned, which hides pairs: {how}. "
            "Correct shift (--correct-shift) takes this off."
        ]

    def bleed_through(self, settings: ColocalizeSettings) -> list[str]:
        """Return a warning for each direction in which light seems to bleed."""
        names, warnings = [*map(in_prose, self.names)], []
        for side in np.flatnonzero(self.bleed):
            percent, into = 100 * self.bleed[side], SIDES[side]
            warnings.append(
                "This looks like bleed-through, which makes false pairs: every bright object of "
                f"{names[1 - side]} has a copy of {percent:.2g}% in {names[side]}. Measure it on a "
                f"single-stain control (--single-stain), or set Bleed into {into} "
                f"(--bleed-into-{into}-percent {settings.bleed_percents[side] + percent:.2g})."
            )
        return warnings


def align_channels(
    pairs: Iterable[tuple[Source, Source]], settings: ColocalizeSettings | None = None
) -> ColocalizeSettings:
    """Measure one shift, magnification and rotation for all the images of an experiment.

    Parameters
    ----------
    pairs
        For each image, its two channels' results, labels or points; beads serve best.
    settings
        To add the values to; those that are set stay.

    Returns
    -------
    ColocalizeSettings
        With which `colocalize` takes that misalignment off any image.

    Examples
    --------
    >>> from napari_moran.samples.synapses import synapses
    >>> images = [synapses(seed, size=128, shift=(3, 0)).truth for seed in range(4)]
    >>> round(align_channels(images).shift_y)
    3
    """
    settings = ColocalizeSettings.merged(settings, correct_shift=True)
    images = [evidence_in(*pair) for pair in pairs]
    if not images or (optics := Optics.of(images)).alignment is None:
        raise InputError("Too few objects are partners to show the alignment; add more images.")
    return optics.corrected(settings)


def evidence_in(first: Source, second: Source) -> Evidence:
    """Return what two channels' results, labels or points tell about the microscope."""
    if isinstance(first, Image) or isinstance(second, Image):
        raise InputError("Give each channel's objects; segment the images first.")
    return Evidence.of(*as_channels((first, second), common_spacing(first, second, None)))


def _copies(first: Channel, second: Channel) -> tuple[Copies, Copies] | None:
    if not (first.stack and second.stack and len(first.table) and len(second.table)):
        return None
    if any(each.result and each.result.settings.dark for each in (first, second)):
        return None
    size = "area_px" if len(first.shape) == 2 else "volume_px"
    across = max(each.table[size].median() for each in (first, second)) ** (1 / len(first.shape))
    pixels = first.stack.frame().pixels, second.stack.frame().pixels
    into_second, into_first = copies_between(*pixels, float(np.clip(across / 3.5, 1, 16)))
    return into_first, into_second
