"""Drift incidents on public streams, in date order and with their days shuffled.

    python -m benchmarks.drift_streams ../shared/data [--seed N] [--shuffles N] [--show] [STREAM...]

Each stream is backfilled on default settings with one segment, and nobody runs `accept`. Shuffling keeps each day's
rows, and the ages of their labels, and loses the seasons and any real drift. So every shuffled page is a false one.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.quiet_streams import STREAMS, backfilled

DRIFT_PAGES = "FROM alerts WHERE subject = 'drift' ORDER BY opened_on"


def shuffle_days(stream: Path, folder: Path, rng: np.random.Generator) -> Path:
    predictions, labels = (pl.read_parquet(stream / f"{side}.parquet") for side in ("predictions", "labels"))
    day = pl.col("predicted_at").cast(pl.Date)
    days = predictions.select(day).to_series().unique().sort()
    predictions = predictions.with_columns(moved_by=day.replace_strict(days, days[rng.permutation(len(days))]) - day)
    if "labeled_at" in labels.columns:
        labels = labels.join(predictions["prediction_id", "moved_by"], on="prediction_id")
        labels = labels.with_columns(pl.col("labeled_at") + pl.col("moved_by"))
    predictions.with_columns(pl.col("predicted_at") + pl.col("moved_by")).write_parquet(folder / "predictions.parquet")
    labels.write_parquet(folder / "labels.parquet")
    return folder


def burden(stream: Path, segment: str, settings: str, *, show: bool) -> np.ndarray:
    """Years, incidents, days on which a page was sent, and years under a page."""
    with backfilled(stream, segment, settings) as (store, first, last):
        pages = store.frame(DRIFT_PAGES)
    for page in pages.unique("opened_on", keep="first", maintain_order=True).rows(named=True) if show else ():
        print(f"  {page['incident_id']} {page['opened_on']} to {page['resolved_on']}: {page['message']}")
    under = pages.select(pl.date_ranges("opened_on", pl.col("resolved_on").fill_null(last), closed="left").explode())
    years, years_under = (last - first).days / 365.25, under.drop_nulls().n_unique() / 365.25
    return np.array([years, pages["incident_id"].n_unique(), pages["opened_on"].n_unique(), years_under])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("streams", nargs="*", default=list(STREAMS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--show", action="store_true", help="print each page")
    options = parser.parse_args()
    print(f"{'Stream':22}{'Years':>6}{'Incidents':>11}{'Open':>6}{'Shuffled: pages a year':>24}{'Open':>6}")
    for name in options.streams:
        stream, rng = options.data.resolve() / name, np.random.default_rng(options.seed)
        years, incidents, _, under = burden(stream, *STREAMS[name], show=options.show)
        line, shuffled = f"{name:22}{years:6.1f}{incidents:11.0f}{under / years:6.0%}", np.zeros(4)
        for _ in range(options.shuffles):
            with TemporaryDirectory() as folder:
                shuffled += burden(shuffle_days(stream, Path(folder), rng), *STREAMS[name], show=options.show)
        years, _, pages, under = shuffled
        print(line + (f"{pages / years:24.2f}{under / years:6.0%}" if years else ""), flush=True)


if __name__ == "__main__":
    main()
