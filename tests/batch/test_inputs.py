import pytest

from napari_moran import InputError
from napari_moran.batch.companions import named_files, paired
from napari_moran.batch.inputs import find_images


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"")
    return [folder / name for name in names]


def listed(paths):
    listing = find_images(paths)
    return [listing.relative(path) for path in listing.images]


def test_junk_and_earlier_results_are_not_images(tmp_path):
    touch(tmp_path, "a.tif", "._a.tif", "Thumbs.db", ".DS_Store", "notes.txt", "__MACOSX/b.tif")
    touch(tmp_path, "out/a.labels.tif", "out/a.cells.labels.tif", "out/.napari-moran/1.jpg")
    assert listed(tmp_path) == ["a.tif"]


@pytest.mark.parametrize(
    "mask", ["a.mask.tif", "a.expert1.mask.tif", "A_Mask.png", "a_cp_masks.png", "a.cellmask.tif"]
)
def test_a_mask_is_passed_over_only_beside_its_image(tmp_path, mask):
    touch(tmp_path, mask, "b.tif")
    assert len(listed(tmp_path)) == 2
    touch(tmp_path, "a.tif")
    assert listed(tmp_path) == ["a.tif", "b.tif"]
    assert listed(tmp_path.glob("*.*")) == ["a.tif", "b.tif"]
    assert listed(tmp_path / mask) == [mask]


def test_an_image_of_the_dye_cellmask_is_analysed(tmp_path):
    touch(tmp_path, "a.tif", "a_CellMask.tif", "a_DAPI.tif")
    assert len(listed(tmp_path)) == 3


def test_order_is_natural_and_groups_are_subfolders(tmp_path):
    touch(tmp_path, "wt/c10.tif", "wt/c2.TIF", "ko/day 1/c1.png")
    listing = find_images([tmp_path / "wt", tmp_path / "ko", tmp_path / "wt/c10.tif"])
    assert [path.name for path in listing.images] == ["c1.png", "c2.TIF", "c10.tif"]
    assert [*map(listing.group, listing.images)] == ["ko/day 1", "wt", "wt"]


def test_a_link_back_to_the_top_lists_nothing_twice(tmp_path):
    touch(tmp_path, "sub/a.tif")
    (tmp_path / "sub/back").symlink_to(tmp_path, target_is_directory=True)
    assert listed(tmp_path) == ["sub/a.tif"]


def test_nothing_to_analyse_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        find_images(tmp_path / "typo")
    touch(tmp_path, "a.labels.tif")
    with pytest.raises(InputError, match="only masks and earlier results"):
        find_images(tmp_path)


def test_files_pair_by_the_last_place_of_a_word(tmp_path):
    names = "pre_a_pre.tif", "pre_a_POST.tif", "b_pre.tif", "b_dapi.tif"
    first, second, lone, other = images = touch(tmp_path, *names)
    assert paired(images, ("pre", "post")) == (
        {(first, second): "pre_a", (lone,): "b_pre"},
        [other],
    )


def test_brackets_in_a_name_are_no_pattern(tmp_path):
    wanted, _ = touch(tmp_path, "a[1].one.zip", "a1.one.zip")
    assert named_files("{name}.*.zip", tmp_path, "a[1]") == [wanted]


def test_a_result_folder_among_the_images_adds_none(tmp_path):
    touch(tmp_path, "ko/a.tif", "out/.napari-moran/run.json", "out/ko/a.labels.tif", "out/plot.png")
    listing = find_images(tmp_path, lone_labels=True)
    assert (listing.images, len(listing.passed_over)) == ([tmp_path / "ko/a.tif"], 2)
    assert (
        tmp_path / "out/ko/a.labels.tif" in find_images(tmp_path / "out", lone_labels=True).images
    )
