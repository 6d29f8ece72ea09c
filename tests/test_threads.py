import threading

import pytest

from hetprof import threads
from hetprof.training.job import SharedWork


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_results_come_in_order_and_workers_share_the_cores():
    assert list(threads.in_parallel(lambda number: -number, range(50))) == [-number for number in range(50)]
    assert list(threads.in_parallel(lambda _: threads.thread_count(), "ab")) == [2, 2]
    assert threads.thread_count() == 4


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(threads.in_parallel(lambda number: 1 / number, [1, 0, 2]))
    with pytest.raises(ZeroDivisionError):
        threads.in_background(lambda: 1 / 0)()


def test_work_that_threads_share_is_done_once():
    shared = SharedWork()
    together = threading.Barrier(4)
    calls = []

    def ask(_):
        together.wait()
        return shared.get("key", lambda: calls.append(1) or object())

    assert len(set(threads.in_parallel(ask, range(4)))) == len(calls) == 1
