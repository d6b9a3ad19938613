"""Files of corrections."""

import numpy as np
import pytest

from napari_moran.backend.edits.edit import Edit
from napari_moran.backend.errors import InputError
from napari_moran.io.edits import load_edits, save_edits

FORMAT_ONE = """{
  "format_version": 1,
  "edits": [
    {"kind": "delete", "points": [[3, 40, 12]], "axes": "TYX"},
    {"kind": "split", "stroke": [[0, 1], [5, 6]]},
    {"kind": "draw", "runs": [[0, 1, 2], [1, 0, 1]]}
  ]
}
"""


def test_corrections_are_written_one_to_a_line_and_read_back(tmp_path):
    edits = (
        Edit("delete", [(3, 40, 12)], axes="TYX"),
        Edit.split((0, 1), (5, 6)),
        Edit.draw(np.array([[0, 1, 1], [1, 0, 0]])),
    )
    save_edits(path := tmp_path / "a.edits.json", edits)
    assert (path.read_text(), load_edits(path)) == (FORMAT_ONE.replace(": 1,", ": 2,"), edits)
    path.write_text(FORMAT_ONE)
    assert load_edits(path) == edits
    save_edits(path, tracks := (Edit.cut((3, 4.25, 5)), Edit.join((3, 4, 5), (7, 4.5, 6))))
    assert (load_edits(path), tracks[0].points) == (tracks, ((3, 4.25, 5),))
    save_edits(path, [])
    assert load_edits(path) == ()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("]\n}", "", "not valid JSON"),
        ('"edits"', '"settings"', "holds no corrections"),
        (": 1,", ": 3,", "update napari-moran"),
        ('"split"', '["split"]', "Correction 2 in a.json.*no correction"),
        ('"stroke"', '"line"', "Correction 2"),
        ("[3, 40, 12]", "[40, 12]", "Correction 1.*same axes"),
        ("[5, 6]", '[5, "six"]', "Correction 2.*in pixels"),
        ("[5, 6]", "[5, 1e99]", "Correction 2.*in pixels"),
    ],
)
def test_a_damaged_file_names_its_fault(tmp_path, old, new, words):
    (path := tmp_path / "a.json").write_text(FORMAT_ONE.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_edits(path)
