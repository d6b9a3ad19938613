import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import napari_moran as nm
from napari_moran.samples.puncta import puncta


@pytest.fixture(scope="module")
def sample():
    return puncta(size=192)


@pytest.fixture
def result(sample):
    return nm.measure(sample.truth * 3, sample.image)


def test_labels_cannot_be_painted_on(result):
    with pytest.raises(ValueError, match="read-only"):
        result.labels[:4, :4] = 5000


def test_a_table_or_labels_that_do_not_fit_are_refused(result):
    painted = result.labels.copy()
    painted[:4, :4] = 5000
    for change in ({"table": result.table[3:]}, {"labels": painted}, {"labels": painted[1:]}):
        with pytest.raises(nm.InputError, match="subset"):
            replace(result, **change)


@pytest.mark.parametrize("relate", [nm.compare, nm.colocalize])
def test_changes_in_place_never_reach_a_kernel(sample, relate):
    dropped, painted = (nm.measure(sample.truth, sample.image) for _ in range(2))
    dropped.table.drop(index=range(5), inplace=True)
    painted.labels.base[:4, :4] = 5000
    for changed in (dropped, painted):
        with pytest.raises(nm.InputError, match="subset"):
            relate(changed, sample.truth)


def test_a_table_sorted_in_place_still_scores_right(result, sample):
    result.table.sort_values("area_px", inplace=True)
    labels, count, numbers = result.consecutive()
    assert np.array_equal(np.r_[0, numbers][labels], result.labels)
    assert nm.compare(result, sample.truth).objects.tp == count


@given(st.integers(0, 99), st.sampled_from([1, 3, 2**40]))
def test_a_subset_is_its_labels_measured_again(sample, seed, factor):
    whole = nm.measure(sample.truth.astype(np.int64) * factor, sample.image)
    keep = np.random.default_rng(seed).random(len(whole.table)) < 0.5
    part = whole.subset(keep)
    assert np.array_equal(
        part.labels, whole.labels * np.isin(whole.labels, whole.table.label[keep])
    )
    centres = part.table[["y", "x"]].to_numpy()
    np.testing.assert_allclose(part.table.nearest_px, np.sort(cdist(centres, centres))[:, 1])
    assert part.summary["count"].tolist() == part.levels["count"].tolist() == [keep.sum()]
    assert nm.compare(part, sample.truth).objects.tp == keep.sum()


def test_a_number_that_recurs_in_a_movie_is_kept_frame_by_frame():
    labels = np.zeros((2, 4, 8), int)
    labels[0, 1, 1:3] = labels[1, 1, 1:6] = 4
    result = nm.measure(labels, nm.Image(np.ones(labels.shape), "TYX"))
    assert result.consecutive().labels[:, 1, 1].tolist() == [1, 2]
    assert result.subset("area_px>2").labels[:, 1, 1].tolist() == [0, 4]


@pytest.mark.parametrize("keep", [[True], [1, 2, 3], "size<3"])
def test_a_bad_subset(result, keep):
    with pytest.raises(nm.InputError):
        result.subset(keep)


def test_the_keep_rule_parts_the_objects(sample):
    every, kept = (nm.segment(sample.image, keep=rule) for rule in (None, "area_um2<0.7"))
    small = every.table.area_um2 < 0.7
    assert 0 < small.sum() < len(small)
    assert kept.table.label.tolist() == every.table.label[small].tolist()
    assert np.array_equal(kept.labels + kept.left_out.labels, every.labels)
    assert f"area_um2<0.7: {(~small).sum()}." in kept.notes[-1]


def test_a_result_of_a_lazy_file_pickles(tmp_path, sample):
    import tifffile

    tifffile.imwrite(tmp_path / "a.tif", sample.image.data, compression="zlib")
    result = nm.segment(nm.read_image(tmp_path / "a.tif", lazy=True))
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)
