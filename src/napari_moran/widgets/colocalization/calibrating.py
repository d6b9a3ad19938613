"""One calibration of both channels, on the open images or on a folder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from napari import Viewer
from napari.layers import Layer

from napari_moran.backend.colocalization.optics import Optics, evidence_in
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import telling_parts
from napari_moran.backend.colocalization.unmixing import unmixed
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.calibrate import calibrate
from napari_moran.backend.finding.find import find_with
from napari_moran.backend.image import Image, as_image
from napari_moran.backend.progress import Progress
from napari_moran.backend.source.acquisition import Acquisition, alike, evenly
from napari_moran.backend.stages import Stages
from napari_moran.batch.analyses.colocalizing import from_single_stain
from napari_moran.batch.companions import partner_files
from napari_moran.batch.recipe import Recipe
from napari_moran.io.images.read import read_image
from napari_moran.io.wording import counted
from napari_moran.widgets.colocalization.pick import Pick
from napari_moran.widgets.model.calibration import filled
from napari_moran.widgets.model.images import image_of
from napari_moran.widgets.model.layers import is_image
from napari_moran.widgets.model.scope import OPEN_IMAGES, THIS_IMAGE

_IMAGES_ALIGNED = 8

Values = tuple[list[Finder], ColocalizeSettings]
# From both channels' settings and the rule's, the same with the experiment's values fixed.
Calibrator = Callable[[list[Finder], ColocalizeSettings, Progress], Values]
Planned = Callable[
    [list[Finder | None], ColocalizeSettings, Progress],
    tuple[Sequence[Finder | None], ColocalizeSettings, str],
]


class PairCalibration:
    """Where the automatic values are chosen: `on` this image, the open ones, or a folder."""

    def __init__(self, viewer: Viewer) -> None:
        self.on: str | Path = THIS_IMAGE
        self._viewer, self._stages = viewer, Stages()

    @property
    def follows_layers(self) -> bool:
        """Whether opening or closing an image changes the values."""
        return self.on == OPEN_IMAGES

    def plan(self, picks: Sequence[Pick], cells_from: str | None, region: str | None) -> Planned:
        """Return a function for the background that fixes the settings, and says on what."""
        if self.on == THIS_IMAGE or not any(pick.is_raw for pick in picks):
            return lambda finders, rule, _: (finders, rule, "this image")
        layers: list[Sequence[Layer]] = [_images(picks)]
        if isinstance(self.on, Path):
            files, where = [self.on], f"the folder {self.on.name}"
        else:
            layers = open_pairs(self._viewer.layers, picks)
            files = [layer.metadata.get("path") for pair in layers for layer in pair]
            where = counted(len(layers), "open image").lower()
        fix = (
            on_files([*dict.fromkeys(files)], picks, cells_from, region)
            if all(files)
            else on_layers(layers, _images(picks))
        )
        # The chosen two say which kind of acquisition is meant.
        ids = tuple(layer.unique_id for pair in (_images(picks), *layers) for layer in pair)
        sources = self.on, cells_from, region, ids

        def planned(
            finders: list[Finder | None], rule: ColocalizeSettings, progress: Progress
        ) -> tuple[list[Finder], ColocalizeSettings, str]:
            # The sliders have no say in a calibration, and must not repeat it.
            asked = [finder for finder in finders if finder]
            plain = [finder.for_calibration() for finder in asked]
            optics = rule.without("association", "min_overlap_percent", "within_um", "within_px")
            key = sources, *plain, optics.without("draws", "seed")
            fixed, aligned = self._stages.reuse("fixed", key, lambda: fix(plain, optics, progress))
            return list(map(filled, asked, fixed)), filled(rule, aligned), where

        return planned


def pair_words(picks: Sequence[Pick]) -> tuple[str, str] | None:
    """Return what tells the two channels' files apart; None if they come from one."""
    one, other = (Path(p.image.metadata.get("path", "") if p.image else "").name for p in picks)
    return telling_parts(one, other) if one and other and one != other else None


