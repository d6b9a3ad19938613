"""A finished run, read from its folder with nothing recomputed."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TextIO

import pandas as pd

from napari_moran.backend.errors import InputError
from napari_moran.batch import calibrations
from napari_moran.batch.analyses.table import ANALYSES, TABLES
from napari_moran.batch.calibrations import Calibration
from napari_moran.batch.design import Design
from napari_moran.batch.naming.sample import Sample
from napari_moran.batch.recalling import files_of, result_folder, run_in_settings, stored_images
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.unusual import unlike_groups
from napari_moran.io.results.folder import ResultFolder
from napari_moran.io.results.joined import join_tables, read_joined
from napari_moran.io.results.records import Record, Run
from napari_moran.io.results.review import Review
from napari_moran.io.wording import counted


@dataclass(frozen=True, repr=False)
class Results:
    """What a result folder holds; see `open_results`.

    Attributes
    ----------
    records
        One for each image, with its `name`, `count`, `warnings`, `problem` and `files`.
    images_root
        The folder of the images, where it is now; None if it was not found.
    reused, kept
        After `run_batch`: how many images an earlier run had finished, and the names under which
        tables that the user had changed were kept.
    """

    folder: ResultFolder
    run: Run
    records: list[Record]
    images_root: Path | None
    reused: int = 0
    kept: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return " ".join([f"<{self.describe()[:-1]}, in {self.out}>", *self.cautions[:1]])

    @property
    def out(self) -> Path:
        """The result folder."""
        return self.folder.path

    @property
    def images(self) -> list[Record]:
        """The `records`."""
        return self.records

    @property
    def done(self) -> list[Record]:
        """The images that were analysed."""
        return [record for record in self.records if not record.problem]

    @property
    def failed(self) -> list[Record]:
        """The images that could not be analysed."""
        return [record for record in self.records if record.problem]

    @property
    def passed_over(self) -> list[str]:
        """The masks, earlier results and other pictures that lay beside the images."""
        return self.run.passed_over

    @cached_property
    def recipe(self) -> Recipe:
        """The settings as they were asked for."""
        return Recipe.stored(self.run.settings, self.run.files)

    @property
    def title(self) -> str:
        """The analysis, and the name of the images' folder."""
        return f"{ANALYSES[self.recipe.analysis].title}: {PureWindowsPath(self.run.root).name}"

    @property
    def main(self) -> str:
        """The column of the summary that is the main result."""
        analysis = ANALYSES[self.recipe.analysis]
        main, physical = analysis.main, analysis.main_in_um
        if physical and physical in self.summary:
            known = self.summary[[main, physical]].count()
            main = physical if known[physical] == known[main] else main
        by_cell = self.recipe.cells or self.recipe.finder.cells_from
        return "count_per_cell" if main == "count" and by_cell and not self.recipe.region else main

    @cached_property
    def design(self) -> Design:
        """Each file's group, replicate and channel."""
        if self.run.design:
            stored = self.run.design
            return replace(Design.from_dict(stored), notes=tuple(stored.get("notes", ())))
        return Design({file: Sample(r.group) for r in self.records for file in files_of(r)})

    @cached_property
    def review(self) -> Review:
        """The exclusions, the control group and the pairing."""
        return Review.load(self.out)

    @cached_property
    def calibration(self) -> list[Calibration]:
        """The values that were fixed, for each channel and each set of images."""
        stored = map(Calibration.from_dict, self.run.calibration)
        return [each for each in stored if each.images and (each.values or each.warnings)]

    @property
    def notes(self) -> list[str]:
        """A line on each calibration: which images went together, and its values."""
        fixed = [each for each in self.calibration if each.values]
        return [each.describe(self.recipe.roles[each.role], self.calibration) for each in fixed]

    @cached_property
    def cautions(self) -> list[str]:
        """What to know before trusting any comparison, the gravest first."""
        lines = calibrations.cautions(self.calibration, {r.name: r.group for r in self.done})
        if len(versions := sorted({record.version for record in self.done})) > 1:
            lines.append(
                f"Counts may not be comparable: napari-moran {' and '.join(versions)} each "
                "analysed some of the images; overwrite (--overwrite) to treat all alike."
            )
        lines += unlike_groups([r for r in self.done if r.name not in self.review.excluded])
        lines += [warning for each in self.calibration for warning in each.warnings]
        if missing := len(set(self.run.images) - {record.name for record in self.records}):
            lines.append(f"{counted(missing, 'image')} not analysed yet; run again to finish.")
        changed = [file for record in self.done for file in self.folder.changed(record)]
        if labels := [file for file in changed if file.endswith(".labels.tif")]:
            lines.append(f"{labels[0]} was changed after it was measured; run again to measure it.")
        return list(dict.fromkeys(lines))

    def describe(self) -> str:
        """Return one line on the run."""
        if not self.records:
            return f"No image's record; tables: {', '.join(self.tables) or 'none'}."
        if not (done := self.done):
            return "No image could be analysed."
        text = counted(len(self.records), "image")
        if self.failed:
            text = f"{len(done):,} of {text}"
        objects = counted(sum(record.count or 0 for record in done), "object").lower()
        if self.recipe.takes_pair:
            objects += f" in {done[0].channel or 'the first channel'}"
        if (what := ANALYSES[self.recipe.analysis].counted) and self.main in self.summary:
            whole = self.summary.loc[self.summary["region"] == "all", self.main]
            objects = counted(int(whole.sum()), what).lower()
        counts = {
            "left out by the rule": sum(record.left_out for record in done),
            "edited by hand": sum(record.edited for record in done),
            "deleted by hand": sum(record.deleted for record in done),
        }
        more = "".join(f"; {number:,} {what}" for what, number in counts.items() if number)
        return f"{text} analysed, with {objects}{more}."

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row an image, region and frame."""
        return self.table("summary")

    @cached_property
    def objects(self) -> pd.DataFrame:
        """One row an object."""
        return self.table("objects")

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row a cell; none if objects were not counted in cells."""
        return self.table("cells")

    @property
    def tables(self) -> list[str]:
        """The names of the tables that this run has."""
        if not self.records:
            return sorted(path.stem for path in self.out.glob("*.csv"))
        names = {"summary"}.union(*(record.tables for record in self.records))
        return [name for name in TABLES if name in names]

    def table(self, name: str) -> pd.DataFrame:
        """Return one of the `tables` as it was measured, with the image's name in `image`."""
        if name not in self.tables:
            return pd.DataFrame()
        if not self.records:  # a ranking, or only the tables were handed on
            return read_joined(self.out / f"{name}.csv")
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as file:
            self.join(name, file, named=True)
            file.seek(0)
            return read_joined(file)

    def join(self, name: str, file: TextIO, *, named: bool = False) -> None:
        """Write a table as CSV, each image's rows beginning with what the image is."""
        having = [r for r in self.records if name in r.tables or name == "summary"]
        parts = [None if r.problem else self.folder.part(r.name, f"{name}.csv") for r in having]
        origins: list[dict[str, object]] = [{"image": r.name} if named else {} for r in having]
        for record, origin in zip(having, origins, strict=True):
            origin |= {"group": record.group, "replicate": record.replicate}
            origin |= {
                key: record.used[key] for key in ("file", "second_file") if key in record.used
            }
            origin |= {"series": record.series, "scene": record.used["scene"]}
            origin["excluded"] = self.review.excluded.get(record.name, "")
        # Whoever opens nothing but the summary must not miss a caution.
        endings = [
            {"warnings": " ".join(dict.fromkeys(self.cautions + r.warnings)), "problem": r.problem}
            for r in having
            if name == "summary"
        ]
        join_tables(file, parts, origins, endings)


