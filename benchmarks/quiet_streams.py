"""Pages for missing data, and notices, on public streams in date order.

    python -m benchmarks.quiet_streams ../shared/data

Each stream is backfilled to its last day on default settings, with one segment. Only chicago_food has `holidays`.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request


def scores(*classes: str) -> str:
    return "\n".join(f'predictions.scores.{name} = "score_{name}"' for name in classes)


STREAMS = {  # the segment, and other settings
    "beijing_air": ("area", ""),
    "bike_demand": ("day_type", scores("low", "medium", "high")),
    "chicago_food": ("side", 'holidays = "US"'),
    "hotel_cancellations": ("hotel", ""),
    "nyc_flights": ("origin", 'timezone = "America/New_York"'),
    "rain_forecasts": ("city", ""),
    "soccer_538": ("league", scores("home", "draw", "away")),
    "solar_flares": ("forecaster", ""),
    "ttc_streetcar": ("direction", ""),
    "ttc_subway": ("line", ""),
    "us_games_538": ("league", ""),
}
COUNTS = """SELECT count(*) FILTER (signal = 'no_data'), count(*) FILTER (subject = 'flags'),
                   count(*) FILTER (subject = 'traffic') FROM alerts"""


@contextmanager
def backfilled(stream: Path, segment: str, settings: str) -> Iterator[tuple[Store, date, date]]:
    """The store of a monitor of this stream, and its first and last days."""
    days = pl.read_parquet(stream / "predictions.parquet")["predicted_at"].cast(pl.Date)
    files = [f'{side}.file = "{stream / side}.parquet"' for side in ("predictions", "labels")]
    with TemporaryDirectory() as folder:
        path = Path(folder, "recallwatch.toml")
        path.write_text("\n".join(["[monitors.model]", f'segments = ["{segment}"]', settings, *files]))
        config = load_config(path)
        # The day before the last, which a change of time zone may leave empty.
        last = days.unique().sort()[-2]
        assert not update(config, Request(command="backfill", as_of=last)).failures
        with read_store(config.store) as store:
            yield store, days.min(), last


def measure(stream: Path, segment: str, settings: str) -> tuple[float, int, int, int]:
    with backfilled(stream, segment, settings) as (store, first, last):
        return (last - first).days / 365.25, *store.rows(COUNTS)[0]


def main(data: Path) -> None:
    rows = {name: measure(data.resolve() / name, *settings) for name, settings in STREAMS.items()}
    rows["all"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print(f"{'Stream':22}{'Years':>6}{'no_data':>9}{'Flagged nothing':>17}{'Notices':>9}{'a year':>8}")
    for name, (years, no_data, no_flags, notices) in rows.items():
        print(f"{name:22}{years:6.1f}{no_data:9}{no_flags:17}{notices:9}{notices / years:8.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
