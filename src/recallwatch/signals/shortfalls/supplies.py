"""What shortfalls are looked for in. Arrays have a row for each day of the calendar."""

from dataclasses import dataclass
from typing import NamedTuple

from recallwatch.arrays import Floats


class Size(NamedTuple):
    share: float  # of the rows
    daily_rows: int


# A slice is watched while it is of either size. Smaller ones come and go.
LARGE, BUSY = Size(0.05, 3), Size(0.01, 30)


@dataclass(frozen=True)
class SegmentCounts:
    name: str
    values: list[str]  # of its larger slices, each of which has a column in the next two
    slice_rows: Floats
    slice_labels: Floats
    rows: Floats
    labels: Floats
    rows_with_a_value: Floats


@dataclass(frozen=True)
class Supplies:
    segments: list[SegmentCounts]
    # The source's labels by their own date, whether or not they match a prediction. None if they are not so counted,
    # and then only the total of those that match none is known.
    labels_dated: Floats | None
    n_unmatched: int
    # Where labels have no time and no `wait_days`, the longest that days have lately taken to become final.
    usual_wait: int | None
