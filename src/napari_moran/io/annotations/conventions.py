"""What each program means by the columns of its tables. To add a program, add an entry."""

from dataclasses import dataclass

from napari_moran.io.annotations.marks import IMAGE_UNIT, PIXELS

# Stands, in `sign`, for the unnamed column in which ImageJ numbers its rows from 1.
ROW_NUMBERS = "<rows>"
# Stands for X, Y and Area in just this letter case.
FIJI_TITLES = "<titles>"
FIJI_RESULTS = "Fiji Results"


@dataclass(frozen=True)
class Convention:
    """Columns are patterns for lower-case names, best first; a unit may follow a coordinate's.

    Attributes
    ----------
    sign
        Comma-separated sets of patterns; this program's header has all of one, in any order.
    z, plane, t, stack
        The columns of depth in x's unit, and of the slice, frame and ImageJ stack number.
    outer
        The column of a further axis before those of t and plane.
    unit
        The unit where the header names none.
    origin
        The coordinate of the first pixel's centre.
    area
        Columns that are above 0 in the rows of areas, whose origin is then 0.5.
    unit_without_areas
        The unit of a table with no such rows, if it is another.
    whole
        Whether the entry holds only for a table of nothing but whole x and y.
    """

    program: str
    sign: tuple[str, ...] = ("",)
    x: tuple[str, ...] = ("x",)
    y: tuple[str, ...] = ("y",)
    z: tuple[str, ...] = ()
    plane: tuple[str, ...] = ()
    t: tuple[str, ...] = ("frame",)
    stack: tuple[str, ...] = ()
    outer: tuple[str, ...] = ()
    unit: str = PIXELS
    origin: float = 0
    first_plane: int = 0
    area: tuple[str, ...] = ()
    unit_without_areas: str = ""
    whole: bool = False
    kind: tuple[str, ...] = ()
    role: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    score: tuple[str, ...] = ("score",)
    observer: tuple[str, ...] = ("observer", "annotator", "rater")


def _plain(axis: str, *others: str) -> tuple[str, ...]:
    word = "(location_center|centroid|centre|center|position|pos|coordinate|coord)"
    return (axis, f"{word}[ _.-]?{axis}", f"{axis}[ _.-]?{word}", *others)


_FIJI_COLUMNS = r"xm|intden|rawintden|perim\.|circ\.|%area|stddev|feret|bx"
_FIJI = {
    "sign": (ROW_NUMBERS, FIJI_TITLES, _FIJI_COLUMNS, "area,mean"),
    "plane": ("slice",),
    "unit": IMAGE_UNIT,
    "first_plane": 1,
    "area": ("area", r"perim\.", "stddev"),
    "kind": ("counter", "ch"),
}

CONVENTIONS = (
    Convention(
        "TrackMate table",
        ("position.x,frame",),
        ("position.x",),
        ("position.y",),
        ("position.z",),
        unit=IMAGE_UNIT,
        score=("quality",),
    ),
    Convention(
        "ComDet table",
        (r"x_\(px\)", "abs.frame"),
        plane=("slice",),
        t=("frame", "frame[ _]number"),
        first_plane=1,
        kind=("channel",),
    ),
    Convention(
        "MOSAIC table", ("npscore", "m0,m1,m2", "trajectory,frame,x,y,z"), plane=("z",), origin=0.5
    ),
    Convention(
        "ThunderSTORM table",
        (r"x \[nm\]", r"x \[\w+\],(sigma\d?|intensity|uncertainty\w*) \[.*"),
        z=("z",),
        origin=0.5,
        first_plane=1,
    ),
    Convention(
        "localisation table",
        x=("xnano",),
        y=("ynano",),
        z=("znano",),
        unit="nm",
        origin=0.5,
        first_plane=1,
    ),
    Convention(
        "Cell Counter table",
        ("type,slice,x,y,z-pos",),
        plane=("z-pos",),
        t=("t-pos",),
        first_plane=1,
        kind=("type",),
    ),
    Convention(
        "Cell Counter table", ("type,slice,x,y",), stack=("slice",), first_plane=1, kind=("type",)
    ),
    Convention(
        "QuPath table",
        ("centroid x (.m|px)",),
        ("centroid x",),
        ("centroid y",),
        plane=("z[- ](slice|index)",),
        t=("time ?(point|index)",),
        origin=0.5,
        kind=("classification", "class"),
        role=("object type",),
    ),
    Convention("Fiji list of maxima", (ROW_NUMBERS,), whole=True),
    Convention(FIJI_RESULTS, **_FIJI),  # type: ignore[arg-type]
    Convention(FIJI_RESULTS, x=("xm",), y=("ym",), unit_without_areas=PIXELS, **_FIJI),  # type: ignore[arg-type]
    *(
        Convention(
            program,
            x=(f"{prefix}[-_ ]{last}",),
            y=(f"{prefix}[-_ ]{last - 1}",),
            plane=(f"{prefix}[-_ ]{last - 2}",),
            t=(f"{prefix}[-_ ]{last - 3}", "frame"),
            outer=(f"{prefix}[-_ ]{last - 4}",),
            name=("name", "label") if prefix == "axis" else (),
        )
        for program, prefix in (("napari table", "axis"), ("scikit-image table", "centroid"))
        for last in (4, 3, 2, 1)
    ),
    Convention(
        "plain table",
        x=_plain("x", "col(umn)?"),
        y=_plain("y", "row"),
        z=_plain("z"),
        plane=("slice", "plane"),
        t=("frame", "t"),
        kind=("file", "class", "channel"),
        name=("name",),
    ),
)
