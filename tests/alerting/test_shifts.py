"""Notices and the coverage page, on daily sums made to order."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from recallwatch.signals.coverage import CoverageWatch
from recallwatch.signals.notices import Notices
from recallwatch.signals.records import Verdict
from recallwatch.signals.reference import Period
from recallwatch.signals.silent_failures.schedule import Schedule
from tests.alerting.calendars import FIRST, calendar_of, monitor_with, replay, traffic_of
from tests.alerting.scenes import Scene, on, region, scored, target, traffic

REGIONS = np.array([0.6, 0.3, 0.1])
SMALLEST = np.arange(3) == 2


def days(number):
    return np.arange(number)[:, None]


def watched(watch, day, *, volume=1.0, flag_rate=0.2, score=0.25, coverage=0.95, seed=0, **settings):
    """Each argument is a number, or an array of [day, region]. Weekends are quiet, and every day has its shock."""
    rng = np.random.default_rng(seed)
    shock = rng.normal(0, 0.03, (4, len(day), 1))
    rows = rng.poisson(2000 * REGIONS * volume * np.where(day % 7 < 5, 1, 0.5) * (1 + shock[0]))
    decided = rng.binomial(rows, np.clip(1 - (1 - coverage) * (1 + 3 * shock[1]), 0, 1))
    flagged = rng.binomial(rows, flag_rate * (1 + shock[2]))
    traffic = traffic_of(rows, flagged, score * (1 + shock[3]), decided)
    calendar = calendar_of(rows.sum(1))
    return calendar, watch(Schedule(monitor_with(**settings), calendar), traffic, lambda unit: True)


def alerts(watch, day, **changes):
    calendar, judge = watched(watch, day, **changes)
    return replay(calendar, lambda today, found, verdict: judge.judge(today, found, Period(), verdict))


def summary(found):
    """Signal, region, and the days of opening and closing."""
    return [
        (a.signal, a.unit.value, (a.opened_on - FIRST).days, a.resolved_on and (a.resolved_on - FIRST).days)
        for a in found
    ]


@pytest.mark.parametrize("watch", [Notices, CoverageWatch])
def test_steady_traffic_is_quiet_for_years(watch):
    assert not [alert for seed in range(2) for alert in alerts(watch, days(1100), seed=seed)]


def test_a_young_monitor_is_quiet_and_yet_pages_for_a_fall_in_coverage_in_its_third_week():
    day = days(40)
    assert not [alert for seed in range(10) for alert in alerts(CoverageWatch, day, seed=seed)]
    found = alerts(CoverageWatch, day, coverage=np.where(day >= 17, 0.85, 0.95))
    assert summary(found)[0] == ("coverage", None, 18, None)


def test_a_shift_in_a_small_slice_is_noticed_there_once_and_retires_if_it_lasts():
    day = days(400)
    [notice] = found = alerts(Notices, day, flag_rate=np.where((day >= 100) & SMALLEST, 0.4, 0.2))
    [(signal, region, opened, closed)] = summary(found)
    assert (signal, region, closed - opened, notice.resolution) == ("flag_rate", "2", 28, "retired")
    assert 100 <= opened <= 104
    assert notice.message.startswith("The share flagged in region = 2 rose from ")


def test_a_general_shift_names_no_slice_and_recovers():
    day = days(200)
    [(signal, region, opened, closed)] = summary(alerts(Notices, day, volume=np.where(day // 10 == 10, 2, 1)))
    assert (signal, region) == ("volume", None)
    assert 100 <= opened <= 101 and 110 < closed <= 117


def test_a_season_is_noticed_in_its_first_year_alone():
    day = days(1100)
    in_season = (day % 364 >= 200) & (day % 364 < 290)
    found = summary(alerts(Notices, day, volume=np.where(in_season, 2.5, 1)))
    assert found and max(opened for _, _, opened, _ in found) < 364


def test_a_slow_change_is_noticed_and_not_every_month():
    day = days(730)
    found = alerts(Notices, day, flag_rate=0.2 + 0.15 * np.clip((day - 365) / 365, 0, 1))
    assert 1 <= len(found) <= 3
    assert "after a gradual change" in found[0].message


def test_a_declared_threshold_move_is_no_notice():
    day, moved = days(400), [{"value": 0.5}, {"from": FIRST + timedelta(100), "value": 0.7}]
    assert not alerts(Notices, day, flag_rate=np.where(day >= 100, 0.1, 0.2), threshold=moved)


@pytest.mark.parametrize("interval", [7, 30])
def test_one_batch_is_enough_for_a_notice_or_a_page(interval):
    day = days(16 * interval)
    shape, changed = {"volume": day % interval == 0}, day >= 14 * interval
    found = alerts(Notices, day, flag_rate=np.where(changed, 0.5, 0.2), **shape)
    found += alerts(CoverageWatch, day, coverage=np.where(changed, 0.7, 0.95), **shape)
    assert [row[:3] for row in summary(found)] == [
        ("flag_rate", None, 14 * interval),
        ("coverage", None, 14 * interval),
    ]


def test_one_odd_day_of_coverage_does_not_page_and_a_one_day_outage_does():
    day = days(200)
    assert not alerts(CoverageWatch, day, coverage=np.where(day == 100, 0.75, 0.95))
    assert summary(alerts(CoverageWatch, day, coverage=np.where(day == 100, 0.05, 0.95))) == [
        ("coverage", None, 100, 103)
    ]


def test_a_lasting_fall_in_a_slice_stays_open_and_a_worse_one_pages_again():
    day = days(400)
    coverage = np.where(SMALLEST, np.select([day >= 300, day >= 100], [0.5, 0.8], 0.95), 0.95)
    first, second = (page for page in alerts(CoverageWatch, day, coverage=coverage) if page.unit.value)
    assert [(region, closed) for _, region, _, closed in summary([first, second])] == [("2", None)] * 2
    assert first.started_on == FIRST + timedelta(100)
    assert first.observed_value == pytest.approx(0.8, abs=0.04)
    assert 100 < (first.opened_on - FIRST).days <= 104
    assert 300 <= (second.opened_on - FIRST).days <= 302


def test_coverage_that_decays_slowly_or_from_perfect_pages():
    day = days(600)
    assert alerts(CoverageWatch, day, coverage=0.95 - 0.1 * np.clip((day - 200) / 400, 0, 1))[0].is_open
    from_perfect = alerts(CoverageWatch, day, coverage=np.where(day >= 50, 0.95, 1.0))
    assert summary(from_perfect)[0] == ("coverage", None, 51, None)


def test_a_day_judged_alone_finds_what_a_replay_does():
    day = days(900)
    changes = {"score": np.where(day >= 800, 0.35, 0.25)}
    [replayed] = alerts(Notices, day, **changes)
    calendar, judge = watched(Notices, day, **changes)
    judge.judge(calendar.index(replayed.opened_on), [], Period(), verdict := Verdict())
    assert [finding.message for finding in verdict.found] == [replayed.message]


def test_refusals_in_one_slice_page_before_any_label_has_come(tmp_path):
    refuses = pl.col("luck") < pl.when(on >= 35, region == "west").then(0.5).otherwise(0.03)
    rows = scored(traffic(40)).with_columns(
        prediction=pl.when(refuses).then(pl.lit("HANDOFF")).otherwise((pl.col("score") >= 0.5).cast(pl.String))
    )
    settings = 'segments = ["region"]\npredictions.abstain = ["HANDOFF"]\n'
    scene = Scene(tmp_path, rows, settings + target(metric="coverage", min=0.8, segment="region"), labelled=on < 0)
    pages = scene.replay()
    assert pages["incident_id"].n_unique() == 1
    assert pages.filter(segment_value="west").select("signal", "started", "opened").row(0) == ("coverage", 35, 36)
    assert pages.filter(signal="target")["segment_value"].to_list() == ["west"]
