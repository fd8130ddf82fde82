"""The store's public tables as Parquet or CSV files."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from recallwatch.config import Config
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.report.files import refuse_inputs, replacing
from recallwatch.sql import identifier, literal
from recallwatch.store.connection import Store

_ORDER = [
    *("monitor", "day", "opened_on", "started_at", "made_at", "restated_at", "position", "channel", "window_days"),
    *("segment", "segment_value", "class", "actual", "predicted", "bin"),
]
# A spreadsheet set to another language also starts a cell after a semicolon or a tab, whatever the quotes say.
_FORMULA = r'(^|[;\t\r\n])([\s"--[\t\r\n]]*[=+\-@\uff1d\uff0b\uff0d\uff20])'
_PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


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
    views = store.rows("SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main'")
    public = sorted(name for (name,) in views)
    for table in set(tables) - set(public):
        raise InputError(f"There is no table {table!r}.{suggestion(table, public)} Tables: {listing(public, 30)}.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but each table gets a file of its own. Pass --out with a folder.")
    paths = {table: folder / f"{table}.{suffix}" for table in tables or public}
    for path in paths.values():
        refuse_inputs(path, config)
    exported = []
    with TemporaryDirectory() as spill:
        store.execute(f"SET temp_directory = {literal(spill)}")
        store.execute(f"SET memory_limit = '{config.memory // 2}B'")
        for table, path in paths.items():
            rows = _chosen(store, table, list(config.monitors), first, last)
            order = ", ".join(f"{identifier(column)} NULLS FIRST" for column in _ORDER if column in rows.columns)
            ordered = rows.order(order).pl(lazy=True)
            if suffix == "csv":
                write_csv(ordered, path)
            else:
                _write_parquet(ordered, path)
            exported.append(Exported(table, rows.count("*").fetchall()[0][0], path))
    return exported


def _chosen(
    store: Store, table: str, monitors: list[str], first: date | None, last: date | None
) -> duckdb.DuckDBPyRelation:
    rows = store.connection.sql(f"FROM {identifier(table)} WHERE monitor IN ({', '.join(map(literal, monitors))})")
    return rows.filter(f"day BETWEEN '{first or date.min}' AND '{last or date.max}'") if "day" in rows.columns else rows


def _write_parquet(frame: pl.LazyFrame, path: Path) -> None:
    with replacing(path) as draft:
        try:
            frame.sink_parquet(draft)
        except pl.exceptions.ComputeError as error:  # how the Parquet writer reports a full disk
            raise OSError(str(error)) from error


def write_csv(frame: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. The mark tells Excel it is UTF-8."""
    schema = frame.collect_schema()
    text = [name for name, kind in schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    headers = pl.select(_defused(pl.lit(pl.Series(schema.names())))).to_series()
    safe = frame.lazy().with_columns(_defused(pl.col(name).cast(pl.String)).alias(name) for name in text)
    with replacing(path) as draft:
        safe.rename(dict(zip(schema, headers, strict=True))).sink_csv(draft, include_bom=True)


def _defused(text: pl.Expr) -> pl.Expr:
    marked = text.str.replace_all(_FORMULA, "${1}'${2}").str.replace(r"^[\t\r\n]", "'${0}")
    return pl.when(text.str.contains(_PLAIN_NUMBER)).then(text).otherwise(marked)
