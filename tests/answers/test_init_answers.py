"""`init` recognises abstentions, reviewers and placeholders, and says so."""

import pytest

import recallwatch
from tests.files.onboarding import LABELS, PREDICTIONS, build

VOTES = """SELECT i AS prediction_id, who AS {column}, {label} AS label, later + to_minutes(turn) AS labeled_at
           FROM cases, (VALUES ('ana', 1), ('ben', 2), ('cy', 3)) people(who, turn)"""
PETS = "SELECT i AS prediction_id, t AS predicted_at, {decision} AS prediction FROM cases"
PET_LABELS = "SELECT i AS prediction_id, {label} AS label FROM cases"
ABSENT = None

CASES = {
    "a band of scores goes to review": (
        "SELECT i AS prediction_id, t AS predicted_at, p AS score, "
        "CASE WHEN p >= 0.6 THEN 'decline' WHEN p >= 0.3 THEN 'MANUAL_REVIEW' ELSE 'approve' END AS action FROM cases",
        LABELS,
        {"predictions.decision": "action", "predictions.abstain": ["MANUAL_REVIEW"], "predictions.positive": "decline"},
        "'MANUAL_REVIEW', taken to be no answer",
    ),
    "review is the only way to flag": (
        "SELECT i AS prediction_id, t AS predicted_at, p AS score, if(p > 0.3, 'review', 'ok') AS action FROM cases",
        LABELS,
        {"predictions.abstain": ABSENT, "predictions.positive": "review"},
        "Label delay",
    ),
    "hand-offs, refusals and placeholders": (
        PETS.format(decision="CASE i % 10 WHEN 0 THEN 'HANDOFF' WHEN 1 THEN 'I cannot help with that.' ELSE pet END"),
        PET_LABELS.format(label="if(i % 7 = 0, 'Pending review', pet)"),
        {"classes": ["cat", "cow", "dog"], "predictions.abstain": ["HANDOFF", "I cannot help with that."]},
        "14.3% of the labels are 'Pending review'",
    ),
    "a class that the model lacks, and a typo": (
        PETS.format(decision="pet"),
        PET_LABELS.format(label="coalesce(['coww', 'yak'][i], if(i % 9 = 0, 'hen', pet))"),
        {"classes": ["cat", "cow", "dog", "yak"]},
        "never answers the labels",
    ),
    "no decision": (
        PETS.format(decision="if(i % 4 = 0, NULL, y)"),
        LABELS,
        {"predictions.abstain": ABSENT, "labels.ignore": ABSENT},
        "25.0% of the rows have no decision",
    ),
    "corrections by another person": (
        PREDICTIONS,
        VOTES.format(column="reviewer", label="y = (turn = 1)") + " WHERE turn = 1 OR (turn = 2 AND i % 20 = 0)",
        {"labels.reviewer": ABSENT},
        "counts as a correction",
    ),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_init_writes_and_says_what_it_saw(cli, name):
    predictions, labels, expected, said = CASES[name]
    build(predictions=predictions, labels=labels)
    outcome = cli("init", "warehouse.duckdb", "--json")
    assert outcome.status == 0, outcome.stderr
    assert {path: outcome.json["settings"].get(path) for path in expected} == expected
    assert said in " ".join(outcome.json["findings"])


def test_three_reviewers_vote_1_1_0_and_the_last_does_not_win(cli):
    build(predictions=PREDICTIONS, labels=VOTES.format(column="annotator_id", label="y AND turn < 3"))
    assert "The majority counts" in cli("init", "warehouse.duckdb").stdout
    assert cli("backfill", "--as-of", "2026-02-20").status == 0
    found = recallwatch.evaluate(recallwatch.window(first="2026-01-01", last="2026-02-09"))
    assert found.n_labeled == 4000
    assert found.tp + found.fn == found.reviewers.n_disputed > 900


def test_init_names_the_file_that_stands_where_its_folder_should(cli):
    build(predictions=PREDICTIONS, labels=LABELS)
    outcome = cli("init", "warehouse.duckdb", "--config", "warehouse.duckdb/recallwatch.toml")
    assert (outcome.status, "warehouse.duckdb is not a folder" in outcome.stderr) == (2, True)
