"""Times whole processes side by side, checks that their answers agree, and prints time, peak memory and ratios.

    python -m benchmarks.speed [SUITE ...] [--rows N]

The suites are large, classes, scripts, text, flights, shapes and commands; the default is all. Data and peers'
environments are kept in benchmarks/work.
Needs GNU time, about 15 GB of disk and, for NannyML on the large warehouse, 16 GB of memory.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.processes import PEERS, RECALLWATCH, WORK, Timing, medians, peer_python, remove_store, timed
from benchmarks.warehouse import LONGEST_DELAY_DAYS, Shape, generate

FLIGHTS = Path(__file__).parents[2] / "shared" / "data" / "nyc_flights"
TOLERANCE = {"roc_auc": 1e-3}  # days of few rows are allowed this; the rest must agree to 1e-9
REPEATS = 3  # single runs differ by a quarter, so a figure is the median of this many
Line = tuple[str, Timing, str]


def backfill(folder: Path, as_of: date, *options: object, repeats: int = 1, program: Path = RECALLWATCH) -> Timing:
    """Into a new store each time."""
    store, timings = folder / "monitoring.duckdb", []
    for _ in range(repeats):
        remove_store(folder)
        timing = timed(program, "backfill", "--as-of", as_of, *options, "--config", folder / "recallwatch.toml")
        timings.append(replace(timing, store_megabytes=store.stat().st_size / 1e6))
    return medians(timings)


def command(folder: Path, *arguments: object, repeats: int = 1) -> Timing:
    return timed(RECALLWATCH, *arguments, "--config", folder / "recallwatch.toml", repeats=repeats)


def all_labelled(shape: Shape) -> date:
    return shape.last_day + timedelta(LONGEST_DELAY_DAYS)


def store_size(timing: Timing) -> str:
    return f"store {timing.store_megabytes:,.0f} MB"


def peer(name: str, source: Path, folder: Path, ours: Timing) -> Line:
    """Runs a peer, and stops the benchmark unless its daily metrics are the ones in the store."""
    script, *requirements = {
        "NannyML": ["nannyml_daily", "nannyml==0.13.1", "statsmodels"],
        "Evidently": ["evidently_daily", "evidently==0.7.23", "pandas<3.1", "pyarrow"],
        "hand-written script": ["handwritten", "duckdb", "polars", "polars-ds", "pyarrow"],
        "bare join": ["bare_join"],
    }[name]
    python = peer_python(script, *requirements) if requirements else sys.executable
    timing = timed(python, PEERS / f"{script}.py", source, folder / "answers.csv", repeats=REPEATS)
    theirs = pl.read_csv(folder / "answers.csv", try_parse_dates=True, infer_schema_length=None)
    with duckdb.connect(folder / "monitoring.duckdb", read_only=True) as store:
        stored = store.sql("FROM metrics WHERE window_days = 1 AND segment IS NULL AND n_labeled > 0").pl()
    stored = as_peers_average(stored) if stored["class"].count() else stored
    both = stored.join(theirs, on="day", suffix="_theirs")
    gaps = {
        metric: (both[metric] - both[f"{metric}_theirs"].fill_nan(None)).abs().max() for metric in theirs.columns[1:]
    }
    if len(both) != len(stored) or any(gap > TOLERANCE.get(metric, 1e-9) for metric, gap in gaps.items()):
        sys.exit(f"{name} disagrees: {len(both)} of {len(stored)} days, largest differences {gaps}")
    ratio = timing.seconds / ours.seconds
    compared = (
        f"recallwatch is {ratio:.1f} times as fast"
        if ratio >= 1
        else f"recallwatch takes {1 / ratio:.2f} times as long"
    )
    return name, timing, f"{compared}; answers differ by at most {max(gaps.values()):.0e}"


def as_peers_average(metrics: pl.DataFrame) -> pl.DataFrame:
    """Peers count a class whose metric is undefined as 0, where the headline leaves it out."""
    averaged = pl.col("recall", "precision", "f1").fill_null(0).mean()
    of_classes = metrics.drop_nulls("class").group_by("day").agg(averaged)
    return metrics.filter(pl.col("class").is_null()).update(of_classes, on="day")


def joined_file(folder: Path, predictions: str = "predictions", labels: str = "labels", zone: str = "UTC") -> Path:
    path = folder / "joined.parquet"
    if not path.exists():
        with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
            warehouse.execute(f"SET enable_progress_bar = false; SET TimeZone = '{zone}'")
            scores = warehouse.sql(f"SELECT COLUMNS('^score') FROM {predictions}").columns
            listed = ", ".join(scores)
            decision = f"list_position([{listed}], greatest({listed})) - 1" if scores[1:] else "score >= 0.5"
            warehouse.sql(
                f"SELECT predicted_at::TIMESTAMP AS predicted_at, {listed}, ({decision})::TINYINT AS prediction, label "
                f"FROM {predictions} JOIN {labels} USING (prediction_id) ORDER BY 1"
            ).write_parquet(str(folder / "joining.parquet"))
        (folder / "joining.parquet").rename(path)
    return path


def beside_nannyml(shape: Shape) -> Iterator[Line]:
    folder = generate(shape, WORK)
    joined = joined_file(folder)
    ours = backfill(folder, all_labelled(shape), repeats=REPEATS)
    yield f"backfill, {shape.name}", ours, store_size(ours)
    yield peer("NannyML", joined, folder, ours)


def large(rows: int) -> Iterator[Line]:
    return beside_nannyml(Shape(rows=rows))


def classes(rows: int) -> Iterator[Line]:
    return beside_nannyml(Shape(rows=rows * 3 // 1000, classes=100))


def scripts(rows: int) -> Iterator[Line]:
    shape = Shape(rows=rows)
    folder = generate(shape, WORK)
    ours = backfill(folder, all_labelled(shape), repeats=REPEATS)
    yield f"backfill, {rows:,} rows", ours, store_size(ours)
    yield peer("bare join", folder / "warehouse.duckdb", folder, ours)
    yield peer("hand-written script", folder / "warehouse.duckdb", folder, ours)
    tenth = backfill(generate(replace(shape, rows=rows // 10), WORK), all_labelled(shape), repeats=REPEATS)
    yield "backfill, a tenth of the rows", tenth, f"ten times the rows: {growth(tenth, ours)}"


def text(rows: int) -> Iterator[Line]:
    shape = Shape(rows=rows // 5, text_ids=True)
    folder = generate(shape, WORK)
    ours = backfill(folder, all_labelled(shape), repeats=REPEATS)
    yield f"backfill, {shape.rows:,} random text ids", ours, store_size(ours)
    yield peer("bare join", folder / "warehouse.duckdb", folder, ours)
    config = folder / "recallwatch.toml"
    (folder / "small").mkdir(exist_ok=True)
    (folder / "small" / config.name).write_text(
        'memory = "1GB"\n' + config.read_text().replace('"warehouse', '"../warehouse')
    )
    yield 'backfill with memory = "1GB"', backfill(folder / "small", all_labelled(shape)), ""


def flights(_rows: int) -> Iterator[Line]:
    folder = WORK / "nyc_flights"
    folder.mkdir(parents=True, exist_ok=True)
    predictions, labels = (f"'{FLIGHTS / side}.parquet'" for side in ("predictions", "labels"))
    settings = ['timezone = "America/New_York"', 'segments = ["origin"]', f"predictions.file = {predictions}"]
    (folder / "recallwatch.toml").write_text("\n".join(["[monitors.flights]", *settings, f"labels.file = {labels}"]))
    ours = backfill(folder, date(2014, 1, 1), repeats=REPEATS)
    yield "backfill, nyc_flights", ours, store_size(ours)
    joined = joined_file(folder, predictions, labels, "America/New_York")
    yield peer("NannyML", joined, folder, ours)
    yield peer("Evidently", joined, folder, ours)


def shapes(rows: int) -> Iterator[Line]:
    """Each shape differs in one way from the first of its group."""
    medium, small = Shape(rows=rows // 10), Shape(rows=rows * 3 // 1000)
    groups = {
        medium: [
            {"text_ids": True},
            {"shuffled": True},
            {"parquet": True},
            {"days": 3650},
            *({"slices": n} for n in (1, 20, 100, 1000)),
        ],
        small: [{"classes": 10}, {"classes": 100}, {"monitors": 20}, {"monitors": 200}],
    }
    for base, changes in groups.items():
        first = None
        for shape in (base, *(replace(base, **change) for change in changes)):
            folder = generate(shape, WORK)
            timing = backfill(folder, all_labelled(shape))
            first = first or timing
            yield f"backfill, {shape.name}", timing, f"{growth(first, timing)}; {store_size(timing)}"


def commands(rows: int) -> Iterator[Line]:
    shape = Shape(rows=rows // 10)
    folder = generate(shape, WORK)
    joined, as_of = joined_file(folder), ("--as-of", shape.last_day)
    imports = timed(sys.executable, "-c", "import duckdb, polars", repeats=5)
    yield "python -c 'import duckdb, polars'", imports, ""
    yield "backfill --prefect, with a server's start", backfill(folder, shape.last_day, "--prefect"), ""
    yield f"backfill, {shape.rows:,} rows", backfill(folder, shape.last_day - timedelta(1)), ""
    yield "run, adding a day", command(folder, "run", *as_of), ""
    idle = command(folder, "run", *as_of, repeats=REPEATS)
    yield "run, with nothing to do", idle, ""
    for name, timing in [
        ("--help", timed(RECALLWATCH, "--help", repeats=5)),
        ("status", command(folder, "status", repeats=5)),
    ]:
        yield name, timing, f"{timing.seconds / imports.seconds:.1f} times the imports"
    report = command(folder, "report", "--out", folder / "report.html", repeats=REPEATS)
    yield "report", report, f"{report.seconds / idle.seconds:.1f} times the idle run"
    columns = (joined, "--label", "label", "--score", "score")
    yield "evaluate FILE", timed(RECALLWATCH, "evaluate", *columns), ""
    yield "threshold FILE", timed(RECALLWATCH, "threshold", *columns, "--min-recall", 0.8), ""
    yield "evaluate, on the monitor", command(folder, "evaluate"), ""
    yield "threshold, on the monitor", command(folder, "threshold", "--min-recall", 0.8), ""


def growth(before: Timing, after: Timing) -> str:
    return f"{after.seconds / before.seconds:.1f} times the time, {after.gigabytes / before.gigabytes:.2f} the memory"


def main() -> None:
    suites = {suite.__name__: suite for suite in (large, classes, scripts, text, flights, shapes, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("--rows", type=int, default=100_000_000, help="the largest warehouse; the others scale with it")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(suites):
        parser.error(f"no suite is called {', '.join(unknown)}")
    for name in given.suites or suites:
        print(f"\n{name}")
        for title, timing, remark in suites[name](given.rows):
            print(f"  {title:46}{timing.seconds:8.2f} s{timing.gigabytes:7.2f} GB  {remark}", flush=True)


if __name__ == "__main__":
    main()
