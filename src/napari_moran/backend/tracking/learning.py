"""Learning the motion from the movie: link, fit the model to the links, and link again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_moran.backend.image import Array
from napari_moran.backend.tracking.linking import chains_of, link
from napari_moran.backend.tracking.motion import FREEDOM, Motion, step_states
from napari_moran.backend.tracking.settings import LONGEST_STEP, SHORTEST_STEP, TrackSettings
from napari_moran.backend.tracking.spots import NONE, Spots, reversed_links

# Learning reads a few runs of frames, so that its cost does not grow with the movie.
_RUN_FRAMES = 12
_SAMPLE_SPOTS, _SAMPLE_FRAMES, _RUNS = 6000, 120, 3
_ROUNDS, _FITS = 5, 3
# No state or event is ever ruled out, unless the settings do so.
_LEAST_SHARE = 0.002
_LEAST_LINKS = 3
# The width, in SDs, of the flat distribution that has a Gaussian's entropy.
_WIDTH = 4.13
# The length of the median step, in SDs along one axis.
_MEDIAN_STEP = {2: 1.18, 3: 1.54}


def first_guess(spots: Spots) -> Motion:
    """Return a broad model, from how far spots lie from those of the next frame."""
    least = _least_step(spots)
    near = max(float(np.median(spots.nearest_steps)), least)
    slow = max(float(np.quantile(spots.nearest_steps, 0.25)) / 2, least)
    # A few fast spots among many still ones must be within reach from the start.
    far = max(near, min(spots.spacing / 6, 1.5 * spots.size or np.inf))
    times = np.diff(spots.clock[spots.starts[:-1]]) / np.diff(spots.frames)
    time = float(np.median(times)) if len(times) else 1.0
    return Motion(
        step_px=(near * far / time) ** 0.5 / _MEDIAN_STEP[spots.dims],
        slow_step_px=slow / time**0.5,
        slow_share=0.3,
        directed_share=0.3,
        speed_px=1.5 * far / time,
        speed_sd_px=0.75 * far / time,
        wobble_px=0.4 * far / time,
        switch_rate=0.1,
        birth_rate=0.1,
        blink_rate=0.05,
        dark_rate=0.3,
        lone_share=0.0,
        brightness_memory=0.0,
    )


def learn(spots: Spots, settings: TrackSettings) -> Motion:
    """Return the model that suits these spots, keeping each value that the settings fix."""
    fixed = {name: getattr(settings, name) for name in Motion._fields}
    fixed = {name: value for name, value in fixed.items() if value is not None}
    if settings.motion in ("diffusing", "directed"):
        fixed["directed_share"] = float(settings.motion == "directed")
    if settings.motion == "switching":
        fixed.setdefault("directed_share", 0.5)
    if len(fixed) == len(Motion._fields):
        return Motion(**fixed)
    motion, after, real = first_guess(spots)._replace(**fixed), None, np.ones(3, bool)
    for done in range(_ROUNDS):
        after = link(spots, motion, settings.max_gap, 1, after)
        motion = motion._replace(**_rates(spots, after) | fixed)
        for fit in range(_FITS):
            motion = motion._replace(**_steps(spots, after, motion) | fixed)
            if done >= _ROUNDS // 2 and fit == _FITS - 1 and (after != NONE).any():
                real &= _beat_chance(spots, after, motion, real)
            motion = motion._replace(**_with_only(real, motion) | fixed)
            real[:2] = real[:2].all(), real[:2].any()  # a single diffusing state is the fast one
    return Motion(*(float(f"{value:.4g}") for value in motion))._replace(**fixed)


def pooled(runs: Sequence[Spots], max_gap: int) -> Spots:
    """Return runs of frames as one movie, with pauses that no link can bridge."""
    lengths = [run.frame[-1] - run.frame[0] + max_gap + 2 for run in runs]
    offsets = np.cumsum([0, *lengths[:-1]]) - [run.frame[0] for run in runs]
    return replace(
        runs[0],
        frame=np.concatenate([run.frame + by for run, by in zip(runs, offsets, strict=True)]),
        clock=np.concatenate([run.clock for run in runs]),
        position=np.concatenate([run.position for run in runs]),
        brightness=np.concatenate([run.brightness for run in runs]),
        density=float(np.median([run.density for run in runs])),
    )


def crowding(spots: Spots, after: Array, motion: Motion) -> float:
    """Return how many other spots lie, on average, in the area where a spot may next be."""
    density = step_states(chains_of(spots, after), motion)[3]
    return spots.density / float(np.exp(np.log(density + 1e-300).mean())) if len(density) else 0.0


def sample(spots: Spots) -> Spots:
    """Return the few runs of frames that are enough to learn from."""
    count = len(spots.frames)
    wanted = int(np.clip(_SAMPLE_SPOTS * count / len(spots), _RUN_FRAMES, _SAMPLE_FRAMES))
    if wanted >= count:
        return spots
    runs = min(_RUNS, wanted // _RUN_FRAMES)
    middles = (np.arange(runs) + 0.5) * count / runs
    chosen = np.abs(np.arange(count) - middles[:, None]).min(axis=0) <= wanted / runs / 2
    return spots.take(np.flatnonzero(chosen[spots.slot]))


def _beat_chance(spots: Spots, after: Array, motion: Motion, real: Array) -> Array:
    """Tell which states have more links than chance would put among the spots left to them.

    A wide state would otherwise live on lone spots and deaths that lie near births, and its few
    long steps would swamp the diffusion coefficient. The best of the `real` states always stays.
    """
    kept, drawn, _, _ = step_states(chains_of(spots, after), motion)
    links = (kept + drawn).sum(axis=0) + 1e-9
    # The area that a state's next step may fall in; a directed run's first one falls on a ring.
    room = (
        _WIDTH * np.array([motion.slow_step_px, motion.step_px, motion.wobble_px])
    ) ** spots.dims
    ring = 2 * np.pi * motion.speed_px * (2 * motion.speed_px) ** (spots.dims - 2)
    room[2] *= (ring * _WIDTH * motion.speed_sd_px / room[2]) ** (drawn[:, 2].sum() / links[2])
    left = links + np.count_nonzero((after == NONE) & spots.inner[1])
    evidence = links / (left**2 / len(spots) * spots.density * room + _LEAST_LINKS)
    return (evidence > 1) | (evidence == evidence[real].max())


def _with_only(real: Array, motion: Motion) -> dict[str, float]:
    """Give the states that are not `real` sizes near those that are, where they do no harm."""
    slow, fast, directed = real
    step = motion.step_px if fast else motion.slow_step_px if slow else motion.speed_px / 2
    values = {"step_px": step, "slow_step_px": min(motion.slow_step_px, step)}
    if not (slow and fast):
        values |= {"slow_step_px": step, "slow_share": 0.0}
    if not directed:
        values |= {"speed_px": min(3 * step, LONGEST_STEP), "speed_sd_px": step, "wobble_px": step}
    return values


def _least_step(spots: Spots) -> float:
    return max(spots.spacing / 2000, SHORTEST_STEP)


def _rates(spots: Spots, after: Array) -> dict[str, float]:
    """Count births, blinks and loners; each count starts from a weak prior."""
    born, dies = reversed_links(after) == NONE, after == NONE
    (has_past, has_future), rows = spots.inner, np.flatnonzero(after != NONE)
    lone = born & dies & has_past & has_future
    events = (born & has_past & ~lone).sum() + (dies & has_future & ~lone).sum()
    birth = (events + 0.5) / ((has_past & ~lone).sum() + (has_future & ~lone).sum() + 10)
    missed = spots.frame[after[rows]] - spots.frame[rows] - 1
    gaps, score = np.count_nonzero(missed), spots.brightness_score
    spread = (score[rows] ** 2 + score[after[rows]] ** 2).sum() / 2
    memory = score[rows] @ score[after[rows]] / (spread + 10)
    return {
        "birth_rate": float(np.clip(birth, _LEAST_SHARE, 0.9)),
        "blink_rate": float(np.clip((gaps + 0.5) / (len(rows) + 10), _LEAST_SHARE, 0.9)),
        "dark_rate": float(np.clip((missed.sum() - gaps + 1) / (missed.sum() + 3), 0.01, 0.95)),
        "lone_share": max(0.0, float(lone.sum() / ((has_past & has_future).sum() + 10) - birth**2)),
        "brightness_memory": float(np.clip(memory, 0, 0.95)),
    }


def _steps(spots: Spots, after: Array, motion: Motion) -> dict[str, float]:
    """Take one step of expectation-maximisation on the states' sizes and shares."""
    kept, drawn, off_course, _ = step_states(chains_of(spots, after), motion)
    rows = np.flatnonzero(after != NONE)
    time = spots.clock[after[rows]] - spots.clock[rows]
    squared = ((spots.position[after[rows]] - spots.position[rows]) ** 2).sum(axis=1)
    (slow, fast, directed), least = (kept + drawn).T, _least_step(spots)

    def scale(squares: Array, chance: Array, old: float, dims: int = spots.dims) -> float:
        weight = chance * (FREEDOM + dims) / (FREEDOM + squares / old**2)
        # The old value counts as one more step, which holds a state that has none.
        new = np.sqrt((weight @ squares / dims + old**2) / (weight.sum() + 1))
        return float(np.clip(new, least, LONGEST_STEP))

    def share(part: float, whole: float) -> float:
        return float(np.clip((part + 0.5) / (whole + 1), _LEAST_SHARE, 1 - _LEAST_SHARE))

    speeds = np.sqrt(squared) / time
    speed = float(np.clip((directed @ speeds + motion.speed_px) / (directed.sum() + 1), least, 1e6))
    later = reversed_links(after)[rows] != NONE
    return {
        "step_px": scale(squared / time, fast, motion.step_px),
        "slow_step_px": scale(squared / time, slow, motion.slow_step_px),
        "slow_share": share(slow.sum(), slow.sum() + fast.sum()),
        "directed_share": share(directed.sum(), len(rows)),
        "speed_px": speed,
        "speed_sd_px": max(
            scale((speeds - speed) ** 2, directed, motion.speed_sd_px, 1), speed / 20
        ),
        # With more wobble than this, motion would not be directed.
        "wobble_px": max(min(scale(off_course, kept[:, 2], motion.wobble_px), speed / 2), least),
        "switch_rate": max(share(drawn[later].sum(), later.sum()), 0.01),
    }
