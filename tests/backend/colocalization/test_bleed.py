"""Bleed-through is named, measured and removed; real association is left alone."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import napari_moran as nm
from napari_moran.backend.colocalization.unmixing import measure_bleed_through, unmixed

SIDE = 256


def light(rng, places, height):
    plane = np.zeros(SIDE**2)
    plane[places] = height * rng.lognormal(0, 0.35, len(places))
    return 14 * ndi.gaussian_filter(plane.reshape(SIDE, SIDE), 1.5)


def scene(rng, bleed, partners=0, own=80):
    bright, dim = rng.integers(SIDE**2, size=(2, 80))
    dim[:partners] = bright[:partners]
    first, second = light(rng, bright, 2000), light(rng, dim[:own], 200)
    pixels = rng.poisson(100 + np.array([first, second + bleed * first]))
    return nm.Image(pixels.astype(np.uint16), "CYX", channel_names=("GFP", "RFP"))


def said(result):
    return [text for text in result.warnings if "bleed-through" in text]


@pytest.mark.parametrize(("bleed", "partners"), [(0.03, 0), (0.1, 0), (0.03, 30)])
def test_it_is_named_in_either_order_and_subtracted(rng, bleed, partners):
    image = scene(rng, bleed, partners)
    # A level under the faintest copies, so that all of them pass for objects.
    found = [nm.segment(image, channel=name, level=10) for name in ("GFP", "RFP")]
    for pair, into in ((found, "second"), (found[::-1], "first")):
        (text,) = said(nm.colocalize(*pair, draws=19))
        assert "object of GFP" in text
        percent = float(text.split(f"--bleed-into-{into}-percent ")[1].rstrip(")."))
        assert percent == pytest.approx(100 * bleed, rel=0.1)
    assert nm.colocalize(*found, draws=19).fraction > 0.75
    clean = nm.colocalize(image, image, bleed_into_second_percent=percent, draws=19)
    assert clean.fraction == pytest.approx(partners / 80, abs=0.15)
    assert not said(clean)
    assert clean.second.name == "RFP"


@pytest.mark.parametrize("partners", [0, 40, 80])
def test_real_partners_are_not_taken_for_it(rng, partners):
    image = scene(rng, 0, partners)
    assert not said(nm.colocalize(image, image, draws=19))


def test_a_control_gives_the_share_and_its_direction(rng):
    control = scene(rng, 0.04, own=0)
    settings = measure_bleed_through(control, control)
    assert settings.bleed_percents == pytest.approx((0, 4), abs=0.15)
    both = measure_bleed_through(control, control, channels=("RFP", "GFP"), settings=settings)
    assert both.bleed_percents == pytest.approx((4, 4), abs=0.15)


def test_what_is_no_control_is_refused(rng):
    with pytest.raises(nm.InputError, match="both channels"):
        measure_bleed_through(*scene(rng, 0.02).data)
    with pytest.raises(nm.InputError, match="no bright objects"):
        measure_bleed_through(*rng.poisson(100, (2, 128, 128)))


def test_finished_objects_cannot_be_unmixed():
    with pytest.raises(nm.InputError, match="as images"):
        nm.colocalize(np.eye(20), np.eye(20), bleed_into_first_percent=2)


@pytest.mark.parametrize(("axes", "names"), [("ZCYX", "01"), ("ZYXS", ("red", "green"))])
def test_only_the_one_channel_changes(rng, axes, names):
    at = axes.replace("S", "C").index("C")
    pixels = rng.integers(255, size=(3, 4, 8, 9), dtype=np.uint8)
    image = nm.Image(np.moveaxis(pixels, 0, at), axes)
    finders = [nm.SegmentSettings(channel=name) for name in names]
    clean = unmixed([image] * 2, finders, nm.ColocalizeSettings(bleed_into_second_percent=10), 1)
    expected = [pixels[0], pixels[1] - 0.1 * pixels[0], pixels[2]]
    np.testing.assert_allclose(np.moveaxis(np.asarray(clean.data), at, 0), expected, atol=1e-4)
