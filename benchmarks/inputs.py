"""What `inputs` cost, and how often they page on public streams in date order.

python -m benchmarks.inputs speed [ROWS]
python -m benchmarks.inputs streams ../shared/data
"""

import json
import sys
from datetime import timedelta
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.processes import WORK
from benchmarks.speed import REPEATS, backfill, command
from benchmarks.warehouse import FIRST_DAY, Shape, rows_sql, uniform

STREAMS = ["beijing_air", "hotel_cancellations", "ttc_subway"]
FAULTY_DAYS = 20
INPUTS = {
    **{f"amount_{k}": f"round(exp(4 * {uniform(32 + k)}), 2)" for k in range(8)},
    **{f"count_{k}": f"floor({uniform(48 + k)} * {10 ** (1 + k % 3)})::INT" for k in range(4)},
    **{f"kind_{k}": f"'kind_' || floor({uniform(64 + k)} * {3 * (1 + k) ** 2})::INT" for k in range(8)},
}


def speed(rows: int) -> None:
    """The last days miss more positives in one slice, so that there is an incident to explain."""
    shape, folder = Shape(rows=rows), WORK / f"inputs-{rows}"
    if not (database := folder / "warehouse.duckdb").exists():
        folder.mkdir(parents=True, exist_ok=True)
        inputs = ", ".join(f"{sql} AS {name}" for name, sql in INPUTS.items())
        onset = FIRST_DAY + timedelta(shape.days - FAULTY_DAYS)
        is_unseen = f"predicted_at >= '{onset}' AND label = 1 AND kind_0 = 'kind_1' AND amount_0 >= 20"
        with duckdb.connect(database) as warehouse:
            warehouse.execute(
                f"""CREATE VIEW generated AS SELECT *, {inputs} FROM ({rows_sql(shape)});
                CREATE TABLE predictions AS SELECT prediction_id, predicted_at, region, {", ".join(INPUTS)},
                    if({is_unseen}, score / 4, score) AS score FROM generated;
                CREATE TABLE labels AS SELECT prediction_id, label, labeled_at FROM generated"""
            )
    plain = '[monitors.model]\ndatabase = "warehouse.duckdb"\nsegments = ["region"]\n'
    (folder / "recallwatch.toml").write_text(plain)
    print(f"backfill, no inputs: {backfill(folder, shape.last_day, repeats=REPEATS)}")
    for columns in (["kind_0", "amount_0"], INPUTS):
        explained = command(folder, "explain", "--by", ",".join(columns), repeats=REPEATS)
        print(f"explain --by, {len(columns)} columns: {explained}")
    (folder / "recallwatch.toml").write_text(f"{plain}inputs = {json.dumps(list(INPUTS))}\n")
    print(f"backfill, {len(INPUTS)} inputs: {backfill(folder, shape.last_day, repeats=REPEATS)}")


def streams(data: Path) -> None:
    for name in STREAMS:
        rows, folder = pl.read_parquet(data / name / "predictions.parquet"), WORK / f"inputs-{name}"
        inputs = [column for column in rows.columns if column not in ("prediction_id", "predicted_at", "score")]
        files = [f'{side}.file = "{data / name / side}.parquet"' for side in ("predictions", "labels")]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "recallwatch.toml").write_text(
            "\n".join(["[monitors.model]", f"inputs = {json.dumps(inputs)}", *files])
        )
        days = rows["predicted_at"].cast(pl.Date)
        backfill(folder, days.max())
        with duckdb.connect(folder / "monitoring.duckdb", read_only=True) as store:
            pages = store.sql("SELECT opened_on, message FROM alerts WHERE signal = 'input' ORDER BY ALL").fetchall()
        print(f"{name}: {len(pages)} input alerts in {(days.max() - days.min()).days / 365.25:.1f} years")
        for day, message in pages:
            print(f"  {day}  {message}")


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        speed(int(sys.argv[2]) if sys.argv[2:] else Shape.rows)
    else:
        streams(Path(sys.argv[2]).resolve())
