"""Matching ids in arrays, at a fraction of the cost of a hash table that outgrows the processor's cache."""

import numpy as np
import polars as pl

from recallwatch.arrays import Integers
from recallwatch.tallies.schema import UNKNOWN
from recallwatch.tallies.sums import blocks, pack

MOST_IDS_PER_ROW = 8  # with wider gaps between ids, an array with a place for each would be mostly empty
NO_DAY = -(2**30)  # the `label_day` of a label with no time, since nulls are slow to carry


def with_integer_key(rows: pl.DataFrame, *, checked: bool = False) -> pl.DataFrame:
    """A text `key` becomes 64 bits, and with `checked`, 64 more in `check`. With no id it is null.

    DuckDB's own hash will not do: on ids like user0001-ord0001, one in seven collides.
    """
    if "key" not in rows:
        return rows.with_columns(key=pl.lit(None, pl.Int64))
    if rows["key"].dtype != pl.String:
        return rows
    text = rows["key"]
    key = text.hash(1).reinterpret(signed=True)
    if text.has_nulls():
        key = key.set(text.is_null(), None)
    return rows.with_columns(key, *([text.hash(2).alias("check")] if checked else []))


def join_by_id(predictions: pl.DataFrame, labels: pl.DataFrame, lowest: int, highest: int) -> pl.DataFrame:
    """A left join on `key`, which runs from `lowest` to `highest` with few gaps."""
    n_ids = highest - lowest + 1
    place = predictions["key"].fill_null(lowest).to_numpy() - lowest
    if predictions["key"].has_nulls():
        place[predictions["key"].is_null().to_numpy()] = n_ids
    return _join(predictions, place, labels.rename({"key": "place"}), lowest, n_ids + 1)


def join_by_row(predictions: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """A left join of labels that say which `row` they may belong to. Their `check`, or else `key`, must bear it out."""
    proof = "check" if "check" in labels else "key"
    same = predictions[proof].fill_null(0).to_numpy().take(labels["row"].to_numpy()) == labels[proof].to_numpy()
    labels = labels.drop(proof).rename({"row": "place"})
    labels = labels if same.all() else labels.filter(same)
    return _join(predictions.drop("check", strict=False), np.arange(len(predictions)), labels, 0, len(predictions))


def _join(predictions: pl.DataFrame, place: Integers, labels: pl.DataFrame, first: int, size: int) -> pl.DataFrame:
    """Each label has its `place` less `first` in an array of this size, and each prediction has its `place`."""
    label, day, n_placed = _looked_up(place, labels, first, size)
    joined = predictions.with_columns(label=label, label_day=day, label_at=pl.lit(None, pl.Int64))
    is_plain = set(labels.columns) <= {"place", *joined.columns}
    if is_plain and n_placed == len(labels):
        return joined
    # What the array cannot hold takes an ordinary join: an id's several labels with their times, and further columns.
    labels = labels.with_columns(pl.col("place").cast(pl.Int64) - first)
    label_place = labels["place"].to_numpy()
    needs_join = np.bincount(label_place, minlength=size) > (1 if is_plain else 0)
    left = predictions.with_columns(place=place).filter(needs_join.take(place))
    rest = left.join(labels.filter(needs_join.take(label_place)), on="place").drop("place")
    return pl.concat([joined.filter(~needs_join.take(place)), rest], how="diagonal", rechunk=True)


def _looked_up(place: Integers, labels: pl.DataFrame, first: int, size: int) -> tuple[Integers, Integers, int]:
    """A label and its day for each place, and how many places have one."""
    label, day = np.full(len(place), UNKNOWN, np.int16), np.full(len(place), NO_DAY, np.int32)
    if labels.is_empty():
        return label, day, 0
    # Labels come in no order of id, so the array is as narrow as can be, to stay in the cache.
    given = labels["label_day"].to_numpy(), labels["label"].fill_null(UNKNOWN).to_numpy()
    packed, (first_day, first_label), (n_days, n_labels) = pack(given)
    none = n_days * n_labels
    outcomes = np.full(size, none, packed.dtype)
    for block in blocks(len(labels)):
        outcomes[np.subtract(labels["place"][block].to_numpy(), first, dtype=np.intp)] = packed[block]
    found = outcomes.take(place)
    days, is_matched = found // n_labels, found != none
    np.add(days, first_day, out=day, where=is_matched, dtype=np.int32, casting="unsafe")
    np.add(found - days * n_labels, first_label, out=label, where=is_matched, dtype=np.int16, casting="unsafe")
    return label, day, int(np.count_nonzero(outcomes != none))
