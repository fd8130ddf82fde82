"""Dates and times as people and programs write them."""

import logging
from dataclasses import dataclass

import duckdb

from recallwatch.errors import InputError
from recallwatch.files.text_rows import TextRows, example
from recallwatch.files.wall_clock import instant_sql
from recallwatch.files.words import ROUNDED_BY_SPREADSHEET, is_missing
from recallwatch.sql import identifier, literal, statement
from recallwatch.zones import eras

logger = logging.getLogger(__name__)

# More than this share of unreadable times is a spelling we do not know, not a few faulty rows.
MOST_UNREADABLE = 0.05
_SETTING = "the `date_format` setting or --date-format"

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_LOCAL = rf"{_ISO_DATE}[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO_ZONED = rf"{_ISO_DATE}[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[-+]\d\d(:?\d\d)?)"
# What spreadsheets write. It has a path of its own only because `_SPELLED` takes five times as long.
_DIGITS_ONLY = r"\d\d?[-./]\d\d?[-./]\d{4}( \d\d?:\d\d(:\d\d)?)?"
_NUMBER = r"-?\d+([.,]\d+)?([eE]\+?\d+)?"
_YYYYMMDD = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_MONTHS = "['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec']"
_FIELDS = "['a', 'b', 'c', 'hour', 'minute', 'second', 'half', 'zone']"
# Three date fields in any order, then perhaps a clock and a zone. Matched against lower case.
_SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(\d{4}|\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.年] ?| )(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.,月] ?| )"
    r"(\d{4}|\d{1,2})[.日]?"
    r"(?:(?:t|_|:|,? +| at )(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?\p{Z}?(?:([ap])\.?m\.?)?)?"
    r" ?(z|[a-z]{3,4}|(?:utc|gmt)?[-+]\d{1,2}(?::?\d\d)?)?(?: utc| ?\[.*\]| \(.*\))?$"
)
# Spreadsheets count days from 1899-12-30. These are the years 1990 to 2099.
SERIAL_DAYS = (32874, 73050)
_AMONG_SERIAL_DAYS = f"BETWEEN {SERIAL_DAYS[0]} AND {SERIAL_DAYS[1]}"
_NEARLY_ALL = 0.9  # of a column's numbers, for those to decide what it counts
_BY_WIDTH = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")  # each type holds the times of those before it


