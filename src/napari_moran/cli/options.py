"""The options that are no settings, and the recipe that they start from."""

import argparse
from dataclasses import replace
from typing import Any, NoReturn

from napari_moran.backend.errors import InputError
from napari_moran.batch.analyses.table import ANALYSES, FINDERS, SIDES
from napari_moran.batch.recipe import Recipe

COMMANDS = {name: each.purpose for name, each in ANALYSES.items()}
COMMANDS["rank"] = "Rank cells by how alike their clusters are."
_STATUS = (
    "Exit status: 0 if all went well, 1 if some images could not be analysed, "
    "2 if the run was refused or could not be finished, 130 if it was interrupted."
)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


def command_parser(command: str) -> argparse.ArgumentParser:
    parser = Parser(
        prog=f"napari-moran {command}",
        usage="%(prog)s FILE_OR_FOLDER ... -o OUT [options]",
        description=COMMANDS[command],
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
        '_{channel}", a sample sheet, "folders" or "scenes". By default subfolders and names are '
        "read.",
    )
    add_choice_of_settings(parser, command)
    return parser


def add_choice_of_settings(parser: argparse.ArgumentParser, command: str) -> None:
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


def add_batch_options(parser: argparse.ArgumentParser, recipe: Recipe) -> None:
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
    pairing = {"dest": "paired", "default": None}
    add("--paired", action="store_true", **pairing, help="The groups share their replicates.")  # type: ignore[arg-type]
    add("--unpaired", action="store_false", **pairing, help="They do not, though named alike.")  # type: ignore[arg-type]
    add(
        "--per-image",
        action=argparse.BooleanOptionalAction,
        help="Choose size and contrast anew on each image, as for unrelated pictures.",
    )
    add("--discard-corrections", action="store_true", help="Drop those made by hand in OUT.")
    add("--region", metavar="FILE", help='ROIs or a mask, for all or each, as in "{name}.roi".')
    add("--workers", type=int, metavar="N", help="How many cores to use; all by default.")
    add("--scheduler", metavar="ADDRESS", help="Use this dask.distributed cluster instead.")


def saved_recipe(command: str, given: argparse.Namespace) -> Recipe:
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
