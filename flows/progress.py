"""A progress bar on a terminal, and nothing elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SHARE_DONE_BEFORE = {
    "looking for changes": 0,
    "on a worker": 0,
    "reading": 0.1,
    "validating": 0.8,
    "measuring": 0.85,
    "judging": 0.95,
    "done": 1,
}

Show = Callable[[str, str, float], None]  # takes a monitor, what it is doing, and how much of it is done


@dataclass(frozen=True)
class Steps:
    """Where one monitor says that it takes its next step. It may be made to wait there for its turn."""

    monitor: str
    show: Show = lambda *_: None
    wait_for_turn: Callable[[], None] = lambda: None
    stand_aside: Callable[[], None] = lambda: None

    def begin(self, step: str) -> None:
        self.wait_for_turn()
        self.show(self.monitor, step, _SHARE_DONE_BEFORE[step])

    @contextmanager
    def elsewhere(self) -> Iterator[None]:
        """While another process does the work, this one's memory is free for other monitors."""
        self.begin("on a worker")
        self.stand_aside()
        yield
        self.begin("done")

    def have_read(self, day: date, share_read: float) -> None:
        start, end = _SHARE_DONE_BEFORE["reading"], _SHARE_DONE_BEFORE["validating"]
        self.wait_for_turn()
        self.show(self.monitor, f"reading {day}", start + share_read * (end - start))


@contextmanager
def progress_bar(monitors: list[str]) -> Iterator[Show]:
    console = Console(stderr=True)
    description = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        task, done = progress.add_task("", total=len(monitors)), dict.fromkeys(monitors, 0.0)

        def show(monitor: str, doing: str, share_done: float) -> None:
            done[monitor] = share_done
            progress.update(task, description=f"{monitor}: {doing}", completed=sum(done.values()))

        yield show
