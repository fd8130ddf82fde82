"""Each metric as an expression over a row of sums. Undefined is null."""

import polars as pl

from recallwatch.config.decisions import Costs
from recallwatch.tallies.schema import NEGATIVE, NO_SCORE, POSITIVE, TENTH_OF_BIN, UNKNOWN

Z_95 = 1.959963984540054
GAPS = [f"gap_{tenth}" for tenth in range(10)]

tp, fp, fn, tn = pl.col("tp"), pl.col("fp"), pl.col("fn"), pl.col("tn")


def _terms() -> dict[str, pl.Expr]:
    """What one row of the `bins` tally adds to each sum."""
    actual, flagged, weight, bin = pl.col("actual"), pl.col("flagged"), pl.col("weight"), pl.col("bin")
    positive, labeled, decided, scored = actual == POSITIVE, actual != UNKNOWN, flagged != UNKNOWN, bin != NO_SCORE
    gap = (weight * positive - pl.col("score_sum")) * labeled
    tenths = [[index for index, of in enumerate(TENTH_OF_BIN) if of == tenth] for tenth in range(10)]
    return {
        "n": pl.col("n"),
        "n_labeled": pl.col("n") * labeled,
        "tp": weight * (positive & (flagged == POSITIVE)),
        "fp": weight * ((actual == NEGATIVE) & (flagged == POSITIVE)),
        "fn": weight * (positive & (flagged == NEGATIVE)),
        "tn": weight * ((actual == NEGATIVE) & (flagged == NEGATIVE)),
        "positive_weight_sq": pl.col("weight_sq") * (positive & decided),
        "flagged_weight_sq": pl.col("weight_sq") * (labeled & (flagged == POSITIVE)),
        "decided_weight": weight * decided,
        "flagged_weight": weight * (flagged == POSITIVE),
        "scored_weight": weight * scored,
        "score_sum": pl.col("score_sum"),
        "judged_weight": weight * (labeled & scored),
        "log_loss_sum": pl.col("log_loss_sum") * labeled,
        "positive_log_loss_sum": pl.col("log_loss_sum") * positive,
        "brier_sum": pl.col("brier_sum") * labeled,
        **{name: gap * bin.is_between(bins[0], bins[-1]) for name, bins in zip(GAPS, tenths, strict=True)},
    }


TERMS = _terms()


def ratio(above: pl.Expr, below: pl.Expr) -> pl.Expr:
    return pl.when(below > 0).then(above / below)


def wilson(share: pl.Expr, size: pl.Expr, z: float = Z_95) -> tuple[pl.Expr, pl.Expr]:
    """The bounds of a share of `size` rows; for weighted rows, pass the effective size."""
    centre = share + z**2 / (2 * size)
    margin = z * (share * (1 - share) / size + z**2 / (4 * size**2)).sqrt()
    scale = 1 + z**2 / size
    return ((centre - margin) / scale).clip(0, 1), ((centre + margin) / scale).clip(0, 1)


def f_beta(beta: float) -> pl.Expr:
    return ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)


def decision_metrics(beta: float, costs: Costs | None) -> dict[str, pl.Expr]:
    """The metrics of one class against the rest that need only `tp`, `fp`, `fn` and `tn`."""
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
        "cost": ratio(costs.fp * fp + costs.fn * fn, total) if costs else pl.lit(None, pl.Float64),
    }


def class_metrics(beta: float, costs: Costs | None) -> dict[str, pl.Expr]:
    """Every metric of one class against the rest that comes from TERMS."""
    metrics = decision_metrics(beta, costs)
    for name, weight, weight_sq in [
        ("recall", tp + fn, pl.col("positive_weight_sq")),
        ("precision", tp + fp, pl.col("flagged_weight_sq")),
    ]:
        metrics[f"{name}_lower"], metrics[f"{name}_upper"] = wilson(metrics[name], ratio(weight**2, weight_sq))
    judged = pl.col("judged_weight")
    return metrics | {
        "log_loss": ratio(pl.col("log_loss_sum"), judged),
        "brier": ratio(pl.col("brier_sum"), judged),
        "ece": ratio(pl.sum_horizontal(pl.col(GAPS).abs()), judged),
        "mean_score": ratio(pl.col("score_sum"), pl.col("scored_weight")),
        "flag_rate": ratio(pl.col("flagged_weight"), pl.col("decided_weight")),
    }


MACRO_AVERAGED = ["precision", "recall", "f1", "f_beta", "roc_auc", "average_precision"]


def across_classes() -> dict[str, pl.Expr]:
    """A multiclass model's headline metrics, as aggregations over the rows of its classes."""
    support, flagged = tp + fn, tp + fp
    total = support.sum()
    accuracy = ratio(tp.sum(), total)
    # Each class's others are summed, not subtracted, so that one class alone gives exactly no spread.
    spread = ((support * (fp + tn)).sum() * (flagged * (fn + tn)).sum()).sqrt()
    judged = pl.col("judged_weight").max()
    return {
        **{name: pl.col(name).mean() for name in MACRO_AVERAGED},
        **{
            f"weighted_{name}": ratio((pl.col(name) * support).sum(), (support * pl.col(name).is_not_null()).sum())
            for name in ("precision", "recall", "f1")
        },
        "accuracy": accuracy,
        "micro_f1": accuracy,
        "majority_accuracy": ratio(support.max(), total),
        "balanced_accuracy": pl.col("recall").mean(),
        "mcc": ratio((tp * tn - fp * fn).sum(), spread),
        "log_loss": ratio(pl.col("positive_log_loss_sum").sum(), judged),
        "brier": ratio(pl.col("brier_sum").sum(), judged),
    }
