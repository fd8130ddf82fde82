"""Writes warehouse.duckdb: payments that pass a cheap screen, and then a costly check if the screen flags them.

Payments are simulated. From BROKEN_FROM on, one stage scores a third of the frauds as if they were legitimate.
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

FIRST_DAY, BROKEN_FROM, LAST_DAY = date(2026, 1, 1), date(2026, 3, 10), date(2026, 3, 21)
PER_DAY, FRAUD_RATE = 1500, 0.05
SCREEN_THRESHOLD = 0.02


def make_warehouse(path, broken_stage):
    rng, n_days = np.random.default_rng(0), (LAST_DAY - FIRST_DAY).days + 1
    day = np.repeat(np.arange(n_days), PER_DAY)
    fraud = rng.random(len(day)) < FRAUD_RATE
    disguised = (day >= (BROKEN_FROM - FIRST_DAY).days) & (rng.random(len(day)) < 1 / 3)

    def evidence(stage, strength):
        """A stage's log likelihood ratio."""
        visible = fraud & ~(disguised & (stage == broken_stage))
        return strength * (rng.normal(size=len(day)) + strength * (visible - 0.5))

    screen = np.log(FRAUD_RATE / (1 - FRAUD_RATE)) + evidence("screen", 3.0)
    check = screen + evidence("check", 4.0)
    rows = pl.DataFrame(
        {
            "payment_id": np.arange(len(day)),
            "paid_on": np.datetime64(FIRST_DAY) + day,
            "screen_score": 1 / (1 + np.exp(-screen)),
            "check_score": 1 / (1 + np.exp(-check)),
            "is_fraud": fraud,
        }
    )
    reached_check = pl.col("screen_score") >= SCREEN_THRESHOLD
    tables = {
        "payments": rows.drop("is_fraud").with_columns(pl.when(reached_check).then("check_score")),
        "outcomes": rows.select("payment_id", "is_fraud", known_on=pl.col("paid_on") + timedelta(1)),
    }
    with duckdb.connect(path) as warehouse:
        for name, table in tables.items():
            warehouse.register("given", table.to_arrow())
            warehouse.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broken", choices=["screen", "check"], default="check", help="the stage that breaks")
    make_warehouse(Path(__file__).with_name("warehouse.duckdb"), parser.parse_args().broken)
