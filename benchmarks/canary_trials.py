"""How often `compare --fail-if-worse recall` fails a canary of a model whose labels take months.

    python -m benchmarks.canary_trials [--trials N]

There are 5,000 payments a day, of which 5% are frauds. A caught fraud is reported after 5 days on average, and a missed
one after 20. The canary has run for a week when it is judged.
"""

import argparse
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import recallwatch
from recallwatch.cli.output import print_table
from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.tasks.request import Request

DAYS, CANARY_DAYS, PER_DAY, FRAUD_RATE = 21, 7, 5000, 0.05
SETTINGS = """[monitors.trial]
windows = [1]
predictions.file = "predictions.parquet"
labels = { file = "labels.parquet", missing = "negative", wait_days = 90 }"""
# The canary's share of the traffic on its first and last day, and of the frauds that it is blind to.
SCENARIOS = {
    "as good, growing from 5% to 50%": (0.05, 0.5, 0),
    "as good, takes over at once": (1, 1, 0),
    "blind to half, on 20%": (0.2, 0.2, 0.5),
}


def passes(first_share, last_share, blind, rng):
    n = DAYS * PER_DAY
    day, is_fraud = np.arange(n) // PER_DAY, rng.random(n) < FRAUD_RATE
    share = np.append(np.zeros(DAYS - CANARY_DAYS), np.geomspace(first_share, last_share, CANARY_DAYS))
    is_new = rng.random(n) < share[day]
    shows = is_fraud & ~(is_new & (rng.random(n) < blind))
    score = 1 / (1 + np.exp(4 - 2 * rng.normal(size=n) - 5 * shows))
    rows = pl.DataFrame({"day": day, "delay": rng.exponential(np.where(score >= 0.5, 5, 20)).astype(int)}).with_columns(
        prediction_id=np.arange(n),
        predicted_at=datetime(2025, 1, 1) + pl.duration(days="day"),
        score=score,
        model_version=np.where(is_new, "new", "old"),
    )
    reported = pl.col("predicted_at") + pl.duration(days="delay")
    with TemporaryDirectory() as folder:
        rows.write_parquet(Path(folder, "predictions.parquet"))
        frauds = rows.filter(is_fraud).select("prediction_id", label=1, labeled_at=reported)
        frauds.write_parquet(Path(folder, "labels.parquet"))
        (config := Path(folder, "recallwatch.toml")).write_text(SETTINGS)
        as_of = date(2025, 1, 1) + timedelta(DAYS - 1)
        assert not update(load_config(config), Request(command="backfill", as_of=as_of)).failures
        found = recallwatch.compare(recallwatch.window(config), fail_if_worse="recall")
    return found.passed, found.winner == "new", found.differences.recall.difference


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20)
    n_trials, rng, table = parser.parse_args().trials, np.random.default_rng(1), []
    for name, scenario in SCENARIOS.items():
        passed, won, difference = np.transpose([passes(*scenario, rng) for _ in range(n_trials)])
        table.append([name, n_trials - int(passed.sum()), int(won.sum()), difference.mean()])
    print_table(f"Of {n_trials} trials", ["Canary", "Failed", "Called better", "Mean difference in recall"], table)


if __name__ == "__main__":
    main()
