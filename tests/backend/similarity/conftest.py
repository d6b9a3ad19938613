import pytest

import napari_moran as nm
from napari_moran.samples.tirf import tirf_cell

CONDITIONS = {"plain": {}, "sparse": {"clusters": 30}, "wide": {"sigma": 2.5}}


@pytest.fixture(scope="package")
def images():
    """Three cells of each condition, with other cameras and exposures."""
    return [
        tirf_cell(
            3 * at + own,
            **{"size": 288, "clusters": 70, "specks": 2} | condition,
            frames=(20, 50, 100)[own],
            gain=(1, 4, 2.5)[own],
            offset=(500, 0, 100)[own],
        ).image
        for at, condition in enumerate(CONDITIONS.values())
        for own in range(3)
    ]


@pytest.fixture(scope="package")
def result(images):
    names = [f"{group}/cell{own}.tif" for group in CONDITIONS for own in range(3)]
    return nm.similarity(
        images, names=names, groups=[name.split("/")[0] for name in names], per_image=True
    )
