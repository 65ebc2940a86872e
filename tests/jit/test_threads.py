import threading

import pytest

from lutsmith.jit.threads import awake, core_count, for_each, thread_count


def test_every_index_is_done_once_even_by_nested_calls():
    done = []
    for_each(lambda outer: for_each(lambda inner: done.append((outer, inner)), 20, 4), 10, 4)
    assert sorted(done) == [(outer, inner) for outer in range(10) for inner in range(20)]


def test_a_failure_on_another_thread_stops_the_work_and_is_raised():
    caller, failed, done = threading.current_thread(), threading.Event(), []

    def work(index):
        if threading.current_thread() is not caller:
            failed.set()
            raise MemoryError
        failed.wait()
        done.append(index)

    with pytest.raises(MemoryError):
        for_each(work, 10**7, 2)
    assert len(done) < 10**7 - 1


def test_job_counts_follow_scikit_learn():
    assert [thread_count(jobs) for jobs in (None, -1, 1, 10**6, -(10**6))] == [core_count()] * 2 + [1, core_count(), 1]


def test_threads_that_stay_awake_do_each_piece_once_and_pass_on_a_failure():
    done = []
    with pytest.raises(ZeroDivisionError), awake(2) as for_each:
        for count in range(50):
            for_each(done.append, count)
            assert sorted(done) == list(range(count))
            done.clear()
        for_each(lambda index: 1 / index, 4)
