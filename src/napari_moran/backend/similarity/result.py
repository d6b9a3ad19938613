"""The scores between cells, and what can be asked of them."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from napari_moran.backend.clusters.published.features import outside_range
from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.similarity.entries import Entry
from napari_moran.backend.similarity.groups import GroupTest, clustered_order, permutation_test
from napari_moran.backend.similarity.scores import paper_calibration
from napari_moran.backend.similarity.settings import SimilaritySettings


@dataclass(frozen=True, eq=False, repr=False)
class Similarity:
    """How alike every two cells are.

    Attributes
    ----------
    scores
        A matrix for "profile" and one for "published". An unscored cell's row and column are NaN.
    cautions
        What the calibration leaves in doubt; they lead the `warnings`.
    """

    entries: tuple[Entry, ...]
    scores: Mapping[str, Array]
    settings: SimilaritySettings
    cautions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.settings.method} similarity of {len(self.entries)} cells>"

    @property
    def matrix(self) -> Array:
        """The scores by the chosen method, in the order of `names`."""
        return self.scores[self.settings.method]

    @cached_property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    @cached_property
    def order(self) -> Array:
        """The scored cells' indices, with alike cells side by side."""
        return clustered_order(self.matrix)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a cell: clusters, pieces outside the paper's ranges, and why it is unscored."""
        step, features = self.settings.step, self.settings.features
        lost = [
            outside_range(entry.pieces[step], features) if entry.pieces else np.zeros(0)
            for entry in self.entries
        ]
        scored = np.isfinite(self.matrix.diagonal())
        columns = {
            "index": range(len(self.entries)),
            "name": self.names,
            "group": [entry.group for entry in self.entries],
            "clusters": [entry.clusters for entry in self.entries],
            "pieces": [len(each) for each in lost],
            "outside_range": [np.count_nonzero(each) for each in lost],
            "note": [
                "" if has_score else f"Unscored: {entry.problem or self._why_unscored(entry)}"
                for entry, has_score in zip(self.entries, scored, strict=True)
            ],
        }
        return pd.DataFrame(columns)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What to know before trusting the scores."""
        table, total, found = self.table, len(self.entries), [*self.cautions]
        if unscored := (table["note"] != "").sum():
            found.append(f"Unscored: {unscored} of {total} cells, listed last.")
        if lost := table["outside_range"].sum():
            found.append(
                f"The published score leaves out {lost} of {table['pieces'].sum()} pieces, which "
                "lie outside the paper's ranges (area to 200 px, intensity 0 to 4096)."
            )
        known = ["µm" in entry.profiles for entry in self.entries if entry.profiles]
        if any(known) and not all(known):
            found.append(
                f"The pixel size of {known.count(False)} of {total} cells is unknown, "
                "so their pairs are compared in pixels."
            )
        if len({entry.dimensions for entry in self.entries}) > 1:
            found.append("Planes and volumes are mixed; project the volumes to compare densities.")
        return tuple(found)

    def find(self, name: str) -> int:
        """Return the index of a cell; its folder, extension and letter case may be left out."""
        if name in self.names:
            return self.names.index(name)
        matches = self._spellings.get(name.strip().replace("\\", "/").casefold(), set())
        if len(matches) == 1:
            return next(iter(matches))
        problem = "Several cells are" if matches else "No cell is"
        example = self.names[min(matches, default=0)]
        raise InputError(f"{problem} named {name!r:.80}; give a name such as {example!r}.")

    def rank(self, index: int | str) -> pd.DataFrame:
        """Return the other cells with both scores, the most alike first and the unscored last.

        `index` is the query's place in `names`, or its name.
        """
        query = self.scored(index)
        table = self.table.copy()
        published = self.scores["published"][query]
        table.insert(3, "profile", self.scores["profile"][query])
        table.insert(4, "published", published)
        table.insert(5, "published_prime", paper_calibration(published))
        order = np.argsort(-self.matrix[query], kind="stable")  # NaN sorts last
        table = table.iloc[order[order != query]].reset_index(drop=True)
        places = pd.Series(table.index + 1, dtype="Int64").where(table["note"] == "")
        table.insert(0, "rank", places)
        return table

    def group_test(self, progress: Progress = silent) -> GroupTest:
        """Test whether cells within a group are more alike than cells between groups."""
        groups, fields = zip(*((entry.group, entry.field) for entry in self.entries), strict=True)
        used = self.settings
        return permutation_test(self.matrix, groups, fields, used.permutations, used.seed, progress)

    def scored(self, index: int | str) -> int:
        """Return a query's index, or raise InputError if it is unscored."""
        at = self.find(index) if isinstance(index, str) else operator.index(index)
        total = len(self.entries)
        if not -total <= at < total:
            raise InputError(f"There is no cell {at}; choose one from 0 to {total - 1}.")
        if np.isnan(self.matrix[at, at]):
            why = self._why_unscored(self.entries[at])
            raise InputError(f"{self.names[at]} is unscored ({why}); choose another query.")
        return at % total

    def _why_unscored(self, entry: Entry) -> str:
        if not entry.pieces and not entry.clusters:
            return "no clusters"
        if self.settings.method == "profile":
            return "no clusters by the adaptive method"
        if not entry.pieces:
            return "the published method needs a plane"
        step = self.settings.step
        if len(entry.pieces[step]["area"]):
            return "every piece lies outside the paper's ranges"
        return f"no clusters at step {step}"

    @cached_property
    def _spellings(self) -> dict[str, set[int]]:
        spellings: dict[str, set[int]] = {}
        for at, entry in enumerate(self.entries):
            path, cell = PurePath(entry.field), entry.name.removeprefix(entry.field)
            for field in (entry.field, entry.field.removesuffix(path.suffix), path.name, path.stem):
                spellings.setdefault((field + cell).casefold(), set()).add(at)
        return spellings
