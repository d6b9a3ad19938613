import contextlib
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_moran import InputError
from napari_moran.io.tables import read_table, write_table


def table_of(folder, text):
    (folder / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(folder / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y\n007,1.5,1234.25\nNA,-2,4",
        "\ufeffName;X;Y\r\n007;1,5;1234,25\r\nNA;-2;4\r\n",
        "name\tx\ty\r007\t1,5\t1.234,25\rNA\t−2\t4\r",
        'name,x,y\n007,"1,5","1 234,25"\nNA,-2,4\n',
        'name,x,y\n007,1.5,"1,234.25"\nNA,-2,4\n',
        "My counts, day 2\n\nNAME , X , Y\n\n007 , 1.5 , 1234.25\n,,\nNA , -2 , 4\n\n",
        "My counts;;\n;;\nname;x;y\n007;1.5;1234.25\nNA;-2;4\n;;\n",
        "sep=;\nname;x;y;\n007;1.5;1234.25;\nNA;-2;4;\n",
        "# name x y\n007   1.5  1234.25\nNA -2 4\n".replace("# ", "#"),
        '"name,""x"",""y"""\n007,1.5,1234.25\nNA,-2,4\n',
    ],
)
def test_reads_as_the_clean_file_does(tmp_path, text):
    table = table_of(tmp_path, text)
    assert table.text("name") == ["007", "NA"]
    assert table.numbers("y", "x").tolist() == [[1234.25, 1.5], [4, -2]]


def test_three_decimals_after_a_comma_are_decimals_between_semicolons(tmp_path):
    assert table_of(tmp_path, "x;y\n1,600;5\n12;6").numbers("x").ravel().tolist() == [1.6, 12]


def test_cells_with_no_number_are_nan(tmp_path):
    values = table_of(tmp_path, "x,y\n1,2\n?,3\n,4\n5").numbers("x", "y")
    np.testing.assert_array_equal(values, [[1, 2], [np.nan, 3], [np.nan, 4], [5, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('x,y\n"1,234",2\n987,3', "1,234 may mark decimals or thousands"),
        ("x,y\n" + "1,2\n" * 300 + "1,5,2,5\n", "more cells than the header's 2"),
        ("x,x\n1,2", "one column named x"),
        ("x,y\n1,2".encode("utf-16"), "not UTF-8"),
        ("", "no header"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table_of(tmp_path, text).numbers("x")


def test_a_long_table_is_read_alike_in_every_part(tmp_path):
    rows = '1.5,"two\nlines"\n' * 200_000
    table = table_of(tmp_path, "x,note\n" + "1.5,a\n" * 300 + f"{rows},\n?,b\n{rows}2,c")
    values, notes = table.numbers("x").ravel(), table.text("note")
    assert len(values) == len(notes) == 400_302
    assert np.flatnonzero(values != 1.5).tolist() == [200_300, 400_301]
    assert (notes[200_300], notes[-1]) == ("b", "c")


def test_written_text_stays_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", " =d", "细胞, 1", 'say "hi"']
    write_table(tmp_path / "t.csv", pd.DataFrame({"name": names, "=x": -np.arange(7) - 0.1}))
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbfname,'=x\r\n'=1+1,-0.1\r\n")
    cells = pd.read_csv(tmp_path / "t.csv")["name"].tolist()
    assert cells == [f"'{name}" for name in names[:5]] + names[5:]
    assert read_table(tmp_path / "t.csv").text("name") == [name.strip() for name in names]


@given(
    st.lists(st.tuples(*[st.integers(-(10**7), 10**7)] * 2), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    st.integers(0, 4),
)
def test_numbers_survive_any_dialect(tmp_path_factory, rows, dialect, decimals):
    separator, mark = dialect
    values = np.array(rows) / 10**decimals
    lines = [separator.join(f"{v:.{decimals}f}".replace(".", mark) for v in row) for row in values]
    table = table_of(tmp_path_factory.getbasetemp(), "\n".join([f"x{separator}y", *lines]))
    np.testing.assert_allclose(table.numbers("x", "y"), values, rtol=1e-14)


@settings(max_examples=150)
@given(st.text('xy01.,;\t\n\r "e-#é\x0c\u2028', max_size=40))
def test_any_text_gives_numbers_or_a_sentence(tmp_path_factory, text):
    with contextlib.suppress(InputError):
        table = table_of(tmp_path_factory.getbasetemp(), f"x,y\n{text}")
        assert len(table.numbers("x", "y")) == len(table.text("x"))


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes, mostly"])
    sheet = book.create_sheet()
    rows = [
        ["Day 2"],
        [],
        ["Name", "X", "Date"],
        ["007", 1.0, date(2026, 3, 1)],
        [],
        ["a\nb", 2.125],
    ]
    for row in rows:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", lambda names: "x" in names)
    assert [table.text(name) for name in table.columns] == [
        ["007", "a b"],
        ["1", "2.125"],
        ["2026-03-01", ""],
    ]
    assert table.numbers("x").ravel().tolist() == [1, 2.125]
