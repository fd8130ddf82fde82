"""Numbers as people write them."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass

from recallwatch.errors import InputError
from recallwatch.files.text_rows import TextRows, example
from recallwatch.files.words import is_missing
from recallwatch.sql import identifier, let, literal, statement

logger = logging.getLogger(__name__)

_EXPONENT = r"([eE][-+]?\d+)?"
_WITH = {
    ".": rf"[-+]?(([1-9]\d{{0,2}}(,\d{{3}})+|\d+)(\.\d*)?|\.\d+){_EXPONENT}",
    ",": rf"[-+]?(([1-9]\d{{0,2}}(\.\d{{3}})+|\d+)(,\d*)?|,\d+){_EXPONENT}",
}
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_GROUPED_BY_SPACES = r"[-+]?\d{1,3}([\p{Z}'\x{2019}]\d{3})+([.,]\d*)?"
_PERCENT_HEADER = re.compile(r"%|(^|[\W_])(pct|percent|percentage)($|[\W_])", re.IGNORECASE)
_MOST_STRAY_SHARE = 0.001  # so few values above 1 are faults among fractions, and must not change the others' scale
_FULL_WIDTH = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff05\u2212\u2013"


@dataclass(frozen=True)
class _Survey:
    """What a column's values show. A mark is proven by a value that is a number with that decimal mark only."""

    is_plain: bool
    proven: frozenset[str]
    ambiguous: str | None


def number_expressions(
    rows: TextRows,
    columns: Mapping[str, bool],
    decimal: str | None,
    expect_commas: bool,
    source: str,
) -> dict[str, str]:
    """SQL giving each column as DOUBLE. What is no number is NULL; 1,234 is refused unless something settles it.

    `columns` says of each whether it holds probabilities.
    """
    surveys = {column: _survey(rows, column, source) for column in columns}
    in_file = frozenset().union(*(survey.proven for survey in surveys.values()))
    expressions = {}
    for column, survey in surveys.items():
        proven = {decimal} if decimal else survey.proven or in_file
        if not proven and not expect_commas and "," not in (survey.ambiguous or ""):
            proven = {"."}
        if survey.ambiguous and len(proven) != 1:
            raise InputError(
                f"Column {column!r} of {source} holds {survey.ambiguous!r}, where the mark could separate decimals or "
                "thousands. Name the decimal mark, '.' or ',', with the `decimal` setting or --decimal."
            )
        mark, value = min(proven, default="."), identifier(column)
        if survey.is_plain and (mark == "." or not survey.ambiguous):
            expressions[column] = f"TRY_CAST({value} AS DOUBLE)"
        else:
            expressions[column] = _number(value, mark, in_percent=False)
        if columns[column] and is_in_percent(rows, column, expressions[column]):
            expressions[column] = _number(value, mark, in_percent=True)
    return expressions


def is_in_percent(rows: TextRows, column: str, number: str) -> bool:
    """Whether probabilities, which the SQL `number` reads, are in percent. Their name and values must both say so."""
    if not _PERCENT_HEADER.search(column):
        return False
    query = f"SELECT count(number), count_if(number > 1 AND number <= 100) FROM (SELECT {number} AS number FROM part)"
    n_numbers, n_percentages = rows.totals(query, sum, sum)
    return bool(n_percentages > _MOST_STRAY_SHARE * n_numbers)


def _bare(value: str) -> str:
    """Digits, marks and a leading sign: without currency and percent signs, brackets and spaces between thousands."""
    text = f"translate({value}, {literal(_FULL_WIDTH)}, '0123456789.%--')"
    text = rf"regexp_replace({text}, '^([-(]?)[$€£¥]\p{{Z}}?|\p{{Z}}?[$€£¥%](\)?)$', '\1\2', 'g')"
    text = rf"regexp_replace({text}, '^\(([\d.,]+)\)$|^([\d.,]+)-$', '-\1\2')"
    ungrouped = r"regexp_replace(_text, '[^-+.,\d]', '', 'g')"
    spelled = let("_text", text, f"if(_text SIMILAR TO {literal(_GROUPED_BY_SPACES)}, {ungrouped}, _text)")
    return f"CASE WHEN {value} SIMILAR TO '[-+\\d][\\d.,]*%?' THEN replace({value}, '%', '') ELSE {spelled} END"


def _number(value: str, mark: str, *, in_percent: bool) -> str:
    as_point = {".": "replace(_bare, ',', '')", ",": "replace(replace(_bare, '.', ''), ',', '.')"}
    other = "," if mark == "." else "."
    plain = f"""CASE WHEN _bare SIMILAR TO '{_WITH[mark]}' THEN {as_point[mark]}
                     WHEN _bare SIMILAR TO '{_WITH[other]}' THEN {as_point[other]} END"""
    is_percent = "true" if in_percent else f"({value} LIKE '%\\%%' ESCAPE '\\' OR contains({value}, '\uff05'))"
    # Moving the exponent gives the very number that 0.293 is, which 29.3 / 100 is not.
    scaled = "coalesce(TRY_CAST(_plain || 'e-2' AS DOUBLE), TRY_CAST(_plain AS DOUBLE) / 100)"
    number = f"if({is_percent}, {scaled}, TRY_CAST(_plain AS DOUBLE))"
    any_form = let("_plain", let("_bare", _bare(value), plain), number)
    # The usual forms take a tenth of the time this way.
    digits, pointed = rf"-?\d+([{mark}]\d+)?", f"replace({value}, ',', '.')"
    usual = f"({pointed} || 'e-2')" if in_percent else pointed
    return f"""CASE WHEN {value} SIMILAR TO '{digits}' THEN {usual}::DOUBLE
                    WHEN {value} SIMILAR TO '{digits}%' THEN replace({pointed}, '%', 'e-2')::DOUBLE
                    ELSE {any_form} END"""


def _survey(rows: TextRows, column: str, source: str) -> _Survey:
    value = identifier(column)
    parts = {"value": value, "either": _EITHER}
    filled, odd, has_point, ambiguous = rows.totals(statement("files/plain_numbers", **parts), sum, sum, any, example)
    proven = {"."} if has_point else set()
    if not odd:
        return _Survey(True, frozenset(proven), ambiguous)
    parts |= {"with_point": _WITH["."], "with_comma": _WITH[","], "bare": _bare("value")}
    query = statement("files/odd_numbers", **parts, is_missing=is_missing("value"))
    missing, junk, shown, has_point, has_comma, odd_ambiguous = rows.totals(query, sum, sum, example, any, any, example)
    if 2 * junk > filled - missing:
        raise InputError(
            f"Column {column!r} of {source} should hold numbers, but {junk:,} of its {filled:,} values are not, such "
            f"as {shown[:60]!r}. Name another column, or leave only the numbers in this one."
        )
    if junk:
        logger.warning("%s: %d of column %r read as empty, not being numbers: %r.", source, junk, column, shown[:60])
    proven |= {mark for mark, occurs in ((".", has_point), (",", has_comma)) if occurs}
    return _Survey(odd == missing + junk, frozenset(proven), odd_ambiguous or ambiguous)
