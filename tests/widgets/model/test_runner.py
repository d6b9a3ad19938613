import threading

import pytest

from napari_moran.backend.errors import InputError
from napari_moran.widgets.model.runner import Runner
from napari_moran.widgets.shared.dock import Later


@pytest.fixture
def runner(qapp):
    runner = Runner(Later())
    yield runner
    runner.close()


def test_only_the_latest_result_is_delivered_and_earlier_work_stops(runner, qtbot):
    started, shown, ran = threading.Event(), [], []

    def endless(progress):
        started.set()
        while True:
            progress(0, 1)

    runner.submit(endless, shown.append)
    assert started.wait(10)
    for number in range(100):
        runner.submit(lambda _, n=number: ran.append(threading.get_ident()) or n, shown.append)
    qtbot.waitUntil(lambda: not runner.busy)
    assert shown == [99]
    assert threading.get_ident() not in ran


def test_a_finished_result_is_dropped_if_it_is_cancelled_on_its_way(runner, qtbot):
    finished, shown = threading.Event(), []
    runner.submit(lambda _: finished.set(), shown.append)
    assert finished.wait(10)
    runner.cancel()
    qtbot.wait(50)
    assert not shown


def test_an_error_arrives_as_a_signal(runner, qtbot):
    def refuse(_):
        raise InputError("No.")

    caught = []
    runner.failed.connect(caught.append)
    runner.submit(refuse, print)
    qtbot.waitUntil(lambda: bool(caught))
    assert str(caught[0]) == "No."
    assert not runner.busy


def test_steps_let_the_gui_in_and_can_be_displaced(runner, qtbot):
    taken = []

    def steps(name):
        for number in range(3):
            taken.append((name, number))
            yield

    runner.step_through(steps("old"))
    runner.step_through(steps("new"))
    qtbot.waitUntil(lambda: not runner.busy)
    assert taken == [("old", 0), ("new", 0), ("new", 1), ("new", 2)]
