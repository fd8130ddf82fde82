"""The rows that are drawn from each day of a monitor with `inputs`. A day's are one Parquet value."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from io import BytesIO

import polars as pl
import polars.selectors as cs

from recallwatch.causes.drawing import COLUMN, SCHEMA
from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.tallies.schema import POSITIVE
from recallwatch.threads import in_threads

_DAYS_AT_ONCE = 128
_WRITING = {"compression": "none", "write_statistics": False, "store_schema": False}  # codes hardly compress
_NAMES = pl.List(pl.String)
_STORED = pl.Schema({"day": pl.Date(), "texts": _NAMES, "numbers": _NAMES, "rows": pl.Binary()})


def packed(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Rows of `drawn_rows`, from frames of whole days in order."""
    return pl.DataFrame([day for frame in frames if len(frame) for day in _packed(frame)], _STORED, orient="row")


def _packed(rows: pl.DataFrame) -> Iterator[tuple[date, list[str], list[str], bytes]]:
    from pyarrow import parquet  # whose dictionaries make numbers a third smaller than polars' writer does

    kinds = {name: kind == pl.String for name, kind in rows.schema.items() if name.startswith(COLUMN)}
    texts, numbers = ([name for name in kinds if kinds[name] is is_text] for is_text in (True, False))
    days, table = rows["day"].rle().struct.unnest(), rows.to_arrow()
    coded = [name for name in rows.columns if name != "score"]

    def of_day(run: tuple[int, date, int]) -> tuple[date, list[str], list[str], bytes]:
        (size, day, end), file = run, BytesIO()
        parquet.write_table(table.slice(end - size, size), file, use_dictionary=coded, **_WRITING)
        return day, texts, numbers, file.getvalue()

    return in_threads(of_day, days.with_columns(end=pl.col("len").cum_sum()).rows())


def replace_days(store: Store, monitor: str, replaced: Collection[date], rows: pl.DataFrame) -> None:
    if replaced:
        tallies.delete(store, "drawn_rows", monitor, tallies.on_days(replaced))
    store.insert("drawn_rows", rows, monitor=monitor)


class StoredRows:
    """A day that has left the source keeps the columns that it had, whatever has been declared since."""

    def __init__(self, store: Store, monitor: Monitor) -> None:
        self.store, self.monitor = store, monitor
        self._inputs = {COLUMN + name for name in monitor.inputs}
        segments = (monitor.column_of(name) for name in (*monitor.segments, VERSION_SEGMENT))
        self._declared = self._inputs | {COLUMN + name for name in segments}

    @cached_property
    def _columns(self) -> dict[date, set[str]]:
        """For each day, its declared columns that are of the same kind as on the latest."""
        if not self._inputs:
            return {}
        query = "SELECT day, texts, numbers FROM internal.drawn_rows WHERE monitor = ? ORDER BY day"
        days = self.store.rows(query, self.monitor.name)
        _, texts_now, numbers_now = days[-1] if days else (None, [], [])
        texts_now, numbers_now = (self._declared.intersection(names) for names in (texts_now, numbers_now))
        return {day: texts_now.intersection(texts) | numbers_now.intersection(numbers) for day, texts, numbers in days}

    @cached_property
    def days(self) -> Sequence[date]:
        """Those that have every column that the latest has."""
        latest = self._inputs.union(*list(self._columns.values())[-1:])
        return [day for day, columns in self._columns.items() if columns == latest]

    def read(self, days: Collection[date]) -> pl.DataFrame:
        """In order of day, with the columns that all of them have."""
        return self._scan(days).collect()

    def fair(self, days: Sequence[date]) -> pl.DataFrame:
        return self._scan(days).filter("is_fair").collect()

    def positives(self, days: Sequence[date], columns: Sequence[str] | None = None) -> pl.DataFrame:
        rows = self._scan(days).filter(positive=POSITIVE)
        if columns is not None:
            rows = rows.select(cs.by_name(*SCHEMA, *(COLUMN + name for name in columns), require_all=False))
        return rows.collect()

    def outcomes(self, days: Sequence[date]) -> pl.DataFrame:
        keys, weight = ["day", "age", "positive", "flagged", "actual", "predicted"], pl.col("weight").cast(pl.Float64)
        sums = {"n": pl.len(), "weight": weight.sum(), "squared_weight": (weight**2).sum()}
        parts = (self._scan(days[start : start + _DAYS_AT_ONCE]) for start in range(0, len(days), _DAYS_AT_ONCE))
        cells = (rows.filter(positive=POSITIVE).group_by(keys).agg(**sums).collect() for rows in parts)
        return pl.concat(cells).with_columns(score=pl.lit(None, pl.Float32))

    def _scan(self, days: Collection[date]) -> pl.LazyFrame:
        if not (found := [day for day in days if day in self._columns]):
            return SCHEMA.to_frame().lazy()
        shared = set.intersection(*(self._columns[day] for day in found))
        stored = tallies.read_stored(self.store, "drawn_rows", self.monitor.name, tallies.on_days(found)).sort("day")
        texts = set(stored["texts"][-1])
        schema = {**SCHEMA, **{name: pl.String() if name in texts else pl.Float64() for name in sorted(shared)}}
        return pl.scan_parquet(stored["rows"].to_list(), schema=schema, extra_columns="ignore")
