import duckdb
import numpy as np
import polars as pl
import pytest

from recallwatch.causes.coarsening import LEAST_SHARED_ROWS, coarsened
from recallwatch.causes.columns import RARE, Column, Condition, roundest
from tests.causes.streams import (
    DAYS,
    ONSET,
    amount,
    blinded,
    bookings,
    causes_of,
    country,
    device,
    is_late,
    payments,
    scrambled,
    version,
)
from tests.support import day

ROWS = payments()


def selected(rows, condition):
    return duckdb.from_arrow(rows.to_arrow()).select(f"coalesce({condition}, false) AS holds").pl()["holds"]


def assert_names(cause, rows, planted, kind="slice"):
    named, planted = selected(rows, cause.condition), rows.select(planted).to_series().fill_null(False)
    assert cause.kind == kind
    assert (named & planted).sum() >= 0.9 * (named | planted).sum(), cause.condition


@pytest.mark.parametrize(
    "planted",
    [country == "C", (device == "android") & (amount >= 70), country.is_in(["B", "F"]), amount.is_between(40, 60)],
)
def test_the_slice_that_got_worse_is_named_and_not_the_one_that_was_always_hard(planted):
    rows = blinded(ROWS, planted)
    [cause] = causes_of(rows)
    assert_names(cause, rows, planted)
    inside = rows.filter(selected(rows, cause.condition), "positive")
    assert cause.observed_value == pytest.approx((inside.filter(is_late)["logit"] >= 0).mean(), abs=1e-6)
    assert cause.n == len(inside.filter(is_late))
    assert cause.share > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_scores_place_a_slice_that_has_too_few_misses_to_show(seed):
    planted = (device == "android") & (pl.col("items") >= 7)
    rows = scrambled(bookings(per_day=120, seed=seed), planted, 0.5)
    assert_names(causes_of(rows)[0], rows, planted)


def test_a_slice_whose_positives_are_of_a_harder_kind_is_named_though_they_are_scored_as_ever():
    rows = bookings(per_day=1000).filter(~(is_late & (country == "C") & (pl.col("logit") >= 0) & (pl.col("u") < 0.7)))
    assert causes_of(rows)[0].condition == "\"country\" = 'C'"


def test_scores_that_fall_in_a_slice_and_cost_no_recall_are_no_cause():
    is_hit = is_late & (country == "C") & (pl.col("logit") > 0.8)
    rows = bookings(per_day=600).with_columns(logit=pl.when(is_hit).then(0.05).otherwise("logit"))
    assert [cause.kind for cause in causes_of(rows)] == ["general"]


def test_a_shift_of_all_scores_does_not_blame_the_rows_nearest_to_the_threshold():
    rows = bookings(per_day=1000).with_columns(pl.col("logit") - 0.5 * is_late)
    assert [cause.kind for cause in causes_of(rows)] == ["general"]


def test_two_faults_are_two_causes():
    first, second = causes_of(blinded(ROWS, (country == "C") | (amount >= 300), 0.9))
    assert first.condition == "\"country\" = 'C'"
    assert_names(second, ROWS, amount >= 300)


def test_a_column_that_only_marks_the_rows_with_recall_to_lose_is_no_part_of_the_cause():
    rows = payments(per_day=3000).with_columns(logit=pl.when(pl.col("items") < 4).then(-3.0).otherwise("logit"))
    [cause] = causes_of(blinded(rows, country == "C", 0.5))
    assert cause.condition == "\"country\" = 'C'"


def test_a_slice_is_found_though_the_onset_was_dated_weeks_too_early():
    rows = blinded(payments(days=70), (country == "C") & (pl.col("day") >= day(58)), 0.3)
    [cause] = causes_of(rows, as_of=69)
    assert cause.condition == "\"country\" = 'C'"
    assert cause.n < 600


def test_an_incident_that_waits_for_its_labels_does_not_blame_the_reference():
    [cause] = causes_of(ROWS.with_columns(age=pl.when(is_late).then(30).otherwise(0)))
    assert (cause.kind, cause.evidence) == ("general", "The days in question have too few labels so far.")


def test_null_is_a_value():
    rows = ROWS.with_columns(pl.when(pl.col("items") != 3).then("amount"))
    assert causes_of(blinded(rows, amount.is_null()).drop("items"))[0].condition == '"amount" IS NULL'


def test_more_traffic_where_it_was_always_hard_is_a_change_of_mix():
    more = payments(per_day=4000, seed=1).filter(is_late, device == "web")
    [cause] = causes_of(pl.concat([ROWS, more]))
    assert (cause.kind, cause.condition) == ("mix", "\"device\" = 'web'")


@pytest.mark.parametrize("seed", range(3))
def test_a_change_everywhere_blames_no_slice_on_any_scale(seed):
    rows = payments(per_day=1500, seed=seed)
    for changed in (blinded(rows, pl.lit(True), 0.25), rows.with_columns(pl.col("logit") - is_late.cast(int))):
        assert [(cause.kind, cause.condition) for cause in causes_of(changed)] == [("general", None)]


def test_misses_that_are_labelled_first_in_one_slice_do_not_blame_it():
    is_slow = (country < "C") & (pl.col("logit") >= 0)
    rows = blinded(ROWS, pl.lit(True), 0.15).with_columns(age=pl.when(is_slow).then(9).otherwise(0))
    assert causes_of(rows)[0].kind == "general"


