"""Keeping a second core busy while numpy, which uses one, has the first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 2  # each takes the memory of one item, and the `memory` setting is shared out for this many


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], most_waiting: int = THREADS) -> Iterator[Result]:
    """Results in the order of `items`. The caller's context, and so its Prefect run, goes along."""
    if isinstance(items, Sized) and len(items) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(THREADS) as threads:
        started = (threads.submit(copy_context().run, work, item) for item in items)
        yield from (future.result() for future in ahead(started, most_waiting))


def ahead(started: Iterable[Item], count: int) -> Iterator[Item]:
    """Yields in order, having started no more than `count` others, so that results cannot pile up."""
    waiting: deque[Item] = deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
