"""The one decision on staleness, with no Qt and no window."""

import queue
import threading

import pytest
from napari.components import ViewerModel

import napari_moran as nm
from napari_moran.backend.errors import InputError
from napari_moran.widgets.model.live import LiveModel


class Sizes(LiveModel):
    kind = nm.SegmentSettings

    def __init__(self):
        self.calls, self.go, self.errors = queue.Queue(), threading.Event(), []
        super().__init__(ViewerModel(), lambda _, call: self.calls.put(call))
        self.failed.connect(self.errors.append)
        self.go.set()

    def plan(self):
        size = self.settings.min_size

        def work(progress):
            self.go.wait(30)
            if size == 13:
                raise InputError("Not 13.")
            return size

        return work

    def settle(self):
        while not self.idle:
            self.calls.get(timeout=30)()


@pytest.fixture
def model():
    model = Sizes()
    model.update(min_size=2)
    model.settle()
    yield model
    model.shut_down()


def test_a_result_is_stale_until_the_latest_one_replaces_it(model):
    shown = []
    model.changed.connect(lambda: shown.append(model.shown))
    assert (model.shown, model.stale) == (2, False)
    model.go.clear()
    for size in (3, 4, 5):
        model.update(min_size=size)
    assert (model.shown, model.stale) == (2, True)
    model.go.set()
    model.settle()
    assert (shown, model.stale) == ([5], False)


@pytest.mark.parametrize(("size", "said"), [(13, "Not 13."), (-1, "min_size must be")])
def test_a_failure_in_the_plan_or_the_work_takes_the_old_result_away(model, size, said):
    model.update(min_size=size)
    model.settle()
    assert model.shown is None
    assert said in model.errors[0]


def test_other_work_s_failure_leaves_it(model, tmp_path):
    model.new_runner().submit(lambda _: tmp_path.read_text(), print)
    model.settle()
    assert model.shown == 2
    assert "cannot be used" in model.errors[0]


def test_work_on_a_result_is_dropped_with_it(model):
    release, done = threading.Event(), []
    (follower := model.new_follower()).submit(lambda _: release.wait(30), done.append)
    model.update(min_size=3)
    model.settle()
    release.set()
    follower.finish()
    while not model.calls.empty():
        model.calls.get()()
    assert not done
