"""The decision tools on a monitor's window."""

import shutil
import tomllib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

import recallwatch
from recallwatch import InputError, audit, compare, evaluate, explain, rebalance, threshold
from recallwatch.catalog import METRICS
from tests.support import Project, day, scored_rows

SETTINGS = 'segments = ["region"]\nlive_version = "old"\ntargets = [{ metric = "recall", min = 0.6 }]\n'
ONSET, LAST = 60, 79


@pytest.fixture(scope="module")
def rows():
    """From ONSET on, the live version's scores in the south collapse. The shadow version's stay sound."""
    predictions, labels = scored_rows(LAST + 1, 400)
    broken = (pl.col("predicted_at").dt.date() >= day(ONSET)) & (pl.col("region") == "south")
    live = predictions.with_columns(sound="score", score=pl.col("score") / (1 + 9 * broken))
    return live.join(labels, on="prediction_id").with_columns(day=pl.col("predicted_at").dt.date())


@pytest.fixture(scope="module")
def project(tmp_path_factory, rows):
    live = rows.select("prediction_id", "predicted_at", "score", "region", "sound", model_version=pl.lit("old"))
    both = pl.concat([live, live.with_columns(score="sound", model_version=pl.lit("new"))])
    labels = rows.select("prediction_id", "label", "labeled_at")
    project = Project(tmp_path_factory.mktemp("monitor"), SETTINGS, predictions=both, labels=labels)
    project.backfill(day(LAST))
    return project


def known(rows, first, last):
    return rows.filter(pl.col("day").is_between(first, last), pl.col("labeled_at").dt.date() <= day(LAST))


def test_evaluate_gives_the_latest_final_window_of_the_metrics_table(project, cli):
    found = cli("evaluate", "--config", project.config, "--segment", "region", "--json").json
    stored = project.query("FROM metrics WHERE window_days = 28 AND is_final AND segment IS NULL ORDER BY day")[-1]
    assert found["last_day"] == str(stored["day"].item())
    names = [name for name in METRICS if stored[name].item() is not None]
    assert {name: found[name] for name in names} == approx(stored.select(names).row(0, named=True))
    assert [row["segment_value"] for row in found["slices"]] == ["north", "south", "west"]


def test_evaluate_reads_rows_as_the_store_knew_them_to_try_a_threshold(project, rows):
    found = evaluate(recallwatch.window(project.config, first=day(75), last=day(LAST)), threshold=0.2, top=10)
    expected = known(rows, day(75), day(LAST))
    assert (found.n, found.n_labeled, found.is_final, found.top[0].n) == (2000, len(expected), False, 10)
    assert found.recall == approx(sk.recall_score(expected["label"], expected["score"] >= 0.2))


def test_evaluate_is_exact_while_the_rows_exist_and_says_when_it_is_not(tmp_path):
    predictions, labels = scored_rows(2, 30_000, longest_delay=0)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.backfill(day(1))
    auc, days = (
        sk.roc_auc_score(labels["label"], predictions["score"]),
        recallwatch.window(project.config, days=2, last=day(1)),
    )
    found = evaluate(days)
    assert (found.exact, found.roc_auc) == (True, approx(auc, abs=1e-12))
    project.change("DELETE FROM predictions WHERE prediction_id < 100")
    found = evaluate(days)
    assert (found.exact, found.n, found.roc_auc) == (False, 60_000, approx(auc, abs=1e-4))
    assert "not exact" in found.notes[-1]


def test_explain_finds_the_slice_and_exports_the_missed_ids(project, rows, cli, tmp_path):
    [(alert,)] = project.query("SELECT min(alert_id) FROM alerts WHERE signal = 'recall' AND segment = 'region'").rows()
    found = explain(alert[:8], project.config, missed=tmp_path / "missed.csv")
    assert abs(found.first_day - day(ONSET)).days <= 2
    missed = known(rows, found.first_day, day(LAST)).filter(pl.col("score") < 0.5, label=1, region="south")
    assert sorted(pl.read_csv(tmp_path / "missed.csv")["prediction_id"]) == sorted(missed["prediction_id"])
    assert sum(row.missed for row in found.days if row.in_alert) == found.during.missed == len(missed)
    regions = [row for row in found.slices if row.segment == "region"]
    assert (regions[0].segment_value, regions[0].recall) == ("south", 0)
    assert regions[0].excess_missed > 10 * abs(regions[1].excess_missed)
    for (each,) in project.query("SELECT min(alert_id) FROM alerts GROUP BY signal").rows():
        assert "Day by day" in cli("explain", each, "--config", project.config).stdout
    assert cli("explain", "--config", project.config, "--json").json["alert"]["resolved_on"] is None


