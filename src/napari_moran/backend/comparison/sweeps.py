"""What a fit tries: each method's grid of sizes and levels, and how to run one point of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_moran.backend.comparison.baselines import standard_scores
from napari_moran.backend.comparison.marks import Marks, marks_of
from napari_moran.backend.comparison.observers import pieces_of
from napari_moran.backend.finders import CALIBRATED, Finder
from napari_moran.backend.finding.find import Search, find_with
from napari_moran.backend.image import Array, Image
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.results.objects import Objects
from napari_moran.backend.settings import SourceSettings
from napari_moran.backend.source.channels import other_channels
from napari_moran.backend.source.stacks import plan_stack
from napari_moran.backend.stages import Stages

TAUGHT = "taught"
# Each grid starts at its natural value, which wins ties.
_SIZE_FACTORS = (1, 0.71, 1.41, 0.5, 2, 0.33, 3)
_SENSITIVITIES = (0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75, -1, 1)
_ALPHAS = (0.05, 0.01, 0.001)
_KERNELS = (5, 3, 7, 1, 9, 11, 13)
_BLURS = (1, 2, 4, 8)
_THRESHOLDS = (-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 12)


@dataclass(frozen=True)
class Sweep:
    """One method's grid. The size is the costly setting, and the level the cheap one.

    `calibrated` has the settings for each size, once they are fixed on all the images.
    """

    method: str
    title: str
    size_name: str
    sizes: tuple[float, ...]
    level_name: str
    levels: tuple[float, ...]
    calibrated: Mapping[float, Finder] = field(default_factory=dict)

    @property
    def is_baseline(self) -> bool:
        """Whether this is a threshold for reference, which no dock can take over."""
        return self.level_name == "threshold"

    def settings(self, base: Finder, size: float, level: float) -> Finder:
        """Return `base` at one point of the grid."""
        if size in self.calibrated:
            chosen = {name: vars(self.calibrated[size])[name] for name in _fitted(base)}
            return base.replace(**chosen, method=self.calibrated[size].method, sensitivity=level)
        values = {self.size_name: size, self.level_name: level}
        return automatic(base).replace(method=self.method, **values)

    def describe(self, base: Finder, size: float, level: float) -> str:
        """Return one point of the grid in the user's words."""
        if self.is_baseline:
            return (f"blur {size:g} px, " if size else "") + f"{level:g} SD from the mean"
        specs = base.specs()
        if self.method == TAUGHT:
            return f"{specs[self.size_name].label.lower()} {size:g}"
        return (
            f"{specs[self.size_name].label} {size:g}, {specs[self.level_name].label} {level:g}"
        ).lower()


def automatic(settings: Finder) -> Finder:
    """Return the settings with the size, the thresholds and what was taught left open."""
    return settings.without(*_fitted(settings))


def _fitted(settings: Finder) -> list[str]:
    return [name for name in (*CALIBRATED, "taught") if name in settings.specs()]


def size_name(settings: Finder) -> str:
    """Return the name of the setting that says how large the objects are."""
    return "order" if isinstance(settings, SegmentSettings) else "spot_size"


def sweeps_around(settings: Finder, size: float) -> tuple[Sweep, ...]:
    """Return the default method, alone and taught, the published one and both thresholds."""
    name = size_name(settings)
    spec, method = settings.specs()[name], settings.specs()["method"]
    near = np.clip(np.round(size * np.array(_SIZE_FACTORS), int(spec.kind is float)), 1, spec.high)
    sizes = tuple(dict.fromkeys(near.tolist()))
    title = method.choices["published"]
    if isinstance(settings, SegmentSettings):
        whole = tuple(dict.fromkeys(map(round, sizes)))
        published = Sweep("published", title, name, whole, "alpha", _ALPHAS)
    else:
        published = Sweep(
            "published", title, "kernel", _KERNELS, "histograms", (settings.histograms,)
        )
    title = method.choices[method.default]
    return (
        Sweep(method.default, title, name, sizes, "sensitivity", _SENSITIVITIES),
        Sweep(TAUGHT, "Taught by the marks", name, sizes, "sensitivity", (0,)),
        published,
        Sweep("smoothed", "Blur + threshold", "blur", _BLURS, "threshold", _THRESHOLDS),
        Sweep("threshold", "Plain threshold", "blur", (0,), "threshold", _THRESHOLDS),
    )


class Subject:
    """One image's analysed pixels, read once and given their noise, for trial after trial.

    `options` are as in `Case`.
    """

    def __init__(
        self,
        image: Any,
        settings: Finder,
        options: Mapping[str, Any],
        noise: float,
        rng: np.random.Generator,
    ) -> None:
        self.masks = dict(options)
        own = {name: self.masks.pop(name) for name in SourceSettings.specs() if name in options}
        settings = settings.replace(**own)
        stack = Search.of(image, settings, **self.masks).stack
        # Cells, and rules about other channels, need those too.
        shown = other_channels(stack.image, stack.channel, stains=True)
        shown = [stack.channel, *(shown if settings.cells_from or settings.keep else ())]
        pixels = np.array(
            [[replace(stack, channel=c).frame(at).pixels for at in stack.indices] for c in shown]
        )
        if noise:
            pixels = pixels + noise * rng.standard_normal(pixels.shape, np.float32)
        names = tuple(channel.name for channel in shown)
        self.image = Image(
            pixels.reshape(-1, *stack.shape),
            "C" + stack.axes,
            stack.spacing_um,
            channel_names=names,
        )
        self._source = SourceSettings(
            channel="0", stack="3d" if "Z" in stack.frame_axes else "each"
        )
        self._stages = Stages()
        self._sign = -1 if getattr(settings, "polarity", None) == "dark" else 1
        self._grid = Marks(None, np.empty(0), stack.axes, stack.shape, separate=stack.stepped)
        self._details: dict[str, Any] = {"plane": stack.fixed, "region": stack.region}

    def prepared(self, settings: Finder) -> Finder:
        """Return the settings as they apply to `image`."""
        stepped = {"average": False} if "average" in settings.specs() else {}
        return settings.replace(**self._source.as_dict(), **stepped)

    def result(self, settings: Finder) -> Objects[Any]:
        """Return what the analysis finds."""
        return find_with(self.prepared(settings), self.image, stages=self._stages, **self.masks)

    def forget(self) -> None:
        """Free the stages of the trials so far."""
        self._stages = Stages()

    def found(self, settings: Finder) -> Marks:
        """Return the marks of what an analysis finds."""
        return replace(marks_of(self.result(settings)), **self._details)

    def above(self, blur: float, threshold: float) -> Marks:
        """Return the objects that stand `threshold` SDs out from the blurred image's mean."""
        scores = self._stages.reuse("standard scores", blur, lambda: self._standard_scores(blur))
        return replace(pieces_of(scores > threshold, self._grid), **self._details)

    def _standard_scores(self, blur: float) -> Array:
        stack = plan_stack(self.image, self._source, self._details["region"])
        scores = np.array([standard_scores(stack.frame(index), blur) for index in stack.indices])
        return self._sign * scores.reshape(stack.shape)
