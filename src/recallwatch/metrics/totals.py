"""A classifier's tallies added up: over trailing windows, over everything, or over all groups but one.

Each result has a row for a slice and class, with the sums that the formulas read (TERMS) and the two ranking metrics.
"""

from collections.abc import Sequence
from datetime import date

import polars as pl

from recallwatch.arrays import Floats
from recallwatch.metrics import ranking
from recallwatch.metrics.areas import AREAS
from recallwatch.metrics.formulas import TERMS
from recallwatch.metrics.sampled import SAMPLING_TERMS, is_sampled
from recallwatch.metrics.windows import first_day, trailing_sums
from recallwatch.tallies.schema import UNIT


def window_sums(
    bins: pl.DataFrame, ranks: pl.DataFrame, first: date, last: date, windows: Sequence[int]
) -> pl.DataFrame:
    """For each window that ends from `first` to `last` and has rows, by `day` and `window_days`."""
    (units, daily), start = _summed(bins, "day"), first_day(first, max(windows))
    sums = trailing_sums(daily, ["unit"], first, last, windows)
    ranks = _numbered(ranks.filter(pl.col("day").is_between(start, last)), units)
    ranks = ranks.with_columns(period=(pl.col("day") - start).dt.total_days())
    areas = ranking.window_areas(ranks, len(units), (first - start).days, (last - start).days, windows)
    window = sums["window_days"].replace_strict(windows, range(len(windows)), return_dtype=pl.Int32)
    day = (sums["day"] - first).dt.total_days()
    return _with_areas(sums, units, areas[window.to_numpy(), day.to_numpy(), sums["unit"].to_numpy()])


def pooled_sums(bins: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
    """Over all that is given, whatever its days or groups."""
    units, sums = _summed(bins)
    return _with_areas(sums.sort("unit"), units, ranking.pooled_areas(_numbered(ranks, units), len(units)))


def sums_without_each(bins: pl.DataFrame, ranks: pl.DataFrame, n_groups: int) -> pl.DataFrame:
    """For each `group` of tallies that are by that key, numbered from 0: the sums over all the other groups."""
    (units, of_each), groups = _summed(bins, "group"), pl.select(group=pl.int_range(n_groups, dtype=pl.Int32))
    terms = pl.col(*_terms_of(bins))
    before, after = terms.cum_sum().shift(1, fill_value=0), terms.cum_sum(reverse=True).shift(-1, fill_value=0)
    sums = (
        units.select("unit")
        .join(groups, how="cross")
        .join(of_each, on=["unit", "group"], how="left")
        .fill_null(0)
        .sort("unit", "group")
        .with_columns((before + after).over("unit"))  # not the total less the group, so that nothing stays nothing
    )
    areas = ranking.areas_without_each(_numbered(ranks, units).rename({"group": "period"}), len(units), n_groups)
    return _with_areas(sums, units, areas[sums["group"].to_numpy(), sums["unit"].to_numpy()])


def _terms_of(bins: pl.DataFrame) -> dict[str, pl.Expr]:
    return TERMS | SAMPLING_TERMS if is_sampled(bins) else TERMS


def _numbered(tally: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    """Only the keys are joined, since a join would copy each list of ranks."""
    numbers = tally.select(UNIT).join(units, on=UNIT, how="left", nulls_equal=True, maintain_order="left")["unit"]
    return tally.drop(UNIT).with_columns(numbers).drop_nulls("unit")


def _summed(bins: pl.DataFrame, *by: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each slice and class with its number as `unit`, and the sums of each unit and combination of `by`."""
    terms = {name: term.sum() for name, term in _terms_of(bins).items()}
    sums = bins.lazy().group_by(*by, *UNIT).agg(**terms).collect()
    units = sums.select(UNIT).unique().sort(UNIT).with_row_index("unit")
    return units, _numbered(sums, units)


def _with_areas(sums: pl.DataFrame, units: pl.DataFrame, areas: Floats) -> pl.DataFrame:
    """Names the units again. `areas` is [row of `sums`, area]."""
    ranking_metrics = pl.DataFrame(areas, dict.fromkeys(AREAS, pl.Float64), orient="row").fill_nan(None)
    return pl.concat([units[sums["unit"]].drop("unit"), sums.drop("unit"), ranking_metrics], how="horizontal")
