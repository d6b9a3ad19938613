"""The default segmentation: speed and memory, and accuracy given a folder of annotated images.

Usage: python benchmarks/refined.py [DATA]

DATA holds nuclei/fluo_*.png, cfos/*.png and stack/nuclei3d.tif, each beside NAME.mask.tif.
"""

import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage as ndi
from skimage import filters, measure
from timing import peak_bytes, report, seconds

import napari_moran as nm
from napari_moran.backend.stages import Stages
from napari_moran.samples.discs import discs
from napari_moran.samples.nuclei import nuclei


def blur_and_otsu(pixels):
    smooth = filters.gaussian(pixels, 2)
    labels = measure.label(smooth > filters.threshold_otsu(smooth))
    measure.regionprops_table(labels, pixels, ("centroid", "area", "intensity_mean"))
    return labels


def time_one(name, image, order):
    pixels = image.data
    ours = seconds(lambda: nm.segment(image, order=order), 3)
    report(f"{name}, order {order}", 1e3 * ours, "ms")
    peer = seconds(lambda: blur_and_otsu(pixels), 3 if pixels.size < 1e7 else 1)
    report("  times faster than scikit-image's blur, Otsu, label and measure", peer / ours)
    unaided = seconds(lambda: nm.segment(image), 3)
    report("  no settings", 1e3 * unaided, "ms")
    report("  times faster with no settings", peer / unaided)
    stages, moves = Stages(), iter((0.2, -0.2, 0.4, -0.4))
    moved = seconds(
        lambda: nm.segment(image, order=order, sensitivity=next(moves), stages=stages), 3
    )
    report("  sensitivity moved", 1e3 * moved, "ms")
    held = peak_bytes(lambda: nm.segment(image, order=order))
    report("  peak memory", held / pixels.size, "bytes a pixel")


def speed():
    rng = np.random.default_rng(0)
    for tiles, order in ((1, 4), (4, 4), (12, 4)):
        truth = np.tile(discs(0).truth > 0, (tiles, tiles))
        image = nm.Image(rng.poisson(200 + 35 * truth).astype(np.uint16))
        time_one(f"{512 * tiles}² discs", image, order)
    time_one("64 × 512² nuclei", nuclei(0, size=512, depth=64, count=500).image, 4)


def blanks():
    rng = np.random.default_rng(0)
    shape, ramp = (512, 512), np.linspace(0.7, 1.3, 512)
    for name, blank in {
        "white noise": lambda: rng.normal(size=shape),
        "noise blurred by 1 px": lambda: ndi.gaussian_filter(rng.normal(size=shape), 1),
        "noise blurred by 2 px": lambda: ndi.gaussian_filter(rng.normal(size=shape), 2),
        "noise blurred by 4 px": lambda: ndi.gaussian_filter(rng.normal(size=shape), 4),
        "0.3 photons a pixel": lambda: rng.poisson(0.3, shape),
        "0.5 photons a pixel, blurred": lambda: ndi.gaussian_filter(
            1.0 * rng.poisson(0.5, shape), 1
        ),
        "uneven light": lambda: rng.poisson(200 * ramp, shape),
        "stitched": lambda: rng.poisson(200 + 60 * (ramp > 1.05), shape),
    }.items():
        found = np.mean([len(nm.segment(blank()).table) for _ in range(50)])
        report(f"objects per blank image, {name}", found)


def annotated(folder, pattern, noise):
    rng = np.random.default_rng(0)
    for path in sorted(folder.glob(pattern)):
        pixels, truth = iio.imread(path), iio.imread(path.with_suffix(".mask.tif"))
        pixels = pixels[..., 0] if pixels.ndim == 3 else pixels
        contrast = pixels[truth > 0].mean() - pixels[truth == 0].mean()
        yield pixels + rng.normal(0, noise * contrast, pixels.shape), truth


def accuracy(folder):
    finders = {
        "refined": nm.segment,
        "published": lambda pixels: nm.segment(pixels, method="published"),
        "blur and Otsu": blur_and_otsu,
    }
    sets = [(f"nuclei + noise {noise}", "nuclei/fluo_*.png", noise) for noise in (0, 1, 2)]
    for name, pattern, noise in [*sets, ("cFOS", "cfos/*.png", 0)]:
        images = list(annotated(folder, pattern, noise))
        for method, find in finders.items():
            scores = [nm.compare(find(pixels), truth) for pixels, truth in images]
            report(f"{name}, {method}: Dice", np.mean([score.pixels.dice for score in scores]))
            report("  object F1", np.mean([score.objects.f1 for score in scores]))
    stack = folder / "stack/nuclei3d.tif"
    found = nm.segment(nm.read_image(stack), axes="ZYX")
    score = nm.compare(found, iio.imread(stack.with_suffix(".mask.tif")))
    report("3-D stack, refined: Dice", score.pixels.dice)
    report("  object F1", score.objects.f1)


if __name__ == "__main__":
    speed()
    blanks()
    if len(sys.argv) > 1:
        accuracy(Path(sys.argv[1]))
