"""A progress bar on a terminal, and nothing elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SHARE_DONE_BEFORE = {"looking for changes": 0, "reading": 0.1, "validating": 0.8, "measuring": 0.85, "judging": 0.95}


class Bar:
    def __init__(self, progress: Progress, n_monitors: int) -> None:
        self._progress, self._n_monitors, self._number, self._name = progress, n_monitors, -1, ""
        self._task = progress.add_task("", total=n_monitors)

    def next_monitor(self, name: str) -> None:
        self._number += 1
        self._name = name if self._n_monitors == 1 else f"{name} ({self._number + 1} of {self._n_monitors})"

    def show(self, step: str) -> None:
        self._show(step, _SHARE_DONE_BEFORE[step])

    def show_reading(self, day: date, share_read: float) -> None:
        start, end = _SHARE_DONE_BEFORE["reading"], _SHARE_DONE_BEFORE["validating"]
        self._show(f"reading {day}", start + share_read * (end - start))

    def _show(self, doing: str, share_done: float) -> None:
        self._progress.update(self._task, description=f"{self._name}: {doing}", completed=self._number + share_done)


@contextmanager
def progress_bar(n_monitors: int) -> Iterator[Bar]:
    console = Console(stderr=True)
    description = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        yield Bar(progress, n_monitors)
