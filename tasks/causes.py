"""Finding what explains each incident, before anyone is told of it."""

import logging

import duckdb

from recallwatch.analysis.investigation import Investigation
from recallwatch.config import Config, Monitor
from recallwatch.incidents.questions import metrics_of, question_about
from recallwatch.incidents.state import State
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.records import INPUT, grouped
from recallwatch.store.causes import read_causes, replace_causes
from recallwatch.store.connection import Store

log = logging.getLogger(__name__)


def refresh_causes(
    store: Store, config: Config, monitor: Monitor, calendar: Calendar, state: State, *, replay: bool
) -> None:
    """Of the incidents that are open or new. One that has ended keeps what was last found while it was open."""
    incidents = grouped(alert for alert in state.alerts if alert.incident_id)
    known = set(read_causes(store, monitor.name))
    questions = {
        incident: question_about(alerts, monitor, state, calendar)
        for incident, alerts in incidents.items()
        if any(metrics_of(alert) or alert.signal == INPUT for alert in alerts)
        if incident not in known or any(alert.is_open or (replay and alert.origin == "replay") for alert in alerts)
    }
    investigation, found = Investigation(store, config, monitor, state.alerts, list(questions.values())), {}
    for incident, question in questions.items():
        try:
            found[incident] = investigation.causes(incidents[incident], question)
        except duckdb.Error:  # which has ended the store's transaction
            raise
        except Exception:  # a page without its cause is better than no page
            log.exception("%s: the search for the cause of incident %s failed", monitor.name, incident)
    replace_causes(store, monitor.name, found, gone=known - set(incidents))
