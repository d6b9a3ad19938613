"""The settings that segmentation and detection share."""

from dataclasses import dataclass

from napari_moran.backend.settings import SourceSettings


@dataclass(frozen=True, kw_only=True)
class FinderSettings(SourceSettings):
    """Which of the objects found are kept, and in which cells they are counted."""
