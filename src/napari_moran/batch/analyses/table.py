"""One record for each analysis, which the command, the batch and the Batch dock read.

Quick to import: an analysis's code is only named here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from napari_moran.backend.clusters.settings import DetectSettings
from napari_moran.backend.colocalization.settings import ColocalizeSettings
from napari_moran.backend.comparison.settings import CompareSettings
from napari_moran.backend.finder_settings import MeasureSettings
from napari_moran.backend.moran.settings import SegmentSettings
from napari_moran.backend.settings import Settings
from napari_moran.backend.tracking.settings import TrackSettings

# By the words that cite them: the reference and its DOI.
PAPERS = {
    "Dávid et al. (2024)": (
        "Dávid et al. (2024). A novel image segmentation method based on spatial autocorrelation "
        "identifies A-type potassium channel clusters in the thalamus. eLife.",
        "10.7554/eLife.89361",
    ),
    "Hattori et al. (2024)": (
        "Hattori et al. (2024). SimMolCC: A similarity of automatically detected bio-molecule "
        "clusters between fluorescent cells. Applied Sciences 14, 7958.",
        "10.3390/app14177958",
    ),
    "Vestergaard et al. (2014)": (
        "Vestergaard, Blainey and Flyvbjerg (2014). Optimal estimation of diffusion coefficients "
        "from single-particle trajectories. Physical Review E 89, 022726.",
        "10.1103/PhysRevE.89.022726",
    ),
}


@dataclass(frozen=True)
class Analysis:
    """A step that a recipe can hold, and a subcommand.

    Attributes
    ----------
    module
        Its file in this folder, whose functions `step.py` describes.
    wording
        Its sentence for the methods paragraph, or one for each of its methods.
    main, main_in_um, counted
        The column of the summary that is its main result, one to prefer where every image has
        it, and what it counts, if not objects.
    tables, maps, endings
        What it adds to a result folder: TABLE.csv, NAME.MAP.labels.tif, and NAME with an ending.
    after
        How its objects are found by default; None if it finds them itself.
    finds
        Whether it runs the recipe's finder itself, so as not to hold all its labels.
    channels, annotated
        How many channels it takes, and whether each image needs an annotation.
    """

    settings: type[Settings]
    title: str
    purpose: str
    module: str
    wording: str | Mapping[str, str]
    main: str = "count"
    main_in_um: str = ""
    counted: str = ""
    tables: tuple[str, ...] = ("cells",)
    maps: tuple[str, ...] = ("cells",)
    endings: tuple[str, ...] = ()
    after: Settings | None = None
    finds: bool = False
    channels: int = 1
    annotated: bool = False

    def has(self, name: str) -> bool:
        """Tell whether the analysis's file has a function of this name."""
        return hasattr(import_module(f"{__package__}.{self.module}"), name)

    def call(self, name: str, *arguments: object) -> Any:
        """Call a function of the analysis's file."""
        return getattr(import_module(f"{__package__}.{self.module}"), name)(*arguments)

    def sentence(self, settings: Settings) -> str:
        """Say what was done; `PAPERS` has the works that this cites."""
        wording = self.wording
        return wording if isinstance(wording, str) else wording[settings.as_dict()["method"]]


_RECORDS = (
    Analysis(
        SegmentSettings,
        "Moran segmentation",
        "Find and measure objects by Local Moran's I.",
        "finding",
        {
            "published": "Objects were segmented by Local Moran's I as in Dávid et al. (2024).",
            "refined": "Objects were segmented where the spatial lag of Local Moran's I (Dávid et "
            "al. 2024), the Gaussian-weighted mean of a pixel's neighbours without the pixel "
            "itself, significantly exceeded the local background (with the stated share of any "
            "long fibres) in a one-sided test against the local pixel noise, corrected for the "
            "image's size, and reached a common contrast level.",
        },
    ),
    Analysis(
        DetectSettings,
        "TIRF cluster detection",
        "Outline the cells in TIRF images, and find their clusters.",
        "finding",
        {
            "published": "Clusters were detected by the five steps of Hattori et al. (2024).",
            "adaptive": "Clusters were detected as round maxima of a difference-of-Gaussians "
            "filter that significantly exceeded the local pixel noise and reached a common "
            "contrast level, in place of the fixed steps of Hattori et al. (2024).",
        },
    ),
    Analysis(
        MeasureSettings,
        "Measurement of given labels",
        "Measure the labels beside each image, from any program.",
        "measuring",
        "Objects were taken from the labels given for each image.",
        annotated=True,
    ),
    Analysis(
        CompareSettings,
        "Comparison with annotations",
        "Score the objects found against the annotation beside each image.",
        "comparing",
        "Objects were matched one to one with the annotation of each image.",
        main="f1",
        tables=("matches",),
        maps=("outcomes",),
        after=SegmentSettings(),
        annotated=True,
    ),
    Analysis(
        ColocalizeSettings,
        "Colocalization",
        "Find which objects of one channel sit on those of another.",
        "colocalizing",
        "Objects were classed by their association with those of the other channel, following "
        "Dávid et al. (2024), and the associated share was tested against random placements "
        "that keep the objects' shapes and follow their local density.",
        main="pairs",
        counted="pair",
        tables=("overlaps",),
        maps=("region",),
        after=SegmentSettings(),
        channels=2,
    ),
    Analysis(
        TrackSettings,
        "Cluster tracking",
        "Follow clusters through movies, and measure how they move and how long they live.",
        "tracking",
        "Objects were linked from frame to frame by the likeliest assignment under a model "
        "of diffusing and directed motion learned from the movies. Diffusion coefficients were "
        "estimated from the covariance of the steps as in Vestergaard et al. (2014), and "
        "lifetimes by the Kaplan–Meier method.",
        main="diffusion_px2_per_frame",
        main_in_um="diffusion_um2_per_s",
        tables=("tracks", "traces", "cells", "survival", "cohorts", "steps", "frames"),
        maps=(),
        endings=(".tracks.labels.tif", ".trackmate.xml"),
        after=DetectSettings(),
        finds=True,
    ),
)
ANALYSES = {each.settings.analysis: each for each in _RECORDS}
FINDERS = {name: each.settings for name, each in ANALYSES.items() if each.after is None}
TABLES = tuple(dict.fromkeys(["summary", "objects", *(n for a in _RECORDS for n in a.tables)]))
SIDES = "first", "second"
ENDINGS = (
    *(s + kind for s in ("", ".first", ".second") for kind in (".labels.tif", ".RoiSet.zip")),
    *dict.fromkeys(f".{name}.labels.tif" for each in _RECORDS for name in each.maps),
    *(ending for each in _RECORDS for ending in each.endings),
    ".labels.zarr",
)
