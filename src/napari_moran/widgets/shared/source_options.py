"""The choices that an image leaves: its axes, its channel, and how to treat a stack."""

from itertools import permutations

from napari.layers import Layer

from napari_moran.backend.image import Image
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.channels import STAINS
from napari_moran.widgets.model.images import axes_of, full_resolution

_PLANES = {"Z": "slices", "T": "frames", "C": "channels"}


def axis_readings(layer: Layer) -> dict[str, str]:
    """Return each way to name the layer's further axes, with the same in words."""
    stated, shape = axes_of(layer), full_resolution(layer).shape
    further = [at for at, axis in enumerate(stated) if axis not in "YX" and shape[at] > 1]
    taken = {axis for at, axis in enumerate(stated) if at not in further}
    if layer.metadata.get("channel"):
        taken.add("C")
    readings = {}
    for letters in permutations([axis for axis in "ZTC" if axis not in taken], len(further)):
        named = dict(zip(further, letters, strict=True))
        axes = "".join(named.get(at, axis) for at, axis in enumerate(stated))
        readings[axes] = " × ".join(f"{shape[at]} {_PLANES[named[at]]}" for at in further)
    return readings if further else {}


def file_axes(layer: Layer, named: str) -> str:
    """Return the letters given to a layer's dimensions as the command needs them for its file.

    The reader has taken the channels apart and may have put the rest in another order.
    """
    letters = list(_stated_in_file(layer))
    for place, letter in zip(_places_in_file(layer), named, strict=True):
        letters[place] = letter
    return "".join(letters)


def layer_axes(layer: Layer, in_file: str | None) -> str | None:
    """Return the reverse of `file_axes`; None if the letters do not fit this layer."""
    if in_file is None or len(in_file) != len(_stated_in_file(layer)):
        return None
    return "".join(in_file[place].upper() for place in _places_in_file(layer))


def _stated_in_file(layer: Layer) -> str:
    own = axes_of(layer) + "S" * layer.rgb
    stated = str(layer.metadata.get("file_axes", own))
    return stated if all(stated.count(axis) == own.count(axis) for axis in own) else own


def _places_in_file(layer: Layer) -> list[int]:
    stated = _stated_in_file(layer)
    places = {axis: iter([at for at, a in enumerate(stated) if a == axis]) for axis in stated}
    return [next(places[axis]) for axis in axes_of(layer)]


def stack_modes(image: Image, average_time: bool = False) -> dict[str, str]:
    """Return the values of `stack` that suit the image, with what each does in words."""
    deep, long = (image.sizes.get(axis, 1) > 1 for axis in "ZT")
    if not deep and not long:
        return {}
    modes = dict(SourceSettings.specs()["stack"].choices)
    usual = "true 3-D" if deep else "mean if still" if average_time else "every plane"
    modes["auto"] = f"Auto: {usual}"
    if not deep:
        del modes["3d"]
    return modes


def channel_words(name: str) -> str:
    """Return a channel's name as it is offered."""
    if name in STAINS:
        return "DAB (brown)" if name == "dab" else "haematoxylin (blue)"
    return f"channel {name}" if name.isdecimal() else name
