"""Every metric in the catalog has its formula, column, twin and documentation, and behaves as the catalog says."""

from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import top_k_accuracy_score

from recallwatch.catalog import DETECTORS, EVERY_METRIC, METRICS, Across, Basis, Needs, metric_names
from recallwatch.config.decisions import DecisionSettings
from recallwatch.kinds import kind_of
from recallwatch.metrics.formulas import decision_metrics, headline_metrics
from recallwatch.sql import migrations
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.rows import Revisions, Rows, Tag
from recallwatch.tallies.schema import NEGATIVE, UNKNOWN
from recallwatch.tallies.tags import flagged_tags
from tests.core.oracle import assert_agrees, by_amount, expected_metrics, of_every_row

COSTS = {"fp": 2, "fn": 7}
TWO, THREE = Classes(("0", "1"), binary=True), Classes(("a", "b", "c"), binary=False)
TAGS = replace(THREE, multilabel=True)


def rows_of(classes, n=400):
    rng = np.random.default_rng(0)
    label, zero = rng.integers(len(classes.names), size=n), np.zeros(n, np.int8)
    odds = np.exp(rng.normal(size=(n, len(classes.names))) + np.eye(len(classes.names))[label])
    scores = list((odds / odds.sum(1, keepdims=True)).T)
    rows = Rows(zero, odds.argmax(1), label, zero, scores[1:] if classes.binary else scores, weight=rng.random(n))
    rows = replace(rows, amount=rng.exponential(size=n), top_k=2)
    if not classes.multilabel:
        return rows
    truth, flags = ((np.array(scores) > cut).astype(np.int8) for cut in (rng.random((3, n)), 0.3))
    tags = [Tag(*columns, zero, Revisions.none()) for columns in zip(flags, truth, strict=True)]
    return replace(rows, tags=tags, label=truth.max(0), decision=flagged_tags(flags))


def measured(rows, classes=TWO, costs=COSTS):
    """The row of each class, and the headline under None."""
    kind, probabilities = kind_of(classes), rows.score_type != "rank"
    tallies = kind.fold(rows, classes, Folding(by=()))
    found = kind.pooled_metrics(tallies.bins, tallies.ranks, DecisionSettings(costs=costs), probabilities=probabilities)
    return {row["class"]: row for row in found.iter_rows(named=True)}


def defined(row):
    return {name for name in METRICS if row[name] is not None}


@pytest.mark.parametrize("classes", [TWO, THREE, TAGS])
def test_each_metric_has_a_formula_for_just_the_kinds_and_rows_that_the_catalog_says(classes):
    kind, found = kind_of(classes).name, measured(rows_of(classes), classes)
    own = {name: metric.of(kind) for name, metric in METRICS.items() if kind in metric.kinds}
    assert defined(found[None]) == {
        n for n, metric in own.items() if classes.binary or metric.across is not Across.NEVER
    }
    if not classes.binary:
        assert defined(found["a"]) == {name for name, metric in own.items() if not metric.is_only_of_all_classes}


def test_each_formula_is_in_the_catalog():
    assert set(decision_metrics(2, None)) == set(
        metric_names(lambda m: m.basis is Basis.COUNTS and "binary" in m.kinds and not m.is_count)
    )
    for kind in ("multiclass", "multilabel"):
        elsewhere = Across.NEVER, Across.TOP_CLASS, Across.WHOLE_ROWS
        assert set(headline_metrics(kind, 2)) == {
            name for name, metric in METRICS.items() if kind in metric.kinds and metric.of(kind).across not in elsewhere
        }


def test_the_columns_of_the_store_are_those_of_the_catalog():
    with duckdb.connect() as store:
        for migration in migrations().values():
            store.execute(migration)
        columns = store.sql("FROM metrics").pl().select(pl.selectors.numeric()).drop("window_days").columns
    assert {name for name in columns if not name.startswith("estimated_")} == set(EVERY_METRIC)


