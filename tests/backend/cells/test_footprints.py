import cv2
import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.cells.footprints import outline_cells
from napari_moran.backend.source.frame import Frame
from napari_moran.samples.tirf import tirf_cell

Y, X = np.indices((384, 384))


def outline(pixels):
    return outline_cells(Frame.of(pixels))


def photons(light):
    return np.random.default_rng(0).poisson(light)


def dice(first, second):
    return 2 * ((first > 0) & (second > 0)).sum() / ((first > 0).sum() + (second > 0).sum())


@pytest.mark.parametrize("cells", [1, 3])
@pytest.mark.parametrize(("membrane", "least"), [(1, 0.97), (0, 0.78)])
def test_stained_cells_and_cells_of_spots_alone(cells, membrane, least):
    sample = tirf_cell(1, cells=cells, membrane=membrane)
    found = outline(sample.image.data)
    assert found.max() == cells
    assert dice(found, sample.cells) > least


@pytest.mark.parametrize("seed", range(3))
def test_cell_of_spots_alone_keeps_its_outermost_spots(seed):
    sample = tirf_cell(seed, membrane=0)
    assert nm.compare(nm.detect_clusters(sample.image), sample.truth).objects.recall > 0.96


@pytest.mark.parametrize("part", [np.s_[:, :256], np.s_[:300, :300]])
def test_cell_cut_by_the_edge(part):
    sample = tirf_cell(2)
    assert dice(outline(sample.image.data[part]), sample.cells[part]) > 0.97


def test_bright_and_dim_cells_that_touch_under_uneven_light():
    bright, dim = np.hypot(Y - 190, X - 120) < 70, np.hypot(Y - 190, X - 255) < 70
    lamp = 1 - ((Y - 190) ** 2 + (X - 190) ** 2) / 400**2
    found = outline(
        photons(lamp * (100 + ndi.gaussian_filter(np.maximum(500.0 * bright, 80 * dim), 2)))
    )
    assert found.max() == 2
    assert dice(found == found[190, 120], bright) > 0.9
    assert dice(found == found[190, 255], dim) > 0.9


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("number", [3, 30, 300, 3000])
def test_beads_are_no_cell(seed, number):
    beads = np.random.default_rng(seed).random(Y.shape) < number / Y.size
    assert not outline(photons(20 + 5000 * ndi.gaussian_filter(1.0 * beads, 1.5))).any()


def test_glow_tissue_and_the_inside_of_a_cell_are_no_cell():
    glow = 100 + 500 * np.exp(-((Y - 190) ** 2 + (X - 170) ** 2) / 2 / 70**2)
    tissue = 100 + 300 * (np.hypot(Y - 380, X - 200) > 120)
    for pixels in (photons(glow), photons(tissue), tirf_cell(0).image.data[170:340, 170:340]):
        assert not outline(pixels).any()


def test_volume_is_outlined_on_its_projection():
    disc = np.hypot(Y - 190, X - 190) < 90
    found = outline(photons(20 + np.multiply.outer([0, 50, 100], disc)))
    assert found.shape == (3, 384, 384)
    assert dice(found[0], disc) > 0.97


def test_soma_is_no_cell_without_its_dendrites():
    angle, radius = np.arctan2(Y - 190, X - 190), np.hypot(Y - 190, X - 190)
    soma, dendrites = radius < 45, np.abs(np.sin(4 * angle)) * radius < 6
    assert outline(photons(20 + 200 * soma)).max() == 1
    assert not outline(photons(20 + 200 * soma + 400 * (dendrites & ~soma))).any()


def spotted(heights):
    """Spots all over the field, of these heights by place."""
    spots = np.zeros(Y.shape)
    spots[6::12, 6::12] = 14
    return ndi.gaussian_filter(spots * heights, 1.5)


def test_a_band_of_tissue_or_a_patch_of_brighter_spots_discards_nothing():
    band = spotted(100) + 20 + 300 * ndi.gaussian_filter(1.0 * (X + Y < 250), 3)
    patch = spotted(np.where(np.hypot(Y - 190, X - 190) < 90, 600, 150)) + 20
    for pixels in map(photons, (band, patch)):
        assert outline(pixels).any()
        assert not nm.detect_clusters(pixels).cells.any()


def test_a_burnt_in_label_is_no_cell():
    pixels = photons(spotted(100) + 50)
    pixels[330:375, 270:370] = 3000
    assert outline(pixels).any()
    assert not nm.detect_clusters(pixels).cells.any()


@pytest.mark.parametrize("mark", ["lettering", "fibre"])
def test_lettering_or_a_fibre_does_not_cost_a_few_spots_their_count(mark):
    places = np.mgrid[140:380:80, 40:380:80].reshape(2, -1).T
    light = 50 + sum(100 * np.exp(-((Y - y) ** 2 + (X - x) ** 2) / 4.5) for y, x in places)
    if mark == "fibre":
        light += 100 * np.exp(-((Y - 60) ** 2) / 200) * (abs(X - 190) < 80)
    pixels = photons(light)
    if mark == "lettering":
        text = cv2.putText(np.zeros(X.shape, np.uint8), "Control 24 h", (8, 30), 0, 0.8, 1)
        pixels[text > 0] = pixels.max()
    assert outline(pixels).any()
    assert (nm.detect_clusters(pixels).table.y > 100).sum() == len(places)


def test_cleared_islands_are_cells_but_a_padded_picture_is_none():
    islands = (np.hypot(Y - 100, X - 100) < 60) | (np.hypot(Y - 280, X - 280) < 60)
    pixels = photons(spotted(100) + 50)
    assert nm.detect_clusters(pixels * islands).summary.cell.tolist() == [1, 2]
    assert nm.detect_clusters(np.pad(pixels, 30)).settings.outline_cells is False


def test_a_band_that_crosses_the_frame_is_no_cell_but_half_a_cell_is():
    for lit, wanted in ((np.abs(Y - X) < 70, False), (np.hypot(Y - 190, X) < 130, True)):
        pixels = photons(20 + ndi.gaussian_filter(100.0 * lit, 2) + spotted(200 * lit))
        assert outline(pixels).any()
        assert nm.detect_clusters(pixels).settings.outline_cells is wanted
