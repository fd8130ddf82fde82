"""Bias, interval coverage and false pages where labels are no fair sample.

python -m benchmarks.label_trials [simulated] [real] [pages] [--trials N] [--seed N] [--data FOLDER]

`simulated` backfills one long monitor of each design, whose windows do not overlap and are its trials. `real` draws
rows from public data, hides their labels by each design, and evaluates what is left.
"""

import argparse
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

import recallwatch
from benchmarks.label_designs import FIRST_DAY, WAIT_DAYS, chances, observed, population, true_figures
from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.tasks.request import Request

DESIGNS = ["queue", "bands", "holdout"]
WINDOW_DAYS, ROWS_A_DAY = 3, 20_000  # which samples about 35 misses a window in the queue
MOST_BIAS, COVERAGE = 0.01, (0.92, 0.98)
REAL = {"beijing_air": 60_000, "ttc_subway": 60_000}  # the rows in a trial
_RECALL_PAGE = "SELECT message FROM alerts WHERE signal = 'recall' AND opened_on >= ? ORDER BY opened_on LIMIT 1"


def backfilled(folder, rows, design, seed, settings, *, late=False):
    """A connection to the store of a monitor of these rows."""
    predictions, labels, needed = observed(rows, design, seed, late=late)
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        for name, table in (("predictions", predictions), ("labels", labels)):
            warehouse.from_arrow(table.to_arrow()).create(name)
    config = folder / "recallwatch.toml"
    config.write_text(f'[monitors.model]\ndatabase = "warehouse.duckdb"\n{settings}\n{needed}')
    as_of = FIRST_DAY.date() + timedelta(rows["day"].max())
    result = update(load_config(config), Request(command="backfill", as_of=as_of))
    assert not result.failures, result.failures
    return duckdb.connect(folder / "monitoring.duckdb", read_only=True)


def judged(name, estimates, truth):
    """Prints a line, and says whether the targets are met."""
    met, said = True, []
    for metric, value in truth.items():
        bias = estimates[metric].mean() - value
        covered = ((estimates[f"{metric}_lower"] <= value) & (value <= estimates[f"{metric}_upper"])).mean()
        met &= abs(bias) < MOST_BIAS and COVERAGE[0] <= covered <= COVERAGE[1] and not estimates[metric].has_nulls()
        said.append(f"{metric} {value:.3f}, bias {bias:+.4f}, covered {covered:.1%}")
    print(f"{name:32} {len(estimates)} trials: {'; '.join(said)}{'' if met else '  MISSED'}", flush=True)
    return met


def simulated(trials, seed, _):
    met = True
    for design in DESIGNS:
        for variant in ("plain", "late", "miscalibrated"):
            days = trials * WINDOW_DAYS + WAIT_DAYS + 2
            rows = population(days, ROWS_A_DAY, seed, miscalibrated=variant == "miscalibrated")
            with TemporaryDirectory() as folder:
                store = backfilled(
                    Path(folder), rows, design, seed, f"windows = [{WINDOW_DAYS}]", late=variant == "late"
                )
                windows = store.sql("FROM metrics WHERE is_final ORDER BY day").pl()
                store.close()
            apart = windows.gather_every(WINDOW_DAYS, offset=WINDOW_DAYS - 1).head(trials)
            met &= judged(f"{design}, {variant}", apart, true_figures(rows))
    return met


def real(trials, seed, data):
    met, rng = True, np.random.default_rng(seed)
    for name, size in REAL.items():
        predictions, labels = (pl.read_parquet(data / name / f"{side}.parquet") for side in ("predictions", "labels"))
        rows = predictions.join(labels, on="prediction_id").select("score", truth=pl.col("label") == 1).drop_nulls()
        # Scores are moved so that the threshold flags as many rows as are positive.
        cut = rows["score"].quantile(1 - rows["truth"].mean())
        rows = rows.with_columns(score=1 / (1 + (1 / pl.col("score") - 1) * cut / (1 - cut)))
        for design in DESIGNS:
            estimates = []
            for _ in range(trials):
                drawn = rows[rng.integers(len(rows), size=size)]
                shown = pl.Series(rng.random(size) < chances(design, drawn["score"].to_numpy()))
                found = recallwatch.evaluate(drawn.select("score", label=pl.when(shown).then("truth")))
                estimates.append({key: found[key] for key in found if key.startswith(("recall", "precision"))})
            met &= judged(f"{name}, {design}", pl.DataFrame(estimates), true_figures(rows))
    return met


def pages(trials, seed, _):
    """Healthy monitor-years of each design, one for every fifty trials, and as many falls in recall."""
    met, n_monitors, healthy_days, fault_days = True, max(trials // 50, 1), 365 + 56, 30
    for design in DESIGNS:
        n_false, delays, quoted = 0, [], []
        for number in range(n_monitors):
            own_seed, per_day = seed + 1000 + number, (2000, 8000)[number % 2]
            rows = population(healthy_days + fault_days, per_day, own_seed, blind_from=healthy_days)
            with TemporaryDirectory() as folder:
                store = backfilled(Path(folder), rows, design, own_seed, "", late=number % 4 > 1)
                opened = store.sql(f"SELECT opened_on - DATE '{FIRST_DAY.date()}' FROM incidents").fetchall()
                quoted += store.execute(_RECALL_PAGE, [FIRST_DAY + timedelta(healthy_days)]).fetchall()
                store.close()
            n_false += sum(day < healthy_days for (day,) in opened)
            delays.append(min((day - healthy_days + 1 for (day,) in opened if day >= healthy_days), default=None))
        caught = [delay for delay in delays if delay]
        print(
            f"{design:10} {n_false} false incidents in {n_monitors} years; {len(caught)} of {n_monitors} falls paged, "
            f"after a median of {np.median(caught or [np.nan]):g} days",
            flush=True,
        )
        before, after = (
            true_figures(rows.filter((pl.col("day") >= healthy_days) == is_blind))["recall"]
            for is_blind in (False, True)
        )
        print(
            f"  Recall fell from {before:.2f} to {after:.2f}. The pages said:", *(f"\n  {text}" for (text,) in quoted)
        )
        met &= n_false <= n_monitors and len(caught) == n_monitors
    return met


if __name__ == "__main__":
    parts = {"simulated": simulated, "real": real, "pages": pages}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    given = parser.parse_args()
    met = [parts[part](given.trials, given.seed, given.data) for part in given.parts]
    raise SystemExit(0 if all(met) else 1)
