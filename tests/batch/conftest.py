"""Small experiments whose right answers are known."""

import numpy as np
import pytest
import tifffile


@pytest.fixture
def squares():
    """Return a function that makes noisy pixels with `count` bright squares, and their labels."""

    def make(count, seed=0, size=128):
        labels = np.zeros((size, size), np.uint16)
        for at in range(count):
            y, x = 14 + 30 * (at // 4), 14 + 30 * (at % 4)
            labels[y : y + 10, x : x + 10] = at + 1
        noise = np.random.default_rng(seed).normal(200, 5, labels.shape)
        return (noise + 300 * (labels > 0)).astype(np.uint16), labels

    return make


@pytest.fixture
def save(squares):
    """Return a function that writes an image of `count` squares, with 0.5 µm pixels."""

    def write(path, count, seed=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = squares(count, seed)[0]
        tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
        return path

    return write


@pytest.fixture
def experiment(tmp_path, save):
    """Two groups that share file names: 2 and 3 squares, and 5 and none."""
    counts = {"ctrl/cell1": 2, "ctrl/cell2": 3, "ko/cell1": 5, "ko/cell2": 0}
    for seed, (name, count) in enumerate(counts.items()):
        save(tmp_path / "images" / f"{name}.tif", count, seed)
    return tmp_path / "images"


@pytest.fixture
def fixed():
    """Settings that find the squares and nothing else."""
    import napari_moran as nm

    return nm.SegmentSettings(method="published", order=2, alpha=0.001, min_size=40)


@pytest.fixture
def contents():
    """Return a function that gives the bytes of every file in a folder, by name."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def spots():
    """Return a function that makes photon counts with up to 16 spots, on a grid 24 px apart."""

    def make(count, height=200, seed=0):
        y, x = np.mgrid[:96, :96]
        light = np.full(y.shape, 50.0)
        for at in range(count):
            light += height * np.exp(
                -((y - 12 - 24 * (at // 4)) ** 2 + (x - 12 - 24 * (at % 4)) ** 2) / 6
            )
        return np.random.default_rng(seed).poisson(light).astype(np.uint16)

    return make
