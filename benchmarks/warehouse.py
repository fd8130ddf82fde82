"""Generated warehouses of predictions and late labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb
import polars as pl

FIRST_DAY = date(2015, 1, 1)
LONGEST_DELAY_DAYS = 7


@dataclass(frozen=True)
class Shape:
    rows: int = 10_000_000
    days: int = 365
    slices: int = 5
    classes: int = 2
    monitors: int = 1
    text_ids: bool = False
    shuffled: bool = False
    parquet: bool = False
    daily_files: str = ""  # csv, jsonl or parquet: each side is a folder with such a file for each day

    @property
    def last_day(self) -> date:
        return FIRST_DAY + timedelta(self.days - 1)

    @property
    def name(self) -> str:
        changed = [
            f"{key}-{value}" if value is not True else key
            for key, value in vars(self).items()
            if key == "rows" or value != getattr(Shape, key)
        ]
        return "_".join(changed)


def uniform(stream: int) -> str:
    """A number in (0, 1) that depends only on the row, so that both tables agree without a join."""
    return f"((hash(i * 256 + {stream}) >> 11) + 0.5) / 9007199254740992"


def rows_sql(shape: Shape) -> str:
    """A calibrated model: each label is drawn with the probability that the model gives it."""
    noise = [f"ln({uniform(8 + k)} / (1 - {uniform(8 + k)}))" for k in range(shape.classes)]
    if shape.classes == 2:
        scores = f"1 / (1 + exp(3.5 - 1.8 * {noise[0]})) AS score, ({uniform(0)} < score)::TINYINT AS label"
    else:
        odds = ", ".join(f"exp({term}) AS odds_{k}" for k, term in enumerate(noise))
        total = " + ".join(f"odds_{k}" for k in range(shape.classes))
        shares = ", ".join(f"odds_{k} / total AS score_{k}" for k in range(shape.classes))
        race = ", ".join(f"odds_{k} / -ln({uniform(128 + k)})" for k in range(shape.classes))
        winner = "(list_position(race, list_max(race)) - 1)::TINYINT"
        scores = f"{odds}, {total} AS total, {shares}, [{race}] AS race, {winner} AS label"
    return f"""
        SELECT i, {"md5(i::VARCHAR)" if shape.text_ids else "i"} AS prediction_id,
            TIMESTAMP '{FIRST_DAY}' + to_microseconds((i * {shape.days * 86_400e6 / shape.rows}::DOUBLE)::BIGINT)
                AS predicted_at,
            'region_' || floor({uniform(1)} * {shape.slices})::INT AS region,
            predicted_at + to_seconds(floor({uniform(2)} * {LONGEST_DELAY_DAYS * 86_400})) AS labeled_at,
            {scores}
        FROM range({shape.rows}) AS numbers(i)"""


def generate(shape: Shape, root: Path) -> Path:
    """The folder that holds this shape's data and configuration, written unless it is there already."""
    folder = root / shape.name
    if (folder / "recallwatch.toml").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "warehouse.duckdb").unlink(missing_ok=True)
    tables = {
        "predictions": ("prediction_id, predicted_at, region, COLUMNS('^score')", "", "hash(-i)"),
        "labels": ("prediction_id, label, labeled_at", "ORDER BY labeled_at", "hash(-i - 1)"),
    }
    with duckdb.connect(folder / "warehouse.duckdb", config={"memory_limit": "8GB"}) as warehouse:
        warehouse.execute("SET enable_progress_bar = false")
        for table, (columns, arrival_order, random_order) in tables.items():
            order = f"ORDER BY {random_order}" if shape.shuffled else arrival_order
            select = f"SELECT {columns} FROM ({rows_sql(shape)}) {order}"
            if shape.daily_files:
                write_daily_files(warehouse.sql(select).pl(), folder / table, shape)
            elif shape.parquet:
                warehouse.execute(f"COPY ({select}) TO '{folder / table}.parquet'")
            else:
                warehouse.execute(f"CREATE TABLE {table} AS {select}")
    (folder / "recallwatch.toml").write_text("\n".join(monitor_toml(shape, n) for n in range(shape.monitors)))
    return folder


def by_day(rows: pl.DataFrame) -> Iterator[tuple[date, pl.DataFrame]]:
    """A label belongs to the day on which it came."""
    for (day,), of_day in rows.group_by(pl.col("^.*_at$").dt.date().alias("day")):
        yield day, of_day


def write_daily_files(rows: pl.DataFrame, folder: Path, shape: Shape) -> None:
    folder.mkdir(exist_ok=True)
    write = {"csv": pl.DataFrame.write_csv, "jsonl": pl.DataFrame.write_ndjson, "parquet": pl.DataFrame.write_parquet}
    for day, of_day in by_day(rows):
        if day <= shape.last_day:
            write[shape.daily_files](of_day, folder / f"{day}.{shape.daily_files}")


def monitor_toml(shape: Shape, number: int) -> str:
    lines = [f"[monitors.model_{number}]", 'segments = ["region"]']
    if shape.daily_files:
        lines += [f'{side}.file = "{side}/*.{shape.daily_files}"' for side in ("predictions", "labels")]
    elif shape.parquet:
        lines += ['predictions.file = "predictions.parquet"', 'labels.file = "labels.parquet"']
    else:
        lines += ['database = "warehouse.duckdb"']
    if shape.classes > 2:
        lines += [f'predictions.scores.{k} = "score_{k}"' for k in range(shape.classes)]
    return "\n".join([*lines, ""])
