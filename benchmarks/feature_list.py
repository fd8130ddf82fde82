"""What benchmarks.features times: a monitor for each feature, and the commands that are tried on it."""

from dataclasses import dataclass, field

from benchmarks.feature_places import (
    Place,
    in_daily_csv,
    in_delta,
    in_duckdb,
    in_iceberg,
    in_postgres,
    in_sqlite,
    in_workbooks,
    on_s3,
)
from benchmarks.inputs import INPUTS
from benchmarks.warehouse import FIRST_DAY, uniform

DAYS = 120
KEYS = "prediction_id, predicted_at, region"
PREDICTIONS, LABELS = f"SELECT {KEYS}, score FROM rows", "SELECT prediction_id, label, labeled_at FROM rows"
CHANCE, DAY = uniform(3), f"(predicted_at::DATE - DATE '{FIRST_DAY}')"
IS_REVIEWED, IS_HOLDOUT = f"score >= 0.5 OR {CHANCE} < 0.05", f"{CHANCE} < 0.05"
INTENT = f"'intent_' || floor({uniform(4)} * 10)::INT"
ANSWER = f"CASE WHEN {CHANCE} < 0.05 THEN 'HANDOFF' WHEN {CHANCE} < 0.15 THEN 'intent_0' ELSE {INTENT} END"
INTENTS = f"classes = {[f'intent_{k}' for k in range(10)]}"
TAGS = {"hate": 5, "spam": 6, "scam": 7}  # each with its stream of random numbers
TAG_SCORES = ", ".join(f"pow({uniform(stream)}, 4) AS {tag}" for tag, stream in TAGS.items())
TAG_LIST = ", ".join(f"if({uniform(n + 90)} < pow({uniform(n)}, 4), '{tag}', NULL)" for tag, n in TAGS.items())
SCORE_OF_EACH = "predictions.scores = { hate = 'hate', spam = 'spam', scam = 'scam' }"
SOME_INPUTS = {name: INPUTS[name] for name in ("amount_0", "amount_1", "count_0", "kind_0", "kind_1")}
IS_UNSEEN = f"{DAY} >= {DAYS - 20} AND label = 1 AND kind_0 = 'kind_1' AND amount_0 >= 20"


@dataclass(frozen=True)
class Feature:
    """`predictions` and `labels` are queries of the generated table `rows`."""

    name: str
    settings: str = ""
    predictions: str = PREDICTIONS
    labels: str = LABELS
    place: Place = in_duckdb
    share_of_rows: float = 1
    has_run: bool = False  # whether a daily run is timed after the backfill
    # Command lines, each with the keywords of the Python function of that name, or None if there is none.
    commands: dict[str, dict[str, object] | None] = field(default_factory=dict)


