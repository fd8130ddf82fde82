"""Drawing a bounded number of each day's rows, from which a search can estimate any slice's errors.

Errors are rare and tell the most, so each outcome is drawn at its own rate, as in a case-control study. A row's
weight is divided by its chance. Among them is a fair sample of the day, which does not depend on any label.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from recallwatch.arrays import Floats, Integers, quotient
from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.tallies.batch import Layout, Resolved, with_label_weights
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.rows import Rows
from recallwatch.tallies.schema import NEGATIVE, POSITIVE, UNKNOWN
from recallwatch.tallies.tags import MARKS

FAIR_ROWS = 1000  # of a day: a fault in 2% of its rows shows in about 20
LABELLED_ROWS = 1600  # of a day, shared evenly by its outcomes: hits, misses, false alarms and right negatives
_LEAST_OF_AN_OUTCOME = 10
DRAW = "draw"  # a hash of the prediction, which orders the rows at random and finds their inputs again. Never stored
COLUMN = "column."  # begins the name of each searchable column

# A row is that of a binary model. With several classes it is positive once labelled, and flagged if it is right.
# With tags, it is so if any tag is.
SCHEMA = pl.Schema(
    {
        "day": pl.Date(),
        "age": pl.Int16(),
        "positive": pl.Int8(),
        "flagged": pl.Int8(),
        "actual": pl.String(),  # these two only with several classes. With tags they have a mark for each
        "predicted": pl.String(),
        "score": pl.Float32(),
        "n": pl.Float32(),  # how many rows it was drawn for
        "weight": pl.Float32(),  # of all those together
        "amount": pl.Float32(),  # likewise, to two digits
        "is_fair": pl.Boolean(),
    }
)


def draw(batch: Resolved, layout: Layout, parts: int) -> pl.DataFrame:
    """SCHEMA, the segments and any DRAW of a batch's live rows. It holds one of the `parts` of each of its days."""
    rows, frame = with_label_weights(batch, layout), batch.frame
    if DRAW in frame and layout.has_ids:
        order = _as_fractions(frame[DRAW].to_numpy())  # the same rows each time that a day is read
    else:
        # With a plain seed such as 0, simulated rows would be drawn by the very numbers that made them.
        order = np.random.default_rng(list(b"draw")).random(len(rows))
    outcome, n_outcomes = _outcomes(rows, layout.classes)
    day = rows.day - rows.day.min()
    cell = np.add(day * (n_outcomes + 1), outcome, dtype=np.intp)
    counts = np.bincount(cell, batch.live, (int(day.max()) + 1) * (n_outcomes + 1)).reshape(-1, n_outcomes + 1)
    fair = np.minimum(quotient(FAIR_ROWS / parts, counts.sum(1)), 1)
    chances = np.minimum(quotient(max(LABELLED_ROWS / n_outcomes, _LEAST_OF_AN_OUTCOME) / parts, counts), 1)
    chances[:, 0] = 0
    chances = np.maximum(chances, fair[:, None]).ravel()
    is_drawn = order < chances.take(cell)
    index = np.flatnonzero(is_drawn if batch.live is None else is_drawn & batch.live)
    drawn = _as_frame(rows.take(index), layout, 1 / chances[cell[index]])
    drawn = drawn.with_columns(is_fair=order[index] < fair[day[index]])
    return drawn.with_columns(frame[DRAW].gather(index)) if DRAW in frame else drawn


def _as_fractions(hashes: Integers) -> Floats:
    """From 0 up to 1, by the top 53 of their 64 bits, which is what a float can hold."""
    return (hashes >> 11).view(np.int64) * 2.0**-53


def _outcomes(rows: Rows, classes: Classes) -> tuple[Integers, int]:
    """From 1, for each true class and whether it was decided rightly. An unlabelled row has 0."""
    if rows.tags:  # a missed tag comes before a false one
        cells = [np.where(tag.label < 0, 0, 2 * tag.label + (tag.label != tag.decision) + 1) for tag in rows.tags]
        return np.max(cells, 0), 4
    outcome = 2 * rows.label.astype(np.int32) + (rows.label == rows.decision) + 1
    return np.maximum(outcome, 0), 2 * len(classes.names)


def _as_frame(rows: Rows, layout: Layout, stands_for: Floats) -> pl.DataFrame:
    label, decision, names = np.maximum(rows.label, UNKNOWN), rows.decision, layout.classes.names
    columns: dict[str, object] = {"positive": label, "flagged": decision, "actual": None, "predicted": None}
    if rows.tags:
        actual, predicted = zip(*((tag.label, tag.decision) for tag in rows.tags), strict=True)
        columns |= {"flagged": np.minimum(decision, POSITIVE), "actual": _marks(actual), "predicted": _marks(predicted)}
    elif not layout.classes.binary:
        columns = {
            "positive": np.where(label < 0, UNKNOWN, POSITIVE),
            "flagged": np.where(decision < 0, UNKNOWN, decision == label),
            "actual": _named(label, [*names]),
            "predicted": _named(decision, [*names]),
        }
    weight = stands_for if rows.weight is None else stands_for * rows.weight
    columns |= {
        "day": rows.day,
        "age": rows.age.clip(0, MAX_LABEL_AGE),
        "score": np.max(rows.scores, 0) if rows.scores else None,
        "n": stands_for,
        "weight": weight,
        "amount": None if rows.amount is None else pl.Series(weight * rows.amount).round_sig_figs(2),
        "is_fair": False,
    }
    segments = {
        COLUMN + layout.monitor.column_of(segment): _named(slices.codes, [*slices.values])
        for segment, slices in rows.segments.items()
    }
    frame = pl.DataFrame(columns).select(SCHEMA.names()).cast(SCHEMA)
    return frame.with_columns(pl.col("score").fill_nan(None), **segments)


def _marks(codes_by_tag: Sequence[Integers]) -> pl.Series:
    marks = np.array([ord(MARKS[code]) for code in (NEGATIVE, POSITIVE, UNKNOWN)], np.uint8)
    letters = marks[np.maximum(np.stack(codes_by_tag, 1), UNKNOWN)]
    return pl.Series(letters.view(f"S{len(codes_by_tag)}").ravel()).cast(pl.String)


def _named(codes: Integers, names: list[str | None]) -> pl.Series:
    return pl.Series([*names, None], dtype=pl.String).gather(np.maximum(codes, UNKNOWN))
