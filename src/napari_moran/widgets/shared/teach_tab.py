"""The Teach tab."""

from functools import partial

from napari.layers import Labels, Layer, Points, Shapes
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence, QShortcut

from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.layers import origin_of
from napari_moran.widgets.model.regions import is_region
from napari_moran.widgets.model.teaching import KEYS, Lesson
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.choice import LayerChoice
from napari_moran.widgets.shared.close_ups import ACCEPTED, ASKED, REJECTED, CloseUps
from napari_moran.widgets.shared.style import MUTED, Fold, Form, legend, row, text_label
from napari_moran.widgets.shared.tabs import Tab

_HELP = {
    "yes": "The thing in the ring is an object.",
    "no": "The thing in the ring is clutter.",
    "skip": "It cannot be judged.",
    "undo": "Take back the last answer or click.",
}
_CLICKS = "You can also click on the image: an object to say no, a missed one to say yes."
_SIZING = "Click the middle of one typical object, or draw round it."


class TeachTab(Tab[FinderModel]):
    """One question at a time, with no word of which image it is from."""

    title = "Teach"

    def build(self) -> None:
        model = self.model
        self.lesson = lesson = Lesson(model)
        self.close_ups, self.progress, self._hint = (
            CloseUps(),
            text_label(),
            text_label(colour=MUTED),
        )
        self._buttons = {}
        for action, key in KEYS.items():
            made = button(model, action.title(), _HELP[action], partial(lesson.act, action))
            made.setText(f"{action.title()} ({key})")
            self._buttons[action] = made
            shortcut = QShortcut(QKeySequence(key), self)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.activated.connect(made.click)
        self._size = button(
            model, "Set the size", _SIZING, lambda: lesson.set_sizing(not lesson.sizing)
        )
        self._size.setCheckable(True)
        self._forget = button(
            model, "Forget", "Drop all answers; Undo restores them.", lesson.forget
        )

        self.marks = LayerChoice(model, "marks", _holds_marks, none="Choose…")
        self.part = LayerChoice(model, "annotated_part", _bounds_a_part, none="Whole image")
        annotation = Form()
        annotation.add("Marks", self.marks, "Points, Labels or Shapes on the open image.")
        annotation.add("Annotated in", self.part, "The part in which every object was marked.")
        learn = button(
            model, "Learn from the marks", "Let them answer up to 200 questions.", self._learn
        )
        key = legend({"left out": REJECTED, "Is this an object?": ASKED, "counted": ACCEPTED})
        key.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.add(key, self.close_ups, row(*self._buttons.values()), self.progress)
        self.add(
            row(self._size, self._forget), self._hint, Fold("From an annotation", annotation, learn)
        )
        self.rows.addStretch()
        lesson.changed.connect(self._show)
        model.covered.connect(lambda covered: lesson.use(self.in_front and not covered))
        model.subscriptions.on_close(lesson.changed.disconnect)

    def applies(self) -> bool:
        return self.model.values.get("method") not in (None, "published")

    def draw(self) -> None:
        if not self.lesson.in_use:
            self._buttons["skip"].setFocus()
        self.lesson.use(True)

    def leave(self) -> None:
        self.lesson.use(False)

    def _learn(self) -> None:
        self.lesson.learn_from(self.marks.layer, self.part.layer)

    def _show(self) -> None:
        teacher, question = self.lesson.teacher, self.lesson.question
        if teacher is None or question is None:
            self.close_ups.show_pixels(None, (), ())
        else:
            accepted, rejected = (
                [*map(teacher.close_up, teacher.examples(accepted=side))] for side in (True, False)
            )
            self.close_ups.show_pixels(teacher.close_up(question), accepted, rejected)
        text = "Gathering the candidates…" if teacher is None else teacher.describe()
        self.progress.setText(text + " Nothing is left to ask." * bool(teacher and not question))
        self._forget.setEnabled(bool(teacher and teacher.answers))
        self._size.setChecked(self.lesson.sizing)
        self._hint.setText(_SIZING if self.lesson.sizing else _CLICKS)


def _holds_marks(layer: Layer) -> bool:
    return isinstance(layer, Points | Labels | Shapes) and origin_of(layer) is None


def _bounds_a_part(layer: Layer) -> bool:
    return is_region(layer) and origin_of(layer) is None
