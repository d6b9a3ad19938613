"""Which reader opens which file."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from sys import executable, version_info

from napari_moran.backend.errors import InputError
from napari_moran.io.images.scene import Scene

# As in the marker of the extra `czi`.
_PYTHON_WITHOUT_CZI = (3, 14)


@dataclass(frozen=True)
class Format:
    """A format, known by its first bytes; `module` has `scenes(path)` and may need `library`."""

    name: str
    module: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    library: str = ""

    def scenes(self, path: Path) -> list[Scene]:
        """Return the file's scenes as its library describes them."""
        if self.library and find_spec(self.library) is None:
            if self.name == "CZI" and version_info >= _PYTHON_WITHOUT_CZI:
                raise InputError(
                    f"{path.name} needs {self.library}, which is not built for Python "
                    f"{version_info[0]}.{version_info[1]}; install napari-moran on Python 3.13, "
                    "or export the file as OME-TIFF."
                )
            raise InputError(
                f"{path.name} needs the extra {self.suffixes[0][1:]}; install it with: "
                + install_command(self.library)
            )
        return list(import_module(f"{__package__}.{self.module}").scenes(path))


TIFF = Format(
    "TIFF",
    "tiff",
    (".tif", ".tiff", ".lsm", ".stk", ".btf", ".tf8", ".tf2"),
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
)
ZARR = Format("OME-Zarr", "ome_zarr", (".zarr",))
FORMATS = (
    TIFF,
    Format("PNG", "pictures", (".png",), (b"\x89PNG",)),
    Format("JPEG", "pictures", (".jpg", ".jpeg"), (b"\xff\xd8\xff",)),
    Format("ND2", "nikon", (".nd2",), (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP"), "nd2"),
    Format("CZI", "zeiss", (".czi",), (b"ZISRAWFILE",), "pylibCZIrw"),
    Format("LIF", "leica", (".lif",), library="liffile"),
    Format("OIB", "olympus", (".oib", ".oif"), library="oiffile"),
    ZARR,
)
IMAGE_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)


def format_of(path: Path) -> Format:
    """Return a file's format, by its content where that tells."""
    if path.is_dir():
        if is_zarr(path):
            return ZARR
        raise InputError(f"{path.name} is a folder; choose an image in it.")
    with path.open("rb") as file:
        start = file.read(16)
    for each in FORMATS:
        if start.startswith(each.signatures):
            return each
    for each in FORMATS:
        if path.suffix.lower() in each.suffixes:
            if start and not each.signatures:
                return each
            problem = f"is not the {each.name} file that its name says" if start else "is empty"
            raise InputError(f"{path.name} {problem}; copy or export it again.")
    names = ", ".join(each.name for each in FORMATS)
    raise InputError(f"{path.name} is in none of the formats {names}; export it as TIFF.")


def is_zarr(path: Path) -> bool:
    """Tell whether a folder is a Zarr store."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def install_command(requirement: str) -> str:
    """Return a command that adds a library to this very environment, even one with no pip."""
    python = f'"{executable}"' if " " in executable else executable
    if find_spec("pip") is None:
        return f'uv pip install --python {python} "{requirement}"'
    return f'{python} -m pip install "{requirement}"'
