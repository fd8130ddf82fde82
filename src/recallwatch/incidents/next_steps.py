"""What to do about an incident or a notice, in words for someone woken at 3 am. Each ends with its command."""

from collections.abc import Mapping, Sequence
from typing import Any

from recallwatch.causes.cause import Cause
from recallwatch.signals.records import DATA_QUALITY, NO_DATA

_DETAILS = " For the details, run `recallwatch explain {id}`"
_ACCEPT = "`recallwatch accept {id}`"
_SILENCE = '`recallwatch silence --incident {id} --days 3 --reason "..."`'

_BY_CAUSE = {
    "input": "Mend the job or release that supplies this input, and score the affected rows again if they matter. "
    f"If the change is meant, run {_ACCEPT}.{_DETAILS}",
    "slice": "Find what changed for these rows: a release, an upstream job, or a new kind of case. If it is meant, "
    f"run {_ACCEPT}.{_DETAILS}",
    "mix": "Nothing in the model broke, so this can wait for the morning. Find why that traffic grew, and if it is "
    f"here to stay, run {_ACCEPT}",
    "general": "Look for what all rows share: a release, the threshold, or how labels are made. If the change is "
    f"meant, run {_ACCEPT}. To search other columns, run `recallwatch explain {{id}} --by COL,COL`",
}
_ROLL_BACK = f"Roll back model version {{version}} if you can. If it is meant to stay, run {_ACCEPT}.{_DETAILS}"
_NO_CAUSE = f"Find what changed on the day that this began.{_DETAILS}"
_BY_SIGNAL = {
    NO_DATA: "Check the job that writes the missing rows. Once they are loaded, run `recallwatch run`",
    DATA_QUALITY: f"Correct those days in the source, and then run `recallwatch run`.{_DETAILS}",
    "target": "Bring the model back within its target, or change the target. To quiet this meanwhile, run "
    f"{_SILENCE}.{_DETAILS}",
    "mix": f"Nothing is urgent. Find why that traffic grew.{_DETAILS}",
    "new_class": f"Nothing is urgent. Retrain with this class, or list it in `labels.ignore`.{_DETAILS}",
    "threshold_mismatch": "Nothing is urgent. Find the live rule, correct `threshold` if it has changed, and run "
    "`recallwatch run`",
}
_NOTICE = f"Nothing is urgent. Check that somebody expected this.{_DETAILS}"
AFTER_THE_END = f"Nothing more is needed.{_DETAILS}"
AFTER_A_FAILED_RUN = "Mend what the message names, test it with `recallwatch check`, and then run `recallwatch run`"
AFTER_A_RECOVERED_RUN = "Nothing more is needed. To see where each monitor stands, run `recallwatch status`"


def next_step(alerts: Sequence[Mapping[str, Any]], causes: Sequence[Cause], *, in_explain: bool = False) -> str:
    """`alerts` are the rows of one incident in the `alerts` view, or one notice's."""
    lead = next((alert for alert in alerts if not alert["resolved_on"]), None)
    if not lead:
        advice = AFTER_THE_END
    elif causes and (lead["signal"] not in _BY_SIGNAL or causes[0].kind == "input"):
        advice = _ROLL_BACK if causes[0].version else _BY_CAUSE[causes[0].kind]
    else:
        advice = _BY_SIGNAL.get(lead["signal"], _NO_CAUSE if lead["incident_id"] else _NOTICE)
    advice = advice.removesuffix(_DETAILS) if in_explain else advice
    group = alerts[0]["incident_id"] or alerts[0]["alert_id"]
    return advice.format(id=group, version=causes[0].version if causes else None)
