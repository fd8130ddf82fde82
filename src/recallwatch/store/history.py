"""The validated days of a monitor."""

from datetime import date

from recallwatch.history.days import DayHistory, Gap, young_days
from recallwatch.history.reasons import Reason
from recallwatch.sql import statement
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.state import Progress, Validated
from recallwatch.tallies.label_weights import UNSEEN


def read_history(store: Store, monitor: str) -> DayHistory:
    """The days that can be judged together."""
    return read_whole_history(store, monitor).since_the_outcome_changed()


def read_whole_history(store: Store, monitor: str) -> DayHistory:
    days, verdicts, label_days = (tallies.read(store, table, monitor) for table in ("days", "verdicts", "label_days"))
    timed, gaps = labels_are_timed(store, monitor), _gaps(store, monitor)
    return DayHistory(
        days.sort("day"), verdicts.sort("day", "known_on"), label_days.sort("day", "label_day"), timed, gaps
    )


def _gaps(store: Store, monitor: str) -> dict[date, Gap]:
    found = store.rows(statement("label_gaps"), monitor, UNSEEN)
    return {day: Gap.A_DECISION if is_whole else Gap.SOME_SCORES for day, is_whole in found}


def replace_history(store: Store, monitor: str, before: DayHistory, now: DayHistory, inputs: Validated) -> None:
    """Windows are out of date where a day is new, or has become final or ceased to be."""
    out_of_date = (young_days(before.days) ^ young_days(now.days)) | (set(now.days["day"]) - set(before.days["day"]))
    with store.transaction():
        pending.add(store, monitor, {Reason.MEASURE: out_of_date})
        tallies.replace(store, "days", monitor, now.days)
        tallies.replace(store, "verdicts", monitor, now.verdicts)
        store.set_state(monitor, inputs)


def days_of_another_outcome(store: Store, monitor: str) -> set[date]:
    return set(tallies.read(store, "days", monitor, "other_outcome")["day"])


def labels_are_timed(store: Store, monitor: str) -> bool:
    validated = store.state(monitor, Validated)
    return validated is not None and validated.timed


def last_day_taken(store: Store, monitor: str) -> date | None:
    progress = store.state(monitor, Progress)
    return progress.through if progress else None


def learned_classes(store: Store, monitor: str) -> dict[str, str]:
    progress = store.state(monitor, Progress)
    return progress.learned if progress else {}


def column_spellings(store: Store, monitor: str) -> dict[str, str]:
    progress = store.state(monitor, Progress)
    return dict(progress.spellings) if progress else {}
