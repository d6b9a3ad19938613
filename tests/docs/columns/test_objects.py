import napari_moran as nm


def test_objects_cells_and_frames(found, volume, check, automatic):
    check("Objects", [result.table for result in found.values()])
    detected = [result for result in found.values() if hasattr(result, "cells")]
    check("Cells", [table for each in detected for table in (each.summary, each.time_course)])
    by_slice = nm.detect_clusters(volume.image, stack="each")
    check("Frames", [result.levels for result in (*found.values(), by_slice)], automatic)
