"""Labels that are no fair sample, through `evaluate` and the other tools on a frame."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from benchmarks.label_designs import chances, population, true_figures
from recallwatch import InputError, audit, compare, evaluate, threshold

ROWS = population(days=1, per_day=200_000, seed=1)
SCORE, TRUTH = ROWS["score"].to_numpy(), ROWS["truth"].to_numpy()
DRAW = np.random.default_rng(2).random(len(ROWS))
TRUE = true_figures(ROWS)


def shown(chance, **more):
    return ROWS.select("score", label=pl.when(pl.Series(chance > DRAW)).then("truth"), **more)


QUEUE = shown(chances("queue", SCORE))


@pytest.mark.parametrize(
    "chance",
    [
        chances("queue", SCORE),
        chances("bands", SCORE),
        chances("holdout", SCORE),
        np.maximum(SCORE, 0.01),
        np.where(abs(SCORE - 0.5) < 0.23, 0.8, 0.02),  # the unsure are reviewed
        np.where(SCORE >= 0.5, 1, 0.8),
    ],
)
def test_every_figure_is_that_of_all_rows(chance):
    found = evaluate(shown(chance))
    assert found.label_basis == "reweighted"
    for name, value in TRUE.items():
        assert found[f"{name}_lower"] - 0.01 < value < found[f"{name}_upper"] + 0.01
        assert found[f"{name}_upper"] - found[f"{name}_lower"] < 0.12
    assert found.tp + found.fp + found.fn + found.tn == pytest.approx(len(ROWS))
    assert (found.flag_rate, found.mean_score) == pytest.approx(((SCORE >= 0.5).mean(), SCORE.mean()))
    assert found.roc_auc == pytest.approx(sk.roc_auc_score(TRUTH, SCORE), abs=0.025)
    assert found.ece < 0.02


@pytest.mark.parametrize("options", [{"score_type": "rank", "threshold": 600}, {"score_type": "logit"}])
def test_scores_of_any_scale_show_their_bands(options):
    log_odds = np.log(SCORE / (1 - SCORE))
    rows = shown(chances("bands", SCORE)).with_columns(
        score=600 + 20 * log_odds if "threshold" in options else log_odds
    )
    assert evaluate(rows, **options).recall == pytest.approx(TRUE["recall"], abs=0.04)


def test_an_even_sample_and_a_promised_one_are_left_alone():
    for rows, options in ((shown(0.1), {}), (QUEUE, {"sampling": "random"})):
        labelled, found = rows.drop_nulls(), evaluate(rows, **options)
        assert (found.label_basis, found.tp) == ("all", labelled.filter("label", pl.col("score") >= 0.5).height)
        assert found.recall == pytest.approx(sk.recall_score(labelled["label"], labelled["score"] >= 0.5))
    assert audit(shown(0.1)).checks.labelling.status == "pass"
    assert audit(QUEUE, sampling="random").checks.labelling.status == "fail"


@pytest.mark.parametrize(("flags_labelled", "basis"), [(0.87, "all"), (0.7, "reweighted")])
def test_a_few_lost_labels_are_weighed_only_if_that_matters(flags_labelled, basis):
    rows = shown(np.where(SCORE >= 0.5, flags_labelled, 0.99))
    found = evaluate(rows)
    assert rows["label"].is_not_null().mean() > 0.95
    assert (found.label_basis, found.recall) == (basis, pytest.approx(TRUE["recall"], abs=0.04))


def test_known_weights_touch_only_what_needs_labels():
    chance = chances("bands", SCORE)
    rows = shown(chance, w=pl.when(pl.Series(chance > DRAW)).then(pl.Series(1 / chance)))
    found, labelled = evaluate(rows, label_weight="w"), rows.drop_nulls()
    given = {"y_true": labelled["label"], "sample_weight": labelled["w"]}
    assert found.label_basis == "weighted"
    assert found.recall == pytest.approx(sk.recall_score(y_pred=labelled["score"] >= 0.5, **given))
    assert found.roc_auc == pytest.approx(sk.roc_auc_score(y_score=labelled["score"], **given))
    assert found.brier == pytest.approx(sk.brier_score_loss(y_proba=labelled["score"], **given))
    assert (found.flag_rate, found.mean_score) == pytest.approx(((SCORE >= 0.5).mean(), SCORE.mean()))
    with pytest.raises(InputError, match="one over that chance"):
        evaluate(rows.with_columns(w=1 / pl.col("w")), label_weight="w")


@pytest.mark.parametrize(
    ("chance", "known", "where"),
    [
        (SCORE >= 0.5, {"precision"}, "of unflagged rows, so recall cannot"),
        (SCORE >= 0.3, {"precision"}, "unflagged rows with a score under 0.29"),
        (SCORE < 0.5, set(), "of flagged rows, so recall and precision"),
        (np.where(SCORE > 0.9, 0, 0.5), set(), "flagged rows with a score from 0.9"),
    ],
)
def test_what_no_label_shows_is_null_with_the_reason(chance, known, where):
    rows = shown(chance * 1.0)
    found = evaluate(rows, top=100)
    assert found.label_basis == "incomplete"
    assert {name for name in ("recall", "precision", "accuracy", "roc_auc", "ece") if found[name] is not None} == known
    assert found.flag_rate == pytest.approx((SCORE >= 0.5).mean())
    assert found.top[0].recall is None
    assert (found.averages, found.micro_f1, found.left_out_of_averages) == ({}, None, {})
    assert None in found.confusion_matrix[0]
    assert where in " ".join(found.notes)
    assert audit(rows).failed == ["labelling"]
    for tool, options in ((threshold, {}), (compare, {"against_threshold": 0.4})):
        with pytest.raises(InputError, match="recallwatch sample"):
            tool(rows, **options)


def test_a_gap_on_earlier_days_is_named_too():
    day = np.arange(len(ROWS)) * 20 // len(ROWS)
    rows = shown(np.where(SCORE >= 0.5, 1, 0.2 * (day >= 10)), day=pl.Series(day).cast(pl.Date))
    found = evaluate(rows, time="day")
    assert (found.recall, "last so on 1970-01-" in " ".join(found.notes)) == (None, True)
    assert audit(rows, time="day").failed == ["labelling"]
    for tool, options in ((threshold, {}), (compare, {"against_threshold": 0.4})):
        with pytest.raises(InputError, match="unflagged rows"):
            tool(rows, time="day", **options)


def test_the_tools_advise_on_all_rows():
    everything = ROWS.select("score", label="truth")
    chosen = threshold(QUEUE, min_recall=0.9).threshold
    assert chosen == pytest.approx(threshold(everything, min_recall=0.9).threshold, abs=0.04)
    gain = [compare(rows, against_threshold=0.2).differences.recall for rows in (QUEUE, everything)]
    assert gain[0].lower - 0.01 < gain[1].difference < gain[0].upper + 0.01
    [top] = evaluate(QUEUE, top="5%").top
    assert (top.n, top.recall) == (10_000, pytest.approx(evaluate(everything, top="5%").top[0].recall, abs=0.04))
    assert "100% of flagged rows and 1% of the rest" in audit(QUEUE).checks.labelling.evidence


def test_the_rows_handed_off_and_the_coverage_are_of_all_rows():
    for point in threshold(QUEUE, min_accuracy=0.97).trade_off:
        assert point.coverage == pytest.approx(1 - point.n_handed_off / len(QUEUE))


def test_a_challenger_is_not_worse_because_no_label_fell_among_its_catches():
    """It drops a few flags, which all have labels, and catches twice as many misses, of which none has."""
    has_label, flagged = QUEUE["label"].is_not_null().to_numpy(), SCORE >= 0.5
    challenger = flagged.copy()
    challenger[np.flatnonzero(flagged & TRUTH)[:60]] = False
    challenger[np.flatnonzero(~has_label & TRUTH)[:120]] = True
    found = compare(QUEUE.with_columns(challenger=challenger), against_decision="challenger")
    assert (found.winner, found.n_a) == (None, has_label.sum())
    assert found.differences.recall.upper > 60 / TRUTH.sum()


def test_a_shadow_is_weighed_by_what_the_live_version_made_of_the_row():
    other = np.clip(SCORE + np.random.default_rng(3).normal(0, 0.2, len(SCORE)), 0, 1)
    live = QUEUE.with_row_index("id").with_columns(version=pl.lit("a"))
    rows = pl.concat([live, live.with_columns(score=other, version=pl.lit("b"))])
    recall = compare(rows, id="id", version="version").differences.recall
    assert (recall.a, recall.b) == pytest.approx((TRUE["recall"], (other[TRUTH] >= 0.5).mean()), abs=0.04)


def test_several_classes_are_weighed_by_the_decision_and_its_score():
    rng, names = np.random.default_rng(4), ["a", "b", "c"]
    scores = rng.dirichlet([0.6, 0.3, 0.1], 100_000)
    truth, decided = (scores.cumsum(1) < rng.random((len(scores), 1))).sum(1), scores.argmax(1)
    chance = np.where(decided == 2, 1, np.where(scores.max(1) < 0.7, 0.5, 0.02))
    label = pl.Series(names).gather(truth).scatter(np.flatnonzero(rng.random(len(scores)) > chance), None)
    rows = pl.DataFrame(scores, names).with_columns(label=label)
    found = evaluate(rows, scores={name: name for name in names})
    assert found.accuracy == pytest.approx((truth == decided).mean(), abs=0.015)
    for row, recall in zip(found.per_class, sk.recall_score(truth, decided, average=None), strict=True):
        assert row.recall_lower - 0.01 < recall < row.recall_upper + 0.01
    unseen = evaluate(
        rows.with_columns(label=label.scatter(np.flatnonzero(decided == 2), None)),
        scores=dict(zip(names, names, strict=True)),
    )
    assert (unseen.recall, unseen.accuracy, unseen.per_class[0].precision is None) == (None, None, False)
