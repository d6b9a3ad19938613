"""The controls that say which pixels are analysed, and how large they are."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from napari.layers import Layer, Shapes
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.channels import STAINS, channels
from napari_moran.io.figures.charts import BLUE
from napari_moran.widgets.model.fields import channel_layers, field_image, field_of, file_of
from napari_moran.widgets.model.images import (
    axes_of,
    full_resolution,
    image_of,
    likely_colour,
    looks_dark,
)
from napari_moran.widgets.model.layers import is_image, new_layer, origin_of
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.model.regions import is_region, region_reader
from napari_moran.widgets.model.scope import stain_of
from napari_moran.widgets.model.selection import bring_into_view
from napari_moran.widgets.model.source import ASK_AXES, Picked, Source
from napari_moran.widgets.shared.actions import button
from napari_moran.widgets.shared.choice import Choice, LayerChoice
from napari_moran.widgets.shared.pixel_size import PixelSize
from napari_moran.widgets.shared.source_options import (
    axis_readings,
    channel_words,
    file_axes,
    layer_axes,
    stack_modes,
)
from napari_moran.widgets.shared.style import Fold, Form, lay_out, row

_LASSO = "add_polygon_lasso"


class SourcePicker(QWidget):
    """Image, channel, axes and stack mode; `details` holds the region and the pixel size.

    A row is shown only when the image leaves a choice.
    """

    changed = Signal()

    def __init__(
        self,
        model: LiveModel[Any],
        label: str = "Image",
        *,
        modes: Callable[[Image], dict[str, str]] = stack_modes,
    ) -> None:
        super().__init__()
        self._modes = modes
        self._model = model
        self._source: Source | None = None
        self._described: tuple[Any, ...] = ()
        self._guessed: str | None = None
        self._dark = self._grey = False
        # The axes and pixel sizes that the user gave, for when a layer is chosen again.
        self._answers: WeakKeyDictionary[Layer, tuple[Any, Any]] = WeakKeyDictionary()
        self._channels: dict[str, Layer] = {}
        self._arrived: list[Layer] = []
        self._stain = ""
        self.images = LayerChoice(model, "image", is_image)
        self.regions = LayerChoice(model, "region", self._is_region, none="Whole image")
        self._channel, self._axes, self._stack = map(Choice, ("channel", "axes", "stack"))
        specs = SourceSettings.specs()
        self._form = Form()
        self._form.add(label, self.images, "The layer to analyse.")
        self._form.add("Channel", self._channel, "The colour or, in bright field, the stain.")
        self._form.add("Planes are", self._axes, "What lies along the image's further axes.")
        self._form.add("Analyse", self._stack, specs["stack"].help)
        form = Form()
        draw = button(
            model, "Draw", "Outline the region freehand, in a new layer.", self.draw_region
        )
        draw.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        form.add("Region", row(self.regions, draw), "Analyse only inside a Shapes or Labels layer.")
        self.pixel_size = PixelSize(form)
        self.details = Fold("", form)
        self.details.setObjectName("details")
        lay_out(QVBoxLayout(self), self._form)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

        # Layers come and go in bursts, so wait for the last.
        self.images.changed.connect(self._stale)
        self.images.activated.connect(lambda _: bring_into_view(model.viewer, self.layer))
        self.regions.changed.connect(self._stale)
        self._axes.currentIndexChanged.connect(self._stale)
        self._channel.currentIndexChanged.connect(self._edited)
        self._channel.activated.connect(self._channel_confirmed)
        self._stack.currentIndexChanged.connect(self._edited)
        self.pixel_size.changed.connect(self._edited)
        model.subscriptions.listen(model.viewer.layers.events.inserted, self._inserted)
        for event in (model.viewer.layers.events.inserted, model.viewer.layers.events.removed):
            model.subscriptions.listen(event, self._channels_changed)
        self._stale()

    def add(self, label: str, field: QWidget, help: str) -> None:
        """Add a row of the dock's own."""
        self._form.add(label, field, help)

    @property
    def layer(self) -> Any:
        """The chosen Image layer, or None."""
        return self.images.layer

    @property
    def source(self) -> Source | None:
        """The image with its region; the same object until either changes."""
        if self._source is None and self.layer is not None:
            self._describe()
            self._channels = channel_layers(self.layer, self._model.viewer.layers)
            region = self.regions.layer
            read = None if region is None else region_reader(region, self.layer)
            image = field_image(self.layer, self._channels, self._layer_axes)
            self._source = Source(self.layer, image, read, file=file_of(self.layer), region=region)
        return self._source

    @property
    def picked(self) -> Picked:
        """All that the controls say."""
        if (source := self.source) is None:
            return Picked()
        channel, region = self._channel.value, self.regions.layer
        named = self._axes.value not in (None, axes_of(self.layer))
        values = self.pixel_size.values | {
            "channel": channel or None,
            "stack": self._stack.value or "auto",
            "axes": file_axes(self.layer, source.axes) if named else None,
        }
        questions = [ASK_AXES] if self._needs_axes else []
        if self._guessed is not None and channel == self._guessed:
            questions.append(f"Check Channel: {channel_words(self._guessed)} is a guess.")
        drawing = isinstance(region, Shapes) and not region.nshapes and region.mode == _LASSO
        return Picked(source, values, tuple(questions), drawing, channel in STAINS or self._dark)

    def apply(self, settings: SourceSettings) -> None:
        """Take over what fits the open image, from a file's settings or another dock's."""
        if self.layer is None:
            return
        self._choose_sibling(settings.channel)
        self._describe()
        self._axes.choose(layer_axes(self.layer, settings.axes))
        self._describe()
        with signals_blocked(self):
            self._channel.choose(settings.channel)
            self._stack.choose(settings.stack)
            self.pixel_size.apply(settings)
        if settings.stack == "plane" and self.source is not None:
            self.source.go_to(self._model.viewer, {"Z": settings.z, "T": settings.t})
        self._edited()

    def draw_region(self) -> None:
        """Add a Shapes layer over the image as the region, with the lasso in hand."""
        if self.layer is None:
            raise InputError("Open an image to draw on.")
        place = Placement.on(self.layer, "YX", axes=self._layer_axes)
        width = max(place.sizes["Y"], place.sizes["X"]) / 300
        style = {"face_color": "transparent", "edge_color": BLUE, "edge_width": width}
        region = new_layer(Shapes, None, place, **style)
        region.name = "region"
        self._model.viewer.layers.append(region)
        region.mode = _LASSO
        self.regions.choose(region)

    @property
    def _needs_axes(self) -> bool:
        return self._axes.count() > 0 and self._axes.value is None

    @property
    def _layer_axes(self) -> str:
        stated = axes_of(self.layer)
        return str(self._axes.value or next(iter(axis_readings(self.layer)), stated))

    def _is_region(self, layer: Layer) -> bool:
        origin = origin_of(layer)
        return is_region(layer) and (origin is None or origin.model is not self._model)

    def _choose_sibling(self, channel: str | None) -> None:
        """The reader makes a layer of each channel, so a channel is another layer."""
        for layer in filter(is_image, self._model.viewer.layers):
            if field_of(layer) == field_of(self.layer) and layer.metadata.get("channel") == channel:
                self.images.choose(layer)

    def _inserted(self, event: Any) -> None:
        if is_image(event.value) and self.isVisible() and not self.visibleRegion().isEmpty():
            if not self._arrived and self.layer not in (None, event.value):
                self._stain = stain_of(self.layer)
            self._arrived.append(event.value)
            self._model.soon(self._take_new_image)

    def _channels_changed(self, event: Any) -> None:
        source, layers = self._source, self._model.viewer.layers
        if (
            source
            and is_image(event.value)
            and channel_layers(source.layer, layers) != self._channels
        ):
            self._stale()

    def _take_new_image(self) -> None:
        """A user who opens an image with this dock in front wants it analysed."""
        arrived, self._arrived = self._arrived, []
        # Of the next field, the user wants the stain that they were looking at.
        arrived.sort(key=lambda layer: stain_of(layer) != self._stain)
        if arrived and arrived[0] is not self.layer and arrived[0] in self._model.viewer.layers:
            self.regions.choose(None)
            self.images.choose(arrived[0])
        if self.layer in arrived:
            bring_into_view(self._model.viewer, self.layer)
        selection = self._model.viewer.layers.selection
        if self.layer in arrived and selection.active is not None and not selection.active.visible:
            selection.active = self.layer  # not a sample's hidden truth, which came last

    def _channel_confirmed(self) -> None:
        if self._guessed is not None:
            self._guessed = None
            self._edited()

    def _stale(self) -> None:
        self._source = None
        self._model.interrupt()
        self._model.soon(self._renew)

    def _renew(self) -> None:
        follow = self._model.subscriptions.follow
        follow((self, "image"), self.layer, self._stale)
        for at, other in enumerate(self._channels.values() if self.source else ()):
            follow((self, at), None if other is self.layer else other, self._stale)
        follow((self, "region"), self.regions.layer, self._stale)
        self._describe()
        self._edited()

    def _edited(self) -> None:
        if self.layer is not None and self._described[:1] == (id(self.layer),):
            self._answers[self.layer] = self._axes.value, self.pixel_size.values
        region = "No region" if self.regions.layer is None else "In a region"
        self.details.setText(f"{region} · {self.pixel_size.summary}".replace("&", "&&"))
        self.changed.emit()

    def _describe(self) -> None:
        """Offer the choices that this layer leaves."""
        layer = self.layer
        if layer is None:
            self._described = ()
            for choice in (self._axes, self._channel, self._stack):
                choice.offer({})
                self._form.show_row(choice, False)
            self.pixel_size.describe(None, same_file=False)
            return
        identity = (id(layer), full_resolution(layer).shape, file_of(layer))
        new, before, self._described = identity != self._described, self._described, identity
        same_file = not new or (file_of(layer) is not None and before[2:] == (file_of(layer),))
        stated, readings = axes_of(layer), axis_readings(layer)
        answered, typed = self._answers.get(layer, (stated, None))
        if new:
            options: dict[Any, str] = {} if stated in readings else {None: "Choose…"}
            earlier = self._axes.value if same_file else answered
            self._axes.offer(options | readings if readings else {}, earlier, stated, None)
        image = image_of(layer, self._layer_axes)
        names = [channel.name for channel in channels(image)]
        if new:
            guess = likely_colour(layer) if layer.rgb else None
            self._guessed = guess if guess in names else None
            self._dark, self._grey = looks_dark(layer), layer.rgb and layer.ndim == 2 and not guess
        wanted = [self._guessed] if new and self._guessed else []
        self._channel.offer({name: channel_words(name) for name in names}, *wanted)
        self._stack.offer({} if self._needs_axes else self._modes(image))
        for choice in (self._axes, self._channel, self._stack):
            self._form.show_row(choice, choice.count() > 1)
        if self._grey:
            self._form.show_row(self._channel, False)
        self.pixel_size.describe(image, same_file=same_file, earlier=typed)
