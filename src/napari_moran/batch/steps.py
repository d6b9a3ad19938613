"""Taking one image through the steps of a recipe."""

from dataclasses import replace
from pathlib import Path

from napari_moran.backend.progress import Progress
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.batch.analyses.step import Analysed, Task
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.batch.jobs import Job
from napari_moran.batch.recipe import Recipe
from napari_moran.io.annotations.read import read_region
from napari_moran.io.images.read import read_image


def analyse(job: Job, recipe: Recipe, zarr_path: Path, progress: Progress) -> Analysed:
    """Run the recipe on a job's files; the labels of a large image go straight to `zarr_path`."""
    channels = []
    for image, finder in recipe.channels([read_image(path, job.series) for path in job.paths]):
        stack = plan_stack(image, finder)
        # Marks in µm need the pixel size and the axes as the settings have them.
        image = replace(stack.image, spacing_um=stack.spacing_um)
        region = job.region and read_region(job.region, image)
        channels.append((plan_stack(image, finder, region), finder))
    task = Task(channels, job.annotations, None if recipe.relation else zarr_path, progress)
    analysed = None
    for step in recipe.steps:
        analysed = ANALYSES[step.analysis].function("analyse")(analysed, step, task)
    return analysed