def test_explain_compares_a_young_day_with_the_reference_at_that_age(tmp_path):
    predictions, labels = scored_rows(40, 600)
    late = pl.duration(days=3 * ((labels["label"] == 1) & (predictions["score"] >= 0.5)).cast(pl.Int64))
    labels = labels.with_columns(labeled_at=predictions["predicted_at"]).with_columns(pl.col("labeled_at") + late)
    gap = predictions.filter(pl.col("predicted_at").dt.date() != day(36))
    project = Project(tmp_path, predictions=gap, labels=labels)
    project.backfill(day(39))
    [(alert,)] = project.query("SELECT alert_id FROM alerts WHERE signal = 'no_data'").rows()
    days = {row.day: row for row in explain(alert, project.config, last=day(39)).days}
    assert (days[day(36)].n, days[day(39)].recall) == (0, 0)
    assert days[day(39)].expected_missed == approx(days[day(39)].missed)
    assert days[day(33)].expected_missed < days[day(33)].positives / 2


def test_explain_counts_the_extra_misses_that_the_page_gave(tmp_path):
    """The reference was fitted earlier, and its labels are still arriving."""
    predictions, labels = scored_rows(26, 1500, longest_delay=12)
    predictions = predictions.with_columns(pl.col("score") / (1 + 0.3 * (pl.col("predicted_at") >= day(22))))
    project = Project(
        tmp_path, 'predictions.score_type = "rank"', predictions=predictions.drop("region"), labels=labels
    )
    project.backfill(day(24))
    found = explain(None, project.config)
    assert found.alert.opened_on == day(24)  # a later day would add misses that the page could not know
    excess = sum(row.missed - row.expected_missed for row in found.days if row.in_alert)
    assert found.during.excess_missed == approx(excess)
    assert f" {excess:,.0f} more missed positives" in found.alert.message


def test_threshold_meets_the_target_on_the_days_since_the_drift(project, rows, cli):
    found = threshold(recallwatch.window(project.config), segments="region")
    assert found.goal.min_recall == 0.6
    assert day(ONSET - 2) <= found.chosen_on.first_day <= found.chosen_on.last_day < found.reported_on.first_day
    earlier = known(rows, found.chosen_on.first_day, found.chosen_on.last_day)
    assert found.threshold == threshold(earlier, min_recall=0.6).threshold
    assert found.today.recall < found.recall_lower
    south = found.slices[1]
    assert south.recalibration.after.ece < south.recalibration.before.ece / 3
    assert tomllib.loads(found.setting)["threshold"][1]["value"] == found.rounded_threshold
    assert found.setting in cli("threshold", "--config", project.config).stdout


def test_a_dated_threshold_leaves_past_decisions_as_they_were(tmp_path):
    predictions, labels = scored_rows(6, 100, longest_delay=0)
    project = Project(tmp_path, "threshold = 0.5", predictions=predictions, labels=labels)
    project.run(day(3))
    project.configure(f"threshold = [{{ value = 0.5 }}, {{ from = {day(4)}, value = 0.2 }}]")
    assert project.run(day(5)).days_restated == 0
    flagged = predictions["score"].to_numpy() >= np.repeat([0.5, 0.2], [400, 200])
    days = recallwatch.window(project.config, first=day(0), last=day(5))
    assert evaluate(days).confusion_matrix == sk.confusion_matrix(labels["label"], flagged).tolist()
    found = threshold(days, test_from=day(3))
    assert found.today.threshold == 0.2
    assert found.as_decided.recall == approx(sk.recall_score(labels["label"][300:], flagged[300:]))


