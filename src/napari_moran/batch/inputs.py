"""Finding the images among what the user gave."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from napari_moran.backend.errors import InputError
from napari_moran.io.images.read import image_stem
from napari_moran.io.images.sets import distinct_images, is_image
from napari_moran.io.results.folder import ResultFolder

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

MASK_WORDS = "masks?|cp_masks|labels|truth|gt|annotations?"
_OUR_OUTPUT = re.compile(r".+\.labels")
# After a dot any word that ends so will do; NAME_CellMask, though, is an image of a dye.
_DOTTED_MASK = re.compile(rf"(.+?)\.([^.]+\.)?([a-z]*masks?|boxes|{MASK_WORDS})")
_JOINED_MASK = re.compile(rf"(.+?)[-_ ]({MASK_WORDS})")
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir"}


@dataclass(frozen=True)
class Listing:
    """Absolute paths in a fixed order.

    Attributes
    ----------
    root
        The deepest folder that holds all that was given.
    passed_over
        Masks and earlier results that lie beside the images.
    parts
        The further files of multi-file sets, and thumbnails.
    """

    root: Path
    images: list[Path]
    passed_over: list[Path]
    parts: list[Path]

    def relative(self, path: Path) -> str:
        """Return a path from the root, as text that can be stored anywhere."""
        return os.fsencode(path.relative_to(self.root).as_posix()).decode(errors="replace")

    def group(self, path: Path) -> str:
        """Return the subfolder that an image lies in; empty at the top."""
        return self.relative(path).rpartition("/")[0]


def find_images(paths: Paths, *, lone_labels: bool = False) -> Listing:
    """List the images in folders and their subfolders, and the files that are named outright.

    With `lone_labels`, results of ours count as images where they lie beside none, but not in a
    result folder that merely lies in one of the folders.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = [Path(os.path.abspath(Path(path).expanduser())) for path in named]  # noqa: PTH100
    folders = [path for path in given if path.is_dir() and not is_image(path)]
    files = set(given) - set(folders)
    if not any(path.exists() for path in given):
        raise InputError(
            f"There is no file or folder {given[0]}; check its name."
            if given
            else "Give at least one image or folder."
        )
    # A shell's *.tif names masks and results too, so a file is spared only if it is alone.
    images: list[Path] = []
    passed_over: list[Path] = []
    for siblings in _by_folder(files.union(*map(_walk, folders))):
        stems = sorted(image_stem(path).casefold() for path in siblings)
        walked = takewhile(lambda folder: folder not in folders, siblings[0].parents)
        in_results = siblings[0] not in files and any(ResultFolder(f).claimed for f in walked)
        for path in siblings:
            stem = image_stem(path).casefold()
            derived = _is_derived(stem, stems) and given != [path]
            if in_results and path.suffix == ".png":  # a figure, unless it was analysed there
                derived = derived or f"{stem}.labels" not in stems
            elif lone_labels and stem.endswith(".labels") and not in_results:
                own = stem.removesuffix(".labels")
                derived = own in stems or own.endswith((".cells", ".region", ".outcomes"))
            (passed_over if derived else images).append(path)
    distinct = distinct_images(images)
    if not distinct:
        raise InputError(
            f"There is no image in {given[0]}"
            + (", only masks and earlier results" if passed_over else "")
            + "; choose a folder of images."
        )
    try:
        root = os.path.commonpath([*folders, *(path.parent for path in files)])
    except ValueError as error:
        raise InputError("The images lie on several drives; run one drive at a time.") from error
    return Listing(Path(root), distinct, passed_over, sorted(set(images) - set(distinct)))


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(
            f"Cannot list {error.filename} ({error.strerror}); choose folders that you may read."
        )

    seen = set()
    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        here = Path(folder)
        if (real := here.resolve()) in seen:  # a link has led back
            subfolders.clear()
            continue
        seen.add(real)
        shown = [name for name in sorted(subfolders + names) if not _is_hidden(name)]
        images = {name for name in shown if is_image(here / name)}
        subfolders[:] = [name for name in shown if name in subfolders and name not in images]
        yield from (here / name for name in images)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _SYSTEM_FOLDERS


def _by_folder(paths: set[Path]) -> Iterable[list[Path]]:
    folders: dict[Path, list[Path]] = {}
    for path in sorted(paths, key=lambda path: ([*map(natural, path.parent.parts)], path)):
        folders.setdefault(path.parent, []).append(path)
    return [sorted(each, key=lambda path: natural(path.name)) for each in folders.values()]


def natural(name: str) -> list[str | int]:
    """Return a key by which cell2 comes before cell10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _is_derived(stem: str, stems: list[str]) -> bool:
    """Tell whether a file is a result of ours, or a mask of an image among the sorted `stems`."""
    if _OUR_OUTPUT.fullmatch(stem):
        return True
    joined = _JOINED_MASK.fullmatch(stem)
    if joined and stems[bisect_left(stems, joined[1])] == joined[1]:
        return True
    if not (dotted := _DOTTED_MASK.fullmatch(stem)):
        return False
    for at in range(bisect_left(stems, dotted[1]), len(stems)):
        if not stems[at].startswith(dotted[1]):
            break
        if not _DOTTED_MASK.fullmatch(stems[at]):
            return True
    return False
