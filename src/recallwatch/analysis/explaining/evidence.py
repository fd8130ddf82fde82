"""An alert's days and slices beside the reference, from stored tallies alone."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from recallwatch.analysis.explaining.expectation import MISSES, daily_misses, expected_misses, summed
from recallwatch.analysis.result import Result, records
from recallwatch.analysis.window import Span
from recallwatch.catalog import EVERY_METRIC, Basis, Needs
from recallwatch.config import Monitor
from recallwatch.errors import InputError
from recallwatch.history.days import young_days
from recallwatch.incidents.questions import reference_for
from recallwatch.incidents.state import State
from recallwatch.kinds import kind_of
from recallwatch.metrics.needs import only_where
from recallwatch.sql import literal
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.store.history import read_history
from recallwatch.tallies.schema import IS_OVERALL, SLICE

DAYS_BEFORE = 7
_FALLBACK_REFERENCE_DAYS = 56
_SHOWN = [
    *("n", "n_labeled", "prevalence", "mean_score", "flag_rate"),
    *("recall", "recall_lower", "recall_upper", "precision", "ece", "recall_by_amount", "missed_amount"),
]
_METRIC_OF_SIGNAL = {"coverage": "coverage", "new_class": "fn"}  # where it is not among those always shown
_BLAMED_BY = {
    "recall": "recall",
    "recall_by_amount": "recall_by_amount",
    "mix": "recall",
    "precision": "precision",
    "calibration": "ece",
}
_QUALITY = ["n_rows", "n_duplicates", "n_bad_scores", "n_bad_labels", "is_final", "passed", "problems"]


class Evidence:
    def __init__(self, store: Store, monitor: Monitor, state: State, alert: Result, span: Span) -> None:
        self.store, self.monitor, self.alert = store, monitor, alert
        self.history = read_history(store, monitor.name)
        history = self.history.days
        [(reached,)] = store.rows("SELECT max(as_of) FROM runs WHERE monitor = ? AND status = 'ok'", monitor.name)
        self.as_of = max(reached or alert.opened_on, alert.opened_on)
        self.first = max(span.first or alert.started_on, min([alert.started_on, *history["day"][:1]]))
        self.last = min(span.last or alert.resolved_on or self.as_of, self.as_of)
        if self.first > self.last:
            raise InputError(f"There are no days from {self.first} to {self.last}. Correct --from or --to.")
        self.shown = pl.date_range(self.first - timedelta(DAYS_BEFORE), self.last, eager=True).to_list()
        self.during, self.young = self.shown[DAYS_BEFORE:], young_days(history)

        self.notes: list[str] = []
        [own] = (each for each in state.alerts if each.alert_id == alert.alert_id)
        whole = reference_for(own, state)
        days, former = (tuple(day for day in each if day < alert.started_on) for each in (whole.days, whole.former))
        self.fitted = replace(whole, days=days, former=former, fitted_on=whole.fitted_on or self.as_of)
        self.reference = list(days or former)
        if not self.reference:
            earlier = history.filter("passed", pl.col("day") < alert.started_on, pl.col("n_predictions") > 0)
            self.reference = earlier["day"].tail(_FALLBACK_REFERENCE_DAYS).to_list()
            self.fitted = replace(self.fitted, days=tuple(self.reference), fitted_on=self.as_of)
            self.notes.append(
                "The reference has no day before this alert, so the days before it stand in."
                if self.reference
                else "There is no day before this alert to compare with."
            )
        if self.young & set(self.during):
            self.notes.append("Some days still wait for labels. Expected misses allow for that, and rates do not.")

        self.own = pl.col("segment").eq_missing(alert.segment) & pl.col("segment_value").eq_missing(alert.segment_value)
        self.metric = alert.subject.split()[0] if alert.signal == "target" else _METRIC_OF_SIGNAL.get(alert.signal)
        self.columns = list(dict.fromkeys([*_SHOWN, *filter(None, [self.metric])]))
        self.kind = kind_of(monitor)

    def result(self, related: list[Result]) -> Result:
        bins = self._read("bins", self.shown)
        expected = expected_misses(
            self.store, self.monitor, self.history, self.fitted, self.shown, self.as_of, self.alert["class"]
        )
        misses = daily_misses(bins, expected)
        in_alert = pl.col("day") >= self.first
        # The first labels are no fair sample, so the reference's rates are of its final days if it has any.
        settled = [day for day in self.reference if day not in self.young] or self.reference
        before = self._pooled(self._read("bins", settled), settled)
        during = (
            self._pooled(bins.filter(in_alert), self.during)
            .join(summed(misses.filter(in_alert), *SLICE), on=SLICE, how="left", nulls_equal=True)
            .with_columns(excess_missed=pl.col("missed") - pl.col("expected_missed"))
        )
        period = {"first_day": min(self.reference, default=None), "last_day": max(self.reference, default=None)}
        return Result(
            alert=self.alert,
            monitor=self.monitor.name,
            first_day=self.first,
            last_day=self.last,
            task=self.monitor.task,
            metric=self.metric,
            reference=Result(period | self._own_row(before)),
            during=self._own_row(during),
            days=records(self._days(bins.filter(self.own), misses.filter(self.own))),
            slices=records(self._slices(during, before)),
            calibration=records(self._calibration()),
            related=related,
            notes=self.notes,
        )

    def _own_row(self, frame: pl.DataFrame) -> Result:
        own = frame.filter(self.own).drop(SLICE)
        return records(own)[0] if len(own) else Result(dict.fromkeys(own.columns))

    def _read(self, tally: str, days: Sequence[date]) -> pl.DataFrame:
        where, name = tallies.on_days(days), self.alert["class"]
        if name is not None:
            where += f" AND coalesce(class = {literal(name)}, true)"
        return tallies.read(self.store, tally, self.monitor.name, where)

    def _ranks(self, days: Sequence[date]) -> pl.DataFrame:
        is_needed = self.metric and EVERY_METRIC[self.metric].basis is Basis.RANKS
        return self._read(self.kind.ranked_by, days if is_needed else [])

    def _pooled(self, bins: pl.DataFrame, days: Sequence[date]) -> pl.DataFrame:
        if bins.is_empty():
            return self._none().drop("day")
        ranks = self._ranks(days)
        metrics = self.kind.pooled_metrics(bins, ranks, self.monitor, probabilities=self.monitor.has_probabilities)
        return self._chosen(metrics, pl.lit(bool(self.young & set(days)))).select(*SLICE, *self.columns)

    def _days(self, bins: pl.DataFrame, misses: pl.DataFrame) -> pl.DataFrame:
        metrics = self._none()
        if not bins.is_empty():
            sums = self.kind.window_sums(bins, self._ranks(self.shown).filter(self.own), self.shown[0], self.last, [1])
            metrics = self.kind.apply_formulas(sums, self.monitor, probabilities=self.monitor.has_probabilities)
            metrics = self._chosen(metrics, pl.col("day").is_in(list(self.young)))
        quality = self.store.frame(
            f"SELECT day, {', '.join(_QUALITY)} FROM data_quality WHERE monitor = ? AND {tallies.on_days(self.shown)}",
            self.monitor.name,
        )
        return (
            quality.join(metrics.select("day", *self.columns), on="day", how="left")
            .join(misses.select("day", *MISSES), on="day", how="left")
            .with_columns(pl.col("n", "n_labeled").fill_null(0).cast(pl.Int64), in_alert=pl.col("day") >= self.first)
            .sort("day")
        )

    def _none(self) -> pl.DataFrame:
        keys = {"day": pl.Date(), "segment": pl.String(), "segment_value": pl.String()}
        return pl.Schema(keys | dict.fromkeys(self.columns, pl.Float64())).to_frame()

    def _chosen(self, metrics: pl.DataFrame, is_young: pl.Expr) -> pl.DataFrame:
        """The rows of the alert's class. Where no label means a negative, a young day has no negatives yet."""
        metrics = metrics.filter(pl.col("class").eq_missing(self.alert["class"]))
        if self.monitor.labels.missing != "negative":
            return metrics
        return only_where(metrics, Needs.NEGATIVES, ~is_young)

    def _slices(self, during: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
        """Those that account for most of the change come first."""
        overall = before.filter(IS_OVERALL)
        overall_before = records(overall)[0] if len(overall) else dict.fromkeys(self.columns)
        before = before.rename({name: f"reference_{name}" for name in self.columns})
        slices = during.drop_nulls("segment").join(before, on=SLICE, how="left", nulls_equal=True)
        metric = self.metric or _BLAMED_BY.get(self.alert.signal, "flag_rate")
        before_or_overall = pl.col(f"reference_{metric}").fill_null(pl.lit(overall_before[metric], pl.Float64))
        blame = (
            pl.col("excess_missed") if metric == "recall" else (pl.col(metric) - before_or_overall).abs() * pl.col("n")
        )
        return slices.sort(-blame, *SLICE, nulls_last=True)

    def _calibration(self) -> pl.DataFrame:
        """Each tenth of the scores, during the alert and in the reference."""

        def tenths(days: Sequence[date]) -> pl.DataFrame:
            return self.store.frame(
                f"""SELECT bin, sum(n)::BIGINT AS n, weighted_avg(mean_score, weight) AS mean_score,
                       weighted_avg(positive_rate, weight) AS positive_rate
                FROM calibration_bins
                WHERE monitor = ? AND {tallies.on_days(days)} AND weight > 0 AND class IS NOT DISTINCT FROM ?
                  AND segment IS NOT DISTINCT FROM ? AND segment_value IS NOT DISTINCT FROM ?
                GROUP BY bin""",
                *(self.monitor.name, self.alert["class"], self.alert.segment, self.alert.segment_value),
            )

        before = tenths(self.reference).rename(lambda name: name if name == "bin" else f"reference_{name}")
        return tenths(self.during).join(before, on="bin", how="full", coalesce=True).sort("bin")
