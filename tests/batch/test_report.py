"""The report, as a real browser shows it."""

import base64
import html
import re
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect, sync_playwright
from scipy import stats

import napari_moran as nm
from napari_moran.batch.finishing import refresh
from napari_moran.io.results import report
from napari_moran.io.results.review import Review

pytestmark = pytest.mark.usefixtures("in_process")

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
COUNTS = {"ctrl": [2, 3, 4, 12], "ko": [6, 8, 10]}


@pytest.fixture
def browse(tmp_path):
    """Return a function that opens a report alone, as when it is sent to a colleague."""
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "This test needs Chromium; scripts/check.py installs it."
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        page = browser.new_page(viewport={"width": 900, "height": 700})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: faults.append(said.text))
        page.on("request", lambda asked: asked.url.endswith("sent.html") or faults.append(asked))

        def opened(out):
            page.goto(shutil.copy(out / "report.html", tmp_path / "sent.html").as_uri())
            return page

        yield opened
        browser.close()
    assert not faults


@pytest.fixture
def mice(tmp_path, save):
    for group, counts in COUNTS.items():
        for count in counts:
            save(tmp_path / "mice" / f"{group}_mouse{count}_01.tif", count, count)
    return tmp_path / "mice"


def test_the_report_stands_alone_in_a_browser(experiment, tmp_path, save, fixed, browse):
    odd = "ko/細胞 &amp; " + "long" * 30
    save(experiment / f"{odd}.tif", 4)
    (experiment / "broken.tif").write_text("no image")
    out = nm.run_batch(experiment, tmp_path / "out", fixed).out
    page = browse(out)
    names = ["ctrl/cell1", "ctrl/cell2", "ko/cell1", "ko/cell2", odd]
    plot = page.locator(".plot").first
    targets = [link.get_attribute("href") for link in plot.locator("a").all()]
    assert [page.locator(f"{each} b").text_content() for each in targets] == names
    assert page.evaluate("[...document.images].every((each) => each.naturalWidth > 0)")
    axis = plot.locator("svg").first.bounding_box()
    dots = [dot.bounding_box() for dot in plot.locator("circle").all()]
    across = np.array([dot["x"] + dot["width"] / 2 - axis["x"] for dot in dots]) / axis["width"]
    last_tick = float(plot.locator("text").last.text_content())
    assert across * last_tick == pytest.approx([2, 3, 5, 0, 4], abs=0.02)
    assert page.evaluate("document.documentElement.scrollWidth") <= 900
    for words in ("broken.tif is not the TIFF", "10.7554/eLife.89361", "0.5 µm", "has no interval"):
        assert words in page.inner_text("body")
    assert re.search(r"Order\s+2 px\s+set", page.inner_text("#settings"))
    assert str(tmp_path) not in (out / "report.html").read_text("utf-8")


def test_the_comparison_follows_an_exclusion(mice, tmp_path, browse):
    out = nm.run_batch(mice, tmp_path / "out", nm.SegmentSettings(keep="area_px>40")).out
    page = browse(out)
    assert page.locator("#cautions").count() == 0
    assert page.inner_text(".finding").startswith("ko against ctrl: ratio 1.90 (95% CI")
    assert "does not depend on the threshold: ko is above ctrl" in page.inner_text(".comparison")
    assert "calibrated on 7" in page.inner_text("#calibration")

    Review({"ctrl_mouse12_01": "a <b>fold</b>"}).save(out)
    refresh(out)
    page = browse(out)
    p = stats.ttest_ind(np.log([2, 3, 4]), np.log(COUNTS["ko"]), equal_var=False).pvalue
    assert "ratio 2.71" in page.inner_text(".finding")
    assert f"p = {p:#.2g}; n = 3 and 3" in page.inner_text(".finding")
    assert "ctrl_mouse12_01\tctrl\ta <b>fold</b>" in page.inner_text("#excluded")
    assert page.locator(".plot").first.locator("circle").count() == 6
    methods = page.inner_text("#methods")
    for words in ("one calibration", "area_px>40", "1 of the images was excluded", "Welch's t"):
        assert words in methods
    assert "unit of analysis was the mouse" in methods
    with page.expect_download() as saved:
        page.get_by_text("Save as SVG").first.click()
    assert ">ratio 2.71</text>" in saved.value.path().read_text("utf-8")


def test_groups_imaged_differently_are_said_so_before_any_result(mice, tmp_path, fixed, browse):
    for path in mice.glob("ko*"):
        pixels = tifffile.imread(path) + 400
        tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    text = browse(nm.run_batch(mice, tmp_path / "out", fixed).out).inner_text("body")
    assert text.index("Counts may not be comparable: the background") < text.index("ko against")


def test_an_overlay_zooms_until_pixels_can_be_judged(tmp_path, fixed, browse, monkeypatch):
    pixels = np.random.default_rng(0).normal(200, 5, (1400, 1400)).astype("u2")
    pixels[695:705, 695:705] += 300
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    out = nm.run_batch(tmp_path, tmp_path / "out", fixed.replace(min_size=90)).out
    labels = tifffile.imread(out / "a.labels.tif")
    page = browse(out)

    def on_canvas():
        page.evaluate("new Promise((done) => requestAnimationFrame(done))")
        png = page.evaluate("document.querySelector('canvas').toDataURL()").partition(",")[2]
        return cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), 1).astype(int)

    page.locator(".image button").first.click()
    expect(page.locator("dialog b")).to_have_text("a")
    for _ in range(6):
        page.keyboard.press("+")
    picture = on_canvas()
    zoom = len(picture) / 1400 * 64
    yellow = np.argwhere(picture[..., 2] - picture[..., 0] > 100)
    drawn = (np.array([yellow.min(0), yellow.max(0)]) - np.array(picture.shape[:2]) / 2) / zoom
    inside = np.argwhere(labels)
    assert zoom > 20
    assert drawn + 700 == pytest.approx(np.array([inside.min(0), inside.max(0) + 1]), abs=0.15)
    page.keyboard.press("o")
    assert np.ptp(on_canvas(), axis=2).max() == 0
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog b")).to_have_text("b")

    monkeypatch.setattr(report, "CLOSE_UP_BYTES", 0)
    page = browse(refresh(out).out)
    page.locator(".image button").first.click()
    expect(page.locator("dialog span")).to_contain_text("reduced")


def test_markup_in_a_scene_s_name_stays_text(tmp_path, squares, fixed):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for channel in ("<marquee>", "<marquee>"):
            file.write(
                np.stack([squares(1)[0]] * 2),
                metadata={"axes": "CYX", "Channel": {"Name": [html.escape(channel), "b"]}},
            )
    page = nm.run_batch(tmp_path, tmp_path / "out", fixed).out / "report.html"
    assert "marquee" in page.read_text("utf-8")
    assert "<marquee>" not in page.read_text("utf-8")


def test_the_overlay_outlines_the_objects(tmp_path, save, squares, fixed):
    out = nm.run_batch(save(tmp_path / "a.tif", 5), tmp_path / "out", fixed).out
    encoded = re.search(r'jpeg;base64,([^"]+)', (out / "report.html").read_text("utf-8"))[1]
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)
    yellow = picture[..., 2].astype(int) - picture[..., 0] > 100
    count, _, _, centres = cv2.connectedComponentsWithStats(yellow.astype(np.uint8))
    truth = cv2.connectedComponentsWithStats((squares(5)[1] > 0).astype(np.uint8))[3]
    assert count == 6
    assert all(np.abs(centres[1:] / 5 - each).max(axis=1).min() < 2 for each in truth[1:])
