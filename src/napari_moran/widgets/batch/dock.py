"""The Batch dock: from a folder of images to a comparison of its groups."""

from functools import partial
from pathlib import Path

from napari import Viewer
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices, QShowEvent
from qtpy.QtWidgets import QSpinBox, QTabBar

from napari_moran.backend.errors import InputError
from napari_moran.io.results.folder import REPORT, SETTINGS
from napari_moran.io.results.records import Record
from napari_moran.widgets.batch.fields import FolderField, text_field
from napari_moran.widgets.batch.groups import GroupsTab
from napari_moran.widgets.batch.model import BatchModel
from napari_moran.widgets.batch.names_table import NamesTable
from napari_moran.widgets.batch.recipes import RecipeChoice
from napari_moran.widgets.batch.review import ReviewTab
from napari_moran.widgets.correction.batch_image import open_correction
from napari_moran.widgets.shared.actions import ask_for_folder, button, menu_button
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.objects_dock import ObjectsDock
from napari_moran.widgets.shared.style import Fold, Form, column, tamed

_SET_UP, _REVIEW, _GROUPS = range(3)


class BatchDock(Dock):
    """Three pages: what to run on which files, the images one by one, and the groups."""

    title = "Batch"
    suits = "For a whole experiment, group against group."
    model: BatchModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := BatchModel(napari_viewer, Later()))
        self.images = FolderField(model, "images", "Folder of images")
        self.out = FolderField(model, "out", "Folder for the results")
        self.recipes, self.names = RecipeChoice(model), NamesTable(model)
        self.review, self.groups = ReviewTab(model), GroupsTab(model)
        self._workers = tamed(QSpinBox())
        self._workers.setObjectName("workers")
        self._workers.setSpecialValueText("all")
        self._scheduler = text_field("scheduler", "this computer")

        folders, more = Form(), self.recipes.more
        folders.add("Images", self.images, "The experiment's folder, with any subfolders.")
        folders.add("Results", self.out, "What is finished there already is not done again.")
        more.add("Cores", self._workers, "How many of this computer's cores to use.")
        more.add("Cluster", self._scheduler, "A dask scheduler's address, as in tcp://HOST:8786.")
        set_up = column(folders, self.names, self.recipes, Fold("More settings", more))
        set_up.layout().setStretch(1, 1)
        self._pages, self.tabs = (set_up, self.review, self.groups), QTabBar()
        self.tabs.setDrawBase(False)
        self.tabs.setExpanding(False)
        self.layout().insertWidget(0, self.tabs)
        for title, page in zip(("Set up", "Review", "Groups"), self._pages, strict=True):
            self.tabs.addTab(title)
            self.body.addWidget(page, 1)

        self._start = button(model, "Run", "Analyse every image in the folder.", self.start)
        self._overwrite = button(
            model, "Overwrite", "Discard those results, and run.", partial(self.start, True)
        )
        self._open = button(model, "Open results", "Show a finished run.", self._open_results)
        self._report = button(model, "Report", "Open the report.", partial(self._browse, REPORT))
        exports = self.groups.exports() | {"Show the result folder": self._browse}
        self._export = menu_button(model, "Export", "Save the comparison of groups.", exports)
        for each in (self._start, self._overwrite, self._open, self._report, self._export):
            self.footer.addWidget(each)

        self._refused = False
        self._opened: Path | None = None
        self.tabs.currentChanged.connect(self._turn)
        self.images.changed.connect(model.guarded(self._images_changed))
        for signal in (self.images.changed, self.out.changed, self.recipes.changed):
            signal.connect(model.guarded(self._edited))
        self.siblings_changed.connect(model.guarded(self.recipes.renew))
        self.review.table.chosen.connect(self._take_canvas)
        self.groups.image_chosen.connect(self.review.choose)
        self.review.to_correct.connect(self._correct)
        model.working.connect(self._show_buttons)
        model.changed.connect(self._show_buttons)
        model.occupied.connect(partial(self._show_buttons, refused=True))
        model.began.connect(lambda: self.tabs.setCurrentIndex(_REVIEW))
        model.arrived.connect(self._arrived)
        model.covered.connect(self._step_aside)
        self._follow_docks()
        self._turn(_SET_UP)
        self._show_buttons()
        model.say("Choose a folder of images, and press Run.")

    def start(self, overwrite: bool = False) -> None:
        """Run the batch in the background."""
        self.recipes.renew()
        if (out := self._out) is None:
            raise InputError("Choose a folder of images first.")
        self.model.start(
            out,
            self.recipes.recipe,
            self.recipes.cautions,
            workers=self._workers.value() or None,
            scheduler=self._scheduler.text().strip() or None,
            overwrite=overwrite,
        )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.model.soon(self._follow_docks)  # the user may have tuned another dock meanwhile

    @property
    def _out(self) -> Path | None:
        images = self.images.path
        return self.out.path or (images and images.parent / f"{images.name} results")

    def _follow_docks(self) -> None:
        self.recipes.renew()
        if isinstance(folder := self.recipes.scope.calibrated_on, Path) and not (
            self.images.path or self.model.experiment
        ):
            self.images.field.setText(str(folder))

    def _images_changed(self) -> None:
        model, images = self.model, self.images.path
        results = model.experiment and model.experiment.results
        if results and results.images_root is None and images and images.is_dir():
            model.open_results(results.out, images)
        elif results and self.out.path == self._opened and results.images_root is not None:
            self.out.field.clear()  # other images do not belong in the results that were opened
        way = model.names.way
        model.names.read(images, way if isinstance(way, str | Path) else None)

    def _turn(self, chosen: int) -> None:
        for at, page in enumerate(self._pages):
            page.setVisible(at == chosen)

    def _edited(self) -> None:
        self._show_buttons()  # Overwrite would no longer mean what the message said
        if self.out.path is None and self._out is not None:
            self.out.field.setPlaceholderText(f"../{self._out.name}")

    def _show_buttons(self, *_: object, refused: bool = False) -> None:
        model, self._refused = self.model, refused
        for each in (self._start, self._open):
            each.setEnabled(not model.runner.busy)
        self._report.setEnabled(model.experiment is not None and not model.report_outdated)
        self._export.setEnabled(bool(model.records))
        self._overwrite.setVisible(refused)
        self._report.setVisible(not refused)

    def _open_results(self) -> None:
        folder = self._out if self._refused else ask_for_folder(self.model, "Folder of results")
        if folder:
            self.model.open_results(folder)

    def _arrived(self, stored: bool) -> None:
        experiment = self.model.experiment
        assert experiment is not None
        if stored:  # so that Run goes on with this experiment
            results = experiment.results
            told = results.run.design.get("told")
            way = results.design if told is True else told or None
            self.images.field.setText(str(results.images_root or ""))
            self.out.field.setText(str(results.out))
            self._opened = results.out
            self.model.names.read(results.images_root, way)
            self.recipes.take(results.out / SETTINGS, results.recipe, "As in the opened results")
        if len(experiment.groups) > 1 and self.review.table.row is None:
            self.tabs.setCurrentIndex(_GROUPS)
        else:
            self.tabs.setCurrentIndex(_REVIEW)

    def _correct(self, record: Record, alias: str) -> None:
        model = self.model
        assert model.experiment is not None
        open_correction(model, model.experiment.results, record.name, model.reload, alias=alias)

    def _take_canvas(self) -> None:
        self.overlays_image = True
        self.check_covering()

    def _step_aside(self, covered: bool) -> None:
        in_use = [dock.model.layer for dock in open_docks(self.viewer, ObjectsDock)]
        self.model.opened.step_aside(covered, in_use)

    def _browse(self, name: str = "") -> None:
        path = self.model.folder / name
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(path))):
            raise InputError(f"No program offers to open {path}; open it yourself.")
