"""A dock's result layers, and what other docks can learn from them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Shapes

from napari_moran.backend.image import Array
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.settings import Settings
from napari_moran.widgets.model.base import DockModel
from napari_moran.widgets.model.napari_private import add_quietly
from napari_moran.widgets.model.placement import Placement

# More points than this cannot follow a slider.
MOST_LIVE_POINTS = 2000
# napari meshes this many corners in some 30 ms, and a polygon costs as much as 40 more.
_CORNERS_A_TURN, _CORNERS_PER_POLYGON = 8000, 40


@dataclass(frozen=True)
class Origin:
    """What a result layer shows. `model` is None once the layer no longer follows it."""

    result: Any
    place: Placement
    role: str
    model: DockModel | None


def origin_of(layer: Layer) -> Origin | None:
    """Return what is behind a result layer; None for any other, or once it is edited."""
    return getattr(layer, "moran_origin", None)


def is_image(layer: Layer) -> bool:
    """Tell whether a layer is an image to analyse, and not one of a dock's results."""
    return isinstance(layer, Image) and origin_of(layer) is None


def result_in(layer: Layer | None) -> Objects[Any] | None:
    """Return the objects whose labels a layer shows, unless it has been edited."""
    origin = None if layer is None else origin_of(layer)
    shows = origin is not None and origin.role == "labels" and isinstance(origin.result, Objects)
    return origin.result if origin and shows else None


def own_labels(labels: Array) -> Array:
    """Return a copy that a layer may own: painting must not reach the result.

    napari draws uint16 several times faster than int32.
    """
    top = labels.max(initial=0)
    return labels.astype(np.uint16 if top < 60_000 else np.int32 if top < 2**31 else np.int64)


@dataclass(eq=False)
class _Live:
    layer: Layer
    # The name that we asked for, and the one that napari gave, which may be numbered.
    asked: str
    name: str
    place: Placement
    # Hidden by us, because it shows an earlier result.
    outdated: bool = False
    # Hidden by us, because another dock is in front.
    covered: bool = False


