import re

import numpy as np
from skimage.data import immunohistochemistry

import napari_moran as nm
from napari_moran.backend.source.regions import Region, Regions
from napari_moran.samples.foci import foci


def general(table):
    """Return the columns as the page names them, with CHANNEL for a channel's name."""
    names = "DAPI|foci|marker|red|green|blue|dab|haematoxylin"
    return [re.sub(f"_({names})$", "_CHANNEL", column) for column in table]


def test_objects_cells_regions_and_frames(found, volume, check, automatic, listed):
    named = Regions.of([Region("all", np.s_[:, :], np.ones((128, 128), bool))], (128, 128))
    stained = nm.Image(immunohistochemistry()[:128, :128], "YXS")
    results = [
        *found.values(),
        nm.segment(foci(size=192).image, channel="foci", cells_from="DAPI", grow=3, positive="2"),
        nm.segment(stained, channel="dab", polarity="dark", region=named, cells=named),
        nm.measure(volume.truth, volume.image, cells=volume.truth),
        nm.correct(
            found["volume"], [nm.Edit.delete(found["volume"].table.loc[0, ["z", "y", "x"]])]
        ),
        nm.detect_clusters(volume.image, stack="each"),
    ]
    check("Objects", [general(result.table) for result in results])
    totals = listed["Totals"]
    cells = [general(table) for each in results for table in (each.summary, each.time_course)]
    regions = [result.by_region for result in results]
    check("Cells", cells, totals)
    check("Regions", regions, totals, {"z"})
    check("Totals", regions, listed["Regions"], {"z"})
    check("Frames", [result.levels for result in results], automatic)
