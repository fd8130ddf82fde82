"""A user's own Great Expectations suite, run on a day's rows."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import polars as pl

from recallwatch import zones
from recallwatch.config.files import FileFormat
from recallwatch.engine import connect
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.names import column_key
from recallwatch.files.numbers import number_expressions
from recallwatch.files.text_rows import TextRows
from recallwatch.files.times import time_expression
from recallwatch.files.wall_clock import wall_clock_series
from recallwatch.files.words import is_missing
from recallwatch.quality.library import batch_definition, great_expectations
from recallwatch.sql import identifier

# What an expectation takes a column to hold. Text files have no types, so the expectation has to say.
Kind = Literal["number", "boolean", "time", "text"]

WARNING = "warning: "  # begins the problem of an expectation whose severity is below critical, which fails no day
_SQL_ONLY = re.compile(r"like_pattern|query_results|other_table|unexpected_rows")
_ON_TEXT = re.compile(r"regex|lengths|strftime|dateutil|json")
_ON_NUMBERS = re.compile(r"_(mean|median|stdev|sum|quantile|z_scores|outliers|kl_divergence)(_|$)")
_ON_COUNTS = re.compile(r"count|proportion")
_ON_ORDER = re.compile(r"greater_than|increasing|decreasing")
_OF_EACH_ROW = re.compile(r"expect_column_(value_lengths|to_exist|values_to_(not_)?(match|be_(between|in_set|null)))")
_OF_A_WHOLE_DAY = re.compile(r"^expect_column_(?!value|pair|to_exist)|row_count|be_unique$|z_scores|creasing")
_TRUTH = {"true": True, "t": True, "yes": True, "1": True, "false": False, "f": False, "no": False, "0": False}


@dataclass(frozen=True, eq=False)
class _Check:
    expectation: Any
    name: str
    kinds: dict[str, Kind | None]

    @property
    def is_of_each_row(self) -> bool:
        """Whether any part of rows that meet it must meet it too."""
        return bool(_OF_EACH_ROW.match(self.name)) and getattr(self.expectation, "mostly", 1) == 1

    def problem(self, finding: str) -> str:
        prefix = "" if self.expectation.severity == "critical" else WARNING
        return f"{prefix}{self.name}: {finding}"


class UserSuite:
    def __init__(self, checks: list[_Check], format: FileFormat, timezone: str) -> None:
        self._checks, self._format, self._timezone = checks, format, timezone
        self.columns = list(dict.fromkeys(column for check in checks for column in check.kinds))
        # Expectations of the table's list of columns need to see them all.
        self.needs_every_column = any("table_column" in check.name for check in checks)
        self._batches = batch_definition()

    def problems(self, rows: pl.DataFrame) -> list[str]:
        """A sentence for each expectation that the rows do not meet, in the suite's order."""
        return self._problems(self._checks, self._named(rows))

    def problems_of_each(self, days: Sequence[pl.DataFrame]) -> list[list[str]]:
        """`problems` of several days. Each validation costs 10 ms, so what every row meets is checked only once."""
        days = [self._named(rows) for rows in days]
        checks = self._checks
        if len(days) > 1:
            everything = pl.concat(days)
            checks = [check for check in checks if not check.is_of_each_row or self._judge(check, everything)]
        return [self._problems(checks, rows) for rows in days]

    def problems_of_part(self, rows: pl.DataFrame) -> list[str]:
        """`problems` of a part of a day, which says nothing of the day's counts, sums or repeats."""
        skipped = [check for check in self._checks if _OF_A_WHOLE_DAY.search(check.name)]
        notes = [f"{WARNING}{check.name}: not checked, since the day does not fit in `memory`" for check in skipped]
        return notes + self._problems([check for check in self._checks if check not in skipped], self._named(rows))

    def _problems(self, checks: list[_Check], rows: pl.DataFrame) -> list[str]:
        return [problem for check in checks if (problem := self._judge(check, rows))]

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        spelled = {column_key(column): column for column in self.columns}
        rows = rows.rename({name: spelled.get(column_key(name), name) for name in rows.columns})
        return rows.with_columns(pl.col(pl.Decimal).cast(pl.Float64), pl.col(pl.Categorical, pl.Enum).cast(pl.String))

    def _judge(self, check: _Check, rows: pl.DataFrame) -> str | None:
        if missing := [column for column in check.kinds if column not in rows.columns]:
            return check.problem(f"there is no column {listing(missing)}")
        frame = rows.select(list(check.kinds)) if check.kinds and "to_exist" not in check.name else rows
        for column, kind in check.kinds.items():
            try:
                values, unread = self._as_kind(frame[column], kind, check.name)
            except InputError as error:
                return check.problem(str(error).removesuffix("."))
            if unread > (1 - getattr(check.expectation, "mostly", 1)) * rows.height:
                return check.problem(f"{unread:,} of {rows.height:,} values of {column!r} are not a {kind}")
            frame = frame.with_columns(values)
        batch = self._batches.get_batch({"dataframe": frame.to_pandas()})
        result = batch.validate(check.expectation)
        return None if result.success else check.problem(_finding(result, check))

    def _as_kind(self, values: pl.Series, kind: Kind | None, check_name: str) -> tuple[pl.Series, int]:
        """The values as the expectation needs them, and how many of them are no such thing."""
        is_text = values.dtype == pl.String
        if kind == "text":
            return values if values.dtype.is_nested() else values.cast(pl.String), 0
        if is_text and kind is None and _ON_ORDER.search(check_name):
            numbers = values.cast(pl.Float64, strict=False)
            return numbers if numbers.null_count() == values.null_count() else values, 0
        unread = 0
        if is_text and kind == "boolean":
            truths = values.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
            return truths, truths.null_count() - values.null_count()
        if is_text and kind:
            values, unread = self._parse(values, kind)
        if kind == "time":
            values = wall_clock_series(values, self._timezone)
        return values, unread

    def _parse(self, values: pl.Series, kind: Kind) -> tuple[pl.Series, int]:
        if kind == "number" and self._format.decimal != ",":
            for dtype in (pl.Int64, pl.Float64):
                numbers = values.cast(dtype, strict=False)
                if numbers.null_count() == values.null_count():
                    return numbers, 0
        name = identifier(values.name)
        with connect() as connection:
            connection.register("day", values.to_frame())
            rows = TextRows.of(connection, "day")
            if kind == "time":
                parsed = time_expression(rows, values.name, self._format.date_format, self._timezone)
            else:
                found = number_expressions(rows, {values.name: False}, self._format.decimal, False, "the day")
                parsed = found[values.name]
            frame = connection.sql(f"SELECT {parsed} AS parsed, NOT {is_missing(name)} AS filled FROM day").pl()
        return frame["parsed"].alias(values.name), int((frame["parsed"].is_null() & frame["filled"]).sum())


