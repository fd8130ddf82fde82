"""The distinct values of label, decision and segment columns, and SQL that turns them into small codes."""

from collections.abc import Mapping, Sequence

from recallwatch.errors import InputError, listing
from recallwatch.sources.model import Sources
from recallwatch.sql import literal
from recallwatch.tallies.classes import MAX_CLASSES, Classes, binary_classes, declared_classes, spelling
from recallwatch.tallies.schema import BAD, NEGATIVE

MAX_SLICES = 2_000
_MOST_SPELLINGS = 2 * MAX_CLASSES
_MOST_SEARCHED = 24  # for more values than this, a hash table beats searching a list
_FIRST_LOOK_ROWS = 100_000


def count_values(sources: Sources, query: str, column: str, most: int) -> dict[str, int] | None:
    """How often each value other than null occurs, as text; None if there are more than `most`."""
    # A look at the first rows refuses a column of ids at once, without grouping all of them.
    for limit in (f"LIMIT {_FIRST_LOOK_ROWS}", ""):
        found = sources.connection.sql(
            f"SELECT value::VARCHAR, n FROM (SELECT {column} AS value, count(*) AS n "
            f"FROM (SELECT {column} FROM ({query}) {limit}) GROUP BY ALL) LIMIT {most + 2}"
        ).fetchall()
        counts = {value: n for value, n in found if value is not None}
        if len(counts) > most:
            return None
        if sum(n for _, n in found) < _FIRST_LOOK_ROWS:
            break
    return counts


def class_values(sources: Sources, query: str, column: str, name: str, setting: str) -> dict[str, int]:
    counts = count_values(sources, query, column, _MOST_SPELLINGS)
    if counts is None:
        raise InputError(
            f"Column {name!r} holds over {_MOST_SPELLINGS:,} different values, and the limit is {MAX_CLASSES:,} "
            f"classes. Set {setting}."
        )
    return counts


def slice_values(sources: Sources, query: str, segment: str) -> list[str]:
    counts = count_values(sources, query, sources.segments[segment], MAX_SLICES)
    if counts is None:
        raise InputError(
            f"Segment column {sources.segment_columns[segment]!r} holds over {MAX_SLICES:,} different values, which "
            "is the limit of slices. Remove it from segments, or group its values in a view or query."
        )
    return sorted(counts)


def find_classes(sources: Sources, labels: Mapping[str, int], learned: Mapping[str, str] | None) -> Classes:
    """`learned` gives the negative class that an earlier run found for a positive one."""
    monitor, given = sources.monitor, sources.monitor.labels
    if monitor.declared_classes:
        classes = declared_classes(monitor.declared_classes, labels, sources.label_name)
        if given.missing == "negative" and classes.code(given.negative or "") < 0:
            raise InputError(f"labels.negative is {given.negative!r}. Set it to one of {listing(classes.names)}.")
        return classes
    learn = given.missing == "unknown"
    negative = given.negative
    if learn and not negative and given.positive and (negative := (learned or {}).get(given.positive)):
        # What was learned holds until it occurs no more and one other value has taken its place.
        known = Classes((negative, given.positive), binary=True)
        others = {spelling(value): known.code(value) for value in labels if known.code(value) in (NEGATIVE, BAD)}
        if list(others.values()) == [BAD]:
            negative = None
    return binary_classes(labels, sources.label_name, given.positive, negative, learn=learn)


def code_sql(column: str, codes: Mapping[str, int]) -> str:
    """Null stays null. DuckDB reads each text as the column's own type, so no row is cast."""
    cases = " ".join(f"WHEN {column} = {literal(value)} THEN {code}" for value, code in codes.items())
    return f"(CASE {cases} WHEN {column} IS NOT NULL THEN {BAD} END)::SMALLINT"


def slice_sql(column: str, values: Sequence[str]) -> str:
    """Each row's position in `values`, and one past the end for null."""
    if not values:
        return "0::SMALLINT"
    listed = ", ".join(map(literal, values))
    position = f"list_position([{listed}], {column}::VARCHAR) - 1"
    if len(values) > _MOST_SEARCHED:
        position = f"enum_code({column}::VARCHAR::ENUM({listed}))"
    return f"coalesce(({position})::SMALLINT, {len(values)}::SMALLINT)"