def on_files(
    inputs: list[Path], picks: Sequence[Pick], cells_from: str | None, region: str | None
) -> Calibrator:
    """Return what gives the values that a batch on these files or folders would fix."""
    words, like = pair_words(picks), image_of(_images(picks)[0])

    def fix(finders: list[Finder], rule: ColocalizeSettings, progress: Progress) -> Values:
        from napari_moran.batch.calibrating import calibrate_folder

        first, second = (finder.replace(cells_from=cells_from) for finder in finders)
        asked = Recipe(first, rule, second=second, pair=words, region=region)
        own = like
        if words and cells_from and not (asked.cells or first.channel or like.channel_names):
            # The cells are in a third file, so a field is more than a pair.
            asked = replace(asked, pair=None).on_channels(words)
            own = replace(like, channel_names=words[:1])
        recipe = calibrate_folder(inputs, asked, own, progress=progress)
        assert isinstance(recipe.relation, ColocalizeSettings)
        return recipe.finders, recipe.relation

    return fix


def on_layers(layers: Sequence[Sequence[Layer]], like: Sequence[Layer]) -> Calibrator:
    """Return what fixes the values on the pairs, from no file, that were acquired `like` one."""
    own, *opened = ([image_of(layer) for layer in pair] for pair in (like, *layers))

    def fix(finders: list[Finder], rule: ColocalizeSettings, progress: Progress) -> Values:
        kind = tuple(map(Acquisition.of, own, finders))
        pairs = [pair for pair in opened if alike(kind, tuple(map(Acquisition.of, pair, finders)))]
        clean: list[list[Image]] = [
            [as_image(unmixed(pair, finders, rule, side)) for pair in pairs] for side in (0, 1)
        ]
        fixed = [calibrate(*each, progress=progress) for each in zip(clean, finders, strict=True)]
        if not rule.correct_shift:
            return fixed, rule
        found = (
            [find_with(fixed[side], clean[side][at], progress=progress) for side in (0, 1)]
            for at in evenly(range(len(pairs)), _IMAGES_ALIGNED)
        )
        return fixed, Optics.of([evidence_in(*pair) for pair in found]).corrected(rule)

    return fix


def open_pairs(layers: Sequence[Layer], picks: Sequence[Pick]) -> list[Sequence[Layer]]:
    """Return the image layers that go together as the chosen two do, by their names."""
    first, second = _images(picks)
    images = {layer.name: layer for layer in layers if is_image(layer)}
    if first is second:  # two colours of one picture
        return [(layer, layer) for layer in images.values() if layer.rgb == first.rgb]
    own, other = telling_parts(*(re.sub(r" \[\d+\]$", "", each.name) for each in (first, second)))
    # The last such word tells the channel: in "field 0 - 1" that is 1.
    last = re.compile(rf"(.*)(?<![^\W_])({re.escape(own)}|{re.escape(other)})(?![^\W_])(.*)")
    pairs = [
        (layer, images[partner])
        for name, layer in images.items()
        if (parts := last.fullmatch(name)) and parts[2] == own
        if (partner := parts[1] + other + parts[3]) in images
    ]
    return list(dict.fromkeys([*pairs, (first, second)]))


def control_reader(
    picks: Sequence[Pick], settings: ColocalizeSettings
) -> Callable[[Path], dict[str, float]]:
    """Return what gives the bleed-through in a control that was saved as the channels were."""
    _images(picks)
    words, finders = pair_words(picks), [pick.finder for pick in picks]

    def read(path: Path) -> dict[str, float]:
        images = [read_image(each) for each in partner_files(path, words or ())]
        measured = from_single_stain(images, finders, settings).as_dict()
        return {name: value for name, value in measured.items() if name.startswith("bleed")}

    return read


def _images(picks: Sequence[Pick]) -> list[Layer]:
    if not all(pick.is_raw for pick in picks):
        raise InputError(
            "Calibrating on other images takes two images as the channels, not labels, points "
            "or another dock's result; choose two, or calibrate on this image."
        )
    return [pick.layer for pick in picks]
