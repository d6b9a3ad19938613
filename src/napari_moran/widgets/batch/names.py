"""What the files of the chosen folder are, as read and then edited by the user."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from psygnal import Signal

from napari_moran.backend.errors import InputError
from napari_moran.backend.progress import Progress
from napari_moran.batch.design import Design, read_design, rows_of, scenes_in
from napari_moran.batch.inputs import find_images
from napari_moran.batch.naming.sample import Sample, file_of, one_spelling, with_fields
from napari_moran.widgets.model.base import DockModel

_TYPING_MS = 300


class Names:
    """`rows` has every file, or each of its scenes; those in `unused` are left out of a run."""

    changed = Signal()

    def __init__(self, model: DockModel) -> None:
        self._model, self._reader = model, model.new_runner()
        self.folder: Path | None = None
        # As `read_design` takes it.
        self.way: Design | str | Path | None = None
        self.rows: dict[str, Sample] = {}
        self.unused: set[str] = set()
        self.line = ""
        self._read, self._edited = Design({}), False

    @property
    def asked(self) -> Design | str | Path | None:
        """What a run is given; unless the table was edited, it reads the folder as it is then."""
        return self.design.checked() if self._edited else self.way or ""

    @property
    def as_found(self) -> bool:
        """Whether the folder is read as Calibrate on reads it."""
        return not (self._edited or self.way)

    @property
    def design(self) -> Design:
        """The table as it stands."""
        used = {file: sample for file, sample in self.rows.items() if file not in self.unused}
        return Design(used, self._read.unit, () if self._edited else self._read.notes)

    def read(self, folder: Path | None, way: Design | str | Path | None) -> None:
        """Read another folder, or in another way, once the typing rests."""
        self.folder, self.way, self._edited = folder, way, False
        self._reader.cancel()
        self._show(Design({}), [])
        self._model.soon(self._start, _TYPING_MS)

    def edit(self, files: Iterable[str], role: str, value: str) -> None:
        """Set the group, replicate or channel; the first two hold for a file's whole field."""
        if role == "channel":
            whole = {*map(file_of, files)}
            own = {row: each for row, each in self.rows.items() if file_of(row) in whole}
            self.rows |= {row: replace(each, channel=value.strip()) for row, each in own.items()}
            self.rows = with_fields({f: replace(s, field="") for f, s in self.rows.items()})
        else:
            self.rows |= {f: replace(self.rows[f], **{role: value}) for f in self._fields(files)}
            self.rows = one_spelling(self.rows)
        self._announce(edited=True)

    def use(self, files: Iterable[str], used: bool) -> None:
        """Take these files' fields into the run, or leave them out."""
        fields = self._fields(files)
        self.unused = self.unused - fields if used else self.unused | fields
        self._announce(edited=True)

    def _fields(self, files: Iterable[str]) -> set[str]:
        everything = Design(self.rows)
        return {each for file in files for each in (file, *everything.siblings(file).values())}

    def _start(self) -> None:
        folder, way = self.folder, self.way
        if folder is None:
            return

        def work(_: Progress) -> tuple[Design, list[str]]:
            listing = find_images(folder)
            design, files = read_design(listing, way), map(listing.relative, listing.images)
            return design, rows_of(files, design.samples, scenes_in(listing))

        def failed(error: Exception) -> None:
            if not isinstance(error, InputError):
                self._model.fail(error)
            self.line = str(error)
            self.changed.emit()

        self._reader.submit(work, lambda read: self._show(*read), failed)

    def _show(self, design: Design, files: list[str]) -> None:
        self._read = design
        self.rows = with_fields({file: design.samples.get(file, Sample()) for file in files})
        self.unused = self.rows.keys() - design.samples.keys()
        self._announce(edited=False)

    def _announce(self, *, edited: bool) -> None:
        self._edited = edited
        self.line = self.design.describe() if self.rows else ""
        if edited:
            self._model.mention("Run applies the names; finished images are not analysed again.")
        self.changed.emit()
