"""The record of a run: its rows in `runs`, and its summary in Prefect."""

from dataclasses import asdict
from datetime import UTC, datetime

from recallwatch.store.connection import Store
from recallwatch.store.monitors import Underway
from recallwatch.tasks.request import MonitorRun, RunResult
from recallwatch.tasks.step import step
from recallwatch.tasks.unfinished import UnfinishedBackfill


def record_run(store: Store, run: MonitorRun) -> None:
    run.finished_at = run.finished_at or datetime.now(UTC)
    with store.transaction():
        store.insert_row("runs", asdict(run))
        store.forget_state(run.monitor, UnfinishedBackfill)
        store.forget_state(run.monitor, Underway)


@step()
def publish_summary(result: RunResult) -> None:
    from prefect.artifacts import create_table_artifact

    shown = ("monitor", "status", "as_of", "days_folded", "rows_read", "days_restated", "error")
    rows = [{name: str(getattr(run, name) or "") for name in shown} for run in result.monitors]
    create_table_artifact(rows, key="recallwatch-summary", description=f"Run {result.run_id}")
