"""Each metric as an expression over a row of sums. Undefined is null. What else is known of it is in catalog.py."""

import polars as pl

from recallwatch.catalog import EVERY_METRIC, Across, Among, KindName
from recallwatch.config.decisions import CostTable
from recallwatch.tallies.schema import NEGATIVE, NO_SCORE, POSITIVE, TENTH_OF_BIN, UNKNOWN

Z_95 = 1.959963984540054  # the normal distribution's 97.5th percentile
ECE_BINS = 10  # of equal width
GAPS = [f"gap_{tenth}" for tenth in range(ECE_BINS)]  # in each: observed less expected positives

# Raised when a metric is added or changes its meaning, so that stored history is measured again from its tallies.
FORMULAS_EDITION = 2

COUNTS = ("tp", "fp", "fn", "tn")
AVERAGES = (Across.MACRO, Across.MICRO, Across.WEIGHTED)

tp, fp, fn, tn = map(pl.col, COUNTS)
_answered_fn, _answered_tn = fn - pl.col("abstained_positives"), tn - pl.col("abstained_negatives")
_caught, _uncaught = pl.col("caught_amount"), pl.col("uncaught_amount")

IS_FLAGGED = pl.col("flagged") == POSITIVE  # an abstention flags nothing
# Which of the four counts a row of the `bins` tally adds to.
IS_COUNTED_AS = {
    "tp": (pl.col("actual") == POSITIVE) & IS_FLAGGED,
    "fp": (pl.col("actual") == NEGATIVE) & IS_FLAGGED,
    "fn": (pl.col("actual") == POSITIVE) & ~IS_FLAGGED,
    "tn": (pl.col("actual") == NEGATIVE) & ~IS_FLAGGED,
}


def _terms() -> dict[str, pl.Expr]:
    """What one row of the `bins` tally adds to each sum."""
    actual, flagged, weight, bin = pl.col("actual"), pl.col("flagged"), pl.col("weight"), pl.col("bin")
    positive, labeled, decided, scored = actual == POSITIVE, actual != UNKNOWN, flagged != UNKNOWN, bin != NO_SCORE
    gap = (weight * positive - pl.col("score_sum")) * labeled
    tenths = [[index for index, of in enumerate(TENTH_OF_BIN) if of == tenth] for tenth in range(ECE_BINS)]
    return {
        "n": pl.col("n"),
        "n_labeled": pl.col("n") * labeled,
        **{count: weight * is_counted for count, is_counted in IS_COUNTED_AS.items()},
        "abstained_positives": weight * (positive & ~decided),
        "abstained_negatives": weight * ((actual == NEGATIVE) & ~decided),
        "positive_weight_sq": pl.col("weight_sq") * positive,
        "flagged_weight_sq": pl.col("weight_sq") * (labeled & IS_FLAGGED),
        "all_weight": weight,
        "decided_weight": weight * decided,
        "flagged_weight": weight * IS_FLAGGED,
        "scored_weight": weight * scored,
        "score_sum": pl.col("score_sum"),
        "judged_weight": weight * (labeled & scored),
        "judged_positives": weight * (positive & scored),
        "log_loss_sum": pl.col("log_loss_sum") * labeled,
        "positive_log_loss_sum": pl.col("log_loss_sum") * positive,
        "brier_sum": pl.col("brier_sum") * labeled,
        "caught_amount": pl.col("amount_sum") * IS_COUNTED_AS["tp"],
        "uncaught_amount": pl.col("amount_sum") * IS_COUNTED_AS["fn"],
        "cells_with_amounts": pl.col("amount_sum").is_not_null().cast(pl.Int64),
        "in_top_k": pl.col("top_k_sum") * labeled,
        "top_k_weight": weight * (labeled & pl.col("top_k_sum").is_not_null()),
        **{name: gap * bin.is_between(bins[0], bins[-1]) for name, bins in zip(GAPS, tenths, strict=True)},
    }


TERMS = _terms()


def ratio(above: pl.Expr, below: pl.Expr) -> pl.Expr:
    """Null, never zero, where there is nothing to divide by."""
    return pl.when(below > 0).then(above / below)


def effective_size(weight: pl.Expr, weight_sq: pl.Expr) -> pl.Expr:
    """Kish's: how many rows of equal weight would give a mean that is as precise."""
    return ratio(weight**2, weight_sq)


def wilson(share: pl.Expr, size: pl.Expr, z: float = Z_95) -> tuple[pl.Expr, pl.Expr]:
    """Wilson's score interval for a share of `size` rows; for weighted rows, pass the effective size."""
    centre = share + z**2 / (2 * size)
    margin = z * (share * (1 - share) / size + z**2 / (4 * size**2)).sqrt()
    scale = 1 + z**2 / size
    return ((centre - margin) / scale).clip(0, 1), ((centre + margin) / scale).clip(0, 1)


def decision_metrics(beta: float, costs: CostTable | None, *, pooled: bool = False) -> dict[str, pl.Expr]:
    """The metrics of one class against the rest that need only its counts. With `pooled`, of their sums over rows."""
    tp, fp, fn, tn = (pl.col(name).sum() if pooled else pl.col(name) for name in COUNTS)

    def f_beta(beta: float) -> pl.Expr:
        return ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)

    total = tp + fp + fn + tn
    recall, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
    return {
        "prevalence": ratio(tp + fn, total),
        "accuracy": ratio(tp + tn, total),
        "majority_accuracy": ratio(pl.max_horizontal(tp + fn, fp + tn), total),
        "balanced_accuracy": pl.mean_horizontal(recall, specificity),
        "precision": ratio(tp, tp + fp),
        "recall": recall,
        "specificity": specificity,
        "fpr": ratio(fp, fp + tn),
        "f1": f_beta(1),
        "f_beta": f_beta(beta),
        "mcc": ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).sqrt()),
        "cost": ratio(_cost_of("fp", costs) * fp + _cost_of("fn", costs) * fn, total),
    }


