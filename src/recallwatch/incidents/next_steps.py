"""What to do about an incident or a notice, in words for someone woken at 3 am. Each ends with its command."""

from collections.abc import Mapping, Sequence
from typing import Any

from recallwatch.causes.cause import Cause

_EXPLAIN = "`recallwatch explain {id}`"
_ACCEPT = "`recallwatch accept {id}`"
_SILENCE = '`recallwatch silence --incident {id} --days 3 --reason "..."`'

_BY_CAUSE = {
    "input": "Mend the job or release that supplies this input, and score the affected rows again if they matter. "
    f"If the change is meant, run {_ACCEPT}. For the details, run {_EXPLAIN}",
    "slice": "Find what changed for these rows: a release, an upstream job, or a new kind of case. To get the rows "
    "that were missed, run `recallwatch explain {id} --missed missed.csv`",
    "mix": "Nothing in the model broke, so this can wait for the morning. Find why that traffic grew, and if it is "
    f"here to stay, run {_ACCEPT}",
    "general": "Look for what all rows share: a release, the threshold, or how labels are made. If the change is "
    f"meant, run {_ACCEPT}. To search columns that are not in `inputs`, run `recallwatch explain {{id}} --by COL,COL`",
}
_ROLL_BACK = (
    f"Roll back model version {{version}} if you can. If it is meant to stay, run {_ACCEPT}. "
    f"For the details, run {_EXPLAIN}"
)
_NO_CAUSE = f"See which days it is about, and how they differ: run {_EXPLAIN}"
_BY_SIGNAL = {
    "no_data": "Check the job that writes the missing rows. Once they are loaded, run `recallwatch run`",
    "data_quality": "Correct those days in the source, and then run `recallwatch run`. To see each day's faults, run "
    f"{_EXPLAIN}",
    "target": f"Bring the model back within its target, or change the target. To quiet this meanwhile, run {_SILENCE}. "
    f"For the details, run {_EXPLAIN}",
    "mix": f"Nothing is urgent. Find why that traffic grew. For the details, run {_EXPLAIN}",
    "new_class": "Nothing is urgent. Retrain with this class, or list it in `labels.ignore`. For its days, run "
    f"{_EXPLAIN}",
    "label_gap": "Nothing is urgent. Have those rows labelled again. To see which they are, run `recallwatch status`",
    "rows_removed": "Nothing is urgent. If the rows should be there, restore them, and then run `recallwatch run`",
    "threshold_mismatch": "Nothing is urgent. Find the live rule, correct `threshold` if it has changed, and run "
    "`recallwatch run`",
}
_NOTICE = f"Nothing is urgent. If nobody expected this, run {_EXPLAIN}"
AFTER_THE_END = "Nothing more is needed. To see what happened, run `recallwatch explain {id}`"
AFTER_A_FAILED_RUN = "Mend what the message names, test it with `recallwatch check`, and then run `recallwatch run`"
AFTER_A_RECOVERED_RUN = "Nothing more is needed. To see where each monitor stands, run `recallwatch status`"


def next_step(alerts: Sequence[Mapping[str, Any]], causes: Sequence[Cause]) -> str:
    """`alerts` are the rows of one incident in the `alerts` view, or one notice's."""
    lead = next((alert for alert in alerts if not alert["resolved_on"]), None)
    group = alerts[0]["incident_id"] or alerts[0]["alert_id"]
    if not lead:
        return AFTER_THE_END.format(id=group)
    advice = _BY_SIGNAL.get(lead["signal"], _NO_CAUSE if lead["incident_id"] else _NOTICE)
    # A target that is missed needs the same whatever the mix, and an accept does not end it.
    if causes and (lead["signal"] not in _BY_SIGNAL or (lead["signal"] == "target" and causes[0].kind == "slice")):
        advice = _ROLL_BACK if causes[0].version and lead["signal"] != "target" else _BY_CAUSE[causes[0].kind]
    return advice.format(id=group, version=causes[0].version if causes else None)
