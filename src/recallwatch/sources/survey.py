"""One pass over each side that fingerprints its days, so that the next run can see which changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from recallwatch.errors import InputError
from recallwatch.files.copies import digest
from recallwatch.history.strays import first_real_day
from recallwatch.sources.batches import MOST_RESCANS, scan_only_their_rows, split
from recallwatch.sources.binding import Binding
from recallwatch.sources.clock import MICROS_PER_QUARTER_HOUR, Clock
from recallwatch.sql import statement

MAX_SPAN_YEARS = 30
_ROWS_JOINED_AT_ONCE = 1_000_000  # up to 2^20 ids, DuckDB joins by an array
_FIRST_ROWS, _RISING_CORRELATION = 10_000, 0.9
_NO_ENDS = "NULL::UBIGINT", "NULL::UBIGINT"


@dataclass(frozen=True)
class Side:
    days: pl.DataFrame  # the columns of history.snapshots.FINGERPRINT, with lowest_id and highest_id
    oldest_quarters: dict[str, int]  # the rows in each quarter hour of the first day


@dataclass(frozen=True)
class Survey:
    predictions: Side  # every day from the first real one, also those past the horizon
    labels: Side
    # Labels are fingerprinted by their own date where they have one and belong to a prediction by id alone.
    # Otherwise it takes the join to know where they count, and they are fingerprinted by their prediction's day.
    by_label_day: bool
    hashing: str  # stands for the hash function that the fingerprints were taken with
    n_undated: int
    n_stray: int
    # Only of labels that were found by joining. Others are counted under their own date, matched or not.
    n_unmatched_labels: int
    n_unknown_images: int = 0  # a detector's: they have boxes, and no time


def survey_unless_known(binding: Binding, before_joining: Callable[[pl.DataFrame], None]) -> Survey:
    """A run's second look at some days need not survey all the others again, if no file has changed since its first."""
    sides, known = (binding.prediction_table.stamps, binding.label_table.stamps), binding.workspace.surveys
    if not all(stamps and all(stamp.is_settled for stamp in stamps.values()) for stamps in sides):
        return survey(binding, before_joining)
    if (state := digest([list(stamps.values()) for stamps in sides if stamps], binding.horizon)) not in known:
        found = survey(binding, before_joining)
        binding.workspace.confirm_unchanged()
        known[state] = found
    return known[state]


def survey(binding: Binding, before_joining: Callable[[pl.DataFrame], None]) -> Survey:
    clock, label_clock = binding.clock, binding.label_clock
    scan = _Scan(binding, f"({binding.predictions})", clock, binding.prediction_table.is_stored)
    periods = _prediction_periods(binding, scan)
    dated = periods.drop_nulls("day")
    first = _first_day(binding, dated)
    real = dated.filter(pl.col("day").is_between(first, binding.horizon.today + timedelta(1)))
    predictions = scan.side(real)
    before_joining(predictions.days)

    by_label_day = bool(label_clock) and binding.is_joined_by_id
    if label_clock and by_label_day:
        scan = _Scan(binding, f"({binding.labels})", label_clock, binding.label_table.is_stored)
        labels = scan.periods(binding.label_columns)
        by_label_day = not labels["day"].has_nulls()
    if not by_label_day:
        moment = f"coalesce({label_clock.micros}, {clock.micros})" if label_clock else None
        labelled = "label IS NOT NULL OR label_at IS NOT NULL" if label_clock else "label IS NOT NULL"
        scans = [
            _Scan(binding, f"(FROM {part} WHERE {labelled})", clock) for part in _joined(binding, predictions.days)
        ]
        with binding.workspace.joining_everything():
            labels = pl.concat(part.periods(binding.label_columns, moment) for part in scans)
        labels = labels.filter(pl.col("day") >= first)
        scan = scans[0]
    counted = dated.filter(pl.col("day") >= (binding.monitor.start or date.min))
    n_all, n_dated, n_counted, n_real = (int(part["n"].sum()) for part in (periods, dated, counted, real))
    n_unmatched = 0 if by_label_day else _count_unmatched(binding, int(labels["n"].sum()))
    (hashing,) = binding.workspace.row(statement("hashing"))
    return Survey(
        predictions, scan.side(labels), by_label_day, hashing, n_all - n_dated, n_counted - n_real, n_unmatched
    )


def _prediction_periods(binding: Binding, scan: "_Scan") -> pl.DataFrame:
    integer_id, ends = "id_0" if binding.ids.starts_with_integer else "NULL", _NO_ENDS
    if row := _row_hash(binding):
        ends = f"arg_min({row}, {scan.clock.column})", f"arg_max({row}, {scan.clock.column})"
        if _has_rising_ids(binding):  # the lowest and highest are then those rows, which spares a third of the scan
            ends = "hash(min(id_0))", "hash(max(id_0))"
    return scan.periods(binding.prediction_columns, integer_id=integer_id, ends=ends)


def _has_rising_ids(binding: Binding) -> bool:
    """Whether the id is one integer that rises with the time, as far as the first rows show."""
    if not (binding.prediction_table.is_stored and binding.ids.starts_with_integer and len(binding.ids.names) == 1):
        return False
    first_rows = f"(FROM ({binding.predictions}) LIMIT {_FIRST_ROWS})"
    (correlation,) = binding.workspace.row(f"SELECT corr(id_0, {binding.clock.micros}) FROM {first_rows}")
    return bool((correlation or 0) > _RISING_CORRELATION)


