"""Learning how many rows each label stands for, where labels are no fair sample."""

from datetime import date, timedelta

import polars as pl

from recallwatch.config import Monitor
from recallwatch.history.days import DayHistory
from recallwatch.history.reasons import Reason
from recallwatch.history.snapshots import days_that_differ
from recallwatch.labelling.by_tag import learn_every_weight
from recallwatch.labelling.findings import findings_of
from recallwatch.labelling.weights import is_by_holdout
from recallwatch.store import pending, tallies
from recallwatch.store.connection import Store
from recallwatch.store.state import LabelFindings
from recallwatch.tasks.step import step

_DESCRIBED_DAYS = 14  # over which `status` gives the labelled shares, since one day's are noisy


@step()
def weigh(store: Store, monitor: Monitor, history: DayHistory) -> bool:
    """Returns whether some days' weights changed. Those are then due to be folded again."""
    name, days = monitor.name, history.days
    if not (changed := pending.to_measure(store, name)):
        return False
    strata, before = (tallies.read(store, table, name) for table in ("strata", "label_weights"))
    if strata.is_empty() and before.is_empty():
        return False
    strata = strata.join(days, on="day", how="semi")
    final = set(days.filter(pl.col("final_on").is_not_null(), pl.col("n_predictions") > 0)["day"])
    kept = set(days.drop_nulls("kept")["day"])
    by_holdout, earlier = is_by_holdout(strata, monitor, final), store.state(name, LabelFindings)
    since = min(changed) if earlier and earlier.by_holdout == by_holdout else date.min
    learned_days, learned = learn_every_weight(strata, monitor, final, binary=monitor.kind == "binary", since=since)
    # A kept day cannot be folded again, so its weights stay. A day that has no strata any more has none.
    open_days = (set(learned_days) | (set(before["day"]) - set(strata["day"]))) - kept
    is_open = pl.col("day").is_in(list(open_days))
    due = days_that_differ(before.filter(is_open), learned.filter(is_open))
    now = pl.concat([before.filter(~is_open), learned.filter(is_open)])
    newest = max(final, default=min(changed))
    recent = now.filter(pl.col("day") > newest - timedelta(_DESCRIBED_DAYS))
    findings = findings_of(recent, monitor, monitor.declared_classes, since=newest)
    with store.transaction():
        tallies.replace(
            store, "label_weights", name, learned.filter(pl.col("day").is_in(list(due))), tallies.on_days(due)
        )
        settled = (due & final) - changed  # figures that people may have seen as final, and that nothing else moved
        pending.add(store, name, {Reason.WEIGHTS_DUE: due - settled, Reason.WEIGHTS_CHANGED: settled})
        store.set_state(name, LabelFindings(correction=findings.correction, gap=findings.gap, by_holdout=by_holdout))
    return bool(due)
