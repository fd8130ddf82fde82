"""The rules for moved, purged and lost rows, as properties of the pure functions that hold them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from recallwatch.config import Monitor
from recallwatch.history.changes import Scope, Stored, plan_work
from recallwatch.history.losses import COMPARED, decide_what_to_keep
from recallwatch.history.reasons import Reason
from recallwatch.history.retention import Retention
from recallwatch.history.snapshots import FINGERPRINT, DayRule, Snapshot
from recallwatch.history.strays import first_real_day
from tests.support import FIRST_DAY, day

MONITOR = Monitor.model_construct(name="model")
HOURS = 24
NOTHING = FINGERPRINT.to_frame()


class Source:
    """Predictions as the hour of each id, surveyed run after run. Days are final at the age of `wait`."""

    def __init__(self, n_days, *, every=1, wait=3):
        self.hours = {at: at for at in range(0, n_days * HOURS, 6) if at // HOURS % every == 0}
        self.as_of, self.every, self.wait, self.kept = n_days - 1, every, wait, {}
        self.snapshot, self.retention = self.survey(), Retention()

    def survey(self):
        rows = pl.DataFrame({"id": list(self.hours), "at": list(self.hours.values())}).sort("at")
        days = rows.group_by(day=pl.lit(FIRST_DAY) + pl.duration(days=pl.col("at") // HOURS), maintain_order=True).agg(
            n=pl.len(),
            digest=(pl.col("id") + pl.col("at")).sum(),
            first_at=pl.col("at").min(),
            first_row=pl.col("id").first(),
            last_row=pl.col("id").last(),
        )
        parts = {"predictions": days.cast(FINGERPRINT), "labels": NOTHING, "settings": NOTHING, "wait": NOTHING}
        quarters = {"predictions": {}, "labels": {}}
        return Snapshot(parts, quarters, False, False, DayRule("UTC", "at"), day(self.as_of), day(self.as_of))

    def find_rows(self, rows, days):
        return {
            row: day(at // HOURS)
            for row in rows
            if (at := self.hours.get(row)) is not None and day(at // HOURS) in days
        }

    def cut(self, first_day):
        self.hours = {row: at for row, at in self.hours.items() if at >= first_day * HOURS}

    def run(self, later=1, **scope):
        days = [day(number) for number in range(0, self.as_of + 1, self.every)]
        stored = pl.DataFrame(
            [(each, *self.kept.get(each, (None, None)), each <= day(self.as_of - self.wait)) for each in days],
            {"day": pl.Date, "kept": pl.String, "lost": pl.String, "is_final": pl.Boolean},
            orient="row",
        )
        new = range((self.as_of + 1) * HOURS, (self.as_of + 1 + later) * HOURS, 6)
        self.hours |= {at: at for at in new if at // HOURS % self.every == 0}
        self.as_of += later
        before = Stored(self.snapshot, self.retention, stored, NOTHING)
        plan = plan_work(MONITOR, before, self.survey(), Scope(**scope), self)
        self.snapshot, self.retention, work = plan.snapshot, plan.retention, plan.work
        self.kept |= dict.fromkeys(work[Reason.PREDICTIONS_ERODED] - work[Reason.MOVED], ("retention", None))
        self.kept |= dict.fromkeys(work[Reason.PURGE], ("loss", "purge"))
        self.kept |= dict.fromkeys(work[Reason.PURGE_SETTLED], ("retention", None))
        return work

    @property
    def asks(self):
        return ("loss", "purge") in self.kept.values()


@pytest.mark.parametrize("every", [1, 7])
def test_a_monthly_clean_up_never_asks_however_runs_fall(every):
    source, rng = Source(120, every=every), np.random.default_rng(every)
    while source.as_of < 480:
        later = int(rng.choice([1, 5, 20, 45]))
        this_month = day(source.as_of + later).replace(day=1)
        source.cut(((this_month - timedelta(85)).replace(day=1) - FIRST_DAY).days)
        source.run(later)
        assert not source.asks, source.as_of
    assert len(source.kept) > 300 / every


@pytest.mark.parametrize(
    ("n_days", "wait", "cuts", "asks"),
    [
        (120, 3, [31], False),
        (120, 3, [45], True),
        (120, 3, [30, 60], True),  # each could be a month's, but not on two days running
        (20, 3, [10], False),
        (20, 0, [19], True),  # a load has overwritten the table
        (40, 30, [15], True),  # they still wait for labels
    ],
)
def test_retention_is_of_old_final_days_at_a_monthly_pace(n_days, wait, cuts, asks):
    source = Source(n_days, wait=wait)
    for first_day in cuts:
        source.cut(first_day)
        source.run()
    assert (source.asks, len(source.kept)) == (asks, cuts[-1])


def test_a_purge_asks_once_and_its_answer_lapses_with_the_habit():
    source = Source(40, wait=30)
    source.cut(30)
    source.run()
    assert source.asks
    source.run(0, accept_loss=True)
    for _ in range(3):
        source.cut(source.as_of - 9)
        source.run()
        assert not source.asks
    source.run(60)
    source.cut(source.as_of - 9)
    source.run()
    assert source.asks


def test_a_purge_is_made_good_by_a_restore_that_retention_has_since_trimmed():
    source = Source(90)
    whole = source.hours
    source.cut(89)
    source.run()
    source.hours |= whole
    source.cut(2)
    assert day(0) in source.run()[Reason.PURGE_SETTLED]


@pytest.mark.parametrize("seed", range(10))
def test_a_row_that_moved_leaves_no_day_kept_and_rows_that_left_are_never_taken_for_moved(seed):
    rng, source = np.random.default_rng(seed), Source(30)
    for row in list(source.hours)[: rng.integers(1, 10)]:
        source.hours[row] += HOURS * int(rng.integers(3, 20))
    work = source.run(int(rng.integers(2)))
    assert day(0) in work[Reason.MOVED]
    assert not source.kept

    source = Source(30)
    n_days = int(rng.integers(1, 5))
    source.cut(n_days)
    source.hours |= {-1 - late: 29 * HOURS + 1 for late in range(4 * n_days)}  # as many rows load late
    assert not source.run()[Reason.MOVED]
    assert len(source.kept) == n_days


def decide(slices, slices_now, reasons=(Reason.PREDICTIONS,), **now):
    """What any of these days has lost. Each is a dictionary of its slices' predictions and labels."""

    def frame(days):
        rows = [(day(at), "region", name, *both) for at, counts in enumerate(days) for name, both in counts.items()]
        schema = {"day": pl.Date, "segment": pl.String, "segment_value": pl.String, "n": pl.Int64, "labels": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")

    def totals(days):
        sums = [[sum(both[side] for both in counts.values()) for side in (0, 1)] for counts in days]
        return pl.DataFrame([(n, n, labels, labels, n, 0, 0, True) for n, labels in sums], COMPARED, orient="row")

    days = totals(slices).hstack(totals(slices_now).with_columns(**now).select(pl.all().name.suffix("_now")))
    days = days.with_columns(
        day=pl.Series([day(at) for at in range(len(days))]),
        reasons=pl.lit([str(reason) for reason in reasons]),
        kept=pl.lit(None, pl.String),
        lost=pl.lit(None, pl.String),
        was_final=False,
        lost_early_labels=False,
    )
    decided = decide_what_to_keep(days, frame(slices), frame(slices_now))
    return decided.sort("lost", nulls_last=True).select("lost", "lost_where").row(0)


EVEN = {"a": (30, 30), "b": (30, 30), "c": (30, 30)}
LABELS = [Reason.LABELS]


@pytest.mark.parametrize(
    ("arguments", "changes", "lost"),
    [
        ((1, EVEN, {"a": (20, 20), "b": (20, 20), "c": (20, 20)}), {}, (None, None)),
        ((1, EVEN, {"a": (10, 10), "b": (10, 10), "c": (10, 10)}), {}, ("predictions", None)),
        ((1, EVEN, {"a": (30, 5), "b": (30, 5), "c": (30, 5)}, LABELS), {}, ("labels", None)),
        ((1, EVEN, dict.fromkeys("abc", (30, 0))), {}, ("labels", None)),  # the predictions' ids have changed
        ((1, EVEN, EVEN, LABELS), {"n_labeled": 3}, ("labels", None)),  # they have turned into no class
        ((1, EVEN, EVEN, [Reason.SETTINGS]), {"n_labeled": 3, "settings": 1}, (None, None)),
        ((1, EVEN, EVEN), {"n_scored": 0}, ("scores", None)),
        ((1, EVEN, {None: (90, 90)}), {}, ("segment", "region")),
        ((1, EVEN, {"b": (30, 30), "c": (30, 30)}), {}, ("slice", "region = a")),
        ((1, EVEN, EVEN | {"c": (30, 1)}, LABELS), {}, ("slice labels", "region = c")),
        ((1, EVEN, {"renamed": (30, 30), "b": (30, 30), "c": (29, 29)}), {}, (None, None)),
        ((1, EVEN | {"d": (2, 2)}, EVEN), {}, (None, None)),
        ((30, EVEN | {"d": (2, 2)}, EVEN), {}, ("slice", "region = d")),
        ((1, {"a": (90, 1)}, {"a": (90, 0)}, LABELS), {}, (None, None)),  # the only chargeback is reversed
        ((30, {"a": (90, 1)}, {"a": (90, 0)}, LABELS), {}, ("labels", None)),
        ((1, EVEN, {}, [Reason.PREDICTIONS, Reason.ACCEPT_LOSS]), {}, (None, None)),
    ],
)
def test_what_vanishes_is_named_and_a_correction_is_restated(arguments, changes, lost):
    n_days, slices, slices_now, *reasons = arguments
    assert decide([slices] * n_days, [slices_now] * n_days, *reasons, **changes) == lost


def test_a_deletion_that_falls_anywhere_is_no_lost_slice():
    rng, thin = np.random.default_rng(0), {str(number): (1, 1) for number in range(50)}
    left = [{name: both for name, both in thin.items() if rng.random() < 0.7} for _ in range(150)]
    assert decide([thin] * 150, left) == (None, None)


@pytest.mark.parametrize("seed", range(5))
def test_any_scatter_of_ancient_rows_is_left_out(seed):
    rng, rows = np.random.default_rng(seed), {day(number): 200 for number in range(20)}
    strays = {date(1970, 1, 1) + timedelta(int(at)): 1 for at in rng.integers(10 ** (seed % 4 + 1), size=60)}
    assert first_real_day(strays | rows) == FIRST_DAY


def test_sparse_and_resumed_histories_have_no_strays():
    quarterly = {day(91 * number): 100 + 50 * number for number in range(8)}
    resumed = {day(number): 200 for number in [*range(100), *range(2500, 2600)]}
    assert first_real_day(quarterly) == first_real_day(resumed) == FIRST_DAY
