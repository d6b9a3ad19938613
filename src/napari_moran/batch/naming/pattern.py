"""Reading file names by a pattern such as {group}_{animal}_{field}_{channel}."""

import re
from collections.abc import Sequence

from napari_moran.backend.errors import InputError
from napari_moran.batch.naming.sample import (
    CHANNEL_WORDS,
    GROUP_WORDS,
    REPLICATE_WORDS,
    SCENE_MARK,
    Sample,
    folders_of,
    row_of,
    stem_of,
)
from napari_moran.batch.naming.scenes import ScenesOf
from napari_moran.io.images.formats import IMAGE_SUFFIXES

_FIELD_WORDS = ("field", "cell", "image", "position", "number", "name", "date", "")
_MOST_PARTS = 8


def read_pattern(
    files: Sequence[str], pattern: str, scenes_of: ScenesOf
) -> tuple[dict[str, Sample], str]:
    """Return what each file that fits is, and what a replicate is called.

    The pattern is laid on the end of the path. Without {group}, the subfolder is the group.
    What follows // is laid on the end of each scene's name.
    """
    text, mark, of_scene = pattern.strip().replace("\\", "/").partition(SCENE_MARK)
    for suffix in sorted(IMAGE_SUFFIXES, key=len, reverse=True):
        text = re.sub(rf"(\.ome)?{re.escape(suffix)}$", "", text, flags=re.IGNORECASE)
    pieces = re.split(r"(\{[^{}]*\}|\*+)", (text or "*") + mark + of_scene)
    literals, roles = pieces[::2], [part.strip("{*} ").casefold() for part in pieces[1::2]]
    known = (*GROUP_WORDS, *REPLICATE_WORDS, *CHANNEL_WORDS, *_FIELD_WORDS)
    if unknown := [role for role in roles if role not in known]:
        raise InputError(
            f"The pattern has {{{unknown[0]}}}; use {{group}}, {{replicate}} (or {{animal}}, "
            "{day}, {coverslip}), {field} and {channel}, and * for anything else."
        )
    if len(roles) > _MOST_PARTS:
        raise InputError(f"The pattern has over {_MOST_PARTS} parts; write * for several of them.")
    # A group's name may hold the separator, as exc_ctrl does; it takes what the others leave.
    separators = re.escape("".join(set("".join(literals)) & set("-_ .")))
    parts = [
        "([^/]+)" if role in GROUP_WORDS else f"([^/{separators}]+)" if role else "([^/]*?)"
        for role in roles
    ]
    joined = zip(map(re.escape, literals), [*parts, ""], strict=True)
    fitting = re.compile("".join(map("".join, joined)), re.IGNORECASE)
    unit = next((word for word in REPLICATE_WORDS if word in roles), "")

    rows = {file: (file, "") for file in files}
    if mark:
        rows = {
            row_of(file, scene) if scenes[1:] else file: (file, scene)
            for file in files
            for scenes in [scenes_of(file)]
            for scene in scenes
        }
    samples, depth = {}, text.count("/") + 1
    for row, (file, scene) in rows.items():
        path = [*folders_of(file), stem_of(file)]
        end = "/".join(scene.split("/")[-of_scene.count("/") - 1 :])
        if found := fitting.fullmatch("/".join(path[-depth:]) + mark + end):
            said = list(zip(roles, found.groups(), strict=True))
            group, replicate, channel = (
                "_".join(value for role, value in said if role in words)
                for words in (GROUP_WORDS, [unit or None], CHANNEL_WORDS)
            )
            samples[row] = Sample(group or "/".join(path[:-depth]), replicate, channel)
    if not samples:
        raise InputError(
            f"No file's name fits {pattern}; the first is {next(iter(rows), files[0])}, "
            "so correct the pattern."
        )
    return samples, unit
