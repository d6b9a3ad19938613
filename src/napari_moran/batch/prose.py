"""The methods of a run: a paragraph for a paper, and a table of every value that was used."""

from collections.abc import Iterator, Sequence

from napari_moran.backend.finder_settings import FinderSettings
from napari_moran.backend.settings import Settings, Spec
from napari_moran.backend.taught import Taught
from napari_moran.batch.analyses.table import ANALYSES, PAPERS, SIDES
from napari_moran.batch.experiment import Experiment, Outcome
from napari_moran.batch.recipe import Recipe
from napari_moran.io.results.records import Record
from napari_moran.io.results.report import Methods
from napari_moran.io.settings import settings_of
from napari_moran.io.wording import counted, rounded

# Settings that count only under some values of another.
_READ_ONLY_BY = {
    "iou": ("match", ("iou", "circles")),
    "distance": ("match", ("distance", "inside")),
    "radius": ("match", ("circles",)),
    "min_overlap_percent": ("association", ("overlap",)),
}


def methods(experiment: Experiment, outcomes: Sequence[Outcome]) -> Methods:
    """Describe a run and the comparisons that its report shows."""
    done = experiment.results.done
    sentences = [
        _opening(done),
        *_steps(experiment, done),
        *_by_hand(experiment, done),
        *_statistics(outcomes),
    ]
    text = " ".join(dict.fromkeys(sentences))
    cited = [paper for words, paper in PAPERS.items() if words in text]
    return Methods(text, cited, list(_settings(experiment, done)))


def _opening(done: list[Record]) -> str:
    sizes = [size for each in done if (size := each.used["spacing_um"].get("X"))]
    known = "" if len(sizes) == len(done) else f" in the {len(sizes)} that state it"
    size = f", pixel size {_span(sizes)} µm{known}" if sizes else ""
    stains = _listed([*dict.fromkeys(n for each in done for n in each.used["channels"] if n)])
    size += f"; {stains}" * bool(stains and not stains[0].isdecimal())
    versions = " and ".join(sorted({each.version for each in done}))
    return f"Images (n = {len(done):,}{size}) were analysed with napari-moran {versions}."


def _steps(experiment: Experiment, done: list[Record]) -> Iterator[str]:
    results = experiment.results
    recipe = results.recipe
    for at, (role, asked) in enumerate(recipe.roles.items()):
        sentence = ANALYSES[asked.analysis].sentence(asked)
        if role in SIDES and len({ANALYSES[f.analysis].sentence(f) for f in recipe.finders}) > 1:
            sentence = f"In {_subject(role, done)}, {sentence[0].lower()}{sentence[1:]}"
        yield sentence
        later = at >= len(recipe.finders)  # asking a finder's file would import its kernels
        if done and later and (analysis := ANALYSES[asked.analysis]).has("methods"):
            used = settings_of(analysis.settings, done[0].used["settings"][role])
            names = [_subject(side, done) for side in SIDES[: analysis.channels]]
            yield from analysis.call("methods", used, names)
        if at != len(recipe.finders) - 1:
            continue
        roles = list(recipe.roles)[: at + 1]
        sets = [each for each in results.calibration if each.role in roles]
        chosen = _listed([_name(spec) for spec in _automatic(asked, role, done)])
        if chosen and sets:
            apart = any(each.apart(results.calibration) for each in sets)
            yield (
                f"The {chosen} came from one calibration for each channel"
                f"{' and kind of acquisition' * apart}, made on a sample of all groups without "
                "regard to their names, and applied to every image."
            )
        elif chosen:
            yield f"The {chosen} came from each image on its own."
        for own in roles:
            yield from _kept(recipe.roles[own], _subject(own, done) if own in SIDES else "")
        yield from _cells(recipe)
        if recipe.region:
            yield "Only the given regions were analysed."


def _kept(asked: Settings, channel: str) -> Iterator[str]:
    values, of = asked.as_dict(), f" of {channel}" if channel else ""
    if values.get("sensitivity") and not asked.needed_by("sensitivity"):
        yield f"The sensitivity{of} was set to {values['sensitivity']:g}."
    if values.get("taught"):
        yield (
            f"Which candidates{of} count as objects was decided by a logistic model of their "
            "contrast, shape and surroundings, which was fitted to "
            f"{len(Taught.of(values['taught']).answers)} yes-or-no answers and applied alike to "
            "all images."
        )
    if values.get("keep"):
        yield f"Objects{of} were kept if they met the rule “{values['keep']}”."


