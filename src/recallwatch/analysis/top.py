"""Precision, recall and lift at the top of the ranking."""

import re
from collections.abc import Sequence
from fractions import Fraction
from math import ceil

import polars as pl

from recallwatch.analysis.curve import BOUNDS, Curve
from recallwatch.analysis.result import Result, records
from recallwatch.config.decisions import DecisionSettings
from recallwatch.errors import InputError
from recallwatch.metrics.formulas import ratio

Top = int | str  # a number of rows, or a percentage such as "5%"


def parse_top(top: Top) -> int | Fraction:
    """A number of rows, or a share of them."""
    text = str(top).strip()
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if (percent := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%", text)) and 0 < Fraction(percent[1]) <= 100:
        return Fraction(percent[1]) / 100
    raise InputError(f"--top {text} is not a size. Give a number of rows such as 100, or a percentage such as 5%.")


def top_of_ranking(curve: Curve, tops: Sequence[Top], settings: DecisionSettings) -> list[Result]:
    """Among the curve's `n_ranked` rows. Rows that tie with the k-th are all taken, so `n` may exceed `k`."""
    if not curve.n_labeled:
        return []
    sizes = [parse_top(top) for top in tops]
    ks = [min(size, curve.n_ranked) if isinstance(size, int) else ceil(size * curve.n_ranked) for size in sizes]
    points = curve.at([curve.kth_highest(k, labeled=not curve.is_sampled) for k in ks], settings)
    return records(
        points.select(
            pl.Series("top", [str(top).strip() for top in tops]),
            pl.Series("k", ks),
            pl.col("n_flagged" if curve.is_sampled else "n_flagged_labeled").alias("n"),
            *("threshold", "tp", "precision", "recall"),
            ratio(pl.col("precision"), pl.col("prevalence")).alias("lift"),
            *BOUNDS,
        )
    )
