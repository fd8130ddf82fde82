"""Learning how often a model predicts, and the settings for calendars."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import recallwatch
from recallwatch.config import load_config
from recallwatch.errors import InputError
from recallwatch.history.cadence import cadence_of
from recallwatch.signals.reference import Period, Reference, learn
from tests.alerting.calendars import calendar_of, monitor_with
from tests.alerting.scenes import Scene, traffic
from tests.alerting.schedules import DAYS, NUMBER, SCHEDULES
from tests.support import Project, day


@pytest.fixture
def monitor(tmp_path):
    return lambda settings="": load_config(Project(tmp_path, settings).config).monitors["model"]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_cadence_is_learned_and_stays(monitor, schedule):
    (predictions, expected), learner = SCHEDULES[schedule], monitor()
    assert {cadence_of(learner, predictions[:end]).name for end in range(100, len(DAYS), 11)} == {expected}


def test_the_cadence_follows_a_change_of_schedule_but_not_an_outage(monitor):
    weekly, daily = SCHEDULES["Mondays"][0], SCHEDULES["every day"][0]
    assert cadence_of(monitor(), np.where(NUMBER < 300, daily, weekly)[:335]).name == "weekly"
    assert cadence_of(monitor(), np.where(NUMBER < 300, weekly, daily)[:310]).name == "daily"
    assert cadence_of(monitor(), np.where(NUMBER < 300, weekly, 0)).name == "weekly"
    assert cadence_of(monitor('cadence = "monthly"'), daily).name == "monthly"


def test_holidays_are_countries_regions_or_dates(monitor):
    def days(value):
        return monitor(f"holidays = {value}").holidays_between(date(2025, 1, 1), date(2025, 1, 31))

    assert days('"us"') == {date(2025, 1, 1), date(2025, 1, 20)}
    assert days('"DE-BY"') - days('"DE"') == {date(2025, 1, 6)}
    assert days('[2025-01-02, "2025-01-03", 2025-02-01]') == {date(2025, 1, 2), date(2025, 1, 3)}
    assert days('["DE", 2025-01-02]') == {date(2025, 1, 1), date(2025, 1, 2)}


@pytest.mark.parametrize(
    ("setting", "cure"),
    [
        ('holidays = "utils"', "Use an ISO code"),
        ('holidays = "US-ZZ"', "Regions: "),
        ('holidays = ["2025-13-01"]', "Write it as 2026-12-24"),
        ("holidays = true", "Write a country code"),
        ('cadence = "hourly"', "'daily', 'weekly' or 'monthly'"),
    ],
)
def test_a_bad_calendar_is_refused_with_its_cure(monitor, setting, cure):
    with pytest.raises(InputError, match=cure):
        monitor(setting)


def test_a_monthly_model_gets_a_window_of_four_batches_and_its_short_batch_turns_final(tmp_path):
    rows = traffic(200, per_day=300).filter(pl.col("day").is_in([0, 31, 59, 90, 120, 151, 181]))
    scene = Scene(tmp_path, rows, "", labelled=(pl.col("day") != 120) | (pl.col("luck") < 0.5), timed=False)
    assert scene.replay(199).is_empty()
    windows = scene.query(f"SELECT window_days, n, is_final FROM metrics WHERE day = '{day(181)}' ORDER BY 1")
    assert windows.rows() == [(1, 300, True), (7, 300, True), (28, 300, True), (120, 1200, True)]
    chosen = recallwatch.threshold(recallwatch.window(scene.config), min_recall=0.8)
    assert (chosen.chosen_on.first_day, chosen.reported_on.first_day) == (day(90), day(181))


@pytest.mark.parametrize(
    ("every", "label_age", "today", "first_judged"),
    [(1, 0, 5, 14), (1, 20, 25, 34), (7, 0, 10, 28), (30, 0, 45, 120), (30, 10, 85, 130), (30, 0, 10, None)],
)
def test_a_monitor_that_is_still_learning_says_when_drift_can_page(every, label_age, today, first_judged):
    """That is when the first day or batch after the shortest reference has its labels."""
    calendar = calendar_of((np.arange(today + 1) % every == 0) * 500, label_age=label_age)
    reference = learn(Reference(Period()), monitor_with(), calendar, [], today)
    assert reference.expected_on == (first_judged and calendar.date(first_judged))
