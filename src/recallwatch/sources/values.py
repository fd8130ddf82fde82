"""The distinct values of label, decision and segment columns, and SQL that turns them into small codes."""

from collections.abc import Collection, Mapping, Sequence

from recallwatch.config import VERSION_SEGMENT
from recallwatch.errors import InputError, listing
from recallwatch.sources.binding import Binding
from recallwatch.sources.limits import MAX_NAME_CHARACTERS, refuse_long_names
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import literal
from recallwatch.tallies.classes import FREE_TEXT, MAX_CLASSES, spelling
from recallwatch.tallies.schema import BAD

_ONE_TOO_LONG = MAX_NAME_CHARACTERS + 1
_MOST_SPELLINGS = 2 * MAX_CLASSES
_MOST_SEARCHED = 24  # for more values than this, a hash table beats searching a list
_MOST_COMPARED = 6  # and for more than this, it beats comparing each row with each
# A look at the first rows refuses a column of ids at once, and usually finds every value of any other.
_FIRST_LOOK_ROWS = 100_000
_MOST_DECORATION = 24  # characters around a class's name, as in a fenced block of Markdown
_MOST_SHORT_VALUES = 100_000  # that are looked at, among answers in free text
_LEAST_ANSWERED = 0.2  # a column in which fewer rows hold a class is not one of decisions
_NOT_A_NUMBER = {"nan", "-nan", "NaN"}  # pandas' missing value, as DuckDB and text files spell it


def class_values(
    workspace: Workspace, query: str, column: str, name: str, cure: str, known: Collection[str] = ()
) -> dict[str, int]:
    """How often each value other than null occurs, as text. `name` and `cure` are for the message if too many do.

    If they are too many but most spell one of the `known` classes, the rest are counted together as FREE_TEXT.
    """
    counts = _grouped(workspace, f"FROM ({query}) LIMIT {_FIRST_LOOK_ROWS}", column, _MOST_SPELLINGS)
    if len(counts) <= _MOST_COMPARED:
        each = "".join(f", coalesce(count_if({column} = {literal(value)}), 0)" for value in counts)
        total, *found = workspace.row(f"SELECT count({column}){each} FROM ({query})")
        if sum(found) == total:
            return dict(zip(counts, found, strict=True))
    if len(counts) <= _MOST_SPELLINGS:
        counts = _grouped(workspace, query, column, _MOST_SPELLINGS)
    if len(counts) > _MOST_SPELLINGS and known:
        spelled = values_spelled(workspace, query, column, set(map(spelling, known)))
        n_all, sql_type = workspace.row(f"SELECT count({column}), typeof(any_value({column})) FROM ({query})")
        if sql_type == "VARCHAR" and sum(spelled.values()) > _LEAST_ANSWERED * n_all:
            return spelled | {FREE_TEXT: n_all - sum(spelled.values())}
    if len(counts) > _MOST_SPELLINGS:
        raise InputError(
            f"Column {name!r} holds over {_MOST_SPELLINGS:,} different values, and the limit is {MAX_CLASSES:,} "
            f"classes. {cure}."
        )
    return counts


def values_spelled(workspace: Workspace, query: str, column: str, words: Collection[str]) -> dict[str, int]:
    """How often each value occurs whose `spelling` is one of these."""
    text = f"{column}::VARCHAR"
    longest = max(map(len, words)) + _MOST_DECORATION
    rows = f"FROM ({query}) WHERE length({text}) <= {longest}"
    commonest = f"SELECT {text}, count(*) AS n {rows} GROUP BY ALL ORDER BY n DESC, 1 LIMIT {_MOST_SHORT_VALUES}"
    return {value: n for value, n in workspace.connection.sql(commonest).fetchall() if spelling(value) in words}


def find_slices(binding: Binding, query: str, wanted: str = "true") -> dict[str, Sequence[str | None]]:
    """Each segment's values among the `wanted` rows of a query, after None, which is also the slice of NaN."""
    slices = {
        segment: _slice_values(binding, f"FROM ({query}) WHERE {wanted}", segment) for segment in binding.segments
    }
    if (live := binding.monitor.live_version) and not set(live) & set(slices[VERSION_SEGMENT]):
        versions = _slice_values(binding, binding.predictions, VERSION_SEGMENT)
        if not set(live) & set(versions):
            setting = binding.workspace.setting("live_version")
            raise InputError(f"{setting} is {listing(live)}, but the versions are {listing(versions)}. Name one.")
    return {segment: [None, *values] for segment, values in slices.items()}


def _slice_values(binding: Binding, query: str, segment: str) -> list[str]:
    workspace, column, most = binding.workspace, binding.segments[segment], binding.monitor.max_slices
    name, setting = binding.segment_names[segment], workspace.setting("segments")

    def within_limits(values: dict[str, int]) -> dict[str, int]:
        cure = f"Shorten the column's values in a view or query, or remove it from {setting}"
        refuse_long_names(values, f"A value of segment column {name!r}", cure)
        if len(values) > most:
            can_raise = "" if workspace.options else " To keep every slice, raise max_slices on the monitor."
            raise InputError(
                f"Segment column {name!r} holds over {most:,} different values, which is the limit of slices. "
                f"Remove it from {setting}, or group its values first.{can_raise}"
            )
        return values

    values = within_limits(_grouped(workspace, f"FROM ({query}) LIMIT {_FIRST_LOOK_ROWS}", column, most, _ONE_TOO_LONG))
    if 0 < len(values) <= _MOST_COMPARED:
        query = f"FROM ({query}) WHERE {column} NOT IN ({', '.join(map(literal, values))})"
    values = within_limits(values | _grouped(workspace, query, column, most, _ONE_TOO_LONG))
    return sorted(set(values) - _NOT_A_NUMBER)


def _grouped(workspace: Workspace, query: str, column: str, most: int, cut_at: int | None = None) -> dict[str, int]:
    """The count of each value other than null, or of more than `most` of them. `cut_at` is in characters."""
    text = f"left(value::VARCHAR, {cut_at})" if cut_at else "value::VARCHAR"
    found = workspace.connection.sql(
        f"SELECT {text}, n FROM (SELECT {column} AS value, count(*) AS n FROM ({query}) GROUP BY ALL) LIMIT {most + 2}"
    ).fetchall()
    return {value: n for value, n in found if value is not None}


def code_sql(column: str, codes: Mapping[str, int]) -> str:
    """Each row's code, or BAD. Null stays null. DuckDB reads each text as the column's own type, so no row is cast."""
    cases = " ".join(f"WHEN {column} = {literal(value)} THEN ({code})::SMALLINT" for value, code in codes.items())
    compared = f"CASE {cases} WHEN {column} IS NOT NULL THEN ({BAD})::SMALLINT END"
    if len(codes) <= _MOST_SEARCHED:
        return compared
    # Looking up by text finds nearly every row. Comparing is left with such as -0.0, which equals 0.0.
    looked_up = f"({list(codes.values())}::SMALLINT[])[{position_sql(column, list(codes))}]"
    return f"CASE WHEN {column} IS NOT NULL THEN coalesce({looked_up}, {compared}) END"


def position_sql(column: str, values: Sequence[str | None]) -> str:
    """Each row's position among the values that are not None, from 1. For any other row it is null."""
    listed = ", ".join(literal(value) for value in values if value is not None)
    if len(values) > _MOST_SEARCHED:
        return f"enum_code(try_cast({column}::VARCHAR AS ENUM({listed})))::SMALLINT + 1::SMALLINT"
    return f"list_position([{listed}]::VARCHAR[], {column}::VARCHAR)::SMALLINT"
