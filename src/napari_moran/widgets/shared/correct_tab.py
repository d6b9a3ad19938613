"""The Correct tab."""

from functools import partial

from qtpy.QtWidgets import QPushButton

from napari_moran.backend.edits.correct import edit_counts
from napari_moran.io.edits import load_edits
from napari_moran.widgets.model.correction_marks import COLOURS
from napari_moran.widgets.model.corrector import KEYS, Corrector
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.shared.actions import ask_to_open, button, menu_button
from napari_moran.widgets.shared.style import MUTED, legend, legend_text, row, text_label
from napari_moran.widgets.shared.tabs import Tab
from napari_moran.widgets.shared.unsaved import KINDS, guard_corrections, save_corrections

_HINTS = {
    "": "Choose a tool, then click or draw on the image. Corrections stay when a slider moves.",
    "delete": "Click an object to delete it.",
    "add": "Click an object that was missed; its outline is drawn for you.",
    "split": "Draw a line across an object. Hold Space to move the image.",
    "merge": "Draw a line over the objects, or click one and then the other.",
    "draw": "Paint from inside an object to extend it, or elsewhere for a new one. [ and ] size "
    "the brush.",
    "erase": "Paint over what does not belong to an object. [ and ] size the brush.",
}
_CHOSEN = "QPushButton:checked { background: #2f6fd0; color: white; }"


class CorrectTab(Tab[FinderModel]):
    """The tools, undo and redo, and what has been corrected."""

    title = "Correct"

    def __init__(self, model: FinderModel) -> None:
        super().__init__(model)
        self.corrector = corrector = Corrector(model)
        self._tools: dict[str, QPushButton] = {}
        for tool, key in KEYS.items():
            made = button(model, tool.title(), _HINTS[tool], partial(self._toggle, tool))
            made.setText(f"{tool.title()} ({key})")
            made.setObjectName(f"{tool}_tool")
            made.setCheckable(True)
            made.setStyleSheet(_CHOSEN)
            self._tools[tool] = made
        self._steps = {
            by: button(model, text, help, partial(corrector.step, by))
            for by, text, help in [(-1, "Undo", "Ctrl+Z"), (1, "Redo", "Ctrl+Shift+Z")]
        }
        entries = {"Save…": self._save, "Load…": self._load, "Clear": lambda: corrector.become(())}
        files = menu_button(model, "Corrections", "Keep them for another day.", entries)
        self._hint, self._counts, self._state = text_label(), legend({}), text_label(colour=MUTED)
        tools = [*self._tools.values()]
        self.add(row(*tools[:3]), row(*tools[3:]), row(*self._steps.values(), files))
        self.add(self._hint, self._counts, self._state)
        self.rows.addStretch()
        corrector.changed.connect(self._show)
        model.covered.connect(self._cover)
        model.subscriptions.on_close(corrector.changed.disconnect)
        guard_corrections(model.viewer)
        self._show()

    def draw(self) -> None:
        self.corrector.use(True)
        self._show()

    def leave(self) -> None:
        self.corrector.use(False)
        self._show()

    def _cover(self, covered: bool) -> None:
        if covered:
            self.corrector.choose("")

    def _toggle(self, tool: str) -> None:
        self.corrector.choose("" if tool == self.corrector.tool else tool)

    def _save(self) -> None:
        corrections = self.corrector.corrections
        if path := save_corrections(
            self.model, self.corrector.request.source.corrected_layer, corrections
        ):
            self.model.mention(f"Saved {path.name}.")
        self._show()

    def _load(self) -> None:
        corrections = self.corrector.corrections
        if path := ask_to_open(self.model, "Load corrections", KINDS):
            self.corrector.become(corrections.add_saved(load_edits(path)))

    def _show(self) -> None:
        result, tool = self.model.result, self.corrector.tool
        corrections = self.corrector.corrections if result else None
        for name, made in self._tools.items():
            made.setChecked(name == tool)
            made.setEnabled(corrections is not None)
        for by, made in self._steps.items():
            made.setEnabled(corrections is not None and corrections.can_step(by))
        self._hint.setText(_HINTS[tool])
        counts = edit_counts(result)._asdict() if corrections and corrections.edits else {}
        self._counts.setText(legend_text({f"{n:,} {k}": COLOURS[k] for k, n in counts.items()}))
        self._state.setText("Not saved yet." if corrections and corrections.unsaved else "")
