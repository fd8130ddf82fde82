"""Small inputs that break other tools, and the figures that define each metric."""

import math
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics as sk

from recallwatch import InputError, evaluate
from tests.decisions.rows import counted


def scored(y, s, **options):
    return evaluate({"label": y, "score": s}, **options)


def test_80_true_among_100_flagged_is_precision_08():
    assert evaluate(counted(80, 20, 7, 300)).precision == approx(0.8)


def test_160_of_200_found_is_recall_08():
    assert evaluate(counted(160, 11, 40, 300)).recall == approx(0.8)


def test_precision_1_with_recall_04_is_f1_0571():
    found = evaluate(counted(40, 0, 60, 300))
    assert (found.precision, found.recall, found.f1) == approx((1, 0.4, 0.571), abs=5e-4)


def test_always_negative_at_5_percent_has_accuracy_095_beside_the_same_baseline():
    found = evaluate(counted(0, 0, 50, 950))
    assert (found.accuracy, found.majority_accuracy, found.recall, found.precision) == (0.95, 0.95, 0, None)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_micro_f1_equals_accuracy(n_classes):
    true, decided = np.random.default_rng(0).integers(n_classes, size=(2, 200))
    found = evaluate({"label": true, "prediction": decided})
    assert found.micro_f1 == found.averages.micro.f1 == approx(found.accuracy) == np.mean(true == decided)


def test_a_reversed_model_has_auc_below_a_half():
    assert scored([1, 1, 0, 1, 0], [0.1, 0.2, 0.4, 0.5, 0.9]).roc_auc == approx(1 / 6)


def test_the_logged_decision_counts():
    found = evaluate({"label": [1, 1, 0, 0], "score": [0.3, 0.2, 0.15, 0.05], "prediction": [1, 1, 1, 0]})
    assert (found.recall, found.precision, found.roc_auc) == approx((1, 2 / 3, 1))


def test_nothing_flagged():
    found = scored([1, 1, 0], [0.1, 0.2, 0.3])
    assert (found.recall, found.precision, found.f1, found.mcc) == (0, None, 0, None)


def test_no_positives():
    found = scored([0, 0, 0], [0.9, 0.2, 0.3])
    assert (found.recall, found.roc_auc, found.average_precision, found.precision) == (None, None, None, 0)


THREE = {"a": [0.7, 0.2, 0.5, 0.1], "b": [0.2, 0.7, 0.4, 0.3], "c": [0.1, 0.1, 0.1, 0.6]}


def test_a_class_that_is_never_true():
    found = evaluate(THREE | {"label": list("abbb")}, scores={name: name for name in "abc"})
    assert (found.per_class[2].recall, found.per_class[2].roc_auc) == (None, None)
    assert (found.recall, found.accuracy) == approx(((1 + 1 / 3) / 2, 0.5))


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_a_class_that_is_never_predicted_keeps_its_row(names):
    found = evaluate({"label": names * 10, "prediction": [names[0], names[1], names[1]] * 10})
    assert [(row["class"], row.recall) for row in found.per_class] == list(zip(map(str, names), [1, 1, 0], strict=True))


def test_the_order_of_score_columns_does_not_matter():
    frame = THREE | {"label": list("abbc")}
    one, other = (evaluate(frame, scores={name: name for name in order}) for order in ("abc", "cab"))
    for metric in ("accuracy", "f1", "roc_auc", "log_loss", "brier", "ece", "mcc"):
        assert one[metric] == approx(other[metric])
    perfect = {"label": ["z", "a"], "z": [1.0, 0.0], "a": [0.0, 1.0]}
    assert evaluate(perfect, scores={"z": "z", "a": "a"}).log_loss == approx(0)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (pd.Series([1.0, 0.0, np.nan, 1.0]), {}),
        (pd.Series([True, False, None, True], dtype="boolean"), {}),
        (pd.Series([True, False, None, True], dtype=object), {}),
        (pd.Series([1, "0", None, 1.0], dtype=object), {}),
        (pd.Series(["fraud", "legit", None, "fraud"], dtype="category"), {"positive": "fraud"}),
        (pl.Series([1.0, 0.0, math.nan, 1.0]), {"positive": np.int64(1)}),
        (pl.Series([1.0, -0.0, None, 1.0], dtype=pl.Float32), {}),
        (pl.Series(["Yes", "no", None, "YES "]), {}),
        (pl.Series(["fraud", "legit", None, "fraud"], dtype=pl.Enum(["legit", "fraud"])), {"positive": "fraud"}),
        (pl.Series([1, 0, None, 1], dtype=pl.Decimal(3, 1)), {}),
        (pa.array([True, False, None, True]), {}),
    ],
)
def test_spellings_of_two_classes(labels, options):
    make = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}[type(labels).__module__.split(".")[0]]
    found = evaluate(make({"label": labels, "score": [0.9, 0.6, 0.9, 0.2]}), **options)
    assert (found.n, found.n_labeled, found.n_bad_labels, found.confusion_matrix) == (4, 3, 0, [[0, 1], [1, 1]])


