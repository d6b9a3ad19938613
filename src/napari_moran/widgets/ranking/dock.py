"""The SimMolCC Ranking dock."""

from functools import partial
from pathlib import Path

from napari import Viewer
from qtpy.QtWidgets import QLabel, QPlainTextEdit

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.batch.ranking import EXPORTS, ranking_table, writers
from napari_moran.io.settings import load_settings
from napari_moran.widgets.ranking.features import FeatureMenu
from napari_moran.widgets.ranking.matches import THUMBNAIL_PX, Matches, pixmap
from napari_moran.widgets.ranking.matrix import MatrixTab
from napari_moran.widgets.ranking.model import RankingModel
from napari_moran.widgets.ranking.ratings import RatingsTab
from napari_moran.widgets.ranking.sources import SourcesForm
from napari_moran.widgets.shared.actions import (
    FIGURES,
    TABLES,
    button,
    menu_button,
    save_as,
    settings_button,
)
from napari_moran.widgets.shared.cells import CELL_SETTINGS
from napari_moran.widgets.shared.choice import Choice
from napari_moran.widgets.shared.controls import NumberBox
from napari_moran.widgets.shared.dock import Dock, Later, open_docks
from napari_moran.widgets.shared.form import SettingsForm
from napari_moran.widgets.shared.objects_dock import ObjectsDock
from napari_moran.widgets.shared.style import Form, row, tooltip
from napari_moran.widgets.shared.tabs import Tab, Tabs


class RankingTab(Tab[RankingModel]):
    """The query, the others in order, and the chosen one beside it."""

    title = "Ranking"

    def __init__(self, model: RankingModel) -> None:
        super().__init__(model)
        self.query, self._picture, self.matches = Choice("query"), QLabel(), Matches()
        self._listed: object = None
        self._picture.setFixedSize(THUMBNAIL_PX, THUMBNAIL_PX)
        self._picture.setScaledContents(True)
        self.query.setToolTip(tooltip("The query: the cell that the others are compared with."))
        heading = row(self._picture, QLabel("Most like"), self.query)
        heading.layout().setStretch(2, 1)
        model.soon(self._add_pair)
        self.add(heading, self.matches, grows=self.matches)
        self.query.currentIndexChanged.connect(
            model.guarded(lambda: model.open_pair(self.query.value))
        )
        self.matches.picked.connect(
            lambda at: model.guarded(lambda: model.open_pair(model.query, at))()
        )
        self.matches.picked.connect(lambda _: model.soon(self.scroll_into_view, 50))
        model.paired.connect(self._show)

    def _add_pair(self) -> None:
        """This has a turn of its own, since the first plot takes as long as all the dock."""
        from napari_moran.widgets.ranking.pair import PairView

        self.pair = PairView(self.model)
        self.add(self.pair)

    def _show(self) -> None:
        model, result, query = self.model, self.model.result, self.model.query
        if self._listed != (listed := (id(result), query, id(model.ratings))):
            self._listed, self._kept = listed, (result, model.ratings)
            self.query.offer(model.scored, query)
            self._picture.clear()
            if result is None:
                self.matches.show_table(None)
            elif query is None:
                self.matches.show_ranking(result, result.table)
            else:
                self._picture.setPixmap(pixmap(result.entries[query].thumbnail))
                self.matches.show_ranking(result, ranking_table(result, query, model.ratings))
                self.matches.scrollToTop()
        self.matches.pick(model.match if result else None)


class UnreadTab(Tab[RankingModel]):
    """The images that could not be read, each with its cause."""

    title = "Not read"

    def __init__(self, model: RankingModel) -> None:
        super().__init__(model)
        self.text = QPlainTextEdit(readOnly=True)
        self.add(self.text)

    def applies(self) -> bool:
        return bool(self.model.shown and self.model.shown.unreadable)

    def draw(self) -> None:
        causes = self.model.shown.unreadable if self.model.shown else {}
        self.text.setPlainText("\n\n".join(f"{name}\n{cause}" for name, cause in causes.items()))


class RankingDock(Dock):
    """Ranks cells by how alike their clusters are to a query's."""

    title = "SimMolCC Ranking"
    suits = "For finding cells whose clusters look alike."
    model: RankingModel

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(model := RankingModel(napari_viewer, Later()))
        self.sources, self.features = SourcesForm(model), FeatureMenu()
        visible = ("method", "step", "log2", "per_cell")
        self.form = SettingsForm(SimilaritySettings, visible, skip=("features", "cells_from"))
        self.form.controls["kernel"].findChild(NumberBox).setSingleStep(2)  # it is odd
        self.form.bind(model)
        self._feature_row = Form()
        self._feature_row.add("Features", self.features, "Tick several for a hybrid.")
        self._feature_row.hide()
        self.form.layout().insertWidget(1, self._feature_row)
        self.tabs = Tabs(*(tab(model) for tab in (RankingTab, MatrixTab, RatingsTab, UnreadTab)))
        exports = {f"{what}…": partial(self._export, what) for what in EXPORTS}
        buttons = (
            button(
                model, "Refresh", "Look for new files, or go on after Cancel.", self.sources.relist
            ),
            menu_button(model, "Export", "Save a table or a figure.", exports),
            settings_button(model, self._load),
        )
        self.arrange(self.sources, self.form, tabs=self.tabs, buttons=buttons)
        self.features.changed.connect(lambda: model.update(features=self.features.value))
        model.updated.connect(self._show_features)
        for finder in [dock.model for dock in open_docks(self.viewer, ObjectsDock)][-1:]:
            # It detects clusters too; of a segmentation only the cells and the polarity apply.
            names = model.values.keys() & finder.values.keys() - {"method", *SourceSettings.specs()}
            if finder.kind is not DetectSettings:
                names &= {*CELL_SETTINGS, "cells_from", "polarity"}
            values = {name: finder.values[name] for name in names}
            values["cells_from"] = finder.scope.files.get("cells", values["cells_from"])
            model.update(**values)

    def _show_features(self) -> None:
        self.features.set(self.model.values["features"])
        self._feature_row.setVisible(self.model.values["method"] == "published")

    def _export(self, what: str) -> None:
        model = self.model
        if model.shown is None or model.query is None:
            raise InputError("There is nothing to export yet; rank some cells first.")
        available = writers(model.shown, model.query, model.ratings, model.match)
        if what not in available:
            raise InputError("This needs people's ratings; load them in the Ratings tab.")
        kinds = TABLES if EXPORTS[what].endswith(".csv") else FIGURES
        save_as(model, what.lower(), EXPORTS[what], kinds, available[what])

    def _load(self, path: Path) -> None:
        self.model.update(**load_settings(path, SimilaritySettings).as_dict())