def test_a_new_way_of_picking_labels_does_not_blame_its_slice():
    is_thinned = is_late & (device == "ios") & (pl.col("logit") >= 0)
    rows = ROWS.filter(~is_thinned | (pl.col("u") < 0.2))
    assert causes_of(rows)[0].kind == "slice"
    assert causes_of(rows.with_columns(weight=pl.when(is_thinned).then(5.0).otherwise(1.0)))[0].kind == "general"


def test_a_threshold_move_is_no_slice_s_fault():
    dated = [{"value": 0.1}, {"value": 0.5, "from": day(ONSET)}]
    [cause] = causes_of(ROWS, threshold=dated)
    assert cause.kind == "general"
    assert cause.reference_value == pytest.approx(cause.observed_value, abs=0.03)


def test_scores_that_turn_overconfident_in_a_slice_are_found_though_no_decision_changes():
    rows = ROWS.with_columns(logit=pl.col("logit") * pl.when(is_late & (device == "ios")).then(4).otherwise(1))
    [cause] = causes_of(rows, ["recall", "calibration"])
    assert_names(cause, rows, device == "ios")
    assert cause.observed_value > cause.reference_value


def released(first, share=1.0):
    is_new = (pl.col("day") >= day(first)) & (pl.col("items") <= 8 * share)
    return ROWS.with_columns(model_version=pl.when(is_new).then(pl.lit("v2")).otherwise(pl.lit("v1"))).drop("items")


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_release_is_named_when_its_own_rows_got_worse(share):
    [cause] = causes_of(blinded(released(ONSET, share), version == "v2", 0.4))
    assert (cause.condition, cause.version) == ("\"model_version\" = 'v2'", "v2")


@pytest.mark.parametrize(("first", "share"), [(ONSET, 0.5), (ONSET - 2, 1), (ONSET + 2, 1)])
def test_a_release_that_only_came_at_about_the_same_time_is_not(first, share):
    assert not any("v2" in cause.message for cause in causes_of(blinded(released(first, share), pl.lit(True), 0.3)))


def test_a_new_version_of_the_hard_slice_is_compared_with_that_slice():
    app = pl.when(is_late & (device == "web")).then(pl.lit("new")).otherwise(pl.lit("old"))
    assert causes_of(blinded(ROWS.with_columns(app=app), pl.lit(True), 0.12))[0].kind == "general"


def with_foxes_taken_for_dogs(where):
    actual = pl.Series(np.random.default_rng(0).choice(["cat", "dog", "fox"], len(ROWS)))
    is_confused = is_late & where & (pl.col("actual") == "fox")
    guess = pl.when(is_confused).then(pl.lit("dog")).when(pl.col("u") < 0.1).then(pl.lit("cat")).otherwise("actual")
    rows = ROWS.with_columns(actual=actual).with_columns(predicted=guess, positive=True)
    rows = rows.with_columns(logit=(pl.col("actual") == pl.col("predicted")).cast(float) - 0.5)
    return causes_of(rows, classes=["cat", "dog", "fox"])


def test_where_no_slice_stands_out_the_confused_pair_is_the_headline():
    [cause] = with_foxes_taken_for_dogs(pl.lit(True))
    assert cause.headline == "Class fox is now taken for dog in 100% of its rows, up from 0%."
    assert cause.evidence.startswith("No slice stands out.")


def test_with_many_classes_the_confused_pair_is_named():
    [cause] = with_foxes_taken_for_dogs(device == "ios")
    assert cause.condition == "\"device\" = 'ios'"
    assert "Class fox is now taken for dog in 100% of its rows, up from 0%." in cause.message
    assert [point["day"] for point in cause.days] == [day(number) for number in range(ONSET - 3, DAYS)]


def test_a_condition_selects_the_same_rows_in_sql_whatever_its_text():
    rows = pl.DataFrame({'a "b"': ["it's", "x", None, "y"], "n": [0.1, float("nan"), None, 1e20]})
    for name, operator, values in [
        *(('a "b"', operator, ("it's",)) for operator in ("in", "not in", "is distinct from")),
        *(("n", operator, (0.1,)) for operator in ("in", "not in", "<", ">=")),
        *(("n", operator, ()) for operator in ("is nan", "is not null")),
    ]:
        column = Column.of(name, rows[name])
        condition = column.condition(operator, *values)
        assert selected(rows, condition.sql).to_list() == condition.holds(column).tolist()


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_a_condition_on_a_mean_that_was_filled_in_selects_its_rows(dtype):
    for mean in [0.7, 1 / 3, *np.random.default_rng(0).lognormal(3, 3, 50)]:
        rows = pl.DataFrame({"n": [mean] * LEAST_SHARED_ROWS}, {"n": dtype})
        condition = Condition("n", "in", (coarsened(rows["n"])[0],))
        assert selected(rows, condition.sql).all(), condition.sql


def test_only_values_that_many_rows_share_are_kept():
    texts = coarsened(pl.Series(["ios"] * LEAST_SHARED_ROWS + ["ann@example.com"] * (LEAST_SHARED_ROWS - 1) + [None]))
    assert set(texts) == {"ios", RARE, None}
    given = np.append(np.random.default_rng(0).lognormal(5, 1, 5000), [-999] * 30 + [98_765_432.1])
    kept = coarsened(pl.Series(given)).to_numpy()
    assert set(kept) & set(given) == {-999}
    assert kept.max() < 10_000
    assert np.median(np.abs(kept / given - 1)) < 0.01
    assert set(coarsened(pl.Series([0.7] * 30 + [None], dtype=pl.Float32))) == {0.7, None}
    assert roundest(np.array([243.2, -0.31, 7]), np.array([251.9, -0.27, 7])).tolist() == [250, -0.3, 7]
