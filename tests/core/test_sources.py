"""The shapes that sources come in."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from tests.support import Project, assert_same_history, day, scored_rows

PREDICTIONS, LABELS = scored_rows(days=6, per_day=50)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plain"), predictions=PREDICTIONS, labels=LABELS)
    project.backfill(day(6))
    return project.history()


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        ("CREATE SCHEMA ml; CREATE VIEW ml.scored AS FROM predictions", 'predictions.table = "ml.scored"'),
        ("", 'labels.query = "SELECT * FROM warehouse.main.labels -- all of them\\n;"'),
        (
            "CREATE TABLE both_sides AS FROM predictions LEFT JOIN labels USING (prediction_id)",
            'predictions.table = "both_sides"\nlabels.table = "both_sides"',
        ),
        (
            "CREATE TABLE no_ids AS SELECT * EXCLUDE (prediction_id) FROM predictions NATURAL JOIN labels",
            'predictions.table = "no_ids"\nlabels.table = "no_ids"',
        ),
        (
            "CREATE TABLE p AS SELECT *, prediction_id // 7 AS a, 'x' || prediction_id % 7 AS b FROM predictions;"
            "CREATE TABLE l AS SELECT *, prediction_id // 7 AS a, 'x' || prediction_id % 7 AS b FROM labels",
            'predictions = { table = "p", id = ["a", "b"] }\nlabels.table = "l"',
        ),
        ("""ALTER TABLE predictions RENAME score TO "it's ""x"" {0}" """, "predictions.score = '''it's \"x\" {0}'''"),
        ("ALTER TABLE predictions ALTER predicted_at TYPE VARCHAR", ""),
        ("ALTER TABLE predictions ALTER predicted_at TYPE DATE", ""),
        ("ALTER TABLE labels ALTER prediction_id TYPE DOUBLE", ""),
        ("INSERT INTO predictions VALUES (-1, '1970-01-01', 0.5, 'x'), (-2, '9999-12-31', 0.5, 'x')", ""),
    ],
)
def test_other_shapes_give_the_same_tables(tmp_path, plain, change, settings):
    project = Project(tmp_path, settings, predictions=PREDICTIONS, labels=LABELS)
    project.change(change or "SELECT 1")
    source = project.database.read_bytes()
    project.backfill(day(6))
    assert_same_history(project.history(), plain)
    assert project.database.read_bytes() == source


def test_parquet_files_and_globs(tmp_path, plain):
    project = Project(tmp_path, 'predictions.file = "logs/*.parquet"\nlabels.file = "labels.parquet"')
    (tmp_path / "logs").mkdir()
    for number, part in enumerate(PREDICTIONS.iter_slices(70)):
        part.write_parquet(tmp_path / "logs" / f"{number}.parquet")
    LABELS.write_parquet(tmp_path / "labels.parquet")
    project.backfill(day(6))
    assert_same_history(project.history(), plain)


def test_a_shadow_version_appears_only_in_its_own_slice(tmp_path, cli, plain):
    shadow = PREDICTIONS.with_columns(score=2 - pl.col("score") * 1.2, model_version=pl.lit("v2"))
    predictions = pl.concat([PREDICTIONS.with_columns(model_version=pl.lit("v1")), shadow])
    project = Project(tmp_path, predictions=predictions, labels=LABELS)
    refused = cli("run", "--config", project.config)
    assert (refused.status, "live_version" in refused.stderr) == (2, True)
    project.configure('live_version = "v1"')
    project.backfill(day(6))
    found = project.history()
    assert found["metrics"].filter(segment_value="v2", window_days=1)["n"].sum() == len(shadow)
    overall = {table: found[table].filter(pl.col("segment").is_null()) for table in ("metrics", "confusion_counts")}
    assert_same_history(
        plain, overall | {"data_quality": found["data_quality"].with_columns(n_shadow=pl.lit(0, pl.Int64))}
    )


def test_a_customer_scored_daily(tmp_path, cli):
    times = [datetime(2025, 1, 1, 6) + timedelta(number) for number in range(3)]
    predictions = pl.DataFrame({"prediction_id": "ann", "predicted_at": times, "score": [0.9, 0.1, 0.8]})
    labels = pl.DataFrame(
        {"prediction_id": "ann", "label": [0, 1], "labeled_at": [times[0], times[2] - timedelta(hours=1)]}
    )
    project = Project(tmp_path, predictions=predictions, labels=labels)
    refused = cli("run", "--config", project.config)
    assert refused.status == 2
    assert 'match = "preceding"' in refused.stderr
    assert "composite" in refused.stderr
    project.configure('labels.match = "preceding"')
    project.backfill(day(2))
    assert project.query("SELECT actual, predicted FROM confusion_counts ORDER BY day").rows() == [
        ("0", "1"),
        ("1", "0"),
        (None, "1"),
    ]


def test_a_stray_repeat_on_another_day_shares_the_label(tmp_path):
    repeat = PREDICTIONS.head(1).with_columns(pl.col("predicted_at") + timedelta(2))
    project = Project(tmp_path, predictions=pl.concat([PREDICTIONS, repeat]), labels=LABELS)
    project.backfill(day(9))
    assert project.query("SELECT n_labeled FROM data_quality WHERE day = '2025-01-03'").item() == 51


def test_decisions_only(tmp_path):
    rows = pl.DataFrame(
        {"predicted_at": day(0), "prediction": ["cat", "dog", "dog", "Owl"], "label": ["cat", "dog", "owl", "owl"]}
    )
    project = Project(tmp_path, 'classes = ["cat", "dog", "owl"]\nlabels.table = "predictions"', predictions=rows)
    project.backfill(day(0))
    found = project.query("SELECT class, recall, roc_auc, ece FROM metrics WHERE window_days = 1 ORDER BY class")
    assert found.rows() == [
        ("cat", 1, None, None),
        ("dog", 1, None, None),
        ("owl", 0.5, None, None),
        (None, 2.5 / 3, None, None),
    ]


def test_the_negative_class_is_learned_once(tmp_path):
    labels = LABELS.with_columns(pl.col("label").replace_strict({1: "fraud", 0: "legit"}))
    project = Project(tmp_path, 'labels.positive = "fraud"', predictions=PREDICTIONS, labels=labels)
    project.run(day(9))
    project.change("UPDATE labels SET label = 'pending' WHERE prediction_id = 70")
    project.run(day(9))
    assert project.query("FROM data_quality")["n_bad_labels"].sum() == 1


@pytest.mark.parametrize(("column", "fault"), [("score", "bad scores"), ("label", "bad labels")])
def test_a_trickle_of_faults_passes_and_a_jump_fails(tmp_path, column, fault):
    rows = pl.concat(scored_rows(days=20, per_day=400, longest_delay=0), how="align")
    faulty = (pl.col("prediction_id").hash() % 20 == 0) | pl.col("prediction_id").is_between(6000, 6080)
    rows = rows.with_columns(pl.when(faulty).then(-1).otherwise(column).alias(column))
    project = Project(tmp_path, 'labels.table = "predictions"', predictions=pl.concat([rows, rows.slice(4000, 400)]))
    project.backfill(day(19))
    failed = project.query("SELECT day, problems FROM data_quality WHERE NOT passed")
    assert failed["day"].to_list() == [day(15)]
    assert fault in failed["problems"][0]


@pytest.mark.parametrize("most_rows", [10_000, 2_000])
def test_structured_text_ids_are_never_mistaken_for_each_other(tmp_path, monkeypatch, most_rows):
    monkeypatch.setattr("recallwatch.sources.pull.rows_per_batch", lambda *_: most_rows)
    number = pl.col("prediction_id")
    as_text = pl.format("user{}-ord{}", *(part.cast(pl.String).str.zfill(4) for part in (number // 100, number % 100)))
    predictions, labels = (rows.with_columns(prediction_id=as_text) for rows in scored_rows(days=4, per_day=2000))
    project = Project(tmp_path, predictions=predictions, labels=labels)
    project.backfill(day(9))
    assert project.query("SELECT sum(n_duplicates), sum(n_labeled) FROM data_quality").row(0) == (0, 8000)


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (
            "ALTER TABLE {table} ADD part INT; UPDATE {table} SET part = prediction_id % 50",
            'predictions.id = ["part", "prediction_id"]',
        ),
        (
            "ALTER TABLE {table} ALTER prediction_id TYPE DECIMAL({width}, 0) USING prediction_id + 1e18::BIGINT",
            "",
        ),
    ],
)
def test_unusual_ids_on_days_larger_than_a_batch(tmp_path, monkeypatch, plain, change, settings):
    monkeypatch.setattr("recallwatch.sources.pull.rows_per_batch", lambda *_: 30)
    project = Project(tmp_path, settings, predictions=PREDICTIONS, labels=LABELS)
    project.change(change.format(table="predictions", width=38) + ";" + change.format(table="labels", width=19))
    project.backfill(day(6))
    assert_same_history(project.history(), plain)


def test_a_promoted_shadow_counts_each_case_once(tmp_path):
    old, new = (
        rows.with_columns(model_version=pl.lit(name))
        for rows, name in ((PREDICTIONS[:200], "a"), (PREDICTIONS[100:], "b"))
    )
    project = Project(tmp_path, 'live_version = ["a", "b"]', predictions=pl.concat([old, new]), labels=LABELS)
    project.backfill(day(5))
    assert project.query("FROM metrics WHERE window_days = 1 AND segment IS NULL")["n"].to_list() == [50] * 6


def test_a_negative_class_that_never_occurred_is_not_learned(tmp_path):
    labels = LABELS.with_columns(label=2 * pl.col("label") - 1)
    project = Project(tmp_path, "labels.positive = 1", predictions=PREDICTIONS, labels=labels.clear())
    project.run(day(9))
    project.load(labels=labels)
    project.run(day(9))
    assert project.query("FROM data_quality")["n_labeled"].sum() == len(labels)


def test_a_stray_decision_is_counted_and_stops_nothing(tmp_path):
    decided = pl.when(prediction_id=7).then(pl.lit("timeout")).otherwise(pl.lit("legit"))
    settings = 'labels = { positive = "fraud", missing = "negative", wait_days = 3 }'
    labels = LABELS.filter(label=1).with_columns(label=pl.lit("fraud"))
    project = Project(tmp_path, settings, predictions=PREDICTIONS.with_columns(prediction=decided), labels=labels)
    project.run(day(9))
    assert project.query("FROM data_quality")["n_bad_decisions"].sum() == 1


def test_decisions_that_could_mean_either_class_are_refused(tmp_path, cli):
    predictions = PREDICTIONS.with_columns(prediction=(pl.col("score") >= 0.5).cast(pl.Int8))
    project = Project(
        tmp_path, "labels.positive = 2", predictions=predictions, labels=LABELS.with_columns(pl.col("label") + 1)
    )
    assert "predictions.positive" in cli("run", "--config", project.config).stderr


def test_a_row_with_two_faults_is_one_unusable_row(tmp_path):
    faulty = pl.col("prediction_id") % 10 < 3
    predictions = PREDICTIONS.with_columns(score=pl.when(~faulty).then("score"))
    project = Project(
        tmp_path, predictions=predictions, labels=LABELS.with_columns(label=pl.when(faulty).then(-1).otherwise("label"))
    )
    project.run(day(9))
    assert project.query("FROM data_quality")["passed"].all()
