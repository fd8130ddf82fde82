"""Frames for the curves, the reliability diagram and the confusion matrix. Each input has a `period` column."""

import polars as pl

from recallwatch.metrics.formulas import decision_metrics, ratio, wilson
from recallwatch.metrics.ranking import curve_points
from recallwatch.tallies.schema import NO_SCORE, POSITIVE, SLICE, UNIT, UNKNOWN

MATRIX_CLASSES = 10
_CURVE_STEPS = 40
_KEY = ["period", *UNIT]


def curves(ranks: pl.DataFrame) -> pl.DataFrame:
    """Lists of `score`, `recall`, `fpr` and `precision`: enough of the thresholds to draw both curves."""
    keys = ranks.select(_KEY).unique().with_row_index("curve")
    points = curve_points(ranks.join(keys, on=_KEY, nulls_equal=True), ["curve"])
    metrics = decision_metrics(1, None)
    points = points.filter(pl.col("score").is_finite())  # a detector's missed boxes lie below every threshold
    points = points.select("curve", "score", **{name: metrics[name] for name in ("recall", "fpr", "precision")})
    # The root gives more points at low false positive rates, where a rare-event model works.
    step = (pl.col("recall") * _CURVE_STEPS).floor() + (pl.col("fpr").fill_null(0).sqrt() * _CURVE_STEPS / 2).floor()
    curve = pl.col("curve")
    starts_step = (step != step.shift()) | curve.is_first_distinct()
    is_corner = (step.shift(-1) - step > 1) | curve.is_last_distinct()
    kept = points.filter(pl.col("recall").is_not_null(), starts_step | is_corner)
    lists = kept.group_by("curve").agg(
        pl.col("score").round_sig_figs(4), pl.col("recall", "fpr", "precision").round_sig_figs(3)
    )
    return keys.join(lists, on="curve").drop("curve")


def reliability(bins: pl.DataFrame) -> pl.DataFrame:
    """Lists over score bins: `n` labels, their `mean_score`, and their `positive_rate` with its bounds."""
    weight = pl.col("weight")
    rate = ratio(pl.col("positives"), weight)
    lower, upper = wilson(rate, ratio(weight**2, pl.col("weight_sq")))
    return (
        bins.filter(pl.col("actual") != UNKNOWN, pl.col("bin") != NO_SCORE)
        .group_by(*_KEY, "bin")
        .agg(
            pl.col("n", "weight", "weight_sq", "score_sum").sum(),
            positives=(weight * pl.col("actual").eq(POSITIVE)).sum(),
        )
        .filter(weight > 0)
        .select(
            *_KEY, "bin", "n", mean_score=pl.col("score_sum") / weight, positive_rate=rate, lower=lower, upper=upper
        )
        .sort("bin")
        .group_by(_KEY)
        .agg("n", pl.col("mean_score", "positive_rate", "lower", "upper").round_sig_figs(3))
    )


def matrices(confusion: pl.DataFrame) -> pl.DataFrame:
    """Lists of cells: `actual`, `predicted`, `weight` and its `share` of the actual class.

    Rows are kept for the classes in most errors, and every other predicted class is summed under null.
    """
    key, weight = ["period", *SLICE], pl.col("weight")
    cells = confusion.drop_nulls("actual").group_by(*key, "actual", "predicted").agg(weight.sum()).filter(weight > 0)
    errors = weight * (pl.col("actual") != pl.col("predicted"))
    shown = (
        pl.concat(cells.select(*key, errors=errors, name=side) for side in ("actual", "predicted"))
        .group_by(*key, "name")
        .agg(pl.sum("errors"))
        .sort("errors", "name", descending=[True, False])
        .filter(pl.int_range(pl.len()).over(key) < MATRIX_CLASSES)
        .select(*key, "name", shown=True)
    )
    return (
        cells.join(shown, left_on=[*key, "actual"], right_on=[*key, "name"], how="semi", nulls_equal=True)
        .join(shown, left_on=[*key, "predicted"], right_on=[*key, "name"], how="left", nulls_equal=True)
        .group_by(*key, "actual", predicted=pl.when("shown").then("predicted"))
        .agg(weight.sum())
        .with_columns(share=weight / weight.sum().over(*key, "actual"))
        .sort("actual", "predicted")
        .group_by(key)
        .agg("actual", "predicted", weight.round(2), pl.col("share").round(5))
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
