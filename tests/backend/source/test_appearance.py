import numpy as np
import pytest
from skimage import data

from napari_moran import Image, InputError, segment
from napari_moran.backend.source.appearance import is_bright_field, likely_channel
from napari_moran.samples.puncta import puncta

# Optical densities in red, green and blue; the stains' are Ruifrok and Johnston's.
HAEMATOXYLIN, EOSIN, DAB = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78)
VIOLET, BLOOD, DIRT = (0.4, 1.0, 0.25), (0.2, 1.0, 0.7), (1.0, 1.0, 1.0)


def slide(*stains, lamp=(240, 240, 240)):
    """Each stain is given with the number of discs that it colours, out of 100."""
    y, x = np.indices((300, 300))
    disc, inside = y // 30 * 10 + x // 30, np.hypot(y % 30 - 15, x % 30 - 15) < 7
    density = np.random.default_rng(0).normal(0.05, 0.01, (300, 300, 3))
    kinds = np.repeat([stain for stain, _ in stains], [count for _, count in stains], axis=0)
    return (lamp * np.exp(-density - inside[..., None] * kinds[disc])).astype(np.uint8)


@pytest.mark.parametrize("lamp", [(240, 240, 240), (250, 230, 170), (200, 215, 250)])
@pytest.mark.parametrize(
    ("stains", "expected"),
    [
        ([(HAEMATOXYLIN, 100)], "haematoxylin"),
        ([(VIOLET, 100)], "haematoxylin"),
        ([(HAEMATOXYLIN, 40), (EOSIN, 40), (BLOOD, 10), (DIRT, 10)], "haematoxylin"),
        ([(HAEMATOXYLIN, 98), (DAB, 2)], "dab"),
        ([(DAB, 100)], "dab"),
    ],
)
def test_dab_is_proposed_only_where_there_is_brown(stains, expected, lamp):
    assert likely_channel(slide(*stains, lamp=lamp)) == expected


def test_real_dab_in_any_pixel_type():
    rgb = data.immunohistochemistry()
    assert {likely_channel(each) for each in (rgb, rgb / 255, rgb * np.uint16(16))} == {"dab"}


def test_fluorescence_is_not_bright_field_even_with_a_high_offset_and_black_padding():
    pixels = np.pad(puncta(size=128).image.data + 5000.0, 10)
    assert not is_bright_field(np.dstack([pixels] * 3))
    assert likely_channel(np.dstack([0 * pixels, pixels, 0 * pixels])) == "green"
    assert not is_bright_field(np.zeros((8, 8, 3)))


def test_a_grey_slide_is_bright_field_with_no_channel_to_choose():
    grey = slide((DIRT, 100))[..., [0, 0, 0]]
    assert is_bright_field(grey)
    assert likely_channel(grey) is None


def test_python_and_the_command_name_the_likely_stain():
    planes = np.moveaxis(slide((VIOLET, 100)), -1, 0)
    with pytest.raises(InputError, match="looks like haematoxylin"):
        segment(Image(planes, "SYX"))


def test_bright_objects_are_not_sought_in_a_stain():
    slide = np.full((96, 96, 3), 235, np.uint8)
    slide[np.hypot(*np.indices((96, 96)) % 48 - 24) < 8] = 110, 70, 40
    image = Image(slide, "YXS")
    assert len(segment(image, channel="dab", polarity="dark").table) == 4
    with pytest.raises(InputError, match="set polarity"):
        segment(image, channel="dab")
