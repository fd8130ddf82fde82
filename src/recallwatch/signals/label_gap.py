"""The notice for a kind of row that has stopped getting labels, as when an audit sample or a holdout ends."""

import numpy as np

from recallwatch.history.days import Gap
from recallwatch.signals.calendar import Calendar
from recallwatch.signals.drift.cells import Unit
from recallwatch.signals.records import Alert, Finding, Verdict

SIGNAL = "label_gap"


def judge_label_gap(calendar: Calendar, today: int, alerts: list[Alert], verdict: Verdict) -> None:
    """A monitor whose labels always had a gap is no news, and `status` says what it lacks."""
    notice = next((alert for alert in alerts if alert.signal == SIGNAL), None)
    if not notice and (calendar.gap == Gap.NONE).all():
        return
    # Only a final day has weights of its own.
    days = np.flatnonzero((calendar.final_on <= today) & (calendar.predictions > 0))
    if calendar.usual_gap(days) == Gap.NONE:
        verdict.closed |= {notice.alert_id: "recovered"} if notice else {}
        return
    whole = days[(calendar.gap[days] == Gap.NONE) & (calendar.labelled(days, today) > 0)]
    if not notice and len(whole) and whole[-1] < days[-1]:
        since = calendar.date(whole[-1] + 1)
        message = (
            f"Recall has not been known since {since}, because some kind of row has stopped getting labels. That "
            "happens when an audit of unflagged rows ends, or a holdout. A fall in recall may now go unseen."
        )
        verdict.found.append(Finding(SIGNAL, SIGNAL, Unit(), since, None, None, message))
