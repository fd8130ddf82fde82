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
_MOST_COMPARED = 6  # and for more than this, it beats comparing each row with each
# A look at the first rows refuses a column of ids at once, and usually finds every value of any other.
_FIRST_LOOK_ROWS = 100_000


def class_values(sources: Sources, query: str, column: str, name: str, setting: str) -> dict[str, int]:
    """How often each value other than null occurs, as text."""
    counts = _grouped(sources, f"FROM ({query}) LIMIT {_FIRST_LOOK_ROWS}", column, _MOST_SPELLINGS)
    if len(counts) <= _MOST_COMPARED:
        each = "".join(f", coalesce(count_if({column} = {literal(value)}), 0)" for value in counts)
        total, *found = sources.connection.sql(f"SELECT count({column}){each} FROM ({query})").fetchall()[0]
        if sum(found) == total:
            return dict(zip(counts, found, strict=True))
    if len(counts) <= _MOST_SPELLINGS:
        counts = _grouped(sources, query, column, _MOST_SPELLINGS)
    if len(counts) > _MOST_SPELLINGS:
        raise InputError(
            f"Column {name!r} holds over {_MOST_SPELLINGS:,} different values, and the limit is {MAX_CLASSES:,} "
            f"classes. Set {setting}."
        )
    return counts


def slice_values(sources: Sources, query: str, segment: str) -> list[str]:
    column = sources.segments[segment]
    values = _grouped(sources, f"FROM ({query}) LIMIT {_FIRST_LOOK_ROWS}", column, MAX_SLICES)
    if len(values) <= MAX_SLICES:
        if 0 < len(values) <= _MOST_COMPARED:
            query = f"FROM ({query}) WHERE {column} NOT IN ({', '.join(map(literal, values))})"
        values |= _grouped(sources, query, column, MAX_SLICES)
    if len(values) > MAX_SLICES:
        raise InputError(
            f"Segment column {sources.segment_columns[segment]!r} holds over {MAX_SLICES:,} different values, which "
            "is the limit of slices. Remove it from segments, or group its values in a view or query."
        )
    return sorted(values)


def _grouped(sources: Sources, query: str, column: str, most: int) -> dict[str, int]:
    """The count of each value other than null, or of more than `most` of them."""
    found = sources.connection.sql(
        f"SELECT value::VARCHAR, n FROM (SELECT {column} AS value, count(*) AS n FROM ({query}) GROUP BY ALL) "
        f"LIMIT {most + 2}"
    ).fetchall()
    return {value: n for value, n in found if value is not None}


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
    cases = " ".join(f"WHEN {column} = {literal(value)} THEN ({code})::SMALLINT" for value, code in codes.items())
    return f"CASE {cases} WHEN {column} IS NOT NULL THEN ({BAD})::SMALLINT END"


def slice_sql(column: str, values: Sequence[str | None]) -> str:
    """Each row's position in `values`, which begin with None. Null stays null, since filling it is slow in SQL."""
    listed = ", ".join(map(literal, values[1:]))
    if len(values) > _MOST_SEARCHED:
        return f"enum_code({column}::VARCHAR::ENUM({listed}))::SMALLINT + 1::SMALLINT"
    return f"list_position([{listed}]::VARCHAR[], {column}::VARCHAR)::SMALLINT"
