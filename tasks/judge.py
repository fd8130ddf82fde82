"""Judging a monitor's days: alerts, incidents and the events that announce them."""

import logging
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from recallwatch.config import Config, Monitor
from recallwatch.config.alerting import LEAST_REFERENCE_DAYS
from recallwatch.history.days import DayHistory
from recallwatch.history.digests import digest_of
from recallwatch.incidents.amendments import rewound, with_losses_judged
from recallwatch.incidents.announcements import announce
from recallwatch.incidents.judging import Judge, State, move_reference
from recallwatch.incidents.lifecycle import merge_replay
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import derived_id
from recallwatch.signals.reference import Period, Reference, choose_days, configured_period
from recallwatch.store import alerts_state, requests
from recallwatch.store.alerts_state import Saved
from recallwatch.store.alerts_tallies import StoredTallies
from recallwatch.store.connection import Store
from recallwatch.store.estimates import update_estimates
from recallwatch.store.files import read_store
from recallwatch.store.history import read_history
from recallwatch.store.outbox import add_news
from recallwatch.store.profiles import fingerprint_of_figures
from recallwatch.store.requests import Request
from recallwatch.store.signal_sums import StoredSums
from recallwatch.store.silences import day_of_announcing
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)


@step()
def judge(store: Store, config: Config, monitor: Monitor, history: DayHistory, as_of: date, replay: bool) -> None:
    """Judge each day up to `as_of` that has not been judged, or in a replay every day."""
    if min(history.days["day"], default=date.max) > as_of:
        return
    calendar = Calendar(history, as_of)
    before = alerts_state.load(store, monitor.name)
    with store.transaction():
        saved = before or Saved(State(Reference(configured_period(monitor))))
        asked = requests.take_in(store, config.store, monitor.name, saved.state.as_of)
        moves = _moves(asked, monitor)
        period = moves[-1][1] if moves else configured_period(monitor)
        state = _with_reference_from(period, rewound(saved.state, as_of), monitor, calendar)
        inputs = _fingerprint(store, monitor, history, as_of, period)
        if replay or inputs != saved.inputs:
            tallies = StoredTallies(store, monitor, calendar.first, calendar.size)
            judging = Judge(monitor, calendar, tallies, StoredSums(store, monitor, calendar))
            for watch in (watch for watch in judging.targets if not watch.units):
                log.warning("%s: the target %s names a slice or class that has no rows", monitor.name, watch.subject)
            if replay:
                replayed = judging.judge_days(State(Reference(configured_period(monitor))), "replay", moves)
                state = with_losses_judged(_keep_record(replace(saved, state=state), replayed), monitor.name, calendar)
            else:
                state = judging.judge_days(state, "live")
            update_estimates(
                store, monitor, tallies.every_unit, _days_to_estimate_from(period, monitor, calendar), replay
            )

        # Requests made meanwhile count too, or a silence could miss the very page that it was meant for.
        asked = requests.take_in(store, config.store, monitor.name, as_of)
        if moves := _moves(asked, monitor):
            state = _with_reference_from(moves[-1][1], state, monitor, calendar)
        saved = Saved(state, saved.told, saved.has_run or not replay, inputs)
        if not replay:
            silence_of = partial(requests.silence_id, asked, day_of_announcing(monitor, as_of))
            events, told = announce(monitor.name, state.alerts, saved.told, silence_of)
            add_news(store, events)
            saved = replace(saved, told=told)
        alerts_state.save(store, monitor.name, saved, before)


@step()
def finish_judging(store: Store, config: Config) -> None:
    """Take in the silences and accepts that are waiting. What an accept closes is announced by the next run."""
    waiting = requests.waiting(config.store)
    for name in {request.monitor for request in waiting} & set(config.monitors):
        monitor, before = config.monitors[name], alerts_state.load(store, name)
        as_of = before.state.as_of if before else None
        with store.transaction():
            moves = _moves(requests.take_in(store, config.store, name, as_of), monitor)
            history = read_history(store, name)
            if before and as_of and moves and min(history.days["day"], default=date.max) <= as_of:
                state = _with_reference_from(moves[-1][1], before.state, monitor, Calendar(history, as_of))
                alerts_state.save(store, name, replace(before, state=state), before)
    if waiting and config.store.exists():
        with read_store(config.store) as published:
            requests.tidy(published, config.store)


def _moves(asked: list[Request], monitor: Monitor) -> list[tuple[date, Period]]:
    return [
        (
            made_on := accept.as_of or date.min,
            Period("accepted", accept.first_day or date.min, accept.last_day, made_on),
        )
        for accept in requests.accepts_in_force(asked, monitor)
    ]


def _with_reference_from(period: Period, state: State, monitor: Monitor, calendar: Calendar) -> State:
    reference = state.reference
    # A reference whose days are no longer part of the history has to be found again.
    if period == reference.period and min(reference.days, default=date.max) >= calendar.first:
        return state
    if period == reference.period:
        return replace(state, reference=Reference(period))
    return move_reference(state, period, monitor, calendar)


def _keep_record(saved: Saved, replayed: State) -> State:
    """A replay replaces earlier replays, but not what was raised or announced live, nor a reference in use."""
    if not saved.has_run:
        return replayed
    state = saved.state
    live = {alert.group_id for alert in state.alerts if alert.origin == "live"} | set(saved.told)
    record = [alert for alert in state.alerts if alert.group_id in live]
    return replace(
        replayed,
        alerts=merge_replay(record, replayed.alerts),
        reference=state.reference if state.reference.complete else replayed.reference,
        recovered_on=max(state.recovered_on, replayed.recovered_on),
        label_lag=state.label_lag,
    )


def _days_to_estimate_from(period: Period, monitor: Monitor, calendar: Calendar) -> list[date]:
    """The reference's days whatever was alerted: alerts depend on when runs were made, and `metrics` must not."""
    days, _ = choose_days(period, monitor, calendar, calendar.size - 1, np.ones(calendar.size, bool))
    return [calendar.date(day) for day in days] if len(days) >= LEAST_REFERENCE_DAYS else []


def _fingerprint(store: Store, monitor: Monitor, history: DayHistory, as_of: date, period: Period) -> str:
    """Judging a day twice could find more than judging it once, so a run with nothing new judges nothing."""
    stored = fingerprint_of_figures(store, monitor.name)
    frames = [digest_of(frame) for frame in (history.days, history.verdicts, history.label_days)]
    return derived_id(as_of, period, monitor.model_dump_json(), stored, frames)
