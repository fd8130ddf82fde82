import shlex
import sys
import tomllib
from pathlib import Path

import pytest
import typer

from recallwatch.config import load_config
from recallwatch.files.folders import matching_files
from recallwatch.onboarding.patterns import pattern_for
from tests.files.onboarding import LABELS, PREDICTIONS, build, chosen


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


WAREHOUSES = {
    "default names": (
        {"predictions": PREDICTIONS, "labels": LABELS},
        {"predictions.score": "score", "labels.label": "label", "labels.time": "labeled_at", "segments": ["region"]},
    ),
    "unconventional names among other tables": (
        {
            "ml.risk_log": """SELECT 'tx' || i AS txn_ref, person AS user_id, t AS scoredAt,
                t + INTERVAL 1 DAY AS loaded_at,
                noise AS discount, p AS p_bad, if(p >= 0.35, 'DECLINE', 'APPROVE') AS action, r AS market,
                if(i < 2000, 'v1', 'v2') AS model_name, if(p < 0.1, 'low', 'high') AS band FROM cases""",
            "case_notes": """SELECT row_number() OVER () AS id, 'tx' || i AS txn, person AS user_id, coin AS escalated,
                if(i % 50 = 0, 'pending', if(y, 'Stolen', 'Genuine')) AS disposition, later AS closed_at FROM cases""",
            "users": "SELECT i AS user_id, coin AS is_active, t AS signup_at, noise AS share FROM cases LIMIT 2501",
        },
        {
            "predictions.table": "ml.risk_log", "predictions.id": "txn_ref", "predictions.time": "scoredAt",
            "predictions.score": "p_bad", "predictions.decision": "action", "predictions.positive": "DECLINE",
            "predictions.version": "model_name", "threshold": 0.35, "segments": ["market"],
            "labels.table": "case_notes", "labels.id": "txn", "labels.label": "disposition", "labels.time": "closed_at",
            "labels.positive": "Stolen", "labels.negative": "Genuine",
        },
    ),
    "names that say nothing": (
        {
            "a": "SELECT i AS k, t AS zeit, noise AS x1, p AS x2 FROM cases",
            "b": "SELECT row_number() OVER (ORDER BY noise) AS nr, i AS vorgang, coin AS c1, y AS c2 FROM cases",
        },
        {"predictions.score": "x2", "predictions.id": "k", "labels.id": "vorgang", "labels.label": "c2"},
    ),
    "a counter beside the real key": (
        {
            "scores": "SELECT i AS id, t AS created_at, p AS probability FROM cases",
            "reviews": "SELECT row_number() OVER (ORDER BY noise) AS id, i AS score_id, y AS is_fraud FROM cases",
        },
        {"predictions.id": "id", "labels.id": "score_id", "labels.label": "is_fraud"},
    ),
    "one table with no id": (
        {"log": "SELECT epoch_ms(t) AS ts, person AS user_id, p AS prediction, y AS actual, coin AS vip FROM cases"},
        {
            "predictions.time": "ts", "predictions.score": "prediction", "predictions.decision": "",
            "predictions.id": None, "labels.table": "log", "labels.label": "actual", "segments": ["vip"],
        },
    ),
    "only positives are listed": (
        {"predictions": PREDICTIONS, "chargebacks": "SELECT i AS prediction_id, later AS filed, r FROM cases WHERE y"},
        {"labels.missing": "negative", "labels.wait_days": 4, "labels.label": "", "labels.time": "filed"},
    ),
    "customers scored daily, labelled by day": (
        {
            "churn_scores": "SELECT i % 100 AS customer_id, t::DATE AS snapshot_date, p AS churn_prob FROM cases",
            "outcomes": "SELECT i % 100 AS customer_id, t::DATE AS snapshot_date, y AS churned FROM cases",
        },
        {"predictions.id": ["customer_id", "snapshot_date"], "labels.label": "churned", "labels.time": None},
    ),
    "customers scored daily, labelled later": (
        {
            "churn_scores": "SELECT i % 100 AS customer_id, t AS created_at, p AS churn_prob FROM cases",
            "outcomes": "SELECT i % 100 AS customer_id, t + INTERVAL 1 HOUR AS created_at, y AS churned FROM cases",
        },
        {"predictions.id": "customer_id", "labels.match": "preceding", "labels.time": "created_at"},
    ),
    "a score for each class": (
        {
            "pets": """SELECT t AS day, pet AS truth, 0.1 + 0.7 * (guess = 'dog')::INT AS p0,
                0.1 + 0.7 * (guess = 'cat')::INT AS p1, 0.1 + 0.7 * (guess = 'cow')::INT AS p2, noise AS blur,
                guess AS top
                FROM (SELECT *, if(y, 'cat', pet) AS guess FROM cases)"""
        },
        {"predictions.scores": {"dog": "p0", "cat": "p1", "cow": "p2"}, "predictions.decision": "top"},
    ),
    "both scores of a binary model": (
        {"mail": "SELECT t, p AS proba_spam, 1 - p AS proba_not_spam, if(y, 'spam', 'not spam') AS gold FROM cases"},
        {"predictions.score": "proba_spam", "labels.positive": "spam", "labels.negative": "not spam"},
    ),
    "a decision with its confidence": (
        {"pets": "SELECT t, pet AS true_label, if(y, 'cat', pet) AS pred_label, noise AS confidence FROM cases"},
        {"classes": ["cat", "cow", "dog"], "predictions.confidence": "confidence", "labels.label": "true_label"},
    ),
    "decisions only": (
        {"log": "SELECT t, if(y, 'spam', 'ham') AS outcome, if(p > 0.5, 'spam', 'ham') AS predicted FROM cases"},
        {"predictions.decision": "predicted", "predictions.score": None, "labels.positive": "spam"},
    ),
    "a stray label with a high score": (
        {"log": "SELECT t, p AS score, if(p > 0.998, 'sik', if(y, 'sick', 'well')) AS label FROM cases"},
        {"labels.positive": "sick", "labels.negative": "well"},
    ),
    "a score of the other class": (
        {"log": "SELECT t, 1 - p AS p_repaid, y::INT AS target FROM cases"},
        {"labels.positive": None, "predictions.low_is_positive": True},
    ),
    "unusual types and stray times": (
        {
            "predictions": """SELECT md5(i::VARCHAR)::UUID AS uid, p::DECIMAL(5, 4) AS score, [1] AS tags,
                {'a': 1} AS meta,
                r::ENUM('north', 'south', 'west') AS zone, NULL AS spare, INTERVAL 1 DAY AS took,
                coalesce(['infinity', '9999-12-31', '1970-01-01'][i]::TIMESTAMPTZ, t) AS "when" FROM cases""",
            "labels": "SELECT md5(i::VARCHAR)::UUID::VARCHAR AS uid, y::FLOAT AS label, later::DATE AS day FROM cases",
        },
        {"predictions.id": "uid", "predictions.time": "when", "segments": ["zone"], "labels.positive": None},
    ),
    "scores named for classes that do not add up": (
        {"log": "SELECT t, pet AS label, p AS cat_score, noise AS dog_score, u(i, 'z') AS cow_score FROM cases"},
        {"predictions.scores": {"cat": "cat_score", "dog": "dog_score", "cow": "cow_score"}},
    ),
    "nothing flagged, and no positive yet": (
        {
            "predictions": PREDICTIONS.replace("r AS region", "0 AS prediction"),
            "labels": "SELECT i AS prediction_id, 0 AS label FROM cases WHERE i % 5 = 0",
        },
        {"predictions.decision": "prediction", "labels.missing": None},
    ),
    "logits": (
        {"log": "SELECT t, ln((p + 1e-9) / (1 - p)) AS logit, y AS target FROM cases"},
        {"predictions.score_type": "logit", "threshold": 0.0},
    ),
    "points with a decision": (
        {"log": "SELECT t, (1000 * p)::INT AS risk_score, (1000 * p)::INT >= 600 AS flagged, y AS target FROM cases"},
        {"predictions.score_type": "rank", "threshold": 600, "predictions.decision": "flagged"},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", WAREHOUSES)
def test_init_finds_what_a_person_would(cli, name):
    tables, expected = WAREHOUSES[name]
    build(**tables)
    settings = chosen(cli)
    assert {key: settings.get(key) for key in expected} == expected


def test_init_says_what_it_chose_and_what_to_run(cli):
    build(predictions=PREDICTIONS, labels=LABELS)
    outcome = cli("init", "warehouse.duckdb", "--config", "ops/a b.toml", "--timezone", "Asia/Tokyo", "--monitor", "m")
    assert "half of the labels come within 2 days, and 99% by day 4" in outcome.stdout
    assert f"recallwatch backfill --config '{Path.cwd()}/ops/a b.toml'" in outcome.stdout
    assert "# wait_days = 4" in Path("ops/a b.toml").read_text()
    monitor = load_config("ops/a b.toml").monitors["m"]
    assert (monitor.database.resolve(), monitor.timezone) == (Path.cwd() / "warehouse.duckdb", "Asia/Tokyo")


def test_init_never_overwrites(cli):
    Path("recallwatch.toml").write_text("mine")
    outcome = cli("init", "warehouse.duckdb")
    assert (outcome.status, Path("recallwatch.toml").read_text()) == (2, "mine")
    assert "never overwrites" in outcome.stderr


UNCLEAR = {
    "score": (PREDICTIONS.replace("p AS score", "p AS score_a, p * 0.9 AS score_b"), "'score_a', 'score_b'", "score_b"),
    "live-version": (
        f"FROM ({PREDICTIONS}), (VALUES ('old'), ('new')) versions(model_version)",
        "'new', 'old'",
        "old",
    ),
    "threshold": (PREDICTIONS.replace("p AS score", "100 * p AS score"), "From which score", "70"),
}


@pytest.mark.parametrize("option", UNCLEAR)
def test_with_no_terminal_an_unclear_choice_names_the_candidates(cli, option):
    query, candidates, answer = UNCLEAR[option]
    build(predictions=query, labels=LABELS)
    outcome = cli("init", "warehouse.duckdb")
    assert (outcome.status, Path("recallwatch.toml").exists()) == (2, False)
    assert candidates in outcome.stderr and f"--{option}" in outcome.stderr
    settings = chosen(cli, "warehouse.duckdb", f"--{option}", answer)
    assert answer in (str(value).removesuffix(".0") for value in settings.values())


def test_at_a_terminal_it_asks(cli, monkeypatch):
    build(fraud_scores=PREDICTIONS, spam_scores=PREDICTIONS, labels=LABELS)
    typed = iter(["7", "2"])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(typer, "prompt", lambda *_, **__: next(typed))
    outcome = cli("init", "warehouse.duckdb", "--json")
    assert "1. fraud_scores\n  2. spam_scores" in outcome.stderr
    assert (outcome.json["monitor"], outcome.json["settings"]["predictions.table"]) == ("spam", "spam_scores")


def test_a_segment_past_the_limit_is_refused(cli):
    build(predictions=PREDICTIONS.replace("r AS", "'u' || i AS visitor, r AS"), labels=LABELS)
    outcome = cli("init", "warehouse.duckdb", "--segment", "visitor")
    assert outcome.status == 2 and "'visitor' holds 4,000 different values" in outcome.stderr
    assert chosen(cli)["segments"] == ["region"]


def test_daily_files_become_a_pattern_and_keep_their_format(cli):
    columns = """lpad(i::VARCHAR, 6, '0') AS "Case ID", strftime(t, '%d/%m/%Y') AS "Scored On",
                 replace(printf('%.1f%%', 100 * p), '.', ',') AS "Risk" """
    days = {f"logs/2026/01-0{day}.csv": f"SELECT {columns} FROM cases WHERE i // 100 = {day - 1}" for day in (1, 2, 3)}
    outcomes = """SELECT lpad(i::VARCHAR, 6, '0') AS case_id, if(y, 'Yes', 'no') AS outcome FROM cases WHERE i < 300"""
    build(**days, **{"outcomes.jsonl.gz": outcomes})
    refused = cli("init", *days, "outcomes.jsonl.gz")
    assert refused.status == 2 and "--date-format" in refused.stderr
    settings = chosen(cli, *days, "outcomes.jsonl.gz", "--date-format", "dmy")
    expected = {"file": "logs/*/*.csv", "id": "Case ID", "time": "Scored On", "score": "Risk", "date_format": "dmy"}
    assert {key: settings[f"predictions.{key}"] for key in expected} == expected
    assert "predictions.score_type" not in settings


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        (["/a/preds_2026-01-01.csv.gz", "/a/preds_2026-01-11.csv.gz"], "/a/preds_*.csv.gz"),
        (["/a/year=2026/day=1/part.parquet", "/a/year=2026/day=2/part.parquet"], "/a/year=*/day=*/part.parquet"),
        (["/a/dt=x/part-00000.snappy.parquet", "/a/dt=y/part-00000.snappy.parquet"], "/a/dt=*/part-*.snappy.parquet"),
        (["/a/b1c2d.csv", "/a/b7e9d.csv"], "/a/*.csv"),
        (["/a/x.csv", "/a/old/y.csv"], "/a/**/*.csv"),
        (["/a [x]/b [final] 1.csv", "/a [x]/b [final] 2.csv"], "/a [x]/b [[]final] *.csv"),
    ],
)
def test_a_pattern_will_match_later_files(files, pattern):
    assert pattern_for([Path(file) for file in files]) == Path(pattern)


