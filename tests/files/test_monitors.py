import gzip
import json

import polars as pl

from tests.support import Project, assert_same_history, day, scored_rows


def test_files_as_saved_give_the_tables_of_the_clean_warehouse(tmp_path):
    predictions, labels = scored_rows(days=14, per_day=30)
    predictions = predictions.with_columns(pl.col("score").round(3))
    clean = Project(tmp_path / "clean", 'segments = ["region"]', predictions=predictions, labels=labels)
    clean.backfill(day(13))

    settings = 'predictions = { file = "logs/*.csv", encoding = "cp1252" }\nlabels = { file = "labels.jsonl.gz" }'
    saved = Project(tmp_path / "saved", f'segments = ["region"]\n{settings}')
    (saved.folder / "logs").mkdir()
    for part, rows in enumerate(predictions.iter_slices(200)):
        lines = [f"{id:05};{at:%d.%m.%Y %H:%M:%S};{score:.1%} ; {region}" for id, at, score, region in rows.rows()]
        lines = [line[:17] + line[17:].replace(".", ",") for line in lines]
        text = "\r\n".join(["Übersicht €;;;", ";;;", "Prediction ID;Predicted At;SCORE;Region", *lines, ";;;"])
        (saved.folder / f"logs/{part}.csv").write_bytes(text.encode("cp1252"))
    records = labels.select(
        pl.col("prediction_id").cast(pl.String).str.zfill(5),
        pl.col("labeled_at").dt.epoch("ms"),
        label=pl.col("label").cast(pl.String).replace({"1": " 1.0", "0": "0"}),
    )
    (saved.folder / "labels.jsonl.gz").write_bytes(gzip.compress(records.write_ndjson().encode()))
    saved.backfill(day(13))
    assert_same_history(saved.history(), clean.history())


def test_a_failed_expectation_fails_its_day_and_a_warning_does_not(tmp_path):
    predictions, labels = scored_rows(days=4, per_day=50)
    amount = pl.when(pl.col("prediction_id") == 60).then(-1).when(pl.col("prediction_id") == 110).then(900).otherwise(5)
    project = Project(
        tmp_path, 'suite = "suite.json"', predictions=predictions.with_columns(amount=amount), labels=labels
    )
    between = {"type": "expect_column_values_to_be_between"}
    expectations = [
        between | {"kwargs": {"column": "amount", "min_value": 0}},
        between | {"kwargs": {"column": "amount", "max_value": 100}, "severity": "warning"},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": expectations}))
    project.backfill(day(3))
    days = project.query("SELECT passed, problems::VARCHAR AS problems FROM data_quality ORDER BY day")
    assert days["passed"].to_list() == [True, False, True, True]
    assert "expect_column_values_to_be_between(amount): 1 of 50 rows fail" in days["problems"][1]
    assert "warning: " in days["problems"][2]


def test_a_day_in_parts_is_not_failed_for_the_size_of_a_part(tmp_path, monkeypatch):
    monkeypatch.setattr("recallwatch.sources.pull.rows_per_batch", lambda *_: 30)
    predictions, labels = scored_rows(days=2, per_day=50)
    project = Project(tmp_path, 'suite = "suite.json"', predictions=predictions, labels=labels)
    project.change("ALTER TABLE predictions ADD took INTERVAL DEFAULT INTERVAL 1 SECOND")
    project.change("UPDATE predictions SET took = NULL WHERE prediction_id = 60")
    expectations = [
        {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 50}},
        {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "took"}},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": expectations}))
    project.backfill(day(1))
    quality = project.query("FROM data_quality ORDER BY day")
    assert quality["passed"].to_list() == [True, False]
    assert "row_count_to_equal: not checked" in quality["problems"][0]
