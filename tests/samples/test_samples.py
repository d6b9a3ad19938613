import numpy as np
import pytest
from scipy import ndimage as ndi

from napari_moran.samples.discs import discs
from napari_moran.samples.foci import foci
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta


@pytest.mark.parametrize("make", [discs, puncta, nuclei, foci])
def test_a_seed_fixes_the_sample(make):
    first, again, other = (make(seed, size=128).image.data for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("make", [discs, puncta, nuclei])
def test_true_objects_are_separate_and_brighter(make):
    sample = make(size=128)
    truth, pixels = sample.truth, sample.image.data
    assert ndi.label(truth, np.ones((3,) * truth.ndim))[1] == truth.max() > 3
    assert pixels[truth > 0].mean() > pixels[truth == 0].mean() + pixels[truth == 0].std()


def test_discs_have_the_contrast_asked_for():
    sample = discs(contrast=0.755)
    assert sample.truth.max() == 64
    assert sample.image.data[sample.truth > 0].mean() == pytest.approx(0.755, abs=0.02)
