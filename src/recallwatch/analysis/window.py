"""Some days of one monitor: their stored tallies, and their rows read again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import Field, PositiveInt

from recallwatch.analysis.options import Options, validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample, sample_of, stacked
from recallwatch.analysis.unstored import surveyed_days
from recallwatch.arrays import Mask
from recallwatch.config import VERSION_SEGMENT, Config, Monitor, load_config
from recallwatch.config.base import Section
from recallwatch.config.command_line import option
from recallwatch.config.decisions import DecisionSettings
from recallwatch.errors import InputError, listing, refuse_reversed
from recallwatch.history.cadence import window_of_batches
from recallwatch.kinds import Classifier, kind_of
from recallwatch.labelling.findings import Findings, findings_of
from recallwatch.sources.clock import Horizon
from recallwatch.sources.opening import open_source
from recallwatch.sources.score_forms import with_class_scores
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import workspace_of
from recallwatch.store.files import read_store
from recallwatch.store.history import learned_classes, read_history
from recallwatch.store.tallies import read_label_weights, read_tallies
from recallwatch.tallies.label_weights import NO_WEIGHTS
from recallwatch.tallies.schema import Tallies

LEAST_DEFAULT_DAYS = 28
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 80, 20
_ALLOWED_OPTIONS = {*DecisionSettings.model_fields, "threshold", "segments"}


class Span(Section):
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
    is_default: bool  # no day or number of days was named
    notes: tuple[str, ...] = ()
    is_stored: bool = True
    has_given_ends: bool = False  # its first or last day was named
    given_days: int | None = None
    # Under `missing = "negative"`, whether a young row with no label is taken as a negative so far.
    silence_is_negative: bool = False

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
            *[f"Days still waiting for labels, whose figures may move: {n_young}."] * bool(n_young),
            *[f"Days that failed data quality: {n_failed}."] * bool(n_failed),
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

    @property
    def lacks_negatives(self) -> bool:
        awaits_them = self.monitor.labels.missing == "negative" and not self.silence_is_negative
        return awaits_them and self.history["final_on"].has_nulls()

    def with_negatives(self) -> Self:
        keep = pl.col("final_on").is_not_null()
        return self._only(keep, "still waiting for their negatives") if self.lacks_negatives else self

    def passed(self) -> Self:
        """Nothing should be fitted to a day that failed data quality."""
        return self._only(pl.col("passed"), "failing data quality")

    def _only(self, keep: pl.Expr, reason: str) -> Self:
        history = self.history.filter(keep)
        if not (n_dropped := len(self.history) - len(history)):
            return self
        if not history["n_predictions"].sum():
            raise InputError(
                f"All days from {self.first} to {self.last} are {reason}. Choose others with --from and --to."
            )
        return replace(self, history=history, notes=(*self.notes, f"Days left out as {reason}: {n_dropped}."))

    def id_names(self) -> tuple[str, ...]:
        """Nothing where labels are in the predictions' own rows and those have no id."""
        monitor, given = self.monitor, self.monitor.predictions
        if given.is_set("id"):
            return given.id
        with workspace_of(self.config, monitor, self.config.memory) as workspace:
            return given.id if open_source(workspace, given, "predictions").has(given.id[0]) else ()

    @cached_property
    def label_weights(self) -> pl.DataFrame:
        if not self.is_stored:
            return NO_WEIGHTS
        with read_store(self.config.store) as store:
            return read_label_weights(store, self.monitor.name, self.days)

    @property
    def labelling(self) -> Findings:
        return findings_of(self.label_weights, self.monitor, self.monitor.declared_classes)

    def tallies(self) -> Tallies:
        with read_store(self.config.store) as store:
            return read_tallies(store, self.monitor.name, self.days, ["confusion", "bins", "ranks", "matches", "votes"])

    def sample(self, segments: Sequence[str], extra: Mapping[str, Wanted], *, shadows: bool = False) -> Sample:
        """The rows as the sources hold them now, sliced by `segments`. `shadows` keeps every version."""
        n_columns = len(segments) + len(extra) + len(self.monitor.declared_classes)
        most = self.config.memory // (_BYTES_PER_ROW + _BYTES_PER_COLUMN * n_columns)
        if self.n_rows > most:
            raise InputError(
                f"{self.first} to {self.last} holds {self.n_rows:,} predictions, and {most:,} fit in `memory`. "
                "Choose fewer days with --days, or raise `memory`."
            )
        sample = stacked(list(self.batches(segments, extra, shadows=shadows)))
        n_read, n_stored = len(sample.rows), self.n_rows if shadows else self.history["n_predictions"].sum()
        if self.is_stored and n_read != n_stored:
            return sample.noting(
                f"The source now has {n_read:,} predictions on these days, and the store {n_stored:,}."
            )
        return sample

    def batches(
        self, segments: Sequence[str], extra: Mapping[str, Wanted], *, shadows: bool = False
    ) -> Iterator[Sample]:
        if not isinstance(kind := kind_of(self.monitor), Classifier):
            raise InputError(
                f"Monitor {self.monitor.name!r} watches a detector, and this needs a classifier's rows. "
                "Name another monitor, or use plain `evaluate` or `explain`."
            )
        monitor = self.monitor.model_copy(update={"segments": tuple(segments), "suite": None, "inputs": ()})
        wanted, is_empty = {*segments, VERSION_SEGMENT} if shadows else set(segments), True
        for batch, live in self._read(kind, monitor, extra):
            rows = replace(batch.rows, segments={name: s for name, s in batch.rows.segments.items() if name in wanted})
            sample = replace(
                batch,
                rows=rows,
                monitor=self.monitor,
                origin=self.origin(),
                notes=self.all_notes(),
                labelling=self.labelling,
            )
            sample = sample if shadows or live is None else sample.where(live)
            is_empty &= not len(sample.rows)
            yield sample
        if is_empty:
            raise InputError(
                f"The source of monitor {monitor.name!r} no longer holds predictions from {self.first} to "
                f"{self.last}, and this needs the rows. Choose later days with --from and --to."
            )

    def _read(
        self, kind: Classifier, monitor: Monitor, extra: Mapping[str, Wanted]
    ) -> Iterator[tuple[Sample, Mask | None]]:
        horizon = Horizon.at(monitor.timezone, monitor.lag_days, self.as_of)
        with workspace_of(self.config, monitor, self.config.memory) as workspace:
            feed = kind.survey(workspace, monitor, horizon, {}, extra)
            for found, layout, _ in feed.resolved(self.days, self.label_weights, waited=self.silence_is_negative):
                yield sample_of(found, layout, feed.binding), found.live


