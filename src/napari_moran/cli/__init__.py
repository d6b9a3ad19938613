"""The command `napari-moran`: arguments and printing only."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_moran import __version__
from napari_moran.backend.errors import InputError
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.batch.analyses.table import ANALYSES
from napari_moran.cli.flags import add_flags, with_flags
from napari_moran.cli.options import (
    COMMANDS,
    Parser,
    add_batch_options,
    add_choice_of_settings,
    command_parser,
    saved_recipe,
)
from napari_moran.cli.process import Process, run_and_leave
from napari_moran.cli.terminal import Terminal

DONE, SOME_FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_RUN_OPTIONS = (
    "names",
    "control",
    "paired",
    "workers",
    "scheduler",
    "overwrite",
    "discard_corrections",
)


def program() -> int:
    """Run the command as a program of its own; napari's window is left to end as it likes."""
    return run_and_leave(main) if COMMANDS.keys() & sys.argv[1:2] else main()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    terminal = Terminal()
    try:
        if not words or words[0] not in COMMANDS:
            return _open(words)
        run = _batch if words[0] in ANALYSES else _rank
        return run(words[0], words[1:], terminal, Process(own=arguments is None))
    except (InputError, OSError) as error:
        terminal.complain(f"napari-moran: {error}")
        return REFUSED
    except KeyboardInterrupt:
        terminal.complain("napari-moran: Interrupted; run the same command again to finish.")
        return INTERRUPTED


def _open(words: list[str]) -> int:
    parser = Parser(
        prog="napari-moran",
        usage="%(prog)s [IMAGE ...]\n       %(prog)s COMMAND FILE_OR_FOLDER ... -o OUT [options]",
        description="Open napari with the Moran dock, on these images or on a sample.",
        epilog="commands, which need no display (see napari-moran COMMAND --help):\n"
        + "\n".join(f"  {name:<12}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("images", nargs="*", metavar="IMAGE")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    given, unknown = parser.parse_known_args(words)
    if unknown or any(word.isalpha() and not Path(word).exists() for word in given.images):
        raise InputError(f"Give images to open, or begin with one of: {', '.join(COMMANDS)}.")
    from napari_moran.widgets.launcher import launch

    launch(given.images)
    return DONE


def _batch(command: str, words: list[str], terminal: Terminal, process: Process) -> int:
    # Which flags there are depends on how the objects are found, so that is read first.
    chooser = Parser(prog=f"napari-moran {command}", add_help=False)
    add_choice_of_settings(chooser, command)
    recipe = saved_recipe(command, chooser.parse_known_args(words)[0])
    parser = command_parser(command)
    add_batch_options(parser, recipe)
    offered = add_flags(parser, [*recipe.steps[1:], *recipe.finders])
    given = parser.parse_intermixed_args(words)

    values = {name: value for name, value in vars(given).items() if name in offered}
    changes = {name: value for name in recipe.files if (value := vars(given).get(name)) is not None}
    later = [
        with_flags([step], {name: values.pop(name) for name in step.specs() if name in values})[0]
        for step in recipe.steps[1:]
    ]
    finders = with_flags(recipe.finders, values)
    if channels := vars(given).get("channels"):
        finders = [f.replace(channel=c) for f, c in zip(finders, channels, strict=True)]
    second = finders[1] if finders[1:] else None
    recipe = replace(recipe, steps=(finders[0], *later), second=second, **changes)

    analysis, paths = ANALYSES[command], [*map(Path, given.inputs)]
    if all(path.suffix.lower() in _TABLES for path in paths) and analysis.has("from_tables"):
        process.collect_garbage()
        for line, warnings in analysis.call(
            "from_tables", paths, Path(given.out), recipe.finder, recipe.steps[-1], given.overwrite
        ):
            terminal.say(line)
            for warning in warnings:
                terminal.complain(warning)
        return DONE

    if len(paths) == 1 and paths[0].is_file():  # several images go to workers
        process.start_kernels(given.workers)
    from napari_moran.batch.run import run_batch

    def planned(jobs: Sequence[object]) -> None:
        terminal.counts_images = len(jobs) > 1
        process.collect_garbage()

    options = {name: getattr(given, name) for name in _RUN_OPTIONS}
    results = run_batch(
        given.inputs,
        given.out,
        recipe,
        progress=terminal.progress,
        planned=planned,
        **options,
    )
    terminal.tell(results)
    return SOME_FAILED if results.failed else DONE


def _rank(command: str, words: list[str], terminal: Terminal, process: Process) -> int:
    parser = command_parser(command)
    parser.add_argument("--query", metavar="NAME", help="The cell to rank the others against.")
    parser.add_argument("--ratings", metavar="FILE", help="A table of people's ratings of pairs.")
    settings = SimilaritySettings()
    offered = add_flags(parser, [settings])
    given = parser.parse_intermixed_args(words)

    process.start_kernels()
    from napari_moran.batch.ranking import rank_files
    from napari_moran.io.settings import load_settings

    if given.settings:
        settings = load_settings(given.settings, SimilaritySettings)
    values = {name: value for name, value in vars(given).items() if name in offered}
    process.collect_garbage()
    run = rank_files(
        [*map(Path, given.inputs)],
        Path(given.out),
        with_flags([settings], values)[0],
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
