import numpy as np
import polars as pl
import pytest

from recallwatch.signals.inputs.watch import InputDetails
from tests.causes.breaks import ROWS, alerts_on, broken, everywhere, on_ios
from tests.causes.streams import DAYS, ONSET, amount, country, device, is_late, payments
from tests.support import day


@pytest.mark.parametrize(
    ("column", "value", "where", "words", "condition"),
    [
        ("amount", None, everywhere, "has turned NULL since", '"amount" IS NULL'),
        ("amount", None, pl.col("u") < 0.2, "has turned NULL since", '"amount" IS NULL'),
        ("amount", None, on_ios & (pl.col("items") >= 7), "where device = ios and items >= 7", '"amount" IS NULL'),
        ("amount", float("nan"), on_ios, "NULL or NaN where device = ios", 'isfinite("amount") IS NOT TRUE'),
        ("amount", 0.0, on_ios, "constant at 0 where device = ios", '"amount" = 0'),
        ("amount", -999.0, pl.col("u") < 0.15, "filled with the value -999", '"amount" = -999'),
        ("items", 1.0, country == "D", "constant at 1 where country = D", '"items" = 1 AND "country" = \'D\''),
        ("country", pl.lit("A"), everywhere, "constant at A since", "\"country\" = 'A'"),
        ("amount", amount * 100, everywhere, "changed unit since", '"amount" IS NOT NULL'),
        ("amount", amount * 100, on_ios, "changed unit where device = ios", "\"device\" = 'ios'"),
        ("amount", amount / 100, country == "C", "changed unit where country = C", "\"country\" = 'C'"),
        ("items", pl.col("items") * 1.8 + 32, everywhere, "changed unit since", '"items" IS NOT NULL'),
        ("country", pl.lit("St. X"), on_ios, "(country = St. X) where device = ios", "\"country\" = 'St. X'"),
    ],
)
def test_a_break_pages_on_its_first_day_and_says_what_and_where(column, value, where, words, condition):
    [alert] = alerts_on(broken(column, value, where).filter(pl.col("day") <= day(ONSET + 1)))
    assert (alert.signal, alert.started_on, alert.opened_on) == ("input", day(ONSET), day(ONSET))
    assert alert.message.startswith(f"Input {column} ")
    assert words in alert.message
    assert InputDetails.of(alert).condition == condition


def test_scores_that_only_narrow_have_moved():
    [alert] = alerts_on(broken("amount", None, on_ios, scores=0.3 + (pl.col("logit") - 0.3) / 3))
    assert "spread" in alert.message


@pytest.mark.parametrize(
    "rows",
    [
        broken("amount", None, device == "web", scores=pl.col("logit")),
        broken("amount", None, on_ios, scores=pl.col("logit")).with_columns(pl.col("logit") - is_late.cast(int)),
        broken("country", pl.lit("Z"), device == "web", scores=pl.col("logit")),
        broken("amount", (amount * 1.6).round()),
        broken("items", pl.col("items") + 2),
        pl.concat([ROWS, payments(per_day=3000, seed=1).filter(is_late, device == "web")])
        .with_columns(pl.when(device != "web").then("amount"))
        .sort("day"),
    ],
    ids=["harmless", "all scores moved", "harmless new value", "prices rise", "shift", "more of what was always NULL"],
)
def test_drift_and_harmless_breaks_never_page(rows):
    assert alerts_on(rows) == []


def test_an_input_that_swings_from_day_to_day_may_set_records():
    swing = np.append(np.random.default_rng(3).normal(0, 0.8, DAYS - 2), [2.8, 3]).repeat(len(ROWS) // DAYS)
    assert alerts_on(ROWS.with_columns((amount * np.exp(swing)).round(), pl.col("logit") + swing)) == []


def test_the_new_version_that_broke_an_input_is_where_and_no_second_page():
    rows = broken("amount", None, on_ios).with_columns(
        country=pl.when(amount.is_null()).then(pl.lit("5.2")).otherwise(country)
    )
    [alert] = alerts_on(rows)
    assert alert.message.startswith("Input amount has turned NULL where")


def test_a_mended_input_resolves_and_an_accepted_one_stays_quiet():
    for_two_days = is_late & (pl.col("day") < day(ONSET + 2))
    [alert] = alerts_on(broken("amount", None, on_ios, when=for_two_days))
    assert (alert.resolution, alert.resolved_on) == ("recovered", day(ONSET + 4))
    assert [alert.resolution for alert in alerts_on(broken("amount", None, on_ios), ONSET + 1)] == ["accepted"]
