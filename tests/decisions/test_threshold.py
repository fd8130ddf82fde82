import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression

from recallwatch import InputError, evaluate, threshold

GOALS = [
    {"min_recall": 0.8},
    {"min_precision": 0.7},
    {"min_recall": 0.5, "min_precision": 0.5},
    {"beta": 0.5},
    {"costs": {"fp": 1, "fn": 4}},
    {"review_capacity": 30},
]


def brute_force(y, s, w, goal):
    """Every distinct score is tried. Of equals, more recall wins, then more precision."""
    best = None
    for cut in np.unique(s):
        flagged = s >= cut
        tp, fp, fn = w[flagged & y].sum(), w[flagged & ~y].sum(), w[~flagged & y].sum()
        precision, recall = tp / (tp + fp), tp / (tp + fn)
        if recall < goal.get("min_recall", 0) or precision < goal.get("min_precision", 0):
            continue
        if flagged.sum() > goal.get("review_capacity", len(s)):
            continue
        merit = {
            "min_recall": precision,
            "min_precision": recall,
            "beta": 1.25 * tp / (1.25 * tp + 0.25 * fn + fp),
            "costs": -(fp + 4 * fn),
            "review_capacity": -cut,
        }[next(iter(goal))]
        best = max(best or (-np.inf,), (round(merit, 10), round(recall, 10), precision, cut))
    return best and best[:0:-1]


