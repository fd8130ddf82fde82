"""`init` checks its reading against the data: which class, which way up, which threshold, and which files."""

from pathlib import Path

import duckdb
import pytest
import xlsxwriter

from recallwatch.config import load_config
from recallwatch.files.folders import is_matched
from tests.files.onboarding import LABELS, PREDICTIONS, build, chosen


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


WORDS = "if(y, 'fraud', 'legit')"
MOVED = "p >= CASE WHEN t < '2026-01-15' THEN 0.5 WHEN t < '2026-02-01 12:00' THEN 0.2 ELSE 0.7 END"
READINGS = {
    "confidence in the answer": (
        f"greatest(p, 1 - p) AS score, if(p >= 0.5, 'fraud', 'legit') AS answer, {WORDS} AS truth",
        [],
        {"predictions.confidence": "score", "predictions.decision": "answer", "labels.positive": "fraud"},
    ),
    "confidence under a low threshold": (
        "if(p >= 0.2, p, 1 - p) AS score, (p >= 0.2)::INT AS prediction, y AS label",
        [],
        {"predictions.confidence": "score", "predictions.score": None},
    ),
    "a score of the common class": (
        f"1 - p AS score, p < 0.3 AS prediction, {WORDS} AS label",
        [],
        {
            "labels.positive": "fraud",
            "predictions.low_is_positive": True,
            "predictions.positive": "false",
            "threshold": 0.7,
        },
    ),
    "a credit score": (
        "(850 - 500 * p)::INT AS score, y::INT AS label",
        ["--threshold", "600"],
        {"labels.positive": None, "predictions.low_is_positive": True, "threshold": 600},
    ),
    "a model of the zeros": (
        "p AS score, (NOT y)::INT AS label",
        [],
        {"labels.positive": "0", "predictions.low_is_positive": None},
    ),
    "the class that was given": (
        "p AS score, y AS label",
        ["--positive", "0"],
        {"labels.positive": "false", "predictions.low_is_positive": True},
    ),
    "outliers in both columns": (
        "0.5 - p AS score, if(p > 0.5, -1, 1) AS prediction, if(y AND p > 0.2, -1, 1) AS label",
        ["--positive=-1"],
        {
            "labels.positive": "-1",
            "labels.ignore": None,
            "predictions.low_is_positive": True,
            "predictions.positive": None,
        },
    ),
    "a threshold that moved": (
        f"p AS score, {MOVED} AS flagged, y AS label",
        [],
        {"threshold": [{"value": 0.5}, {"from": "2026-01-15", "value": 0.2}, {"from": "2026-02-02", "value": 0.7}]},
    ),
    "decisions that people overrule": (
        "p AS score, (p >= 0.3) <> (noise < 0.03) AS prediction, y AS label",
        [],
        {"threshold": 0.3},
    ),
    "a decision to hold a row": (
        "p AS score, if(p >= 0.3, 'hold', 'allow') AS action, y AS label",
        [],
        {"predictions.decision": "action", "predictions.positive": "hold", "threshold": 0.3},
    ),
    "a decision to hold a row, and no score": (
        "if(p >= 0.3, 'On hold', 'Allowed') AS action, y AS label",
        [],
        {"predictions.decision": "action", "predictions.positive": "On hold"},
    ),
    "a holdout that is a segment too": (
        "p AS score, y AS label, coin AS is_holdout",
        ["--segment", "Is Holdout"],
        {"segments": ["is_holdout"]},
    ),
    "a score that was named twice": (
        "p AS score, y AS label",
        ["--score", "score,score"],
        {"predictions.score": "score"},
    ),
    "records in order of score": (
        "list_reverse_sort([{score: p, label: 'spam'}, {score: 1 - p, label: 'ham'}]) AS output, "
        "[if(y, 'spam', 'ham')] AS label",
        [],
        {"predictions.score": "output.spam", "labels.label": "label", "labels.positive": "spam"},
    ),
    "only the best record": (
        "to_json([{label: if(p > 0.5, 'spam', 'ham'), score: greatest(p, 1 - p)}]) AS output, "
        "if(y, 'spam', 'ham') AS truth",
        [],
        {"predictions.confidence": "output[0].score", "predictions.decision": "output[0].label"},
    ),
    "most rows blocked": (
        "p AS score, p >= 0.05 AS flagged, noise < 10 * p AND p < 0.05 AS label",
        [],
        {"predictions.low_is_positive": None, "predictions.positive": None},
    ),
    "blocked with no score": (
        "coin AND y AS flagged, NOT (coin AND y) AND noise < 0.7 AS label",
        ["--label", "label"],
        {"predictions.positive": None},
    ),
    "constants beside the scores": (
        "[{shape: [1, 2], data: [1 - p, p]}] AS outputs, y::INT AS label",
        [],
        {"predictions.score": "outputs[0].data[1]", "predictions.decision": None},
    ),
    "answers and scores in order": (
        "if(p > 0.5, ['spam', 'ham'], ['ham', 'spam']) AS answers, list_reverse_sort([p, 1 - p]) AS scores, "
        "if(y, 'spam', 'ham') AS truth",
        [],
        {"predictions.confidence": "scores[0]", "predictions.decision": "answers[0]"},
    ),
    "a vector that was named": (
        "[1 - p, p] AS v, [noise, 1 - noise] AS w, y::INT AS label",
        ["--score", "v"],
        {"predictions.score": "v[1]"},
    ),
}


