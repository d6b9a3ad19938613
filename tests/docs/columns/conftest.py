"""docs/columns.md lists the columns of real results, and no others."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import napari_moran as nm
from napari_moran.samples.nuclei import nuclei
from napari_moran.samples.tirf import tirf_movie

PAGE = Path(__file__).resolve().parents[3] / "docs" / "columns.md"


@pytest.fixture(scope="session")
def listed():
    """The names in each table's first column, by the heading above it."""
    names, heading = defaultdict(set), None
    for line in PAGE.read_text("utf-8").splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif line.startswith("| `"):
            names[heading].update(re.findall(r"`(\w+)`", line.split("|")[1]))
    return dict(names)


@pytest.fixture(scope="session")
def check(listed):
    def tables_match(heading, tables, *shared):
        """The tables hold all that is listed under `heading`, and besides only what is `shared`."""
        real = {column for table in tables for column in table}
        assert listed[heading] - real == set(), f"Listed under {heading}, but in no result"
        assert real - listed[heading].union(*shared) == set(), f"Not listed under {heading}"

    return tables_match


@pytest.fixture(scope="session")
def automatic():
    kinds = nm.SegmentSettings, nm.DetectSettings
    return {name for kind in kinds for name, spec in kind.specs().items() if spec.automatic}


@pytest.fixture(scope="session")
def volume():
    return nuclei(size=64, depth=12, count=3)


@pytest.fixture(scope="session")
def found(volume):
    movie = tirf_movie(frames=2, size=192, clusters=20).image
    return {
        "volume": nm.segment(volume.image),
        "published": nm.segment(movie, "published", 2, region=np.ones((192, 192), bool)),
        "clusters": nm.detect_clusters(movie, stack="each"),
        "pieces": nm.detect_clusters(movie, "published"),
        "clusters in 3-D": nm.detect_clusters(volume.image),
    }
