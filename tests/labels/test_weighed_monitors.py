"""Labels that are no fair sample, through a monitor."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import recallwatch
from benchmarks.label_designs import BLOCKING, FIRST_DAY, WAIT_DAYS, observed, population, true_figures
from recallwatch.tallies.label_weights import Seen
from tests.support import Project

DAYS = 45
ROWS = population(DAYS, 3000, seed=5)
TRUE = true_figures(ROWS)
UNDECLARED = f'labels = {{ missing = "negative", wait_days = {WAIT_DAYS} }}'


def day(number):
    return FIRST_DAY.date() + timedelta(number)


def monitored(folder, predictions, labels, settings=""):
    project = Project(folder, settings, predictions=predictions, labels=labels)
    project.backfill(day(DAYS - 1))
    return project


def last_final(project, window=28, where="segment IS NULL"):
    query = f"FROM metrics WHERE is_final AND window_days = {window} AND {where} ORDER BY day DESC LIMIT 1"
    return project.query(query).row(0, named=True)


def assert_holds_the_truth(found):
    for name, value in TRUE.items():
        assert found[f"{name}_lower"] - 0.01 < value < found[f"{name}_upper"] + 0.01


def test_a_review_queue_gets_its_true_recall_day_by_day_as_in_a_backfill(tmp_path, cli):
    predictions, labels, _ = observed(ROWS, "queue", 5, late=True)
    predictions = predictions.with_columns(region=pl.col("prediction_id") % 2)
    project = Project(tmp_path, 'segments = ["region"]', predictions=predictions, labels=labels)
    for number in (20, 21, DAYS - 1):
        project.run(day(number))
    project.assert_equals_fresh_backfill(day(DAYS - 1))
    found = last_final(project)
    assert_holds_the_truth(found)
    assert found["label_basis"] == "reweighted"
    assert found["recall_upper"] - found["recall_lower"] > 0.08
    assert last_final(project, where="segment_value = '1'")["recall"] == pytest.approx(TRUE["recall"], abs=0.1)
    window = ROWS.filter(pl.col("predicted_at").dt.date().is_between(found["day"] - timedelta(27), found["day"]))
    assert found["flag_rate"] == pytest.approx((window["score"] >= 0.5).mean())
    assert project.query("SELECT sum(weight) FROM confusion_counts WHERE segment IS NULL").item() == pytest.approx(
        len(ROWS)
    )
    assert project.query("FROM incidents").is_empty()

    days = recallwatch.window(project.config)
    stored, reread = recallwatch.evaluate(days), recallwatch.evaluate(days, top=10)
    for name in ("recall", "recall_lower", "ece", "roc_auc"):
        assert stored[name] == pytest.approx(reread[name], abs=1e-9) == pytest.approx(found[name], abs=1e-9)
    assert recallwatch.threshold(days, min_recall=0.9).threshold < 0.25
    assert "no fair sample" in " ".join(cli("status", "--config", project.config).stdout.split())


def test_a_day_that_is_read_again_for_its_label_weights_counts_once(tmp_path):
    predictions, labels, _ = observed(ROWS, "queue", 5, late=True)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    ran = project.backfill(day(DAYS - 1))
    assert last_final(project)["label_basis"] == "reweighted"
    assert (ran.days_folded, ran.rows_read) == (DAYS, len(ROWS))


def test_an_audit_does_not_pass_a_queue_that_is_too_young_to_be_corrected(tmp_path):
    predictions, labels, _ = observed(ROWS.filter(pl.col("day") < 5), "queue", 5, late=True)
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.backfill(day(4))
    found = recallwatch.audit(recallwatch.window(project.config)).checks.labelling
    assert (found.status, "not corrected" in found.evidence) == ("warn", True)


def test_labels_that_are_only_late_change_nothing(tmp_path):
    delay = pl.when(pl.col("score") >= 0.5).then(0).otherwise(6)
    labels = ROWS.select("prediction_id", label="truth", labeled_at=pl.col("predicted_at") + pl.duration(days=delay))
    project = monitored(tmp_path, ROWS.drop("truth"), labels)
    assert project.query("SELECT DISTINCT label_basis FROM metrics").item() == "all"


def test_a_change_of_design_and_a_weekend_without_audits_tilt_no_window(tmp_path):
    number, draw = ROWS["day"].to_numpy(), np.random.default_rng(6).random(len(ROWS))
    chance = np.where(ROWS["score"] >= 0.5, 1, np.where(number < 20, 0.5, np.where(number % 7 < 5, 0.05, 0)))
    labels = ROWS.filter(draw < chance).select("prediction_id", label="truth")
    project = monitored(tmp_path, ROWS.drop("truth"), labels, "labels.wait_days = 0")
    weeks = project.query("FROM metrics WHERE window_days = 7")
    assert (weeks["recall"] - TRUE["recall"]).abs().max() < 0.1
    assert project.query(f"SELECT recall, label_basis FROM metrics WHERE window_days = 1 AND day = '{day(40)}'").row(
        0
    ) == (None, "incomplete")


@pytest.mark.parametrize("design", ["queue", "holdout"])
def test_a_gap_in_the_labels_that_opens_or_closes_is_no_drift(tmp_path, design):
    """The audit of unflagged rows starts on day 20, or the holdout ends then."""
    flagged, is_later = pl.col("score") >= 0.5, pl.col("day") >= 20
    is_drawn = pl.Series(np.random.default_rng(8).random(len(ROWS)) < 0.1)
    rows = ROWS.with_columns(is_holdout=is_drawn & ~is_later, label="truth", labeled_at="predicted_at")
    shown = (
        flagged | (is_drawn & is_later) if design == "queue" else pl.col("truth") & (~flagged | pl.col("is_holdout"))
    )
    labels = rows.filter(shown).select("prediction_id", "label", "labeled_at")
    predictions = rows.drop("truth", "label", "labeled_at")
    project = monitored(tmp_path, predictions, labels, BLOCKING if design == "holdout" else "")
    notices = [("label_gap", "notice", day(26))] if design == "holdout" else []  # six days might be a pause
    assert project.query("SELECT signal, severity, started_on FROM alerts").rows() == notices
    assert project.query("SELECT min(day) FROM reference_days").item() >= day(20)


def test_known_weights_in_the_labels_page_for_no_missing_flags(tmp_path):
    predictions, labels, _ = observed(ROWS, "queue", 5)
    labels = labels.join(predictions, on="prediction_id").select(
        *labels.columns, w=pl.when(pl.col("score") >= 0.5).then(1).otherwise(100)
    )
    project = monitored(tmp_path, predictions, labels, 'labels.weight = "w"')
    found = last_final(project)
    assert_holds_the_truth(found)
    assert (found["label_basis"], found["flag_rate"]) == (
        "weighted",
        pytest.approx((ROWS["score"] >= 0.5).mean(), abs=0.003),
    )
    assert project.query("FROM alerts").is_empty()


def test_corrected_weights_restate_their_day(tmp_path):
    rows = population(days=3, per_day=200, seed=1)
    labels = rows.select("prediction_id", label="truth", w=pl.lit(2.0)).gather_every(2)
    project = Project(tmp_path, 'labels.weight = "w"', predictions=rows.drop("truth"), labels=labels)
    project.run(day(2))
    project.load(labels=labels.with_columns(w=pl.when(pl.col("prediction_id") < 100).then(3.0).otherwise("w")))
    project.run(day(2))
    assert project.query("SELECT day, reason FROM restatements").rows() == [(day(0), "labels changed")]


def reviews(share, of=True):
    """Of blocked rows."""
    picked = pl.Series(np.random.default_rng(7).random(len(ROWS)) < share) & (pl.col("score") >= 0.5) & of
    return ROWS.filter(picked).select("prediction_id", label=pl.col("truth").cast(pl.Int8), labeled_at="predicted_at")


@pytest.mark.parametrize(
    ("reviewed", "most_width"),
    [
        (reviews(0), 0.2),
        (reviews(0.5), 0.04),
        (reviews(0.5, pl.col("truth")), 0.2),
        (reviews(0.5, ~pl.col("truth")), 0.2),
    ],
    ids=["no reviews", "fair reviews", "confirmed cases", "appeals"],
)
def test_a_model_that_blocks_is_measured_by_its_holdout_and_fair_reviews(tmp_path, reviewed, most_width):
    predictions, chargebacks, settings = observed(ROWS, "holdout", 5, late=True)
    reviewed = reviewed.join(predictions.filter(~pl.col("is_holdout")), on="prediction_id", how="semi")
    found = last_final(monitored(tmp_path, predictions, pl.concat([chargebacks, reviewed]), settings))
    assert_holds_the_truth(found)
    assert found["precision_upper"] - found["precision_lower"] < most_width


def test_reviews_that_turn_out_unfair_are_left_out_of_old_days_too(tmp_path):
    rows = population(90, 400, seed=5)
    predictions, chargebacks, settings = observed(rows, "holdout", 5)
    blocked = rows.join(
        predictions.filter(pl.col("score") >= 0.5, ~pl.col("is_holdout")), on="prediction_id", how="semi"
    )
    confirmed = pl.concat(blocked.filter("truth", pl.col("day") >= first).head(20) for first in (10, 85))
    confirmed = confirmed.select("prediction_id", label=pl.lit(1, pl.Int8), labeled_at="predicted_at")
    project = Project(tmp_path, settings, predictions=predictions, labels=pl.concat([chargebacks, confirmed]))
    project.run(day(84))
    assert Seen.BY_HOLDOUT.value not in project.tally("label_weights")["seen"]
    project.run(day(89))
    assert Seen.BY_HOLDOUT.value in project.tally("label_weights")["seen"]
    project.assert_equals_fresh_backfill(day(89))


def test_blocking_that_is_not_declared_pages_and_gives_no_recall(tmp_path):
    predictions, chargebacks, _ = observed(ROWS, "holdout", 5, late=True)
    project = monitored(
        tmp_path, predictions, chargebacks, f'{UNDECLARED}\ntargets = [{{ metric = "recall", min = 0.4 }}]'
    )
    assert project.query("SELECT count(recall) + count(precision) FROM metrics").item() == 0
    [(signal, message)] = project.query("SELECT signal, message FROM alerts").rows()
    assert (signal, 'labels.censored = "flagged"' in message) == ("data_quality", True)
    with pytest.raises(recallwatch.InputError, match=r"labels\.censored"):
        recallwatch.threshold(recallwatch.window(project.config))

    project.configure(BLOCKING)
    project.run(day(DAYS - 1))
    assert_holds_the_truth(last_final(project))
    project.assert_equals_fresh_backfill(day(DAYS - 1))


def test_a_model_that_does_not_block_is_not_taken_for_one(tmp_path):
    chargebacks = ROWS.filter("truth").select("prediction_id", label=1, labeled_at="predicted_at")
    found = last_final(monitored(tmp_path, ROWS.drop("truth"), chargebacks, UNDECLARED))
    assert (found["label_basis"], found["recall"]) == ("all", pytest.approx(TRUE["recall"], abs=0.02))


def test_with_only_flagged_rows_reviewed_no_target_is_judged_on_what_is_unknown(tmp_path, cli):
    targets = 'targets = [{ metric = "accuracy", min = 0.9 }, { metric = "precision", min = 0.95 }]'
    project = monitored(tmp_path, ROWS.drop("truth"), reviews(1), targets)
    found = last_final(project)
    assert (found["recall"], found["precision"]) == (None, pytest.approx(TRUE["precision"], abs=0.02))
    assert [subject.split()[0] for subject in project.query("FROM alerts")["subject"]] == ["precision"]
    assert "recallwatch sample" in " ".join(cli("status", "--config", project.config).stdout.split())
    assert cli("report", "--config", project.config, "--out", tmp_path / "report.html").status == 0
    assert "No label shows the outcome of unflagged rows" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('labels.weight = "nothing"', "no column 'nothing'"),
        ('predictions.holdout = "nothing"', "Set predictions.holdout"),
        ('labels.censored = "flagged"\nlabels.weight = "w"', "labels.weight is set for a model that blocks"),
        ('labels.censored = "flagged"\nclasses = ["a", "b", "c"]', "for a binary model"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, cli, settings, said):
    project = Project(tmp_path, settings, predictions=ROWS.head(10), labels=reviews(1))
    outcome = cli("run", "--config", project.config, "--as-of", date(2020, 1, 2))
    assert (outcome.status, said in " ".join(outcome.stderr.split())) == (2, True)
