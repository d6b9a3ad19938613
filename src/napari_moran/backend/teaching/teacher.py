"""Asking the user about the candidates that the model is least sure of: the entry point."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.finders import Finder
from napari_moran.backend.finding.calibrate import (
    calibrate_frames,
    cells_of,
    listed_images,
    sample_frames,
)
from napari_moran.backend.finding.features import diameter, log_odds
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.results.numbering import numbered
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.source.acquisition import SAMPLE_IMAGES, Acquisition, evenly, sets_of
from napari_moran.backend.source.stacks import ImageLike, plan_stack
from napari_moran.backend.stages import Same, Stages
from napari_moran.backend.taught import Answer, Taught
from napari_moran.backend.teaching.annotations import verdicts
from napari_moran.backend.teaching.fit import Scales, fit_model
from napari_moran.backend.teaching.pool import Page, Pool, checksum

S = TypeVar("S", bound=Finder)

# Questions come from as many images as have about so many pixels together.
_MOST_PIXELS = 32_000_000
# Chance, in log odds, keeps the questions from dwelling on one kind of candidate.
_VARIETY = 0.1
# Every so many questions, one of the accepted is drawn, nearly at random.
_AUDIT_EVERY, _ANY = 5, 10.0
# It has settled when the latest answers together changed under this share of the objects.
_LATEST, _SETTLED = 8, 0.03
_ANNOTATION_ROUNDS, _ANSWERS_A_ROUND = 20, 10


@dataclass(frozen=True)
class Question:
    """A candidate: the index of its `image`, and its pixel. `t` and `z` are None in a plane."""

    image: int
    y: float
    x: float
    t: int | None = None
    z: int | None = None
    row: int = field(default=0, repr=False)


class _Step(NamedTuple):
    """The state after one action; `foreseen` is None if that was no answer to a question."""

    model: Taught | None
    passed: frozenset[int]
    foreseen: bool | None = None


class Teacher(Generic[S]):
    """Learns from answers of yes or no which candidates are objects.

    Parameters
    ----------
    images
        `Image`s or (Y, X) arrays of one experiment. Of very many, an even sample is asked about.
    settings
        `SegmentSettings` (the default) or `DetectSettings`. What is automatic is calibrated on
        the images; if they were acquired differently, each kind apart, and it stays automatic.
        If they were taught before, teaching goes on from their answers.
    each
        For each image, keywords for it alone: its `region`, its `cells`, or settings that say
        where its pixels are, such as `channel`.
    seed
        Makes the order of the questions repeatable.
    progress
        Called with (done, total) as the images are read and searched.

    Examples
    --------
    >>> import napari_moran as nm
    >>> from napari_moran.samples.puncta import puncta
    >>> sample = puncta(size=256)
    >>> teacher = nm.Teacher([sample.image])
    >>> for _ in range(10):
    ...     question = teacher.ask()
    ...     teacher.answer(question, bool(sample.truth[round(question.y), round(question.x)]))
    >>> len(nm.segment(sample.image, settings=teacher.settings).settings.taught.answers)
    10
    """

    def __init__(
        self,
        images: Iterable[ImageLike] | ImageLike,
        settings: S | None = None,
        *,
        each: Sequence[Mapping[str, object]] | None = None,
        seed: int = 0,
        progress: Progress = silent,
    ) -> None:
        start: S = settings or SegmentSettings()  # type: ignore[assignment]
        if not isinstance(start, Finder) or start.method == "published":
            raise InputError(
                "Only the default methods can be taught; give SegmentSettings or DetectSettings "
                "that do not name the published one."
            )
        self._images, self._seed = listed_images(images), seed
        count, options = len(self._images), self._by_image(each or {})

        def plan(at: int) -> tuple[S, object, object]:
            own = dict(options.get(at, {}))  # type: ignore[call-overload]
            region, cells = own.pop("region", None), own.pop("cells", None)
            return start.replace(**own), region, cells  # type: ignore[return-value]

        pixels = math.prod(plan_stack(self._images[0], plan(0)[0]).shape)
        # The first is always taken, since it is the one that a dock shows.
        chosen = [0, *evenly(range(1, count), max(_MOST_PIXELS // pixels, SAMPLE_IMAGES) - 1)]
        samples, self._stacks = [], {}
        for done, at in enumerate(chosen):
            progress(done, 2 * len(chosen))
            image, (own, region, cells) = self._images[at], plan(at)
            read = sample_frames(image, own, images=len(chosen), region=region, cells=cells)
            samples += [(at, sample) for sample in read]
            moving = {"average": False} if read and read[0].averaged is False else {}
            self._stacks[at] = plan_stack(image, own.replace(**moving))
        if not samples:
            raise InputError("The images have no finite pixel to teach on; check them.")
        # Features are in units of the level, so one model serves several calibrations.
        kinds = {at: (Acquisition.of(self._images[at], plan(at)[0]),) for at, _ in samples}
        calibrations: dict[int, S] = {}
        for alike in (sets := sets_of(kinds)).values():
            own_samples = evenly([s for at, s in samples if at in alike], 2 * SAMPLE_IMAGES)
            calibrations |= dict.fromkeys(alike, calibrate_frames(own_samples, start))
        pages = []
        for done, (at, sample) in enumerate(samples):
            progress(len(samples) + done, 2 * len(samples))
            inside = cells_of(sample, calibrations[at])
            inside = inside if inside is None or inside.any() else None
            pages.append(Page.of(at, sample.frame, sample.corner, inside, calibrations[at]))
        # An image that is given twice is asked about once.
        self._pool = Pool([*{page.checksum: page for page in reversed(pages)}.values()][::-1])
        self._stages = Stages()
        self._scales = Scales.of(self._pool.features)
        self._calibrated: S = calibrations[samples[0][0]]
        # Whether cells are outlined is no part of what is taught.
        undecided = ["outline_cells"] * (vars(start).get("outline_cells") is None)
        self._start = cast(S, self._calibrated.without(*undecided)) if len(sets) == 1 else start
        self._steps = [self._resumed(start.taught)]

    @property
    def settings(self) -> S:
        """Plain settings, with the calibration and all that was taught."""
        return self._start.replace(taught=self._steps[-1].model)  # type: ignore[return-value]

    @property
    def answers(self) -> tuple[Answer, ...]:
        """All the answers so far, the latest last."""
        model = self._steps[-1].model
        return model.answers if model else ()

    @property
    def foreseen(self) -> tuple[int, int]:
        """How many of the latest answers the model foresaw, and how many those are."""
        latest = [step.foreseen for step in self._steps if step.foreseen is not None][-_LATEST:]
        return sum(latest), len(latest)

    @property
    def settled(self) -> bool:
        """Whether more answers have stopped changing the result."""
        models = [step.model for step in self._steps if step.foreseen is not None]
        if len(models) <= _LATEST:
            return False
        before, now = (self._log_odds(model) > 0 for model in (models[-_LATEST - 1], models[-1]))
        return bool(np.count_nonzero(before != now) <= _SETTLED * np.count_nonzero(now))

    def describe(self) -> str:
        """Return one or two sentences on how far teaching has come."""
        if not self.answers:
            return "No answers yet; about 30 are enough."
        right, asked = self.foreseen
        text = f"Taught with {self._steps[-1].model}."
        text += f" It foresaw {right} of the last {asked}, which are its hardest cases." * (
            asked > 1
        )
        return text + " More answers have stopped changing the result." * self.settled

    def ask(self) -> Question | None:
        """Return the candidate that the model is least sure of, as a rule; None if none is left."""
        # Where the calibration is surely wrong, no doubtful candidate would ever show it.
        audit = len(self.answers) % _AUDIT_EVERY == _AUDIT_EVERY - 1
        rows = self._least_sure(1, self._log_odds(self._steps[-1].model) > 0, _ANY) if audit else []
        rows = rows or self._least_sure(1)
        return self._question(rows[0]) if len(rows) else None

    def answer(self, question: Question, yes: bool) -> None:
        """Say whether a candidate is an object."""
        if not isinstance(question, Question) or yes not in (True, False):
            raise InputError("Give a question from ask(), and True or False.")
        expected = self._log_odds(self._steps[-1].model)[question.row] > 0
        self._learn([question.row], [bool(yes)], foreseen=bool(expected == yes))

    def skip(self, question: Question) -> None:
        """Pass over a candidate that cannot be judged."""
        model, passed, _ = self._steps[-1]
        self._steps.append(_Step(model, passed | {question.row}))

    def undo(self) -> None:
        """Take back the latest answer, skip, click or annotation."""
        if len(self._steps) > 1:
            self._steps.pop()
        elif self.answers:  # one from an earlier day
            self._steps = [self._resumed(self._fitted(self.answers[:-1]))]

    def forget(self) -> None:
        """Drop all the answers, as one step that `undo` takes back."""
        self._steps.append(_Step(None, frozenset()))

    def point_at(self, result: Objects[S], point: Sequence[float] | Array) -> bool:
        """Say no to the result's object at a point or, if it has none there, yes; return which."""
        pixel = tuple(np.clip(np.rint(point).astype(int), 0, np.array(result.labels.shape) - 1))
        index, place = pixel[: len(result.stepped)], pixel[len(result.stepped) :]
        frame = result.stack.frame(index)
        if (page := self._pool.page_with(checksum(frame))) is None:
            cells = numbered(result.cells[index]).labels if result.outlines else None
            page = Page.of(-1, frame, (0,) * len(place), cells, self._calibrated)
            self._pool = Pool([*self._pool.pages, page])
        rows, labels = self._pool.rows(page), result.labels[index]
        odds = self._log_odds(self._steps[-1].model)[rows]
        under, own = labels[tuple(page.positions.T)], labels[place]
        away = page.distances(place) / max(diameter(self._calibrated) / 2, 3)
        chosen = np.flatnonzero((under == own) & ((odds > 0) if own else (away <= 1)))
        if not chosen.size:
            raise InputError("There is no candidate there to learn from; change it in Correct.")
        chosen = chosen if own else chosen[[odds[chosen].argmax()]]
        self._learn(rows[chosen].tolist(), [not own] * len(chosen), pointed=True)
        return not own

    def learn_from(
        self,
        annotations: Sequence[object] | Mapping[int, object],
        regions: Sequence[object] | Mapping[int, object] | None = None,
        *,
        distance: float | None = None,
    ) -> None:
        """Let annotations answer up to 200 questions.

        Parameters
        ----------
        annotations
            For each image, or by its index: labels, a mask, an `Annotation`, or None.
        regions
            Likewise, the part that was annotated; None for all of it.
        distance
            How far, in pixels, a marked point may lie from its object; by default its radius.
        """
        truths, parts = self._by_image(annotations), self._by_image(regions or {})
        reach = distance or max(diameter(self._calibrated) / 2, 3)
        said = np.full(len(self._pool.features), np.nan)
        for page in self._pool.pages:
            if (truth := truths.get(page.image)) is not None:
                stack, region = self._stacks[page.image], parts.get(page.image)
                said[self._pool.rows(page)] = verdicts(page, stack, truth, region, reach)
        if not (said == 1).any():
            raise InputError("No mark lies on a candidate; check that they belong to the image.")
        before = len(self._steps)
        for _ in range(_ANNOTATION_ROUNDS):
            known, accepted = np.isfinite(said), self._log_odds(self._steps[-1].model) > 0
            rows = self._least_sure(_ANSWERS_A_ROUND // _AUDIT_EVERY, known & accepted, _ANY)
            rows += self._least_sure(_ANSWERS_A_ROUND - len(rows), known)
            self._learn(rows, (said[rows] == 1).tolist())
        del self._steps[before:-1]

    def close_up(self, question: Question) -> Array:
        """Return the pixels around a candidate, which is at their centre."""
        page, number = self._pool.locate(question.row)
        return page.close_up(number, self._calibrated)

    def examples(self, *, accepted: bool, count: int = 3) -> list[Question]:
        """Return candidates that the model now accepts or rejects, from clear to less clear."""
        odds = self._log_odds(self._steps[-1].model) * (1 if accepted else -1)
        rows = np.flatnonzero(odds > 0)
        few = min(len(rows), 3 * count)
        chosen: list[Question] = []
        for wanted in np.linspace(4, 1.5, count):
            away = np.abs(odds[rows] - wanted)
            offered = map(self._question, rows[away.argpartition(few - 1)[:few]] if few else ())
            fresh = [question for question in offered if question not in chosen]
            # One that the image's border cuts shows little.
            chosen += sorted(fresh, key=lambda each: np.isnan(self.close_up(each)).any())[:1]
        return chosen

    def without_image(self, image: int) -> S:
        """Return the settings that the answers about all the other images give."""
        own = {page.checksum for page in self._pool.pages if page.image == image}
        others = [answer for answer in self.answers if answer.image not in own]
        return self._start.replace(taught=self._fitted(others))  # type: ignore[return-value]

    def _by_image(self, given: Sequence[object] | Mapping[int, object]) -> Mapping[int, object]:
        if not isinstance(given, Mapping) and len(given) != len(self._images):
            raise InputError(f"Give one, or None, for each of the {len(self._images)} images.")
        return given if isinstance(given, Mapping) else dict(enumerate(given))

    def _log_odds(self, model: Taught | None) -> Array:
        def odds() -> Array:
            return log_odds(model or fit_model((), self._scales), self._pool.features)

        return self._stages.reuse("odds", (Same(model), Same(self._pool)), odds)

    def _least_sure(
        self, count: int, among: Array | bool = True, variety: float = _VARIETY
    ) -> list[int]:
        model, passed, _ = self._steps[-1]
        free = np.ones(len(self._pool.features), bool) & among
        free[list(passed)] = False
        rows = np.flatnonzero(free & self._pool.askable)
        chance = np.random.default_rng([self._seed, len(passed)]).gumbel(size=len(rows))
        doubt = np.abs(self._log_odds(model)[rows]) + variety * chance + self._pool.at_border[rows]
        least = np.argpartition(doubt, min(count, len(rows)) - 1)[:count] if len(rows) else rows
        return rows[least].tolist()  # type: ignore[no-any-return]

    def _question(self, row: int) -> Question:
        page, number = self._pool.locate(row)
        pixel = [int(at) for at in page.positions[number] + page.corner]
        *others, y, x = [*page.frame.index, *pixel]
        axes = self._stacks[max(page.image, 0)].axes.lower()
        return Question(page.image, y, x, **dict(zip(axes, others, strict=False)), row=int(row))

    def _learn(
        self,
        rows: list[int],
        said: list[bool],
        *,
        foreseen: bool | None = None,
        pointed: bool = False,
    ) -> None:
        answers = {(answer.image, answer.at): answer for answer in self.answers}
        for row, yes in zip(rows, said, strict=True):
            page, number = self._pool.locate(row)
            key = page.checksum, tuple(page.positions[number].tolist())
            answers.pop(key, None)
            answers[key] = Answer(*key, yes, tuple(page.features[number].tolist()), pointed)
        passed = self._steps[-1].passed | set(rows)
        self._steps.append(_Step(self._fitted([*answers.values()]), passed, foreseen))

    def _fitted(self, answers: Sequence[Answer]) -> Taught | None:
        return fit_model(answers, self._scales) if answers else None

    def _resumed(self, model: Taught | None) -> _Step:
        """Find earlier answers' candidates again, which a change of size or level alters."""
        answers, passed = list(model.answers if model else ()), set()
        for at, answer in enumerate(answers):
            page = self._pool.page_with(answer.image)
            if page is None or not len(page.positions) or len(answer.at) != len(page.corner):
                continue
            number = int((away := page.distances(answer.at)).argmin())
            if away[number] <= diameter(self._calibrated) / 2:
                passed.add(int(self._pool.rows(page)[number]))
                answers[at] = answer._replace(features=tuple(page.features[number].tolist()))
        same = model is not None and tuple(answers) == model.answers
        return _Step(model if same else self._fitted(answers), frozenset(passed))