def open_results(
    folder: str | os.PathLike[str], *, images: str | os.PathLike[str] | None = None
) -> Results:
    """Open the result folder of a batch, with nothing recomputed and nothing written.

    Parameters
    ----------
    folder
        As `run_batch`, the command or the dock wrote it, in any version. It may have been moved.
        Of a ranking's folder, `.table(name)` gives the tables.
    images
        The folder of the images, if it was moved and no longer lies beside the results. The
        tables need no images.

    Returns
    -------
    Results
        With the tables `.summary`, `.objects` and `.cells`, a record for each of its `.images`,
        and the `.recipe`, `.calibration` and `.cautions`.

    Examples
    --------
    >>> import tempfile, tifffile, napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> folder = Path(tempfile.mkdtemp())
    >>> tifffile.imwrite(folder / "a.tif", puncta(size=128).image.data)
    >>> run = nm.run_batch(folder / "a.tif", folder / "results")
    >>> open_results(run.out).objects.equals(run.objects)
    True
    """
    opened, run = result_folder(folder), Run()
    with suppress(InputError):  # of a later format, the tables can still be read
        run = opened.run()
    if not run.settings:
        if not any((opened.path / name).is_file() for name in ("summary.csv", "ranking.csv")):
            raise InputError(
                f"{opened.path} holds no results of a batch; choose its output folder."
            )
        return Results(opened, run_in_settings(opened.path), [], None)
    return Results(opened, *stored_images(opened, run, images))
