"""`explain`: the evidence behind an alert, day by day and slice by slice."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from recallwatch.analysis.explaining.evidence import Evidence
from recallwatch.analysis.explaining.missed import export_missed
from recallwatch.analysis.explaining.why import why
from recallwatch.analysis.options import validated
from recallwatch.analysis.result import Result
from recallwatch.analysis.window import Span, window_of
from recallwatch.config import Config, load_config
from recallwatch.config.monitor import MAX_INPUTS
from recallwatch.config.places import with_home
from recallwatch.errors import InputError, listing
from recallwatch.store import alerts_state
from recallwatch.store.alerts import alert_rows
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store


def explain(
    alert: str | None = None,
    config: str | Path = "recallwatch.toml",
    *,
    monitor: str | Sequence[str] | None = None,
    store: str | Path | None = None,
    first: date | str | None = None,
    last: date | str | None = None,
    missed: str | Path | None = None,
    by: str | Sequence[str] = (),
) -> Result:
    """The evidence from an alert's onset to its end. `missed` names a CSV or Parquet file for the missed rows' ids.

    `alert` is an alert's or an incident's id, or the start of one. By default it is the latest open incident.
    `by` names columns of the predictions to search for its cause, in place of the monitor's `inputs`.
    """
    span = validated(Span, {"first": first, "last": last})
    loaded = load_config(config, store, [monitor] if isinstance(monitor, str) else monitor)
    with read_store(loaded.store) as opened:
        found, related = _find(opened, loaded, alert)
        watched, saved = loaded.monitors[found.monitor], alerts_state.load(opened, found.monitor)
        assert saved  # it has alerts
        result = Evidence(opened, watched, saved.state, found, span).result(related)
        result |= why(opened, loaded, watched, saved.state, found, span, _column_names(by))
    if missed is not None:
        days = window_of(loaded, watched, Span(first=result.first_day, last=result.last_day))
        result["export"] = export_missed(days, found, with_home(missed))
        counts_rows = watched.kind != "multilabel" or found["class"] is not None  # one row may miss several tags
        if counts_rows and result.export.rows != (result.during.n_missed or 0):
            result.notes.append("The source has changed since the last run, so the export and the figures differ.")
    return result


def _column_names(by: str | Sequence[str]) -> list[str]:
    names = (name.strip() for given in ([by] if isinstance(by, str) else by) for name in given.split(","))
    if len(found := list(dict.fromkeys(filter(None, names)))) > MAX_INPUTS:
        raise InputError(f"--by names {len(found):,} columns, and the limit is {MAX_INPUTS}. Name fewer.")
    return found


def _find(store: Store, config: Config, wanted: str | None) -> tuple[Result, list[Result]]:
    """The alert, or the one that leads the incident; and the others of its incident."""
    alerts = [Result(row) for row in alert_rows(store, list(config.monitors), only_open=False)]
    if wanted is None:
        matches = [alert for alert in alerts if alert.incident_id and alert.resolved_on is None]
        ids = {alert.incident_id for alert in matches[-1:]}
        matches = [alert for alert in matches if alert.incident_id in ids]
    else:
        matches = [alert for alert in alerts if alert.alert_id.startswith(wanted)]
        ids = {alert.alert_id for alert in matches}
        if not matches:
            matches = [alert for alert in alerts if alert.incident_id and alert.incident_id.startswith(wanted)]
            ids = {alert.incident_id for alert in matches}
    if len(ids) > 1:
        raise InputError(f"That could be any of {listing(sorted(ids))}. Name one: `recallwatch alerts` lists them.")
    if not ids:
        what = "No incident is open" if wanted is None else f"There is no alert or incident {wanted!r}"
        raise InputError(f"{what}. Name an alert from `recallwatch alerts --all`.")
    found = matches[0]
    return found, [a for a in alerts if a is not found and a.incident_id and a.incident_id == found.incident_id]
