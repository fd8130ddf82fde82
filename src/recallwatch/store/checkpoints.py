"""Checkpoints for a store that several threads write.

DuckDB keeps rows in memory until a checkpoint, and puts that off while any other thread is writing. With monitors side
by side some thread always is, so the memory would run out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition


class Checkpoints:
    def __init__(self, log: Path, most_logged_bytes: float) -> None:
        self._log, self._most_logged_bytes = log, most_logged_bytes
        self._changed, self._n_writing = Condition(), 0

    @contextmanager
    def writing(self, checkpoint: Callable[[], None]) -> Iterator[None]:
        """Around each transaction. Once the log is full, none begins until the open ones have ended."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._n_writing and self._is_due()))
            if self._is_due():
                checkpoint()
            self._n_writing += 1
        try:
            yield
        finally:
            with self._changed:
                self._n_writing -= 1
                self._changed.notify_all()

    def _is_due(self) -> bool:
        try:
            return self._log.stat().st_size > self._most_logged_bytes
        except FileNotFoundError:
            return False
