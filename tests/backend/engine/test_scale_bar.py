import cv2
import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy.spatial import KDTree

import napari_moran as nm
from napari_moran.backend.engine.scale_bar import scale_bar
from napari_moran.backend.source.frame import Frame

SHAPE = (256, 256)
GRID = np.mgrid[14:190:19, 14:250:19].reshape(2, -1).T + 0.3
NOTE = "A burnt-in scale bar and its caption were left out."


def lettered(pixels, tone):
    ink = np.zeros(SHAPE, np.uint8)
    ink[240:245, 170:240] = 255
    cv2.putText(ink, "10 um", (174, 232), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2, cv2.LINE_AA)
    return np.rint(pixels + (tone - pixels) * (ink / 255)).astype(np.uint8)


def bar_in(pixels):
    frame = Frame.of(pixels)
    return scale_bar(frame, frame.limits)


@pytest.mark.parametrize("find", [nm.segment, nm.detect_clusters])
@pytest.mark.parametrize(("tone", "quality"), [(255, None), (200, 80), (0, None)])
def test_a_scale_bar_and_its_caption_are_not_counted(draw_spots, find, tone, quality):
    pixels = lettered(np.random.default_rng(0).poisson(80 + draw_spots(SHAPE, GRID, 120)), tone)
    if quality:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        pixels = cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)
    found = find(pixels)
    assert len(found.table) == len(GRID)
    assert KDTree(GRID).query(found.table[["y", "x"]])[0].max() < 1.5
    assert NOTE in found.notes


def test_a_spot_beside_the_caption_is_counted(draw_spots):
    light = 30 + draw_spots(SHAPE, [*GRID, (222, 160)], 100)
    found = nm.detect_clusters(lettered(np.random.default_rng(0).poisson(light), 255))
    assert len(found.table) == len(GRID) + 1


def test_a_saturated_level_rod_is_no_scale_bar():
    axis = np.ones(SHAPE, bool)
    axis[230, 100:160] = False
    light = 10 + 400 * ndi.gaussian_filter(1.0 * (ndi.distance_transform_edt(axis) <= 5), 1)
    assert bar_in(np.random.default_rng(0).poisson(light).clip(0, 255).astype(np.uint8)) is None


@pytest.mark.parametrize("boxes", [[(120, 50)], [(240, 20), (230, 150)]])
def test_a_rectangle_in_the_middle_or_among_its_like_is_no_scale_bar(boxes):
    pixels = np.random.default_rng(0).poisson(20, SHAPE).astype(np.uint8)
    for y, x in boxes:
        pixels[y : y + 5, x : x + 60] = 255
    assert bar_in(pixels) is None


@pytest.mark.parametrize("noise", [0, 2])
def test_a_rectangle_with_the_pictures_own_noise_is_an_object(noise):
    pixels = np.random.default_rng(0).normal(20, noise, SHAPE)
    pixels[230:238, 100:170] += 200
    assert bar_in(pixels) is None
