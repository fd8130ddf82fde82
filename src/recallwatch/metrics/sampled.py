"""What changes when labels stand for other rows: `label_basis`, wider intervals, and nulls for what no label shows."""

from collections.abc import Sequence

import polars as pl

from recallwatch.catalog import EVERY_METRIC, Among, Metric, metric_names
from recallwatch.metrics.formulas import COUNTS, IS_COUNTED_AS, IS_FLAGGED, Z_95, fn, fp, ratio, tn, tp
from recallwatch.tallies.schema import LabelBasis

# Rows that no label stands for are ignored while they could not move recall or precision by more than this.
_NEGLIGIBLE_SHARE = 0.01
_NEGLIGIBLE_GAP = 0.3  # of the standard error that a side's total would have if each row were drawn on its own
_NEARLY_NONE = 1e-9  # of one label: stands in for a count of none, whose logarithm is needed

# What one row of the `bins` tally adds to each further sum. Tallies in which every label stands for itself need none.
SAMPLING_TERMS = {
    **{f"{count}_sq": pl.col("weight_sq") * IS_COUNTED_AS[count] for count in COUNTS},
    "flagged_rows_sq": pl.col("weight_sq") * IS_FLAGGED,
    "unflagged_rows_sq": pl.col("weight_sq") * ~IS_FLAGGED,
    "unflagged_weight": pl.col("weight") * ~IS_FLAGGED,
    "unseen_flagged": pl.col("unseen_weight") * IS_FLAGGED,
    "unseen_unflagged": pl.col("unseen_weight") * ~IS_FLAGGED,
    "reweighted_cells": (pl.col("basis") == LabelBasis.REWEIGHTED).cast(pl.Int64),
    "weighted_cells": (pl.col("basis") == LabelBasis.WEIGHTED).cast(pl.Int64),
}


def is_sampled(bins: pl.DataFrame) -> bool:
    return bool((bins["basis"] != LabelBasis.ALL).any())


