"""The row that says how each stored day was read, and whether its figures are kept."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

import polars as pl

from recallwatch.history.profile import count_days
from recallwatch.sql import statement
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.store.state import Validated
from recallwatch.tallies.schema import Tallies

_SIZE = ["n_predictions", "n_labeled"]


def stored_counts(store: Store, monitor: str, days: Collection[date]) -> pl.DataFrame:
    """Those of these days that are stored. `kept_on` is what it is to be if a day is kept now."""
    validated = store.state(monitor, Validated)
    last_read = validated.as_of if validated else None
    return store.frame(statement("stored_counts", days=tallies.on_days(days)), monitor, last_read)


def with_stored_content(store: Store, monitor: str, fresh: pl.DataFrame) -> pl.DataFrame:
    """Fresh rows of `profile`, in which a day whose counts are as stored has the `content` that is stored.

    Another version of polars may have hashed that. So where it alone differs, the stored counts are hashed again.
    """
    stored = tallies.read(store, "profile", monitor, tallies.on_days(set(fresh["day"]))).select(
        "day", *_SIZE, "content"
    )
    doubtful = stored.join(fresh, on=["day", *_SIZE], how="semi").join(fresh, on=["day", "content"], how="anti")
    if doubtful.is_empty():
        return fresh
    counted = tallies.read_tallies(store, monitor, set(doubtful["day"]), ["profile", "confusion", "bins", "label_days"])
    same = count_days(counted).join(fresh, on=["day", "content"], how="semi")
    return fresh.update(doubtful.join(same, on="day", how="semi").select("day", "content"), on="day")


def keep_days(store: Store, monitor: str, kept: pl.DataFrame) -> None:
    if kept.is_empty():
        return
    marks = kept.select("day", "kept", "lost", "lost_where", "kept_on", "has_later_labels")
    store.connection.register("keeping", marks.to_arrow())
    store.execute(statement("keep_days"), monitor)
    store.connection.unregister("keeping")


def add_to_kept_days(store: Store, monitor: str, folded: Tallies) -> None:
    """Tallies add by stacking, but a day has one row of `profile`, which goes on saying how it was first read."""
    days = set(folded.profile["day"])
    both = Tallies.stack([tallies.read_tallies(store, monitor, days), folded])
    stored = tallies.read(store, "profile", monitor, tallies.on_days(days))
    rows = pl.concat([frame.select("day", "n_rows") for frame in (stored, folded.profile)]).group_by("day").sum()
    profile = stored.update(count_days(both).join(rows, on="day"), on="day")
    tallies.replace_tallies(store, monitor, days, replace(both, profile=profile))


def first_stored_day(store: Store, monitor: str) -> date | None:
    return min(store.frame(statement("stored_days"), monitor)["day"], default=None)


def days_without_probabilities(store: Store, monitor: str) -> set[date]:
    return set(tallies.read(store, "profile", monitor, "NOT probabilities")["day"])


def days_cut_coarsely(store: Store, monitor: str, most_rows_kept: int) -> set[date]:
    """The days whose ranks are cut, and could be cut more finely by reading them again."""
    coarse = f"NOT is_cut_finely AND kept IS NULL AND n_labeled + n_shadow > {most_rows_kept}"
    return set(tallies.read(store, "profile", monitor, coarse)["day"])


def fingerprint_of_figures(store: Store, monitor: str) -> object:
    return store.rows(statement("stored_fingerprint"), monitor)
