"""`init` recognises a multi-label model, and what it writes gives the true recall of each tag."""

import json
from datetime import timedelta

import polars as pl
import pytest
from sklearn.metrics import recall_score

from tests.kinds.posts import OUTCOMES, SCORES, TAGS, arrays, as_list, posts, sides
from tests.support import Project, day

POSTS = posts(days=4, per_day=300)
FLAGGED = {tag: pl.col(column) >= 0.5 for tag, column in SCORES.items()}
COLUMNS, LISTS = sides(POSTS), sides(POSTS, "label")
AS_JSON = pl.Series("label", map(json.dumps, POSTS["label"].to_list()))
EACH_TAG = LISTS["labels"].explode("label").drop_nulls()

WAREHOUSES = {
    "0/1 columns": (COLUMNS, {"labels.outcomes": OUTCOMES, "predictions.scores": SCORES, "segments": ["region"]}),
    "one table, with decisions": (
        {"posts": POSTS.drop("label").with_columns(**{f"flag_{tag}": flagged for tag, flagged in FLAGGED.items()})},
        {"labels.outcomes": OUTCOMES, "predictions.decisions": {tag: f"flag_{tag}" for tag in TAGS}},
    ),
    "lists on both sides": (
        {
            "predictions": LISTS["predictions"].with_columns(predicted_tags=as_list(FLAGGED)).drop(SCORES.values()),
            "labels": LISTS["labels"].with_columns(AS_JSON),
        },
        {"predictions.decision": "predicted_tags", "classes": sorted(TAGS)},
    ),
    "a row for each violation, found one after another": (
        LISTS
        | {"labels": EACH_TAG.with_columns(pl.col("labeled_at") + timedelta(hours=1) * pl.int_range(pl.len()).mod(5))},
        {"labels.missing": "negative"},
    ),
}


@pytest.mark.parametrize(("tables", "settings"), WAREHOUSES.values(), ids=WAREHOUSES)
def test_from_init_to_the_recall_of_each_tag(cli, tmp_path, tables, settings):
    project = Project(tmp_path, **tables)
    project.config.unlink()
    outcome = cli("init", project.database, "--config", project.config, "--json")
    assert outcome.status == 0, outcome.stderr
    assert outcome.json["settings"].items() >= (settings | {"task": "multilabel"}).items()
    project.backfill(day(9))
    found = project.query(
        f"SELECT class, recall, precision FROM metrics WHERE day = '{day(3)}' AND window_days = 7 AND segment IS NULL"
    )
    recall = dict(found.select("class", "recall").rows())
    assert [recall[tag] for tag in TAGS] == pytest.approx(recall_score(*arrays(POSTS)[:2], average=None))
    assert found["precision"].max() < 0.9
