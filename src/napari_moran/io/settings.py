"""Settings as JSON files."""

import json
import platform
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from napari_moran import __version__
from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import Settings
from napari_moran.io.atomic import write_text
from napari_moran.io.reading import read_text

S = TypeVar("S", bound=Settings)

FORMAT_VERSION = 2
# Detection's filter gathers this much more of a spot's evidence than it did under format 1.
# On real images where format 1 chose over 20, the same value now finds next to nothing.
_SNR_GAIN, _HIGHEST_SNR = 1.4, 11.0
_LIMIT_MB = 100
_PACKAGES = ("numpy", "scipy", "numba", "scikit-image", "opencv-python-headless", "tifffile")


def save_settings(
    path: str | Path, settings: Settings | Mapping[str, Settings], **further: Any
) -> None:
    """Write one set of settings, or several by name; `further` entries are stored beside them."""
    named = {settings.analysis: settings} if isinstance(settings, Settings) else settings
    document = {
        "format_version": FORMAT_VERSION,
        "versions": package_versions(),
        "settings": entries_of(named),
    }
    write_text(path, json.dumps(document | further, indent=2, ensure_ascii=False) + "\n")


def entries_of(named: Mapping[str, Settings]) -> dict[str, dict[str, Any]]:
    """Return settings as a file holds them."""
    return {name: {"analysis": each.analysis} | each.as_dict() for name, each in named.items()}


def migrated(entry: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Return a set of settings of a file of this format as the present format has it."""
    if version > 1:
        return dict(entry)
    names = {name.strip().casefold(): name for name in entry}
    values = dict(entry)
    # True was the default, and meant "if there are any", which automatic now does.
    if values.get(name := names.get("outline_cells", "")) is True:
        values[name] = None
    if type(snr := values.get(name := names.get("min_snr", ""))) in (int, float):
        values[name] = min(_SNR_GAIN * cast(float, snr), _HIGHEST_SNR)
    return values


def settings_of(kind: type[S], entry: Mapping[str, Any]) -> S:
    """Return the settings that a run stored, less those that this version does not have."""
    return kind(**{name: value for name, value in entry.items() if name in kind.specs()})


def load_settings(path: str | Path, kind: type[S], name: str | None = None) -> S:
    """Return the file's settings of this kind; `name` chooses among several."""
    path = Path(path)
    entries = read_settings_file(path)["settings"]
    fitting = [key for key, entry in entries.items() if entry["analysis"] == kind.analysis]
    if name is None and (len(fitting) == 1 or kind.analysis in fitting):
        name = kind.analysis if kind.analysis in fitting else fitting[0]
    if name not in fitting:
        wanted = kind.analysis if name is None else f"{kind.analysis} named {name}"
        held = (" as ".join(dict.fromkeys([e["analysis"], key])) for key, e in entries.items())
        raise InputError(
            f"{path.name} holds settings for {', '.join(held) or 'nothing'}; "
            f"choose a file with one set of settings for {wanted}."
        )
    return _built(path, kind, entries[name])


def load_all_settings(path: str | Path, *kinds: type[Settings]) -> dict[str, Settings]:
    """Return, by name, all the file's settings that are of one of these kinds."""
    path, by_analysis = Path(path), {kind.analysis: kind for kind in kinds}
    return {
        name: _built(path, by_analysis[entry["analysis"]], entry)
        for name, entry in read_settings_file(path)["settings"].items()
        if entry["analysis"] in by_analysis
    }


def read_settings_file(path: str | Path) -> dict[str, Any]:
    """Return all that a settings file holds; each entry of "settings" names its "analysis"."""
    path = Path(path)

    def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise InputError(f"{path.name} gives {key!r:.40} twice; keep one of them.")
            found[key] = value
        return found

    try:
        document = json.loads(read_text(path, _LIMIT_MB), object_pairs_hook=unrepeated)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid JSON ({error}); correct it, or save the settings again."
        ) from error
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise InputError(
            f"{path.name} was saved by a newer napari-moran (format {version}, where this one "
            f"reads {FORMAT_VERSION}); update napari-moran."
        )
    entries = document.get("settings") if version in range(1, FORMAT_VERSION + 1) else None
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise InputError(
            f'{path.name} is not a settings file, which has "format_version": {FORMAT_VERSION} '
            'and "settings"; choose one saved from a dock, or a run\'s settings.json.'
        )
    for name, entry in entries.items():
        analysis = str(entry.get("analysis", name)).strip().casefold()
        entries[name] = migrated(entry, document["format_version"]) | {"analysis": analysis}
    return dict(document)


@cache
def package_versions() -> dict[str, str]:
    """Return the versions of what a result depends on."""
    from importlib import metadata

    versions = {"napari-moran": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions


def _built(path: Path, kind: type[S], entry: dict[str, Any]) -> S:
    values = {key.strip().casefold(): value for key, value in entry.items() if key != "analysis"}
    try:
        if len(values) < len(entry) - 1:
            raise InputError("A setting is given twice; keep one of them.")
        values = {name: value for name, value in values.items() if name not in kind.retired}
        if unknown := sorted(values.keys() - kind.specs().keys()):
            raise InputError(
                f"There is no setting {unknown[0]!r:.40}; choose among {', '.join(kind.specs())}."
            )
        return kind(**values)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
