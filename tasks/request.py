"""What a run was asked to do, and what came of it."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Literal
from uuid import uuid4

from pydantic import BaseModel

from recallwatch.errors import InputError, RecallwatchError

if TYPE_CHECKING:
    from recallwatch.sources.survey import Survey


class Request(BaseModel, frozen=True, defer_build=True):
    command: Literal["run", "backfill"] = "run"
    as_of: date | None = None
    first: date | None = None
    last: date | None = None
    accept_loss: bool = False
    dry_run: bool = False  # on a copy of the store, by flows/dry_run.py


@dataclass
class MonitorRun:
    """A row of `runs`."""

    monitor: str
    run_id: str
    command: str
    as_of: date | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    status: Literal["ok", "failed"] = "ok"
    days_folded: int = 0
    rows_read: int = 0
    days_restated: int = 0
    n_undated: int = 0
    n_stray: int = 0
    n_unknown_images: int = 0
    error: str | None = None

    def note_rows_left_out(self, survey: "Survey") -> None:
        self.n_undated, self.n_stray, self.n_unknown_images = survey.n_undated, survey.n_stray, survey.n_unknown_images


@dataclass
class RunResult:
    run_id: str = field(default_factory=lambda: uuid4().hex[:12])
    monitors: list[MonitorRun] = field(default_factory=list)
    bad_input: set[str] = field(default_factory=set)  # the monitors that failed for that reason
    undelivered: int = 0
    output_faults: list[str] = field(default_factory=list)  # of the report, the Prometheus file and the dashboards

    @property
    def failures(self) -> dict[str, str]:
        return {run.monitor: run.error for run in self.monitors if run.error}

    @property
    def exit_status(self) -> int:
        if len(self.bad_input) == len(self.monitors):
            return InputError.exit_status
        return int(bool(self.failures or self.undelivered or self.output_faults))


class RunFailed(RecallwatchError):
    """Raised by a flow once it has done all that it can, so that Prefect shows the run as failed."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result, self.exit_status = result, result.exit_status

    def __str__(self) -> str:
        lines = [f"Monitor {name!r}: {message}" for name, message in self.result.failures.items()]
        if self.result.undelivered:
            lines.append(f"Notifications still undelivered: {self.result.undelivered}. The next run tries again.")
        return "\n".join([*lines, *self.result.output_faults])
