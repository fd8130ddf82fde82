"""Matching ids in arrays, at a fraction of the cost of a hash table that outgrows the processor's cache."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recallwatch.tallies.rows import Integers
from recallwatch.tallies.schema import UNKNOWN
from recallwatch.tallies.sums import blocks

MOST_IDS_PER_ROW = 8  # with wider gaps between ids, an array with a place for each would be mostly empty
NO_DAY = -(2**30)
_STAND_INS = {"label": UNKNOWN, "label_day": NO_DAY}  # for null, which is slow to carry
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


def join_by_place(predictions: pl.DataFrame, labels: pl.DataFrame, lowest: int, highest: int) -> pl.DataFrame:
    """A left join on `key`, by an array with a place for each from `lowest` to `highest`."""
    nowhere, none = highest - lowest + 1, len(labels)
    label_of, done = np.full(nowhere + 1, none, np.uint32), 0
    for keys in labels["key"].get_chunks():
        label_of[keys.to_numpy() - lowest] = np.arange(done, done := done + len(keys), dtype=np.uint32)
    wanted = predictions["key"]
    place = wanted.fill_null(lowest).to_numpy() - lowest
    if wanted.has_nulls():
        place[wanted.is_null().arg_true()] = nowhere
    rows = others = np.empty(0, np.intp)
    if np.count_nonzero(label_of != none) < len(labels):  # some id has several labels
        displaced = pl.Series(label_of.take(labels["key"].to_numpy() - lowest) != np.arange(len(labels)))
        left, right = (side.select("key").with_row_index() for side in (predictions, labels))
        rows, others = left.join(right.filter(displaced), on="key").drop("key").to_numpy().T
    return _joined(predictions, labels, label_of.take(place), rows, others)


def join_by_row(predictions: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """A left join of labels that say which `row` they may belong to. Their `key`, and any `check`, must bear it out."""
    rows, label = labels["row"].to_numpy().astype(np.intp), np.arange(len(labels), dtype=np.uint32)
    same = np.ones(len(labels), bool)
    for name in {"key", "check"} & set(labels.columns):
        same &= predictions[name].fill_null(0).to_numpy().take(rows) == labels[name].to_numpy()
    if not same.all():
        rows, label = rows[same], label[same]
    found = np.full(len(predictions), len(labels), np.uint32)
    found[rows] = label
    displaced = np.flatnonzero(found.take(rows) != label)
    return _joined(predictions.drop("check", strict=False), labels, found, rows[displaced], label[displaced])


def _joined(
    predictions: pl.DataFrame, labels: pl.DataFrame, found: Integers, rows: Integers, others: Integers
) -> pl.DataFrame:
    """Each prediction with the label at `found`, or past the end with none. Then `rows` again, with `others`."""
    carried = [name for name in labels.columns if name.startswith("label_extra")]
    if len(rows):
        predictions, found = predictions.vstack(predictions.gather(rows)).rechunk(), np.concatenate([found, others])
        carried.append("label_at")  # which serves only to choose between labels
    columns = [labels[name].extend_constant(None, 1).gather(found) for name in carried]
    for name, stand_in in _STAND_INS.items():
        parts = [part.to_numpy() for part in labels[name].fill_null(stand_in).get_chunks()]
        values = np.concatenate([*parts, np.array([stand_in], parts[0].dtype)])
        columns.append(pl.Series(name, _take(values, found)))
    return predictions.with_columns(label_at=pl.lit(None, pl.Int64)).with_columns(columns)


def _take(values: Integers, positions: Integers) -> Integers:
    """In blocks, since numpy first widens all the positions."""
    taken = np.empty(len(positions), values.dtype)
    for block in blocks(len(positions)):
        values.take(positions[block], out=taken[block], mode="clip")
    return taken
