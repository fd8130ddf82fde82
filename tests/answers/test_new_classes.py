"""A true class that the model cannot answer is an error of the model's, and no fault of the data."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from pytest import approx
from sklearn import metrics

import recallwatch
from tests.core.oracle import assert_agrees
from tests.support import Project, day

SCORES = {"billing": "p_billing", "login": "p_login", "sales": "p_sales"}
SETTINGS = 'segments = ["region"]\npredictions.scores = { billing = "p_billing", login = "p_login", sales = "p_sales" }'


def tickets(days=12, per_day=60, new_from=9):
    """On and after day `new_from`, most tickets are about a new subject. Labels come a day late."""
    rng, n = np.random.default_rng(0), days * per_day
    scores, days = rng.dirichlet([0.4] * 3, n), np.arange(n) // per_day
    label = np.array([rng.choice(list(SCORES), p=row) for row in scores], object)
    is_new = (days >= new_from) & (rng.random(n) < 0.6)
    label[is_new] = np.where(days[is_new] == new_from, "Refund", "refund ")
    label[[3, 4]] = "pending", "-1"
    label[-1] = "biling"
    made = [datetime(2025, 1, 1, 9) + timedelta(int(number)) for number in days]
    columns = {"prediction_id": range(n), "predicted_at": made, "region": rng.choice(["north", "south"], n)}
    rows = pl.DataFrame(columns | dict(zip(SCORES.values(), scores.T, strict=True)) | {"label": label.tolist()})
    return rows.with_columns(labeled_at=pl.col("predicted_at") + timedelta(1))


def test_evaluate_counts_an_undeclared_label_as_a_class_with_no_recall():
    rows = tickets()
    found = recallwatch.evaluate(rows, scores=SCORES, time="predicted_at", label_time="labeled_at", top=5)
    assert (found.new_classes, found.n_bad_labels) == (["Refund", "biling"], 2)
    rows = rows.filter(~pl.col("label").is_in(["pending", "-1"]))
    label, scores = rows["label"].replace("refund ", "Refund").to_numpy(), rows[list(SCORES.values())].to_numpy()
    decided, is_known = np.array(list(SCORES))[scores.argmax(1)], np.isin(label, list(SCORES))
    expected = {
        "accuracy": metrics.accuracy_score(label, decided),
        "recall": metrics.recall_score(label, decided, average="macro"),
        "f1": metrics.f1_score(label, decided, average="macro"),
        "mcc": metrics.matthews_corrcoef(label, decided),
        "log_loss": metrics.log_loss(label[is_known], scores[is_known]),
        "brier": metrics.brier_score_loss(label, np.pad(scores, [(0, 0), (2, 0)])),
    }
    assert_agrees(found, expected, len(rows))
    [refund] = [row for row in found.per_class if row["class"] == "Refund"]
    assert (refund.recall, refund.precision, refund.roc_auc) == (0, None, None)
    assert (refund.prevalence, refund.tn) == (approx(np.mean(label == "Refund")), np.sum(label != "Refund"))


def test_ignore_takes_the_place_of_the_placeholders():
    rows = {"label": ["a", "b", "c", "spam", "pending"], "prediction": ["a", "b", "a", "a", "a"]}
    for declared in ({}, {"classes": ["a", "b"]}):
        assert recallwatch.evaluate(rows, **declared).classes == ["a", "b", "c", "spam"]
        assert recallwatch.evaluate(rows, ignore="Spam", **declared).classes == ["a", "b", "c", "pending"]


def test_the_other_tools_and_the_class_limit_bear_a_new_class():
    rows = tickets().with_columns(rule=pl.col("label"))
    assert [choice["class"] for choice in recallwatch.threshold(rows, scores=SCORES).per_class] == list(SCORES)
    assert recallwatch.compare(rows, scores=SCORES, against_decision="rule").differences.accuracy.b == 1
    assert (
        "Refund"
        in recallwatch.audit(rows, scores=SCORES, time="predicted_at", label_time="labeled_at").checks.coverage.evidence
    )
    most = [f"c{number}" for number in range(1000)]
    found = recallwatch.evaluate({"label": [*most, "new"], "prediction": [*most, "c0"]}, classes=most)
    assert found.recall == approx(1000 / 1001)


def test_one_typo_pages_no_target(tmp_path):
    rows = tickets(days=9, per_day=300).with_columns(prediction=pl.col("label").replace("biling", "billing"))
    targets = ", ".join(f'{{ metric = "{name}", min = 0.9 }}' for name in ("recall", "f1", "balanced_accuracy"))
    settings = f'classes = ["billing", "login", "sales"]\nlabels.table = "predictions"\ntargets = [{targets}]'
    project = Project(tmp_path, settings, predictions=rows.drop("labeled_at"))
    project.backfill(day(8))
    assert project.query("SELECT signal, class FROM alerts").rows() == [("new_class", "biling")]


def test_its_first_appearance_restates_nothing_and_daily_runs_equal_a_backfill(tmp_path):
    rows = tickets()
    labels = rows.select("prediction_id", "label", "labeled_at")
    # A new class that is corrected away still stood for a day.
    mistake = labels[[490]].with_columns(label=pl.lit("logni"), labeled_at=pl.col("labeled_at") - timedelta(1))
    project = Project(
        tmp_path, SETTINGS, predictions=rows.drop("label", "labeled_at"), labels=pl.concat([labels, mistake])
    )
    project.run(day(8))
    project.run(day(10))
    project.run(day(12))
    project.assert_equals_fresh_backfill(day(12))
    assert project.query("FROM runs ORDER BY started_at")["days_folded"].to_list() == [9, 3, 2]
    assert project.query("FROM data_quality")["passed"].all()
    for store in (project.store, tmp_path / "fresh.duckdb"):
        notices = project.query(
            "FROM alerts WHERE signal = 'new_class' AND resolved_on IS NULL ORDER BY opened_on", store
        )
        assert notices.select("class", "severity", "started_on", "opened_on").rows() == [
            ("Refund", "notice", day(9), day(10)),
            ("biling", "notice", day(11), day(12)),
        ]
    assert "Did you mean 'billing'?" in notices["message"][1]

    week = rows.filter(pl.col("predicted_at").dt.date() >= day(5), region="north")
    stored = project.query("FROM metrics WHERE window_days = 7 AND segment_value = 'north' AND class = 'Refund'")
    stored = stored.filter(day=day(11)).row(0, named=True)
    n_new = week["label"].is_in(["Refund", "refund "]).sum()
    assert [stored[name] for name in ("n", "fn", "tn", "recall", "coverage")] == [
        len(week),
        n_new,
        len(week) - n_new,
        0,
        1,
    ]
    assert project.query("FROM metrics WHERE class = 'logni'").is_empty()
    assert project.tally("arrivals").filter(pl.col("class") == "logni").sort("age")["n"].unique(
        maintain_order=True
    ).to_list() == [1, -1]
    assert recallwatch.evaluate(recallwatch.window(project.config, last=day(11))).new_classes == ["Refund", "biling"]
