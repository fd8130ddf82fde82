"""Multi-label monitors and files agree with scikit-learn, however their tags are written."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

import recallwatch
from recallwatch.config import load_config
from recallwatch.errors import InputError
from recallwatch.flows.monitoring import update
from recallwatch.sources import pull
from recallwatch.tasks.request import Request
from tests.core.oracle import assert_agrees, expected_metrics
from tests.kinds.posts import IN_COLUMNS, MODEL, OUTCOMES, SCORES, TAGS, arrays, as_list, posts, sides
from tests.support import Project, assert_same_history, day

SETTINGS = """segments = ["region"]
windows = [1, 4]
threshold = { hate = 0.3, spam = [{ value = 0.6 }, { from = 2025-01-04, value = 0.4 }] }
costs = { fp = 1, fn = 5, hate = { fp = 2, fn = 50 } }
"""
POSTS = posts()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("posts"), IN_COLUMNS + SETTINGS, **sides(POSTS))
    project.backfill(day(9))
    return project


def recalls(result):
    return {row["class"]: row.recall for row in result.per_class}


def true_recalls(rows, thresholds=0.5):
    return pytest.approx(dict(zip(TAGS, recall_score(*arrays(rows, thresholds)[:2], average=None), strict=True)))


def test_every_window_slice_and_tag_agrees_with_scikit_learn(project):
    stored = project.query("FROM metrics")
    windows = stored.partition_by("day", "window_days", "segment_value", as_dict=True)
    assert len(windows) == 3 * (6 + 9)
    for (last, length, region), found in windows.items():
        rows = POSTS.filter(pl.col("predicted_at").dt.date().is_between(last - timedelta(length - 1), last))
        rows = rows.filter(region=region) if region else rows
        spam = np.where(rows["predicted_at"].dt.date() < day(3), 0.6, 0.4)
        truth, flags, scores = arrays(rows, np.column_stack([spam * 0 + 0.3, spam, spam * 0 + 0.5]))
        expected = expected_metrics(truth, flags, scores)
        costs = (flags & ~truth).mean(0) * [2, 1, 1] + (truth & ~flags).mean(0) * [50, 5, 5]
        assert len(found) == 4
        for row in found.iter_rows(named=True):
            tag = row["class"] and TAGS.index(row["class"])
            cost = costs.sum() if tag is None else costs[tag]
            assert_agrees(row, expected[tag] | {"n": len(rows), "n_labeled": len(rows), "cost": cost}, 0)


def test_lists_in_any_order_and_in_small_batches_give_the_same_history(project, tmp_path, monkeypatch):
    monkeypatch.setattr(pull, "rows_per_batch", lambda *_: 100)
    listed = POSTS.with_columns(pl.col("label").list.eval(pl.element().str.to_titlecase()).list.concat(pl.lit("rude")))
    other = Project(tmp_path, MODEL + SETTINGS, **sides(listed.sample(fraction=1, shuffle=True, seed=0), "label"))
    other.backfill(day(9))
    assert_same_history(other.history(), project.history())
    assert other.run(day(9)).days_folded == 0


def test_daily_runs_through_corrections_end_equal_to_a_backfill(tmp_path):
    tables = sides(POSTS)
    # A second look at hate alone, which must leave the other tags as they were.
    again = tables["labels"][::7].select(
        "prediction_id", pl.col("labeled_at") + timedelta(2), is_hate=1 - pl.col("is_hate")
    )
    tables["labels"] = pl.concat([tables["labels"], again], how="diagonal_relaxed")
    project = Project(tmp_path, IN_COLUMNS + "windows = [6]", **tables)
    for number in (3, 10):
        project.run(day(number))
    project.assert_equals_fresh_backfill(day(10))
    corrected = POSTS.with_columns(is_hate=(pl.col("is_hate") == 1) ^ (pl.col("prediction_id") % 7 == 0))
    found = project.query(f"SELECT class, recall FROM metrics WHERE day = '{day(5)}' AND class IS NOT NULL")
    assert dict(found.rows()) == true_recalls(corrected)
    by_age, now = (project.tally(name).filter(pl.col("actual") >= 0) for name in ("arrivals", "bins"))
    totals = [
        tally.group_by("class", "actual").agg(pl.col("n").sum()).sort("class", "actual") for tally in (by_age, now)
    ]
    assert totals[0].equals(totals[1]) and by_age["n"].min() < 0


@pytest.mark.parametrize(
    "spell",
    [json.dumps, repr, "|".join, ", ".join, lambda tags: str(np.array(tags)), lambda tags: ";".join(tags) or "None"],
)
def test_lists_as_text_files_hold_them(tmp_path, spell):
    rows = POSTS.with_columns(label=pl.Series([spell(tags) for tags in POSTS["label"].to_list()]))
    rows.write_csv(tmp_path / "posts.csv")
    found = recallwatch.evaluate(tmp_path / "posts.csv", scores=SCORES)
    assert (found.kind, found.n_labeled) == ("multilabel", len(rows))
    assert recalls(found) == true_recalls(POSTS)


def test_outcome_columns_are_never_scored_as_multiclass(tmp_path):
    assert recalls(recallwatch.evaluate(POSTS, scores=SCORES, outcomes=OUTCOMES)) == true_recalls(POSTS)
    multi_hot = POSTS.with_columns(label=pl.concat_list(OUTCOMES.values()))
    assert recalls(recallwatch.evaluate(multi_hot, scores=SCORES)) == true_recalls(POSTS)
    project = Project(tmp_path, IN_COLUMNS.replace('task = "multilabel"', ""), **sides(POSTS))
    [failure] = update(load_config(project.config), Request(as_of=day(9))).failures.values()
    assert 'Set task = "multilabel"' in str(failure)


def test_logged_decisions_as_lists_or_columns_with_abstentions():
    flagged = {tag: pl.col(column) >= 0.2 for tag, column in SCORES.items()}
    rows = POSTS.with_columns(said=as_list(flagged), **flagged)
    assert recalls(recallwatch.evaluate(rows, decision="said")) == true_recalls(POSTS, 0.2)
    in_columns = recallwatch.evaluate(rows, decisions={tag: tag for tag in TAGS}, outcomes=OUTCOMES)
    assert recalls(in_columns) == true_recalls(POSTS, 0.2)
    refuses = pl.col("prediction_id") % 4 == 0
    rows = rows.with_columns(said=pl.when(refuses).then(pl.lit(["I cannot help"])).otherwise("said"))
    found = recallwatch.evaluate(rows, decision="said", classes=TAGS)
    assert found.coverage == 0.75
    assert recalls(found) == true_recalls(POSTS.with_columns(pl.col(SCORES.values()) * ~refuses), 0.2)


def test_reviewers_vote_tag_by_tag():
    votes = [["hate", "spam"], ["hate"], ["spam", "nsfw"]]
    rows = {"id": [1] * 3, "who": list("abc"), "label": votes, **{column: [0.9] * 3 for column in SCORES.values()}}
    found = recallwatch.evaluate(rows, scores=SCORES, id="id", reviewer="who")
    assert [(row.tp, row.fp) for row in found.per_class] == [(1, 0), (1, 0), (0, 1)]


def test_a_row_for_each_tag_that_applies_and_silence_for_the_rest(tmp_path):
    tables = sides(POSTS, "label")
    tables["labels"] = tables["labels"].explode("label").drop_nulls()
    project = Project(tmp_path, MODEL + 'windows = [6]\nlabels = { missing = "negative", wait_days = 3 }', **tables)
    project.backfill(day(9))
    [row] = project.query(f"FROM metrics WHERE day = '{day(5)}' AND class IS NULL").to_dicts()
    assert_agrees(row, expected_metrics(*arrays(POSTS))[None], 0)


def test_a_tag_that_is_added_later_leaves_the_earlier_days_sound(tmp_path):
    is_new = pl.col("predicted_at").dt.date() >= day(3)
    project = Project(
        tmp_path, IN_COLUMNS, **sides(POSTS.with_columns(pl.when(is_new).then(pl.col("p_nsfw", "is_nsfw"))))
    )
    project.backfill(day(9))
    assert project.query("FROM data_quality WHERE n_rows > 0")["passed"].all()
    found = project.query(f"FROM metrics WHERE day = '{day(5)}' AND window_days = 7 AND class = 'nsfw'")
    assert found["recall"].item() == pytest.approx(recall_score(*(a[:, 2] for a in arrays(POSTS.filter(is_new))[:2])))


@pytest.mark.parametrize("queue", ["of rows", "of each tag"])
def test_labels_of_a_review_queue_stand_for_all_rows(queue):
    rows, luck = posts(days=1, per_day=40_000), pl.col("prediction_id").hash() % 10 == 0
    flagged = {column: pl.col(SCORES[tag]) >= 0.5 for tag, column in OUTCOMES.items()}
    if queue == "of rows":
        flagged = dict.fromkeys(flagged, pl.any_horizontal(flagged.values()))
    reviewed = rows.with_columns(pl.when(is_flagged | luck).then(column) for column, is_flagged in flagged.items())
    found = recallwatch.evaluate(reviewed, scores=SCORES, outcomes=OUTCOMES)
    for row, truth in zip(found.per_class, recall_score(*arrays(rows)[:2], average=None), strict=True):
        assert row.recall_lower < truth < row.recall_upper < truth + 0.08


def test_the_decision_tools_and_the_report(project, cli, tmp_path):
    window = recallwatch.window(project.config)
    chosen = recallwatch.threshold(window, class_="hate", min_recall=0.8, test_share=0)
    assert chosen.today.threshold == 0.3 and 'threshold."spam" = [{ value = 0.6 }, { from = 2025' in chosen.setting
    moved = recallwatch.evaluate(window, threshold={"hate": chosen.rounded_threshold})
    assert recalls(moved)["hate"] == chosen.recall >= 0.8
    assert recallwatch.compare(window, against_threshold=0.95).winner == "the model"
    assert recallwatch.audit(window).checks.baseline.status == "pass"
    evened = recallwatch.rebalance(window, features="region")
    assert evened.train.group_by("label_spam").agg(pl.col("weight_spam").sum())["weight_spam"].std() < 1e-6
    with pytest.raises(InputError, match="no class 'hat'"):
        recallwatch.evaluate(window, threshold={"hat": 0.2})
    for command in (
        ["evaluate", "--segment", "region"],
        ["threshold"],
        ["status"],
        ["report", "--out", tmp_path / "r.html"],
    ):
        assert cli(*command, "--config", project.config).status == 0
