"""Seeded properties that hold for any rows."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from recallwatch.sources import batches, pull, survey
from tests.core.oracle import assert_agrees, expected_metrics
from tests.support import HISTORY, Project, assert_same_history, day, scored_rows

SETTINGS = 'segments = ["region"]\nwindows = [1, 4]\n'


def messy_rows(seed, days=10):
    """With repeats, corrections, conflicts, strays, nulls and bad scores."""
    predictions, labels = scored_rows(days, 60, seed)
    sometimes = pl.col("prediction_id").hash(seed) % 40
    predictions = predictions.with_columns(
        score=pl.when(sometimes != 0).then("score"), region=pl.when(sometimes != 1).then("region")
    )
    repeats = predictions.sample(40, seed=seed).with_columns(score=1 - pl.col("score"))
    later = pl.col("labeled_at") + pl.duration(days=pl.col("prediction_id") % 3)
    corrections = labels.sample(60, seed=seed).with_columns(label=1 - pl.col("label"), labeled_at=later)
    strays = labels.sample(10, seed=seed + 1).with_columns(label=pl.lit(-1, pl.Int8), labeled_at=later)
    return pl.concat([predictions, repeats]), pl.concat([labels, corrections, strays])


def history_of(folder, predictions, labels, settings=SETTINGS):
    project = Project(folder, settings, predictions=predictions, labels=labels)
    project.backfill(day(11))
    return project.history()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return history_of(tmp_path_factory.mktemp("plain"), *messy_rows(0))


def test_row_order_changes_nothing(tmp_path, plain):
    shuffled = [rows.sample(fraction=1, shuffle=True, seed=5) for rows in messy_rows(0)]
    assert_same_history(history_of(tmp_path, *shuffled), plain)


@pytest.mark.parametrize(
    ("most_rows", "ids"),
    [(150, "counter"), (25, "counter"), (25, "shuffled"), (150, "sparse"), (25, "text"), (150, "too many to index")],
)
def test_batch_size_and_kind_of_id_change_nothing(tmp_path, monkeypatch, plain, most_rows, ids):
    monkeypatch.setattr(pull, "rows_per_batch", lambda *_: most_rows)
    as_id = {"sparse": pl.col("prediction_id") * 1000, "text": pl.col("prediction_id").hash().cast(pl.String)}.get(
        ids, pl.col("prediction_id")
    )
    monkeypatch.setattr(batches, "_HEAD_ROWS", 20 if ids != "too many to index" else 1000)
    monkeypatch.setattr(pull, "_INDEX_SHARE_OF_MEMORY", 0 if ids == "too many to index" else 1)
    given = [rows.with_columns(as_id).sample(fraction=1, shuffle=ids == "shuffled", seed=1) for rows in messy_rows(0)]
    assert_same_history(history_of(tmp_path, *given), plain)


def test_untimed_labels_have_the_same_fingerprints_when_joined_in_parts(tmp_path, monkeypatch):
    predictions, labels = scored_rows(10, 60)
    project = Project(tmp_path, 'labels.time = ""', predictions=predictions, labels=labels)
    project.run(day(11))
    monkeypatch.setattr(batches, "_HEAD_ROWS", 20)
    monkeypatch.setattr(survey, "_ROWS_JOINED_AT_ONCE", 50)
    assert project.run(day(11)).days_folded == 0
    project.change("UPDATE labels SET label = 1 - label WHERE prediction_id = 300")
    assert project.run(day(11)).days_folded == 1


def test_two_corrections_do_not_cancel_in_a_fingerprint(tmp_path):
    predictions, labels = scored_rows(3, 400)
    project = Project(tmp_path, predictions=predictions, labels=labels.drop("labeled_at"))
    project.run(day(2))
    project.change("UPDATE labels SET label = 1 - label WHERE prediction_id IN (12, 133)")
    assert project.run(day(2)).days_restated == 1


def test_class_names_change_nothing(tmp_path, plain):
    predictions, labels = messy_rows(0)
    named = labels.with_columns(pl.col("label").replace_strict({1: 'it\'s "bad"', 0: "zzz", -1: "pending"}))
    found = history_of(
        tmp_path, predictions, named, SETTINGS + "labels.positive = '''it's \"bad\"'''\nlabels.negative = 'zzz'"
    )
    assert_same_history(found, {table: rows for table, rows in plain.items() if table != "confusion_counts"})


def test_slices_add_up(plain):
    for table, keys, sums in [
        ("confusion_counts", ["day", "actual", "predicted"], ["n"]),
        ("metrics", ["day", "window_days"], ["n", "n_labeled", "tp", "fp", "fn", "tn"]),
    ]:
        overall, sliced = (
            plain[table].filter(pl.col("segment").is_null() == whole).group_by(keys).agg(pl.col(sums).sum()).sort(keys)
            for whole in (True, False)
        )
        assert len(overall) and overall.equals(sliced)


def test_weights_act_as_in_scikit_learn(tmp_path):
    predictions, labels = scored_rows(days=4, longest_delay=0)
    weight = np.random.default_rng(0).exponential(size=len(labels))
    settings = SETTINGS + 'costs = { fp = 1, fn = 10 }\npredictions.weight = "w"'
    stored = history_of(tmp_path, predictions.with_columns(w=weight), labels, settings)["metrics"]
    row = stored.filter(pl.col("segment").is_null(), day=day(3), window_days=4).row(0, named=True)
    score = predictions["score"].to_numpy()
    expected = expected_metrics(labels["label"].to_numpy(), score >= 0.5, score, weight)[None]
    cost = (expected["fp"] + 10 * expected["fn"]) / weight.sum()
    assert_agrees(row, expected | {"n": 800, "cost": cost, "mean_score": np.average(score, weights=weight)}, 0)


def test_a_second_run_changes_nothing(tmp_path):
    predictions, labels = messy_rows(1)
    project = Project(tmp_path, SETTINGS, predictions=predictions, labels=labels)
    project.run(day(9))
    tables = [*HISTORY, "alerts", "deliveries", "restatements"]
    before = {table: project.query(f"FROM {table} ORDER BY ALL") for table in tables}
    assert project.run(day(9)).days_folded == 0
    assert project.backfill(day(9)).days_restated == 0
    assert_same_history({table: project.query(f"FROM {table} ORDER BY ALL") for table in tables}, before)


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (2, ""),
        (3, 'labels.time = ""'),
        (4, 'labels.missing = "negative"\nlabels.wait_days = 2'),
        (5, 'labels.match = "preceding"\ntimezone = "Asia/Kolkata"'),
    ],
)
def test_daily_runs_through_changes_end_equal_to_a_backfill(tmp_path, seed, settings):
    rng = np.random.default_rng(seed)
    predictions, labels = (
        rows.with_columns(pl.selectors.datetime().dt.replace_time_zone("UTC")) for rows in messy_rows(seed)
    )
    # The oldest rows stay put, since losing those is retention.
    settled = pl.col("prediction_id") < 60
    project = Project(tmp_path, SETTINGS + settings)
    for number in (2, 3, 5, 8, 9, 12):
        draw = pl.col("prediction_id").hash(int(rng.integers(1000))) % 60
        present = settled | (draw != 0)
        project.load(
            predictions=predictions.filter(present).with_columns(score=pl.when(draw == 1).then(0.5).otherwise("score")),
            labels=labels.filter(settled | (draw != 2)).with_columns(
                label=pl.when(draw == 3).then(1).otherwise("label"),
                labeled_at=pl.when((draw == 4) & ~settled)
                .then(pl.col("labeled_at") + timedelta(2))
                .otherwise("labeled_at"),
            ),
        )
        project.run(day(number))
    project.assert_equals_fresh_backfill(day(12))
    traffic = "FROM internal.traffic ORDER BY day, segment, segment_value, class"
    assert_frame_equal(project.query(traffic), project.query(traffic, tmp_path / "fresh.duckdb"), abs_tol=1e-9)
