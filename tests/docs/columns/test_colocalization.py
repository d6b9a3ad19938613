import napari_moran as nm
from napari_moran.samples.synapses import synapses


def test_colocalization(found, volume, check, listed):
    image, nuclei = synapses(size=128).image, found["volume"]
    uncalibrated = nm.Image(image.data, image.axes), nm.Image(volume.image.data, "ZYX")
    results = [nm.colocalize(each, each, draws=19) for each in (image, nuclei, *uncalibrated)]
    check("Associated objects", [each.table for each in results], listed["Objects"])
    check("Pairs", [each.overlaps for each in results])
    check("Groups", [each.first.effects for each in results])
    check("Share by distance", [each.first.curve for each in results])
    effects = {
        f"{measure}_{name}"
        for each in results
        for measure in each.first.effects.index
        for name in listed["Groups"]
    }
    by_side = {f"{side}_{name}" for side in ("first", "second") for name in effects}
    check("Colocalization of an image", [each.summary() for each in results], by_side)
