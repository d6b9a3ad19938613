from pathlib import Path

import pandas as pd


def test_batch(command, check, listed, automatic):
    lines = [
        "segment stack.tif --axes ZYX --pixel-size-um 0.3 --z-step-um 0.5",
        "segment stack.tif --axes ZYX --stack each",
        "detect movie.tif --stack each --keep area_px>3 --positive 5",
        "segment experiment --region {name}.dendrites.zip",
        "compare annotated",
        "colocalize pairs --pair _post _pre --draws 19",
    ]
    for number, line in enumerate(lines):
        command(f"napari-moran {line} -o out{number}")

    def written(name):
        return [pd.read_csv(path) for path in Path().glob(f"out*/{name}.csv")]

    origin = listed["Where a row comes from"]
    # Colocalization's own summary is checked above.
    related = [
        table.filter(regex="^(?!first_|second_|.*_(pre|post)$)") for table in written("summary")
    ]
    pages = "Regions", "Totals", "Frames", "Scores", "Colocalization of an image"
    shared = origin, automatic, *(listed[name] for name in pages)
    check("Summary of a batch", related, *shared)
    objects = set().union(*written("objects"))
    assert objects - origin - listed["Objects"] - listed["Associated objects"] == {"outcome"}
    others = [*written("cells"), *written("matches"), *written("overlaps")]
    others = [table.filter(regex="^(?!.*_(pre|post)$)") for table in others]
    own = listed["Cells"], listed["Totals"], listed["Matches"], listed["Pairs"]
    check("Where a row comes from", [*others, origin & set().union(*written("summary"))], *own)