@dataclass(frozen=True)
class TimeColumn:
    rows: TextRows
    value: str  # SQL giving the text
    described: str
    timezone: str

    def expression(self, date_format: str | None) -> str:
        """SQL giving a DATE, a TIMESTAMP (no zone written) or a TIMESTAMPTZ (an offset, or epoch time)."""
        if date_format and "%" in date_format:
            return self._checked(self._by_pattern(date_format))
        value = self.value
        forms = {"local": _ISO_LOCAL, "zoned": _ISO_ZONED, "date": _ISO_DATE, "number": _NUMBER}
        found = self.rows.ask(self._query("time_spellings", **forms, is_missing=is_missing(value)))
        kinds = {kind for (kind,) in found if kind}
        if kinds <= {"DATE", "TIMESTAMP"} or kinds == {"TIMESTAMPTZ"}:
            return self._checked(f"TRY_CAST({value} AS {max(kinds, key=_BY_WIDTH.index, default='TIMESTAMP')})")
        readings = {}
        if "number" in kinds:
            readings[f"{value} SIMILAR TO '{_NUMBER}'"] = self._from_number()
        if kinds - {"number"}:
            readings["true"] = self._from_words(date_format)
        kind = max((kind for _, kind in readings.values()), key=_BY_WIDTH.index)
        cases = " ".join(f"WHEN {test} THEN {self._widen(*reading, kind)}" for test, reading in readings.items())
        return self._checked(f"CASE {cases} END")

    def _query(self, name: str, **parts: str) -> str:
        return statement(f"files/{name}", value=self.value, **parts)

    def _widen(self, time: str, kind: str, wanted: str) -> str:
        if wanted == "TIMESTAMPTZ" and kind != wanted:
            return instant_sql(f"({time})::TIMESTAMP", self.timezone)
        return f"({time})::{wanted}"

    def _by_pattern(self, pattern: str) -> str:
        time = f"try_strptime({self.value}, {literal(pattern)})"
        try:
            self.rows.ask(f"SELECT {time} IS NULL FROM part LIMIT 1")
        except (duckdb.InvalidInputException, duckdb.BinderException):
            raise InputError(f"{pattern!r} is not a strptime pattern. Correct {_SETTING}.") from None
        return time

    def _from_number(self) -> tuple[str, str]:
        """The column as a whole decides what its numbers count, so that a stray one cannot pass for a date."""
        value, number = self.value, f"TRY_CAST(replace({self.value}, ',', '.') AS DOUBLE)"
        packed = rf"{_YYYYMMDD}(?:([01]\d|2[0-3])(?:([0-5]\d)([0-5]\d)?)?)?(?:\.0)?"
        forms = {"packed": packed, "serial_days": _AMONG_SERIAL_DAYS, "rounded": ROUNDED_BY_SPREADSHEET}
        query = self._query("numeric_times", **forms, number=number, any_number=_NUMBER)
        n, n_packed, longest, n_serial, has_fractions, rounded = self.rows.totals(
            query, sum, sum, max, sum, any, example
        )
        if rounded:
            raise InputError(
                f"{self.described} holds times such as {rounded!r}: a spreadsheet has rounded them by hours or days. "
                "Export the file again from its origin."
            )
        if n_packed > _NEARLY_ALL * n:
            digits = f"rpad(regexp_extract({value}, '^(\\d{{8,14}})(\\.0)?$', 1), 14, '0')"
            return f"try_strptime({digits}, '%Y%m%d%H%M%S')", "TIMESTAMP" if longest > 8 else "DATE"
        if n_serial > _NEARLY_ALL * n:
            seconds = f"CASE WHEN {number} {_AMONG_SERIAL_DAYS} THEN round({number} * 86400) END"
            return f"TIMESTAMP '1899-12-30' + to_seconds({seconds})", "TIMESTAMP" if has_fractions else "DATE"
        # Seconds, milliseconds, microseconds and nanoseconds of the years 1973 to 2286 do not overlap.
        microseconds = f"""CASE WHEN {number} BETWEEN 1e8 AND 1e10 THEN {number} * 1e6
                                WHEN {number} BETWEEN 1e11 AND 1e13 THEN {number} * 1e3
                                WHEN {number} BETWEEN 1e14 AND 1e16 THEN {number}
                                WHEN {number} BETWEEN 1e17 AND 9e18
                                    THEN coalesce(TRY_CAST({value} AS BIGINT) // 1000, {number} / 1e3) END"""
        return f"make_timestamptz(({microseconds})::BIGINT)", "TIMESTAMPTZ"

    def _from_words(self, order: str | None) -> tuple[str, str]:
        is_usual = f"{self.value} SIMILAR TO '{_DIGITS_ONLY}'"
        day_of = f"CASE WHEN {is_usual} THEN split_part({self.value}, ' ', 1) ELSE {self.value} END"
        dates = self.rows.ask(self._query("spelled_dates", fields=_fields("text"), day=day_of))
        unordered = [(int(a), int(b), c, text) for a, b, c, *_, text in dates if (a + b).isdigit() and len(a) < 4]
        order = order or self._order(unordered)
        zones = sorted({zone for *_, found, _ in dates for zone in found if zone})
        year, month, day = (_date_field(letter, order) for letter in "ymd")
        hour = """CASE WHEN _t.hour = '' THEN 0 WHEN _t.half = '' THEN _t.hour::INT
                       WHEN _t.hour::INT <= 12 THEN _t.hour::INT % 12 + if(_t.half = 'p', 12, 0) END"""
        clock = f"({hour}) || ':' || if(_t.minute = '', '00', _t.minute) || ':' || if(_t.second = '', '00', _t.second)"
        time = f"TRY_CAST({year} || '-' || {month} || '-' || {day} || ' ' || replace({clock}, ',', '.') AS TIMESTAMP)"
        kind = "TIMESTAMP" if any(has_clock for *_, has_clock, _, _ in dates) else "DATE"
        if zones:
            cases = " ".join(f"WHEN {literal(zone)} THEN {self._offset(zone)}" for zone in zones)
            time = f"""CASE WHEN _t.zone = '' THEN {instant_sql(time, self.timezone)}
                            ELSE make_timestamptz(epoch_us({time} - to_minutes(CASE _t.zone {cases} END))) END"""
            kind = "TIMESTAMPTZ"
        time = f"list_transform([{_fields(self.value)}], lambda _t: {time})[1]"
        if zones or order == "ymd":
            return time, kind
        date = "%d/%m/%Y" if order == "dmy" else "%m/%d/%Y"
        slashed = f"replace(replace({self.value}, '.', '/'), '-', '/')"
        usual = f"try_strptime({slashed}, ['{date} %H:%M', '{date} %H:%M:%S', '{date}'])"
        return f"CASE WHEN {is_usual} THEN {usual} ELSE {time} END", kind

    def _order(self, dates: list[tuple[int, int, str, str]]) -> str:
        """The one order of day, month and year that all the dates written in digits allow."""
        if not dates:
            return "dmy"
        day_first = next((text for a, b, _, text in dates if 12 < a <= 31 and b <= 12), None)
        month_first = next((text for a, b, _, text in dates if 12 < b <= 31 and a <= 12), None)
        if day_first and month_first:
            raise InputError(
                f"{self.described} has the day first in {day_first!r} but the month first in {month_first!r}, so the "
                f"dates between could be either. Export it again with one spelling, or name the order with {_SETTING}."
            )
        orders = ["dmy"] if day_first else ["mdy"] if month_first else ["dmy", "mdy"]
        if all(a == b for a, b, _, _ in dates):
            orders = ["dmy"]
        if not month_first and all(len(c) < 4 for _, _, c, _ in dates):
            # With a short year, a field that runs over more than ten values is taken to count days.
            first, last = len({a for a, _, _, _ in dates}), len({c for _, _, c, _ in dates})
            if last > 10 >= first:
                return "ymd"
            if not first > 10 >= last:
                orders.append("ymd")
        if len(orders) > 1:
            raise InputError(
                f"{self.described} holds dates such as {min(text for *_, text in dates)!r}, and none of them shows "
                f"the order of day, month and year. Name it with {_SETTING}: {' or '.join(orders)}."
            )
        return orders[0]

    def _offset(self, zone: str) -> str:
        """Minutes east of UTC, as SQL. Letters such as CST or IST mean several zones, so only our own are known."""
        digits = zone.removeprefix("utc").removeprefix("gmt").replace(":", "")
        if digits in ("", "z"):
            return "0"
        if digits[0] in "+-":
            hours, minutes = (digits[1:-2], digits[-2:]) if len(digits) > 3 else (digits[1:], "0")
            return f"{digits[0]}{int(hours) * 60 + int(minutes)}"
        for era in reversed(eras(self.timezone)):
            if era.abbreviation.lower() == zone:
                return str(era.offset // 60)
        raise InputError(
            f"{self.described} has times in {zone.upper()}, which is not a name that {self.timezone} goes by. Set "
            "`timezone` (--timezone) to the zone that is meant, or export the times with offsets such as -05:00."
        )

    def _checked(self, time: str) -> str:
        query = self._query("unread_times", time=time, is_missing=is_missing("text"))
        filled, unread, shown = self.rows.totals(query, sum, sum, example)
        if unread == filled > 0 or unread > max(1, MOST_UNREADABLE * filled):
            raise InputError(
                f"{self.described} should hold dates or times, but {unread:,} of its {filled:,} values cannot be read "
                f"as one, such as {shown[:60]!r}. Name another column, or give a pattern such as "
                f"'%d.%m.%Y %H:%M' with {_SETTING}."
            )
        if unread:
            logger.warning("%s: %d read as empty, not being times: %r.", self.described, unread, shown[:60])
        return time


def time_expression(rows: TextRows, column: str, date_format: str | None, timezone: str) -> str:
    """SQL giving a DATE, TIMESTAMP or TIMESTAMPTZ for a column of text or numbers. It reads the column to decide."""
    return TimeColumn(rows, f"{identifier(column)}::VARCHAR", f"Column {column!r}", timezone).expression(date_format)


def _fields(value: str) -> str:
    """SQL for a time's fields as a struct, once 20260131T103000, 31jan2026 and Unix's `date` are rearranged."""
    text = f"lower(trim({value}))"
    text = rf"regexp_replace({text}, '^{_YYYYMMDD}[t _-](\d\d):?(\d\d):?(\d\d)', '\1-\2-\3 \4:\5:\6')"
    text = rf"regexp_replace({text}, '^(\d\d)([a-z]{{3}})(\d\d)', '\1-\2-\3')"
    text = rf"regexp_replace({text}, '^[a-z]{{3}} ([a-z]{{3}}) +(\d+) ([\d:]+( \S+)?) (\d{{4}})$', '\1 \2 \5 \3')"
    return f"regexp_extract({text}, '{_SPELLED}', {_FIELDS})"


def _date_field(letter: str, order: str) -> str:
    """SQL for the year, month or day among the fields of `_t`. A long year or a month's name overrides `order`."""
    named = "ymd" if order == "ymd" else "dmy"

    def field(order: str) -> str:
        return "_t." + "abc"[order.index(letter)]

    text = f"""CASE WHEN length(_t.a) = 4 AND _t.a < 'a' THEN {field("ymd")} WHEN _t.a >= 'a' THEN {field("mdy")}
                    WHEN _t.b >= 'a' THEN if(length(_t.c) = 4, {field("dmy")}, {field(named)})
                    ELSE {field(order)} END"""
    if letter == "m":
        return f"coalesce(TRY_CAST({text} AS INT), list_position({_MONTHS}, ({text})[:3]))"
    if letter == "y":
        year = f"TRY_CAST({text} AS INT)"  # two digits mean 1969 to 2068, as they do for strptime
        return f"CASE length({text}) WHEN 4 THEN {year} WHEN 2 THEN ({year} + 31) % 100 + 1969 END"
    return f"TRY_CAST({text} AS INT)"
