import numpy as np
import pytest
from scipy import ndimage

from napari_moran.batch.quality import quality_of
from napari_moran.batch.unusual import oddities, unlike_groups
from napari_moran.io.results.records import Record


def record(seed, group="a", count=100, blur=1.5, background=100, gain=1, top=4095):
    rng = np.random.default_rng(seed)
    spots = np.zeros((128, 128))
    spots[tuple(rng.integers(0, 128, (2, 60)))] = 5000 * gain
    pixels = rng.poisson(background + ndimage.gaussian_filter(spots, blur)).clip(0, top)
    return Record(str(seed), [], 0, group, "", count=count, quality=quality_of(pixels))


def test_the_noise_and_background_are_those_of_the_image():
    figures = quality_of(np.random.default_rng(0).normal(100, 7, (300, 300)))
    assert figures["noise"] == pytest.approx(7, rel=0.05)
    assert figures["background"] == pytest.approx(100 - 0.674 * 7, abs=0.3)
    assert figures["saturated"] == 0
    assert "focus" not in figures


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("shape", [(1, 1), (17, 33), (2, 20, 20)])
def test_an_empty_image_has_no_false_figure(shape, value):
    assert np.isfinite(list(quality_of(np.full(shape, value, "f4")).values())).all()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"blur": 4}, "out of focus"),
        ({"top": 300}, "saturated"),
        ({"background": 300}, "high background"),
        ({"count": 20}, "low count for its group"),
    ],
)
def test_the_odd_image_comes_first_with_its_reason(fault, reason):
    usual = [record(seed, count=95 + seed, gain=0.7 + seed / 10) for seed in range(6)]
    treated = [record(seed, "b", count=300) for seed in range(6, 9)]
    (name, odd), *others = oddities([*usual, *treated, record(9, **fault)]).items()
    assert (name, odd.reasons) == ("9", (reason,))
    assert not any(each.reasons for _, each in others)


def test_an_image_with_no_cell_comes_before_all():
    failed = Record("x", [], 0, "a", "", problem="No cell was found.")
    assert next(iter(oddities([record(0), failed]).items()))[1].reasons == ("No cell was found.",)


def test_only_a_group_that_was_imaged_otherwise_gets_a_caution():
    control = [record(seed) for seed in range(3)]
    assert not unlike_groups([*control, *(record(seed, "b", gain=2) for seed in (3, 4))])
    (caution,) = unlike_groups([*control, *(record(seed, "b", background=400) for seed in (3, 4))])
    assert "may not be comparable: the background is 39" in caution
