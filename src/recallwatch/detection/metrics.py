"""A detector's rows of the `metrics` table: a classifier's sums and formulas, with COCO's average precision."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from recallwatch.catalog import DETECTION_METRICS, METRICS
from recallwatch.config.decisions import DecisionSettings
from recallwatch.config.detection import WITHOUT_MEANING
from recallwatch.detection.outcomes import CONFIGURED
from recallwatch.detection.ranks import window_precisions
from recallwatch.metrics import windows as classifier
from recallwatch.metrics.formulas import MACRO_AVERAGED, across_classes, class_metrics
from recallwatch.tallies.schema import EPOCH, SCHEMAS, UNIT

_AVERAGED = [*MACRO_AVERAGED, "weighted_precision", "weighted_recall", "weighted_f1"]
_BOUNDS = ["recall_lower", "recall_upper", "precision_lower", "precision_upper"]


def window_sums(
    bins: pl.DataFrame, matches: pl.DataFrame, first: date, last: date, windows: Sequence[int]
) -> pl.DataFrame:
    """As for a classifier, with `average_precision`, `map` and `map_50` from the `matches` tally."""
    sums = classifier.window_sums(bins, SCHEMAS["ranks"].to_frame(), first, last, windows)
    units = sums.select(UNIT).drop_nulls("class").unique().with_row_index("unit")

    def placed(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.join(units, on=UNIT, nulls_equal=True, maintain_order="left")
        return rows.with_columns(index=pl.col("day").to_physical())

    classes = placed(sums).with_columns(n_true=pl.col("tp") + pl.col("fn"))
    areas = window_precisions(placed(matches), classes, len(units), windows)
    found = {
        "average_precision": areas[:, CONFIGURED],
        "map": areas[:, :CONFIGURED].mean(axis=1),
        "map_50": areas[:, 0],
    }
    classes = classes.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in found.items())
    pooled = sums.filter(pl.col("class").is_null())
    return pl.concat([classes.drop("unit", "index", "n_true"), pooled], how="diagonal")


def apply_formulas(sums: pl.DataFrame, settings: DecisionSettings, *, probabilities: bool = True) -> pl.DataFrame:
    """The metric columns. The headline averages over classes, and pools their counts and calibration."""
    rows = sums.with_columns(**class_metrics(settings.beta, None)).with_columns(
        # A missed box is a row of the tallies, but no prediction. Boxes have no weights.
        n="scored_weight",
        n_labeled="judged_weight",
        flag_rate=pl.when(pl.col("scored_weight") > 0).then(pl.col("flagged_weight") / pl.col("scored_weight")),
    )
    classes, pooled = rows.filter(pl.col("class").is_not_null()), rows.filter(pl.col("class").is_null())
    across = {name: formula for name, formula in across_classes().items() if name in _AVERAGED}
    averaged = classes.group_by(classifier.WINDOW).agg(pl.col(*DETECTION_METRICS).mean(), **across)
    headline = pooled.with_columns(micro_f1="f1").drop(*MACRO_AVERAGED, *DETECTION_METRICS, *_BOUNDS)
    metrics = pl.concat([headline.join(averaged, on=classifier.WINDOW, nulls_equal=True), classes], how="diagonal")
    metrics = metrics.with_columns(pl.lit(None, pl.Float64).alias(name) for name in WITHOUT_MEANING)
    columns = metrics.select(*classifier.WINDOW, "class", *METRICS, *DETECTION_METRICS)
    return classifier.calibrated_where(probabilities, columns).cast({"n": pl.Int64, "n_labeled": pl.Int64})


def pooled_metrics(
    bins: pl.DataFrame, matches: pl.DataFrame, settings: DecisionSettings, *, probabilities: bool = True
) -> pl.DataFrame:
    """The metric columns of each slice and class, over all the days given."""
    in_order = matches.sort("day", "first_image").with_columns(day=EPOCH, first_image=pl.int_range(pl.len()))
    sums = window_sums(bins.with_columns(day=EPOCH), in_order, EPOCH, EPOCH, [1])
    return apply_formulas(sums, settings, probabilities=probabilities).drop("day", "window_days")
