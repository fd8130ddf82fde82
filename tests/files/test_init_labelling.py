"""Models that choose their own labels, from `init` to their true recall."""

from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import recallwatch

N, DAYS = 120_000, 40
PAYMENTS = "SELECT i AS payment_id, t AS scored_at, p AS score, region"
HOLDOUT = f"{PAYMENTS}, held AS is_holdout FROM cases"
CHARGEBACKS = "SELECT i AS payment_id, later AS filed_at FROM cases WHERE y AND (held OR NOT flagged)"
REVIEWS = """SELECT i AS payment_id, if(y, 'fraud', 'legit') AS verdict, t + INTERVAL 3 HOUR AS reviewed_at
             FROM cases WHERE flagged AND NOT held AND u < 0.3"""
LABELS = "SELECT i AS payment_id, y AS label, later AS labeled_at"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(separation, held_share=0.02, **sources):
    """Each keyword is a table, or a file if it has a dot. Returns what to give `init`, and the true recall."""
    rng = np.random.default_rng(3)
    y = rng.random(N) < 0.08
    p = expit(np.log(0.08 / 0.92) + separation * (rng.normal(size=N) + separation * y) - separation**2 / 2)
    t = np.datetime64("2026-01-01", "ms") + (np.arange(N) * DAYS * 86_400 // N).astype("timedelta64[s]")
    columns = {"i": np.arange(N), "t": t, "later": t + rng.integers(1, 90, N).astype("timedelta64[h]"), "p": p, "y": y}
    columns |= {"flagged": p >= 0.5, "held": rng.random(N) < held_share, "u": rng.random(N)}
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.register("cases", pl.DataFrame(columns | {"region": rng.choice(["north", "south"], N)}))
        for name, query in sources.items():
            connection.execute(f"COPY ({query}) TO '{name}'" if "." in name else f"CREATE TABLE {name} AS {query}")
    return list(dict.fromkeys(name if "." in name else "warehouse.duckdb" for name in sources)), np.mean(p[y] >= 0.5)


def init(cli, *arguments):
    outcome = cli("init", *arguments, "--json")
    assert outcome.status == 0, outcome.stderr
    return outcome.json["settings"], " ".join(outcome.json["findings"])


def measured(cli):
    outcome = cli("backfill", "--as-of", "2026-02-09")
    assert outcome.status == 0, outcome.stderr
    return recallwatch.evaluate(recallwatch.window(first="2026-01-01", last="2026-02-03"))


def assert_holds(found, recall, widest):
    assert found.recall_lower < recall < found.recall_upper < found.recall_lower + widest


def test_a_review_queue_gives_the_true_recall_and_a_lower_threshold(cli):
    given, recall = build(
        2.15, payments=f"{PAYMENTS} FROM cases", reviews=f"{LABELS} FROM cases WHERE flagged OR u < 0.01"
    )
    settings, said = init(cli, *given)
    assert "no fair sample" in said
    assert not {"labels.censored", "labels.weight"} & set(settings)
    assert recall == pytest.approx(0.49, abs=0.02)
    assert_holds(measured(cli), recall, 0.2)
    assert recallwatch.threshold(recallwatch.window(), min_recall=0.9).threshold < 0.5


def test_a_queue_of_unsure_answers_among_several_classes_gives_the_true_accuracy(cli):
    rng, n, names = np.random.default_rng(4), 20_000, np.array(["billing", "cancel", "tech"])
    y = rng.integers(3, size=n)
    p = softmax(2 * (rng.normal(size=(n, 3)) + 2 * np.eye(3)[y]), axis=1)
    created = np.datetime64("2026-01-01", "ms") + (np.arange(n) % 20).astype("timedelta64[D]")
    tickets = pl.DataFrame({"ticket": np.arange(n), "created": created, "intent": names[p.argmax(1)], "p": p.max(1)})
    tickets.write_parquet("tickets.parquet")
    reviewed = (p.max(1) < 0.7) | (rng.random(n) < 0.05)
    reviews = tickets.select(
        "ticket", true_intent=names[y], reviewed_at=created + rng.integers(3, size=n).astype("timedelta64[D]")
    )
    reviews.filter(reviewed).write_csv("reviews.csv")
    settings, said = init(cli, "tickets.parquet", "reviews.csv")
    assert (settings["predictions.decision"], settings["predictions.confidence"]) == ("intent", "p")
    assert "no fair sample" in said
    assert measured(cli).accuracy == pytest.approx(np.mean(p.argmax(1) == y), abs=0.02)


BLOCKING = {
    "chargebacks": ({"payments": HOLDOUT, "chargebacks": CHARGEBACKS}, {"predictions.holdout": "is_holdout"}),
    "with reviews": (
        {"payments": HOLDOUT, "chargebacks": CHARGEBACKS, "reviews": REVIEWS},
        {"predictions.holdout": "is_holdout", "labels.table": None},
    ),
    "reviews and no holdout, in files": (
        {
            "scored.parquet": f"{PAYMENTS} FROM cases",
            "disputes.csv": "SELECT i AS payment_id, later AS opened FROM cases WHERE y AND NOT flagged",
            "manual_checks.jsonl": REVIEWS.replace("AND NOT held", ""),
        },
        {"predictions.holdout": None, "labels.file": None},
    ),
    "the action is logged, and an arm in words": (
        {
            "log.csv": f"""{PAYMENTS}, if(flagged AND NOT held, 'DECLINE', 'APPROVE') AS action,
                           if(held, 'Control', 'Treated') AS arm FROM cases""",
            "claims.parquet": CHARGEBACKS,
        },
        {"predictions.holdout": "arm", "predictions.holdout_value": "Control", "threshold": 0.5},
    ),
    "a name that says nothing, set only for flagged rows": (
        {
            "payments": f"{PAYMENTS}, flagged AS prediction, if(held AND flagged, 'Y', 'N') AS lane_b FROM cases",
            "chargebacks": CHARGEBACKS,
        },
        {"predictions.holdout": "lane_b", "segments": ["region"]},
    ),
    "blocked rows have no label": (
        {"payments": HOLDOUT, "outcomes": f"{LABELS} FROM cases WHERE held OR NOT flagged"},
        {"predictions.holdout": "is_holdout", "labels.missing": None},
    ),
    "blocked rows are called negative, in one file": (
        {
            "all.csv": """SELECT t AS ts, p AS score, held::INT AS LetThrough,
                                 (y AND (held OR NOT flagged))::INT AS label FROM cases"""
        },
        {"predictions.holdout": "LetThrough", "labels.missing": "negative"},
    ),
}


@pytest.mark.parametrize(("sources", "expected"), BLOCKING.values(), ids=BLOCKING)
def test_a_model_that_blocks_gives_the_true_recall(cli, sources, expected):
    given, recall = build(2.9, **sources)
    settings, said = init(cli, *given)
    assert {key: settings.get(key) for key in expected} == expected
    assert settings["labels.censored"] == "flagged"
    assert "block what it flags" in said
    assert recall == pytest.approx(0.75, abs=0.02)
    assert_holds(measured(cli), recall, 0.08)


@pytest.mark.parametrize("payments", [PAYMENTS, PAYMENTS.replace("p AS score", "flagged AS blocked")])
def test_with_nothing_let_through_or_reviewed_recall_is_unknown(cli, payments):
    given, _ = build(2.9, 0, payments=f"{payments} FROM cases", chargebacks=CHARGEBACKS)
    settings, said = init(cli, *given)
    assert settings["labels.censored"] == "flagged"
    assert "cannot be known" in said
    assert measured(cli).recall is None
    picks = recallwatch.sample(recallwatch.window(to_label=True), budget=100)
    assert (picks.n_flagged_to_label, picks.rows["sample_weight"].n_unique()) == (100, 1)


@pytest.mark.parametrize("labels", [f"{LABELS} FROM cases", "SELECT i AS payment_id, later AS at FROM cases WHERE y"])
def test_a_holdout_column_alone_is_no_sign_of_blocking(cli, labels):
    given, _ = build(2.9, payments=HOLDOUT, outcomes=labels)
    settings, said = init(cli, *given)
    assert not {"labels.censored", "predictions.holdout"} & set(settings)
    assert "block" not in said
    assert "fair sample" not in said


@pytest.mark.parametrize("name", ["sample_weight", "Weight", "samplingWt"])
def test_known_weights_are_used(cli, name):
    audit = f"{LABELS}, if(p > 0.1, 5, 50) AS {name} FROM cases WHERE u < if(p > 0.1, 0.2, 0.02)"
    given, recall = build(2.9, **{"payments": f"{PAYMENTS} FROM cases", "audit.csv": audit})
    settings, said = init(cli, *given)
    assert settings["labels.weight"] == name
    assert "known weights" in said
    if name == "sample_weight":
        assert_holds(measured(cli), recall, 0.15)


def test_two_tables_of_labels_are_asked_about(cli):
    audit = "SELECT i AS payment_id, y AS is_fraud FROM cases WHERE u < 0.05"
    given, _ = build(2.9, payments=HOLDOUT, chargebacks=CHARGEBACKS, annotations=audit)
    outcome = cli("init", *given)
    assert outcome.status == 2
    assert all(word in outcome.stderr for word in ("chargebacks", "annotations", "--labels"))
    assert not Path("recallwatch.toml").exists()
    assert init(cli, *given, "--labels", "annotations")[0]["labels.label"] == "is_fraud"
