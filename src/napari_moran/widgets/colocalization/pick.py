"""What the user has chosen as one channel, and which layers to propose."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from napari.layers import Layer

from napari_moran.backend.finders import Finder
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.source.channels import channels
from napari_moran.widgets.model.images import image_of, likely_colour
from napari_moran.widgets.model.layers import is_image, origin_of, result_in


@dataclass(frozen=True)
class Pick:
    """An image with how to analyse it, or labels or points with the image under them."""

    layer: Layer | None = None
    finder: Finder = field(default_factory=SegmentSettings)
    intensity: Layer | None = None

    @property
    def is_raw(self) -> bool:
        """Whether the layer is an image, whose objects have yet to be found."""
        return self.layer is not None and is_image(self.layer)

    @property
    def channels(self) -> list[str]:
        """The colours, stains or channels that the layer offers."""
        raw = self.layer if self.is_raw else None
        return [each.name for each in channels(image_of(raw))] if raw else []

    @property
    def image(self) -> Layer | None:
        """The layer with the channel's pixels, if there is one."""
        return self.layer if self.is_raw else self.intensity

    @property
    def settings(self) -> Finder | None:
        """How the objects are, or were, found; None for labels and points from elsewhere."""
        result = result_in(self.layer)
        return self.finder if self.is_raw else result.settings if result else None

    def of_layer(self, layer: Layer | None, taken: str | None) -> "Pick":
        """Return the same analysis of another layer, in a channel of it that is not `taken`."""
        origin = origin_of(layer) if layer and result_in(layer) else None
        pick = Pick(layer, self.finder, getattr(origin and origin.model, "layer", None))
        likely = likely_colour(layer) if layer and pick.is_raw and layer.rgb else None
        free = [name for name in (likely, *pick.channels) if name and name != taken]
        return replace(pick, finder=self.finder.replace(channel=next(iter(free), taken)))


def proposed(layers: Sequence[Layer]) -> list[Layer]:
    """Return the last two channels' results, or else images, or else labels or points."""
    images = list(filter(is_image, layers))
    marks = [layer for layer in layers if layer not in images and origin_of(layer) is None]
    # Two results of one channel would only be found to sit on each other.
    results = {
        (layer.metadata.get("image", layer.name), result.channel): layer
        for layer in layers
        if (result := result_in(layer))
    }
    kinds = [list(results.values()), images, marks]
    # A lone image may hold both channels as its colours.
    return next((kind[-2:] for kind in kinds if len(kind) > 1), (images or [*layers])[:1] * 2)