def test_compare_pairs_the_shadow_with_the_live_version(project):
    days = recallwatch.window(project.config)
    found = compare(days)
    assert (found.a, found.b, found.winner, found.paired, found.resampled) == ("old", "new", "new", True, "days")
    by_column = compare(days, against_score="sound")
    assert by_column.differences.recall == approx(found.differences.recall)


def test_audit_uses_the_monitors_declarations(project, rows, tmp_path, cli):
    for name in ("warehouse.duckdb", "monitoring.duckdb"):
        shutil.copy(project.folder / name, tmp_path)
    rows.select("prediction_id")[:25_000].write_parquet(tmp_path / "trained.parquet")
    declared = f'training_ids = "trained.parquet"\ntraining_period = [{day(-90)}, {day(9)}]\nscore_use = "probability"'
    copy = Project(tmp_path, SETTINGS + declared)
    outcome = cli("audit", "--config", copy.config, "--json")
    assert (outcome.status, outcome.json["failed"]) == (3, ["targets", "calibration", "training_ids"])
    assert "reference's days" in outcome.json["checks"]["training_period"]["evidence"]
    assert audit(recallwatch.window(project.config, last=day(50))).passed


def test_rebalance_exports_the_live_versions_rows_once(project):
    found = rebalance(recallwatch.window(project.config, first=day(0), days=10), features=["sound", "region"])
    assert (len(found.train), len(found.test)) == (2800, 1200)
    assert sorted(found.train_ids["prediction_id"]) == list(range(2800))


def test_a_tilde_in_an_outputs_name_is_the_home_folder(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    days = recallwatch.window(project.config, days=2)
    evaluate(days, report="~/curves.html").charts().save("~/saved.html")
    explain(None, project.config, missed="~/missed.csv")
    rebalance(days, features="sound", out="~/parts")
    assert {"curves.html", "saved.html", "missed.csv", "parts"} <= {path.name for path in tmp_path.iterdir()}


def test_rows_are_read_with_the_negative_class_that_the_monitor_learned(tmp_path):
    predictions, labels = scored_rows(3, 50, longest_delay=0)
    labels = labels.with_columns(pl.col("label").replace_strict({0: "legit", 1: "fraud"}))
    project = Project(tmp_path, 'labels.positive = "fraud"', predictions=predictions, labels=labels)
    project.run(day(2))
    project.change("UPDATE labels SET label = 'pending' WHERE prediction_id = 7")
    found = evaluate(recallwatch.window(project.config, last=day(2)), top=5)
    assert (found.classes, found.n_bad_labels) == (["legit", "fraud"], 1)


def test_days_that_lack_their_negatives_give_no_precision(tmp_path):
    predictions, labels = scored_rows(8, 100, longest_delay=0)
    settings = '[monitors.model.labels]\nmissing = "negative"\nwait_days = 3'
    project = Project(tmp_path, settings, predictions=predictions, labels=labels.filter(label=1))
    project.backfill(day(7))
    days = recallwatch.window(project.config, last=day(7))
    assert (evaluate(days).precision, evaluate(days).recall > 0.5) == (None, True)
    assert threshold(days).reported_on.last_day == day(4)


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("evaluate --from 2020-01-01 --to 2020-02-01", "from 2025-01-01 to 2025-03-21"),
        ("evaluate --label y", "describes a file"),
        ("evaluate --monitor other", "has no monitor"),
        ("threshold --days 1", "two days or more"),
        ("compare --against-score nope", "no column 'nope'"),
        ("explain nope", "alerts --all"),
        ("explain --missed ids.xlsx", ".csv or .parquet"),
    ],
)
def test_bad_input_names_the_cure(project, cli, arguments, cure):
    outcome = cli(*arguments.split(), "--config", project.config)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cure in outcome.stderr


@pytest.mark.parametrize("days", [-5, 10**7])
def test_a_report_of_an_impossible_number_of_days_is_refused(project, days):
    with pytest.raises(InputError, match="days"):
        recallwatch.open(project.config).report(days=days)


def test_a_window_that_cannot_fit_in_memory_is_refused_before_reading(project):
    days = recallwatch.window(project.config)
    huge = replace(days, history=days.history.with_columns(n_predictions=10**7))
    with pytest.raises(InputError, match="raise `memory`"):
        threshold(huge)
