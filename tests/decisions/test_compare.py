import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from benchmarks.compare_coverage import SCENARIOS, coverage, draw
from recallwatch import InputError, compare


@pytest.fixture(scope="module")
def rows():
    return draw(SCENARIOS["paired"], np.random.default_rng(0)).with_row_index("id")


def width(row):
    return row.upper - row.lower


def test_intervals_cover_the_truth():
    """A short run, over all metrics together. benchmarks/compare_coverage.py has the long one."""
    found = coverage(SCENARIOS["paired"], trials=40, truth_rows=400_000)
    assert 0.91 <= np.mean(list(found.values())) <= 0.99


def test_a_few_heavy_labels_widen_the_intervals_of_ranking_metrics(monkeypatch):
    """Their coverage is measured by benchmarks/compare_coverage.py. Four positives here carry the variance."""
    rows = draw(SCENARIOS["paired"], np.random.default_rng(0))
    is_heavy = pl.col("label") & (pl.col("label").cum_sum() <= 4)
    options = {"score": "a", "against_score": "b", "label_weight": "stands_for"}
    rows = rows.with_columns(stands_for=pl.when(is_heavy).then(1000).otherwise(1))
    found = compare(rows, **options).differences
    monkeypatch.setattr("recallwatch.analysis.differences._degrees_of_heavy_labels", lambda _: np.inf)
    plain = compare(rows, **options).differences
    assert width(found.roc_auc) / width(plain.roc_auc) == approx(2.776 / 2.010, rel=1e-2)  # t at 4 and 49 degrees
    assert width(found.recall) == approx(width(plain.recall))


def test_figures_are_scikit_learns_and_intervals_the_textbooks(rows):
    found = compare(rows, score="a", against_score="b", metric="roc_auc")
    y, a, b = (rows[name].to_numpy() for name in ("label", "a", "b"))
    auc = found.differences.roc_auc
    assert (auc.a, auc.b) == approx((sk.roc_auc_score(y, a), sk.roc_auc_score(y, b)), abs=1e-9)
    assert (found.paired, found.winner) == (True, "b")
    assert found.verdict.startswith("b is better than a: ROC AUC")
    for metric, change in [("recall", (b[y] >= 0.5) * 1 - (a[y] >= 0.5)), ("brier", (b - y) ** 2 - (a - y) ** 2)]:
        assert found.differences[metric].difference == approx(change.mean())
        assert width(found.differences[metric]) == approx(2 * 1.96 * change.std() / np.sqrt(len(change)), rel=0.25)


def test_versions_are_paired_on_the_ids_that_they_share(rows):
    long = pl.concat(
        [
            rows.with_columns(version=pl.lit("a"), score="a"),
            rows[:1500].reverse().with_columns(version=pl.lit("b"), score="b"),
        ]
    )
    paired, unpaired = compare(long, version="version", id="id"), compare(long, version="version")
    assert (paired.paired, paired.n_a, unpaired.paired, unpaired.n_a) == (True, 1500, False, 2000)
    assert "500 of a" in paired.notes[0]
    assert paired.differences.brier.a == approx(sk.brier_score_loss(rows["label"][:1500], rows["a"][:1500]))
    assert width(paired.differences.brier) < width(unpaired.differences.brier)


def test_a_reviewer_is_compared_in_their_own_words(tmp_path, cli, rows):
    review = pl.when("label").then(pl.lit("block")).otherwise(pl.lit("allow"))
    rows.head(500).with_columns(review=review).write_csv(tmp_path / "rows.csv")
    arguments = ["compare", tmp_path / "rows.csv", "--score", "a", "--against-decision", "review"]
    assert "--against-flag" in cli(*arguments).stderr
    assert "Give that too" in cli(*arguments[:4], "--against-flag", "block").stderr
    found = cli(*arguments, "--against-flag", "block", "--json").json
    assert (found["n_a"], found["winner"], found["differences"]["recall"]["b"]) == (500, "review", 1)
    assert "roc_auc" not in found["differences"]
    assert "review is better than a" in cli(*arguments, "--against-flag", "block").stdout


def test_a_few_disagreements_prove_nothing():
    a = np.arange(200) < 15
    found = compare({"label": np.arange(200) < 20, "prediction": a, "b": np.arange(200) < 18}, against_decision="b")
    assert found.winner is None
    assert found.verdict.startswith("No clear difference")


def test_a_model_against_itself_and_against_another_threshold(rows):
    same = compare(rows, score="a", against_threshold=0.5)
    assert (same.winner, same.differences.recall.difference) == (None, 0)
    assert width(same.differences.recall) > 0
    assert compare(rows, score="a", against_threshold=0.2, metric="recall").winner == "score >= 0.2"


def test_a_class_that_only_the_rival_names_is_its_mistake():
    true = list("abc") * 20
    found = compare({"label": true, "prediction": true, "b": list("abz") * 20}, against_decision="b", metric="accuracy")
    assert (found.n_b, found.differences.accuracy.b, found.winner) == (60, approx(2 / 3), "the model")


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({}, "nothing to compare with"),
        ({"version": "version", "versions": ("a", "c")}, "no version 'c'"),
        ({"against_score": "weight", "against_score_type": "rank"}, "against_threshold="),
        ({"against_score": "id"}, "against_score_type="),
        ({"against_score": "b", "metric": "recal"}, "Did you mean 'recall'"),
        ({"against_scores": {0: "a", 1: "b"}}, "against_score="),
    ],
)
def test_bad_input_names_the_cure(rows, options, cure):
    with pytest.raises(InputError, match=cure):
        compare(rows, **options)


@pytest.mark.parametrize("precision", [pl.Float64, pl.Float32])
def test_where_low_scores_are_positive_so_are_the_rivals(rows, precision):
    rows = rows.with_columns(pl.col("a", "b").round(2))
    rows = rows.with_columns(low_a=(1 - pl.col("a")).round(2), low_b=(1 - pl.col("b")).round(2), minus_b=-pl.col("b"))
    rows = rows.cast({pl.Float64: precision})
    plain = compare(rows, score="a", threshold=0.3, against_score="b").differences
    for rival, name in (
        ({"against_score": "low_b"}, "low_b"),
        ({"against_score": "minus_b", "against_score_type": "rank", "against_threshold": -0.3}, "minus_b <= -0.3"),
    ):
        found = compare(rows, score="low_a", low_is_positive=True, threshold=0.7, **rival)
        assert found.b == name
        for metric in ("recall", "precision", "roc_auc"):
            assert found.differences[metric].b == approx(plain[metric].b)
