"""SimMolCC ranking: the entry point."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import cast

from napari_moran.backend.clusters.result import Clusters
from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.errors import InputError
from napari_moran.backend.finding.calibrate import calibrate
from napari_moran.backend.image import refuse_path
from napari_moran.backend.progress import Progress, silent
from napari_moran.backend.similarity.entries import Field, describe
from napari_moran.backend.similarity.result import Similarity
from napari_moran.backend.similarity.scores import profile_scores, published_scores
from napari_moran.backend.similarity.settings import SimilaritySettings
from napari_moran.backend.source.acquisition import (
    SAMPLE_IMAGES,
    Acquisition,
    Channels,
    alike,
    sets_of,
)
from napari_moran.backend.source.stacks import ImageLike


def similarity(
    images_or_results: Iterable[ImageLike | Clusters] | Mapping[str, ImageLike | Clusters],
    method: str | None = None,
    *,
    names: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    settings: SimilaritySettings | None = None,
    progress: Progress = silent,
    **options: object,
) -> Similarity:
    """Score how alike the clusters of every two cells are (doi:10.3390/app14177958).

    Parameters
    ----------
    images_or_results
        `Image`s, (Y, X) arrays or results of `detect_clusters`, or a dict of them by name. An image
        gets both scores; a result, that of its own method. Images that were acquired alike share
        one calibration. A generator is read one at a time, and calibrated on its first eight.
    method, **options
        Fields of `SimilaritySettings`. One left as None comes from `settings`, or else has
        its default: "profile".
    names, groups
        One for each image. Groups are what `group_test` compares.
    settings
        Values to start from, such as an earlier result's.
    progress
        Called with (done, total) as images are analysed; the total is 0 if it is unknown.

    Returns
    -------
    Similarity
        With the scores in `.matrix`, and `.rank(query)` for the most alike.

    Examples
    --------
    >>> from napari_moran.samples.tirf import tirf_cell
    >>> counts = (30, 90, 32)
    >>> cells = [tirf_cell(seed, size=256, clusters=n).image for seed, n in enumerate(counts)]
    >>> similarity(cells).rank(0)["index"].tolist()
    [2, 1]
    """
    used = SimilaritySettings.merged(settings, method=method, **options)
    refuse_path(images_or_results, "read_image")
    if isinstance(images_or_results, Mapping):
        names, images_or_results = names or [*images_or_results], [*images_or_results.values()]
    if not isinstance(images_or_results, Iterable) or getattr(images_or_results, "ndim", 0) == 2:
        images_or_results = [cast(ImageLike, images_or_results)]
    total = len(images_or_results) if isinstance(images_or_results, Sequence) else 0
    rest = iter(images_or_results)
    first = list(islice(rest, total or SAMPLE_IMAGES))
    start, detections = used.detection(), {}
    if not used.per_image:
        detections = _calibrations(first, groups, start)
    fields: dict[str, Field] = {}
    for at, source in enumerate(chain(first, rest)):
        progress(at, total)
        own = getattr(source, "name", "") or f"image {at}"
        name = unused_name(_item(names, at, own), fields)
        try:
            _check_method(source, used.method)
            detection = start
            if detections and not isinstance(source, Clusters):
                kind = (Acquisition.of(source, start),)
                like = next((known for known in detections if alike(known, kind)), kind)
                detection = detections.get(kind) or detections.get(like, start)
            fields[name] = describe(source, name, _item(groups, at, ""), detection)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if any(given is not None and len(given) != len(fields) for given in (names, groups)):
        raise InputError(f"Give one name and one group for each of the {len(fields)} images.")

    cautions = []
    if len(detections) == 1:
        used = used.calibrated(*detections.values())
    elif detections:
        cautions.append(
            f"The images were acquired in {len(detections)} ways, and calibrated apart."
        )
    if detections and len(fields) > len(first) and start.level is None:
        cautions.append(
            f"Only the first {len(first)} images were calibrated on; give a list to take in all."
        )
    return replace(compare_fields(fields.values(), used), cautions=tuple(cautions))


def compare_fields(fields: Iterable[Field], settings: SimilaritySettings) -> Similarity:
    """Score images that are already described, which needs no detection."""
    entries = tuple(entry for field in fields for entry in field.entries(settings.per_cell))
    if len(entries) < 2:
        raise InputError(
            f"Ranking needs at least two cells, and has {len(entries)}; "
            "open more images, or give a folder."
        )
    scores = {
        "profile": profile_scores(entries),
        "published": published_scores(entries, settings.features, settings.step, settings.log2),
    }
    return Similarity(entries, scores, settings)


def unused_name(name: str, taken: Container[str]) -> str:
    """Return `name`, numbered if it is in `taken`."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name} [{number}]"
    return free


def _calibrations(
    sources: list[ImageLike | Clusters], groups: Sequence[str] | None, start: DetectSettings
) -> dict[Channels, DetectSettings]:
    """Return the settings for each way in which the images were acquired."""
    images = {at: each for at, each in enumerate(sources) if not isinstance(each, Clusters)}
    try:
        sets = sets_of({at: (Acquisition.of(image, start),) for at, image in images.items()})
        return {
            kind: calibrate(
                [images[at] for at in own], start, groups=[_item(groups, at, "") for at in own]
            )
            for kind, own in sets.items()
        }
    except InputError:  # the image at fault is named when its turn comes
        return {}


def _item(given: Sequence[str] | None, at: int, default: str) -> str:
    return default if given is None or at >= len(given) else str(given[at])


def _check_method(source: object, method: str) -> None:
    needed = "published" if method == "published" else "adaptive"
    if isinstance(source, Clusters) and source.settings.method != needed:
        raise InputError(
            f"The {method} score needs clusters found by the {needed} method; "
            f'give the image itself, or detect with method="{needed}".'
        )