@pytest.mark.parametrize("goal", GOALS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_the_threshold_equals_a_brute_force_search(goal, seed):
    rng = np.random.default_rng(seed)
    s = rng.random(150).round([1, 2, 9, 2][seed])
    y, w = rng.random(150) < s**2, rng.exponential(size=150) if seed == 3 else np.ones(150)
    found = threshold({"label": y, "score": s, "w": w}, weight="w", **goal)
    assert (found.threshold, found.precision, found.recall) == approx(brute_force(y, s, w, goal))
    assert np.array_equal(s >= found.rounded_threshold, s >= found.threshold)


def test_the_command_on_a_file_beside_todays_threshold(tmp_path, cli):
    (tmp_path / "rows.csv").write_text("y,s\n1,0.9\n0,0.8\n1,0.4\n0,0.4\n1,0.4\n0,0.2\n1,0.1\n")
    arguments = ["threshold", tmp_path / "rows.csv", "--label", "y", "--score", "s", "--min-recall", "0.5"]
    found = cli(*arguments, "--json").json
    assert (found["threshold"], found["precision"], found["recall"]) == (0.4, 0.6, 0.75)
    assert (found["today"]["threshold"], found["today"]["recall"]) == (0.5, 0.25)
    assert "chosen" in cli(*arguments).stdout


def test_a_floor_that_cannot_be_met_is_said_to_be():
    found = threshold({"label": [0, 1, 0, 1], "score": [0.9, 0.8, 0.3, 0.2]}, min_precision=0.9)
    assert (found.threshold, found.precision, found.feasible) == (None, None, False)
    assert "No threshold reaches precision 0.9. The nearest is 0.500" in found.verdict


def test_a_tie_larger_than_the_capacity_is_not_split():
    assert not threshold({"label": [1, 0, 1], "score": [0.5] * 3}, review_capacity=2).feasible


def test_flagging_nothing_can_cost_least():
    found = threshold({"label": [0, 1, 0], "score": [0.9, 0.5, 0.1]}, costs={"fp": 10, "fn": 1})
    assert (found.threshold, found.feasible, found.recall, found.verdict) == (
        None,
        True,
        0,
        "Flagging nothing costs least.",
    )


def test_confidence_puts_the_floor_on_the_lower_bound():
    plain, sure = (threshold(drifted(500), min_recall=0.8, confident=confident) for confident in (False, True))
    assert plain.recall_lower < 0.8 <= sure.recall_lower


def test_a_float32_threshold_gives_the_same_rows_when_used():
    rng = np.random.default_rng(0)
    s = rng.random(500, np.float32)
    frame = {"label": rng.random(500) < s, "score": s}
    found = threshold(frame, min_recall=0.9)
    for value in (found.threshold, found.rounded_threshold):
        again = evaluate(frame, threshold=value)
        assert (again.tp, again.fp) == (found.tp, found.fp)


def test_each_slice_and_class_gets_what_it_would_alone():
    rng = np.random.default_rng(1)
    p = rng.dirichlet([1, 1, 1], 300)
    frame = pl.DataFrame(p, list("abc")).with_columns(
        label=np.array(list("abc"))[(rng.random((300, 1)) > p.cumsum(axis=1)).sum(axis=1)],
        region=rng.choice(["x", "y"], 300),
    )
    options = {"scores": {name: name for name in "cab"}, "min_recall": 0.7}
    found = threshold(frame, segments="region", **options)
    assert [choice["class"] for choice in found.per_class] == list("cab")
    alone = frame.filter(region="y").with_columns(label=pl.col("label") == "a")
    assert found.per_class[1].slices[1].threshold == threshold(alone, score="a", min_recall=0.7).threshold
    assert threshold(frame, class_="a", **options).threshold == found.per_class[1].threshold


def drifted(n=6000):
    """Scores whose log odds are twice too large and 1 too low, over ten days."""
    rng = np.random.default_rng(2)
    logit = rng.normal(-1, 1.5, n)
    day = pl.Series(np.arange(n) * 10 // n).cast(pl.Date)
    return pl.DataFrame(
        {"label": rng.random(n) < 1 / (1 + np.exp(-logit)), "x": 2 * logit - 1, "day": day}
    ).with_columns(score=1 / (1 + (-pl.col("x")).exp()))


def test_it_is_chosen_on_earlier_days_and_reported_on_later_ones():
    frame = drifted()
    found = threshold(frame, time="day", test_from="1970-01-08", min_recall=0.8)
    assert found.threshold == threshold(frame[:4200], min_recall=0.8).threshold
    later = evaluate(frame[4200:], threshold=found.threshold)
    assert (found.recall, found.recall_lower, found.precision_upper) == (
        later.recall,
        later.recall_lower,
        later.precision_upper,
    )
    assert found.when_chosen.recall >= 0.8


def test_a_floor_that_later_days_miss_is_said_to_be():
    frame = drifted().with_columns(score=pl.col("score") / pl.when(pl.int_range(6000) >= 4200).then(5).otherwise(1))
    assert threshold(frame, time="day", test_share=0.3, min_recall=0.8).verdict.endswith("0.8 is missed.")


@pytest.mark.parametrize(("score", "kind"), [("score", "probability"), ("x", "logit"), ("x", "rank")])
def test_recalibration_is_the_logistic_fit_of_the_earlier_days(score, kind):
    frame = drifted()
    fitted = threshold(frame, score=score, score_type=kind, time="day", test_share=0.3, recalibrate=True).recalibration
    oracle = LogisticRegression(C=1e9, tol=1e-8).fit(frame[:4200].select("x").to_numpy(), frame["label"][:4200])
    assert (fitted.intercept, fitted.slope) == approx((oracle.intercept_[0], oracle.coef_[0, 0]), abs=1e-3)
    assert fitted.helps
    assert fitted.after.ece < 0.04 < (fitted.before.ece or 1)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"min_recall": 90}, "less than or equal to 1"),
        ({"best": "cost"}, "costs="),
        ({"decision": "label"}, "needs scores"),
        ({"test_share": 0.3}, "time="),
        ({"time": "day", "test_from": "1971-01-01"}, "from 1970-01-02 to 1970-01-10"),
        ({"class_": "cat"}, "no class 'cat'"),
    ],
)
def test_bad_input_names_the_cure(options, cure):
    with pytest.raises(InputError, match=cure):
        threshold(drifted(100), **options)


@pytest.mark.parametrize(("score", "kind"), [("score", "probability"), ("x", "logit")])
def test_where_low_scores_are_positive_the_recalibration_is_of_the_column_as_it_is(score, kind):
    frame = drifted().with_columns(score=1 - pl.col("score"), x=-pl.col("x"))
    fitted = threshold(frame, score=score, score_type=kind, low_is_positive=True, recalibrate=True).recalibration
    oracle = LogisticRegression(C=1e9, tol=1e-8).fit(frame.select("x").to_numpy(), frame["label"])
    assert (fitted.intercept, fitted.slope) == approx((oracle.intercept_[0], oracle.coef_[0, 0]), abs=1e-3)


def test_where_low_scores_are_positive_the_nearest_threshold_is_in_the_columns_units():
    found = threshold({"label": [0, 1, 0], "score": [0.1, 0.2, 0.7]}, low_is_positive=True, min_precision=0.9)
    assert "The nearest is 0.500, at threshold 0.2 " in found.verdict
