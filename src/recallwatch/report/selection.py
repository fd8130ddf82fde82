"""Which slices and classes the page lists and charts, worst first, so that it stays small however many there are."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from recallwatch.metrics.formulas import wilson
from recallwatch.tallies.schema import IS_OVERALL, SLICE, UNIT

MOST_CHARTED, MOST_LISTED = 64, 200
_FIRST_CLASSES, _FIRST_SLICES = 12, 24
_FEWEST_CLASSES_LISTED = 5  # of each charted slice

is_headline = pl.col("class").is_null()
slice_text = pl.format("{}={}", "segment", pl.col("segment_value").fill_null("NULL"))


@dataclass(frozen=True)
class Wishes:
    days: int | None = None
    slices: tuple[str, ...] = ()  # as SEGMENT=VALUE
    classes: tuple[str, ...] = ()
    last: date | None = None


def worst_first(metrics: pl.DataFrame, alerting: pl.DataFrame) -> pl.DataFrame:
    """By the most that recall could be, so that three unlucky labels do not come first.

    `alerting` has the slices and classes with open pages. A slice counts as alerting if one of its classes is.
    """
    paging = pl.concat([alerting, alerting.with_columns(pl.lit(None, pl.String).alias("class"))]).unique()
    _, macro_upper = wilson(pl.col("recall"), pl.col("n_labeled"))
    return (
        metrics.join(paging.with_columns(paging=True), on=UNIT, how="left", nulls_equal=True)
        .with_columns(pl.col("paging").fill_null(False))
        .sort(pl.coalesce("recall_upper", macro_upper), -pl.col("n"), *UNIT, nulls_last=True)
    )


def chart_order(ranked: pl.DataFrame, known: pl.DataFrame, alerts: pl.DataFrame, wishes: Wishes) -> pl.DataFrame:
    """The slices and classes most worth charting, in order. Each class comes after its slice.

    Those that are `wished`, as the overall headline always is, come first.

    `ranked` is one period from `worst_first`; `known` also has those that had rows only earlier.
    """
    alerted = alerts.group_by(UNIT).agg(is_open=pl.col("resolved_on").is_null().any())
    units = (
        pl.concat([ranked.select(UNIT), known.sort(UNIT)])
        .unique(maintain_order=True)
        .with_row_index("place")
        .join(alerted, on=UNIT, how="left", nulls_equal=True, maintain_order="left")
        .with_columns(place=pl.col("place").rank().over(IS_OVERALL, is_headline))
    )
    wished = (IS_OVERALL | slice_text.is_in(wishes.slices)) & (is_headline | pl.col("class").is_in(wishes.classes))
    tier = (
        pl.when(wished)
        .then(0)
        .when(pl.col("is_open"))
        .then(1)
        .when(IS_OVERALL & (pl.col("place") <= _FIRST_CLASSES))
        .then(2)
        .when(pl.col("is_open").is_not_null() | is_headline & (pl.col("place") <= _FIRST_SLICES))
        .then(3)
        .otherwise(4)
    )
    slice_place = pl.when(IS_OVERALL).then(0).otherwise(pl.col("place").filter(is_headline).first().over(SLICE))
    return (
        units.with_columns(tier=tier, wished=wished.fill_null(False))
        .sort(
            pl.when(is_headline).then(pl.min("tier").over(SLICE)).otherwise("tier"), slice_place, ~is_headline, "place"
        )
        .filter(pl.col("wished") | (pl.int_range(pl.len()) < MOST_CHARTED))
        .select(*UNIT, "wished")
    )


def listed(ranked: pl.DataFrame, charted: pl.DataFrame, most: int) -> pl.DataFrame:
    """Of each period, the `most` worst slices and overall classes, and as many classes again over charted slices.

    `place` is the row's position in its table, from 1, and `out_of` the length that the table would have.
    """
    slices = charted.select(SLICE).unique().with_columns(in_charted_slice=True)
    table = ["period", IS_OVERALL, is_headline, *(pl.when(~is_headline).then(column) for column in SLICE)]
    room = pl.when(IS_OVERALL | is_headline).then(most).otherwise(max(most // len(slices), _FEWEST_CLASSES_LISTED))
    weakest = pl.when(is_headline).then(pl.col("class").filter(pl.col("recall").is_not_null() & ~is_headline).first())
    return (
        ranked.with_columns(
            place=pl.int_range(1, pl.len() + 1).over(table),
            out_of=pl.len().over(table),
            weakest_class=weakest.over("period", *SLICE),
        )
        .join(slices, on=SLICE, how="left", nulls_equal=True, maintain_order="left")
        .join(charted.select(*UNIT, charted=True), on=UNIT, how="left", nulls_equal=True, maintain_order="left")
        .filter(
            pl.col("charted")
            | pl.col("paging") & is_headline
            | (pl.col("place") <= room) & (is_headline | pl.col("in_charted_slice"))
        )
        .drop("charted", "in_charted_slice")
    )
