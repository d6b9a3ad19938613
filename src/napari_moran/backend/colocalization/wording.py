"""Colocalization's findings, warnings and notes in words."""

from napari_moran.backend.colocalization.region import OCCUPIED
from napari_moran.backend.colocalization.side import Side
from napari_moran.backend.colocalization.sources import in_prose

UNDEFINED = "so the share is undefined."
_FEW_OBJECTS = 30


def share_of(side: Side, draws: int) -> str:
    """Return a channel's associated share, with its chance."""
    lowest = round(side.p * (draws + 1)) == 1
    return (
        f"{_percent(side.fraction)} of {in_prose(side.name)} associated; "
        f"{_percent(side.expected)} expected by chance; p {'<' if lowest else '='} {side.p:.2g}"
    )


def no_objects(side: Side) -> str:
    """Say that a channel is empty."""
    return f"There are no objects in {in_prose(side.name)}, {UNDEFINED}"


def remarks(first: Side, second: Side, source: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the warnings and the notes; `source` is where the region came from."""
    warnings, notes = [], []
    for side, other in ((first, second), (second, first)):
        channel, name = side.channel, in_prose(side.name)
        warnings += [
            text if text in other.channel.warnings else f"In {name}: {text}"
            for text in channel.warnings
        ]
        notes += [f"In {name}: {text}" for text in (channel.result.notes if channel.result else ())]
        if not side.count:
            warnings.append(no_objects(side))
        if left_out := len(channel.table) - side.count:
            notes.append(f"Objects of {name} outside the region, and left out: {left_out:,}.")
    if source == OCCUPIED and first.draws and first.count + second.count < _FEW_OBJECTS:
        warnings.append("So few objects do not show the area they could lie in; give a region.")
    sized = len(first.channel.shape) == 2 or {"Z", "X"} <= first.channel.spacing_um.keys()
    if not sized and first.labels is None and second.labels is None:  # labels say so themselves
        warnings.append("The voxel size is unknown, so voxels are taken as cubes.")
    return tuple(dict.fromkeys(warnings)), tuple(notes)


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share <= 0.99 or share in (0, 1) else f"{share:.1%}"
