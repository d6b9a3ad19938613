"""Taking one image through the steps of a recipe."""

from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.calibrate import sample_frames
from napari_moran.backend.image import Image
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.regions import Regions
from napari_moran.backend.source.stacks import NO_PIXEL, plan_stack
from napari_moran.backend.stages import Stages
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.batch.cell_files import cells_of
from napari_moran.batch.corrected_files import correction_files
from napari_moran.batch.corrections import corrected
from napari_moran.batch.fields import read_images
from napari_moran.batch.jobs import Job
from napari_moran.batch.quality import SENSITIVITIES
from napari_moran.batch.recipe import Recipe
from napari_moran.io.results.folder import ResultFolder


def analyse(
    job: Job, folder: ResultFolder, progress: Progress
) -> tuple[Analysed, dict[str, float]]:
    """Run a job's recipe; return its results and, if wanted, the main one by sensitivity."""
    zarr_path = None if job.recipe.relation else folder.path / f"{job.name}.labels.zarr"
    task = replace(
        _task(job),
        zarr_path=zarr_path,
        progress=progress,
        corrected=partial(corrected, folder, job.name),
        edits=correction_files(folder, job.name, "").edits,
    )
    analysed = _through(job.recipe, task)
    # Only the stages of a single frame are kept, and without them each value is a whole run.
    cheap = all(
        len(objects.frames) == 1 and isinstance(objects.labels, np.ndarray)
        for objects, _ in analysed.found.values()
    )
    return analysed, _sweep(job.recipe, task, analysed) if job.sweep and cheap else {}


def sample(job: Job, role: str, images: int) -> object:
    """Return what one of so many `images` gives to the calibration of a step."""
    recipe, task = job.recipe, _task(job)
    if (at := [*recipe.roles].index(role)) < len(task.channels):
        stack, finder = task.channels[at]
        where = {"region": stack.regions, "cells": task.cells}
        if frames := sample_frames(stack.image, finder, images=images, **where):  # type: ignore[arg-type]
            return frames
        raise InputError(NO_PIXEL)
    before = _through(recipe, task, until=role)
    return ANALYSES[role].call("sample", before, recipe.roles[role], task)


def automatic(job: Job, progress: Progress) -> dict[str, Objects]:
    """Return each channel's objects as they are found, before any correction."""
    task = replace(_task(job), progress=progress, brief=True)
    step = next((s for s in job.recipe.steps if ANALYSES[s.analysis].finds), job.recipe.finder)
    found = ANALYSES[step.analysis].call("analyse", None, step, task).found
    return {role: objects for role, (objects, _) in found.items()}


def _task(job: Job) -> Task:
    """Read a job's files."""
    images = read_images(job.source.paths, job.series, job.source.stains)
    channels, cells = [], None
    for image, finder in job.recipe.channels(images):
        image, finder, cells = cells_of(image, finder, job.cells)
        region = job.region and _region(job.region, image)
        channels.append((plan_stack(image, finder, region), finder))
    stages = [Stages() for _ in channels]
    return Task(channels, job.annotations, cells, stages, paths=job.source.paths)


def _region(path: Path, image: Image) -> Regions:
    from napari_moran.io.annotations.read import read_region

    return read_region(path, image)


def _through(recipe: Recipe, task: Task, until: str = "") -> Analysed:
    """Take the steps before the one named; there is no result if there are none."""
    skipped = any(ANALYSES[step.analysis].finds for step in recipe.steps)
    analysed: Any = None
    for step in takewhile(lambda step: step.analysis != until, recipe.steps[skipped:]):
        analysed = ANALYSES[step.analysis].call("analyse", analysed, step, task)
    return cast(Analysed, analysed)


def _sweep(recipe: Recipe, task: Task, analysed: Analysed) -> dict[str, float]:
    """Repeat the main result with every channel at each sensitivity, the calibration fixed."""
    used = [objects.settings for objects, _ in analysed.found.values()]
    sweep = {}
    for sensitivity in SENSITIVITIES:
        moved = [finder.replace(sensitivity=sensitivity) for finder in used]
        channels = [(stack, f) for (stack, _), f in zip(task.channels, moved, strict=True)]
        brief = replace(task, channels=channels, progress=silent, brief=True)
        try:
            figures = (analysed if moved == used else _through(recipe, brief)).figures
        except InputError:  # there may be nothing left to relate
            continue
        if np.isfinite(main := next(iter(figures.values()))):
            sweep[f"{sensitivity:g}"] = float(main)
    return sweep