@pytest.mark.parametrize("output", ["score", "prediction"])
def test_stray_labels_are_counted_and_left_out(output):
    rng = np.random.default_rng(1)
    y, decided = rng.integers(2, size=(2, 400))
    y[:20] = -1
    found = evaluate({"label": y, output: decided})
    assert (found.n, found.n_labeled, found.n_bad_labels) == (400, 380, 20)
    assert found.precision == approx(sk.precision_score(y[20:], decided[20:]))
    assert "Bad labels" in found.notes[0]


def test_nulls_in_other_columns_drop_no_row():
    assert evaluate({"label": [1, 0], "score": [0.9, 0.1], "comment": [None, None]}).n_labeled == 2


def test_a_boolean_segment_with_nulls_has_three_slices():
    frame = {"label": [1, 1, 1, 1], "score": [0.9, 0.1, 0.9, 0.1], "vip": [True, False, None, None]}
    slices = evaluate(frame, segments="vip").slices
    assert [(s.segment_value, s.n, s.recall) for s in slices] == [("false", 1, 0), ("true", 1, 1), (None, 2, 0.5)]


def test_a_float32_score_of_one_has_a_finite_log_loss():
    assert scored([0], np.float32([1])).log_loss == approx(34.54, abs=0.005)


def test_a_float32_score_at_the_threshold_is_flagged():
    assert scored([1], np.float32([0.7]), threshold=0.7).tp == 1


def test_scores_of_one_and_zero_are_in_the_outer_bins():
    assert scored([1, 0], [0.92, 1.0]).ece == approx(0.46)
    assert scored([1, 0], [0.0, 0.08]).ece == approx(0.46)


def test_5000_equal_scores():
    found = scored(np.arange(5000) == 17, np.full(5000, 0.3))
    assert (found.average_precision, found.roc_auc) == approx((0.0002, 0.5))


@pytest.mark.parametrize(
    "squeeze", [lambda s: 0.499 + 0.002 * s, lambda s: np.where(s < 0.5, s * 1e-6, 1 - (1 - s) * 1e-6)]
)
def test_squeezed_scores_are_exact(squeeze):
    rng = np.random.default_rng(2)
    s = rng.random(20_000)
    y, s = rng.random(len(s)) < s, squeeze(s)
    found = scored(y, s)
    assert found.roc_auc == approx(sk.roc_auc_score(y, s), abs=1e-9)
    assert found.average_precision == approx(sk.average_precision_score(y, s), abs=1e-9)


def test_logits_given_as_probabilities_are_refused_and_never_guessed():
    y, s = [1, 0, 1, 0], [2.5, -1.0, -0.3, 0.4]
    with pytest.raises(InputError, match="score_type"):
        scored(y, s)
    found = scored(y, s, score_type="logit")
    assert (found.recall, found.log_loss) == approx((0.5, sk.log_loss(y, 1 / (1 + np.exp(-np.array(s))))))
    assert scored(y, s, score_type="rank").log_loss is None


def test_bad_scores_are_counted_and_keep_a_logged_decision():
    frame = {"label": [1, 1, 1, 0, 0], "score": [0.9, None, 1.5, math.nan, 0.1], "prediction": [1, 1, 0, 0, None]}
    found = evaluate(frame)
    assert (found.n, found.n_bad_scores, found.confusion_matrix) == (5, 3, [[2, 0], [1, 2]])
    assert found.brier == approx(0.01)
    assert evaluate(frame, score="score").confusion_matrix == [[1, 0], [0, 1]]


def test_a_repeated_prediction_counts_once_with_its_corrected_label():
    days = [datetime(2026, 1, day) for day in (2, 2, 5, 2)]
    frame = {"id": [7, 7, 7, 8], "at": days[:1] * 4, "known": days, "label": [0, 0, 1, 0], "score": [0.9] * 3 + [0.1]}
    found = evaluate(frame, id="id", time="at", label_time="known")
    assert (found.n, found.n_duplicates, found.confusion_matrix) == (2, 2, [[1, 0], [0, 1]])


def test_days_follow_the_zone_that_is_given():
    at = [datetime(2026, 3, 29, hour, tzinfo=UTC) for hour in (10, 16)]
    frame = {"id": [7, 7], "at": at, "label": [1, 1], "score": [0.9, 0.9]}
    assert [evaluate(frame, id="id", time="at", timezone=zone).n for zone in ("UTC", "Asia/Tokyo")] == [1, 2]


def test_a_null_time_is_counted_and_reported():
    found = evaluate({"at": [datetime(2026, 1, 1), None], "label": [1, 1], "score": [0.9, 0.1]}, time="at")
    assert (found.n, found.n_undated, found.notes[0]) == (1, 1, "Rows with no time, left out: 1.")