@pytest.mark.parametrize("name", READINGS)
def test_the_reading_follows_the_data(cli, name):
    columns, options, expected = READINGS[name]
    build(log=f"SELECT t, {columns} FROM cases")
    settings = chosen(cli, "warehouse.duckdb", *options)
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("1 - p AS score, if(y AND p > 0.3, 'returned', 'kept') AS label", [], "Which label is the one"),
        (
            "greatest(p, 1 - p) AS score, if(p > 0.5, 'POSITIVE', 'NEGATIVE') AS label",
            [],
            "If label is that answer",
        ),
        ("pet AS prediction, if(y, 'cat', pet) AS label", ["--positive", "cat"], "--positive cannot be used"),
        ("p > 0.5 AS prediction, y AS label", ["--threshold", "0.3"], "--threshold cannot be used"),
        ("1 - p AS score, NOT (y AND p > 0.3) AS is_legit", ["--label", "is_legit"], "Which label is the one"),
        ("p AS score, y AS label", ["--live-version", "a"], "--live-version cannot be used"),
        ("p AS score, y AS label", ["--positive", "fraud"], "--positive is 'fraud', but there are only"),
        ("p AS score, y AS label", ["--holdout", "score"], "cannot be both output and holdout"),
        ("NULL::DOUBLE AS risk, y AS label", ["--score", "risk"], "'risk' of log holds no scores"),
        ("p AS score, NULL::INT AS spare, y AS label", ["--decision", "spare"], "'spare' of log is empty"),
        ("p AS score, NULL::DATE AS spare, y AS label", ["--time", "spare"], "'spare' of log is empty"),
        ("p AS score, NULL::TEXT AS spare, y AS label", ["--id", "spare"], "'spare' of log is empty"),
        ("p / 2 AS p_a, p / 2 AS p_b, 1 - p AS p_c, NULL::TEXT AS label", ["--label", "label"], "holds no labels"),
    ],
)
def test_it_asks_or_refuses_where_it_cannot_tell(cli, columns, options, message):
    build(log=f"SELECT t, {columns} FROM cases")
    outcome = cli("init", "warehouse.duckdb", *options)
    assert (outcome.status, Path("recallwatch.toml").exists()) == (2, False)
    assert message in " ".join(outcome.stderr.split())


def test_patterns_match_later_files_of_their_own_table_alone(cli):
    undated = PREDICTIONS.replace("t AS predicted_at, ", "")
    build(**{"lake/scored/2026/01/05/part-00000.parquet": undated, "lake/truth_20260106.csv": LABELS})
    Path("lake/server.log").write_text("started on port 80\nlistening now for all\n")
    assert chosen(cli, "lake")["predictions.time"] == "path_date"
    [monitor] = load_config("recallwatch.toml").monitors.values()
    later = [Path("lake/scored/2027/02/01/hour=3/a1.parquet"), Path("lake/truth_20270101.csv")]
    found = [[is_matched(file, side.file) for file in later] for side in (monitor.predictions, monitor.labels)]
    assert found == [[True, False], [False, True]]


def test_each_sheet_of_a_workbook_is_a_table(cli):
    build(a=PREDICTIONS.replace("t AS", "t::VARCHAR AS"), b="SELECT i AS prediction_id, y AS label FROM cases")
    with xlsxwriter.Workbook("model.xlsx") as book, duckdb.connect("warehouse.duckdb") as tables:
        for name, table in {"Scores": "a", "Reviews": "b"}.items():
            sheet, rows = book.add_worksheet(name), tables.sql(f"FROM {table} LIMIT 400")
            for number, row in enumerate([rows.columns, *rows.fetchall()]):
                sheet.write_row(number, 0, row)
    settings = chosen(cli, "model.xlsx")
    assert (settings["predictions.sheet"], settings["labels.sheet"]) == ("Scores", "Reviews")
