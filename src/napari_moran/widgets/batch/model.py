"""The Batch dock's model: running, opening and reviewing an experiment."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari import Viewer
from psygnal import Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.batch.experiment import Experiment
from napari_moran.batch.finishing import refresh
from napari_moran.batch.jobs import Job
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.results import Results, open_results
from napari_moran.batch.run import run_batch
from napari_moran.io.results.folder import REPORT, Occupied
from napari_moran.io.results.records import Record
from napari_moran.io.results.review import Review
from napari_moran.io.wording import counted
from napari_moran.widgets.batch.names import Names
from napari_moran.widgets.batch.opened import OpenedImage
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.runner import Later

_REDRAW_MS = 250


class BatchModel(DockModel):
    """`records` fills as a run goes on; `experiment` is there once it has ended or is opened."""

    # `records` or `experiment` has changed.
    changed = Signal()
    # A run has begun; results have come, from a run or (True) from a folder.
    began = Signal()
    arrived = Signal(bool)
    # The folder holds something that only overwriting may replace.
    occupied = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        self.names, self.opened = Names(self), OpenedImage(self)
        self.folder = Path()
        self.records: dict[str, Record | None] = {}
        self.experiment: Experiment | None = None
        self._notes: list[str] = []
        self._redraw_due = False
        # A folder is locked by whoever writes to it, so our own writers take turns.
        self._writing, self._outdated = threading.Lock(), set[Path]()

    @property
    def report_outdated(self) -> bool:
        """Whether the report is being written anew."""
        return bool(self._outdated) or self._writing.locked()

    def start(
        self,
        out: Path,
        recipe: Recipe,
        notes: list[str],
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Run the batch in the background; `notes` are said until the next one."""
        images, names = self.names.folder, self.names.asked
        if images is None:
            raise InputError("Choose a folder of images first.")

        def work(progress: Progress) -> Experiment:
            with self._writing:
                results = run_batch(
                    images,
                    out,
                    recipe,
                    names=names,
                    workers=workers,
                    scheduler=scheduler,
                    overwrite=overwrite,
                    progress=progress,
                    planned=lambda jobs: self.runner.post(partial(self._planned, out, jobs)),
                    finished=lambda record: self.runner.post(partial(self._finished, record)),
                )
            return _prepared(results)

        self._notes = notes
        self.say("Looking through the folder, and calibrating…")
        self.run(work, partial(self._arrive, stored=False))

    def open_results(self, folder: Path, images: Path | None = None) -> None:
        """Show a finished run; nothing is computed again."""
        self._notes = []
        self.say(f"Opening {folder.name}…")
        self.run(partial(_opened, folder, images), partial(self._arrive, stored=True))

    def reload(self) -> None:
        """Read the results again, since an image has been corrected."""
        if self.experiment is not None and not self.runner.busy:
            work = partial(_opened, self.folder, self.experiment.results.images_root)
            self.run(work, partial(self._arrive, stored=False))

    def exclude(self, reasons: Mapping[str, str | None]) -> None:
        """Exclude images for these reasons, or with None take them back in."""
        self._keep(self._review().excluding(reasons))

    def set_control(self, group: str) -> None:
        """Compare the other groups with this one."""
        self._keep(replace(self._review(), control=group))

    def set_paired(self, paired: bool) -> None:
        """Say whether a replicate's name means the same in every group."""
        self._keep(replace(self._review(), paired=paired))

    def cancel(self) -> None:
        super().cancel()
        if self.experiment is None:
            self.say("Cancelled. Run finishes the rest.")

    def fail(self, error: BaseException) -> None:
        if isinstance(error, Occupied):
            self.occupied.emit()
            error = InputError(
                f"{error.cause}; press Open results to see them or Overwrite to discard them, "
                "or choose another folder."
            )
        super().fail(error)

    def layer_removed(self, role: str) -> None:
        """Let the run go on, since the layers only show what is stored."""

    def layer_edited(self, role: str) -> None:
        self.mention("The edited layer is yours now; the stored result is unchanged.")

    def _review(self) -> Review:
        if self.experiment is None or self.runner.busy:
            raise InputError("There are no finished results yet; press Run, or Open results.")
        return Review.load(self.folder)  # another window may have changed it

    def _keep(self, review: Review) -> None:
        """Store a decision at once; the tables and the report follow in the background."""
        assert self.experiment is not None
        review.save(folder := self.folder)
        self.experiment = Experiment(replace(self.experiment.results))  # which reads it anew
        self._outdated.add(folder)
        self.changed.emit()
        self._say_result(self.experiment)

        def rewrite(_: Progress) -> None:
            with self._writing:
                if folder in self._outdated:  # or an earlier turn has taken this decision in
                    self._outdated.discard(folder)
                    refresh(folder)

        self.save(folder / REPORT, rewrite)

    def _planned(self, out: Path, jobs: list[Job]) -> None:
        self.experiment, self.folder = None, out
        self.records = dict.fromkeys(job.name for job in jobs)
        self.changed.emit()
        self.began.emit()
        self.say(f"Analysing {counted(len(jobs), 'image')}…", self._notes)

    def _finished(self, record: Record) -> None:
        self.records[record.name] = record
        if not self._redraw_due:
            self._redraw_due = True
            self.soon(self._redraw, _REDRAW_MS)

    def _redraw(self) -> None:
        self._redraw_due = False
        self.changed.emit()

    def _arrive(self, experiment: Experiment, *, stored: bool) -> None:
        self.experiment, self.folder = experiment, experiment.results.out
        self.records = {record.name: record for record in experiment.results.records}
        self.changed.emit()
        self.arrived.emit(stored)
        self._say_result(experiment)

    def _say_result(self, experiment: Experiment) -> None:
        notes = [*experiment.results.cautions, *self._notes]
        if experiment.results.images_root is None:
            notes.append("The images were not found; to see them, choose their folder in Set up.")
        if failed := experiment.results.failed:
            notes.append(f"{len(failed):,} failed. {failed[0].name}: {failed[0].problem}")
        notes += [
            f"A file that you had changed was kept as {name}." for name in experiment.results.kept
        ]
        self.say(experiment.results.describe(), notes)


def _opened(folder: Path, images: Path | None, _: Progress) -> Experiment:
    return _prepared(open_results(folder, images=images))


def _prepared(results: Results) -> Experiment:
    """Return an experiment with all that reads files done, so that the GUI thread need not."""
    if not results.records:
        raise InputError(
            f"{results.out.name} has only the tables of its run; open a copy that includes its "
            "hidden folder .napari-moran."
        )
    experiment = Experiment(results)
    _ = results.cautions, experiment.oddities
    return experiment
