from itertools import product

import openpyxl
import pytest

from napari_moran import InputError
from napari_moran.batch.design import Design, read_design
from napari_moran.batch.inputs import Listing


@pytest.fixture
def read(tmp_path):
    def read(files, names=None):
        return read_design(Listing(tmp_path, [tmp_path / f for f in files], [], []), names)

    return read


def named(form, *parts):
    return [form.format(*each) + ".tif" for each in product(*(part.split() for part in parts))]


def said(design, file):
    sample = design.samples[f"{file}.tif"]
    return sample.group, sample.replicate, sample.channel, sample.field


SYNAPSES = named("exc_{}_0{}_{}", "acm ctrl", "1 2", "post pre")
INVIVO = named("invivo_{}_{}", "1 2", "post pre")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (SYNAPSES, ("acm", "", "post", "exc_acm_01")),
        (SYNAPSES + INVIVO, ("exc_acm", "", "post", "exc_acm_01")),
        (
            named("snap{}nM_cell0{}_{}", "1 50", "1 2", "Halo SNAP eGFP"),
            ("snap1nM", "", "Halo", "snap1nM_cell01"),
        ),
        (named("{}/cell{}", "a b", "1 2"), ("a", "", "", "cell1")),
        (named("{}/mouse{}/{}", "wt ko", "1 2", "1 2"), ("wt", "mouse1", "", "1")),
        (named("day{}/{}_{}", "1 2", "wt ko", "1 2"), ("wt", "day1", "", "wt_1")),
        (named("day{}/img{}", "1 7", "1 2"), ("day1", "", "", "img1")),
        (named("{}_rat_{}_{}", "wt ko", "3 4", "1 2"), ("wt", "rat3", "", "wt_rat_3_1")),
        (named("{}_{}_0{}", "wt ko", "1 2", "1 2"), ("wt", "1", "", "wt_1_01")),
        (named("dose_{}_{}", "0.5 10", "1 2"), ("0.5", "", "", "dose_0.5_1")),
        (named("{}{}", "ctrl drug", "1 2"), ("ctrl", "", "", "ctrl1")),
        (named("0{}_{}", "1 2", "ctrl drug"), ("ctrl", "", "", "01_ctrl")),
        (named("0{}_{}", "1 2", "fed starved"), ("fed", "", "", "01_fed")),
        (named("{}_c{}", "wt ko", "1 2"), ("wt", "", "", "wt_c1")),
        (named("{}_{}_{}", "wt ko", "1 2", "homer bassoon"), ("wt", "", "homer", "wt_1")),
        (named("C{}-slice {}", "1 2", "1 2"), ("", "", "C1", "slice 1")),
        (named("{}/{}", "DAPI GFP", "a b"), ("", "", "DAPI", "a")),
        (named("img_{}", "487 488 489"), ("", "", "", "img_487")),
        (named("{}", "kidney liver heart"), ("", "", "", "kidney")),
    ],
)
def test_the_proposed_reading(read, files, expected):
    assert said(read(files), files[0][:-4]) == expected


def test_the_files_of_a_field_belong_together(read):
    design = read(SYNAPSES)
    assert list(design.siblings("exc_ctrl_02_post.tif").items()) == [
        ("pre", "exc_ctrl_02_pre.tif"),
        ("post", "exc_ctrl_02_post.tif"),
    ]
    assert design.describe().startswith("4 images in 2 groups: acm (2), ctrl (2). Channels")
    assert Design.from_dict(design.as_dict()) == design
    assert read(SYNAPSES, "folders").channels == read(SYNAPSES, "folders").groups == ()


