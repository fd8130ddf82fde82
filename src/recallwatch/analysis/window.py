"""Some days of one monitor: their stored tallies, and their rows read again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs
from pydantic import Field, PositiveInt

from recallwatch.analysis.options import Options, option, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.config import VERSION_SEGMENT, Config, Monitor, load_config
from recallwatch.config.base import Section
from recallwatch.config.decisions import DecisionSettings
from recallwatch.errors import InputError, listing
from recallwatch.sources.rereading import read_rows
from recallwatch.store.files import read_store
from recallwatch.store.history import read_history
from recallwatch.store.tallies import read_tallies
from recallwatch.tallies.rows import Rows, Slices
from recallwatch.tallies.schema import Tallies

LEAST_DEFAULT_DAYS = 28
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 80, 20
_ALLOWED_OPTIONS = {*DecisionSettings.model_fields, "threshold", "segments"}


class _Span(Section):
    first: date | None = None
    last: date | None = None
    days: PositiveInt | None = Field(None, le=36_600)


@dataclass(frozen=True)
class Window:
    config: Config
    monitor: Monitor
    first: date
    last: date
    history: pl.DataFrame  # the window's rows of DayHistory.days
    as_of: date | None  # how far the store has got, if that is not today: rows are read as they stood then
    is_default: bool
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Window({self.monitor.name!r}, {self.first} to {self.last})"

    @property
    def days(self) -> list[date]:
        return self.history["day"].to_list()

    @property
    def n_rows(self) -> int:
        return int((self.history["n_predictions"] + self.history["n_shadow"]).sum())

    def origin(self) -> Result:
        n_duplicates = pl.col("n_rows") - pl.col("n_shadow") - pl.col("n_predictions")
        return Result(
            monitor=self.monitor.name,
            first_day=self.first,
            last_day=self.last,
            is_final=not self.history["final_on"].has_nulls(),
            n_duplicates=self.history.select(n_duplicates.clip(0).sum()).item(),
        )

    def all_notes(self) -> tuple[str, ...]:
        n_young, n_failed = self.history["final_on"].null_count(), (~self.history["passed"]).sum()
        return (
            *self.notes,
            *[f"{n_young} of these days still wait for labels, so the figures may move."] * bool(n_young),
            *[f"{n_failed} of these days failed data quality."] * bool(n_failed),
        )

    def with_options(self, options: Options) -> Self:
        for key in sorted(options.model_fields_set - _ALLOWED_OPTIONS):
            raise InputError(
                f"{option(key)} describes a file, but a monitor's columns are set in its configuration. "
                f"Name a file, or leave {option(key)} out."
            )
        return replace(self, monitor=self.monitor.model_copy(update=options.settings()))

    def since(self, first: date, note: str) -> Self:
        history = self.history.filter(pl.col("day") >= first)
        return replace(self, first=first, history=history, notes=(*self.notes, note))

    def trusted(self) -> Self:
        """Without the days that nothing should be fitted to: those that failed quality or still lack negatives."""
        usable = pl.col("passed")
        if self.monitor.labels.missing == "negative":
            usable &= pl.col("final_on").is_not_null()
        history = self.history.filter(usable)
        if not (n_dropped := len(self.history) - len(history)):
            return self
        if not history["n_predictions"].sum():
            raise InputError(
                f"Every day from {self.first} to {self.last} failed data quality or still waits for its negatives. "
                "Choose other days with --from and --to."
            )
        note = f"{n_dropped} of the days are left out: they failed data quality or still wait for their negatives."
        return replace(self, history=history, notes=(*self.notes, note))

    def tallies(self) -> Tallies:
        with read_store(self.config.store) as store:
            return read_tallies(store, self.monitor.name, self.days, ["confusion", "bins", "ranks"])

    def sample(self, segments: Sequence[str] = (), extra: Sequence[str] = (), *, shadows: bool = False) -> Sample:
        """The rows as the sources hold them now, sliced by `segments`. `shadows` keeps every version."""
        monitor = self.monitor.model_copy(update={"segments": tuple(segments), "suite": None})
        self._refuse_unreadable(len(segments) + len(extra))
        parts, columns, faults = [], [], []
        for batch, layout in read_rows(self.config, monitor, self.days, extra, self.as_of):
            keep = np.arange(len(batch.rows)) if shadows or batch.live is None else np.flatnonzero(batch.live)
            parts.append(batch.rows.take(keep))
            wanted = cs.starts_with("source.") | cs.by_name("key", "decision", require_all=False)
            columns.append(batch.frame.select(wanted)[keep])
            faults.append({name: mask[keep] for name, mask in batch.faults.items()})
            classes, single_precision, has_ids = layout.classes, layout.single_precision, layout.has_ids
        if not sum(map(len, parts)):
            raise InputError(
                f"The source of monitor {monitor.name!r} no longer holds predictions from {self.first} to "
                f"{self.last}, and this needs the rows. Choose later days with --from and --to."
            )
        rows, notes = _stacked(parts), self.all_notes()
        if len(rows) != (n_stored := self.n_rows if shadows else self.history["n_predictions"].sum()):
            notes += (f"The source now holds {len(rows):,} predictions of these days, and the store {n_stored:,}.",)
        wanted_segments = {*segments, *[VERSION_SEGMENT] * shadows}
        return Sample(
            replace(rows, segments={name: s for name, s in rows.segments.items() if name in wanted_segments}),
            classes,
            self.monitor,
            pl.concat(columns).rename({"decision": "logged"}, strict=False).drop([] if has_ids else ["key"]),
            {
                name: np.concatenate(
                    [found.get(name, np.zeros(len(part), bool)) for found, part in zip(faults, parts, strict=True)]
                )
                for name in set().union(*faults)
            },
            single_precision,
            dated=True,
            id_names=monitor.predictions.id if has_ids else (),
            origin=self.origin(),
            notes=notes,
        )

    def _refuse_unreadable(self, n_columns: int) -> None:
        if self.monitor.task != "classification":
            raise InputError(
                f"Monitor {self.monitor.name!r} watches a detector, and this needs a classifier's rows. "
                "Use `evaluate` or `explain` on it, or name another monitor."
            )
        n_columns += len(self.monitor.declared_classes)
        most = self.config.memory // (_BYTES_PER_ROW + _BYTES_PER_COLUMN * n_columns)
        if self.n_rows > most:
            raise InputError(
                f"{self.first} to {self.last} holds {self.n_rows:,} predictions, and {most:,} fit in `memory`. "
                "Choose fewer days with --days, or raise `memory`."
            )


def window(
    config: str | Path = "recallwatch.toml",
    monitor: str | None = None,
    *,
    first: date | str | None = None,
    last: date | str | None = None,
    days: int | None = None,
    store: str | Path | None = None,
) -> Window:
    """A monitor's days from `first` to `last`, to pass to a decision tool in place of a frame.

    By default they end on the latest day whose labels are complete, and span the monitor's longest window or 28 days,
    whichever is more. `monitor` may be left out when the configuration has one.
    """
    loaded = load_config(config, store, [monitor] if monitor else None)
    if len(loaded.monitors) > 1:
        raise InputError(f"{config} has the monitors {listing(loaded.monitors)}. Choose one with --monitor.")
    return window_of(loaded, next(iter(loaded.monitors.values())), first=first, last=last, days=days)


def window_of(config: Config, monitor: Monitor, **given: Any) -> Window:
    span = validated(_Span, given)
    if span.first and span.last and span.days:
        raise InputError("--from, --to and --days are given together. Keep two of them.")
    if span.first and span.last and span.first > span.last:
        raise InputError(f"--from {span.first} is after --to {span.last}. Swap them.")
    with read_store(config.store) as store:
        history = read_history(store, monitor.name).days
        run = store.rows(
            "SELECT as_of, started_at::DATE FROM runs WHERE monitor = ? AND status = 'ok' "
            "ORDER BY started_at DESC LIMIT 1",
            monitor.name,
        )
    held = history.filter(pl.col("n_predictions") > 0)
    if held.is_empty():
        raise InputError(f"The store has no predictions of monitor {monitor.name!r}. Run `recallwatch backfill` first.")
    length = timedelta((span.days or max(*monitor.windows, LEAST_DEFAULT_DAYS)) - 1)
    final = held.filter(pl.col("final_on").is_not_null(), pl.col("day") >= (span.first or date.min))
    last = span.last or (
        span.first + length if span.first and span.days else max(final["day"], default=held["day"][-1])
    )
    first = span.first or max(last - length, history["day"][0])
    chosen = history.filter(pl.col("day").is_between(first, last))
    if not chosen["n_predictions"].sum():
        raise InputError(
            f"Monitor {monitor.name!r} has no predictions on the days asked for. It has some from {held['day'][0]} "
            f"to {held['day'][-1]}: choose among those with --from and --to."
        )
    # A run with no --as-of takes labels up to its own start, which is later than its as-of day.
    replayed = bool(run) and run[0][0] + timedelta(monitor.lag_days + 1) < run[0][1]
    as_of = run[0][0] if replayed else None
    return Window(config, monitor, chosen["day"][0], chosen["day"][-1], chosen, as_of, not span.model_fields_set)


def _stacked(parts: Sequence[Rows]) -> Rows:
    first = parts[0]
    return Rows(
        np.concatenate([part.day for part in parts]),
        np.concatenate([part.decision for part in parts]),
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.age for part in parts]),
        [np.concatenate(column) for column in zip(*(part.scores for part in parts), strict=True)],
        first.score_type,
        None if first.weight is None else np.concatenate([part.weight for part in parts if part.weight is not None]),
        {
            name: Slices(slices.values, np.concatenate([part.segments[name].codes for part in parts]))
            for name, slices in first.segments.items()
        },
    )
