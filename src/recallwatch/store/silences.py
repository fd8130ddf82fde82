"""Which incidents are silenced, as channels need to know it."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

from recallwatch.channels.notification import Silence
from recallwatch.config import Config, Monitor
from recallwatch.incidents.events import IncidentKey
from recallwatch.store import requests
from recallwatch.store.alerts import judged_through
from recallwatch.store.connection import Store
from recallwatch.zones import zone


def day_of_announcing(monitor: Monitor, as_of: date) -> date:
    """The run that judges a day is made the day after, or later if predictions lag."""
    return as_of + timedelta(max(monitor.lag_days, 1))


def silences_for_channels(store: Store, config: Config, incidents: Iterable[IncidentKey]) -> dict[IncidentKey, Silence]:
    """Those in force when each monitor's last judged day was announced, or made since."""
    found = {}
    for key in incidents:
        monitor, as_of = config.with_every_monitor().monitors.get(key.monitor), judged_through(store, key.monitor)
        if monitor and as_of:
            asked = requests.known(store, config.store, key.monitor)
            silence = requests.silence_in_force(asked, day_of_announcing(monitor, as_of), key.incident_id)
            if silence and silence.last_day:
                until = datetime.combine(silence.last_day + timedelta(1), time(), zone(monitor.timezone))
                found[key] = Silence(until, silence.reason or "")
    return found
