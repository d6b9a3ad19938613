"""The tab that gathers several observers, and sets the result beside each of them."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem
from superqt.utils import signals_blocked

from napari_moran.widgets.comparison.charts import score_text
from napari_moran.widgets.comparison.model import ComparisonModel
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.style import Fold, text_label, tooltip
from napari_moran.widgets.shared.table import Table
from napari_moran.widgets.shared.tabs import Tab

_HINT = (
    "To see whether the result is as good as a person, tick other observers' layers of this "
    "image, or choose all their files under Open."
)
_TABLE_HELP = "Each person, and the result, scored against the majority of the other observers."


class ObserversTab(Tab[ComparisonModel]):
    """The chosen annotation is the first observer, and each ticked layer is another."""

    title = "Observers"

    def __init__(self, model: ComparisonModel) -> None:
        super().__init__(model)
        self.verdict, self.table, self.list = text_label(_HINT), Table(), QListWidget()
        self.list.setObjectName("observers")
        self.list.setFixedHeight(110)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemChanged.connect(self._edited)
        self.table.setToolTip(tooltip(_TABLE_HELP))
        help = "Make each of these an observer."
        everyone = button(model, "Tick all", help, lambda: model.tick(model.offered))
        self._others = Fold("Other observers", self.list, everyone)
        self._others.expand(animate=False)
        self.add(self.verdict, self.table, self._others)
        self.rows.setStretchFactor(self.table, 100)
        self.rows.addStretch(1)
        for event in ("inserted", "removed", "renamed"):
            model.subscriptions.listen(getattr(model.viewer.layers.events, event), self.redraw)
        model.rechosen.connect(self.redraw)
        model.detailed.connect(self.redraw)

    def draw(self) -> None:
        agreement, self._offered = self.model.agreement, self.model.offered
        self.table.setVisible(agreement is not None)
        self.verdict.setText(_HINT if agreement is None else agreement.verdict)
        if agreement is not None:
            score, table = agreement.score, agreement.table
            shown = table[[score, f"result_{score}"]].map(score_text, digits=2)
            shown.columns = ["person", "result"]
            self.table.show_table(shown.join(table["observer"]))
        ticked = self.model.observers
        with signals_blocked(self.list):
            self.list.clear()
            for layer in self._offered:
                state = Qt.CheckState.Checked if layer in ticked else Qt.CheckState.Unchecked
                QListWidgetItem(layer.name, self.list).setCheckState(state)
        self._others.setVisible(bool(self._offered))

    leave = draw

    def _edited(self, item: QListWidgetItem) -> None:
        self.model.tick(set(self.model.observers[1:]) ^ {self._offered[self.list.row(item)]})
