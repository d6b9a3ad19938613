"""Relating the objects of an image's two channels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from napari_moran.backend.colocalization.colocalize import colocalize, count_pairs
from napari_moran.backend.colocalization.optics import Evidence, Optics, evidence_in
from napari_moran.backend.colocalization.result import Colocalization
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.colocalization.sources import finders_for, in_prose
from napari_moran.backend.colocalization.unmixing import measure_bleed_through, unmixed
from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.image import Image, as_image
from napari_moran.backend.source.channels import channels as offered
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.io.results.overlay import CYAN, MAGENTA, Outlines

_PAIRS = "Pairs per image"


def channels(
    images: list[Image], finders: list[Finder], settings: ColocalizeSettings
) -> list[tuple[Image, Finder]]:
    """Return the two channels, without any bleed-through that the settings state."""
    images, finders = _chosen(images, finders)
    return [(as_image(unmixed(images, finders, settings, at)), finders[at]) for at in (0, 1)]


def from_single_stain(
    images: list[Image], finders: list[Finder], settings: ColocalizeSettings
) -> ColocalizeSettings:
    """Return the settings with the bleed-through that a control shows."""
    (first, second), (one, other) = _chosen(images, finders)
    return measure_bleed_through(
        first, second, settings=settings, first_settings=one, second_settings=other
    )


def sample(before: Analysed, settings: ColocalizeSettings, task: Task) -> Evidence:
    """Return what one image tells about the microscope."""
    (first, _), (second, _) = before.found.values()
    return evidence_in(first, second)


def calibrate(
    samples: Sequence[Evidence], settings: ColocalizeSettings
) -> tuple[ColocalizeSettings, list[str]]:
    """Return the settings with one alignment for all images, and what must be said first."""
    optics = Optics.of(samples)
    typed = any((settings.shift_z, settings.shift_y, settings.shift_x))
    misaligned = [] if settings.correct_shift or typed else optics.misalignment()
    return optics.corrected(settings), [*misaligned, *optics.bleed_through(settings)]


def analyse(before: Analysed, settings: ColocalizeSettings, task: Task) -> Analysed:
    """Say which objects of each channel are associated with the other's."""
    (first, stack), (second, _) = before.found.values()
    if task.brief:
        return replace(before, figures={_PAIRS: count_pairs(first, second, settings)})
    both = colocalize(first, second, settings=settings, progress=task.progress)
    tables = {"summary": both.summary_rows(), "overlaps": both.overlaps, "cells": both.by_cell}
    tables = {n: table.assign(channel=both.first.name) for n, table in tables.items() if [*table]}
    names = in_prose(both.first.name), in_prose(both.second.name)
    return replace(
        before,
        tables=tables | {"objects": both.table},
        used=before.used | {"colocalize": both.settings},
        finding=both.describe(),
        figures=_figures(both, *names),
        warnings=both.warnings,
        outlines=[
            Outlines(names[1], MAGENTA, second.labels[stack.middle]),
            Outlines(names[0], CYAN, first.labels[stack.middle]),
        ],
        maps=before.maps | {".region": both.region},
    )


def methods(used: ColocalizeSettings, names: Sequence[str]) -> Iterator[str]:
    """Say when objects were associated, and what was corrected first."""
    if used.association == "distance":
        reach = f"{used.within_px:g} px" if used.within_um is None else f"{used.within_um:g} µm"
        rule = f"lay within {reach} of one"
    elif used.min_overlap_percent:
        rule = f"was covered to at least {used.min_overlap_percent}% by them"
    else:
        rule = "shared at least one pixel with one"
    yield (
        f"An object of {names[0]} was associated with those of {names[1]}, and the reverse, if it "
        f"{rule}; {used.draws:,} placements were drawn."
    )
    for into, source, percent in zip(names, names[::-1], used.bleed_percents, strict=True):
        if percent:
            yield f"Bleed-through of {percent:.3g}% from {source} was subtracted from {into}."
    moves = [
        f"{spec.label.lower()} {value:.3g} {spec.unit}".replace(" %", "%").replace(" °", "°")
        for name, spec in used.specs().items()
        if spec.automatic and (value := getattr(used, name))
    ]
    if moves:
        yield f"The misalignment of {names[1]} ({', '.join(moves)}) was corrected."


def _figures(both: Colocalization, first: str, second: str) -> dict[str, float]:
    return {
        _PAIRS: both.pairs,
        f"Associated share of {first} (%)": 100 * both.fraction,
        "Share expected by chance (%)": 100 * both.expected,
        f"Objects in {first}": both.first.count,
        f"Objects in {second}": both.second.count,
    }


def _chosen(images: list[Image], finders: list[Finder]) -> tuple[list[Image], list[Finder]]:
    """Return each channel's image and settings; a file of two needs no choosing."""
    if len(images) == 2:
        return images, finders
    if len(offered(as_image(images[0], finders[0].axes))) < 2:
        raise InputError(
            "The image has one channel; where the channels are separate files, say what tells "
            "their names apart (--pair _pre _post)."
        )
    finders = finders_for(images[0], images[0], finders)
    if len({plan_stack(images[0], finder).channel.name for finder in finders}) == 1:
        raise InputError("Both settings name the same channel; choose two (--channels 0 1).")
    return [images[0]] * 2, finders