def window(
    config: str | Path = "recallwatch.toml",
    monitor: str | None = None,
    *,
    first: date | str | None = None,
    last: date | str | None = None,
    days: int | None = None,
    store: str | Path | None = None,
    to_label: bool = False,
) -> Window:
    """A monitor's days from `first` to `last`, to pass to a decision tool in place of a frame.

    By default they end on the latest day whose labels are complete, and span the monitor's longest window, 28 days
    or four of its batches, whichever is most. `monitor` may be left out when the configuration has one.

    `to_label` is for `sample`. It needs no store, and ends on the latest day if labels come only from samples.
    """
    loaded = load_config(config, store, [monitor] if monitor else None)
    if len(loaded.monitors) > 1:
        raise InputError(f"{config} has the monitors {listing(loaded.monitors)}. Choose one with --monitor.")
    [only] = loaded.monitors.values()
    span = validated(Span, {"first": first, "last": last, "days": days})
    if to_label and not _has_stored_days(loaded, only):
        only, history, notes = surveyed_days(loaded, only)
        chosen = _chosen_days(only, history, span, to_label=True)
        first, last = chosen["day"][0], chosen["day"][-1]
        return Window(loaded, only, first, last, chosen, as_of=None, is_default=False, notes=notes, is_stored=False)
    return window_of(loaded, only, span, to_label=to_label)


def _has_stored_days(config: Config, monitor: Monitor) -> bool:
    if not config.store.exists():
        return False
    with read_store(config.store) as store:
        return bool(read_history(store, monitor.name).days["n_predictions"].sum())


def window_of(config: Config, monitor: Monitor, span: Span, *, to_label: bool = False) -> Window:
    with read_store(config.store) as store:
        history = read_history(store, monitor.name).days
        learned = learned_classes(store, monitor.name)
        run = store.rows(
            "SELECT as_of, started_at::DATE FROM runs WHERE monitor = ? AND status = 'ok' "
            "ORDER BY started_at DESC LIMIT 1",
            monitor.name,
        )
    if monitor.labels.missing == "unknown" and (negative := learned.get(monitor.labels.positive or "")):
        labels = monitor.labels.model_copy(update={"negative": monitor.labels.negative or negative})
        monitor = monitor.model_copy(update={"labels": labels})
    if monitor.predictions.all_scores and not monitor.declared_classes:
        with workspace_of(config, monitor, config.memory) as workspace:
            monitor = with_class_scores(open_source(workspace, monitor.predictions, "predictions"), monitor)
    chosen = _chosen_days(monitor, history, span, to_label=to_label)
    # A run with no --as-of takes labels up to its own start, which is later than its as-of day.
    reached, ran_on = run[0] if run else (None, None)
    replayed = reached is not None and reached + timedelta(monitor.lag_days + 1) < ran_on
    return Window(
        config,
        monitor,
        chosen["day"][0],
        chosen["day"][-1],
        chosen,
        as_of=reached if replayed and not to_label else None,  # rows labelled since then must not be picked again
        is_default=not span.model_fields_set,
        has_given_ends=bool(span.first or span.last),
        given_days=span.days,
    )


def _chosen_days(monitor: Monitor, history: pl.DataFrame, span: Span, *, to_label: bool) -> pl.DataFrame:
    if span.first and span.last and span.days:
        raise InputError("--from, --to and --days are given together. Keep two of them.")
    refuse_reversed(span.first, span.last)
    held = history.filter(pl.col("n_predictions") > 0)
    if held.is_empty():
        raise InputError(f"The store has no predictions of monitor {monitor.name!r}. Run `recallwatch backfill` first.")
    of_batches = window_of_batches(monitor, history["n_predictions"].to_numpy())
    length = timedelta((span.days or max(*monitor.windows, LEAST_DEFAULT_DAYS, of_batches)) - 1)
    final = held.filter(pl.col("final_on").is_not_null(), pl.col("day") >= (span.first or date.min))
    if to_label and monitor.labels.missing == "unknown" and (monitor.labels.weight or not history["n_labeled"].sum()):
        final = held  # no label will come unless it is asked for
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
    return chosen