def test_each_metric_equals_its_twin():
    """The twins of a detector's own metrics are pycocotools', in tests/detection."""
    two, three = rows_of(TWO), rows_of(THREE)
    binary = expected_metrics(two.label, two.decision, two.scores[0], two.weight)[None]
    binary |= of_every_row(two.label, two.decision, two.scores[0], two.weight, COSTS)
    headline = expected_metrics(three.label, three.decision, np.column_stack(three.scores), three.weight)[None]
    binary |= by_amount(two.label == 1, two.decision == 1, two.amount * two.weight)
    headline |= by_amount(*np.eye(3, dtype=bool)[[three.label, three.decision]], three.amount * three.weight)
    headline["top_k_accuracy"] = top_k_accuracy_score(
        three.label, np.column_stack(three.scores), k=2, sample_weight=three.weight
    )
    headline["cost"] = np.average(three.label != three.decision, weights=three.weight) * sum(COSTS.values())
    tags = rows_of(TAGS)
    truth, flags = (np.column_stack([getattr(tag, side) == 1 for tag in tags.tags]) for side in ("label", "decision"))
    of_tags = expected_metrics(truth, flags, np.column_stack(tags.scores), tags.weight)[None]
    of_tags |= by_amount(truth, flags, tags.amount * tags.weight)
    assert_agrees(measured(tags, TAGS)[None], of_tags, len(tags))
    assert {*binary, *headline, *of_tags} == set(metric_names(lambda metric: metric.kinds != DETECTORS))
    assert_agrees(measured(two)[None], binary, len(two))
    assert_agrees(measured(three, THREE)[None], headline, len(three))


def test_each_metric_is_documented():
    text = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
    assert [name for name in EVERY_METRIC if f"`{name}`" not in text] == []


@pytest.mark.parametrize("need", [Needs.LABELS, Needs.SCORES, Needs.PROBABILITIES, Needs.COSTS, Needs.AMOUNTS])
def test_a_metric_is_lost_with_just_what_it_needs(need):
    rows = rows_of(TWO)
    changes = {
        Needs.LABELS: {"label": np.full(len(rows), UNKNOWN)},
        Needs.SCORES: {"scores": []},
        Needs.PROBABILITIES: {"score_type": "rank"},
        Needs.AMOUNTS: {"amount": None},
    }
    whole = measured(rows)[None]
    without = measured(replace(rows, **changes.get(need, {})), costs=None if need is Needs.COSTS else COSTS)[None]
    for name in defined(whole):
        lost = 0 if METRICS[name].is_count and need is Needs.LABELS else None
        assert without[name] == (lost if need in METRICS[name].needs else pytest.approx(whole[name])), name


def test_only_what_needs_negatives_changes_while_they_are_awaited():
    rows = rows_of(TWO)
    whole = measured(rows)[None]
    young = measured(replace(rows, label=np.where(rows.label == NEGATIVE, UNKNOWN, rows.label)))[None]
    changed = {name for name in defined(whole) if young[name] != pytest.approx(whole[name])}
    assert changed - {"n_labeled"} == {name for name in defined(whole) if METRICS[name].needs_negatives}


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_a_perfect_and_a_perverse_model_stay_in_range_and_in_order(classes):
    rows = rows_of(classes)

    def headline(decision):
        scores = [(decision == code) * 0.98 + 0.01 for code in range(classes.binary, len(classes.names))]
        return measured(replace(rows, decision=decision, scores=scores), classes)[None]

    wrong = (rows.label + 1) % len(classes.names)
    wrong[0] = UNKNOWN
    rows = replace(rows, top_k=1)
    perfect, perverse = headline(rows.label), headline(wrong)
    for name in defined(perfect):
        low, high = METRICS[name].range_for(one_class=classes.binary, probabilities=True)
        assert all(low - 1e-9 <= row[name] <= high + 1e-9 for row in (perfect, perverse)), name
        assert METRICS[name].higher_is_better in (None, perfect[name] > perverse[name]), name
