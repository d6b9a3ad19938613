"""The manual's links lead somewhere, and its references keep up with the code."""

import dataclasses
import inspect
import re
import runpy
import typing
from pathlib import Path

import pytest

import napari_moran as nm
from napari_moran.backend.settings import Settings
from napari_moran.batch.results import Results
from napari_moran.io import settings
from napari_moran.io.results import folder

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
WALK_THROUGHS = [
    DOCS / f"{name}.md"
    for name in (
        "synapses",
        "foci",
        "tirf",
        "tracking",
        "comparison",
        "finding",
        "teaching",
        "batch",
    )
]
NAPARIS_OWN = {"File", "Open Sample", "Plugins"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """Return the file and the anchor of each link within the project."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, at) for file, at in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_scripts_exist(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), f"{file}#{anchor}"
    for script in re.findall(r"\b(?:scripts|benchmarks)/[\w/]+\.py", page.read_text("utf-8")):
        assert (ROOT / script).exists(), script


@pytest.mark.parametrize("page", WALK_THROUGHS, ids=lambda page: page.name)
def test_the_controls_named_in_bold_exist(page):
    files = [ROOT / "napari.yaml", *(ROOT / "src").rglob("*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    for bold in re.findall(r"\*\*(.+?)\*\*", " ".join(prose(page).split())):
        for name in (
            set(bold.split(" \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ")) - NAPARIS_OWN
        ):
            assert re.search(rf'("|display_name: ){re.escape(name)}…?["}}\n]', source), name


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert set(DOCS.rglob("*.md")) <= listed


def test_every_picture_is_shown_and_made_by_the_script():
    shown = {file for page in PAGES for file, _ in links(page) if file.suffix == ".png"}
    scenes = runpy.run_path(ROOT / "scripts" / "screenshots.py")["SCENES"]
    assert shown == set(DOCS.rglob("*.png")) == {DOCS / "images" / f"{n}.png" for n in scenes}


def test_the_settings_page_is_up_to_date():
    wanted = runpy.run_path(ROOT / "scripts" / "settings_page.py")["page"]()
    assert (DOCS / "settings.md").read_text("utf-8") == wanted, "Run scripts/settings_page.py"


def test_the_python_page_has_every_public_name_and_no_other():
    named = set(re.findall(r"`nm\.(\w+)", prose(DOCS / "python.md")))
    assert named == set(nm.__all__)


def test_results_have_the_attributes_that_the_python_page_lists():
    functions = filter(inspect.isfunction, (getattr(nm, name) for name in nm.__all__))
    lazy = {"Results": Results}
    returned = [typing.get_type_hints(each, localns=lazy)["return"] for each in functions]
    classes = (typing.get_origin(kind) or kind for kind in returned)
    kinds = {
        kind.__name__: kind
        for kind in classes
        if dataclasses.is_dataclass(kind) and not issubclass(kind, Settings)
    }
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*`\..*) \|$", prose(DOCS / "python.md"), re.M))
    assert rows.keys() == kinds.keys()
    for name, kind in kinds.items():
        assert set(re.findall(r"`\.(\w+)", rows[name])) <= {*dir(kind), *kind.__dataclass_fields__}


def test_the_changelog_and_the_citation_have_this_version():
    assert f"\n## {nm.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert f"\nversion: {nm.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_formats_page_has_the_versions_that_are_written():
    text = prose(DOCS / "formats.md")
    assert f"| Settings file | {settings.FORMAT_VERSION} |" in text
    assert f"| Result folder | {folder.FORMAT_VERSION} |" in text