FEATURES = [
    Feature(
        "plain",
        'holidays = "US"\ntargets = [{ metric = "recall", min = 0.1 }]',
        has_run=True,
        commands={
            "status": {},
            "report --out {folder}/report.html": {},
            "init {folder}/warehouse.duckdb --config {folder}/new.toml": None,
        },
    ),
    Feature(
        "review queue",
        labels=f"{LABELS} WHERE {IS_REVIEWED}",
        has_run=True,
        commands={"audit": {}, "evaluate": {}, "sample --budget 1000 --out {folder}/next.csv": {"budget": 1000}},
    ),
    Feature(
        "label weights",
        'labels.weight = "weight"',
        labels=f"SELECT prediction_id, label, labeled_at, if(score >= 0.5, 1, 20) AS weight FROM rows "
        f"WHERE {IS_REVIEWED}",
        commands={"threshold --min-recall 0.8": {"min_recall": 0.8}},
    ),
    Feature(
        "blocking",
        'predictions.holdout = "holdout"\nlabels.missing = "negative"\nlabels.wait_days = 7',
        f"SELECT {KEYS}, score, {IS_HOLDOUT} AS holdout FROM rows",
        f"{LABELS} WHERE label = 1 AND (score < 0.5 OR {IS_HOLDOUT})",
    ),
    Feature(
        "reviewers",
        'labels.reviewer = "reviewer"',
        labels="SELECT prediction_id, labeled_at, reviewer, if(hash(i, reviewer) % 20 = 0, 1 - label, label) AS label "
        "FROM rows, range(3) AS reviewers(reviewer) WHERE i % 3 = 0",
        commands={"compare --against-reviewer all": {"against_reviewer": "all"}},
    ),
    Feature(
        "free text, abstentions",
        f'{INTENTS}\naliases = {{ other = "intent_0" }}\npredictions.abstain = ["HANDOFF"]\n'
        'predictions.confidence = "confidence"',
        f"SELECT {KEYS}, format(['{{}}', '**{{}}**', '{{}}.'][i % 3 + 1], {ANSWER}) AS prediction, "
        f"sqrt({CHANCE}) AS confidence FROM rows",
        f"SELECT prediction_id, labeled_at, {INTENT} AS label FROM rows",
        commands={"threshold --min-accuracy 0.95 --confident": {"min_accuracy": 0.95, "confident": True}},
    ),
    Feature(
        "inputs",
        f"inputs = {list(SOME_INPUTS)}",
        f"SELECT {KEYS}, {', '.join(SOME_INPUTS)}, if({IS_UNSEEN}, score / 4, score) AS score "
        f"FROM (SELECT *, {', '.join(f'{sql} AS {name}' for name, sql in SOME_INPUTS.items())} FROM rows)",
        has_run=True,
        commands={
            "explain --by kind_0,amount_0": {"by": ["kind_0", "amount_0"]},
            "accept --dry-run": None,
            "run --dry-run --as-of {last_day}": None,
        },
    ),
    Feature(
        "multi-label",
        f'task = "multilabel"\n{SCORE_OF_EACH}\nthreshold = {{ hate = 0.4, spam = 0.5, scam = 0.6 }}',
        f"SELECT {KEYS}, {TAG_SCORES} FROM rows",
        f"SELECT prediction_id, labeled_at, list_filter([{TAG_LIST}], lambda tag: tag IS NOT NULL) AS label FROM rows",
        commands={"evaluate": {}},
    ),
    Feature(
        "nested scores, top k",
        'classes = ["no", "yes", "other"]\npredictions.scores = "output.scores"\ntop_k = 2\ncosts = { fp = 1, fn = 5 }',
        f"SELECT {KEYS}, to_json({{'scores': [0.9 - 0.9 * score, 0.9 * score, 0.1]}})::VARCHAR AS output FROM rows",
        f"SELECT prediction_id, labeled_at, if({CHANCE} < 0.1, 'other', if(label = 1, 'yes', 'no')) AS label FROM rows",
    ),
    Feature(
        "within",
        'labels.match = "within"\nlabels.wait_days = 28\nlabels.missing = "negative"',
        "SELECT i % (count(*) OVER () // 17) AS prediction_id, predicted_at, region, score FROM rows",
        "SELECT i % (count(*) OVER () // 17) AS prediction_id, label, labeled_at FROM rows QUALIFY label = 1",
    ),
    Feature(
        "amounts, a canary",
        'predictions.amount = "amount"',
        f"SELECT {KEYS}, score, round(exp(6 * {CHANCE}), 2) AS amount, "
        f"if({DAY} >= {DAYS - 14} AND i % 5 = 0, 'v2', 'v1') AS model_version FROM rows",
        commands={"compare --fail-if-worse recall --margin 0.2": {"fail_if_worse": "recall", "margin": 0.2}},
    ),
    Feature("daily CSV", place=in_daily_csv, has_run=True),
    Feature("Delta", place=in_delta),
    Feature("Iceberg", place=in_iceberg),
    Feature("S3", place=on_s3, has_run=True),
    Feature("PostgreSQL", place=in_postgres, has_run=True),
    Feature("SQLite, publishing", place=in_sqlite, share_of_rows=0.5, has_run=True),
    Feature("workbooks", place=in_workbooks, share_of_rows=0.05),
]
