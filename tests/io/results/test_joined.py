import io

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_moran.io.results.joined import join_tables, read_joined
from napari_moran.io.tables import write_table

NAMES = st.sampled_from(["a", "NA", "007", "=1+1", "-x", 'x,"y"\r\nz', "細胞", ""])
COLUMNS = st.lists(st.sampled_from(["region", "count", "area"]), min_size=1, unique=True)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(NAMES, NAMES, COLUMNS, st.integers(0, 2)), min_size=1, max_size=3))
def test_joining_is_concatenating(tmp_path_factory, images):
    folder, parts, expected = tmp_path_factory.mktemp("parts"), [], []
    for at, (file, region, columns, rows) in enumerate(images):
        values = {"channel": "c", "region": region, "count": at, "area": -0.5}
        table = pd.DataFrame([values] * rows, columns=["channel", *columns])
        parts.append(folder / f"{at}.csv")
        write_table(parts[-1], table)
        expected += [{"file": file, "series": at} | row for row in table.to_dict("records")]
    origins = [{"file": image[0], "series": at} for at, image in enumerate(images)]
    join_tables(joined := io.StringIO(newline=""), parts, origins)
    joined.seek(0)
    got = read_joined(joined).to_dict("records")
    assert [
        {key: row[key] for key in own} for row, own in zip(got, expected, strict=True)
    ] == expected


def test_a_missing_part_is_a_row_with_its_ending(tmp_path):
    write_table(tmp_path / "a.csv", pd.DataFrame({"count": [3], "problem": ["stale"]}))
    origins, endings = [{"file": "a"}, {"file": "b"}], [{"problem": ""}, {"problem": "Damaged."}]
    join_tables(joined := io.StringIO(newline=""), [tmp_path / "a.csv", None], origins, endings)
    assert joined.getvalue().splitlines() == ["file,count,problem", "a,3,", "b,,Damaged."]