@pytest.mark.parametrize("files", [["a [final] 1.csv", "a [final] 2.csv"], ["~old.csv"]])
def test_a_files_name_may_have_signs_that_mean_something_in_a_path(cli, files):
    build(**{f"./{name}": "SELECT t, p AS score, y AS label FROM cases" for name in files})
    chosen(cli, *files)
    [monitor] = load_config("recallwatch.toml").monitors.values()
    assert matching_files(monitor.predictions.file) == [Path.cwd() / name for name in files]


def test_names_from_the_data_stay_text_in_the_configuration(cli):
    odd = 'a"\n[x]\\'
    build(log=f"""SELECT t, p AS score, if(y, '{odd}', '#fine') AS label, r AS "it's\n#" FROM cases""")
    chosen(cli)
    [monitor] = tomllib.loads(Path("recallwatch.toml").read_text())["monitors"].values()
    assert (monitor["labels"]["positive"], monitor["segments"]) == (odd, ["it's\n#"])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({}, "holds no rows"),
        ({"users": "SELECT i, r FROM cases"}, "Found no column of scores or decisions. users has 'i', 'r'"),
        ({"predictions": PREDICTIONS.replace(", r AS region", "")}, "Found no labels"),
        ({"predictions": PREDICTIONS}, "--label"),
        ({"predictions": PREDICTIONS, "labels": LABELS.replace("y AS", "'legit' AS")}, "--positive"),
    ],
)
def test_sources_that_cannot_be_monitored_are_explained(cli, tables, message):
    build(**tables)
    outcome = cli("init", "warehouse.duckdb")
    assert outcome.status == 2 and message in outcome.stderr


def test_a_file_with_no_dates_gets_a_working_evaluate_command(cli, shared_data):
    outcome = cli("init", shared_data / "csv_as_saved/snacks.csv")
    assert outcome.status == 2 and "has no column of dates" in outcome.stderr
    command = shlex.split(outcome.stderr.strip().splitlines()[-1])
    assert cli(*command[1:], "--json").json["n"] == 952


def test_one_outcome_column_per_class(cli, shared_data):
    settings = chosen(cli, shared_data / "csv_as_saved/world_cup_matches_women.csv")
    assert settings["predictions.scores"] == {"1": "prob1", "tie": "probtie", "2": "prob2"}
    assert settings["labels.outcomes"] == {"1": "prob1_outcome", "tie": "probtie_outcome", "2": "prob2_outcome"}
