"""The values inside a column. Structs, lists, maps and JSON text are all entered by the same steps."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from recallwatch.files.names import column_key
from recallwatch.files.paths import Step, extended, json_pointer
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal, statement
from recallwatch.tallies.rows import SUM_TOLERANCE

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_OPENS_OR_LISTS = r"^\s*([[{(]|(array|tensor|c)\(|[-+.\deE]+,\s*[-+.\deE,\s]*\.)"
_LOOKS_LISTED_ONLY = r"\(?-?\d{1,3}(,\d{3})+\.\d*\)?|\([^,]*\)|\(.*\]|\[.*\)"  # 1,234.5, (3.5) and (0, 10]
_TYPED_CONTAINERS = ("struct", "list", "array", "map")
_SPARK_VECTOR = {"type", "size", "indices", "values"}
# The fields of a record such as {"label": "spam", "score": 0.9}, or of one with a list in each.
_NAME_FIELDS = "label labels class classes class_name classname name displayname displaynames category tag intent"
_SCORE_FIELDS = "score scores probability probabilities prob probs confidence confidences p value"
_MOST_LEAVES, _DEEPEST, _LONGEST_OF_ANY_KIND = 2000, 10, 30
_MOST_ROWS, _ENOUGH_ROWS = 0.9, 30


@dataclass(frozen=True)
class Nested:
    """A column, or a value inside one. Its shape is taken from a sample, and from all rows where that shows none."""

    workspace: Workspace
    column: str
    path: str
    sql: str
    sample: str  # SQL to put after FROM, for some rows of the column
    every_row: Callable[[], str]

    @cached_property
    def type(self) -> Any:
        return self.workspace.connection.sql(f"SELECT {self.sql} FROM {self.sample}").types[0]

    @cached_property
    def _json(self) -> str | None:
        """SQL for the value as JSON text, if that is how to enter it."""
        if self.type.id == "variant":
            return f"({self.sql})::JSON"
        if self.type.id not in ("varchar", "blob"):
            return None
        text = self.sql if self.type.id == "varchar" else f"try(decode({self.sql}))"
        is_plain = f"SELECT bool_and(json_valid({text})) FROM {self.sample}"
        if self.workspace.row(is_plain)[0] is not False:
            return text
        return statement("files/as_json", text=text, number=_NUMBER).partition("\n")[2].strip()

    @cached_property
    def _values(self) -> list[Any]:
        """The sample's values other than null, as Python's. One that is no list or record is None."""
        if self.type.id in _TYPED_CONTAINERS:
            shown = f"to_json({self.sql})::VARCHAR"
        elif self.type.id in ("varchar", "blob", "variant"):
            text = f"({self.sql})::VARCHAR"
            opens = f"regexp_matches({text}, {literal(_OPENS_OR_LISTS)})"
            opens += f" AND {text} NOT SIMILAR TO {literal(_LOOKS_LISTED_ONLY)}"
            if not self.workspace.row(f"SELECT bool_or({opens}) FROM {self.sample}")[0]:
                return [None] * self.workspace.row(f"SELECT count({self.sql}) FROM {self.sample}")[0]
            shown = f"if({opens}, try(json({self._json}))::VARCHAR, NULL)"
        else:
            return [None]
        found = self.workspace.connection.sql(f"SELECT {shown} FROM {self.sample} WHERE {self.sql} IS NOT NULL")
        return [value and json.loads(value) for (value,) in found.fetchall()]

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        return [value for value in self._values if isinstance(value, dict)]

    @cached_property
    def _lists(self) -> list[list[Any]]:
        return [value for value in self._values if isinstance(value, list)]

    @cached_property
    def _fields(self) -> list[str]:
        if self.type.id == "struct":
            return [name for name, _ in self.type.children]
        return list(dict.fromkeys(key for record in self._records for key in record))

    @property
    def _is_spark_vector(self) -> bool:
        return self.type.id == "struct" and set(self._fields) == _SPARK_VECTOR

    @property
    def is_list(self) -> bool:
        return self.type.id in ("list", "array") or len(self._lists) > _MOST_ROWS * len(self._values)

    @property
    def is_container(self) -> bool:
        return self.type.id in _TYPED_CONTAINERS or 2 * len(self._lists + self._records) > len(self._values)

    @property
    def lengths(self) -> set[int]:
        """Of the sampled lists."""
        if self._is_spark_vector:
            return {vector["size"] or len(vector["values"]) for vector in self._records}
        return set(map(len, self._lists))

    @property
    def texts(self) -> str:
        """SQL for a list as VARCHAR[]."""
        return f"try(json_extract_string({self._json}, '$[*]'))" if self._json else f"({self.sql})::VARCHAR[]"

    def unwrapped(self) -> "Nested":
        """The element, if this is a list of one, as `[0.93]` and `["spam"]` are. A longer list gives null."""
        if not (self.is_list and self.lengths <= {0, 1}):
            return self
        first = self._element(0)
        return replace(first, path=self.path, sql=f"if(len({self.texts}) = 1, {first.sql}, NULL)").unwrapped()

    def at(self, steps: Sequence[Step]) -> "Nested | None":
        """None if no row has it."""
        if not steps:
            return self
        step = steps[0]
        inner = self._element(step) if isinstance(step, int) else self._field(step)
        if not inner.sql:
            return None
        is_seen = self._has_position(step) if isinstance(step, int) else self._spelled(step) in self.keys
        if self._values and not is_seen:
            inner = replace(inner, sample=self.workspace.sample_of(self.every_row(), self.column, inner.sql))
            if not self.workspace.row(f"SELECT count(*) FROM {inner.sample}")[0]:
                return None
        return inner.at(steps[1:])

    def _has_position(self, position: int) -> bool:
        return any(-length <= position < length for length in self.lengths)

    def _inner(self, step: Step, sql: str) -> "Nested":
        return replace(self, path=extended(self.path, step), sql=sql)

    def _element(self, position: int) -> "Nested":
        from_one = position + (position >= 0)
        sql = ""
        if self._is_spark_vector:
            values, indices = (f"struct_extract({self.sql}, '{name}')" for name in ("values", "indices"))
            sparse = f"coalesce({values}[list_position({indices}, {position})], 0)"
            sql = f"if({indices} IS NULL, {values}[{from_one}], {sparse})"
        elif self.type.id in ("list", "array"):
            sql = f"({self.sql})[{from_one}]"
        elif self._json:
            sql = f"{self.texts}[{from_one}]"  # which is parsed once for all positions
        return self._inner(position, sql)

    def _spelled(self, key: str) -> str:
        return key if key in self.keys else next((k for k in self.keys if column_key(k) == column_key(key)), key)

    def _field(self, key: str) -> "Nested":
        """In label and score records, a class's name stands for its score."""
        key, sql = self._spelled(key), ""
        if key not in self._fields and (lists := self._names_and_scores):
            sql = f"({lists[1]})[list_position({lists[0]}, {literal(key)})]"
        elif self.is_list and self.lengths == {1}:
            sql = self._element(0)._field(key).sql
        elif self.type.id == "struct":
            sql = f"struct_extract({self.sql}, {literal(key)})" if key in self._fields else ""
        elif self.type.id == "map":
            sql = f"map_values({self.sql})[list_position(map_keys({self.sql})::VARCHAR[], {literal(key)})]"
        elif self._json:
            sql = f"try(json_extract_string({self._json}, {literal(json_pointer(key))}))"
        if sql and key == "data" and any(record.get("encoding") == "BASE64" for record in self._records):
            sql = f"if({self._field('encoding').sql} = 'BASE64', try(decode(from_base64({sql}))), {sql})"  # SageMaker's
        return self._inner(key, sql)

    @cached_property
    def _scored_fields(self) -> tuple[str, str] | None:
        """The fields that hold names and scores, in a list of records or in a record of two lists."""
        if self.is_list:
            records = [record for records in self._lists for record in records if isinstance(record, dict)]
            fields = list(dict.fromkeys(key for record in records for key in record))
        else:
            fields = [key for key in self._fields if any(isinstance(each.get(key), list) for each in self._records)]
        spelled = {column_key(field): field for field in fields}
        name, score = (
            next((spelled[word] for word in words.split() if word in spelled), None)
            for words in (_NAME_FIELDS, _SCORE_FIELDS)
        )
        return (name, score) if name and score else None

    @cached_property
    def _names_and_scores(self) -> tuple[str, str] | None:
        """SQL for the two as lists."""
        if not self._scored_fields or self.type.id == "map":
            return None
        if self._json:
            path = "$[*].{}" if self.is_list else "$.{}[*]"
            each = (literal(path.format(json.dumps(field))) for field in self._scored_fields)
            names, scores = (f"try(json_extract_string({self._json}, {where}))" for where in each)
        elif self.is_list:
            each = (f"struct_extract(_record, {literal(field)})" for field in self._scored_fields)
            names, scores = (f"list_transform({self.sql}, lambda _record: {value})" for value in each)
        else:
            names, scores = (f"struct_extract({self.sql}, {literal(field)})" for field in self._scored_fields)
        return f"({names})::VARCHAR[]", scores

    def _distinct(self, lists: str, rows: str, most: int) -> list[str]:
        names = f"SELECT DISTINCT unnest({lists}) AS name FROM {rows}"
        found = self.workspace.connection.sql(f"FROM ({names}) WHERE name IS NOT NULL ORDER BY 1 LIMIT {most}")
        return [name for (name,) in found.fetchall()]

    @cached_property
    def _scored_names(self) -> list[str]:
        lists = self._names_and_scores
        return self._distinct(lists[0], self.sample, _MOST_LEAVES) if lists else []

    @property
    def keys(self) -> list[str]:
        """Those in the sample."""
        return [*self._fields, *self._scored_names]

    def class_names(self, most: int) -> list[str] | None:
        """The keys in all rows, of a column that holds every class's score. None if it has positions instead."""
        if self._names_and_scores:
            return self._distinct(self._names_and_scores[0], self.every_row(), most)
        if self.is_list and self.lengths == {1}:
            return self._element(0).class_names(most)
        if self.is_list or self._is_spark_vector:
            return None
        if self.type.id == "struct":
            return self._fields
        keys = f"try(json_keys({self._json}))" if self._json else f"map_keys({self.sql})::VARCHAR[]"
        return self._distinct(keys, self.every_row(), most)

    def leaves(self, depth: int = 0) -> Iterator["Nested"]:
        """The single values that the sample shows. A list gives its positions if they mean the same in each row."""
        if not self.is_container:
            yield self
        elif depth < _DEEPEST:
            for inner in self._inside():
                yield from inner.leaves(depth + 1)

    @property
    def _sums_to_one(self) -> bool:
        """As probabilities do, and an embedding does not."""
        values = self._records[0]["values"] if self._is_spark_vector else max(self._lists, key=len)
        return all(isinstance(value, int | float) for value in values) and abs(sum(values) - 1) < SUM_TOLERANCE

    @property
    def _is_ranking(self) -> bool:
        """Whether lists are in order of score, so that a position stands for no one class."""
        if len(self._lists) < _ENOUGH_ROWS:
            return False
        if all(isinstance(value, str) for values in self._lists for value in values):
            return len(set(map(frozenset, self._lists))) == 1
        are_numbers = all(isinstance(value, float) for values in self._lists for value in values)
        return are_numbers and all(values == sorted(values, reverse=True) for values in self._lists)

    def _inside(self) -> list["Nested"]:
        longest = max(self.lengths, default=0)
        if self._scored_names and self._names_and_scores:
            names = self._names_and_scores[0]
            (complete,) = self.workspace.row(
                f"SELECT avg((len({names}) = {len(self._scored_names)})::INT) FROM {self.sample}"
            )
            if complete > _MOST_ROWS and len(self._scored_names) > 1:
                others = [key for key in self._fields if key not in (self._scored_fields or ())]
                return [self._field(key) for key in [*self._scored_names, *others]]
            if self.is_list:  # the best few classes, of which the first is the answer
                return [self._element(0)]
            return [self._field(key)._element(0) for key in self._scored_fields or ()]
        if self.is_list or self._is_spark_vector:
            is_vector = len(self.lengths - {0}) == 1 and (longest <= _LONGEST_OF_ANY_KIND or self._sums_to_one)
            return [
                self._element(position) for position in range((1 if self._is_ranking else longest) if is_vector else 0)
            ]
        return [self._field(key) for key in self._fields[:_MOST_LEAVES] if key]


def column_of(workspace: Workspace, column: str, some_rows: str, every_row: Callable[[], str]) -> Nested:
    sql = identifier(column)
    return Nested(workspace, column, column, sql, workspace.sample_of(some_rows, column, sql), every_row)
