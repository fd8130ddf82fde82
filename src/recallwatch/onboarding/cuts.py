"""The threshold that logged decisions follow: one, several in turn, or only nearly."""

from dataclasses import dataclass
from datetime import date
from math import floor, inf

import polars as pl

from recallwatch.onboarding.columns import as_classes, as_numbers

_MOST_MOVES = 12  # a threshold that moves more often than this is a quota, such as the top 100 of each day
_MOST_MIXED_DAYS = 0.2  # a move makes one day's decisions follow two thresholds
SINGLE_PRECISION = 1e-7  # a score stored so may lie this share of itself under the threshold that flagged it


def threshold_between(scores: pl.Series, decisions: pl.Series) -> float | None:
    """The roundest threshold that gives the decisions, if one does."""
    rows = pl.DataFrame({"score": as_numbers(scores), "decision": as_classes(decisions)}).drop_nulls()
    ranges = rows.group_by("decision").agg(low=pl.col("score").min(), high=pl.col("score").max()).sort("low")
    if ranges.height != 2 or ranges["high"][0] >= ranges["low"][1]:
        return None
    return round_threshold(ranges["high"][0], ranges["low"][1])


def round_threshold(below: float, above: float) -> float:
    """A threshold that flags the second score and not the first."""
    if below == -inf:
        return above
    if above == inf:
        return float(floor(below) + 1)
    rounded = (round(value, digits) for digits in range(-2, 10) for value in ((below + above) / 2, above))
    fitting = (cut for cut in rounded if below < cut <= above + SINGLE_PRECISION * abs(above))
    return float(next(fitting, above)) + 0.0  # which turns -0.0 into 0.0


@dataclass
class _Spell:
    """Days whose decisions one threshold explains."""

    first: date
    below: float  # the highest score that was not flagged
    above: float  # the lowest that was


def thresholds_in_turn(days: list[tuple[date, float | None, float | None]]) -> dict[date, float] | None:
    """Each threshold by its first day, from each day's highest score that was not flagged and lowest that was."""
    spells: list[_Spell] = []
    n_mixed = 0
    for day, highest, lowest in sorted(days):
        below, above = -inf if highest is None else highest, inf if lowest is None else lowest
        if below >= above:
            n_mixed += 1
        elif spells and max(below, spells[-1].below) < min(above, spells[-1].above):
            spells[-1].below, spells[-1].above = max(below, spells[-1].below), min(above, spells[-1].above)
        else:
            spells.append(_Spell(day, below, above))
    is_steady = 0 < len(spells) <= min(_MOST_MOVES + 1, 1 + len(days) / 4)
    if not is_steady or n_mixed > max(len(spells) - 1, 0) or n_mixed > _MOST_MIXED_DAYS * len(days):
        return None
    return {spell.first: round_threshold(spell.below, spell.above) for spell in spells}


def nearest_threshold(scores: pl.Series, flagged: pl.Series) -> tuple[float, float] | None:
    """The threshold that explains the most decisions, and the share that it does not."""
    rows = pl.DataFrame({"score": scores, "flagged": flagged}).drop_nulls()
    each = rows.group_by("score").agg(n=pl.len(), yes=pl.col("flagged").sum()).cast({"n": pl.Int64, "yes": pl.Int64})
    yes, no = pl.col("yes"), pl.col("n") - pl.col("yes")
    cuts = each.sort("score").select(
        below=pl.col("score").shift(), above="score", wrong=yes.cum_sum() - yes + no.cum_sum(reverse=True)
    )
    if (cuts := cuts.drop_nulls()).is_empty():
        return None
    below, above, wrong = cuts.sort("wrong", "above").row(0)
    return round_threshold(below, above), wrong / len(rows)
