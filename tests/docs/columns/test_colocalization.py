import re

import napari_moran as nm
from napari_moran.samples.synapses import synapses


def general(tables):
    return [[re.sub("receptors|terminals", "CHANNEL", name) for name in each] for each in tables]


def test_colocalization(found, volume, check, listed, automatic):
    sample, nuclei = synapses(size=128), found["volume"]
    image = sample.image
    uncalibrated = nm.Image(image.data, "CYX", channel_names=image.channel_names)
    sources = image, nuclei, uncalibrated, nm.Image(volume.image.data, "ZYX")
    results = [nm.colocalize(each, each, draws=19) for each in sources]
    check("Associated objects", general(each.table for each in results), listed["Objects"])
    check("Pairs", general(each.overlaps for each in results))
    check("Effects", [each.first.effects for each in results])
    check("Share by distance", [each.first.curve for each in results])
    effects = {
        f"{measure}_{name}"
        for each in results
        for measure in each.first.effects.index
        for name in listed["Effects"]
    }
    used = {*automatic, "sensitivity"}
    by_side = {f"{side}_{name}" for side in ("first", "second") for name in effects | used}
    check("Colocalization of an image", general(each.summary() for each in results), by_side)
