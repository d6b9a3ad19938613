"""The Teach tab, by real keys and clicks, through to the exported table."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from qtpy.QtWidgets import QLabel
from scipy import ndimage as ndi

import napari_moran as nm

DOCKS = ["Moran Segmentation", "TIRF Cluster Detection"]
PLACES = np.mgrid[10:200:20, 10:200:20].reshape(2, -1).T
WANTED = PLACES[PLACES[:, 1] < 100]


def field(seed):
    """Only the spots on the dim half are wanted, which no level can say."""
    rng, light = np.random.default_rng(seed), np.zeros((200, 200))
    light[tuple(PLACES.T)] = 14 * rng.lognormal(np.log(150), 0.15, len(PLACES))
    ground = 40 + 160 / (1 + np.exp((100 - np.arange(200)) / 2))
    return rng.poisson(ground + ndi.gaussian_filter(light, 1.5)).astype("u2")


@pytest.fixture
def opened(viewer, open_dock, settle):
    def teach_in(name=DOCKS[1], folder=None):
        viewer.add_image(field(0), name="secret group")
        dock = open_dock(name)
        if folder:
            dock.model.calibrate_on(folder)
        settle(dock)
        tab = dock.tabs.open("Teach")
        settle(dock)
        return dock, tab

    return teach_in


def answer_by_key(mouse, tab, times):
    asked = []
    for _ in range(times):
        asked.append(question := tab.lesson.question)
        mouse.key("Y" if np.hypot(*(WANTED - (question.y, question.x)).T).min() < 4 else "N")
    return asked


@pytest.mark.parametrize("name", DOCKS)
def test_answers_reach_the_export_and_the_settings_file(opened, hand, answer, tmp_path, name):
    dock, tab = opened(name)
    mouse = hand(dock)
    assert len(dock.model.result.table) == pytest.approx(100, abs=5)
    answer_by_key(mouse, tab, 25)
    assert "25 answers" in tab.progress.text()
    assert not any("secret" in label.text() for label in tab.findChildren(QLabel))

    table = answer(tmp_path / "objects.csv")
    mouse.press("export", "Table")
    marks = nm.Annotation(pd.read_csv(table)[["y", "x"]].to_numpy())
    assert nm.compare(marks, nm.Annotation(WANTED)).objects.f1 > 0.9

    saved = answer(tmp_path / "taught.json")
    mouse.press("settings", "Save")
    tifffile.imwrite(tmp_path / "new.tif", field(7))
    count = nm.run_batch(tmp_path / "new.tif", tmp_path / "out", saved).summary["count"][0]
    assert count == pytest.approx(50, abs=6)
    assert "25 yes-or-no answers" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_skip_undo_and_forget(opened, hand):
    dock, tab = opened()
    mouse, first = hand(dock), tab.lesson.question
    mouse.key("K")
    assert tab.lesson.question != first
    assert dock.model.settings.taught is None
    mouse.key("U")
    assert tab.lesson.question == first
    answer_by_key(mouse, tab, 3)
    mouse.press("forget")
    assert dock.model.result.settings.taught is None
    mouse.press("undo")
    assert len(dock.model.result.settings.taught.answers) == 3
    dock.tabs.open("Table")
    mouse.key("K")
    mouse.key("Y")
    assert len(dock.model.result.settings.taught.answers) == 3


def test_clicks_on_the_canvas_say_no_and_yes(opened, hand):
    dock, _ = opened()
    for there in (False, True):
        hand(dock).click((110, 150))
        assert bool(dock.model.result.labels[110, 150]) is there


def test_pointing_or_outlining_sets_the_size_and_keeps_the_answers(opened, hand):
    dock, tab = opened()
    mouse = hand(dock)
    answer_by_key(mouse, tab, 2)
    mouse.press("set_the_size")
    mouse.drag((46, 46), (46, 54), (54, 54), (54, 46))
    assert dock.model.result.settings.spot_size == pytest.approx(0.8 * 9, abs=1)
    mouse.press("set_the_size")
    mouse.click((50, 50))
    assert dock.model.result.settings.spot_size == pytest.approx(3.5, abs=0.5)
    assert len(tab.lesson.teacher.answers) == 2


def test_questions_come_from_the_whole_folder(opened, hand, tmp_path):
    for seed in (1, 2):
        tifffile.imwrite(tmp_path / f"{seed}.tif", field(seed))
    dock, tab = opened(folder=tmp_path)
    assert {question.image for question in answer_by_key(hand(dock), tab, 15)} == {0, 1, 2}


def test_marks_on_a_part_give_the_answers(viewer, opened, hand, settle):
    dock, tab = opened()
    tab.marks.choose(viewer.add_points(WANTED[WANTED[:, 0] < 100]))
    tab.part.choose(viewer.add_shapes([[[0, 0], [100, 199]]], shape_type="rectangle"))
    tab.lesson.learn_from(tab.marks.layer, tab.part.layer)
    settle(dock)
    assert nm.compare(dock.model.result, nm.Annotation(WANTED)).objects.f1 > 0.95
