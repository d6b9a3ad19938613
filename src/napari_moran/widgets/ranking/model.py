"""The cells' scores, and which two of them are looked at."""

from collections.abc import Callable

from napari import Viewer
from psygnal import Signal

from napari_moran.backend.progress import Progress
from napari_moran.backend.similarity.ratings import Calibration
from napari_moran.backend.similarity.result import Similarity
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.batch.collection import Collection, Ranked, Source
from napari_moran.batch.ranking import first_scored
from napari_moran.io.wording import counted
from napari_moran.widgets.model.live import LiveModel
from napari_moran.widgets.model.runner import Later


class RankingModel(LiveModel[Ranked]):
    """Analyses the images that are new, and scores all of them."""

    kind = SimilaritySettings

    # The query, the match or the ratings have changed.
    paired = Signal()

    def __init__(self, viewer: Viewer, later: Later) -> None:
        super().__init__(viewer, later)
        # Gives the images, in the thread of work.
        self.list_sources: Callable[[Progress], list[Source]] = lambda _: []
        # Indices of entries. The user's own line from scores to ratings, if they loaded any.
        self.query: int | None = None
        self.match: int | None = None
        self.ratings: Calibration | None = None
        self._names: list[str | None] = [None, None]
        self._collection = Collection()
        self.changed.connect(self._report)

    @property
    def result(self) -> Similarity | None:
        """The scores on screen."""
        return self.shown.similarity if self.shown else None

    @property
    def scored(self) -> dict[int, str]:
        """The names of the entries that can be the query, by index."""
        notes = self.result.table["note"] if self.result else ()
        return {
            at: self.result.names[at] for at, note in enumerate(notes) if self.result and not note
        }

    def plan(self) -> Callable[[Progress], Ranked]:
        settings, sources = self.settings, self.list_sources

        def work(progress: Progress) -> Ranked:
            ranked = self._collection.rank(sources(progress), settings, progress)
            _ = ranked.similarity.warnings  # slow with many cells, and kept
            return ranked

        self.say("Analysing…")
        return work

    def open_pair(self, query: int | None, match: int | None = None) -> None:
        """Rank against one entry, and show another beside it."""
        self.query, self.match = query, None if query is None else match
        if self.result is not None:
            self._names = [None if at is None else self.result.names[at] for at in (query, match)]
        self.paired.emit()

    def _report(self) -> None:
        names, scored = self.result.names if self.result else [], self.scored
        query, match = (names.index(name) if name in names else None for name in self._names)
        self.open_pair(query if query in scored else next(iter(scored), None), match)
        if (ranked := self.shown) is not None:
            first_scored(ranked.similarity)
            line = f"{counted(len(scored), 'cell')} ranked"
            line += f"; {counted(len(ranked.unreadable), 'image')} not read" * bool(
                ranked.unreadable
            )
            self.say(line, [*ranked.cautions, *ranked.similarity.warnings], ranked.notes)
