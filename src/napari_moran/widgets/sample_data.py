"""The entries of napari's File > Open Sample menu."""

from napari_moran.backend.image import Image
from napari_moran.samples.discs import discs as make_discs
from napari_moran.samples.foci import foci as make_foci
from napari_moran.samples.movie import moving_clusters as make_moving_clusters
from napari_moran.samples.nuclei import nuclei as make_nuclei
from napari_moran.samples.puncta import puncta as make_puncta
from napari_moran.samples.sample import Sample
from napari_moran.samples.synapses import synapses as make_synapses
from napari_moran.samples.tirf import tirf_cell as make_tirf_cell
from napari_moran.samples.tirf import tirf_movie as make_tirf_movie
from napari_moran.widgets.reader import LayerData, image_layers


def puncta() -> list[LayerData]:
    return _with_truth(make_puncta())


def discs() -> list[LayerData]:
    return _with_truth(make_discs())


def nuclei() -> list[LayerData]:
    return _with_truth(make_nuclei())


def foci() -> list[LayerData]:
    return _with_truth(make_foci())


def tirf_cell() -> list[LayerData]:
    return _with_truth(make_tirf_cell())


def tirf_movie() -> list[LayerData]:
    return _with_truth(make_tirf_movie())


def moving_clusters() -> list[LayerData]:
    """A movie, and over it its true tracks, hidden."""
    movie = make_moving_clusters()
    layers = image_layers(movie.image)
    placed = {key: layers[0][1][key] for key in ("scale", "units", "axis_labels")}
    truth = movie.truth[["track", "t", "y", "x"]].to_numpy()
    hidden = {"name": f"truth · {movie.image.name}", "visible": False}
    return [*layers, (truth, placed | hidden, "tracks")]


def synapses() -> list[LayerData]:
    return _with_truth(make_synapses())


def stained_tissue() -> list[LayerData]:
    """Colonic glands stained with DAB and haematoxylin; scikit-image's wheel holds the file."""
    from skimage import data

    return image_layers(Image(data.immunohistochemistry(), "YXS", name="DAB-stained glands"))


def microaneurysms() -> list[LayerData]:
    """Dark spots on a retina (Budai et al. 2013); scikit-image's wheel holds the file."""
    from skimage import data

    layers = image_layers(Image(data.microaneurysms(), name="Retinal microaneurysms"))
    layers[0][1]["metadata"]["polarity"] = "dark"
    return layers


def _with_truth(sample: Sample) -> list[LayerData]:
    """Return the image's layers, and under each its true objects, hidden."""
    images = image_layers(sample.image)
    truths = list(sample.truth) if len(images) > 1 else [sample.truth]
    layers = []
    for truth, (_, options, _) in zip(truths, images, strict=True):
        placed = {
            key: tuple(options[key])[-truth.ndim :]
            for key in ("scale", "units", "axis_labels")
            if options.get(key) is not None
        }
        layers.append((truth, placed | {"name": f"truth · {options['name']}"}, "labels"))
    hidden = [(data, options | {"visible": False}, kind) for data, options, kind in layers]
    return [*images, *hidden]
