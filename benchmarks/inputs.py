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

from benchmarks.processes import WORK, timed
from benchmarks.warehouse import FIRST_DAY, Shape, rows_sql, uniform

STREAMS = ["beijing_air", "hotel_cancellations", "ttc_subway"]
RECALLWATCH = Path(sys.executable).with_name("recallwatch")
FAULTY_DAYS = 20
INPUTS = {
    **{f"amount_{k}": f"round(exp(4 * {uniform(32 + k)}), 2)" for k in range(8)},
    **{f"count_{k}": f"floor({uniform(48 + k)} * {10 ** (1 + k % 3)})::INT" for k in range(4)},
    **{f"kind_{k}": f"'kind_' || floor({uniform(64 + k)} * {3 * (1 + k) ** 2})::INT" for k in range(8)},
}


def fresh_backfill(config: Path, as_of: object):
    config.with_name("monitoring.duckdb").unlink(missing_ok=True)
    return timed(RECALLWATCH, "backfill", "--config", config, "--as-of", as_of)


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
    config, plain = (
        folder / "recallwatch.toml",
        '[monitors.model]\ndatabase = "warehouse.duckdb"\nsegments = ["region"]\n',
    )
    config.write_text(plain)
    timings = {"backfill, no inputs": fresh_backfill(config, shape.last_day)}
    timings["explain --by, 2 columns"] = timed(RECALLWATCH, "explain", "--config", config, "--by", "kind_0,amount_0")
    timings["explain --by, 20 columns"] = timed(RECALLWATCH, "explain", "--config", config, "--by", ",".join(INPUTS))
    sizes = [config.with_name("monitoring.duckdb").stat().st_size]
    config.write_text(f"{plain}inputs = {json.dumps(list(INPUTS))}\n")
    timings["backfill, 20 inputs"] = fresh_backfill(config, shape.last_day)
    sizes.append(config.with_name("monitoring.duckdb").stat().st_size)
    for name, timing in timings.items():
        print(f"{name:26}{timing.seconds:6.1f} s{timing.cpu_seconds:6.1f} CPU s{timing.gigabytes:5.1f} GB")
    print("The store takes {:.0f} MB without inputs, and {:.0f} MB with them".format(*(size / 1e6 for size in sizes)))


def streams(data: Path) -> None:
    for name in STREAMS:
        rows, folder = pl.read_parquet(data / name / "predictions.parquet"), WORK / f"inputs-{name}"
        inputs = [column for column in rows.columns if column not in ("prediction_id", "predicted_at", "score")]
        files = [f'{side}.file = "{data / name / side}.parquet"' for side in ("predictions", "labels")]
        folder.mkdir(parents=True, exist_ok=True)
        (config := folder / "recallwatch.toml").write_text(
            "\n".join(["[monitors.model]", f"inputs = {json.dumps(inputs)}", *files])
        )
        days = rows["predicted_at"].cast(pl.Date)
        fresh_backfill(config, days.max())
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
