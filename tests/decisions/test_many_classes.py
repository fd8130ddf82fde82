"""`evaluate` and `compare` are right at the most classes that a model may have."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from recallwatch import compare, evaluate
from recallwatch.tallies.classes import MAX_CLASSES

NAMES = np.array([f"c{code:03}" for code in range(MAX_CLASSES)])
N = 2 * MAX_CLASSES


def scores_for(true, strength, rng):
    odds = np.exp(rng.normal(size=(N, MAX_CLASSES)) + strength * np.eye(MAX_CLASSES)[true])
    return odds / odds.sum(1, keepdims=True)


@pytest.fixture(scope="module")
def models():
    rng = np.random.default_rng(0)
    true = rng.permutation(np.arange(N) % MAX_CLASSES)
    a, b = scores_for(true, 3, rng), scores_for(true, 4, rng)
    columns = {
        f"{side}_{name}": scores[:, code] for side, scores in (("a", a), ("b", b)) for code, name in enumerate(NAMES)
    }
    decisions = {"label": NAMES[true], "a": NAMES[a.argmax(1)], "b": NAMES[b.argmax(1)]}
    return true, a, b, pl.DataFrame(decisions | columns)


def columns_of(side):
    return {name: f"{side}_{name}" for name in NAMES.tolist()}


def of_decisions(true, scores):
    decided = scores.argmax(1)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(true, decided, average="macro", zero_division=np.nan)
    return {
        **{"precision": precision, "recall": recall, "f1": f1},
        **{"accuracy": sk.accuracy_score(true, decided), "mcc": sk.matthews_corrcoef(true, decided)},
    }


def test_evaluate_of_decisions(models):
    true, a, _, rows = models
    found, expected = evaluate(rows.select("label", "a"), decision="a"), of_decisions(true, a)
    assert {name: found[name] for name in expected} == approx(expected)
    assert found.classes == NAMES.tolist()
    assert found.confusion_matrix == sk.confusion_matrix(true, a.argmax(1)).tolist()
    assert [row.recall for row in found.per_class] == approx(sk.recall_score(true, a.argmax(1), average=None))


def test_evaluate_of_scores(models):
    true, a, _, rows = models
    found = evaluate(rows, scores=columns_of("a"))
    expected = of_decisions(true, a) | {"log_loss": sk.log_loss(true, a)}
    assert {name: found[name] for name in expected} == approx(expected)
    for code in (0, 127, 128, 255, 256, 670, MAX_CLASSES - 1):
        own, given = found.per_class[code], (true == code, a[:, code])
        assert (own.roc_auc, own.average_precision) == approx(
            (sk.roc_auc_score(*given), sk.average_precision_score(*given))
        )


@pytest.mark.parametrize("with_scores", [False, True])
def test_compare(models, with_scores):
    true, a, b, rows = models
    if with_scores:
        found = compare(rows, scores=columns_of("a"), against_scores=columns_of("b"), metric="accuracy")
        assert (found.differences.log_loss.a, found.differences.log_loss.b) == approx(
            (sk.log_loss(true, a), sk.log_loss(true, b))
        )
        assert found.differences.roc_auc.better == found.differences.average_precision.better == "b"
    else:
        found = compare(rows.select("label", "a", "b"), decision="a", against_decision="b", metric="accuracy")
    for side, scores in (("a", a), ("b", b)):
        expected = of_decisions(true, scores)
        assert {name: found.differences[name][side] for name in expected} == approx(expected)
    accuracy, change = found.differences.accuracy, (b.argmax(1) == true) * 1 - (a.argmax(1) == true)
    assert accuracy.better == "b"
    assert accuracy.upper - accuracy.lower == approx(2 * 1.96 * change.std() / np.sqrt(N), rel=0.25)
