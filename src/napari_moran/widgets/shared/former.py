"""For docks that have no model of their own yet."""

from functools import partial
from typing import Any

from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.shared import actions


class Former:
    def _former_model(self, viewer: Any, later: Any) -> DockModel:
        model = DockModel(viewer, later)
        for hook in ("fail", "layer_removed", "layer_edited"):
            setattr(model, hook, getattr(self, hook))
        for name in ("button", "menu_button", "ask_to_save", "ask_to_open", "ask_for_folder"):
            setattr(self, name, partial(getattr(actions, name), model))
        return model

    def fail(self, error: Exception) -> None:
        DockModel.fail(self.model, error)

    def cancel(self) -> None:
        DockModel.cancel(self.model)

    def layer_removed(self, role: str) -> None:
        DockModel.layer_removed(self.model, role)

    def layer_edited(self, role: str) -> None:
        DockModel.layer_edited(self.model, role)

    def __getattr__(self, name: str) -> Any:
        if type(model := self.__dict__.get("model")) is not DockModel:
            raise AttributeError(name)
        return getattr(model, name)