def test_a_pattern_reads_the_files_that_fit_and_names_the_rest(read):
    design = read(SYNAPSES + INVIVO, "EXC_{group}_{animal}_{channel}.tif")
    assert said(design, "exc_ctrl_02_pre") == ("ctrl", "02", "pre", "exc_ctrl_02")
    assert design.unit == "animal"
    assert "4, such as invivo_1_post.tif" in design.describe()
    assert read(SYNAPSES + INVIVO, "{group}_{field}_{channel}").groups[::2] == ("exc_acm", "invivo")
    assert said(read(["d1/wt/x.tif"], "{day}/{group}/*"), "d1/wt/x") == ("wt", "d1", "", "x")
    with pytest.raises(InputError, match="No file's name fits"):
        read(SYNAPSES, "{group}-{field}")
    with pytest.raises(InputError, match=r"has \{grop\}"):
        read(SYNAPSES, "{grop}_*")


FILES = ["001.tif", "002.tif", "sub/b.tif", "sub/c.tif"]


@pytest.mark.parametrize(
    "text",
    [
        "file,group,animal\n001.tif,wt,m1\n002.tif,wt,m2\nsub/b.tif,ko,m3\nsub/c.tif,ko,m3\n",
        "My experiment\n\nImage name;Genotype;Mouse ID;Notes\n1;wt;m1\n2;WT ;m2;dim\n\n"
        "D:\\data\\sub\\B.TIF;ko;m3\nc;Ko;m3\n",
        "file,group,animal\n001,wt,m1\n002,,m2\nb,ko,m3\nc,,\n",
    ],
    ids=["clean", "as typed", "merged cells"],
)
def test_a_sheet_as_people_type_it(read, tmp_path, text):
    (sheet := tmp_path / "samples.csv").write_text(text)
    samples = read(FILES, sheet).samples.values()
    assert [each.group for each in samples] == ["wt", "wt", "ko", "ko"]
    assert [each.replicate for each in samples] == ["m1", "m2", "m3", "m3"]


def test_a_workbook_may_list_fields_and_leave_some_out(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Sample", "Condition", "Day", "Use"])
    for at, field in enumerate(["exc_acm_01", "exc_acm_02", "exc_ctrl_01", "exc_ctrl_02", "lost"]):
        book.active.append([field, field[4:-3].upper() or "x", at % 2 + 1, "yes" if at else "no"])
    book.save(sheet := tmp_path / "samples.xlsx")
    design = read(SYNAPSES, str(sheet))
    assert said(design, "exc_acm_02_pre") == ("ACM", "2", "pre", "exc_acm_02")
    assert len(design.samples) == 6
    assert "not there: lost" in design.describe()


def test_a_sheet_may_name_the_channels(read, tmp_path):
    (sheet := tmp_path / "samples.csv").write_text(
        "file,group,stain\na_1,wt,DAPI\na_2,wt,foci\nb_1,ko,DAPI\nb_2,ko,foci\n"
    )
    design = read(named("{}_{}", "a b", "1 2"), sheet)
    assert design.siblings("b_2.tif") == {"DAPI": "b_1.tif", "foci": "b_2.tif"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("001,wt\n002,wt\nb,ko\ncc,ko", r"does not list sub/c.tif \(it has cc,"),
        ("001,wt\n002,wt\nb,ko\nc,ko\nB.tif,wt", "lists sub/b.tif twice"),
        ("001,wt\n002,wt\nb,\nc,ko", "b: no group is given"),
    ],
)
def test_a_sheet_s_faults_are_named(read, tmp_path, rows, message):
    (sheet := tmp_path / "samples.csv").write_text(f"file,group\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read(FILES, sheet)


def test_a_name_that_fits_two_folders_is_refused(read, tmp_path):
    (sheet := tmp_path / "samples.csv").write_text("file,group\nx,wt\nx,ko\n")
    with pytest.raises(InputError, match=r"x may be a/x\.tif or b/x\.tif"):
        read(["a/x.tif", "b/x.tif"], sheet)


def test_a_lone_gap_in_a_sheet_is_pointed_out(read, tmp_path):
    (sheet := tmp_path / "s.csv").write_text("file,group,animal\n1,wt,a\n2,wt,\nb,ko,c\nc,ko,d\n")
    assert read(FILES, sheet).notes == ("In s.csv, 2 took the animal of the row above.",)
