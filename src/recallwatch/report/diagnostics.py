"""Frames for the curves, the reliability diagram and the confusion matrix. Each input has a `period` column."""

import numpy as np
import polars as pl

from recallwatch.arrays import Floats
from recallwatch.metrics.formulas import decision_metrics, effective_size, ratio, wilson
from recallwatch.metrics.ranking import curve_points
from recallwatch.tallies.schema import NO_SCORE, POSITIVE, SLICE, UNIT, UNKNOWN

MATRIX_CLASSES = 10
# Where the curves get points. Low false positive rates get more, since a rare-event model works there.
_RECALLS, _FPRS = np.linspace(0, 1, 41), np.linspace(0, 1, 21) ** 2
_SAMPLE = 2_000  # cells, from which the thresholds are chosen
_CELLS = dict.fromkeys(["scores", "positives", "negatives"], pl.List(pl.Float64))
PERIOD_UNIT = ["period", *UNIT]


def curves(ranks: pl.DataFrame) -> pl.DataFrame:
    """Lists of `score`, `recall`, `fpr` and `precision`: enough of the thresholds to draw both curves."""
    groups = ranks.partition_by(PERIOD_UNIT)
    keys = pl.concat([ranks.clear(), *(group.head(1) for group in groups)]).select(PERIOD_UNIT).with_row_index("curve")
    coarse = pl.DataFrame([_coarse(group) for group in groups], _CELLS, orient="row").with_row_index("curve")
    metrics = decision_metrics(1, None)
    points = (
        curve_points(coarse, ["curve"])
        .select("curve", "score", **{name: metrics[name] for name in ("recall", "fpr", "precision")})
        # A detector's missed boxes lie below every threshold.
        .filter(pl.col("score").is_finite(), pl.col("recall").is_not_null())
        .group_by("curve")
        .agg(pl.col("score").round_sig_figs(4), pl.col("recall", "fpr", "precision").round_sig_figs(3))
    )
    return keys.join(points, on="curve").drop("curve")


def _coarse(ranks: pl.DataFrame) -> list[list[float]]:
    """The cells merged between a few thresholds, each of which still gives a true point of the curves."""
    scores, positives, negatives = (ranks[name].explode().to_numpy() for name in _CELLS)
    at_positives = _scores_at(_RECALLS, scores, positives)
    # With few positives the curves are stairs, which need a point on each side of a step.
    corners = np.nextafter(at_positives, np.inf) if len(at_positives) < len(_RECALLS) / 2 else np.empty(0)
    ends = [scores.min(), scores[np.isfinite(scores)].min(initial=np.inf)]
    cuts = np.unique(np.concatenate([at_positives, corners, _scores_at(_FPRS, scores, negatives), ends]))
    cell = cuts.searchsorted(scores, "right") - 1
    sums = [np.bincount(cell, side, len(cuts)) for side in (positives, negatives)]
    held = sums[0] + sums[1] > 0
    return [values[held].tolist() for values in (cuts, *sums)]


def _scores_at(shares: Floats, scores: Floats, weights: Floats) -> Floats:
    """Roughly the scores above which these shares of the weight lie."""
    held = np.flatnonzero((weights > 0) & np.isfinite(scores))
    if not len(held):
        return np.empty(0)
    sample = held[:: len(held) // _SAMPLE + 1]
    found = np.quantile(scores[sample], 1 - shares, method="inverted_cdf", weights=weights[sample])
    return np.unique(found)


def reliability(bins: pl.DataFrame) -> pl.DataFrame:
    """Lists over score bins: `n` labels, their `mean_score`, and their `positive_rate` with its bounds."""
    weight = pl.col("weight")
    rate = ratio(pl.col("positives"), weight)
    lower, upper = wilson(rate, effective_size(weight, pl.col("weight_sq")))
    return (
        bins.filter(pl.col("actual") != UNKNOWN, pl.col("bin") != NO_SCORE)
        .group_by(*PERIOD_UNIT, "bin")
        .agg(
            pl.col("n", "weight", "weight_sq", "score_sum").sum(),
            positives=(weight * pl.col("actual").eq(POSITIVE)).sum(),
        )
        .filter(weight > 0)
        .select(
            *PERIOD_UNIT,
            "bin",
            "n",
            mean_score=pl.col("score_sum") / weight,
            positive_rate=rate,
            lower=lower,
            upper=upper,
        )
        .sort("bin")
        .group_by(PERIOD_UNIT)
        .agg("n", pl.col("mean_score", "positive_rate", "lower", "upper").round_sig_figs(3))
    )


def matrices(confusion: pl.DataFrame) -> pl.DataFrame:
    """Lists of cells: `actual`, `predicted`, `weight` and its `share` of the actual class.

    Rows are kept for the classes in most errors, and every other predicted class is summed under null. So are
    abstentions, in cells of their own that are marked `abstained`.
    """
    key, weight = ["period", *SLICE], pl.col("weight")
    cells = confusion.drop_nulls("actual").group_by(*key, "actual", "predicted").agg(weight.sum()).filter(weight > 0)
    errors = weight * pl.col("actual").ne_missing(pl.col("predicted"))
    shown = (
        pl.concat(cells.select(*key, errors=errors, name=side) for side in ("actual", "predicted"))
        .drop_nulls("name")
        .group_by(*key, "name")
        .agg(pl.sum("errors"))
        .sort("errors", "name", descending=[True, False])
        .filter(pl.int_range(pl.len()).over(key) < MATRIX_CLASSES)
        .select(*key, "name", shown=True)
    )
    return (
        cells.join(shown, left_on=[*key, "actual"], right_on=[*key, "name"], how="semi", nulls_equal=True)
        .join(shown, left_on=[*key, "predicted"], right_on=[*key, "name"], how="left", nulls_equal=True)
        .group_by(*key, "actual", predicted=pl.when("shown").then("predicted"), abstained=pl.col("predicted").is_null())
        .agg(weight.sum())
        .with_columns(share=weight / weight.sum().over(*key, "actual"))
        .sort("actual", "predicted", "abstained")
        .group_by(key)
        .agg("actual", "predicted", "abstained", weight.round(2), pl.col("share").round(5))
        .with_columns(pl.lit(None, pl.String).alias("class"))
    )


def mistaken_for(confusion: pl.DataFrame) -> pl.DataFrame:
    """For each class, the wrong class that it is given most."""
    return (
        confusion.filter(pl.col("actual") != pl.col("predicted"))
        .group_by("period", *SLICE, "actual", "predicted")
        .agg(pl.sum("weight"))
        .sort("weight", "predicted", descending=[True, False])
        .group_by("period", *SLICE, pl.col("actual").alias("class"))
        .agg(mistaken_for=pl.first("predicted"))
    )