def _cells(recipe: Recipe) -> Iterator[str]:
    finder = recipe.finder
    if recipe.cells or finder.cells_from:
        outlined = f"outlined in channel {finder.cells_from}"
        cells = "given for each image" if recipe.cells else outlined
        grown = f", grown by {finder.grow:g} px" if finder.grow else ""
        cut = "" if finder.cut_cells else "; those cut by the border were not compared"
        yield f"Objects were counted in the cells {cells}{grown}{cut}."
    if finder.positive:
        yield f"A cell was classed as positive if it met the rule “{finder.positive}”."


def _by_hand(experiment: Experiment, done: list[Record]) -> Iterator[str]:
    if corrected := [each for each in experiment.included if each.edited or each.deleted]:
        yield (
            f"In {counted(len(corrected), 'image')}, objects were corrected by hand "
            f"({sum(each.edited for each in corrected):,} added or changed, "
            f"{sum(each.deleted for each in corrected):,} deleted)."
        )
    excluded = experiment.review.excluded
    if reasons := [excluded[each.name] for each in done if each.name in excluded]:
        yield (
            f"On review, {len(reasons):,} of the images {'was' if len(reasons) == 1 else 'were'} "
            f"excluded ({'; '.join(dict.fromkeys(reasons))})."
        )


def _statistics(outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield from (each.comparison.methods() for each in outcomes)
    if any(each.dependence for each in outcomes):
        yield (
            "To test its dependence on the threshold, the comparison was repeated over the whole "
            "range of the sensitivity."
        )


def _settings(experiment: Experiment, done: list[Record]) -> Iterator[dict[str, str]]:
    """Yield a row for each value that a method read; of the source's and cells', the ones set."""
    results = experiment.results
    for role, asked in results.recipe.roles.items():
        step = ANALYSES[asked.analysis].title
        step += f" of {_subject(role, done)}" if role in SIDES else ""
        fixed = {name for each in results.calibration if each.role == role for name in each.values}
        for name, spec in asked.specs().items():
            given = asked.as_dict()[name]
            if name in FinderSettings.specs() and given == spec.default and name not in fixed:
                continue
            if seen := _seen(asked, name, role, done):
                source = "default" if given == spec.default else "set"
                if given is None:
                    source = "calibration" if name in fixed else "each image"
                by_channel = (f"{_worded(spec, values)} ({each})" for each, values in seen.items())
                worded = {_worded(spec, values) for values in seen.values()}
                value = worded.pop() if len(worded) == 1 else "; ".join(by_channel)
                yield {"Step": step, "Setting": spec.label, "Value": value, "From": source}
                step = ""


def _seen(asked: Settings, name: str, role: str, done: list[Record]) -> dict[str, list[object]]:
    """Return a setting's values by channel, on the images where it had an effect."""
    seen: dict[str, list[object]] = {}
    rule, readers = _READ_ONLY_BY.get(name, ("", ()))
    for record in () if asked.needed_by(name) else done:
        used = record.used["settings"].get(role, {})
        if used.get(name) is not None and (rule not in used or used[rule] in readers):
            seen.setdefault(record.channel, []).append(used[name])
    return seen


def _automatic(asked: Settings, role: str, done: list[Record]) -> list[Spec]:
    """Return the numbers that were left to the method, but for those of the cells."""
    return [
        spec
        for name, spec in asked.specs().items()
        if spec.automatic and spec.kind in (int, float) and asked.as_dict()[name] is None
        if name not in FinderSettings.specs() and _seen(asked, name, role, done)
    ]


def _subject(role: str, done: list[Record]) -> str:
    names = {each.used["channels"][SIDES.index(role)] for each in done}
    return str(names.pop()) if len(names) == 1 and all(names) else f"the {role} channel"


def _name(spec: Spec) -> str:
    return f"{spec.label[0].lower()}{spec.label[1:]}"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _worded(spec: Spec, seen: list) -> str:
    if spec.name == "taught":
        return str(Taught.of(seen[0]))
    if spec.kind in (int, float):
        return f"{_span(seen)} {spec.unit}".strip()
    names: dict = {True: "yes", False: "no"} if spec.kind is bool else spec.choices
    return " or ".join(sorted({str(names.get(value, value)) for value in seen}))


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{rounded(low)} to {rounded(high)}"
