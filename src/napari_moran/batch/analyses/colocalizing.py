"""Relating the objects of an image's two channels."""

import pandas as pd

from napari_moran.backend.colocalization.channel import analyses_for
from napari_moran.backend.colocalization.colocalize import colocalize
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Image, as_image
from napari_moran.backend.source.channels import channels as offered
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.io.results.overlay import CYAN, MAGENTA, Outlines


def channels(
    images: list[Image], finders: list[Finder], settings: ColocalizeSettings
) -> list[tuple[Image, Finder]]:
    """Return the two channels; a file of two needs no choosing."""
    if len(images) == 2:
        return list(zip(images, finders, strict=True))
    if len(offered(as_image(images[0], finders[0].axes))) < 2:
        raise InputError(
            "The image has one channel; where the channels are separate files, say what tells "
            "their names apart (--pair _pre _post)."
        )
    first, second = analyses_for(images[0], images[0], *finders)
    if plan_stack(images[0], first).channel.name == plan_stack(images[0], second).channel.name:
        raise InputError("Both settings name the same channel; choose two (--channels 0 1).")
    return [(images[0], first), (images[0], second)]


def analyse(before: Analysed, settings: ColocalizeSettings, task: Task) -> Analysed:
    """Say which objects of each channel are associated with the other's."""
    (first, stack), (second, _) = before.found.values()
    both = colocalize(first, second, stack.region, settings=settings)
    names = both.table["channel"].map({"first": first.channel, "second": second.channel})
    summary = {"second_channel": second.channel} | both.summary()
    return Analysed(
        before.found,
        {
            "summary": pd.DataFrame([summary]),
            "objects": both.table.rename(columns={"channel": "side"}).assign(channel=names),
            "overlaps": both.overlaps,
        },
        before.used | {"colocalize": both.settings},
        both.describe(),
        {
            "Associated share of the first channel (%)": 100 * both.fraction,
            "Share expected by chance (%)": 100 * both.expected,
            "Objects in the first channel": both.first.count,
            "Objects in the second channel": both.second.count,
        },
        both.warnings,
        before.pixels,
        [
            Outlines("second channel", MAGENTA, second.labels[stack.middle]),
            Outlines("first channel", CYAN, first.labels[stack.middle]),
        ],
        {".region": both.region},
    )