def allow_for_sampling(metrics: pl.DataFrame, sums: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Adds `label_basis` to the metrics of these sums. `keys` and the class single out a row of each."""
    if "weighted_cells" not in sums.columns:
        return metrics.with_columns(label_basis=pl.lit("all"))
    is_overall = pl.col("segment").is_null() & pl.col("class").is_null()
    facts = sums.with_columns(**sampling_facts(is_post_stratified=is_overall & (pl.col("weighted_cells") == 0)))
    # A multiclass headline is made of its classes' recalls, so rows that are hidden from one of those hide it too.
    lacks_a_recall = pl.col("class").is_null() & pl.col("has_unseen_unflagged").any().over(keys)
    facts = facts.with_columns(hides_unflagged=pl.col("hides_unflagged") | lacks_a_recall)
    on = [*keys, "class"]
    facts = facts.select(*on, *sampling_facts(is_post_stratified=pl.lit(False)))
    return with_facts_applied(metrics.join(facts, on=on, how="left", nulls_equal=True, maintain_order="left"))


def sampling_facts(*, is_post_stratified: pl.Expr) -> dict[str, pl.Expr]:
    """From a row of TERMS and SAMPLING_TERMS, the columns that `with_facts_applied` takes.

    `is_post_stratified` says that the weights were made to add up to the rows of each side, flagged and unflagged.
    """
    is_weighted, is_reweighted = pl.col("weighted_cells") > 0, pl.col("reweighted_cells") > 0
    sampled = (is_weighted | is_reweighted).fill_null(False)
    has_unseen_flagged = pl.col("unseen_flagged") > _NEGLIGIBLE_SHARE * (tp + fp)
    has_unseen_unflagged = pl.col("unseen_unflagged") > _NEGLIGIBLE_SHARE * (tp + fn)
    hits, misses = (
        _unit(*side, is_post_stratified | (is_weighted & _adds_up(*side)))
        for side in (("tp", "fp", "flagged"), ("fn", "tn", "unflagged"))
    )
    # Precision is a share within one side, so knowing that side's total tells nothing more of it.
    true_flags, false_flags = (_unit(*side, "flagged", pl.lit(False)) for side in (("tp", "fp"), ("fp", "tp")))
    bounds = {"recall": share_bounds(tp, hits, fn, misses), "precision": share_bounds(tp, true_flags, fp, false_flags)}
    return {
        "design": pl.when(is_weighted).then(pl.lit("weighted")).when(is_reweighted).then(pl.lit("reweighted")),
        "has_unseen_unflagged": sampled & has_unseen_unflagged,
        "hides_flagged": sampled & (has_unseen_flagged | ((pl.col("flagged_weight") > 0) & (tp + fp == 0))),
        "hides_unflagged": sampled & (has_unseen_unflagged | ((pl.col("unflagged_weight") > 0) & (fn + tn == 0))),
        **{
            f"sampled_{name}_{side}": bound
            for name, pair in bounds.items()
            for side, bound in zip(("lower", "upper"), pair, strict=True)
        },
    }


def with_facts_applied(metrics: pl.DataFrame) -> pl.DataFrame:
    """Takes the columns of `sampling_facts` away again, and leaves `label_basis`."""
    hides_flagged, hides_unflagged = (pl.col(name).fill_null(False) for name in ("hides_flagged", "hides_unflagged"))
    bounds = [name for name in metric_names(lambda metric: metric.bound_of is not None) if name in metrics.columns]
    metrics = metrics.with_columns(
        pl.when(pl.col("design").is_not_null() & pl.col(name).is_not_null())
        .then(f"sampled_{name}")
        .otherwise(name)
        .alias(name)
        for name in bounds
    )
    hidden = {
        name: (hides_flagged & _needs_flagged(name)) | (hides_unflagged & _needs_unflagged(name, metric))
        for name, metric in EVERY_METRIC.items()
        if name in metrics.columns and metric.needs_labels and name != "n_labeled"
    }
    basis = pl.when(hides_flagged | hides_unflagged).then(pl.lit("incomplete")).otherwise(pl.col("design"))
    return metrics.with_columns(
        *(pl.when(~is_hidden).then(name) for name, is_hidden in hidden.items()), label_basis=basis.fill_null("all")
    ).drop(sampling_facts(is_post_stratified=pl.lit(False)))


def _needs_flagged(name: str) -> bool:
    return name not in ("fn", "tn")


def _needs_unflagged(name: str, metric: Metric) -> bool:
    return name not in ("tp", "fp") and metric.among is not Among.FLAGGED


def _adds_up(count: str, other: str, side: str) -> pl.Expr:
    """Whether known weights come to their side's rows, as when a fixed number of each side were drawn."""
    gap = pl.col(count) + pl.col(other) - pl.col(f"{side}_weight")
    return gap**2 <= _NEGLIGIBLE_GAP**2 * (pl.col(f"{count}_sq") + pl.col(f"{other}_sq"))


def _unit(count: str, other: str, side: str, is_post_stratified: pl.Expr) -> pl.Expr:
    """An estimated count's variance over its size: the weight of the equal labels that would be as noisy.

    `other` is the other count of its `side`. The variance is Horvitz and Thompson's, the sum of squared weights. Where
    the side's total is known, only the share that is `count` is estimated, which is less noisy.
    """
    total, total_sq, other_sq = pl.col(count), pl.col(f"{count}_sq"), pl.col(f"{other}_sq")
    share = ratio(total, total + pl.col(other))
    of_share = total_sq * (1 - share) ** 2 + (other_sq + pl.col(f"{side}_rows_sq")) * share**2
    variance = pl.when(is_post_stratified).then(pl.min_horizontal(total_sq, of_share)).otherwise(total_sq)
    # The thinnest stratum's labels may by chance hold none of the count. One more label of the side's usual weight
    # allows for that, much as in Fay and Feuer's interval for a weighted sum of Poisson counts.
    usual = ratio(total_sq + other_sq, total + pl.col(other)).fill_null(1)
    return (variance + usual**2) / (total + usual)


def share_bounds(part: pl.Expr, part_unit: pl.Expr, rest: pl.Expr, rest_unit: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Of `part / (part + rest)`: each count's Poisson score interval, combined in log odds (Zou and Donner's MOVER)."""
    log_counts, squared_margins = [], []
    for count, unit in ((part, part_unit), (rest, rest_unit)):
        n_labels = (count / unit).clip(_NEARLY_NONE)
        log_counts.append((n_labels * unit).log())
        squared_margins.append((2 * (Z_95 / (2 * n_labels.sqrt())).arcsinh()) ** 2)
    log_odds, margin = log_counts[0] - log_counts[1], (squared_margins[0] + squared_margins[1]).sqrt()
    lower, upper = (1 / (1 + (-log_odds - sign * margin).exp()) for sign in (-1, 1))
    return pl.when(part > 0).then(lower).otherwise(0), pl.when(rest > 0).then(upper).otherwise(1)
