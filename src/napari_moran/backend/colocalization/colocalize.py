"""Colocalization of two channels' objects: the entry point."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from napari_moran.backend.colocalization.alignment import Alignment
from napari_moran.backend.colocalization.channel import Channel, as_channels
from napari_moran.backend.colocalization.distances import distance_to
from napari_moran.backend.colocalization.draws import Draws, Rule, reach_for
from napari_moran.backend.colocalization.null import draw
from napari_moran.backend.colocalization.optics import Evidence, Optics
from napari_moran.backend.colocalization.pairs import Pairs, find_pairs
from napari_moran.backend.colocalization.region import Territory, choose_territory
from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import POINT_DISTANCE, ColocalizeSettings
from napari_moran.backend.colocalization.shapes import Shapes
from napari_moran.backend.colocalization.side import Side
from napari_moran.backend.colocalization.sources import SIDES, Source, common_spacing, finders_for
from napari_moran.backend.colocalization.unmixing import unmixed
from napari_moran.backend.colocalization.wording import remarks
from napari_moran.backend.colocalization.zones import divide
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.find import find_with
from napari_moran.backend.image import Array, Image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.stages import Stages

# Past this, a distance pairs nearly everything with everything, and the table has no end.
_FARTHEST = 256


def colocalize(
    first: Source,
    second: Source,
    region: object = None,
    seed: int | None = None,
    *,
    channels: Sequence[str | int] | None = None,
    cells: object = None,
    cells_from: str | None = None,
    names: Sequence[str] | None = None,
    settings: ColocalizeSettings | None = None,
    first_settings: Finder | None = None,
    second_settings: Finder | None = None,
    spacing_um: Mapping[str, float] | None = None,
    intensities: Sequence[ArrayLike | None] = (None, None),
    stages: Stages | None = None,
    progress: Progress = silent,
    **options: object,
) -> Colocalization:
    """Find which objects of one channel sit on the other's, and test that against chance.

    Parameters
    ----------
    first, second
        Results, annotations, label arrays or masks, 2-D or 3-D; or raw channels as `Image`.
        An image of both channels may be given twice.
    region, cells
        A mask, labels or named regions; each gets a row and a test of its own. By default the
        results' own, or else the area that the objects occupy.
    seed, **options
        Fields of `ColocalizeSettings`; one left as None comes from `settings`.
    channels, cells_from
        Of raw images: the two channels to relate, and the one that shows the cells.
    names
        What to call the channels, if not as their images do.
    first_settings, second_settings
        How a raw channel is analysed: `SegmentSettings`, the default, or `DetectSettings`.
    spacing_um, intensities
        The pixel size, as in `Image`, and each channel's pixels, for labels that lack them.
    stages
        Keeps costly stages between calls on the same channels, region, cells and pixel size.

    Returns
    -------
    Colocalization
        The pairs, and each channel's associated share with its chance.

    Examples
    --------
    >>> spots = np.random.default_rng(0).random((256, 256)) < 0.003
    >>> colocalize(spots, np.roll(spots, 1, axis=0), within_px=1).fraction > 0.95
    True
    """
    used = ColocalizeSettings.merged(settings, seed=seed, **options)
    stages = finding = stages or Stages()
    given = first, second
    finders = finders_for(first, second, (first_settings, second_settings), channels, cells_from)
    if cells_from and not any(isinstance(each, Image) for each in given):
        raise InputError("These objects were found already; give cells_from when you find them.")

    def found(side: int) -> Source:
        percent = used.bleed_percents[side]
        kept = finding.within(SIDES[side], percent and (percent, finders[1 - side].channel))
        source = kept.reuse(
            "unmixed",
            (finders[side].channel, finders[side].axes),
            partial(unmixed, given, finders, used, side),
        )
        if not isinstance(source, Image):
            return source
        find = partial(find_with, region=region, cells=cells, stages=kept, progress=progress)
        return kept.reuse("found", finders[side], lambda: find(finders[side], source))

    sources = found(0), found(1)
    spacing = common_spacing(*sources, spacing_um)
    stages = stages.within("objects", (*finders, used.bleed_percents, names and tuple(names)))
    drawn = cells if region is None else region
    one, other = stages.reuse(
        "channels", (), lambda: as_channels(sources, spacing, drawn, intensities, names)
    )
    used, rule = _rule(used, spacing, one.labels is None or other.labels is None)
    optics = stages.reuse("optics", (), lambda: Optics.of([Evidence.of(one, other)]))
    used = optics.corrected(used)
    correction = Alignment.given(used, len(one.shape))

    stages = stages.within("corrected", correction.key)
    both = one, stages.reuse("moved", (), lambda: other.moved_back(correction))
    misaligned = stages.reuse("misaligned", (), lambda: _misalignment(optics, correction, *both))
    # A raw channel was analysed in the user's cells, and has measured and perhaps grown them.
    unused = None if any(isinstance(each, Image) for each in given) else cells
    territory = stages.reuse(
        "territory", (), lambda: choose_territory(*both, region, unused, correction)
    )
    sides = _sides(both, territory, rule, used, stages, progress)
    warnings, notes = remarks(*sides, territory.source)
    warnings = (*misaligned, *optics.bleed_through(used), *warnings)
    return Colocalization(*sides, territory, optics.alignment, correction, used, warnings, notes)


def count_pairs(first: Objects, second: Objects, settings: ColocalizeSettings) -> int:
    """Return `colocalize(...).pairs` without asking about chance, which takes most of the time."""
    one, other = as_channels((first, second), common_spacing(first, second, None))
    used, rule = _rule(settings, one.spacing_um, has_points=False)
    if used.correct_shift:
        used = _by_centres(one, other).corrected(used)
    correction = Alignment.given(used, len(one.shape))
    both = one, other.moved_back(correction)
    everywhere = None if first.regions or second.regions else np.ones(one.shape, bool)
    territory = choose_territory(*both, everywhere, None, correction)
    sides = _sides(both, territory, rule, None, Stages(), silent)
    return Colocalization(*sides, territory, None, correction, used, (), ()).pairs


def _sides(
    channels: tuple[Channel, Channel],
    territory: Territory,
    rule: Rule,
    used: ColocalizeSettings | None,
    stages: Stages,
    progress: Progress,
) -> tuple[Side, Side]:
    """Return each channel's objects against the other's; without settings, no draws."""
    steps = channels[0].steps
    shapes = stages.reuse("shapes", (), lambda: [Shapes.of(c, territory.inside) for c in channels])
    pairs = stages.reuse(
        "pairs", rule.within, lambda: find_pairs(shapes[0], shapes[1], rule.within, steps)
    )

    def side(own: int) -> Side:
        ours, theirs = shapes[own], shapes[1 - own]
        labels = channels[1 - own].table["label"].to_numpy()[theirs.kept]
        seen = pairs.swapped() if own else pairs
        if used is None or not (len(ours) and len(theirs)):
            return Side(channels[own], ours, territory, rule, seen, seen, labels, None)
        kept = stages.within(f"side {own}", ())
        distance_map = kept.reuse("map", (), lambda: distance_to(theirs.mask(), steps))
        nearest = kept.reuse("nearest", (), lambda: _nearest(ours, theirs, distance_map, steps))
        zones = stages.reuse("zones", (), lambda: divide(territory.parts, ours, theirs, steps))
        reach = reach_for(rule.within)

        def chance() -> Draws:
            return draw(
                *(ours, theirs, distance_map, zones, reach, steps),
                draws=used.draws,
                seed=(used.seed, own),
                progress=lambda done, total: progress(own * total + done, 2 * total),
            )

        draws = kept.reuse("draws", (reach, used.draws, used.seed), chance)
        return Side(channels[own], ours, territory, rule, seen, nearest, labels, draws)

    return side(0), side(1)


def _rule(
    used: ColocalizeSettings, spacing: Mapping[str, float], has_points: bool
) -> tuple[ColocalizeSettings, Rule]:
    """Return the settings with the rule that "auto" stands for, and that rule in pixels."""
    has_distance = (used.within_um, used.within_px) != (None, None)
    if used.association == "auto":
        if has_distance and used.min_overlap_percent:
            raise InputError("Give either a least overlap or a distance, not both.")
        near = has_distance or (has_points and not used.min_overlap_percent)
        used = used.replace(association="distance" if near else "overlap")
    if used.association == "overlap":
        return used, Rule(0.0, used.min_overlap_percent)
    if used.within_um is None:
        within = POINT_DISTANCE if used.within_px is None else used.within_px
        used = used.replace(within_px=within)
    elif "X" in spacing:
        within = used.within_um / spacing["X"]
    else:
        raise InputError(
            "A distance in µm needs the pixel size, which is unknown; set it, or give within_px."
        )
    if within > _FARTHEST:
        raise InputError(
            f"The distance is {within:.0f} pixels, and may be {_FARTHEST} at most; "
            "check it and the pixel size."
        )
    return used, Rule(within, 0)


def _misalignment(
    before: Optics, correction: Alignment, first: Channel, moved: Channel
) -> list[str]:
    """Return the warning about what the correction leaves, if it leaves any."""
    if not correction.any():
        return before.misalignment()
    return _by_centres(first, moved).misalignment(corrected=True)


def _by_centres(first: Channel, second: Channel) -> Optics:
    return Optics.of([Evidence.of(replace(first, stack=None), second)])


def _nearest(own: Shapes, other: Shapes, distance_map: Array, steps: Array) -> Pairs:
    """Return, for each own object, its pair with the nearest, or most overlapping, other."""
    if own.points is not None and other.points is not None:
        scale = steps[-own.points.shape[1] :]
        gaps = KDTree(other.points * scale).query(own.points * scale)[0]
    else:
        gaps = own.least(distance_map)
    pairs = find_pairs(own, other, gaps, steps)
    pairs = pairs.only(np.lexsort((-pairs.shared, pairs.gap, pairs.own)))
    return pairs.only(np.searchsorted(pairs.own, np.arange(len(own))))
