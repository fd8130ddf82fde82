import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from recallwatch import InputError, evaluate, evaluate_coco
from recallwatch.catalog import METRICS


def exactly(value):
    return approx(value, abs=1e-9, rel=0)


def metrics_of(result):
    return {name: result[name] for name in METRICS}


def calibration_error(hit, score, weight):
    bins = np.minimum(np.floor(10 * score), 9).astype(int)
    return np.abs(np.bincount(bins, weight * (hit - score))).sum() / weight.sum()


def assert_averages(found, y, decided, w):
    for average, row in found.averages.items():
        expected = sk.precision_recall_fscore_support(y, decided, average=average, sample_weight=w)
        assert (row.precision, row.recall, row.f1) == exactly(expected[:3])
        assert row.f_beta == exactly(sk.fbeta_score(y, decided, beta=found.beta, average=average, sample_weight=w))
    by_class = [[row[name] for row in found.per_class] for name in ("precision", "recall", "f1", "support")]
    assert np.array(by_class) == approx(np.array(sk.precision_recall_fscore_support(y, decided, sample_weight=w)))
    assert np.array(found.confusion_matrix) == approx(sk.confusion_matrix(y, decided, sample_weight=w))
    assert found.accuracy == exactly(sk.accuracy_score(y, decided, sample_weight=w))
    assert found.balanced_accuracy == exactly(sk.balanced_accuracy_score(y, decided, sample_weight=w))
    assert found.mcc == exactly(sk.matthews_corrcoef(y, decided, sample_weight=w))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "decimals"), [(300, 2), (30_000, 4), (30_000, 17)])
def test_binary_against_scikit_learn(n, decimals, weighted):
    rng = np.random.default_rng(n)
    s = rng.beta(1, 3, n).round(decimals).clip(1e-4, 1 - 1e-4)
    y, w = rng.random(n) < s, rng.exponential(size=n) * (rng.random(n) > 0.05) if weighted else np.ones(n)
    frame, decided = pl.DataFrame({"y": y, "s": s, "w": w}), s >= 0.3
    options = {"threshold": 0.3, "beta": 3, "costs": {"fp": 1, "fn": 7}, "weight": "w" if weighted else None}
    found = evaluate(frame, label="y", score="s", **options)
    expected = {
        "precision": sk.precision_score(y, decided, sample_weight=w),
        "recall": sk.recall_score(y, decided, sample_weight=w),
        "specificity": sk.recall_score(y, decided, pos_label=0, sample_weight=w),
        "f1": sk.f1_score(y, decided, sample_weight=w),
        "f_beta": sk.fbeta_score(y, decided, beta=3, sample_weight=w),
        "cost": np.average((decided & ~y) + 7 * (y & ~decided), weights=w),
        "roc_auc": sk.roc_auc_score(y, s, sample_weight=w),
        "average_precision": sk.average_precision_score(y, s, sample_weight=w),
        "log_loss": sk.log_loss(y, s, sample_weight=w),
        "brier": sk.brier_score_loss(y, s, sample_weight=w),
        "ece": calibration_error(y, s, w),
        "mean_score": np.average(s, weights=w),
        "n": n,
    }
    assert {name: found[name] for name in expected} == exactly(expected)
    assert_averages(found, y, decided, w)


@pytest.mark.parametrize("weighted", [False, True])
def test_multiclass_against_scikit_learn(weighted):
    rng, n = np.random.default_rng(3), 9000
    p = rng.dirichlet([1, 2, 0.7], n)
    y, w = (rng.random((n, 1)) > p.cumsum(axis=1)).sum(axis=1), rng.exponential(size=n) if weighted else np.ones(n)
    frame = pd.DataFrame(p).assign(label=y, w=w)
    found = evaluate(frame, scores={c: c for c in range(3)}, weight="w" if weighted else None)
    hot = np.eye(3)[y]
    expected = {
        "roc_auc": sk.roc_auc_score(hot, p, sample_weight=w),
        "average_precision": sk.average_precision_score(hot, p, sample_weight=w),
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "brier": np.average(((hot - p) ** 2).sum(axis=1), weights=w),
        "ece": calibration_error(p.argmax(axis=1) == y, p.max(axis=1), w),
        "weighted_f1": sk.f1_score(y, p.argmax(axis=1), average="weighted", sample_weight=w),
    }
    assert {name: found[name] for name in expected} == exactly(expected)
    assert_averages(found, y, p.argmax(axis=1), w)


