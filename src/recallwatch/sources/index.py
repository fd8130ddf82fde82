"""An index of every id in little memory, by which labels find their predictions without a whole join."""

import numpy as np
from numpy.typing import NDArray

from recallwatch.arrays import Integers
from recallwatch.tallies.sums import blocks
from recallwatch.threads import in_threads

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # odd, so distinct keys stay distinct; it mixes low bits into the high ones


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
        if middle := self._size // 2:
            self._entries.partition(middle)
            list(in_threads(np.ndarray.sort, np.split(self._entries, [middle])))
        for block in blocks(self._size):
            buckets = self._bucket(self._entries[block])
            sizes = np.bincount(buckets - buckets[0]).astype(self._starts.dtype)
            self._starts[buckets[0] + 1 : buckets[-1] + 2] += sizes
        np.cumsum(self._starts, out=self._starts)

    def find(self, keys: Integers) -> tuple[Integers, Integers]:
        """The position of each key, with each value that it may have."""
        asked = _spread(keys)
        bucket = self._bucket(asked)
        first, end = (starts.take(bucket).astype(np.intp) for starts in (self._starts, self._starts[1:]))
        sizes = end - first  # each key is set beside every entry of its bucket
        position = np.repeat(np.arange(len(keys)), sizes)
        end -= np.cumsum(sizes)
        entries = self._entries.take(end.take(position) + np.arange(len(position)))
        hits = np.flatnonzero(entries ^ asked.take(position) <= self._low)
        return position.take(hits), (entries.take(hits) & self._low).view(np.int64)

    def _bucket(self, entries: NDArray[np.uint64]) -> Integers:
        return (entries >> self._shift).view(np.int64)


def _spread(keys: Integers) -> NDArray[np.uint64]:
    return keys.view(np.uint64) * _SPREAD
