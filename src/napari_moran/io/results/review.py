"""What the user decided about a finished run: exclusions, the control and pairing."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from napari_moran.backend.errors import InputError
from napari_moran.io.atomic import write_text

_FILE = Path(".napari-moran", "review.json")
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Review:
    """Decisions that outlive a rerun. `excluded` has the reason by the image's name."""

    excluded: Mapping[str, str] = field(default_factory=dict)
    control: str | None = None
    paired: bool | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a result folder's decisions; it may have none."""
        path = folder / _FILE
        if not path.is_file():
            return cls()
        try:
            stored = dict(json.loads(path.read_bytes()))
            if stored.pop("format_version") != _FORMAT_VERSION:
                raise ValueError("another version wrote it")
            review = cls(**stored)
            return replace(review, excluded={k: str(v) for k, v in dict(review.excluded).items()})
        except (OSError, ValueError, TypeError, KeyError) as error:
            # Going on without them would silently bring excluded images back.
            raise InputError(
                f"Cannot read the exclusions in {path} ({error}); restore that file, or delete it."
            ) from error

    def save(self, folder: Path) -> None:
        """Keep the decisions in a result folder."""
        stored = {"format_version": _FORMAT_VERSION} | asdict(self)
        write_text(folder / _FILE, json.dumps(stored, indent=1))

    def excluding(self, reasons: Mapping[str, str | None]) -> Self:
        """Return a copy with these images excluded; a reason of None takes one back in."""
        if any(reason is not None and not reason.strip() for reason in reasons.values()):
            raise InputError("Give a reason for the exclusion; the report lists it.")
        merged = {**self.excluded, **reasons}
        return replace(self, excluded={name: why.strip() for name, why in merged.items() if why})
