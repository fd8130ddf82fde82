"""Timelines through the pure lifecycle: verdicts in, alerts and events out."""

from dataclasses import replace

import pytest

from recallwatch.incidents.announcements import announce
from recallwatch.incidents.lifecycle import advance, merge_replay
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Finding, Verdict
from tests.support import day


def finding(signal="recall", region=None, **more):
    return Finding(signal, "drift", Unit(region and "region", region), day(0), 0.8, 0.6, "It fell. By a lot.", **more)


class Timeline:
    def __init__(self, origin="live"):
        self.alerts, self.told, self.origin = [], {}, origin

    def judge(self, number, *found, closing=()):
        closed = {alert.alert_id: "recovered" for alert in self.alerts if alert.key in [f.key for f in closing]}
        self.alerts = advance(self.alerts, Verdict(list(found), closed), "fraud", day(number), self.origin)
        return self

    def announce(self, silence=None):
        self.events, self.told = announce("fraud", self.alerts, self.told, lambda _: silence, {})
        return [event.event for event in self.events]

    @property
    def incidents(self):
        return len({alert.incident_id for alert in self.alerts} - {None})


def test_overlapping_alerts_are_one_incident_with_one_event_for_each_change():
    line, recall, calibration, south = Timeline(), finding(), finding("calibration"), finding(region="south")
    assert line.judge(1, calibration, recall).announce() == ["opened"]
    assert line.events[0].summary == "fraud: It fell (1 more alert)"
    assert [row["signal"] for row in line.events[0].alerts] == ["recall", "calibration"]
    assert line.judge(2, recall).announce() == []
    assert line.judge(3, south).announce() == ["updated"]
    assert line.judge(4, closing=[recall, south]).announce() == []
    assert line.judge(5, closing=[calibration]).announce() == ["resolved"]
    assert line.judge(6).announce() == []
    assert line.incidents == 1


@pytest.mark.parametrize(
    ("first", "later", "number", "incidents"),
    [
        (finding(region="south"), finding(region="west"), 8, 1),
        (finding(region="south"), finding(region="west"), 9, 2),
        (finding(region="south"), finding(), 2, 2),
        (finding("calibration"), finding(), 2, 1),
        (finding("data_quality"), finding(), 2, 2),
        (finding(), finding("no_data"), 2, 2),
        (finding(), finding(is_worsening=True), 2, 2),
    ],
)
def test_an_open_incident_hides_no_new_emergency(first, later, number, incidents):
    line = Timeline()
    line.judge(1, first).announce()
    assert line.judge(number, later).announce() == ["opened" if incidents == 2 else "updated"]
    assert line.incidents == incidents


def test_a_full_stop_in_a_name_does_not_cut_the_summary():
    line = Timeline().judge(1, replace(finding(region="St. Louis"), message="Recall in region = St. Louis fell. More."))
    line.announce()
    assert line.events[0].summary == "fraud: Recall in region = St. Louis fell"


def test_notices_neither_open_nor_prolong_an_incident():
    line = Timeline().judge(1, finding("volume"))
    assert line.incidents == 0
    line.judge(2, finding()).announce()
    assert [event.severity for event in line.events] == ["notice", "page"]
    assert line.judge(3, closing=[finding()]).announce() == ["resolved"]


def test_catching_up_announces_only_what_is_still_open():
    line = Timeline().judge(1, finding()).judge(9, closing=[finding()]).judge(20, finding(region="west"))
    assert line.announce() == ["opened"]
    assert line.events[0].alerts[0]["segment_value"] == "west"


def test_a_silence_holds_news_back_until_it_ends_but_lets_an_ending_through():
    line = Timeline()
    assert line.judge(1, finding()).announce("first") == []
    assert line.judge(2).announce() == ["opened"]
    assert line.judge(3).announce("second") == []
    assert line.judge(4).announce() == ["updated"]
    assert line.judge(5).announce() == []
    assert line.judge(6, closing=[finding()]).announce("third") == ["resolved"]


def test_the_same_history_gives_the_same_ids_and_each_event_its_own():
    def ids():
        line, found = Timeline(), []
        for number, new in enumerate([finding(), finding(region="south"), finding(region="west")]):
            line.judge(number, new).announce()
            found += [event.event_id for event in line.events]
        return found

    assert ids() == ids()
    assert len(set(ids())) == 3


def test_a_replay_adds_to_the_record_without_repeating_it():
    record = Timeline().judge(30, finding()).alerts
    replayed = Timeline("replay").judge(-20, finding()).judge(-10, closing=[finding()]).judge(29, finding()).alerts
    assert merge_replay(record, replayed) == [replayed[0], *record]
