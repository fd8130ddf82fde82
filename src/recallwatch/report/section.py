"""Everything that the page draws for one monitor, within a budget of bytes."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from recallwatch.config import Monitor
from recallwatch.kinds import stored_kind
from recallwatch.metrics.windows import first_day
from recallwatch.report import days
from recallwatch.report.figures import figures
from recallwatch.report.inputs import moved_inputs
from recallwatch.report.overview import with_headline
from recallwatch.report.page import Section
from recallwatch.report.periods import OVERALL, Period, latest_windows, period_metrics
from recallwatch.report.pooling import Pooling
from recallwatch.report.selection import MOST_LISTED, Wishes, chart_order, is_headline, listed, worst_first
from recallwatch.report.timelines import series_names, timelines
from recallwatch.signals.calendar import WEEK
from recallwatch.sources.clock import runs_of
from recallwatch.store.alerts import alert_rows
from recallwatch.store.connection import Store
from recallwatch.store.health import Health
from recallwatch.store.report_reads import last_day_with_predictions
from recallwatch.tallies.schema import IS_OVERALL, UNIT

_MOST_DAYS, _FEWEST_DAYS = 366, 92  # that are shown unasked
_EMPTY_DAYS_SHOWN = 14  # after the last day with predictions, so that years of them do not push it off the charts
_DAYS_BEFORE_ONSET = 28
_MOST_ALERTS = 200
_FEWEST_LISTED = 10
_AMPLE_POSITIVES = 200
_LABELS_A_POSITIVE = 3  # where a headline over classes counts no positives
# For budgeting: a table row; one period's curves and figures for what is charted; one day of its timelines.
_ROW_BYTES, _PERIOD_BYTES, _DAY_BYTES = 150, 2_900, 300
_TABLES_SHARE, _DAYS_SHARE = 0.1, 0.5  # of the budget, for a table's rows and for the overall timelines

_ALERT_COLUMNS = pl.Schema(
    dict.fromkeys([*UNIT, "signal", "subject", "severity", "headline", "detail", "resolution"], pl.String())
    | dict.fromkeys(["started_on", "opened_on", "resolved_on"], pl.Date())
)


@dataclass(frozen=True)
class _Span:
    first: date
    until: date  # the last day with predictions
    last: date


def monitor_section(store: Store, monitor: Monitor, health: Health, budget: int, wishes: Wishes) -> Section:
    name = monitor.name
    span = _span(store, name, wishes, budget)
    periods = latest_windows(store, name, span.until) if span else []
    if not span or not periods:
        return {"name": name, "periods": []}
    alerts = pl.DataFrame(list(map(with_headline, alert_rows(store, [name], only_open=False))), _ALERT_COLUMNS)
    alerts = alerts.filter(pl.col("resolved_on").fill_null(date.max) >= span.first)
    alerts = alerts.filter(pl.col("started_on") <= span.last)
    pages = alerts.filter(severity="page")
    open_pages = pages.filter(pl.col("resolved_on").is_null())
    ranked = worst_first(period_metrics(store, name, periods), open_pages.select(UNIT))
    opening = _opening_period(periods, ranked, open_pages)
    known = store.frame(
        "SELECT DISTINCT segment, segment_value, class FROM metrics WHERE monitor = ? AND day BETWEEN ? AND ?",
        *(name, span.first, span.until),
    )
    kind = stored_kind(monitor, has_classes=known["class"].count() > 0)
    if health.reference.final:
        periods.append(Period("reference", None, health.reference.final))

    most_listed = min(max(int(budget * _TABLES_SHARE / (_ROW_BYTES * len(periods))), _FEWEST_LISTED), MOST_LISTED)
    wanted = chart_order(ranked.filter(period=opening.key), known, pages, wishes)
    names = series_names(store, monitor, has_classes=kind.has_matrix)
    lines = timelines(store, monitor, wanted.select(UNIT), names, span.first, span.until, span.last)
    room = budget - _ROW_BYTES * len(listed(ranked, wanted, most_listed))
    charted = _affordable(wanted, lines, names, room, _PERIOD_BYTES * len(periods))
    drawn = Pooling(store, monitor, charted).draw(
        periods, listed(ranked, charted, most_listed), has_matrix=kind.has_matrix
    )
    return figures(charted, drawn) | {
        "name": name,
        "kind": kind.name,
        "positive": monitor.labels.positive,
        "probabilities": monitor.has_probabilities,
        "waits_for_negatives": monitor.labels.missing == "negative",
        "weighted": monitor.predictions.weight is not None,
        "timezone": monitor.timezone,
        **vars(span),
        "is_silent": span.last > span.until and not wishes.last,
        "periods": [_described(period) for period in periods],
        "opening": opening.key,
        "summary": _summary(drawn.metrics, opening),
        "n_slices": len(known.filter(~IS_OVERALL, is_headline)),
        "inputs": moved_inputs(store, monitor, health.reference.days, span.until),
        "timelines": lines.join(charted, on=UNIT, how="semi", nulls_equal=True),
        "provisional": _provisional(store, name, span),
        "reference": {
            "source": health.reference.source,
            "complete": health.reference.complete,
            "days": runs_of(health.reference.days),
            "usable": health.reference.usable,
        },
        "targets": [target.model_dump(by_alias=True) for target in monitor.targets],
        "versions": days.version_changes(store, monitor, span.first, span.last),
        "incidents": _incidents(store, name, span),
        "alerts": _latest(alerts),
        "n_alerts": len(alerts),
        "arrival": days.label_arrival(store, name, span.until),
        "reviewers": days.reviewers(store, name, span.first, span.last),
        "quality": days.quality(store, name, span.first, span.last),
    }


def _span(store: Store, monitor: str, wishes: Wishes, budget: int) -> _Span | None:
    through = wishes.last or date.max
    until = last_day_with_predictions(store, monitor, through)
    [(oldest, newest)] = store.rows("SELECT min(day), max(day) FROM data_quality WHERE monitor = ?", monitor)
    if until is None or newest is None:
        return None
    length = wishes.days or min(max(int(budget * _DAYS_SHARE / _DAY_BYTES), _FEWEST_DAYS), _MOST_DAYS)
    [(onset,)] = store.rows("SELECT min(started_on) FROM incidents WHERE monitor = ? AND resolved_on IS NULL", monitor)
    if onset and not wishes.days:
        length = min(max(length, (until - onset).days + _DAYS_BEFORE_ONSET), 2 * length)
    last = min(max(newest, until), until + timedelta(_EMPTY_DAYS_SHOWN), through)
    return _Span(max(oldest, first_day(until, length)), until, last)


def _opening_period(periods: list[Period], metrics: pl.DataFrame, open_pages: pl.DataFrame) -> Period:
    """The shortest window of a week or more that has enough labels, final unless a page began after that ended."""
    overall = metrics.filter(IS_OVERALL, is_headline, pl.col("window_days") >= WEEK)
    positives = pl.coalesce(pl.col("tp") + pl.col("fn"), pl.col("n_labeled") / _LABELS_A_POSITIVE)
    ample = overall.filter(positives >= _AMPLE_POSITIVES)
    length = min(ample["window_days"], default=periods[-1].window_days)
    of_length = [period for period in periods if period.window_days == length]
    return of_length[-1] if (open_pages["started_on"] > of_length[0].days[-1]).any() else of_length[0]


def _affordable(wanted: pl.DataFrame, lines: pl.DataFrame, names: list[str], room: int, each: int) -> pl.DataFrame:
    sizes = lines.group_by(UNIT).agg(size=pl.sum_horizontal(pl.col(names).str.len_bytes()).sum())
    spent = (pl.col("size").fill_null(0).cast(pl.Int64) + each).cum_sum()
    return (
        wanted.join(sizes, on=UNIT, how="left", nulls_equal=True, maintain_order="left")
        .filter((spent <= room) | pl.col("wished"))
        .select(UNIT)
    )


def _summary(metrics: pl.DataFrame, opening: Period) -> dict[str, object] | None:
    """The monitor's line in the table of monitors."""
    overall = {row["period"]: row for row in metrics.filter(IS_OVERALL, is_headline).to_dicts()}
    if not (final := overall.get(replace(opening, kind="final").key)):
        return None
    shown = {name: final[name] for name in ("day", "window_days", "recall", "n_labeled")}
    return shown | {"reference": overall.get("reference", {}).get("recall")}


