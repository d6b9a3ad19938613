import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from skimage.measure import label, regionprops

from napari_moran.backend.results.measure import measure
from napari_moran.backend.source.frame import Frame


def measured(pixels, labels, spacing=None, **frame):
    labels = np.asarray(labels, np.int32)
    return measure(Frame.of(pixels, **frame), labels, int(labels.max()), spacing or {})


@given(st.integers(0, 99), st.sampled_from([(17, 23), (5, 9, 8), (1, 30), (300, 250)]))
def test_measurements_are_those_of_regionprops(seed, shape):
    rng = np.random.default_rng(seed)
    labels = label(
        np.digitize(ndi.gaussian_filter(rng.normal(size=shape), max(shape) / 25), [0, 0.1])
    )
    pixels, steps = rng.normal(size=shape), np.array([0.6, 0.3, 0.2][-len(shape) :])
    axes = "zyx"[-len(shape) :]
    spacing = dict(zip(axes.upper(), steps, strict=True))
    columns = measured(pixels, labels, spacing, aspect=tuple(steps / 0.2))
    size, unit = ("area", "um2") if len(shape) == 2 else ("volume", "um3")
    for at, props in enumerate(regionprops(labels, pixels)):
        box = np.array(props.image.shape)
        moments = np.cov(props.coords.T, bias=True) + np.eye(len(shape)) / 12
        spread = np.linalg.eigvalsh(moments * np.outer(steps, steps))
        expected = {
            **dict(zip(axes, props.centroid, strict=True)),
            f"{size}_px": props.area,
            f"{size}_{unit}": props.area * steps.prod(),
            "diameter_px": props.equivalent_diameter_area,
            "mean_intensity": props.intensity_mean,
            "max_intensity": props.intensity_max,
            "total_intensity": props.image_intensity.sum(),
            "extent": props.extent,
            "side_ratio": (box * steps).min() / (box * steps).max(),
            "elongation": np.sqrt(spread[-1] / spread[0]),
            "x_min": props.coords[:, -1].min(),
            "y_max": props.coords[:, -2].max(),
            "touches_border": ((props.coords == 0) | (props.coords + 1 == shape)).any(),
        }
        assert {name: columns[name][at] for name in expected} == pytest.approx(expected)


def test_physical_columns_need_every_step():
    assert "area_um2" not in measured(np.eye(3), np.eye(3))
    assert "volume_um3" not in measured(np.ones((2, 2, 2)), np.ones((2, 2, 2)), {"X": 1, "Y": 1})


def test_the_edge_of_a_region_is_a_border():
    labels, regions = np.zeros((9, 12)), np.full((9, 12), 4)
    labels[3:5, 2:4], labels[3:5, 6:9] = 1, 2
    regions[:, 7:], regions[5, 3] = 7, 0
    columns = measured(np.zeros((9, 12)), labels, regions=regions)
    assert list(columns["touches_border"]) == [True, False]


@pytest.mark.parametrize(
    ("top", "pixels", "flag"), [(4095, 1, True), (900, 1, False), (900, 4, True)]
)
def test_saturation_is_a_full_scale_or_a_plateau(top, pixels, flag):
    image = np.full((2, 6), 5, np.uint16)
    image[0, :pixels] = top
    assert list(measured(image, [[1] * 6, [2] * 6])["saturated"]) == [flag, False]