def load_suite(path: Path, format: FileFormat | None = None, timezone: str = "UTC") -> UserSuite:
    """The suite in a JSON file. `format` and `timezone` are those of the rows that it will judge."""
    try:
        raw = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the suite {path}: {error.strerror}. Correct the `suite` setting.") from None
    except ValueError as error:
        raise InputError(f"The suite {path} is not valid UTF-8 JSON: {error}. Correct it there.") from None
    entries = raw.get("expectations") if isinstance(raw, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError(f'The suite {path} has no "expectations". Write it from `suite.to_json_dict()`.')
    checks = []
    # Each is built on its own because a suite drops, with no error, those that it cannot build.
    for number, entry in enumerate(entries, 1):
        try:
            checks.append(_check(entry, raw.get("suite_parameters") or {}, zones.zone(timezone)))
        except (ValueError, TypeError, SyntaxError) as error:
            reason = " ".join(re.sub(r"\(type=.*", "", str(error)).split()).removesuffix(".")
            raise InputError(f"Expectation {number} of the suite {path} cannot be used: {reason}.") from None
    return UserSuite(checks, format or FileFormat(), timezone)


def _check(entry: Any, parameters: dict[str, Any], zone: ZoneInfo) -> _Check:
    gx = great_expectations()
    registry = gx.expectations.registry
    if isinstance(entry, dict) and "expectation_type" in entry:
        raise ValueError('it is in the format of Great Expectations 0.18. Rename "expectation_type" to "type"')
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        raise ValueError('it needs a "type" and "kwargs"')
    name, known = entry["type"], registry.list_registered_expectation_implementations()
    if name not in known:
        raise ValueError(f"Great Expectations has no {name!r}.{suggestion(name, known)}")
    if _SQL_ONLY.search(name):
        raise ValueError(f"{name} needs a SQL data source, and suites run on data frames. Remove or replace it")
    given = {key: _filled(value, parameters) for key, value in dict(entry.get("kwargs") or {}).items()}
    given |= {key: entry[key] for key in ("severity",) if entry.get(key)}
    try:
        expectation = registry.get_expectation_impl(name)(**given)
    except gx.exceptions.GreatExpectationsError as error:
        raise ValueError(str(error)) from None
    kwargs = expectation.dict()
    columns = [kwargs[key] for key in ("column", "column_A", "column_B") if kwargs.get(key)]
    columns += [] if "table_columns" in name else list(kwargs.get("column_list") or ())
    kinds: dict[str, Kind | None] = dict(_condition_columns(expectation.configuration.to_json_dict()["kwargs"]))
    kinds |= {column: _kind(name, kwargs) or kinds.get(column) for column in columns}
    if _kind(name, kwargs) == "time":
        bounds = {key: _local(kwargs[key], key, zone) for key in ("min_value", "max_value") if kwargs.get(key)}
        expectation = expectation.copy(update=bounds)
    return _Check(expectation, f"{name}({', '.join(columns)})" if columns else name, kinds)


def _filled(value: Any, parameters: dict[str, Any]) -> Any:
    if not (isinstance(value, dict) and "$PARAMETER" in value):
        return value
    if value["$PARAMETER"] not in parameters:
        raise ValueError(f'give its parameter {value["$PARAMETER"]!r} a value under "suite_parameters"')
    return parameters[value["$PARAMETER"]]


def _local(bound: date, key: str, zone: ZoneInfo) -> datetime:
    """pandas compares times only with times that are like them, so all are made local with no zone."""
    if not isinstance(bound, datetime):
        return datetime.combine(bound, time.max if key == "max_value" else time.min)
    return bound.astimezone(zone).replace(tzinfo=None) if bound.tzinfo else bound


def _kind(name: str, kwargs: dict[str, Any]) -> Kind | None:
    if _ON_TEXT.search(name):
        return "text"
    if _ON_NUMBERS.search(name):
        return "number"
    if _ON_COUNTS.search(name):
        return None
    if types := " ".join(kwargs.get("type_list") or [kwargs.get("type_") or ""]).lower().strip():
        return "number" if re.search("int|float", types) else "boolean" if "bool" in types else None
    return _kind_of([kwargs.get("min_value"), kwargs.get("max_value"), *(kwargs.get("value_set") or ())])


def _kind_of(values: list[Any]) -> Kind | None:
    kinds: list[tuple[Kind, Any]] = [("boolean", bool), ("number", int | float), ("time", date)]
    given = [value for value in values if value is not None]
    return next((kind for kind, types in kinds if given and all(isinstance(value, types) for value in given)), None)


def _condition_columns(part: Any) -> Iterator[tuple[str, Kind | None]]:
    """The columns that a row condition names, each with the kind of what it is compared to."""
    if isinstance(part, list):
        for inner in part:
            yield from _condition_columns(inner)
    elif isinstance(part, dict) and isinstance(part.get("column"), dict):
        compared = part.get("parameter")
        yield part["column"]["name"], _kind_of(compared if isinstance(compared, list) else [compared])
    elif isinstance(part, dict) and "pass_through_filter" in part:
        yield from _query_columns(part["pass_through_filter"])
    elif isinstance(part, dict):
        yield from _condition_columns([part.get("row_condition"), part.get("conditions")])


def _query_columns(query: str) -> Iterator[tuple[str, Kind | None]]:
    quoted = {f"_quoted_{number}": name for number, name in enumerate(re.findall(r"`([^`]*)`", query))}
    for placeholder, name in quoted.items():
        query = query.replace(f"`{name}`", placeholder)
    # Comparisons are met before the names in them, so the first kind given to a name is the informed one.
    kinds: dict[str, Kind | None] = {}
    for node in ast.walk(ast.parse(query.strip(), mode="eval")):
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
            constants = [inner.value for inner in ast.walk(node.comparators[0]) if isinstance(inner, ast.Constant)]
            kinds.setdefault(node.left.id, _kind_of(constants))
        elif isinstance(node, ast.Name):
            kinds.setdefault(node.id, None)
    return ((quoted.get(name, name), kind) for name, kind in kinds.items())


def _finding(result: Any, check: _Check) -> str:
    details = result.result
    if details.get("unexpected_count"):
        # Values that fail a pattern are often personal (an e-mail address), and problems travel to channels.
        shown = re.search("in_set|be_between", check.name)
        examples = list(dict.fromkeys(str(value)[:40] for value in details.get("partial_unexpected_list", ())))
        such_as = f", such as {listing(examples[:3])}" if shown and examples else ""
        return f"{details['unexpected_count']:,} of {details['element_count']:,} rows fail{such_as}"
    if details.get("observed_value") is not None:
        observed = details.get("details", {}).get("mismatched") or details["observed_value"]
        return f"found {observed:.6g}" if isinstance(observed, float) else f"found {str(observed)[:200]}"
    errors = [info for info in (result.exception_info, *result.exception_info.values()) if hasattr(info, "get")]
    message = next((info["exception_message"] for info in errors if info.get("exception_message")), None)
    return f"could not be checked ({message[:200]})" if message else "not met"
