"""Which days changed between two sets of fingerprints, and which must keep their figures all the same."""

from collections.abc import Mapping
from datetime import date

import polars as pl


def changed_days(before: pl.DataFrame, now: pl.DataFrame) -> set[date]:
    old, new = (set(side.select("day", "n", "digest").iter_rows()) for side in (before, now))
    return {day for day, _, _ in old ^ new}


def eroded_days(
    before: pl.DataFrame, now: pl.DataFrame, ticks_before: Mapping[str, int], ticks_now: Mapping[str, int]
) -> set[date]:
    """Days that lost rows from the old end of the source, as retention takes them. An emptied source has no end."""
    if now.is_empty():
        return set()
    oldest_day, oldest_moment = now["day"].min(), now["first_at"].min()
    eroded = set(before.filter(pl.col("first_at") < oldest_moment)["day"])
    if eroded == {oldest_day} and ticks_now:
        # Only the first day's first row is known to be gone. If later ones went too, somebody deleted rows.
        cut = min(map(int, ticks_now))
        if any(int(tick) > cut and ticks_now.get(tick, 0) < n for tick, n in ticks_before.items()):
            return set()
    elif eroded:  # where times are whole dates, a cut in mid-day moves no time
        eroded |= set(now["day"].head(1))
    return eroded


def protection() -> pl.Expr:
    """Why a refolded day must keep its stored figures: "retention", "loss", or null if it may be replaced.

    Reads `n_rows`, `n_predictions` and `n_matched` as stored and with the suffix `_now`, the stored `kept`,
    `was_final`, `accept_loss`, and for each side `<side>_changed`, `<side>_eroded` and `<side>_emptied`.
    """
    retention, loss = [], []
    for side, count in (("predictions", "n_predictions"), ("labels", "n_matched")):
        stored, now = pl.col(count), pl.col(f"{count}_now")
        retention.append((now < stored) & (pl.col(f"{side}_eroded") | pl.col("kept").eq_missing("retention")))
        protected = pl.col("was_final") | pl.col(f"{side}_emptied")
        halved = 2 * now < stored
        if side == "predictions":  # dropping repeats, or another live version, loses nothing
            halved &= 2 * pl.col("n_rows_now") < pl.col("n_rows")
        loss.append(halved & ((protected & pl.col(f"{side}_changed")) | pl.col("kept").eq_missing("loss")))
    return (
        pl.when(pl.any_horizontal(retention))
        .then(pl.lit("retention"))
        .when(pl.any_horizontal(loss) & ~pl.col("accept_loss"))
        .then(pl.lit("loss"))
    )
