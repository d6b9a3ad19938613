"""The controls of a whole Settings class."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from napari_moran.backend.settings import Settings
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.shared.controls import Control
from napari_moran.widgets.shared.style import MUTED, Fold, Form, lay_out, text_label


class SettingsForm(QWidget):
    """A control for each setting; those that the chosen method does not read are hidden.

    Parameters
    ----------
    kind
        The Settings class.
    visible
        The settings in view, in order. The others fold away.
    sliders
        The settings that get a slider, each with its span; more can still be typed.
    skip
        Settings with no control here.
    """

    changed = Signal()

    def __init__(
        self,
        kind: type[Settings],
        visible: Sequence[str],
        *,
        sliders: Mapping[str, tuple[float, float]] | None = None,
        skip: Collection[str] = (),
        fold_title: str = "More settings",
    ) -> None:
        super().__init__()
        self._kind = kind
        self._base: dict[str, Any] = {}
        self._shown: dict[str, bool] = {}
        self._notes: dict[str, QLabel] = {}
        self._forms: dict[str, Form] = {}
        self.controls: dict[str, Control] = {}
        main, self.more = Form(), Form()
        specs = {n: s for n, s in kind.specs().items() if s.kind in (bool, int, float, str)}
        for name in [*visible, *(name for name in specs if name not in (*visible, *skip))]:
            form = self._forms[name] = main if name in visible else self.more
            control = self.controls[name] = Control(specs[name], (sliders or {}).get(name))
            control.changed.connect(self._edited)
            form.add(specs[name].label, control, specs[name].help)
            self._notes[name] = text_label(colour=MUTED)
            form.add_note(self._notes[name])
        lay_out(layout := QVBoxLayout(self), main)
        if len(self.controls) > len(visible):
            layout.addWidget(Fold(fold_title, self.more))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._show_rows()

    @property
    def settings(self) -> Any:
        """The settings now shown; a skipped one is as last applied, or its default."""
        return self._kind(**self._base | self._values)

    @property
    def dragged(self) -> bool:
        """Whether the mouse holds one of the sliders."""
        return any(control.dragged for control in self.controls.values())

    def apply(self, settings: Settings) -> None:
        """Show these settings, and emit `changed` once."""
        self._base = settings.as_dict()
        for name, control in self.controls.items():
            control.set(self._base[name])
        self._edited()

    def bind(self, model: LiveModel[Any]) -> None:
        """Make the controls a view on the model's settings."""

        def show() -> None:
            for name, value in self._values.items():
                if value != model.values[name]:
                    self.controls[name].set(model.values[name])
            self._show_rows()

        others = model.dragged
        model.dragged = lambda: self.dragged or others()
        show()
        model.updated.connect(show)
        self.changed.connect(model.guarded(lambda: model.update(**self._values)))

    def show_chosen(self, used: Settings) -> None:
        """Show what a run chose for the settings that are left automatic."""
        for name, control in self.controls.items():
            chosen = getattr(used, name)
            if control.value is None and chosen is not None and used.specs()[name].automatic:
                control.display(chosen)

    def set_note(self, name: str, text: str) -> None:
        """Put a line of explanation below a control."""
        self._notes[name].setText(text)
        self._show_rows()

    def show_setting(self, name: str, visible: bool) -> None:
        """Hide a control that does not apply, or show it again."""
        self._shown[name] = visible
        self._show_rows()

    @property
    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _edited(self) -> None:
        self._show_rows()
        self.changed.emit()

    def _show_rows(self) -> None:
        method = self.controls["method"].value if "method" in self.controls else None
        for name, control in self.controls.items():
            applies = method is None or self._kind.specs()[name].method in (None, method)
            shown = applies and self._shown.get(name, True)
            self._forms[name].show_row(control, shown)
            self._forms[name].show_row(self._notes[name], shown and bool(self._notes[name].text()))
