"""The record of a run: its rows in `runs`, and its summary in Prefect."""

from dataclasses import asdict
from datetime import UTC, datetime

from recallwatch.store.connection import Store
from recallwatch.tasks.request import MonitorRun, RunResult
from recallwatch.tasks.step import step


def record_run(store: Store, run: MonitorRun) -> None:
    run.finished_at = datetime.now(UTC)
    store.insert_row("runs", asdict(run))


@step()
def publish_summary(result: RunResult) -> None:
    from prefect.artifacts import create_table_artifact

    shown = ("monitor", "status", "as_of", "days_folded", "rows_read", "days_restated", "error")
    rows = [{name: str(getattr(run, name) or "") for name in shown} for run in result.monitors]
    create_table_artifact(rows, key="recallwatch-summary", description=f"Run {result.run_id}")
