"""A multi-label model's labels and logged decisions, which come as a 0/1 column for each tag or as lists of tags."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from recallwatch.errors import InputError, listing
from recallwatch.sources.tables import Table
from recallwatch.sources.values import class_values
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal, statement
from recallwatch.tallies.classes import Classes, spelling
from recallwatch.tallies.schema import ABSTAINED, BAD, NEGATIVE, POSITIVE, UNKNOWN
from recallwatch.tallies.tags import MARKS, UNMENTIONED

NO_TAG = ("none", "no tag", "no tags")  # words that stand for an empty list, beside `labels.negative`
_MARK = {code: literal(mark) for code, mark in MARKS.items()}


@dataclass(frozen=True)
class TagColumn:
    """One bound column. It holds lists of text, or else a mark for each of the tags in `marked`."""

    sql: str
    marked: tuple[str, ...] = ()
    adds_up: bool = False  # there is a row for each tag that applies
    words_for_none: tuple[str, ...] = NO_TAG

    def counts(self, workspace: Workspace, query: str, column: str, name: str) -> dict[str, int]:
        """How many of the query's rows have each tag, as it is written. `name` is for messages."""
        if not self.marked:
            tags = f"SELECT unnest({column}) AS tag FROM ({query})"
            return class_values(workspace, tags, "tag", name, "Name the column that holds lists of tags")
        each = (f"count_if({column}[{place}] = {_MARK[POSITIVE]})" for place in range(1, len(self.marked) + 1))
        counts = workspace.row(f"SELECT {', '.join(each)} FROM ({query})")
        return {tag: int(n or 0) for tag, n in zip(self.marked, counts, strict=True)}

    def counts_in(self, table: Table, name: str) -> dict[str, int]:
        """Over all of the loaded table that it was bound to."""
        return self.counts(table.workspace, f"SELECT {self.sql} AS tags FROM {table.relation}", "tags", name)

    def marks(self, column: str, classes: Classes, values: Collection[str], unread: Mapping[str, int]) -> str:
        """SQL for a mark for each class, in their order. A list of nothing but `unread` values takes their code."""
        if self.marked:
            if self.marked == classes.names:
                return column
            return " || ".join(f"{column}[{self.marked.index(name) + 1}]" for name in classes.names)
        written: dict[int, list[str]] = {}
        for value in values:
            written.setdefault(unread.get(value, max(classes.code(value), UNKNOWN)), []).append(value)
        absent = _MARK[NEGATIVE]
        if self.adds_up:
            named = [value for value in values if spelling(value) not in self.words_for_none]
            absent = f"if(list_has_any({column}, {_list(named)}), {_MARK[UNMENTIONED]}, {absent})"
        each = ", ".join(
            f"if(list_has_any({column}, {_list(written.get(code, ()))}), {_MARK[POSITIVE]}, {absent})"
            for code in range(len(classes.names))
        )
        no_answer = "".join(
            f"WHEN len({column}) > 0 AND list_has_all({_list(written[code])}, {column}) "
            f"THEN repeat({_MARK[code]}, {len(classes.names)}) "
            for code in (ABSTAINED, BAD)
            if code in written
        )
        return f"CASE {no_answer}WHEN {column} IS NOT NULL THEN concat({each}) END"


def any_tag_sql(marks: str) -> str:
    """The code of the row as a whole."""
    codes = {code: code for code in (POSITIVE, NEGATIVE, ABSTAINED, BAD)} | {UNMENTIONED: NEGATIVE}
    cases = (f"WHEN contains({marks}, {_MARK[mark]}) THEN ({code})::SMALLINT" for mark, code in codes.items())
    return f"CASE {' '.join(cases)} END"


def truth_as_number(value: str) -> str:
    """SQL for a number as it is, and for true/false or yes/no as 1 or 0."""
    return f"coalesce(try_cast({value} AS DOUBLE), try_cast({value} AS BOOLEAN)::INT)"


def mark_sql(value: str) -> str:
    """The mark of one 0/1, true/false or yes/no value."""
    number = truth_as_number(value)
    return (
        f"CASE WHEN {number} = 1 THEN {_MARK[POSITIVE]} WHEN {number} = 0 THEN {_MARK[NEGATIVE]} "
        f"WHEN {value} IS NULL OR isnan({number}) THEN {_MARK[UNKNOWN]} ELSE {_MARK[BAD]} END"
    )


def bind_flags(table: Table, columns: Mapping[str, Sequence[str]], setting: str) -> TagColumn:
    """A column for each tag, or several where tags have been merged."""

    def any_of(group: Sequence[str]) -> str:
        values = [table.value(column, setting) for column in group]
        return values[0] if len(values) == 1 else f"greatest({', '.join(map(truth_as_number, values))})"

    return _marked(list(map(any_of, columns.values())), tuple(columns))


def bind_lists(
    table: Table, column: str, tags: Sequence[str], no_tag: str | None, time: str | None = None
) -> TagColumn:
    """A column of lists, or of text that spells them. `time` is the column that says when each was given.

    A text file cannot tell an empty list from no list. So blank text is an empty list, unless the column has another
    way to say that, or the row has no time.
    """
    is_text = not holds_lists(table, column)
    value = f"{identifier(column)}::VARCHAR" if is_text else identifier(column)
    lists = statement("tag_list", text=value) if is_text else f"{value}::VARCHAR[]"
    words = (*NO_TAG, *filter(None, [spelling(no_tag or "")]))
    says_none, are_flags, longest = table.workspace.row(
        statement("tag_list_forms", lists=lists, words=_list(words), n_tags=str(len(tags)), relation=table.relation)
    )
    if are_flags and (len(tags) > 2 or not any(map(str.isdecimal, tags))):  # as MultiLabelBinarizer makes them
        return _marked([f"({lists})[{place}]" for place in range(1, len(tags) + 1)], tuple(tags))
    if is_text and (no_tag == "" or not says_none):
        is_given = f"{identifier(time)} IS NOT NULL" if time else "true"
        lists = f"coalesce({lists}, if({is_given}, []::VARCHAR[], NULL))"
    return TagColumn(lists, adds_up=is_text and longest == 1, words_for_none=words)


def holds_lists(table: Table, column: str) -> bool:
    return table.types[column].endswith("]")


def other_tags(classes: Classes, values: Mapping[str, int], left_out: Collection[str], column: str) -> list[str]:
    """The values that are neither one of the model's tags nor `left_out`, the commonest first."""
    words = {"", *NO_TAG, *map(spelling, left_out)}
    others = [value for value in values if classes.code(value) < 0 and spelling(value) not in words]
    if len(others) > 1 and all(classes.code(value) < 0 for value in values):
        raise InputError(
            f"Column {column!r} holds {listing(sorted(others))}, and none is one of the tags "
            f"{listing(classes.names)}. Name the tags as that column spells them."
        )
    return sorted(others, key=lambda value: -values[value])


def _marked(values: Sequence[str], tags: tuple[str, ...]) -> TagColumn:
    marks = ", ".join(map(mark_sql, values))
    return TagColumn(f"nullif(concat({marks}), {literal(MARKS[UNKNOWN] * len(tags))})", tags)


def _list(values: Collection[str]) -> str:
    return f"[{', '.join(map(literal, values))}]::VARCHAR[]"
