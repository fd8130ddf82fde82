"""From the days that are due to their stored tallies: stage them, fold each batch, and save a few at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from recallwatch.config import Config
from recallwatch.errors import NeedsMoreMemory
from recallwatch.flows.progress import Steps
from recallwatch.history.reasons import Reason
from recallwatch.memory import release_if_near
from recallwatch.sources.feed import Feed, Folded, Job
from recallwatch.sources.limits import refuse_too_many
from recallwatch.store.connection import Store
from recallwatch.store.tallies import read_label_weights, stored_names
from recallwatch.tallies.ranks import Detail
from recallwatch.tasks.request import MonitorRun
from recallwatch.tasks.save import Reasons, WholeDays, save
from recallwatch.tasks.survey import stage
from recallwatch.threads import THREADS, in_threads

FoldJobs = Callable[[Feed, Sequence[Job]], Iterator[Folded]]  # in this process, or on a cluster

_SECOND_LOOKS = {Reason.CROWDED.value, Reason.WEIGHTS_DUE.value}  # at a day that the same run has counted
MOST_BATCHES_UNSAVED = 8
_UNSAVED_SHARE_OF_MEMORY = 0.02
_MOST_UNITS_IN_A_SHARE = 1000  # judging takes memory for each pair of slice and class, whatever it is allowed


@dataclass(frozen=True)
class Reading:
    store: Store
    config: Config
    fold_jobs: FoldJobs
    steps: Steps

    def read(self, feed: Feed, reasons: Reasons, run: MonitorRun) -> None:
        crowded = {day: why for day, why in reasons.items() if Reason.CROWDED in why}
        usual = {day: why for day, why in reasons.items() if day not in crowded}
        for days, detail in ((usual, Detail.USUAL), (crowded, Detail.FINE)):
            if days:
                self._fold_and_save(feed, days, detail, run)
        run.days_folded += sum(map(_is_first_look, reasons.values()))

    def _fold_and_save(self, feed: Feed, reasons: Reasons, detail: Detail, run: MonitorRun) -> None:
        wanted = [day for day in reasons if day <= feed.horizon.through]  # later ones are dropped
        jobs = stage(feed, wanted, detail, read_label_weights(self.store, feed.monitor.name, wanted))
        if jobs:
            replaced = {day for day in feed.surveyed(reasons)["day"] if Reason.PREDICTIONS_ERODED not in reasons[day]}
            layout, stored = jobs[0].reader.layout, stored_names(self.store, feed.monitor.name, replaced)
            refuse_too_many(feed.monitor, layout.slices, layout.classes.names, stored)
            if self.config.is_shared and _needs_all_memory(jobs):
                raise NeedsMoreMemory
        whole_days = self._folded(feed, jobs, reasons)
        for n_restated in in_threads(partial(self._save, feed, run.run_id), whole_days, most_waiting=THREADS - 1):
            run.days_restated += n_restated
            release_if_near(self.config.memory)
        run.rows_read += int(feed.surveyed([day for day in wanted if _is_first_look(reasons[day])])["n"].sum())

    def _folded(self, feed: Feed, jobs: Sequence[Job], reasons: Reasons) -> Iterator[WholeDays]:
        left, days, parts = dict(reasons), set[date](), []
        for number, (job, folded) in enumerate(zip(jobs, self.fold_jobs(feed, jobs), strict=True), 1):
            batch = job.batch
            self.steps.have_read(batch.days[-1], number / len(jobs))
            days.update(batch.days)
            parts.append(folded)
            if batch.part == batch.parts - 1 and worth_saving(parts, self.config.work_memory):
                yield WholeDays.of(feed, {day: left.pop(day) for day in days}, parts)
                days, parts = set(), []
        if left:  # the last batches, and days that have no rows any more
            yield WholeDays.of(feed, left, parts)

    def _save(self, feed: Feed, run_id: str, days: WholeDays) -> int:
        """DuckDB appends with one thread, and with many slices that takes longer than folding."""
        with self.store.for_another_thread() as store:
            return save(store, feed, days, run_id)


def _is_first_look(why: Collection[str]) -> bool:
    return not _SECOND_LOOKS.issuperset(why)


def _needs_all_memory(jobs: Sequence[Job]) -> bool:
    """A day that is split has coarser ranks and fewer checks, so none is split only to make room for neighbours."""
    layout = jobs[0].reader.layout
    n_units = len(layout.classes.names) * (1 + sum(map(len, layout.slices.values())))
    return n_units > _MOST_UNITS_IN_A_SHARE or any(job.batch.parts > 1 for job in jobs)


def worth_saving(parts: Sequence[Folded], memory: int) -> bool:
    """A commit costs about what folding a small batch does, so batches are gathered, but not for long."""
    size = sum(frame.estimated_size() for part in parts for frame in part.tallies.frames().values())
    size += sum(part.drawn.estimated_size() for part in parts if part.drawn is not None)
    return len(parts) >= MOST_BATCHES_UNSAVED or size >= _UNSAVED_SHARE_OF_MEMORY * memory
