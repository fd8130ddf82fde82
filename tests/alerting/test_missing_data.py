"""Predictions, labels and flags that stop, under every kind of calendar."""

from datetime import date, timedelta

import holidays
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from recallwatch.signals.silent_failures import LabelLag, SilentFailures
from recallwatch.signals.silent_failures.schedule import Schedule
from recallwatch.signals.silent_failures.streams import Stream, negative_binomial_cdf
from tests.alerting.calendars import FIRST, Labels, calendar_of, monitor_with, replay, traffic_of
from tests.alerting.schedules import DAYS, MONTHS, NUMBER, SCHEDULES, on

US_HOLIDAYS = np.array(list(holidays.US(years=range(2022, 2026))), "datetime64[D]")


def pages(predictions, flagged=None, score=0.2, label_age=0, labelled=None, positives=None, first=None, **settings):
    """`predictions` are counts for DAYS, unless `first` says where they start."""
    skipped = np.flatnonzero(predictions)[0]
    first = (first or DAYS[0].item()) + timedelta(int(skipped))
    rows, label_age, labelled = (
        values[skipped:] if np.ndim(values) else values for values in (predictions, label_age, labelled)
    )
    calendar = calendar_of(rows, first, label_age, labelled, positives)
    traffic = traffic_of(rows, rows // 5 if flagged is None else flagged, score)
    watch = SilentFailures(Schedule(monitor_with(**settings), calendar), traffic, Labels(calendar))
    return replay(calendar, lambda today, alerts, verdict: watch.judge(today, alerts, 0, LabelLag(), verdict))


def without(predictions, first, last=None):
    return np.where((np.datetime64(first) <= DAYS) & (np.datetime64(last or first) >= DAYS), 0, predictions)


def test_the_chance_of_a_low_count_is_the_negative_binomial_s():
    assert negative_binomial_cdf(3.7, 20.0, 0.25) == pytest.approx(stats.nbinom.cdf(3, 4, 4 / 24))


def days_to_notice(history):
    counts = np.append(history, np.zeros(200))
    stream, normal = Stream(counts, np.ones(len(counts)), np.arange(len(counts)) % 7), np.ones(len(counts), bool)
    gaps = (day for day in np.flatnonzero(stream.empty) if day >= len(history) and stream.gap(day, normal, 1 / 365))
    return next(gaps) - len(history) + 1


def test_how_soon_a_gap_shows_depends_on_what_is_usual():
    days = np.arange(70)
    assert days_to_notice(np.full(70, 500)) == 1
    assert days_to_notice(np.where(days % 7 < 5, 500, 0)[:68]) == 3  # the Monday after a weekend that is always empty
    assert days_to_notice(np.where(days == 20, 0, 500)) == 2  # there has been a holiday
    assert 4 <= days_to_notice(np.random.default_rng(0).poisson(1.5, 70)) <= 21
    assert 30 < days_to_notice(np.where(np.arange(181) % 30 == 0, 9000, 0)) < 100


@pytest.mark.parametrize("schedule", [name for name, (_, cadence) in SCHEDULES.items() if cadence != "daily"])
def test_only_the_batch_that_was_missed_pages_and_before_the_next_is_due(schedule):
    predictions, cadence = SCHEDULES[schedule]
    missed = np.flatnonzero(predictions[300:] > 100)
    missed = 300 + missed[1:][np.diff(missed) > 3][0]
    [page] = pages(np.where((missed <= NUMBER) & (missed + 3 > NUMBER) & (predictions > 100), 0, predictions)[:420])
    assert page.subject == "predictions"
    assert 0 < (page.opened_on - DAYS[missed].item()).days <= (2 if cadence == "weekly" else 10)
    assert page.resolved_on == DAYS[missed + 3 + np.flatnonzero(predictions[missed + 3 :] > 100)[0]].item()


def test_a_batch_that_is_early_or_a_little_late_does_not_page():
    assert not pages(on(MONTHS + np.resize([0, 0, 0, 0, 0, 0, 0, -6, 0, 3], len(MONTHS))))


def test_a_set_cadence_holds_from_the_first_batch():
    once = np.append(500, np.zeros(60, int))
    found = {cadence: pages(once, cadence=cadence) for cadence in ("weekly", "monthly", None)}
    assert {cadence: page.opened_on for cadence, [page] in found.items()} == {
        "weekly": date(2022, 1, 10),
        "monthly": date(2022, 2, 9),
        None: date(2022, 2, 9),
    }


def test_holidays_do_not_page_and_a_working_day_does():
    working = np.is_busday(DAYS, holidays=US_HOLIDAYS) * 500
    assert [page.opened_on for page in pages(without(working, "2023-08-09"), holidays="US")] == [date(2023, 8, 9)]


def test_a_weekly_batch_may_skip_a_holiday_unless_it_usually_makes_up_for_one():
    mondays = DAYS[np.is_busday(DAYS, weekmask="Mon")]
    assert not pages(on(np.setdiff1d(mondays, US_HOLIDAYS)), holidays="US")
    postponed = on(np.busday_offset(mondays, 0, "forward", holidays=US_HOLIDAYS))
    [page] = pages(without(postponed, "2023-02-21"), holidays="US")
    assert page.started_on == date(2023, 2, 20)


def test_a_closure_is_no_news_a_year_later():
    closed = np.array([f"{year}-12-25" for year in (2022, 2023, 2024)], "datetime64[D]")
    found = pages(without(500 - on(closed), "2025-03-04"))
    assert [page.opened_on for page in found] == [date(2022, 12, 25), date(2025, 3, 4)]


def test_every_outage_pages_for_a_model_that_has_no_days_off():
    assert len(pages(np.where(NUMBER % 47 == 46, 0, 500)[:700])) == 14


@pytest.mark.parametrize("label_age", [0, 45, "next month"])
def test_a_monthly_batch_pages_when_its_labels_alone_fail_to_come(label_age):
    predictions = SCHEDULES["first of the month"][0]
    if label_age == "next month":
        label_age = ((DAYS.astype("datetime64[M]") + 1).astype("datetime64[D]") - DAYS).astype(int)
    [page] = pages(predictions, label_age=label_age, labelled=without(predictions, "2023-05-01"))
    assert (page.subject, page.started_on, page.resolution) == ("labels", date(2023, 5, 1), "recovered")
    assert 0 < (page.opened_on - page.started_on).days - np.max(label_age) <= 8


def flag_pages(score, flagged=None, positives=None, label_age=30):
    """A model whose flag rate follows its mean score."""
    rng, rows = np.random.default_rng(0), np.full(len(score), 300)
    flagged = rng.binomial(rows, expit(3 * logit(score) + 2)) if flagged is None else flagged
    found = pages(rows, flagged, score, label_age, positives=positives, first=FIRST)
    return [(page.opened_on - FIRST).days for page in found]


def test_nothing_flagged_is_quiet_while_scores_drift_into_a_low_season():
    score = expit(-2 + 1.3 * np.cos(np.arange(365) * 2 * np.pi / 365) + np.random.default_rng(0).normal(0, 0.1, 365))
    assert not flag_pages(score)


def test_nothing_flagged_pages_on_its_first_day_if_scores_collapse_or_do_not_explain_it():
    rng, broken = np.random.default_rng(0), np.arange(100) == 80
    score = rng.normal(0.25, 0.01, 100)
    assert flag_pages(np.where(broken, 0.01, score)) == [80]
    assert flag_pages(score, np.where(broken, 0, 60)) == [80]


def test_labels_tell_a_quiet_spell_from_broken_scores():
    score = np.where(np.arange(100) >= 80, 0.02, np.random.default_rng(0).normal(0.25, 0.01, 100))
    assert not flag_pages(score, positives=(300 * score).astype(int), label_age=0)
    assert flag_pages(score, positives=np.full(100, 75), label_age=0) == [80]


def test_a_monthly_batch_that_flags_nothing_pages_at_once():
    predictions = SCHEDULES["first of the month"][0][:200]
    [page] = pages(predictions, np.where(NUMBER[:200] == 120, 0, predictions // 5))
    assert (page.subject, page.opened_on, page.resolved_on) == ("flags", date(2022, 5, 1), date(2022, 6, 1))
