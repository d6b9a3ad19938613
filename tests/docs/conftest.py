"""The files that the manual's commands name."""

import shlex
import shutil

import imageio.v3 as iio
import pandas as pd
import pytest
import tifffile
from skimage.data import immunohistochemistry

import napari_moran as nm
from napari_moran.cli import main
from napari_moran.io.annotations.write import write_roi_set
from napari_moran.samples.discs import discs
from napari_moran.samples.foci import foci
from napari_moran.samples.movie import moving_clusters
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.puncta import puncta
from napari_moran.samples.synapses import synapses
from napari_moran.samples.tirf import tirf_cell, tirf_movie


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")

    def save(name, pixels, axes="YX", **more):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        metadata = {"axes": axes, "unit": "um", **more}
        tifffile.imwrite(folder / name, pixels, imagej=True, resolution=(10, 10), metadata=metadata)

    for seed, group in enumerate(("control", "treated")):
        sample = puncta(seed, size=128)
        save(f"experiment/{group}/cell1.tif", sample.image.data)
        halves = (sample.truth >= 0).cumsum(axis=1) // 65 + 1
        write_roi_set(folder / f"experiment/{group}/cell1.dendrites.zip", halves, "YX")
    iio.imwrite(folder / "slide.png", immunohistochemistry()[:128, :128])
    tifffile.imwrite(folder / "stack.tif", nuclei(size=64, depth=12, count=3).image.data)
    save("movie.tif", tirf_movie(frames=3, size=192, clusters=20).image.data, "TYX")

    for number, (group, count) in enumerate((("a", 12), ("a", 14), ("b", 34), ("b", 38)), 1):
        image = tirf_cell(number, size=192, clusters=count).image
        save(f"cells/{group}/cell0{number}.tif", image.data)
    ratings = "first,second,rating\ncell01,cell02,8\ncell01,cell03,2\ncell02,cell03,3\n"
    (folder / "ratings.csv").write_text(ratings)

    for seed, group in enumerate(("control", "treated")):
        moving = moving_clusters(seed, size=96, frames=20)
        save(f"movies/{group}/cell1.tif", moving.image.data, "TYX", finterval=0.1)
    moving.truth[["t", "y", "x"]].to_csv(folder / "positions.csv", index=False)

    (folder / "nuclei").mkdir()
    stained = foci(size=256).image
    metadata = {"axes": "CYX", "Channel": {"Name": list(stained.channel_names)}}
    tifffile.imwrite(folder / "nuclei/field.ome.tif", stained.data, metadata=metadata)

    sample = discs(size=128, count=4)
    save("annotated/field.tif", sample.image.data)
    save("annotated/field.mask.tif", sample.truth.astype("u2"))
    clicks = pd.DataFrame(nm.Annotation.of_labels(sample.truth).points, columns=["y", "x"])
    for number in range(3):
        clicks.drop(number).to_csv(folder / f"annotated/field.observer{number}.csv", index=False)

    first, second = synapses(size=128).image.data
    save("synapses/field.tif", synapses(size=128).image.data, "CYX")
    save("pairs/field_post.tif", first)
    save("pairs/field_pre.tif", second)
    for seed, field in enumerate(("ctrl_01", "ctrl_02", "drug_01", "drug_02")):
        for pixels, name in zip(synapses(seed, size=128).image.data, ("post", "pre"), strict=True):
            save(f"fields/{field}_{name}.tif", pixels)
    return folder


@pytest.fixture
def practice(originals, tmp_path, monkeypatch):
    """Work in a fresh copy of those files."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def command(practice, in_process, capsys):
    """Return a function that runs a line as typed, and requires that every image is analysed."""

    def run(line):
        status = main(shlex.split(line, comments=True)[1:])
        assert status == 0, f"{line}\n{capsys.readouterr().err}"

    return run
