"""Writing what a run has for all its images together: the tables, the settings and the report."""

import os
from dataclasses import replace

from napari_moran.batch.recalling import result_folder
from napari_moran.batch.report import write_report
from napari_moran.batch.results import Results, open_results
from napari_moran.io.atomic import atomic_path
from napari_moran.io.results.folder import SETTINGS, ResultFolder, digest_of
from napari_moran.io.results.joined import ENCODING
from napari_moran.io.settings import save_settings


def refresh(folder: ResultFolder | str | os.PathLike[str]) -> Results:
    """Write a result folder's tables and report anew, as after an image was excluded."""
    folder = folder if isinstance(folder, ResultFolder) else result_folder(folder)
    open_results(folder.path)  # so that no lock is left in a folder that is not ours
    with folder.locked():
        return finish(open_results(folder.path))


def finish(results: Results) -> Results:
    """Write the run's files into its locked folder; a table that the user changed is kept."""
    if not results.records:
        return results
    folder, digests, kept = results.folder, dict(results.run.digests), []
    for table in results.tables:
        path = folder.path / f"{table}.csv"
        with atomic_path(path) as partial:
            with partial.open(
                "w", encoding=ENCODING, errors="backslashreplace", newline=""
            ) as file:
                results.join(table, file)
            written, digests[path.name] = digests.get(path.name), digest_of(partial)
            if path.exists() and digest_of(path) not in (written, digests[path.name]):
                kept.append(folder.set_aside(path.name))
    for record in results.records if results.run.format_version == 1 else ():
        folder.save(record)  # those that failed had none
    folder.save_run(run := results.run.upgraded(digests=digests))
    results = replace(results, run=run, kept=[*results.kept, *kept])
    save_settings(
        folder.path / SETTINGS,
        results.recipe.roles,
        files=results.recipe.files,
        calibration=run.calibration,
        images={record.name: record.used for record in results.done},
    )
    write_report(results)
    return results
