"""Judging a monitor's days: alerts, incidents and the events that announce them."""

import logging
from dataclasses import replace
from datetime import date
from functools import partial

from recallwatch.config import Config, Monitor
from recallwatch.history.days import DayHistory
from recallwatch.incidents.amendments import rewound, with_losses_judged, with_record_kept, with_reference_moved
from recallwatch.incidents.announcements import announce
from recallwatch.incidents.judging import Judge
from recallwatch.incidents.state import State
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.reference import Period, Reference, configured_period, days_to_estimate_from
from recallwatch.store import alerts_state, requests
from recallwatch.store.alerts_state import Saved, accepted_periods
from recallwatch.store.alerts_tallies import StoredTallies
from recallwatch.store.causes import read_causes
from recallwatch.store.connection import Store
from recallwatch.store.estimates import update_estimates
from recallwatch.store.files import read_store
from recallwatch.store.history import read_history
from recallwatch.store.outbox import add_news
from recallwatch.store.signal_sums import StoredSums
from recallwatch.store.silences import day_of_announcing
from recallwatch.tasks.causes import refresh_causes
from recallwatch.tasks.step import step

log = logging.getLogger(__name__)


@step()
def judge(store: Store, config: Config, monitor: Monitor, history: DayHistory, as_of: date, replay: bool) -> None:
    """Judge each day up to `as_of` that has not been judged, or in a replay every day."""
    if min(history.days["day"], default=date.max) > as_of:
        return
    calendar, before = Calendar(history, as_of), alerts_state.load(store, monitor.name)
    saved = before or Saved(State(Reference(configured_period(monitor))))
    with store.transaction():
        accepted = accepted_periods(requests.take_in(store, config.store, monitor.name, saved.state.as_of), monitor)
        state = with_reference_moved(rewound(saved.state, as_of), accepted, monitor, calendar)
        inputs = alerts_state.fingerprint(store, monitor, history, as_of, state.reference.period)
        if replay or inputs != saved.inputs:
            state = _judged(store, monitor, calendar, replace(saved, state=state), accepted, replay)
            refresh_causes(store, config, monitor, calendar, state, replay=replay)

        # Requests made meanwhile count too, or a silence could miss the very page that it was meant for.
        asked = requests.take_in(store, config.store, monitor.name, as_of)
        state = with_reference_moved(state, accepted_periods(asked, monitor), monitor, calendar)
        told = saved.told
        if not replay:
            silence_of = partial(requests.silence_id, asked, day_of_announcing(monitor, as_of))
            events, told = announce(monitor.name, state.alerts, told, silence_of, read_causes(store, monitor.name))
            add_news(store, events)
        alerts_state.save(store, monitor.name, Saved(state, told, saved.has_run or not replay, inputs), before)


def _judged(
    store: Store, monitor: Monitor, calendar: Calendar, saved: Saved, accepted: list[Period], replay: bool
) -> State:
    tallies = StoredTallies(store, monitor, calendar.first, calendar.size)
    judging = Judge(monitor, calendar, tallies, StoredSums(store, monitor, calendar))
    for watch in (watch for watch in judging.targets if not watch.units):
        log.warning("%s: the target %s names a slice or class that has no rows", monitor.name, watch.subject)
    if replay:
        state = judging.judge_days(State(Reference(configured_period(monitor))), "replay", accepted)
        state = with_record_kept(state, saved.state, set(saved.told)) if saved.has_run else state
        state = with_losses_judged(state, monitor.name, calendar)
    else:
        state = judging.judge_days(saved.state, "live")
    days = days_to_estimate_from(state.reference.period, monitor, calendar)
    update_estimates(store, monitor, tallies.every_unit, days, replay)
    return state


@step()
def finish_judging(store: Store, config: Config) -> None:
    """Take in the silences and accepts that are waiting. What an accept closes is announced by the next run."""
    waiting = requests.waiting(config.store)
    for name in {request.monitor for request in waiting} & set(config.monitors):
        monitor, before = config.monitors[name], alerts_state.load(store, name)
        as_of = before.state.as_of if before else None
        with store.transaction():
            accepted = accepted_periods(requests.take_in(store, config.store, name, as_of), monitor)
            history = read_history(store, name)
            if before and as_of and accepted and min(history.days["day"], default=date.max) <= as_of:
                state = with_reference_moved(before.state, accepted, monitor, Calendar(history, as_of))
                alerts_state.save(store, name, replace(before, state=state), before)
    if waiting and config.store.exists():
        with read_store(config.store) as published:
            requests.tidy(published, config.store)
