"""Local Moran's I of an image: the entry point."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from napari_moran.backend.errors import InputError
from napari_moran.backend.image import Array
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.moran.statistic import PAPER_ORDER, Statistic, frame_statistic
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.source.stacks import NO_PIXEL, plan_stack, source_stages
from napari_moran.backend.stages import NO_REUSE, Stages


@dataclass(frozen=True, eq=False)
class LocalMoran:
    """Maps of the statistic, with the axes in `axes`, each computed on first use.

    They are float32, and NaN where a pixel does not exist or has no neighbour that does.
    """

    settings: SegmentSettings
    axes: str
    shape: tuple[int, ...]
    _frames: list[Statistic] = field(repr=False)

    @cached_property
    def z(self) -> Array:
        """(value − mean) / SD."""
        return self._joined(lambda frame: frame.z)

    @cached_property
    def lag(self) -> Array:
        """The weighted mean of the neighbours' z."""
        return self._joined(lambda frame: frame.lag)

    @cached_property
    def local_i(self) -> Array:
        """z × lag."""
        return np.asarray(self.z * self.lag)

    @cached_property
    def p(self) -> Array:
        """The chance that randomly drawn neighbours give a lag at least as far out."""
        return self._joined(lambda frame: frame.find_p())

    @cached_property
    def classes(self) -> Array:
        """uint8: 0 noise, 1 high-high, 2 low-low, 3 low-high, 4 high-low."""
        return self._joined(lambda frame: frame.classes)

    @cached_property
    def global_i(self) -> Any:
        """The slope of lag on z, NaN on a constant image; an array if there are several frames."""
        slopes = np.array([frame.global_i for frame in self._frames])
        stepped = self.shape[: -self._frames[0].lag.ndim]
        return slopes.reshape(stepped) if stepped else float(slopes[0])

    def _joined(self, pick: Callable[[Statistic], Array]) -> Array:
        maps = [pick(frame) for frame in self._frames]
        return maps[0] if len(maps) == 1 else np.stack(maps).reshape(self.shape)


def published_settings(base: SegmentSettings | None, **given: Any) -> SegmentSettings:
    """Return merged settings for the plain statistic, whose order is never automatic."""
    used = SegmentSettings.merged(base, **given | {"method": "published"})
    return used.replace(order=used.order or PAPER_ORDER)


def local_moran(
    image: Any,
    order: int | None = None,
    alpha: float | None = None,
    weights: str | None = None,
    permutations: int | None = None,
    seed: int | None = None,
    region: Any = None,
    *,
    settings: SegmentSettings | None = None,
    stages: Stages | None = None,
    progress: Progress = silent,
    **options: Any,
) -> LocalMoran:
    """Test each pixel's neighbourhood against a shuffled image (doi:10.7554/eLife.89361).

    Parameters
    ----------
    image
        An `Image`, or a (Y, X) array.
    order, alpha, weights, permutations, seed, **options
        Fields of `SegmentSettings`, such as `two_sided` or `channel`. One left as None comes
        from `settings`, or else is 4, 0.05, "auto", the exact law with no sampling, and 0.
    region
        A mask or labels. Pixels outside it do not exist.
    settings, stages, progress
        As in `segment`, with which `stages` may be shared.

    Examples
    --------
    >>> import numpy as np
    >>> pixels = np.random.default_rng(0).normal(size=(128, 128))
    >>> pixels[40:56, 40:56] += 5
    >>> int(local_moran(pixels).classes[48, 48])
    1
    """
    given = {"alpha": alpha, "weights": weights, "permutations": permutations, "seed": seed}
    used = published_settings(settings, order=order, **given, **options)
    stack = plan_stack(image, used, region)
    indices = stack.indices
    kept = source_stages(stages, used) if len(indices) == 1 else NO_REUSE

    def analyse(done: int) -> Statistic:
        def report(step: int, steps: int) -> None:
            progress(done * steps + step, len(indices) * steps)

        report(0, 1)
        frame = stack.kept_frame(indices[done], kept, report)
        if not frame.count and len(indices) == 1:
            raise InputError(NO_PIXEL)
        return frame_statistic(frame, used, kept, report)

    return LocalMoran(used, stack.axes, stack.shape, [analyse(at) for at in range(len(indices))])
