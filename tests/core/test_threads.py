"""Work in threads keeps its order, and starts no more threads than there are cores for."""

from contextvars import copy_context
from threading import get_ident

import pytest

from recallwatch.threads import THREADS, cores_are_taken, in_threads


def test_results_are_in_order_and_few_items_are_taken_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(20))
    for number, square in enumerate(in_threads(lambda item: item**2, items)):
        assert square == number**2
        assert len(taken) <= number + 1 + THREADS


def test_work_inside_a_thread_stays_in_it():
    def threads_used(_item):
        return {get_ident(), *in_threads(lambda _: get_ident(), range(5))}

    assert [len(used) for used in in_threads(threads_used, range(3))] == [1, 1, 1]


def test_threads_are_used_again_once_the_cores_are_free():
    def in_callers_thread():
        answers = iter([True, True, False, False])
        cores_are_taken.set(lambda: next(answers))
        return [thread == get_ident() for thread in in_threads(lambda _: get_ident(), range(4))]

    assert copy_context().run(in_callers_thread) == [True, True, False, False]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda item: 1 / item, [1, 0, 2]))
