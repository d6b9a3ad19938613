"""What happens to a file or folder that is dropped on napari."""

from collections.abc import Callable, Sequence
from pathlib import Path

from napari.utils.notifications import show_warning

from napari_moran.backend.errors import InputError
from napari_moran.io.annotations.read import may_hold_marks
from napari_moran.io.images.sets import distinct_images, is_image
from napari_moran.widgets.annotation_reader import dropped_annotation, dropped_mask
from napari_moran.widgets.reader import MAX_SCENES_SHOWN, LayerData, file_layers


def get_reader(
    path: str | list[str],
) -> Callable[[object], Sequence[LayerData | tuple[None]]] | None:
    """Return the function that opens what was dropped, or None to leave it to other readers."""
    paths = [Path(each) for each in (path if isinstance(path, list) else [path])]
    first = paths[0]
    if len(paths) > 1 and len(distinct_images(paths)) != 1:
        return None
    if is_image(first):
        return lambda _: _image(first)
    if not first.is_dir():
        return (lambda _: [dropped_annotation(first)]) if may_hold_marks(first) else None
    if (first / ".napari-moran" / "run.json").is_file():
        return lambda _: _results(first)
    images = sorted(each for each in first.iterdir() if each.name[0] != "." and is_image(each))
    return (lambda _: _folder(distinct_images(images))) if images else None


def _results(folder: Path) -> list[tuple[None]]:
    from napari_moran.widgets.batch.opening import open_result_folder

    open_result_folder(folder)
    return [(None,)]  # how napari is told that there is no layer to add


def _image(path: Path) -> list[LayerData]:
    layers = file_layers(path)
    return [dropped_mask(path, layers[0])] if len(layers) == 1 else layers


def _folder(paths: list[Path]) -> list[LayerData]:
    """Return the first scene of each image, with only the first image visible."""
    layers: list[LayerData] = []
    for path in paths[:MAX_SCENES_SHOWN]:
        try:
            own = file_layers(path, 0)
        except InputError as error:
            show_warning(str(error))
            continue
        shown = {"visible": False} if layers else {}
        layers += [(data, details | shown, kind) for data, details, kind in own]
    if not layers:
        raise InputError("None of the folder's images can be read; drop one to see the cause.")
    if len(paths) > MAX_SCENES_SHOWN:
        show_warning(
            f"Showing the first {MAX_SCENES_SHOWN} of {len(paths):,} images; "
            "the Batch dock analyses and opens them all."
        )
    return layers