def test_every_kind_of_frame_and_file_gives_one_result(tmp_path, cli):
    frame = pl.DataFrame({"True Label": [1, 0, 1, 0], "score": [0.9, 0.6, 0.3, 0.1], "other": [[1], [], None, [2]]})
    expected = approx(metrics_of(evaluate(frame, label="true_label")))
    frame.write_parquet(tmp_path / "rows.parquet")
    for given in (frame.lazy(), frame.to_pandas(), frame.to_arrow(), tmp_path / "rows.parquet"):
        assert metrics_of(evaluate(given, label="true_label")) == expected
    (tmp_path / "rows.csv").write_text("True Label;score;é\n1;0,9;a\n0;0,6;a\n1;0,3;a\n0;0,1;a\n", encoding="utf-16")
    outcome = cli("evaluate", tmp_path / "rows.csv", "--label", "true_label", "--encoding", "utf-16", "--json")
    assert metrics_of(outcome.json) == expected


def test_the_report_draws_with_a_class_that_is_never_true_and_spares_its_input(tmp_path, cli):
    rows = tmp_path / "rows.csv"
    rows.write_text("label,a,b,c\nx,0.7,0.2,0.1\ny,0.2,0.7,0.1\ny,0.1,0.3,0.6\n")
    arguments = ["evaluate", rows, "--scores", "x=a", "y=b", "<z>=c", "--report"]
    assert cli(*arguments, tmp_path / "curves.html").status == 0
    page = (tmp_path / "curves.html").read_text()
    assert ("rows.csv" in page, "<z>" in page) == (True, False)
    assert cli(*arguments, rows).status == 2
    assert rows.read_text().startswith("label")


def test_coco_files(shared_data, cli):
    folder = shared_data / "coco_val2014_100"
    files = [folder / "ground_truth.json", folder / "detections.json"]
    assert cli("evaluate", "--coco", *files, "--json").json == evaluate_coco(*files)
    assert cli("evaluate", "--coco", *files, "--top", "5").status == 2


@pytest.mark.parametrize(
    ("true", "decided", "classes", "accuracy"),
    [
        (["cat", "dog", "cat"], ["cat", "bird", "cat"], ["bird", "cat", "dog"], 2 / 3),
        (["fraud", "legit"], ["fraud", "fraud"], ["fraud", "legit"], 0.5),
        ([10.0, 2.0, None], [10, 2, 2], ["2", "10"], 1),
        (["Cat", "Dog"], ["cat", "dog"], ["Cat", "Dog"], 1),
        (["a", "A", "A"], ["a", "a", "A"], ["A", "a"], 2 / 3),
        ([-1, 0, 1], [-1, 0, 0], ["0", "1", "-1"], 2 / 3),
        (["cat", "cat"], ["cat", "cat"], ["cat"], 1),
    ],
)
def test_decisions_alone_have_every_value_as_a_class(true, decided, classes, accuracy):
    found = evaluate({"label": true, "prediction": decided})
    assert (found.classes, found.positive, found.accuracy) == (classes, None, approx(accuracy))


def test_a_decision_in_other_words_than_the_labels():
    frame = {"label": ["fraud", "fraud", "legit"], "prediction": ["block", "allow", "allow"]}
    with pytest.raises(InputError, match="flag="):
        evaluate(frame, positive="fraud")
    assert evaluate(frame, positive="fraud", flag="block").confusion_matrix == [[1, 0], [1, 1]]