def _count_unmatched(binding: Binding, n_joined: int) -> int:
    if binding.paired_by_row or binding.monitor.task == "detection":
        return 0
    if binding.monitor.labels.match == "within":  # where a label is joined several times
        unknown = f"({binding.labels}) ANTI JOIN ({binding.predictions}) USING ({binding.ids.listed})"
        return int(binding.workspace.row(f"SELECT count(*) FROM {unknown}")[0])
    (n_labels,) = binding.workspace.row(f"SELECT count(*) FROM ({binding.labels})")
    return max(int(n_labels) - n_joined, 0)


def _joined(binding: Binding, days: pl.DataFrame) -> list[str]:
    """The whole join, in parts if they can be read apart. Small joins stay in the cache, and need not spill."""
    batches = split(days.with_columns(share=0), _ROWS_JOINED_AT_ONCE, whole_ids=False)
    batches = [batch for batch in batches if batch.part == 0]  # which stands for its whole day
    if len(batches) <= MOST_RESCANS or not scan_only_their_rows(binding, batches):
        return [binding.joined()]
    return [binding.joined(binding.clock.within(batch.days), batch.id_range) for batch in batches if batch.ids]


def _row_hash(binding: Binding) -> str | None:
    """SQL that tells one prediction from another, wherever it is dated. None where ids cannot."""
    has_own_id = binding.ids.names and binding.monitor.labels.match == "id"
    return f"hash({binding.ids.listed})" if has_own_id else None


def find_rows(binding: Binding, rows: Collection[int], days: Collection[date]) -> dict[int, date]:
    """The day of each of these first or last rows of earlier fingerprints, if it is one of `days`."""
    if not (row := _row_hash(binding)):  # the settings have changed since
        return {}
    parts = {"row": row, "predictions": binding.predictions, "days": binding.clock.within(days)}
    found = binding.workspace.connection.sql(statement("find_rows", **parts), params=[list(rows)]).pl()
    return dict(zip(found["row"], binding.clock.dates(found["at"]), strict=True))


def prediction_days_labelled_on(binding: Binding, label_days: Collection[date]) -> set[date]:
    assert binding.label_clock
    labels, nearby = f"FROM ({binding.labels}) WHERE {binding.label_clock.within(label_days)}", "true"
    # DuckDB skips blocks of rows for a stated range, and not for one that a join finds.
    if binding.ids.starts_with_integer:
        lowest, highest = binding.workspace.row(f"SELECT min(id_0), max(id_0) FROM ({labels})")
        nearby = f"id_0 BETWEEN {lowest or 0} AND {highest or 0}"
    parts = {"predictions": binding.predictions, "labels": labels, "nearby": nearby, "ids": binding.ids.listed}
    with binding.workspace.joining_everything():
        periods = binding.workspace.frame(statement("days_labelled_on", **parts, period=binding.clock.period))
    return set(binding.clock.dates(periods["at"]).drop_nulls())


@dataclass(frozen=True)
class _Scan:
    """A relation's rows, dated by a clock."""

    binding: Binding
    relation: str
    clock: Clock
    is_stored: bool = False  # then a second look at one day is cheap, and the first can take whole days

    @property
    def _period(self) -> str:
        return self.clock.period if self.is_stored else self.clock.quarter_hour

    def periods(
        self,
        columns: list[str],
        moment: str | None = None,
        integer_id: str = "NULL",
        ends: tuple[str, str] = _NO_ENDS,
    ) -> pl.DataFrame:
        """`moment` is what retention goes by, in microseconds, if that is not the clock. `ends` are the hashes of the
        first and the last row."""
        time = self.clock.column
        parts = {"time": time, "columns": ", ".join(columns), "id": integer_id, "period": self._period}
        parts["first_row"], parts["last_row"] = ends
        parts |= {"relation": self.relation, "first_at": f"min({moment})" if moment else f"epoch_us(min({time}))"}
        found = self.binding.workspace.frame(statement("fingerprint", **parts))
        return found.with_columns(self.clock.dates(found["at"]))

    def side(self, periods: pl.DataFrame) -> Side:
        days = periods.group_by("day").agg(
            pl.col("n", "digest").sum(),
            pl.col("first_at", "lowest_id").min(),
            pl.col("highest_id").max(),
            pl.col("first_row").sort_by("at").first(),
            pl.col("last_row").sort_by("at").last(),
        )
        oldest = periods.filter(pl.col("day") == pl.col("day").min())
        if len(oldest) and self._period != self.clock.quarter_hour:
            first_day = f"(FROM {self.relation} WHERE {self.clock.within(oldest['day'])})"
            oldest = _Scan(self.binding, first_day, self.clock).periods([self.clock.column])
        quarters = oldest.select((pl.col("at") // MICROS_PER_QUARTER_HOUR).cast(pl.String), "n")
        return Side(days.sort("day"), dict(quarters.iter_rows()))


def _first_day(binding: Binding, periods: pl.DataFrame) -> date:
    start, through = binding.monitor.start, binding.horizon.through
    counts = periods.filter(pl.col("day").is_between(start or date.min, binding.horizon.today))
    earliest = first_real_day(dict(counts.group_by("day").agg(pl.col("n").sum()).iter_rows()))
    if earliest and (through - earliest).days > MAX_SPAN_YEARS * 365.25:
        raise InputError(
            f"Column {binding.time_name!r} runs from {earliest}, and the limit is {MAX_SPAN_YEARS} years before "
            f"{through}. Correct those times, or set start on the monitor to the first day that counts."
        )
    return start or earliest or through
