"""Which days changed between two sets of fingerprints, and which must keep their figures all the same."""

from collections.abc import Mapping
from datetime import date
from itertools import takewhile
from statistics import median

import polars as pl

_REMNANT_SHARE = 0.1


def changed_days(before: pl.DataFrame, now: pl.DataFrame) -> set[date]:
    old, new = (set(side.select("day", "n", "digest").iter_rows()) for side in (before, now))
    return {day for day, _, _ in old ^ new}


def eroded_days(
    before: pl.DataFrame,
    now: pl.DataFrame,
    quarters_before: Mapping[str, int],
    quarters_now: Mapping[str, int],
    *,
    ragged: bool = False,
) -> set[date]:
    """Days that lost rows from the old end of the source, as retention takes them. An emptied source has no end.

    `ragged` is for labels listed under their prediction's day, where one cut in time reaches several days.
    """
    if now.is_empty() or before.is_empty():
        return set()
    remnant = _REMNANT_SHARE * median(before["n"])
    both = before.join(now, on="day", how="left", suffix="_now").sort("day")
    days = both.select("day", "n", pl.col("n_now").fill_null(0), pl.col("first_at_now") > pl.col("first_at")).rows()
    eroded = set()
    for position, (day, n, n_now, starts_later) in enumerate(days):
        # A few rows may outlive a purge, or arrive after it.
        if n_now <= _REMNANT_SHARE * n:
            eroded.add(day)
        elif max(n, n_now) > remnant:
            # After whole days, a cut in mid-day need not move a time: times may be dates.
            if eroded or (starts_later and not (position == 0 and _lost_later_rows(quarters_before, quarters_now))):
                reached = days[position:] if ragged else days[position : position + 1]
                eroded |= {day} | {row[0] for row in takewhile(lambda row: row[2] < row[1], reached)}
            return eroded
        elif starts_later:
            eroded.add(day)
    return set(before.filter(pl.col("first_at") < now["first_at"].min())["day"])


def _lost_later_rows(quarters_before: Mapping[str, int], quarters_now: Mapping[str, int]) -> bool:
    """Whether rows went from all over the first day, which is somebody's deletion and no cut in time."""
    cut = min(map(int, quarters_now), default=0)
    return any(int(quarter) > cut and quarters_now.get(quarter, 0) < n for quarter, n in quarters_before.items())


def protection() -> pl.Expr:
    """Why a refolded day must keep its stored figures: "retention", "loss", or null if it may be replaced.

    Reads `n_rows`, `n_predictions` and `n_matched` as stored and with the suffix `_now`, the stored `kept`,
    `was_final`, `accept_loss`, `discard`, and for each side
    `<side>_changed`, `<side>_eroded` and `<side>_emptied`.
    """
    retention, loss = [], []
    for side, count in (("predictions", "n_predictions"), ("labels", "n_matched")):
        stored, now = pl.col(count), pl.col(f"{count}_now")
        fewer = (now < stored) | ((pl.col("n_rows_now") < pl.col("n_rows")) & (side == "predictions"))
        retention.append(fewer & (pl.col(f"{side}_eroded") | pl.col("kept").eq_missing("retention")))
        protected = pl.col("was_final") | pl.col(f"{side}_emptied")
        halved = 2 * now < stored
        if side == "predictions":  # dropping repeats, or another live version, loses nothing
            halved &= 2 * pl.col("n_rows_now") < pl.col("n_rows")
        loss.append(halved & ((protected & pl.col(f"{side}_changed")) | pl.col("kept").eq_missing("loss")))
    return (
        pl.when(pl.any_horizontal(retention) & ~pl.col("discard"))
        .then(pl.lit("retention"))
        .when(pl.any_horizontal(loss) & ~pl.col("accept_loss") & ~pl.col("discard"))
        .then(pl.lit("loss"))
    )
