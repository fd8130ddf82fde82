"""Making ids joinable, and refusing those that do not identify a prediction."""

import duckdb

from recallwatch.errors import InputError, listing
from recallwatch.sources.clock import Clock
from recallwatch.sources.tables import INTEGER_TYPES, Table, is_number, is_time

RECURRING_SHARE = 0.05
SAMPLED_ROWS = 200_000
MOST_MEAN_REPEATS = 100
_LEAST_SHARED_IDS = 10
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}


def joinable(predictions: Table, left: str, labels: Table, right: str) -> tuple[str, str, str]:
    """SQL for an id column on each side such that equal ids are spelled alike, and their type."""
    sides = [(predictions, left), (labels, right)]
    types = [table.types[column] for table, column in sides]
    sql = [table.value(column, f"{table.side}.id") for table, column in sides]
    textual = [kind == "VARCHAR" or kind.startswith("ENUM") for kind in types]
    if types[0] == types[1] or all(textual) or set(types) <= INTEGER_TYPES:
        return sql[0], sql[1], types[0]
    if all(map(is_time, types)):
        local = [
            Clock(column, kind, predictions.monitor.timezone).local for column, kind in zip(sql, types, strict=True)
        ]
        return f"{local[0]}::TIMESTAMP", f"{local[1]}::TIMESTAMP", "TIMESTAMP"
    conflict = f"Prediction id {left!r} is {types[0]} and label id {right!r} is {types[1]}"
    cure = "Give both the same type, in the source or in a query."
    if all(map(is_number, types)):
        for (table, _), column, kind in zip(sides, sql, types, strict=True):
            if kind in _EXACT_BELOW and (
                rounded := _example(table, column, f"isfinite({column}) AND abs({column}) >= {_EXACT_BELOW[kind]}")
            ):
                raise InputError(f"{conflict}, which is too coarse to tell ids such as {rounded} apart. {cure}")
        if whole := next((kind for kind in types if kind in INTEGER_TYPES), None):
            sql = [
                column if kind == whole else f"if({column} = trunc({column}), try_cast({column} AS {whole}), NULL)"
                for column, kind in zip(sql, types, strict=True)
            ]
            return sql[0], sql[1], whole
        scales = [int(kind[kind.index(",") + 1 : -1]) for kind in types if kind.startswith("DECIMAL")]
        common = f"DECIMAL(38,{max(scales)})" if len(scales) == len(types) else "DOUBLE"
        return f"{sql[0]}::{common}", f"{sql[1]}::{common}", common
    if not any(textual):
        raise InputError(f"{conflict}, so they cannot be matched. {cure}")
    side = textual.index(True)
    table, text, kind = sides[side][0], f"{sql[side]}::VARCHAR", types[1 - side]
    kind = "BIGINT" if kind in _EXACT_BELOW else kind
    sql[side] = f"try_cast({text} AS {kind})"
    respelled = kind in INTEGER_TYPES and _example(table, text, f"{sql[side]}::VARCHAR <> {text}")
    if respelled:
        raise InputError(f"{conflict}, and text such as {respelled} may or may not mean that number. {cure}")
    if not _example(table, text, f"{sql[side]} IS NOT NULL") and (
        other := _example(table, text, f"{text} IS NOT NULL")
    ):
        raise InputError(f"{conflict}, and none of the text, such as {other}, reads as {kind}. {cure}")
    if types[1 - side] in _EXACT_BELOW:
        sql[1 - side] = f"try_cast({sql[1 - side]} AS {kind})"
    return sql[0], sql[1], kind


def _example(table: Table, value: str, condition: str) -> str | None:
    found = table.connection.sql(f"SELECT {value} FROM {table.relation} WHERE {condition} LIMIT 1").fetchall()
    return repr(found[0][0]) if found else None


def refuse_recurring_ids(
    connection: duckdb.DuckDBPyConnection,
    rows: str,
    n_rows: int,
    names: tuple[str, ...],
    *,
    may_recur: bool,
    may_share: bool,
) -> None:
    """`rows` selects `key`, `day` and `version`. A sample of keys, each with all its rows, shows what is the rule."""
    for every in (max(1, n_rows // SAMPLED_ROWS), 1):
        connection.execute(
            "CREATE OR REPLACE TEMP TABLE sampled AS SELECT key, day, version, count(*) AS n "
            f"FROM ({rows}) WHERE hash(key) % {every} = 0 GROUP BY ALL"
        )
        n_ids, n_recurring, n_sampled, n_distinct = connection.sql(
            "SELECT count(*), count(*) FILTER (days > 1), sum(n), sum(days) "
            "FROM (SELECT count(*) AS days, sum(n) AS n FROM sampled GROUP BY key, version)"
        ).fetchall()[0]
        if every == 1 or n_ids >= 1000:  # with fewer there are few ids in all, and looking at every one is cheap
            break
    column = " + ".join(map(repr, names))
    if not may_recur and n_recurring > RECURRING_SHARE * n_ids:
        raise InputError(
            f"{n_recurring / n_ids:.0%} of the ids in {column} are predicted on more than one day, so a label cannot "
            'be tied to one prediction. Set labels.match = "preceding" to give each label to its id\'s latest '
            f"prediction, or use a composite id such as id = [{names[0]!r}, 'scored_on'] on both sides."
        )
    if n_ids and n_sampled > MOST_MEAN_REPEATS * n_distinct and n_sampled > SAMPLED_ROWS / 10 and not may_recur:
        raise InputError(
            f"Each id in {column} occurs about {n_sampled / n_distinct:,.0f} times a day, so it does not identify a "
            "prediction. Set predictions.id and labels.id to a column, or a list of columns, that does."
        )
    if not may_share:
        _refuse_shadows(connection, "key" + ", day" * may_recur)


def _refuse_shadows(connection: duckdb.DuckDBPyConnection, identity: str) -> None:
    versions = connection.sql(
        "SELECT version, count(*), count(*) FILTER (shared) FROM ("
        f"  SELECT version, count(*) OVER (PARTITION BY {identity}) > 1 AS shared"
        f"  FROM (SELECT DISTINCT {identity}, version FROM sampled)) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    n_all, n_shared = (sum(row[column] for row in versions) for column in (1, 2))
    follows_another = any(shared >= max(_LEAST_SHARED_IDS, n / 2) for _, n, shared in versions)
    if follows_another or n_shared > 2 * RECURRING_SHARE * n_all:
        raise InputError(
            f"Versions {listing(version for version, _, shared in versions if shared)} score the same ids, so each "
            "case would count more than once. Set live_version on the monitor to the one whose decisions are used."
        )
