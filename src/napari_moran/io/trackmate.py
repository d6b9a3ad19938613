"""Writing tracks as a session that Fiji's "Load a TrackMate file" opens."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_moran.backend.tracking.result import Tracks
from napari_moran.io.atomic import atomic_path

# TrackMate reads only the features that are declared: a name, a dimension, whether it is whole.
_FEATURES = {
    "Spot": {
        "QUALITY": ("Quality", "QUALITY", False),
        "POSITION_X": ("X", "POSITION", False),
        "POSITION_Y": ("Y", "POSITION", False),
        "POSITION_Z": ("Z", "POSITION", False),
        "POSITION_T": ("T", "TIME", False),
        "FRAME": ("Frame", "NONE", True),
        "RADIUS": ("Radius", "LENGTH", False),
        "VISIBILITY": ("Visibility", "NONE", True),
    },
    "Edge": {
        "SPOT_SOURCE_ID": ("Source spot ID", "NONE", True),
        "SPOT_TARGET_ID": ("Target spot ID", "NONE", True),
    },
    "Track": {
        "TRACK_INDEX": ("Track index", "NONE", True),
        "TRACK_ID": ("Track ID", "NONE", True),
        "NUMBER_SPOTS": ("Number of spots in track", "NONE", True),
    },
}


def write_trackmate(path: str | Path, result: Tracks, image_path: str | Path | None = None) -> None:
    """Write the spots and links, in µm and seconds where they are known.

    Tracks that merge or split are one track in TrackMate, with the lowest of their numbers.
    It opens the movie at `image_path`, or one of that name beside the file.
    """
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(result, Path(image_path or "")))


def _lines(result: Tracks, image_path: Path) -> Iterator[str]:
    recording, table = result.recording, result.table
    width = recording.spacing_um.get("X", 1.0)
    depth, height, _ = width * recording.aspect
    space = "micron" if "X" in recording.spacing_um else "pixel"
    radius = width * (recording.widths[2] / 2 or 1)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<TrackMate version="7.0.0">'
    yield f'<Model spatialunits="{space}" timeunits="{"sec" if recording.interval_s else "frame"}">'
    yield from _declarations()
    spots = pd.DataFrame(
        {
            "t": table["t"],
            "time": table["t"] if recording.times_s is None else table["time_s"],
            "z": table["z"] * depth if "Z" in recording.axes else 0.0,
            "y": table["y"] * height,
            "x": table["x"] * width,
            "quality": np.nan_to_num(table["snr"], posinf=0).clip(0) if result.detection else 1.0,
        }
    )
    yield f'<AllSpots nspots="{len(spots)}">'
    for t, own in spots.groupby("t"):
        yield f'<SpotsInFrame frame="{t}">'
        for row, _, time, z, y, x, quality in own.itertuples():
            yield (
                f'<Spot ID="{row}" name="ID{row}" POSITION_X="{x:.8g}" POSITION_Y="{y:.8g}" '
                f'POSITION_Z="{z:.8g}" POSITION_T="{time:.10g}" FRAME="{t}" RADIUS="{radius:.4g}" '
                f'QUALITY="{quality:.4g}" VISIBILITY="1"/>'
            )
        yield "</SpotsInFrame>"
    yield "</AllSpots>"
    yield from _tracks(result)
    yield "</Model>"
    extent = [int(table[axis].max()) + 2 if axis in table and len(table) else 1 for axis in "zyx"]
    slices, rows, columns = (1, *recording.shape)[-3:] if recording.shape else extent
    frames = recording.frames[-1] + 1
    folder = image_path.parent if image_path.is_absolute() else ""
    yield f"""<Settings>
<ImageData filename={_quoted(image_path.name)} folder={_quoted(str(folder))} width="{columns}" \
height="{rows}" nslices="{slices}" nframes="{frames}" pixelwidth="{width:.10g}" \
pixelheight="{height:.10g}" voxeldepth="{depth:.10g}" timeinterval="{recording.interval_s or 1}"/>
<BasicSettings xstart="0" xend="{columns - 1}" ystart="0" yend="{rows - 1}" zstart="0" \
zend="{slices - 1}" tstart="0" tend="{frames - 1}"/>
<DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="{radius:.4g}"/>
<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true"/>
<SpotFilterCollection/>
<TrackerSettings TRACKER_NAME="MANUAL_TRACKER"/>
<TrackFilterCollection/>
<AnalyzerCollection><SpotAnalyzers/><EdgeAnalyzers/><TrackAnalyzers/></AnalyzerCollection>
</Settings>
<GUIState state="ConfigureViews"/>
</TrackMate>"""


def _declarations() -> Iterator[str]:
    yield "<FeatureDeclarations>"
    for kind, features in _FEATURES.items():
        yield f"<{kind}Features>"
        for feature, (name, dimension, whole) in features.items():
            yield (
                f'<Feature feature="{feature}" name="{name}" shortname="{name}" '
                f'dimension="{dimension}" isint="{str(whole).lower()}"/>'
            )
        yield f"</{kind}Features>"
    yield "</FeatureDeclarations>"


def _tracks(result: Tracks) -> Iterator[str]:
    number = result.table["track"].to_numpy()
    rows = np.flatnonzero(np.diff(number) == 0)
    edges = np.unique(np.vstack([np.column_stack([rows, rows + 1]), result.branches]), axis=0)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), (len(number),) * 2)
    family = connected_components(graph, directed=False)[1]
    sizes, names = np.bincount(family), number[np.unique(family, return_index=True)[1]]
    yield "<AllTracks>"
    for index, (own, links) in enumerate(pd.DataFrame(edges).groupby(family[edges[:, 0]])):
        yield (
            f'<Track name="Track_{names[own]}" TRACK_ID="{names[own]}" TRACK_INDEX="{index}" '
            f'NUMBER_SPOTS="{sizes[own]}">'
        )
        for source, target in links.to_numpy().tolist():
            yield f'<Edge SPOT_SOURCE_ID="{source}" SPOT_TARGET_ID="{target}"/>'
        yield "</Track>"
    yield "</AllTracks>\n<FilteredTracks>"
    yield from (f'<TrackID TRACK_ID="{name}"/>' for name in names[sizes > 1])
    yield "</FilteredTracks>"


def _quoted(text: str) -> str:
    """Quote an attribute, less the characters that XML cannot hold."""
    return quoteattr(re.sub("[\x00-\x1f\ud800-\udfff]", "_", text))
