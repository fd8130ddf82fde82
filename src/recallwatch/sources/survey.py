"""One pass over each side that fingerprints its days, so that the next run can see which changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from recallwatch.errors import InputError
from recallwatch.sources.clock import Clock, runs_of
from recallwatch.sources.model import Sources
from recallwatch.sql import statement

MAX_SPAN_YEARS = 30
_STRAY_GAP_DAYS, _STRAY_DAYS, _STRAY_SHARE, _IMPLAUSIBLE_GAP_DAYS = 30, 3, 0.1, 5 * 365


@dataclass(frozen=True)
class Side:
    days: pl.DataFrame  # day, n, digest, first_at, lowest_id, highest_id
    oldest_ticks: dict[str, int]  # the rows in each quarter hour of the first day


@dataclass(frozen=True)
class Survey:
    predictions: Side  # every day from the first real one, also those past the horizon
    labels: Side
    # Labels are fingerprinted by their own date where they have one and belong to a prediction by id alone.
    # Otherwise it takes the join to know where they count, and they are fingerprinted by their prediction's day.
    by_label_day: bool
    n_undated: int
    n_stray: int
    n_unknown_images: int = 0  # a detector's: they have boxes, and no time


def survey(sources: Sources, before_joining: Callable[[pl.DataFrame], None]) -> Survey:
    clock, label_clock = sources.clock, sources.label_clock
    integer_id = "id_0" if sources.has_integer_id else "NULL"
    ticks = _ticks(sources, f"({sources.predictions})", clock, sources.prediction_columns, clock.micros, integer_id)
    dated = ticks.drop_nulls("day")
    first = _first_day(sources, dated)
    real = dated.filter(pl.col("day").is_between(first, sources.horizon.today + timedelta(1)))
    predictions = _side(real)
    before_joining(predictions.days)

    by_label_day = bool(label_clock) and sources.monitor.labels.match == "id" and not sources.paired_by_row
    if label_clock and by_label_day:
        labels = _ticks(sources, f"({sources.labels})", label_clock, sources.label_columns, label_clock.micros)
        by_label_day = not labels["day"].has_nulls()
    if not by_label_day:
        moment = f"coalesce({label_clock.micros}, {clock.micros})" if label_clock else clock.micros
        labelled = "label IS NOT NULL" + " OR label_at IS NOT NULL" * bool(label_clock)
        relation = f"(FROM {sources.joined()} WHERE {labelled})"
        labels = _ticks(sources, relation, clock, sources.label_columns, moment).filter(pl.col("day") >= first)
    counted = dated.filter(pl.col("day") >= (sources.monitor.start or date.min))
    n_all, n_dated, n_counted, n_real = (int(part["n"].sum()) for part in (ticks, dated, counted, real))
    return Survey(predictions, _side(labels), by_label_day, n_all - n_dated, n_counted - n_real)


def prediction_days_labelled_on(sources: Sources, label_days: Collection[date]) -> set[date]:
    assert sources.label_clock
    ticks = sources.connection.sql(
        f"SELECT DISTINCT {sources.clock.tick} AS tick FROM ({sources.predictions}) "
        f"SEMI JOIN (FROM ({sources.labels}) WHERE {sources.label_clock.within(label_days)}) "
        f"USING ({', '.join(sources.ids)})"
    ).pl()
    return set(sources.clock.dates_of_ticks(ticks["tick"]).drop_nulls())


def _ticks(
    sources: Sources, relation: str, clock: Clock, columns: list[str], moment: str, integer_id: str = "NULL"
) -> pl.DataFrame:
    parts = {"tick": clock.tick, "columns": ", ".join(columns), "moment": moment, "id": integer_id}
    ticks: pl.DataFrame = sources.connection.sql(statement("fingerprint", relation=relation, **parts)).pl()
    return ticks.with_columns(clock.dates_of_ticks(ticks["tick"]))


def _side(ticks: pl.DataFrame) -> Side:
    days = ticks.group_by("day").agg(
        pl.col("n", "digest").sum(), pl.col("first_at", "lowest_id").min(), pl.col("highest_id").max()
    )
    oldest = ticks.filter(pl.col("day") == pl.col("day").min())
    return Side(days.sort("day"), {str(tick): n for tick, n in oldest.select("tick", "n").iter_rows()})


def _first_day(sources: Sources, ticks: pl.DataFrame) -> date:
    """Where history begins: a few rows dated long before the rest are strays, such as a time of zero."""
    start, through = sources.monitor.start, sources.horizon.through
    counts = ticks.filter(pl.col("day").is_between(start or date.min, sources.horizon.today))
    rows = dict(counts.group_by("day").agg(pl.col("n").sum()).sort("day").iter_rows())
    days, spans = list(rows), runs_of(rows, _STRAY_GAP_DAYS)
    while len(spans) > 1 and (length := days.index(spans[1][0])) <= _STRAY_DAYS:
        next_week = sum(rows[day] for day in days[length : length + 7])
        few = sum(rows[day] for day in days[:length]) <= _STRAY_SHARE * next_week / 7
        if not few and (spans[1][0] - spans[0][1]).days < _IMPLAUSIBLE_GAP_DAYS:
            break
        days, spans = days[length:], spans[1:]
    first = start or (days[0] if days else through)
    if days and (through - days[0]).days > MAX_SPAN_YEARS * 365.25:
        raise InputError(
            f"Column {sources.time_name!r} runs from {days[0]}, and the limit is {MAX_SPAN_YEARS} years before "
            f"{through}. Correct those times, or set start on the monitor to the first day that counts."
        )
    return first
