"""What the command prints."""

import sys
from typing import TYPE_CHECKING

from napari_moran.batch.time_left import TimeLeft

if TYPE_CHECKING:
    from tqdm import tqdm

    from napari_moran.batch.results import Results

_MOST_WARNINGS, _MOST_NAMES = 10, 4
_BAR = "{percentage:3.0f}%|{bar}| COUNT{elapsed} so far, {remaining} left"


class Terminal:
    """Lines of text, and a progress bar; a log gets ten lines in its place."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        # The steps within a single image are not worth counting aloud.
        self.counts_images = True
        self._time_left, self._tenths = TimeLeft(), 0
        if hasattr(sys.stdout, "reconfigure"):  # names in any script, on any console
            sys.stdout.reconfigure(errors="backslashreplace")

    def progress(self, done: int, total: int) -> None:
        """Show how far the work has come."""
        if not sys.stderr.isatty():
            if self.counts_images and total > 10 and 10 * done // total > self._tenths:
                self._tenths = 10 * done // total
                print(self._time_left.describe(done, total), file=sys.stderr, flush=True)
        elif total > 1:
            if self._bar is None:
                from tqdm import tqdm

                form = _BAR.replace("COUNT", "{n_fmt} of {total_fmt}, " * self.counts_images)
                self._bar = tqdm(total=total, leave=False, bar_format=form, miniters=0)
            if total != self._bar.total or done < self._bar.n:
                self._bar.reset(total)
            if done > self._bar.n:
                self._bar.update(done - self._bar.n)
            self._bar.refresh()

    def say(self, text: str) -> None:
        """Print a result."""
        self._end_bar()
        print(text)

    def complain(self, text: str) -> None:
        """Print a warning or an error."""
        self._end_bar()
        print(text, file=sys.stderr)

    def tell(self, results: "Results") -> None:
        """Print what a batch gave, and first of all what makes it doubtful."""
        from napari_moran.batch.experiment import Experiment

        images, said = results.images, {*results.cautions, results.images[0].finding}
        warned = [
            f"{each.name}: {text}" for each in images for text in each.warnings if text not in said
        ]
        if len(warned) > _MOST_WARNINGS:
            warned[_MOST_WARNINGS:] = [
                f"{len(warned) - _MOST_WARNINGS} more warnings in summary.csv."
            ]
        by_cause: dict[str, list[str]] = {}
        for image in results.failed:
            by_cause.setdefault(image.problem, []).append(image.name)
        problems = [f"{_some(names)}: {cause}" for cause, names in by_cause.items()]
        for line in (*results.cautions, *warned, *problems):
            self.complain(line)
        if len(images) > 1:
            design = results.design
            named = [design.describe()] * bool(design.groups or design.channels or design.notes)
            lines = results.describe(), *named, *results.notes, *Experiment(results).findings()
            self.say("\n".join(lines))
        elif results.done:
            self.say(f"{images[0].name}: {images[0].finding}")
        if results.reused:
            self.say(f"Finished by an earlier run: {results.reused:,}.")
        if results.kept:
            self.say(f"Kept, since this run would have replaced it: {', '.join(results.kept)}.")
        if results.passed_over:
            self.say(f"Passed over, and listed in the report: {len(results.passed_over):,}.")
        if results.done:
            self.say(f"Results and report.html are in {results.out}")

    def _end_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0)
