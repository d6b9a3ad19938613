"""Partners, overlaps and distances against brute force; inputs of every kind."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.spatial.distance import cdist

import napari_moran as nm
from napari_moran.backend.progress import Cancelled
from napari_moran.backend.results.annotation import Annotation
from napari_moran.backend.stages import Stages
from napari_moran.samples.synapses import synapses

PUBLISHED = nm.SegmentSettings(method="published", order=2, min_size=8, alpha=0.001)


def blobs(rng, shape):
    return 3 * ndi.label(ndi.gaussian_filter(rng.normal(size=shape), 0.8) > 0.4)[0]


@given(
    seed=st.integers(0, 99),
    volume=st.booleans(),
    height=st.sampled_from([0.1, 0.13]),
    rule=st.sampled_from(
        [{}, {"min_overlap_percent": 25}, *({"within_um": d} for d in (0.1, 0.37, 4))]
    ),
)
def test_the_tables_are_those_of_brute_force(seed, volume, height, rule):
    rng, shape = np.random.default_rng(seed), (5, 18, 22) if volume else (30, 40)
    steps = np.array([0.25, height, 0.1][-len(shape) :])
    labels = blobs(rng, shape), blobs(rng, shape)
    spacing = dict(zip("ZYX"[-len(shape) :], steps, strict=True))
    result = nm.colocalize(*labels, np.ones(shape), spacing_um=spacing, draws=19, **rule)
    pixels = [{n: np.argwhere(each == n) for n in np.unique(each)[1:]} for each in labels]
    for name, own, others in (("first", *pixels), ("second", *pixels[::-1])):
        table = result.table.query("side == @name")
        assert list(table.label) == list(own)
        for row in table.itertuples():
            apart = {n: cdist(own[row.label] * steps, each * steps) for n, each in others.items()}
            gaps = {n: each.min() for n, each in apart.items()}
            near = [str(n) for n, gap in gaps.items() if gap <= rule.get("within_um", 0) + 1e-9]
            shared = sum((each == 0).sum() for each in apart.values())
            covered = 100 * shared >= rule.get("min_overlap_percent", 0) * len(own[row.label])
            assert (row.partner_labels.split(), row.partners) == (near, len(near))
            assert (row.overlap_px, row.associated) == (shared, bool(near) and covered)
            assert row.nearest_um == pytest.approx(min(gaps.values()))
            assert row.nearest_um == pytest.approx(gaps[row.nearest_label])
        assert getattr(result, name).fraction == table.associated.mean()
    for pair in result.overlaps.query("overlap_px > 0").itertuples():
        both = np.argwhere((labels[0] == pair.first_label) & (labels[1] == pair.second_label))
        assert (pair.overlap_px, pair.y, pair.x) == pytest.approx((len(both), *both.mean(0)[-2:]))


def test_points_keep_their_exact_distances(rng):
    first, second = rng.uniform(0, 99, (2, 200, 2))
    first[1] = first[0]
    result = nm.colocalize(
        Annotation(first), Annotation(second), np.ones((100, 100)), within_px=2.2
    )
    apart = cdist(first, second)
    np.testing.assert_allclose(result.first.table.nearest_px, apart.min(axis=1))
    assert list(result.second.table.partners) == list((apart <= 2.2).sum(axis=0))
    assert result.expected == pytest.approx(1 - np.exp(-200 * np.pi * 2.2**2 / 100**2), abs=0.03)


def test_a_point_overlaps_the_object_that_it_lies_in():
    labels = np.zeros((40, 40), int)
    labels[10:20, 10:20] = 1
    points = Annotation([[12.2, 19.4], [12, 21], [30, 30], [99, 99]])
    inside = nm.colocalize(points, labels, np.ones((40, 40)), association="overlap")
    assert list(inside.first.associated) == [True, False, False]
    assert inside.notes == ("Objects of the first channel outside the region, and left out: 1.",)
    assert nm.colocalize(points, labels, np.ones((40, 40))).fraction == pytest.approx(2 / 3)


def test_raw_channels_give_the_figure_of_the_paper():
    image = synapses(share=0.4).image
    result = nm.colocalize(image, image, first_settings=PUBLISHED, second_settings=PUBLISHED)
    assert (result.first.result.channel, result.second.result.channel) == image.channel_names
    assert result.fraction == pytest.approx(0.4, abs=0.1)
    assert result.describe().endswith("expected by chance; p < 0.001")
    area = result.first.effects.loc["area_um2"]
    table = result.first.table
    signs = np.sign(
        table.area_um2[table.associated].values[:, None] - table.area_um2[~table.associated].values
    )
    assert area.delta == pytest.approx(signs.mean())
    assert area.delta > 0.7 > 0.4 > area.chance_delta > 0
    summary = result.summary()
    assert summary["pairs_per_um2"] == pytest.approx(
        len(result.overlaps) / result.region.sum() / 0.01
    )
    assert set(np.unique(result.first.groups)) == {0, 1, 2}


def test_reused_stages_and_saved_settings_repeat_the_run(rng, spots):
    first, second = (spots(rng.uniform(0, 192, (150, 2))) for _ in range(2))
    stages = Stages()
    drawn = nm.colocalize(first, second, stages=stages, draws=99).first.draws
    for options in ({"within_px": 4}, {"min_overlap_percent": 30}, {"seed": 1}, {"shift_x": 2}):
        kept = nm.colocalize(first, second, stages=stages, draws=99, **options)
        fresh = nm.colocalize(first, second, settings=kept.settings)
        assert kept.table.equals(fresh.table)
        assert (kept.expected, kept.p) == (fresh.expected, fresh.p)
        assert (kept.first.draws is drawn) == (not {"seed", "shift_x"} & options.keys())


@pytest.mark.parametrize("empty", [0, 1, 2])
def test_a_channel_with_no_objects_has_an_undefined_share(empty):
    channels = [np.eye(20) * (empty == 1), np.eye(20) * (empty == 0)]
    result = nm.colocalize(*channels)
    assert np.isnan([result.fraction, result.expected, result.p]).all()
    assert "undefined" in result.describe()
    assert len(result.table) == (empty < 2)
    assert result.summary()["pairs"] == 0
    assert result.first.curve.empty


def test_progress_can_cancel():
    def progress(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        nm.colocalize(np.eye(20), np.eye(20), progress=progress)


def image(size, axes="YX"):
    return nm.Image(np.random.default_rng(0).random((20,) * len(axes)), axes, {"X": size})


@pytest.mark.parametrize(
    ("first", "second", "options", "words"),
    [
        (np.eye(20), np.eye(21), {}, r"shapes \(20, 20\) and \(21, 21\)"),
        (image(0.1), image(0.2), {}, "0.1 and 0.2 µm"),
        (image(1, "TYX"), image(1, "TYX"), {}, "one plane or volume"),
        (Annotation([[1e6, 1e6]]), Annotation([[0, 0]]), {}, "150 million at most"),
        (np.eye(20) / 2, np.eye(20), {}, "segment it first"),
        ("a.tif", "b.tif", {}, "read_image"),
        (Annotation([[1, 2, 3]]), np.eye(20), {}, "2-D and the other is not"),
        (np.eye(20), np.eye(20), {"within_um": 1}, "needs the pixel size"),
        (np.eye(20), np.eye(20), {"within_px": 999}, "256 at most"),
        (np.eye(20), np.eye(20), {"within_px": 1, "min_overlap_percent": 5}, "not both"),
        (np.eye(20), np.eye(20), {"region": np.zeros((20, 20))}, "empty"),
    ],
)
def test_bad_input_gets_one_sentence(first, second, options, words):
    with pytest.raises(nm.InputError, match=words):
        nm.colocalize(first, second, first_settings=PUBLISHED, second_settings=PUBLISHED, **options)