def _cost_of(error: str, costs: CostTable | None) -> pl.Expr:
    """Of one false positive or negative, for the row's `class`."""
    usual = pl.lit(getattr(costs and costs.usual, error, None), pl.Float64)
    if not (costs and costs.by_class):
        return usual
    own = {name: getattr(of_class, error) for name, of_class in costs.by_class.items()}
    return pl.col("class").replace_strict(own, default=usual, return_dtype=pl.Float64)


# The effective size of each denominator that a metric with an interval has.
_EFFECTIVE_SIZES = {
    Among.POSITIVES: effective_size(tp + fn, pl.col("positive_weight_sq")),
    Among.FLAGGED: effective_size(tp + fp, pl.col("flagged_weight_sq")),
}


def class_metrics(beta: float, costs: CostTable | None) -> dict[str, pl.Expr]:
    """Every metric of one class against the rest that comes from TERMS."""
    metrics = decision_metrics(beta, costs)
    for name, metric in EVERY_METRIC.items():
        if metric.has_interval:
            metrics[f"{name}_lower"], metrics[f"{name}_upper"] = wilson(metrics[name], _EFFECTIVE_SIZES[metric.among])
    judged = pl.col("judged_weight")
    return metrics | {
        "log_loss": ratio(pl.col("log_loss_sum"), judged),
        "brier": ratio(pl.col("brier_sum"), judged),
        "ece": ratio(pl.sum_horizontal(pl.col(GAPS).abs()), judged),
        "mean_score": ratio(pl.col("score_sum"), pl.col("scored_weight")),
        "flag_rate": ratio(pl.col("flagged_weight"), pl.col("all_weight")),
        "coverage": ratio(pl.col("decided_weight"), pl.col("all_weight")),
        "accuracy_answered": ratio(tp + _answered_tn, tp + fp + _answered_fn + _answered_tn),
        "recall_by_amount": ratio(_caught, _caught + _uncaught),
        "missed_amount": pl.when(pl.col("cells_with_amounts") > 0).then(_uncaught),
    }


def top_class_metrics() -> dict[str, pl.Expr]:
    """What only the tally of a multiclass model's top class gives."""
    return {"top_k_accuracy": ratio(pl.col("in_top_k"), pl.col("top_k_weight"))}


def exact_match_metrics() -> dict[str, pl.Expr]:
    """From the tally of a multi-label model's whole rows, in which a positive is a row whose tags are all right."""
    return {
        "accuracy": ratio(tp + fn, tp + fp + fn + tn),
        "accuracy_answered": ratio(tp + _answered_fn, tp + fp + _answered_fn + _answered_tn),
    }


def average(across: Across, name: str, beta: float) -> pl.Expr:
    """One of the three averages of a metric, as an aggregation over the rows of the classes.

    A class for which the metric is undefined is left out, as with scikit-learn's `zero_division=np.nan`.
    """
    value, support = pl.col(name), tp + fn
    if across is Across.MACRO:
        return value.mean()
    if across is Across.WEIGHTED:
        return ratio((value * support).sum(), (support * value.is_not_null()).sum())
    return decision_metrics(beta, None, pooled=True)[name]


def class_averages(kind: KindName, beta: float) -> dict[str, pl.Expr]:
    """Those of a kind's headline metrics that are averages over its classes."""
    metrics = {name: metric.of(kind) for name, metric in EVERY_METRIC.items() if kind in metric.kinds}
    return {
        name: average(metric.across, metric.average_of or name, beta)
        for name, metric in metrics.items()
        if metric.across in AVERAGES
    }


def headline_metrics(kind: KindName, beta: float) -> dict[str, pl.Expr]:
    """Those of a classifier's headline metrics that are aggregations over its classes' rows."""
    totals = {
        "cost": _total("cost"),
        "missed_amount": _total("missed_amount"),
        "recall_by_amount": ratio(_caught.sum(), (_caught + _uncaught).sum()),
    }
    hamming_loss = ratio((fp + fn).sum(), (tp + fp + fn + tn).sum())
    own = {"hamming_loss": hamming_loss} if kind == "multilabel" else _multiclass_metrics()
    return class_averages(kind, beta) | totals | own


def _total(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum())


def _multiclass_metrics() -> dict[str, pl.Expr]:
    support, flagged = tp + fn, tp + fp
    total, judged = support.sum(), pl.col("judged_weight").max()
    # MCC is Gorodkin's: the correlation of the one-hot labels with the one-hot decisions. Each class's others are
    # summed, not subtracted from the total, so that one class alone gives exactly no variance.
    covariance = (tp * tn - fp * fn).sum()
    label_variance, decision_variance = (support * (fp + tn)).sum(), (flagged * (fn + tn)).sum()
    decision_variance += pl.col("abstained_positives").sum() * flagged.sum()  # no answer is one more wrong answer
    # A new class has no score. Its rows each add 1 to the Brier score, and are left out of a log loss that they would
    # make infinite.
    with_own_score = pl.col("judged_positives").sum()
    return {
        "accuracy": ratio(tp.sum(), total),
        "accuracy_answered": ratio(tp.sum(), flagged.sum()),
        "majority_accuracy": ratio(support.max(), total),
        "mcc": ratio(covariance, (label_variance * decision_variance).sqrt()),
        "log_loss": ratio(pl.col("positive_log_loss_sum").sum(), with_own_score),
        "brier": ratio(pl.col("brier_sum").sum() + (judged - with_own_score).clip(0), judged),
    }
