"""Keeping a second core busy while numpy, which uses one, has the first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 2  # each takes the memory of one item, and the `memory` setting is shared out for this many

# Whether other threads keep the cores busy. More would then only wait for each other, and for Python's lock.
cores_are_taken: ContextVar[Callable[[], bool]] = ContextVar("cores_are_taken", default=lambda: False)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], most_waiting: int = THREADS) -> Iterator[Result]:
    """Results in the order of `items`. The caller's context, and so its Prefect run, goes along."""
    if isinstance(items, Sized) and len(items) < 2:
        yield from map(work, items)
        return

    def beside_the_others(item: Item) -> Result:
        cores_are_taken.set(lambda: True)
        return work(item)

    def start(item: Item) -> Callable[[], Result]:
        if cores_are_taken.get()():
            return partial(work, item)
        return threads.submit(copy_context().run, beside_the_others, item).result

    with ThreadPoolExecutor(THREADS) as threads:
        yield from (finish() for finish in ahead(map(start, items), most_waiting))


def ahead(started: Iterable[Item], count: int) -> Iterator[Item]:
    """Yields in order, having started no more than `count` others, so that results cannot pile up."""
    waiting: deque[Item] = deque()
    for item in started:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