def test_the_top_of_the_ranking_never_splits_a_tie():
    frame = {"label": [1, 0, 1, 1, 0, 0, 0, 0, 1, 0], "score": [0.9, 0.8, 0.7, 0.7, 0.7, 0.3, 0.2, 0.2, 0.1, 0.1]}
    found = evaluate(frame, top=[2, "30%", 99]).top
    assert [(p.k, p.n, p.precision, p.recall, p.lift) for p in found] == [
        approx((2, 2, 0.5, 0.25, 1.25)),
        approx((3, 5, 0.6, 0.75, 1.5)),
        approx((10, 10, 0.4, 1, 1)),
    ]


def test_a_decision_with_its_confidence_as_published(shared_data, cli):
    path = shared_data / "csv_as_saved" / "snacks.csv"
    columns = ["--label", "true_label", "--decision", "pred_label"]
    found, rows = cli("evaluate", path, *columns, "--confidence", "confidence", "--json").json, pd.read_csv(path)
    assert found["f1"] == exactly(sk.f1_score(rows.true_label, rows.pred_label, average="macro"))
    assert found["ece"] == exactly(calibration_error(rows.true_label == rows.pred_label, rows.confidence, np.ones(952)))
    refused = cli("evaluate", path, *columns, "--score", "confidence")
    assert (refused.status, "--confidence" in refused.stderr) == (2, True)


def test_one_outcome_column_for_each_class_as_published(shared_data, cli):
    path, names = shared_data / "csv_as_saved" / "world_cup_matches_women.csv", ["1", "tie", "2"]
    scores, outcomes = ([f"{name}=prob{name}{suffix}" for name in names] for suffix in ("", "_outcome"))
    found, rows = cli("evaluate", path, "--scores", *scores, "--outcomes", *outcomes, "--json").json, pd.read_csv(path)
    p, hot = (rows[[f"prob{name}{suffix}" for name in names]].to_numpy() for suffix in ("", "_outcome"))
    assert found["brier"] == exactly(((p - hot) ** 2).sum(axis=1).mean())


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("--label lable --score s", "Did you mean 'label'"),
        ("--label label", "--score, --scores or --decision"),
        ("--label word --score s", "Set --positive"),
        ("--label word --score s --positive frod", "Did you mean 'fraud'"),
        ("--score word", "numbers"),
        ("--score s --threshold 50", "outside 0 to 1"),
        ("--score s --threshold nan", "finite"),
        ("--decision label --threshold 0.2", "needs scores"),
        ("--decision label --top 3", "needs scores"),
        ("--score s --top 0.5", "percentage"),
        ("--score s --beta 0", "greater than 0"),
        ("--score s --cost-fp 1", "Give both"),
        ("--score s --scores a=s --scores b=s", "Keep one"),
        ("--scores s", "a column for each class"),
        ("--scores a=s --scores b=s", "none is one of the classes"),
        ("--score s --days 3", "monitor's window"),
        ("--score s --encoding klingon", "unknown encoding"),
    ],
)
def test_bad_input_names_the_cure(tmp_path, cli, arguments, cure):
    (tmp_path / "rows.csv").write_text("label,word,s\n1,fraud,0.9\n0,legit,0.2\n")
    outcome = cli("evaluate", tmp_path / "rows.csv", *arguments.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cure in outcome.stderr


@pytest.mark.parametrize(
    ("data", "options", "cure"),
    [
        ([1, 2], {}, "polars, pandas or Arrow"),
        ({"label": [1], "score": [0.1]}, {"treshold": 0.2}, "Did you mean 'threshold'"),
        ({"label": [], "score": []}, {}, "no rows"),
        ({"label": [1], "score": [None]}, {}, "usable"),
        ({"label": [[1, 0]], "score": [0.1]}, {}, "single values"),
        ({"label": np.arange(5000), "prediction": np.arange(5000)}, {}, "1,000 classes"),
    ],
)
def test_bad_input_from_python(data, options, cure):
    with pytest.raises(InputError, match=cure):
        evaluate(data, **options)


def test_importing_the_package_loads_no_library():
    code = "import sys, recallwatch; assert not {'polars', 'numpy', 'pydantic', 'duckdb'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
