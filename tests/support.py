"""Small warehouses for tests, and ways to compare what is stored."""

from contextlib import contextmanager
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.sql import literal
from recallwatch.store import tallies
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request

FIRST_DAY = date(2025, 1, 1)
HISTORY = {
    "confusion_counts": ["monitor", "day", "segment", "segment_value", "actual", "predicted"],
    "metrics": ["monitor", "day", "window_days", "segment", "segment_value", "class"],
    "calibration_bins": ["monitor", "day", "segment", "segment_value", "class", "bin"],
    "data_quality": ["monitor", "day"],
}

_CLIENT = duckdb.connect(config={"threads": 1, "TimeZone": "UTC", "autoinstall_known_extensions": False})


@contextmanager
def attached(path, name, options=""):
    """A connection to one file. Starting DuckDB anew would take longer than most of the tests' queries."""
    with _CLIENT.cursor() as connection:
        connection.execute(f"ATTACH {literal(path)} AS {name} (TYPE duckdb{options}); USE {name}")
        try:
            yield connection
        finally:
            connection.execute(f"USE memory; DETACH {name}")


def day(number):
    return FIRST_DAY + timedelta(number)


def scored_rows(days=20, per_day=200, seed=0, longest_delay=3):
    """Predictions and labels of a calibrated binary model, with a region and labels that come late."""
    rng, n = np.random.default_rng(seed), days * per_day
    score = 1 / (1 + np.exp(1 - 2 * rng.normal(size=n)))
    seconds = np.repeat(np.arange(days), per_day) * 86_400 + np.sort(rng.integers(86_400, size=(days, per_day))).ravel()
    rows = pl.DataFrame(
        {
            "prediction_id": np.arange(n),
            "seconds": seconds,
            "score": score,
            "region": rng.choice(["north", "south", "west"], n),
            "label": (rng.random(n) < score).astype(np.int8),
            "delay": rng.integers(longest_delay * 86_400 + 1, size=n),
        }
    ).with_columns(predicted_at=pl.lit(datetime(2025, 1, 1)) + pl.duration(seconds="seconds"))
    return (
        rows.select("prediction_id", "predicted_at", "score", "region"),
        rows.select("prediction_id", "label", labeled_at=pl.col("predicted_at") + pl.duration(seconds="delay")),
    )


class Project:
    """A folder with warehouse.duckdb, and a configuration whose one monitor is called "model"."""

    def __init__(self, folder, settings="", **tables):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.config = folder, folder / "recallwatch.toml"
        self.database, self.store = folder / "warehouse.duckdb", folder / "monitoring.duckdb"
        self.configure(settings)
        self.load(**tables)

    def configure(self, settings):
        self.config.write_text(f'[monitors.model]\ndatabase = "warehouse.duckdb"\n{settings}\n')

    def load(self, **tables):
        with attached(self.database, "warehouse") as warehouse:
            for name, rows in tables.items():
                warehouse.register("given", rows.to_arrow())
                warehouse.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")

    def change(self, sql):
        with attached(self.database, "warehouse") as warehouse:
            warehouse.execute(sql)

    def run(self, as_of=None, store=None, **request):
        result = update(load_config(self.config, store), Request(as_of=as_of, **request))
        assert not result.failures, result.failures
        return result.monitors[0]

    def backfill(self, as_of=None, store=None, **request):
        return self.run(as_of, store, command="backfill", **request)

    def query(self, sql, store=None):
        with attached(store or self.store, "store", ", READ_ONLY") as connection:
            return connection.sql(sql).pl()

    def tally(self, name):
        with read_store(self.store) as opened:
            return tallies.read(opened, name, "model")

    def history(self, store=None):
        return {table: self.query(f"FROM {table}", store).sort(keys) for table, keys in HISTORY.items()}

    def assert_equals_fresh_backfill(self, as_of):
        fresh = self.folder / "fresh.duckdb"
        fresh.unlink(missing_ok=True)
        self.backfill(as_of, fresh)
        assert_same_history(self.history(), self.history(fresh))


def assert_same_history(found, expected):
    for table, rows in expected.items():
        assert_frame_equal(found[table], rows, rel_tol=1e-9, abs_tol=1e-9)
