"""How well one column predicts another, on a sample."""

import math

import polars as pl

from recallwatch.metrics.areas import roc_auc
from recallwatch.onboarding.columns import as_classes, as_numbers, share

MOST_EVIDENCE = 3.0


def separation(scores: pl.Series, values: pl.Series) -> tuple[float, float]:
    """How far the scores tell the two commonest values apart, from 0 to 1 (twice AUC's gap from 0.5), and its error."""
    rows = pl.DataFrame({"score": as_numbers(scores), "value": as_classes(values)}).drop_nulls()
    commonest = rows["value"].value_counts().sort("count", "value", descending=True).head(2)
    if commonest.height < 2:
        return 0.0, 1.0
    first, second = commonest["value"]
    rows = rows.filter(pl.col("value").is_in([first, second]))
    gap, error = lean(rows["score"], rows["value"] == second)
    return abs(gap), error


def scored_highest(scores: pl.Series, labels: pl.Series, classes: list[str], least_gap: float) -> str | None:
    """The class that high scores point to, if that is beyond chance. A stray value is too rare to be the one."""
    rows = pl.DataFrame({"score": as_numbers(scores), "label": labels}).filter(pl.col("label").is_in(classes))
    ranked = rows.drop_nulls().with_columns(lift=pl.col("score").rank() - (pl.len() + 1) / 2)
    lifts = ranked.group_by("label").agg(pl.col("lift").sum() / pl.len().sqrt()).sort("lift", "label")
    if lifts.height < 2:
        return None
    highest: str = lifts["label"][-1]
    gap, error = separation(rows["score"], rows["label"] == highest)
    return highest if gap > max(3 * error, least_gap) else None


def is_cut_of(scores: pl.Series, values: pl.Series) -> bool:
    """Whether the values follow from the scores, as a decision or a risk band does."""
    gap, error = separation(scores, values)
    return gap > 0.995 and error < 0.25


def score_evidence(scores: pl.Series, labels: pl.Series) -> float:
    gap, error = separation(scores, labels)
    return min(max(6 * (gap - 2 * error), 0), MOST_EVIDENCE)


def agreement_evidence(decisions: pl.Series, labels: pl.Series) -> float:
    """From Cramér's V, less what chance gives, so that the two need not be spelled alike."""
    rows = pl.DataFrame({"a": as_classes(decisions), "b": as_classes(labels)}).drop_nulls()
    n_a, n_b = rows["a"].n_unique(), rows["b"].n_unique()
    if min(n_a, n_b) < 2:
        return 0.0
    cells = rows.group_by("a", "b").agg(n=pl.len().cast(pl.Float64))
    fit = cells.select((pl.col("n") ** 2 / pl.col("n").sum().over("a") / pl.col("n").sum().over("b")).sum()).item() - 1
    beyond_chance = max(fit - ((n_a - 1) * (n_b - 1) + 4) / rows.height, 0)
    return min(8 * math.sqrt(beyond_chance / (max(n_a, n_b) - 1)), MOST_EVIDENCE)


def sum_to_one(columns: list[pl.Series]) -> bool:
    total = pl.DataFrame([as_numbers(column) for column in columns]).drop_nulls().sum_horizontal()
    return share((total - 1).abs() < 0.02 + 0.002 * len(columns)) > 0.9


def mean_by_value(numbers: pl.Series, values: pl.Series) -> dict[str, float]:
    rows = pl.DataFrame({"number": as_numbers(numbers), "value": as_classes(values)}).drop_nulls()
    return dict(rows.group_by("value").agg(pl.col("number").mean()).sort("value").rows())


def lean(scores: pl.Series, is_positive: pl.Series) -> tuple[float, float]:
    """From -1 to 1, how much higher the scores are for the positives (twice AUC's gap from 0.5), and its error."""
    rows = pl.DataFrame({"score": as_numbers(scores), "positive": is_positive}).drop_nulls()
    n_positive = int(rows["positive"].sum())
    if (auc := roc_auc(rows["score"].to_numpy(), rows["positive"].to_numpy())) is None:
        return 0.0, 1.0
    return 2 * auc - 1, math.sqrt((1 / n_positive + 1 / (len(rows) - n_positive)) / 3)
