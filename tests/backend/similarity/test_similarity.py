import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy.spatial.distance import cosine

import napari_moran as nm
from napari_moran.backend.similarity.differences import largest_difference, overlays
from napari_moran.backend.similarity.scores import profile_scores
from napari_moran.samples.tirf import tirf_cell


def test_the_best_matches_share_the_condition_by_a_readable_margin(result):
    same = np.equal.outer(*[np.arange(9) // 3] * 2)
    for query in range(9):
        assert set(result.rank(query)["index"][:2] // 3) == {query // 3}
    assert result.matrix[same].mean() - result.matrix[~same].mean() > 0.3
    assert np.count_nonzero(np.diff(result.order // 3)) == 2
    assert result.group_test().p < 0.01


def test_a_pairs_score_does_not_depend_on_the_other_cells(images, result):
    alone = nm.similarity([images[7], images[1]], per_image=True)
    for method in ("profile", "published"):
        assert alone.scores[method][0, 1] == pytest.approx(result.scores[method][1, 7], abs=1e-12)


def test_gain_and_offset_change_nothing(images):
    pixels = images[0].data
    assert nm.similarity([pixels, 7.3 * pixels - 9000], per_image=True).matrix[0, 1] > 0.999


def test_an_experiment_is_held_to_one_level():
    images = [tirf_cell(seed, size=288, clusters=n).image for seed, n in enumerate((70, 60, 0))]
    result = nm.similarity(images)
    assert result.settings.level == nm.calibrate(images, nm.DetectSettings()).level
    assert result.table.clusters.tolist() == pytest.approx([70, 60, 0], abs=4)
    assert result.table.note[2] == "Unscored: no clusters"


def test_physical_units_are_used_where_both_cells_have_them():
    fine = tirf_cell(clusters=120, sigma=3.2).image.data
    coarse = fine.reshape(256, 2, 256, 2).mean(axis=(1, 3))
    sized = [nm.Image(fine, "YX", {"X": 0.05}), nm.Image(coarse, "YX", {"X": 0.1})]
    result = nm.similarity([*sized, coarse])
    assert result.matrix[0, 1] > 0.85
    assert result.matrix[0, 2] < 0.1
    assert result.matrix[1, 2] == pytest.approx(1)
    assert any("compared in pixels" in warning for warning in result.warnings)


def test_the_profile_is_the_cosine_of_an_outer_product(result):
    pair = [result.entries[0], result.entries[4]]
    vectors = [
        np.kron(*(np.r_[3 * entry.profiles["µm"][name], 1] for name in ("size", "density")))
        for entry in pair
    ]
    score = profile_scores(pair, ["size", "density"])[0, 1]
    assert score == pytest.approx(1 - cosine(*vectors), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": "ratio_width_height", "step": "4c"},
        {"features": "intensity + extent-area", "step": "4d", "log2": True, "kernel": 3},
    ],
)
def test_the_published_score_is_the_cosine_of_numpys_histograms(images, options):
    def vector(image):
        run = nm.detect_clusters(image, "published", kernel=options.get("kernel"))
        labels = run.steps[options.get("step", "3d")]
        sides = np.array([[s.stop - s.start for s in box] for box in ndi.find_objects(labels)])
        area = np.bincount(labels.ravel())[1:]
        extent = area / sides.prod(axis=1)
        if not options.get("log2"):
            values = sides.min(axis=1) / sides.max(axis=1) if options else extent
            return np.histogram(values, 50, (0, 1))[0]
        mean = ndi.mean(image.data, labels, range(1, len(area) + 1))
        heat = np.histogram2d(area, extent, (40, 50), ((0, 200), (0, 1)))[0]
        return np.log2(1 + np.r_[np.histogram(mean, 64, (0, 4096))[0], heat.ravel()])

    expected = 1 - cosine(vector(images[0]), vector(images[2]))
    (row,) = nm.similarity([images[0], images[2]], "published", **options).rank(0).itertuples()
    assert row.published == pytest.approx(expected)
    assert row.published_prime == pytest.approx(56.318 * expected - 55.467)


def test_pieces_outside_the_papers_range_are_reported(images):
    pixels = images[2].data.astype(float)
    result = nm.similarity(
        [pixels, 6 * pixels, 100 * pixels], "published", features="intensity", per_image=True
    )
    none, some, every = result.table.itertuples()
    assert none.outside_range == 0 < some.outside_range < some.pieces
    assert every.outside_range == every.pieces
    assert "outside the paper's ranges" in every.note
    assert f"leaves out {some.outside_range + every.pieces} of" in " ".join(result.warnings)


@pytest.mark.parametrize("method", ["profile", "published"])
def test_a_cell_without_clusters_is_listed_last_as_unscored(images, method):
    noise = np.random.default_rng(0).poisson(100, (128, 128))
    blank = [replace(images[0], data=each.astype("u2")) for each in (noise, np.ones((64, 64)))]
    result = nm.similarity([blank[0], images[0], blank[1], images[8]], method)
    ranking = result.rank(1)
    assert list(ranking["index"]) == [3, 0, 2]
    assert list(ranking["note"]) == ["", "Unscored: no cell found", "Unscored: no cell found"]
    assert list(ranking["rank"].isna()) == [False, True, True]
    with pytest.raises(nm.InputError, match="choose another query"):
        result.rank(0)


@pytest.mark.parametrize(("method", "detector"), [("profile", "adaptive"), ("published",) * 2])
def test_results_score_as_their_images_do(images, result, method, detector):
    found = [nm.detect_clusters(image, detector) for image in images[2:4]]
    assert nm.similarity(found, method).matrix == pytest.approx(result.scores[method][2:4, 2:4])
    with pytest.raises(nm.InputError, match="give the image itself"):
        nm.similarity(found, "published" if method == "profile" else "profile")


def test_a_field_can_give_one_entry_per_cell(images):
    field = np.hstack([images[2].data, images[5].data])
    result = nm.similarity([field, images[0].data, images[3].data], per_cell=True, per_image=True)
    assert result.names == ["image 0 (cell 1)", "image 0 (cell 2)", "image 1", "image 2"]
    assert {result.rank(at)["index"][0] for at in (2, 3)} == {0, 1}
    assert result.table["pieces"].min() > 100


@pytest.mark.parametrize(("other", "feature"), [(3, "Density"), (6, "Size")])
def test_the_feature_that_differs_most_is_named(result, other, feature):
    features = overlays(result.entries[0], result.entries[other], result.settings)
    assert largest_difference(features).startswith(f"{feature} differs most")
    assert np.prod([each.score for each in features]) == pytest.approx(result.matrix[0, other])


def test_no_image_is_kept(images):
    seen = []

    def copies():
        for image in images[:2]:
            pixels = image.data.copy()
            seen.append(weakref.ref(pixels))
            yield pixels

    result = nm.similarity(copies())
    gc.collect()
    assert [each() for each in seen] == [None] * len(result.names)


def test_cells_are_found_by_a_loose_name_unless_it_is_ambiguous(result):
    assert result.find(" Wide\\CELL1") == 7
    with pytest.raises(nm.InputError, match="Several cells"):
        result.find("cell1")


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        ([], {}, "at least two cells"),
        ([np.ones((9, 9))], {}, "at least two cells"),
        ([np.ones((9, 9))] * 2, {"names": ["a"]}, "one name and one group"),
        ([], {"features": "area-area"}, "no feature 'area-area'"),
        ([], {"kernel": 4}, "must be odd"),
        ([nm.Image(np.ones((2, 9, 9)), "TYX")], {"stack": "each"}, "image 0: Ranking needs one"),
    ],
)
def test_bad_input_gets_a_sentence(given, options, words):
    with pytest.raises(nm.InputError, match=words):
        nm.similarity(given, **options)


def test_volumes_get_a_profile_and_no_published_score():
    def volume(seed, count):
        rng, light = np.random.default_rng(seed), np.zeros((12, 80, 80))
        light[tuple(rng.integers(3, (9, 77, 77), (count, 3)).T)] = 9000
        return nm.Image(rng.poisson(ndi.gaussian_filter(light, 1.3) + 20), "ZYX")

    volumes = [volume(0, 20), volume(1, 6), volume(2, 20)]
    assert list(nm.similarity(volumes).rank(0)["index"]) == [2, 1]
    assert all(
        "needs a plane" in note for note in nm.similarity(volumes, "published").table["note"]
    )


def test_a_dict_names_its_images(images):
    assert list(nm.similarity({"a": images[0], "b": images[1]}).names) == ["a", "b"]
