"""Opening an image file of any format."""

import numbers
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Image
from napari_moran.io.images.axes import positions
from napari_moran.io.images.calibration import believable_spacing
from napari_moran.io.images.formats import format_of
from napari_moran.io.images.lazy import LazyArray
from napari_moran.io.images.scene import Scene, refuse_absurd
from napari_moran.io.images.times import frame_times
from napari_moran.io.reading import damaged, reading

# Up to this size an image is read at once, and its file closed.
EAGER_BYTES = 64 * 2**20


def read_image(path: str | Path, series: int | str = 0, *, lazy: bool | None = None) -> Image:
    """Read an image with its axes, channel names and pixel size.

    Parameters
    ----------
    path
        A TIFF (plain, ImageJ, OME, LSM, MetaMorph, Micro-Manager), PNG, JPEG, ND2, CZI, LIF or
        OIB file, or an OME-Zarr folder. Any file of a multi-file set opens the whole set.
    series
        The scene, by its number from 0 or its name in `list_scenes`.
    lazy
        Whether `.data` stays in the file, to be read as it is sliced. By default it does
        above 64 MiB, and is a NumPy array otherwise.

    Returns
    -------
    Image
        The planes that the file holds, with their times, bit depth and exposures where stated.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> path = Path(tempfile.mkdtemp(), "movie.ome.tif")
    >>> tifffile.imwrite(path, np.ones((2, 8, 8)), metadata={"axes": "TYX", "TimeIncrement": 5})
    >>> read_image(path).times_s
    (0.0, 5.0)
    """
    return ImageFile(path).image(series, lazy=lazy)


def list_scenes(path: str | Path) -> list[str]:
    """Return a distinct name for each series, position or well; thumbnails are left out."""
    return ImageFile(path).names


def image_stem(path: Path) -> str:
    """Return a file's name without its format's ending, be that .tif or .ome.tif."""
    return path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem


class ImageFile:
    """A file whose header is read once, however many of its scenes are wanted."""

    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path).expanduser().absolute()
        with reading(path):
            found = format_of(path).scenes(path)
            self._scenes = list(_named([one for each in found for one in positions(path, each)]))
        if not self._scenes:
            raise damaged(path, "it holds no image")
        self.names = [scene.name for scene in self._scenes]

    def image(self, series: int | str = 0, *, lazy: bool | None = None) -> Image:
        """Return one scene at full resolution; see `read_image`."""
        scene = self._scenes[self._index(series)]
        if not {"Y", "X"} <= set(scene.axes):
            raise InputError(
                f"{scene.name} in {self.path.name} is a line or point scan (axes {scene.axes}); "
                "choose a series that is an image."
            )
        data = self.pyramid(series)[0]
        spacing, source = believable_spacing(scene)
        count = dict(zip(scene.axes, scene.shape, strict=True)).get("C", int("S" not in scene.axes))
        with reading(self.path):
            times, time_source = frame_times(scene)
        exposures = tuple(round(1000 * seconds, 6) for seconds in scene.exposures_s)
        stated = len(exposures) == max(count, 1) and all(each > 0 for each in exposures)
        stem = image_stem(self.path)
        return Image(
            data if (data.nbytes > EAGER_BYTES if lazy is None else lazy) else np.asarray(data),
            scene.axes,
            spacing,
            spacing_source=source,
            channel_names=_channel_names(scene.channel_names, count),
            fiji_scale=scene.fiji_scale,
            times_s=times,
            time_source=time_source,
            bit_depth=scene.bit_depth or None,
            exposures_ms=exposures if stated else (),
            warnings=scene.warnings,
            notes=scene.notes,
            name=stem if len(self.names) == 1 else f"{stem} - {scene.name}",
        )

    def pyramid(self, series: int | str = 0) -> list[LazyArray]:
        """Return a scene's pixels at each stored resolution, the finest first."""
        index = self._index(series)
        scene = self._scenes[index]
        if scene.problem:
            where = f"{scene.name} in " * (len(self.names) > 1)
            raise InputError(f"{where}{self.path.name} {scene.problem}.")
        refuse_absurd(self.path, scene.shape, scene.dtype)
        return [
            LazyArray(self.path, level, scene.dtype, (_reopened, (self.path, index, depth)))
            for depth, level in enumerate(scene.levels)
        ]

    def _index(self, series: int | str) -> int:
        if isinstance(series, numbers.Integral) and 0 <= series < len(self.names):
            return int(series)
        if series in self.names:
            return self.names.index(str(series))
        raise InputError(
            f"{self.path.name} has no series {series!r}; choose a number from 0 to "
            f"{len(self.names) - 1}, or one of: {', '.join(self.names):.200}."
        )


def _reopened(path: Path, series: int, depth: int) -> LazyArray:
    return ImageFile(path).pyramid(series)[depth]


def _named(scenes: list[Scene]) -> Iterator[Scene]:
    uses = Counter(scene.name for scene in scenes)
    for number, scene in enumerate(scenes, 1):
        distinct = scene.name and uses[scene.name] == 1
        yield scene if distinct else replace(scene, name=f"{scene.name or 'Series'} #{number}")


def _channel_names(names: tuple[str, ...], count: int) -> tuple[str, ...]:
    """Return names that tell the channels apart, or none."""
    if len(names) != count or len(set(names)) < min(count, 2) or not any(names):
        return ()
    # A name that is a number would be taken for another channel's number from 0.
    names = tuple(
        f"Ch{name}" if name.isdecimal() and int(name) <= count else name for name in names
    )
    uses = Counter(name.casefold() for name in names)
    return tuple(
        name if name and uses[name.casefold()] == 1 else f"{name} {index}".strip()
        for index, name in enumerate(names)
    )
