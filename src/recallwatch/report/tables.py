"""The store's public tables as Parquet or CSV files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recallwatch.config import Config
from recallwatch.errors import InputError
from recallwatch.report.files import refuse_inputs
from recallwatch.report.frames import write_frame
from recallwatch.sql import identifier, literal
from recallwatch.store.connection import Store
from recallwatch.store.report_reads import public_views, require_view

_ORDER = [
    *("monitor", "day", "opened_on", "started_at", "made_at", "restated_at", "position", "channel", "window_days"),
    *("segment", "segment_value", "class", "actual", "predicted", "bin"),
]


@dataclass(frozen=True)
class Exported:
    table: str
    rows: int
    path: Path


def export_tables(
    store: Store,
    config: Config,
    folder: Path,
    suffix: str,
    tables: Sequence[str] = (),
    first: date | None = None,
    last: date | None = None,
) -> list[Exported]:
    """One file for each table, with the configured monitors' rows. The days bound the tables that have a `day`."""
    for table in tables:
        require_view(store, table)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but each table gets a file of its own. Pass --out with a folder.")
    paths = {table: folder / f"{table}.{suffix}" for table in tables or public_views(store)}
    for path in paths.values():
        refuse_inputs(path, config)
    exported = []
    with TemporaryDirectory() as spill:
        store.execute(f"SET temp_directory = {literal(spill)}")
        store.execute(f"SET memory_limit = '{config.memory // 2}B'")
        for table, path in paths.items():
            rows = _chosen(store, table, list(config.monitors), first, last)
            order = ", ".join(f"{identifier(column)} NULLS FIRST" for column in _ORDER if column in rows.columns)
            write_frame(rows.order(order).pl(lazy=True), path)
            exported.append(Exported(table, rows.count("*").fetchall()[0][0], path))
    return exported


def _chosen(
    store: Store, table: str, monitors: list[str], first: date | None, last: date | None
) -> duckdb.DuckDBPyRelation:
    rows = store.connection.sql(f"FROM {identifier(table)} WHERE monitor IN ({', '.join(map(literal, monitors))})")
    return rows.filter(f"day BETWEEN '{first or date.min}' AND '{last or date.max}'") if "day" in rows.columns else rows
