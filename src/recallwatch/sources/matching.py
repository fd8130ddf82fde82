"""Matching ids in arrays, at a fraction of the cost of a hash table that outgrows the processor's cache."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recallwatch.tallies.rows import Integers
from recallwatch.tallies.schema import UNKNOWN
from recallwatch.tallies.sums import blocks, pack

MOST_IDS_PER_ROW = 8  # with wider gaps between ids, an array with a place for each would be mostly empty
NO_DAY = -(2**30)  # the `label_day` of a label with no time, since nulls are slow to carry
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # odd, so distinct keys stay distinct; it mixes low bits into the high ones


def with_integer_key(rows: pl.DataFrame, *, checked: bool = False) -> pl.DataFrame:
    """A text `key` becomes 64 bits, and with `checked`, 64 more in `check`.

    DuckDB's own hash will not do: on ids like user0001-ord0001, one in seven collides.
    """
    if rows["key"].dtype != pl.String:
        return rows
    text = rows["key"]
    key = text.hash(1).reinterpret(signed=True)
    if text.has_nulls():
        key = key.set(text.is_null(), None)
    return rows.with_columns(key, *([text.hash(2).alias("check")] if checked else []))


class Index:
    """From keys to values of `bits` bits. It holds only part of each key, so it may answer with another's value too."""

    BYTES_PER_KEY = 12

    def __init__(self, size: int, bits: int) -> None:
        self._low = np.uint64((1 << bits) - 1)
        self._shift = np.uint64(max(65 - max(size, 2).bit_length(), bits))
        # Each key's high bits above its value. Sorted, the entries of a bucket lie together.
        self._entries, self._size = np.empty(size, np.uint64), 0
        self._starts = np.zeros((1 << 64 - int(self._shift)) + 1, np.min_scalar_type(size))

    def add(self, keys: Integers, values: Integers) -> None:
        room = self._entries[self._size : self._size + len(keys)]
        np.bitwise_or(_spread(keys) & ~self._low, values.astype(np.uint64), out=room)
        self._size += len(keys)

    def finish(self) -> None:
        self._entries = self._entries[: self._size]
        self._entries.sort()
        for block in blocks(self._size):
            buckets = self._bucket(self._entries[block])
            self._starts[buckets[0] + 1 : buckets[-1] + 2] += np.bincount(buckets - buckets[0]).astype(
                self._starts.dtype
            )
        np.cumsum(self._starts, out=self._starts)

    def find(self, keys: Integers) -> tuple[Integers, Integers]:
        """The position of each key, with each value that it may have."""
        asked = _spread(keys)
        bucket = self._bucket(asked)
        first, end = (starts.take(bucket).astype(np.intp) for starts in (self._starts, self._starts[1:]))
        sizes = end - first
        position = np.repeat(np.arange(len(keys)), sizes)
        end -= np.cumsum(sizes)
        entries = self._entries.take(end.take(position) + np.arange(len(position)))
        hits = np.flatnonzero(entries ^ asked.take(position) <= self._low)
        return position.take(hits), (entries.take(hits) & self._low).view(np.int64)

    def _bucket(self, entries: NDArray[np.uint64]) -> Integers:
        return (entries >> self._shift).view(np.int64)


def _spread(keys: Integers) -> NDArray[np.uint64]:
    return keys.view(np.uint64) * _SPREAD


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
    """Puts each label in an array at its `place` less `first`, from where each prediction takes it."""
    label, day = np.full(len(place), UNKNOWN, np.int16), np.full(len(place), NO_DAY, np.int32)
    n_placed = 0
    if len(labels):
        # Labels come in no order of id, so the array is as narrow as can be, to stay in the cache.
        given = labels["label_day"].to_numpy(), labels["label"].fill_null(UNKNOWN).to_numpy()
        packed, (first_day, first_label), (n_days, n_labels) = pack(given)
        outcomes = np.full(size, none := n_days * n_labels, packed.dtype)
        for block in blocks(len(labels)):
            outcomes[np.subtract(labels["place"][block].to_numpy(), first, dtype=np.intp)] = packed[block]
        found, n_placed = outcomes.take(place), int(np.count_nonzero(outcomes != none))
        days = found // n_labels
        np.add(days, first_day, out=day, where=found != none, dtype=np.int32, casting="unsafe")
        np.add(found - days * n_labels, first_label, out=label, where=found != none, dtype=np.int16, casting="unsafe")
    joined = predictions.with_columns(label=label, label_day=day, label_at=pl.lit(None, pl.Int64))
    is_plain = set(labels.columns) <= {"place", *joined.columns}
    if is_plain and n_placed == len(labels):
        return joined
    # What the arrays cannot hold takes an ordinary join: an id's several labels, and any further columns.
    labels = labels.with_columns(pl.col("place").cast(pl.Int64) - first)
    counts = np.bincount(labels["place"].to_numpy(), minlength=size)
    is_left = counts > (1 if is_plain else 0)
    left = predictions.with_columns(place=place).filter(is_left.take(place))
    rest = left.join(labels.filter(is_left.take(labels["place"].to_numpy())), on="place").drop("place")
    return pl.concat([joined.filter(~is_left.take(place)), rest], how="diagonal", rechunk=True)
