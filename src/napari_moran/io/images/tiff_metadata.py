"""Where each flavour of TIFF keeps its pixel size, its channels' names and its times."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import tifffile

from napari_moran.io.images import imagej, micro_manager
from napari_moran.io.images.calibration import RESOLUTION_TAG, in_micrometres
from napari_moran.io.images.ome import OmeHeader, described
from napari_moran.io.images.scene import Acquisition, Scene
from napari_moran.io.images.times import in_seconds
from napari_moran.io.reading import UNPARSABLE

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_EXPOSURE = re.compile(r"Exposure: ([\d.]+) (\w+)")


def describe(
    scene: Scene, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, ome: OmeHeader | None
) -> Scene:
    """Return the scene with each detail from the first kind of metadata that gives it."""
    # Programs with metadata of their own leave anything in the resolution tags.
    plain = not (ome or tiff.is_lsm or tiff.is_stk or tiff.is_metaseries or tiff.is_micromanager)
    flavours: list[tuple[object, Callable[[Scene, tifffile.TiffFile], Scene]]] = [
        (tiff.is_lsm, _lsm),
        (ome, lambda scene, _: described(scene, ome.image_of(series)) if ome else scene),
        (tiff.is_micromanager, _micro_manager),
        (tiff.is_metaseries, _metaseries),
        (tiff.is_stk, _stk),
        (tiff.is_imagej and not tiff.is_micromanager, _imagej),
        (plain and not tiff.is_imagej, lambda scene, _: _tag(scene, series.keyframe)),
    ]
    bare = scene
    for present, read in flavours:
        if present:
            with suppress(*UNPARSABLE):
                scene = _completed(scene, read(bare, tiff))
    if not scene.bit_depth and (bits := series.keyframe.bitspersample) in range(9, 16):
        scene = replace(scene, bit_depth=bits)
    with suppress(*UNPARSABLE):
        if plain:
            scene = replace(scene, fiji_scale=imagej.fiji_scale(tiff))
        if tiff.is_imagej:
            scene = imagej.with_calibrated_values(scene, tiff)
    return scene


def _completed(scene: Scene, other: Scene) -> Scene:
    if other.spacing_um.get("X") and not scene.spacing_um:
        scene = replace(
            scene,
            spacing_um=other.spacing_um,
            spacing_source=other.spacing_source,
            may_be_dpi=other.may_be_dpi,
        )
    has_times = scene.acquisition.stamps_s or scene.acquisition.interval_s > 0
    return replace(
        scene,
        channel_names=scene.channel_names if any(scene.channel_names) else other.channel_names,
        acquisition=scene.acquisition if has_times else other.acquisition,
        exposures_s=scene.exposures_s or other.exposures_s,
        bit_depth=scene.bit_depth or other.bit_depth,
    )


def _names(names: Iterable[object]) -> tuple[str, ...]:
    return tuple(str(name or "").strip() for name in names)


def _lsm(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    metadata = tiff.lsm_metadata or {}
    stamps, frames = metadata.get("TimeStamps", ()), scene.plane_places("T")
    return replace(
        scene,
        spacing_um={axis: in_micrometres(metadata[f"VoxelSize{axis}"], "m") for axis in "ZYX"},
        spacing_source="LSM metadata",
        channel_names=_names((metadata.get("ChannelColors") or {}).get("ColorNames", [])),
        acquisition=Acquisition(
            "the LSM file's",
            (lambda plane: stamps[frames[plane]]) if len(stamps) == frames.max() + 1 else None,
            in_seconds(metadata.get("TimeIntervall"), "s"),
        ),
        bit_depth={1: 8, 2: 12}.get(metadata.get("DataType", 0), 0),
    )


def _micro_manager(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    """Describe a file that has Micro-Manager's details and no index, such as a single plane."""
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    plane = tiff.pages.first.tags.valueof("MicroManagerMetadata") or {}
    scene = micro_manager.described(scene, summary, {0: plane})
    return replace(scene, channel_names=_names(summary.get("ChNames") or []))


def _metaseries(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    metadata = tiff.metaseries_metadata or {}
    plane = metadata["PlaneInfo"]
    unit = plane["spatial-calibration-state"] and plane["spatial-calibration-units"]
    spacing = {a: in_micrometres(plane[f"spatial-calibration-{a.lower()}"], unit) for a in "YX"}
    return _metamorph(scene, spacing, str(metadata.get("Description")))


def _stk(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    metadata = tiff.stk_metadata or {}
    unit = metadata["SpatialCalibration"] and metadata["CalibrationUnits"]
    spacing = {axis: in_micrometres(metadata[f"{axis}Calibration"], unit) for axis in "YX"}
    spacing["Z"] = in_micrometres(metadata.get("ZDistance", [0])[0], "um")
    created = metadata.get("DatetimeCreated")
    if created is not None:
        seconds = (created - created[0]) / np.timedelta64(1, "s")
        scene = replace(scene, acquisition=Acquisition("MetaMorph's", seconds.__getitem__))
    return _metamorph(scene, spacing, tiff.pages.first.description)


def _metamorph(scene: Scene, spacing: dict[str, float | None], description: str) -> Scene:
    exposures = tuple(in_seconds(*found) for found in _EXPOSURE.findall(description)[:1])
    return replace(
        scene, spacing_um=spacing, spacing_source="MetaMorph metadata", exposures_s=exposures
    )


def _imagej(scene: Scene, tiff: tifffile.TiffFile) -> Scene:
    metadata = tiff.imagej_metadata or {}
    labels, count = metadata.get("Labels"), metadata.get("channels", 1)
    names = []
    if isinstance(labels, list) and labels == labels[:count] * (len(labels) // count):
        names = [label.partition("\n")[0] for label in labels[:count]]
    return replace(
        scene,
        spacing_um=imagej.imagej_spacing(tiff),
        spacing_source="ImageJ calibration",
        may_be_dpi=imagej.is_in_tag_units(tiff),
        channel_names=_names(names) if "C" in scene.axes else (),
        acquisition=imagej.imagej_acquisition(tiff),
    )


def _tag(scene: Scene, page: tifffile.TiffPage) -> Scene:
    unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 0))
    spacing = {axis: in_micrometres(imagej.tag_step(page, axis), unit) for axis in "YX"}
    return replace(scene, spacing_um=spacing, spacing_source=RESOLUTION_TAG, may_be_dpi=True)
