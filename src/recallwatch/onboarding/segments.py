"""Which columns are worth slicing by."""

from collections.abc import Collection, Sequence

import polars as pl

from recallwatch.config.monitor import MAX_SLICES
from recallwatch.errors import InputError
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import one_of
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.outputs import Output, says_decision
from recallwatch.sql import identifier

# Every slice is tested every day, so each one more makes a real change in the others a little slower to see.
MOST_SEGMENTS, MOST_VALUES, MOST_SLICES = 3, 50, 80
LEAST_ROWS_A_SLICE = 100
_MOST_FLAGS = 8  # among more, none stands out: they are features
_USUAL = "region country market segment channel platform device tier type category product plan site source group"
_CALENDAR = "year month week weekday weekend dow day hour quarter date"


def set_segments(
    draft: Draft, table: Candidate, output: Output | None, time: str, used: Collection[str], given: Sequence[str]
) -> None:
    if given:
        sizes = {name: _count(table, name) for name in (one_of(list(table.columns), name, "segment") for name in given)}
        if name := next((name for name, size in sizes.items() if size > MAX_SLICES), None):
            raise InputError(
                f"Column {name!r} holds {sizes[name]:,} different values, and the limit is {MAX_SLICES:,} slices. "
                "Leave it out of --segment, or group its values in a view."
            )
        draft.set("monitor", "segments", list(sizes), f"{_sizes(sizes)} values")
        return
    possible = table.having(lambda column: column.name not in used and _could_slice(column, table, output))
    possible.sort(key=lambda column: (not column.says(_USUAL), column.is_flag, column.n_distinct))
    chosen: dict[str, int] = {}
    others, n_flags = [], sum(column.is_flag for column in possible)
    for column in possible:
        room = min(MOST_VALUES, MOST_SLICES - sum(chosen.values()), table.n_rows // LEAST_ROWS_A_SLICE)
        if column.is_flag and n_flags > _MOST_FLAGS:
            room = 0
        is_wanted = len(chosen) < MOST_SEGMENTS and column.n_distinct <= room and not _is_period(table, column, time)
        if is_wanted and (size := _count(table, column.name)) <= room:
            chosen[column.name] = size
        else:
            others.append(column.name)
    more = f"; also possible: {', '.join(others[:6])}" if others else ""
    if chosen:
        draft.set("monitor", "segments", list(chosen), f"each is sliced on its own: {_sizes(chosen)} values{more}")
    else:
        draft.suggest("monitor", "segments", others[:1] or ["region"], f"columns to slice by{more}")


def _sizes(sizes: dict[str, int]) -> str:
    return ", ".join(f"{size:,}" for size in sizes.values())


def _count(table: Candidate, column: str) -> int:
    return int(table.workspace.row(f"SELECT count(DISTINCT {identifier(column)}) FROM {table.relation}")[0])


def _could_slice(column: Column, table: Candidate, output: Output | None) -> bool:
    if not column.is_category or column.n_distinct < 2 or says_decision(column) or column.says(_CALENDAR):
        return False
    # Whole numbers are mostly counts and amounts, unless their name says that they are codes.
    is_code = column.numbers is None or column.is_flag or column.says(f"{_USUAL} id code")
    return (
        is_code
        and 2 * len(column.filled) > len(column.sample)
        and not (output and output.determines(table.sample, column.sample))
    )


def _is_period(table: Candidate, column: Column, time: str) -> bool:
    """Whether the values take turns, as seasons do. A slice that has ended, or has no past, cannot be compared."""
    workspace = table.workspace
    workspace.connection.register("sampled", table.sample.select(time, column.name))
    moment = f"epoch({table.time(time)})"
    rows = workspace.connection.sql(f"SELECT {identifier(column.name)} AS value, {moment} AS at FROM sampled").pl()
    spread = pl.col("at").quantile(0.95) - pl.col("at").quantile(0.05)
    return bool(rows.select(spread.over("value").mean() < 0.6 * spread).item())