class ResultLayers:
    """One layer a role, updated in place until the user edits it; then it is theirs."""

    def __init__(self, model: DockModel) -> None:
        self._model, self._viewer = model, model.viewer
        self._live: dict[str, _Live] = {}
        self._writing = self._covered = False
        self.last_edited: Any = None
        # The roles whose brush strokes are corrections, and so do not hand the layer over.
        self.painted: set[str] = set()
        model.covered.connect(self._cover)
        model.subscriptions.listen(self._viewer.layers.events.removed, self._removed)
        model.subscriptions.on_close(self.release)

    def __iter__(self) -> Iterator[Layer]:
        return iter([live.layer for live in self._live.values()])

    def get(self, role: str) -> Any:
        """Return the role's layer, or None."""
        return self._live[role].layer if role in self._live else None

    def result_of(self, role: str) -> Any:
        """Return the result that the role's layer shows."""
        return self._live[role].layer.moran_origin.result

    def outdate(self, *, but: Collection[str] = ()) -> None:
        """Hide the other roles' layers until they are next shown."""
        for role in self._live.keys() - set(but):
            self.hide(role)

    def hide(self, role: str) -> None:
        """Hide a role's layer until it is next shown; to remove it takes napari 200 ms."""
        live = self._live.get(role)
        if live is not None and (live.layer.visible or live.covered):
            live.layer.visible, live.outdated, live.covered = False, True, False

    def unhide(self, role: str, result: Any) -> None:
        """Undo `hide`, if the role's layer still shows this result."""
        if role in self._live and self.result_of(role) is result:
            self._reveal(self._live[role])

    def show(
        self,
        role: str,
        kind: type[Layer],
        data: Any,
        *,
        name: str,
        place: Placement,
        result: Any = None,
        settings: Settings | None = None,
        style: Mapping[str, Any] | None = None,
        unfinished: bool = False,
        **attributes: Any,
    ) -> Any:
        """Make or update the role's layer, which takes `data` as its own, and return it.

        `style` is set on a new layer only, so that the user's changes stay. `attributes`,
        such as features, are set every time. An outdated layer stays hidden if `unfinished`.
        """
        layer = self.get(role)
        if type(layer) is not kind or layer.ndim != len(place.axes):
            layer = new_layer(kind, data, place, **dict(style or {}), **attributes)
            layer.name = name
            self.remove(role)
            self._live[role] = _Live(layer, name, name, place)
            self._describe(role, name, place, result, settings)
            self._cover(self._covered)
            self._add(role)
            return layer
        with self._own_change():
            self._describe(role, name, place, result, settings)
            layer.data = data
            if isinstance(layer, Points) and not layer.visible:
                layer.set_view_slice()  # hidden, it would go on drawing points that are gone
            for attribute, value in attributes.items():
                setattr(layer, attribute, value)
        _lock_if_repeated(layer)
        if not unfinished:
            self._reveal(self._live[role])
        return layer

    def show_points(self, role: str, points: Array, **options: Any) -> Iterator[None]:
        """Fill the role's Points layer, in short steps if there are many; see `show`."""
        if len(points) <= MOST_LIVE_POINTS:
            self.show(role, Points, points, **options)
            return
        looks = options.keys() & {"name", "place", "style"}
        bare: dict[str, Any] = {key: options[key] for key in looks}
        if type(self.get(role)) is not Points:
            self.show(role, Points, points[:0], **bare)
        self.hide(role)
        live = self._live[role]
        # napari spends 50 ms on each 50,000 points that a layer grows by, and more to show them.
        for given in (bare, options | {"result": None}):
            yield
            if self._live.get(role) is not live:
                return
            self.show(role, Points, points, unfinished=True, **given)
        yield
        if self._live.get(role) is live:
            live.layer.moran_origin = replace(live.layer.moran_origin, result=options.get("result"))
            self._reveal(live)

    def show_polygons(
        self,
        role: str,
        rings: Sequence[Array],
        features: Mapping[str, Array],
        width: float,
        **options: Any,
    ) -> Iterator[None]:
        """Fill the role's Shapes layer in short steps, hidden until the last; see `show`."""
        result = options.pop("result", None)
        yield
        layer = self.show(role, Shapes, [], unfinished=True, **options)
        live = self._live[role]
        self.hide(role)
        turns = np.cumsum([len(ring) + _CORNERS_PER_POLYGON for ring in rings]) // _CORNERS_A_TURN
        for _, batch in groupby(zip(turns, rings, strict=True), key=lambda pair: pair[0]):
            yield
            if self._live.get(role) is not live:
                return
            with self._own_change():
                layer.add([ring for _, ring in batch], shape_type="polygon", edge_width=width)
        layer.features = features
        layer.moran_origin = replace(layer.moran_origin, result=result)
        self._reveal(live)

    def remove(self, *roles: str) -> None:
        """Take these roles' layers out of the viewer; with no role, all of them."""
        for role in roles or list(self._live):
            if (layer := self.get(role)) is not None:
                self._release(role)
                self._viewer.layers.remove(layer)

    def release(self) -> None:
        """Leave the layers as they are, to the user."""
        for role in list(self._live):
            self._release(role)

    def raise_above(self, source: Layer) -> None:
        """Move the layers to the top if `source` hides any of them."""
        layers = self._viewer.layers
        indices = sorted(layers.index(layer) for layer in self)
        if indices and source in layers and indices[0] < layers.index(source):
            layers.move_multiple(indices, len(layers))

    def keep(self, *roles: str, note: str = "kept") -> list[Layer]:
        """Add a hidden copy of these roles' layers, or of all, that no run will change."""
        copies = []
        for role in roles or list(self._live):
            if (layer := self.get(role)) is None:
                continue
            data, state, kind = layer.as_layer_data_tuple()
            state |= {"name": f"{note} {layer.name}", "metadata": dict(layer.metadata)}
            data = np.array(data) if isinstance(data, np.ndarray) else list(data)
            copy = Layer.create(data, state | {"visible": False}, kind)
            _freeze(copy, layer.moran_origin)
            add_quietly(self._viewer, copy)
            copies.append(copy)
        return copies

    def _reveal(self, live: _Live) -> None:
        if live.outdated:
            live.outdated, live.covered = False, self._covered
            live.layer.visible = not self._covered

    def _cover(self, covered: bool) -> None:
        """Hide the layers or give them back; one that the user shows meanwhile stays shown."""
        was, self._covered = self._covered, covered
        for live in self._live.values():
            fresh = not was or live.layer not in self._viewer.layers
            if covered and fresh and live.layer.visible:
                live.layer.visible, live.covered = False, True
            elif not covered and live.covered:
                live.layer.visible, live.covered = True, False

    def _add(self, role: str) -> None:
        live = self._live[role]
        add_quietly(self._viewer, live.layer)
        live.name = live.layer.name
        for emitter in _edit_events(live.layer):
            self._model.subscriptions.listen(emitter, partial(self._edited, role), (self, role))

    def _describe(
        self, role: str, name: str, place: Placement, result: Any, settings: Settings | None
    ) -> None:
        live = self._live[role]
        layer = live.layer
        layer.moran_origin = Origin(result, place, role, self._model)
        layer.metadata["axes"] = place.axes
        if settings is not None:
            layer.metadata.update(analysis=settings.analysis, settings=settings.as_dict())
        if layer.name == live.name and name != live.asked:
            layer.name = name
            live.asked, live.name = name, layer.name
        for attribute, value in place.transform.items():
            if not np.array_equal(value, live.place.transform[attribute]):
                setattr(layer, attribute, value)
        live.place = place

    def _edited(self, role: str, event: Any) -> None:
        correction = role in self.painted and event.type != "data"
        if not (self._writing or correction) and role in self._live:
            layer = self.last_edited = self._live[role].layer
            self._release(role)
            layer.moran_origin = None
            layer.name = f"edited {layer.name}"
            self._model.layer_edited(role)

    def _removed(self, event: Any) -> None:
        for role in [role for role, live in self._live.items() if live.layer is event.value]:
            self._release(role)
            self._model.layer_removed(role)
        # napari's buttons hold on to some removed layers, and would keep their results in memory.
        if (origin := origin_of(event.value)) is not None:
            event.value.moran_origin = replace(origin, result=None)

    def _release(self, role: str) -> None:
        layer = self._live.pop(role).layer
        self._model.subscriptions.drop((self, role))
        _freeze(layer, layer.moran_origin)

    @contextmanager
    def _own_change(self) -> Iterator[None]:
        was, self._writing = self._writing, True
        try:
            yield
        finally:
            self._writing = was


def new_layer(kind: type[Layer], data: Any, place: Placement, **style: Any) -> Any:
    """Return a layer that is in no viewer yet."""
    if kind in (Points, Shapes):
        style["ndim"] = len(place.axes)
    layer = kind(data, name=kind.__name__, **place.transform, **style)
    _lock_if_repeated(layer)
    return layer


def _lock_if_repeated(layer: Layer) -> None:
    """A projection's labels repeat one plane along the stack, and cannot be painted."""
    if isinstance(layer, Labels) and not (
        isinstance(layer.data, np.ndarray) and layer.data.flags.writeable
    ):
        layer.editable = False


def _freeze(layer: Layer, origin: Origin) -> None:
    """Let a layer that follows no dock stand for its result, until it is edited."""
    layer.moran_origin = replace(origin, model=None)
    for emitter in _edit_events(layer):
        emitter.connect(_forget)


def _edit_events(layer: Layer) -> list[Any]:
    # `paint` comes only when a stroke ends, and `labels_update` as soon as it starts.
    names = ("data", "paint", "labels_update")
    return [getattr(layer.events, name) for name in names if hasattr(layer.events, name)]


def _forget(event: Any) -> None:
    event.source.moran_origin = None
