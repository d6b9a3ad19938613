"""Chance: calibrated on independent channels, and sensitive to planted partners."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.results.annotation import Annotation

SIDE = 192
Y, X = np.mgrid[:SIDE, :SIDE]
FRAME = np.ones((SIDE, SIDE), bool)
CELL = np.hypot(Y - 96, X - 96) < 80
TWO_CELLS = (np.hypot(Y - 50, X - 50) < 45) + 2 * (np.hypot(Y - 140, X - 140) < 45)


def scattered(rng, density, count):
    chosen = rng.choice(SIDE**2, count, replace=False, p=density.ravel() / density.sum())
    return np.column_stack(np.divmod(chosen, SIDE))


def apart(rng):
    """Centres packed as tightly as they go, which leaves less to chance than scattered ones."""
    taken, centres = np.zeros((SIDE, SIDE), bool), []
    for y, x in rng.integers(0, SIDE, (2000, 2)):
        if not taken[y, x]:
            taken[max(y - 6, 0) : y + 7, max(x - 6, 0) : x + 7] = True
            centres.append((y, x))
    return np.array(centres)


def clumped(rng):
    return np.repeat(rng.uniform(0, SIDE, (40, 2)), 5, axis=0) + rng.normal(0, 4, (200, 2))


def scores(channels, region, **options):
    """Return each pair's p, and its excess over chance in SDs of the draws."""
    results = [
        nm.colocalize(*pair, region, seed, draws=99, **options).first
        for seed, pair in enumerate(combinations(channels, 2))
    ]
    excess = [(s.fraction - s.expected) * s.count / s.draws.counts(s.rule).std() for s in results]
    return np.array([side.p for side in results]), np.array(excess)


@pytest.mark.parametrize(
    ("centres", "region", "options"),
    [
        (lambda rng: scattered(rng, CELL, 100), CELL, {}),
        (lambda rng: scattered(rng, CELL, 100), CELL, {"within_px": 4}),
        (lambda rng: scattered(rng, CELL, 600), CELL, {"min_overlap_percent": 50}),
        (apart, FRAME, {}),
        (clumped, FRAME, {}),
        (lambda rng: scattered(rng, TWO_CELLS**3, 120), TWO_CELLS, {}),
    ],
    ids=["sparse", "near", "crowded", "packed", "clumped", "unequal cells"],
)
def test_independent_channels_are_calibrated(rng, spots, centres, region, options):
    p, excess = scores([spots(centres(rng)) for _ in range(14)], region, **options)
    assert np.mean(p <= 0.05) <= 0.11
    assert abs(excess.mean()) < 0.45
    assert 0.75 < excess.std() < 1.3


@pytest.mark.parametrize(
    "cell",
    [CELL, CELL & (np.hypot(Y - 96, X - 96) > 40), np.abs(Y - 96 - 50 * np.sin(X / 30)) < 9],
    ids=["disc", "ring", "dendrite"],
)
def test_sharing_a_cell_is_not_association(rng, spots, cell):
    channels = [spots(scattered(rng, cell, cell.sum() // 100)) for _ in range(8)]
    assert np.mean(scores(channels, None)[0] <= 0.05) <= 0.08
    result = nm.colocalize(*channels[:2])
    assert result.region[cell].mean() > 0.85
    assert not result.region[ndi.distance_transform_edt(~cell) > 12].any()
    assert result.shift is None or not result.shift.is_clear


def test_sharing_a_cells_edge_is_not_association(rng, spots):
    rim = CELL & (ndi.distance_transform_edt(CELL) <= 8)
    p, _ = scores([spots(scattered(rng, rim, 50)) for _ in range(8)], CELL)
    assert np.mean(p <= 0.05) <= 0.11


@pytest.mark.parametrize("region", [CELL, None])
def test_a_planted_fifth_is_found(rng, spots, region):
    found = []
    for _ in range(10):
        first, second = scattered(rng, CELL, 120), scattered(rng, CELL, 120)
        first[:24] = second[:24] + rng.integers(-1, 2, (24, 2))
        found.append(nm.colocalize(spots(first, radius=1.5), spots(second, radius=1.5), region))
    assert np.mean([result.p <= 0.01 for result in found]) >= 0.9
    planted = [(result.fraction - result.expected) / (1 - result.expected) for result in found]
    assert np.mean(planted) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("shape", [(40, 40), (3, 30, 30)])
def test_an_object_keeps_its_shape_and_stays_inside(shape):
    bar, block = np.zeros((2, *shape), int)
    bar[..., 20, 2:22] = 1
    block[..., :10, :] = np.arange(shape[-1]) < 10
    result = nm.colocalize(bar, block, np.ones(shape), draws=9999, min_overlap_percent=25)
    # The bar lies in one of the first 10 rows, and starts in one of the first 6 columns.
    assert result.expected == pytest.approx(10 / shape[-2] * 6 / (shape[-1] - 19), abs=0.01)


def test_the_curve_agrees_with_the_slider(rng, spots):
    first, second = (spots(scattered(rng, CELL, 100)) for _ in range(2))
    for point in nm.colocalize(first, second, CELL).first.curve.iloc[[0, 3, 12]].itertuples():
        result = nm.colocalize(first, second, CELL, within_px=point.distance_px)
        assert (point.fraction, point.expected) == pytest.approx((result.fraction, result.expected))
        assert point.low <= point.expected <= point.high


def test_the_results_own_region_is_the_default(rng):
    first, second = (nm.segment(rng.random(CELL.shape), "published", region=CELL) for _ in range(2))
    result = nm.colocalize(first, second)
    assert np.array_equal(result.region, CELL)
    assert "own" in result.region_source


@pytest.mark.parametrize("within", [0, 1, 3, 5, 40])
def test_points_on_whole_pixels_have_the_chance_of_single_pixels(rng, spots, within):
    labels = [spots(scattered(rng, CELL, 300), radius=0) for _ in range(2)]
    points = [Annotation(np.argwhere(each)) for each in labels]
    found = [nm.colocalize(*pair, CELL, draws=99, within_px=within) for pair in (labels, points)]
    assert (found[0].expected, found[0].p) == (found[1].expected, found[1].p)


GRADIENTS = {
    "steep": np.exp(-X / 20),
    "oblique": np.exp(-(X + Y) / 40),
    "radial": np.exp(-np.hypot(Y - 80, X - 110) / 20),
    "band": 0.03 + np.exp(-((Y - 96 - 40 * np.sin(X / 40)) ** 2) / 300),
}


@pytest.mark.parametrize("density", GRADIENTS.values(), ids=GRADIENTS)
def test_sharing_a_gradient_is_not_association_but_partners_in_it_are(rng, spots, density):
    centres = [scattered(rng, density, 120) for _ in range(12)]
    p, excess = scores([spots(each, radius=1.5) for each in centres], FRAME)
    assert np.mean(p <= 0.05) <= 0.11
    assert -0.9 < excess.mean() < 0.45  # where objects crowd, it errs towards caution
    first, second = centres[:2]
    first[:40] = second[:40]
    assert nm.colocalize(spots(first, radius=1.5), spots(second, radius=1.5), FRAME).p <= 0.01
