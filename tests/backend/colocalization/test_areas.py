"""Rows for each cell and region, and the channels' names."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.colocalization.colocalize import count_pairs
from napari_moran.backend.source.regions import Region, Regions
from napari_moran.samples.synapses import synapses


def box(name, top, bottom, left, right):
    return Region(name, np.s_[top:bottom, left:right], np.ones((bottom - top, right - left), bool))


@pytest.fixture
def halves(rng, spots):
    """Partners on the left, and unrelated objects on the right."""
    left, right, other = rng.uniform((5, 5), (187, 88), (3, 40, 2))
    return [spots(np.r_[left, np.add(each, (0, 98))]) for each in (right, other)]


def test_each_region_has_its_own_row_and_test(halves):
    outlines = [
        box("Left", 0, 192, 0, 96),
        box("Right", 0, 192, 96, 192),
        box("Top", 0, 90, 0, 192),
    ]
    result = nm.colocalize(*halves, Regions.of(outlines, (192, 192)), draws=199)
    rows, own = result.by_region.set_index("region_name"), result.first.table
    assert (rows.first_fraction["Left"], rows.first_p["Left"]) == (1, 0.005)
    assert rows.first_p["Right"] > 0.05
    assert rows.first_expected["Right"] == pytest.approx(1 - np.exp(-40 * 69 / 96 / 192), abs=0.04)
    assert rows.pairs[["Left", "Right"]].sum() == result.pairs == len(result.overlaps)
    assert rows.first_count["Top"] == (own.y < 89.5).sum()
    assert rows.first_associated["Top"] == own.associated[own.y < 89.5].sum()
    assert list(rows.region_px) == [96 * 192, 96 * 192, 90 * 192]
    assert set(result.table.region_name) == set(result.overlaps.region_name) == set(rows.index)


def test_cells_and_objects_keep_their_numbers(halves):
    cells = np.zeros((192, 192), np.int64)
    cells[:, :96], cells[:, 96:], cells[:2, :2] = 7, 2**40, 9
    first = np.where(halves[0], halves[0].astype(np.int64) * 1000 + 2**35, 0)
    result = nm.colocalize(first, halves[1], cells=cells, draws=19)
    rows = result.by_cell.set_index("cell")
    assert rows.first_count.to_dict() == {7: 40, 9: 0, 2**40: 40}
    assert np.isnan(rows.first_p[9])
    assert set(result.first.table.label) == set(np.unique(first)[1:])
    assert result.by_region.empty


def test_cells_from_a_third_channel(rng, halves):
    nuclei = sum(np.hypot(*np.ogrid[-96:96, -x : 192 - x]) < 40 for x in (46, 146))
    planes = [ndi.gaussian_filter(300.0 * (each > 0), 1) for each in (halves[0], nuclei, halves[1])]
    image = nm.Image(
        rng.poisson(50 + np.array(planes)), "CYX", channel_names=("gH2AX", "DAPI", "p53")
    )
    result = nm.colocalize(image, image, cells_from="dapi", draws=99)
    rows = result.by_cell.sort_values("fraction_gH2AX")
    assert list(rows.fraction_gH2AX > 0.9) == list(rows.p_p53 <= 0.01) == [False, True]
    assert rows.included.all()
    assert (rows.cell_mean_intensity_DAPI > 300).all()
    assert (result.table.cell > 0).all()
    with pytest.raises(nm.InputError, match="no channel 'Hoechst'"):
        nm.colocalize(image, image, cells_from="Hoechst")


def test_a_subset_is_what_is_colocalized(halves):
    first, second = (nm.measure(each, each > 0) for each in halves)
    result = nm.colocalize(first.subset("x>96"), second, np.ones((192, 192)), draws=19)
    assert list(result.first.table.label) == list(first.table.query("x > 96").label)
    assert result.fraction < 0.5


def test_channels_go_by_their_names():
    data = synapses(size=128).image.data
    image = nm.Image(data, "CYX", channel_names=("PSD95", "vGlut"))
    result = nm.colocalize(image, image, draws=19)
    assert list(result.table.channel.unique()) == ["PSD95", "vGlut"]
    assert result.summary()["fraction_PSD95"] == result.summary()["first_fraction"]
    assert result.overlaps.label_vGlut.equals(result.overlaps.second_label)
    assert result.describe().startswith(f"{result.pairs} pairs; ")
    assert "of PSD95 associated" in result.describe()
    files = [
        nm.Image(plane, name=f"rat 1_{n}.tif")
        for plane, n in zip(data, ("Post", "Pre"), strict=True)
    ]
    assert nm.colocalize(*files, draws=19).summary()["second_channel"] == "Pre"
    assert nm.colocalize(np.eye(9), np.eye(9), names=["a", "b"], draws=19).first.name == "a"


@pytest.mark.parametrize("region", [None, np.indices((192, 192))[0] < 100])
@pytest.mark.parametrize(
    "options", [{}, {"min_overlap_percent": 60}, {"within_px": 5}, {"correct_shift": True}]
)
def test_pairs_alone_are_those_of_the_whole_analysis(halves, options, region):
    halves[1] = np.roll(halves[1], 2, axis=0)
    first, second = (nm.measure(each, each > 0, region=region) for each in halves)
    settings = nm.ColocalizeSettings(draws=19, **options)
    whole = nm.colocalize(first, second, settings=settings)
    assert count_pairs(first, second, settings) == whole.pairs