def _described(period: Period) -> dict[str, object]:
    return {
        "key": period.key,
        "kind": period.kind,
        "window_days": period.window_days,
        "first": period.days[0],
        "last": period.days[-1],
        "n_days": len(period.days),
    }


def _provisional(store: Store, monitor: str, span: _Span) -> dict[int, list[tuple[date, date]]]:
    """For each window length, the runs of days on which that window still waits for labels."""
    young = store.rows(
        f"""SELECT window_days, list(day) FROM metrics
        WHERE monitor = ? AND day BETWEEN ? AND ? AND {OVERALL} AND NOT is_final GROUP BY 1""",
        *(monitor, span.first, span.last),
    )
    return {length: runs_of(of_length) for length, of_length in young}


def _incidents(store: Store, monitor: str, span: _Span) -> pl.DataFrame:
    return store.frame(
        """SELECT incident_id, started_on, opened_on, resolved_on FROM incidents
        WHERE monitor = ? AND started_on <= ? AND coalesce(resolved_on >= ?, true) ORDER BY started_on""",
        *(monitor, span.last, span.first),
    )


def _latest(alerts: pl.DataFrame) -> pl.DataFrame:
    """Open ones first, and pages before notices."""
    order = [pl.col("resolved_on").is_null(), pl.col("severity") == "page", "opened_on"]
    return alerts.sort(order, descending=True, maintain_order=True).head(_MOST_ALERTS)
