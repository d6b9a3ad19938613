import threading

import pytest

from napari_moran.backend.compiled import (
    beside,
    each_at_once,
    in_strips,
    limit_threads,
    unlocked_property,
)


@pytest.fixture(autouse=True)
def more_threads_than_the_pool_has():
    limit_threads(64)
    yield
    limit_threads(None)


def test_nested_calls_finish_in_order():
    def row(n):
        return each_at_once(lambda m: beside(lambda: n, lambda: m), range(70))

    assert each_at_once(row, range(70)) == [[(n, m) for m in range(70)] for n in range(70)]


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_strips_cover_everything_once(length):
    strips = in_strips(lambda part: range(length)[part], length, 3000)
    assert [n for strip in strips for n in strip] == list(range(length))


def test_a_failure_waits_for_work_that_has_begun():
    begun, failed, done = threading.Event(), threading.Event(), []

    def fail():
        begun.wait()
        failed.set()
        raise KeyError

    def other():
        begun.set()
        failed.wait()
        done.append(sum(range(10**6)))

    with pytest.raises(KeyError):
        beside(fail, other)
    assert done


def test_two_instances_compute_a_property_at_once_and_only_once():
    meeting, calls = threading.Barrier(2, timeout=30), []

    class Slow:
        @unlocked_property
        def value(self):
            calls.append(meeting.wait())
            return self

    one, other = Slow(), Slow()
    assert (
        beside(lambda: one.value, lambda: other.value) == (one.value, other.value) == (one, other)
    )
    assert len(calls) == 2
