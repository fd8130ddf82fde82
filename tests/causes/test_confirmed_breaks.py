"""Labels that come ten days late page again for an input that has already paged."""

from dataclasses import replace

import polars as pl
import pytest

from recallwatch.causes.cause import Cause
from recallwatch.causes.columns import Condition, sql_of
from recallwatch.causes.question import Question
from recallwatch.signals.inputs.causes import with_broken_inputs
from tests.causes.breaks import alerts_on, broken, everywhere, on_ios, stored_rows
from tests.causes.streams import DAYS, ONSET, amount, country, device, monitor, payments
from tests.support import Project, day

IOS, WEB = (Condition("device", "in", (name,)) for name in ("ios", "web"))
COUNTRY_C, NOT_C = Condition("country", "in", ("C",)), Condition("country", "not in", ("C",))
NO_AMOUNT = Condition("amount", "is null")
TOGETHER, LATER = ONSET + 1, ONSET + 10


@pytest.mark.parametrize(
    ("where", "found", "alerted", "since", "kind"),
    [
        pytest.param(on_ios, [IOS], None, LATER, "input", id="the break's slice"),
        pytest.param(on_ios, [IOS, NO_AMOUNT], None, LATER, "input", id="the same rows, spelt otherwise"),
        pytest.param(on_ios, [IOS, NOT_C], None, TOGETHER, "input", id="most of them"),
        pytest.param(on_ios, [], IOS, TOGETHER, "input", id="only the alert shows the slice"),
        pytest.param(on_ios & (country == "C"), [COUNTRY_C], None, TOGETHER, "input", id="a slice around them"),
        pytest.param(everywhere, [], None, LATER, "input", id="all rows"),
        pytest.param(everywhere, [COUNTRY_C], None, TOGETHER, "input", id="a part of them"),
        pytest.param(everywhere, [COUNTRY_C], None, LATER, "slice", id="a new fault during a break"),
        pytest.param(on_ios, [WEB], None, TOGETHER, "slice", id="other rows"),
        pytest.param(on_ios, [], WEB, TOGETHER, "general", id="an alert on other rows"),
        pytest.param(on_ios, [NOT_C], None, TOGETHER, "slice", id="a slice that would hold any break"),
        pytest.param(on_ios & (country == "C"), [], None, TOGETHER, "general", id="a small break in a general fall"),
    ],
)
def test_a_cause_is_put_down_to_a_break_by_its_rows(where, found, alerted, since, kind):
    rows = broken("amount", None, where).filter(pl.col("day") <= day(ONSET + 1))
    [alert] = alerts_on(rows)
    question = Question(monitor(), ["recall"], None, {}, {day(since): 1}, [], day(LATER))
    if alerted:
        question = replace(question, alerted=[(alerted,)], is_only_in_slices=True)
    cause = Cause("slice" if found else "general", "Worse.", "", sql_of(found) or None, conditions=tuple(found))
    [traced] = with_broken_inputs([cause], [alert], question, stored_rows(rows))
    assert traced.kind == kind
    assert (alert.incident_id in traced.message) == (kind == "input")


def test_the_second_page_names_the_first_and_says_that_the_input_is_mended(tmp_path):
    rows = payments(per_day=1000, days=DAYS + 20)
    during = pl.col("day").is_between(day(ONSET + 7), day(ONSET + 9))
    rows = broken("amount", amount * 100, scores=pl.col("logit") - 0.7, rows=rows, when=during)
    rows = rows.with_row_index("prediction_id").with_columns(predicted_at=pl.col("day").cast(pl.Datetime))
    score, arrival = 1 / (1 + (-pl.col("logit")).exp()), pl.col("predicted_at") + pl.duration(days=10)
    project = Project(
        tmp_path,
        'inputs = ["amount", "device"]\nlabels.wait_days = 10\nlabels.time = "at"',
        predictions=rows.select("prediction_id", "predicted_at", device, amount, score=score),
        labels=rows.select("prediction_id", label=pl.col("positive").cast(pl.Int8), at=arrival),
    )
    project.backfill(day(DAYS + 19))
    first = project.query("FROM alerts WHERE signal = 'input'").row(0, named=True)
    [cause] = project.query(f"FROM causes WHERE rank = 1 AND incident_id != '{first['incident_id']}'").to_dicts()
    assert (cause["kind"], cause["condition"]) == ("input", '"amount" IS NOT NULL')
    assert f"incident {first['incident_id']}, and was back to normal by {first['resolved_on']}." in cause["message"]
