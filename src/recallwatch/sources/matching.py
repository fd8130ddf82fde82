"""Matching ids in arrays, at a fraction of the cost of a hash table that outgrows the processor's cache."""

from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from recallwatch.tallies.rows import Integers

MOST_IDS_PER_ROW = 8  # with wider gaps between ids, an array with a place for each would be mostly empty
_STRETCH = 4096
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


def entries(keys: Integers, values: Integers, bits: int) -> NDArray[np.uint64]:
    """Each key's high bits above a value of `bits` bits: sorting these sorts the values along, which is fast."""
    found: NDArray[np.uint64] = keys.view(np.uint64) * _SPREAD
    found &= ~np.uint64((1 << bits) - 1)
    found |= values.astype(np.uint64)
    return found


def candidates(index: NDArray[np.uint64], keys: Integers, bits: int) -> tuple[Integers, Integers]:
    """The position of each key, with each distinct value that sorted `entries` hold for it, and rarely another's."""
    low = np.uint64((1 << bits) - 1)
    asked = entries(keys, np.arange(len(keys)), bits) if len(index) else index
    asked.sort()
    at = _search_in_order(index, asked & ~low)
    positions, values = [asked[:0]], [asked[:0]]
    while len(asked):
        entry = index.take(at, mode="clip")
        hit = ((entry ^ asked) <= low) & (at < len(index))
        if not hit.all():
            asked, entry, at = asked[hit], entry[hit], at[hit]
        positions.append(asked & low)
        values.append(entry & low)
        more = (index.take(at + 1, mode="clip") ^ asked) <= low
        asked, at = asked[more], index.searchsorted(entry[more], "right")
    return np.concatenate(positions).view(np.int64), np.concatenate(values).view(np.int64)


def _search_in_order(index: NDArray[np.uint64], asked: NDArray[np.uint64]) -> Integers:
    """`searchsorted` for sorted values, a stretch of the index at a time so that each stays in the cache."""
    bounds = [*index.searchsorted(asked[::_STRETCH]), len(index)]
    at = np.empty(len(asked), np.intp)
    for start, (first, last) in zip(range(0, len(asked), _STRETCH), pairwise(bounds), strict=True):
        at[start : start + _STRETCH] = first + index[first:last].searchsorted(asked[start : start + _STRETCH])
    return at


def join_labels(predictions: pl.DataFrame, labels: pl.DataFrame, counter: tuple[int, int] | None) -> pl.DataFrame:
    """A left join on `key`, and on `check` if there is one. `counter` is the range of keys, if they are dense."""
    identity = [name for name in ("key", "check") if name in labels.columns]
    found = _by_place(predictions["key"], labels["key"], *counter) if counter else None
    if found is not None:
        return predictions.hstack(_gather(labels.drop(identity), found))

    bits = max(len(predictions), len(labels)).bit_length()
    index = np.sort(entries(labels["key"].to_numpy(), np.arange(len(labels)), bits))
    row, label = candidates(index, predictions["key"].fill_null(0).to_numpy(), bits)
    same = predictions["key"].is_not_null().to_numpy().take(row)
    for name in identity:
        same &= predictions[name].fill_null(0).to_numpy().take(row) == labels[name].to_numpy().take(label)
    if not same.all():
        row, label = row[same], label[same]
    found = np.full(len(predictions), len(labels), np.uint32)
    found[row] = label
    predictions, labels = predictions.drop(identity[1:]), labels.drop(identity)
    joined = predictions.hstack(_gather(labels, found))
    if np.count_nonzero(found != len(labels)) == len(row):
        return joined
    others = found.take(row) != label  # of predictions that have several labels
    return joined.vstack(predictions.gather(row[others]).hstack(labels.gather(label[others])))


def _by_place(wanted: pl.Series, keys: pl.Series, lowest: int, highest: int) -> Integers | None:
    """Each prediction's label, from an array with a place for each id. None if an id has several labels."""
    nowhere, none = highest - lowest + 1, len(keys)
    label_at = np.full(nowhere + 1, none, np.uint32)
    label_at[keys.to_numpy() - lowest] = np.arange(len(keys), dtype=np.uint32)
    if np.count_nonzero(label_at != none) < len(keys):
        return None
    place = wanted.fill_null(lowest).to_numpy() - lowest
    place[wanted.is_null().arg_true()] = nowhere
    found: Integers = label_at.take(place)
    return found


def _gather(labels: pl.DataFrame, found: Integers) -> pl.DataFrame:
    return labels.gather(pl.Series(pa.array(found, mask=found == len(labels))))
