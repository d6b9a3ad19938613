"""The command `napari-moran`: arguments and printing only."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from napari_moran import __version__
from napari_moran.backend.errors import InputError
from napari_moran.backend.settings import Settings, SourceSettings, Spec
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.batch.analyses.table import ANALYSES, FINDERS, SIDES
from napari_moran.batch.recipe import Recipe
from napari_moran.batch.time_left import TimeLeft

if TYPE_CHECKING:
    from napari_moran.batch.results import Results

S = TypeVar("S", bound=Settings)

DONE, SOME_FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130
_COMMANDS = {name: each.purpose for name, each in ANALYSES.items()}
_COMMANDS["rank"] = "Rank cells by how alike their clusters are."
_STATUS = (
    "Exit status: 0 if all went well, 1 if some images could not be analysed, "
    "2 if the run was refused or could not be finished, 130 if it was interrupted."
)
_RUN_OPTIONS = (
    "names",
    "control",
    "paired",
    "workers",
    "scheduler",
    "overwrite",
    "discard_corrections",
)
_MOST_WARNINGS = 10


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    terminal = _Terminal()
    try:
        if not words or words[0] not in _COMMANDS:
            return _open(words)
        return (_batch if words[0] in ANALYSES else _rank)(words[0], words[1:], terminal)
    except (InputError, OSError) as error:
        terminal.complain(f"napari-moran: {error}")
        return REFUSED
    except KeyboardInterrupt:
        terminal.complain("napari-moran: Interrupted; run the same command again to finish.")
        return INTERRUPTED


def _open(words: list[str]) -> int:
    parser = _Parser(
        prog="napari-moran",
        usage="%(prog)s [IMAGE ...]\n       %(prog)s COMMAND FILE_OR_FOLDER ... -o OUT [options]",
        description="Open napari with the Moran dock, on these images or on a sample.",
        epilog="commands, which need no display (see napari-moran COMMAND --help):\n"
        + "\n".join(f"  {name:<12}{text}" for name, text in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("images", nargs="*", metavar="IMAGE")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    given, unknown = parser.parse_known_args(words)
    if unknown or any(word.isalpha() and not Path(word).exists() for word in given.images):
        raise InputError(f"Give images to open, or begin with one of: {', '.join(_COMMANDS)}.")
    from napari_moran.widgets.launcher import launch

    launch(given.images)
    return DONE


def _batch(command: str, words: list[str], terminal: "_Terminal") -> int:
    # Which flags there are depends on how the objects are found, so that is read first.
    chooser = _Parser(prog=f"napari-moran {command}", add_help=False)
    _add_choice_of_settings(chooser, command)
    recipe = _saved_recipe(command, chooser.parse_known_args(words)[0])
    parser = _parser(command)
    _add_batch_options(parser, recipe)
    offered = _add_flags(parser, [*recipe.steps[1:], *recipe.finders])
    given = parser.parse_intermixed_args(words)

    values = {name: value for name, value in vars(given).items() if name in offered}
    changes = {name: value for name in recipe.files if (value := vars(given).get(name)) is not None}
    later = [
        _changed([step], {name: values.pop(name) for name in step.specs() if name in values})[0]
        for step in recipe.steps[1:]
    ]
    finders = _changed(recipe.finders, values)
    if channels := vars(given).get("channels"):
        finders = [f.replace(channel=c) for f, c in zip(finders, channels, strict=True)]
    second = finders[1] if finders[1:] else None
    recipe = replace(recipe, steps=(finders[0], *later), second=second, **changes)

    from napari_moran.batch.run import run_batch

    options = {name: getattr(given, name) for name in _RUN_OPTIONS}
    results = run_batch(given.inputs, given.out, recipe, progress=terminal.progress, **options)
    _tell(results, terminal)
    return SOME_FAILED if results.failed else DONE


def _tell(results: "Results", terminal: "_Terminal") -> None:
    images, said = results.images, {*results.cautions, results.images[0].finding}
    warned = [
        f"{each.name}: {text}" for each in images for text in each.warnings if text not in said
    ]
    if len(warned) > _MOST_WARNINGS:
        warned[_MOST_WARNINGS:] = [f"{len(warned) - _MOST_WARNINGS} more warnings in summary.csv."]
    problems = [f"{image.name}: {image.problem}" for image in results.failed]
    for line in (*results.cautions, *warned, *problems):
        terminal.complain(line)
    if len(images) > 1:
        terminal.say("\n".join([results.describe(), results.design.describe(), *results.notes]))
    elif results.done:
        terminal.say(f"{images[0].name}: {images[0].finding}")
    if results.reused:
        terminal.say(f"Finished by an earlier run: {results.reused:,}.")
    if results.kept:
        terminal.say(f"Kept, since this run would have replaced it: {', '.join(results.kept)}.")
    if results.passed_over:
        terminal.say(f"Passed over, and listed in the report: {len(results.passed_over):,}.")
    if results.done:
        terminal.say(f"Results and report.html are in {results.out}")


def _rank(command: str, words: list[str], terminal: "_Terminal") -> int:
    parser = _parser(command)
    parser.add_argument("--query", metavar="NAME", help="The cell to rank the others against.")
    parser.add_argument("--ratings", metavar="FILE", help="A table of people's ratings of pairs.")
    settings = SimilaritySettings()
    offered = _add_flags(parser, [settings])
    given = parser.parse_intermixed_args(words)

    from napari_moran.batch.ranking import rank_files
    from napari_moran.io.settings import load_settings

    if given.settings:
        settings = load_settings(given.settings, SimilaritySettings)
    values = {name: value for name, value in vars(given).items() if name in offered}
    run = rank_files(
        [*map(Path, given.inputs)],
        Path(given.out),
        _changed([settings], values)[0],
        names=given.names,
        query=given.query,
        ratings=given.ratings and Path(given.ratings),
        overwrite=given.overwrite,
        progress=terminal.progress,
    )
    for name, cause in run.unreadable.items():
        terminal.complain(f"{name}: {cause}")
    terminal.say("\n".join(run.lines))
    return SOME_FAILED if run.unreadable else DONE


def _parser(command: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"napari-moran {command}",
        usage="%(prog)s FILE_OR_FOLDER ... -o OUT [options]",
        description=_COMMANDS[command],
        epilog=_STATUS,
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FILE_OR_FOLDER", help="Images, or folders of them.")
    add("-o", "--out", required=True, help="The folder for the results.")
    add("--overwrite", action="store_true", help="Discard the results that are in OUT.")
    add(
        "--names",
        "--sheet",
        metavar="PATTERN_OR_FILE",
        help='What says group, replicate and channel: a pattern such as "{group}_{animal}_{field}'
        '_{channel}", a sample sheet, or "folders". By default subfolders and names are read.',
    )
    _add_choice_of_settings(parser, command)
    return parser


def _add_choice_of_settings(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("--settings", metavar="FILE", help="Saved by a dock or by a run; flags override it.")
    analysis = ANALYSES.get(command)
    if analysis and analysis.after:
        add(
            "--using",
            choices=[name for name in FINDERS if not ANALYSES[name].annotated],
            help="How objects are found, and so which flags there are.",
        )
    for role in SIDES if analysis and analysis.channels == 2 else ():
        add(f"--{role}-settings", metavar="FILE", help=f"How the {role} channel is analysed.")


def _add_batch_options(parser: argparse.ArgumentParser, recipe: Recipe) -> None:
    add = parser.add_argument
    if recipe.annotated and not recipe.relation:
        usual = "By default NAME.labels.tif, NAME_mask.png, NAME_cp_masks.png, NAME.zip or the like"
        add(
            "--labels", dest="annotation", metavar="FILE", help=f'{usual}; or "masks/{{name}}.tif".'
        )
    elif recipe.annotated:
        usual = "By default NAME.mask.tif, NAME.roi, NAME.zip, NAME.points.csv or the like"
        add("--annotation", metavar="FILE", help=f'{usual}; "{{name}}.*.zip" is several observers.')
    if recipe.takes_pair:
        two = {"nargs": 2, "metavar": ("FIRST", "SECOND")}
        add("--channels", **two, help="Needed if a file has more than two.")  # type: ignore[arg-type]
        add("--pair", **two, help="What tells two files apart, as in _pre _post.")  # type: ignore[arg-type]
        add("--single-stain", metavar="FILE", help="A control that shows the bleed-through.")
    add("--control", metavar="GROUP", help="The group that the others are compared with.")
    switch = {"action": argparse.BooleanOptionalAction}
    add("--paired", **switch, help="Whether the groups share their replicates.")  # type: ignore[arg-type]
    add("--per-image", **switch, help="Choose size and contrast anew on each unrelated picture.")  # type: ignore[arg-type]
    add("--discard-corrections", action="store_true", help="Drop those made by hand in OUT.")
    add("--region", metavar="FILE", help='ROIs or a mask, for all or each, as in "{name}.roi".')
    add("--workers", type=int, metavar="N", help="How many cores to use; all by default.")
    add("--scheduler", metavar="ADDRESS", help="Use this dask.distributed cluster instead.")


def _saved_recipe(command: str, given: argparse.Namespace) -> Recipe:
    using = vars(given).get("using")
    analysis = ANALYSES[command]
    recipe = Recipe(*filter(None, [analysis.after, analysis.settings()]))
    recipe = Recipe.load(given.settings, command) if given.settings else recipe
    if using and using != recipe.finder.analysis:
        recipe = replace(recipe, steps=(FINDERS[using](), *recipe.steps[1:]), second=None)
    if path := vars(given).get("first_settings"):
        steps = Recipe.load(path).finder, *recipe.steps[1:]
        recipe = replace(recipe, steps=steps, second=recipe.finders[1])
    if path := vars(given).get("second_settings"):
        recipe = replace(recipe, second=Recipe.load(path).finder)
    return recipe


def _add_flags(parser: argparse.ArgumentParser, offered: Sequence[Settings]) -> set[str]:
    """Add a flag for each setting, and return their names; of two alike, the first has it."""
    groups, names = {}, set()
    for settings in offered:
        specs = sorted(
            (s for s in settings.specs().values() if s.kind in (bool, int, float, str)),
            key=lambda s: s.name in SourceSettings.specs(),
        )
        for spec in (spec for spec in specs if spec.name not in names):
            title = f"{settings.analysis} settings" + f", with --method {spec.method}" * bool(
                spec.method
            )
            title = "the image" if spec.name in SourceSettings.specs() else title
            if title not in groups:
                groups[title] = parser.add_argument_group(title)
            groups[title].add_argument(
                _flag(spec.name), default=argparse.SUPPRESS, **_details(spec)
            )
            names.add(spec.name)
    return names


def _details(spec: Spec) -> dict[str, Any]:
    unset = "auto" if spec.automatic else "none"

    def value(text: str) -> Any:
        if spec.optional and text.casefold() in ("auto", "none"):
            return None
        typed: Any = text
        with suppress(ValueError):  # the check then says what is wanted
            typed = spec.kind(text)
        try:
            return spec.checked(typed)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from error

    default = ("no", "yes")[spec.default] if isinstance(spec.default, bool) else spec.default
    facts = [spec.unit, f"default: {unset if default is None else default}"]
    text = f"{spec.help} ({'; '.join(filter(None, facts))})".replace("%", "%%")
    if spec.kind is bool:
        return {"action": argparse.BooleanOptionalAction, "help": text}
    metavar = "|".join(spec.choices) or {int: "N", float: "X", str: "TEXT"}[spec.kind]
    return {"type": value, "metavar": metavar, "help": text}


def _changed(settings: list[S], values: dict[str, Any]) -> list[S]:
    """Apply flags to the settings that have them, and refuse one that would have no effect."""
    changed = [
        each.replace(**{name: value for name, value in values.items() if name in each.specs()})
        for each in settings
    ]
    for name in values:
        needs = [each.needed_by(name) for each in changed if name in each.specs()]
        if all(needs) and (needed := needs[0]):
            raise InputError(f"{_flag(name)} has an effect only with --{' '.join(needed)}.")
    return changed


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


class _Terminal:
    """Lines of text, under which a terminal also shows the progress."""

    def __init__(self) -> None:
        self._time_left, self._shown, self._tenths = TimeLeft(), "", 0
        if hasattr(sys.stdout, "reconfigure"):  # names in any script, on any console
            sys.stdout.reconfigure(errors="backslashreplace")

    def progress(self, done: int, total: int) -> None:
        text = self._time_left.describe(done, total)
        if sys.stderr.isatty():
            self._show(text if total > 1 else "")
        elif total > 10 and 10 * done // total > self._tenths:  # a log gets ten lines at most
            self._tenths = 10 * done // total
            print(text, file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        self._show("")
        print(text)

    def complain(self, text: str) -> None:
        self._show("")
        print(text, file=sys.stderr)

    def _show(self, text: str) -> None:
        if text != self._shown:
            print(f"\r{'':{len(self._shown)}}\r{text}", end="", file=sys.stderr, flush=True)
            self._shown = text
