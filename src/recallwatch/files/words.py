"""Ids and labels, which stay text."""

from recallwatch.errors import InputError
from recallwatch.files.text_rows import TextRows, example
from recallwatch.sql import identifier, literal, statement

# What databases, R, pandas and spreadsheets write for no value. "None" is left out: it is a likely class.
NO_VALUE = ("\\n", "null", "nan", "nat", "<na>", "#n/a", "(null)", "[null]", "na", "n/a")
ROUNDED_BY_SPREADSHEET = r"\d([.,]\d{1,5})?E\+\d\d"


def is_missing(value: str) -> str:
    """SQL that is true for a number or time that says there is none."""
    return f"lower({value}) IN ({', '.join(map(literal, (*NO_VALUE, 'none', '-', '.', '?')))})"


def text_expression(column: str) -> str:
    value = identifier(column)
    return f"CASE WHEN {value} IN ('\\N', 'NULL') THEN NULL ELSE {value} END"


def label_expression(rows: TextRows, column: str) -> str:
    value = identifier(column)
    has_region_codes, has_commas = rows.totals(statement("files/label_spellings", value=value), any, any)
    # Among classes such as EU and US, NA is one of them.
    markers = [marker for marker in NO_VALUE if not (has_region_codes and marker == "na")]
    kept = f"regexp_replace({value}, '^(-?\\d+),0+$', '\\1.0')" if has_commas else value
    return f"CASE WHEN lower({value}) IN ({', '.join(map(literal, markers))}) THEN NULL ELSE {kept} END"


def id_expression(rows: TextRows, column: str, source: str) -> str:
    value = identifier(column)
    query = statement("files/id_spellings", value=value, rounded=ROUNDED_BY_SPREADSHEET)
    rounded, has_points, has_formulas = rows.totals(query, example, any, any)
    if rounded:
        raise InputError(
            f"Column {column!r} of {source} holds ids such as {rounded!r}: a spreadsheet has rounded them, so they no "
            "longer tell rows apart. Export the file again from its origin, or with that column formatted as text."
        )
    kept = value
    if has_formulas:  # ="007" is how exports keep leading zeros from Excel
        kept = f"""regexp_replace({value}, '^="(.*)"$', '\\1')"""
    elif has_points:  # pandas writes whole numbers as 7.0 once one of them is missing
        whole = f"SELECT bool_and({value} SIMILAR TO '-?\\d+([.,]0)?' OR {is_missing(value)}) FROM part"
        if rows.totals(whole, all)[0]:
            kept = f"regexp_replace({value}, '[.,]0$', '')"
    return f"CASE WHEN {value} IN ('\\N', 'NULL', 'NaN', 'nan') THEN NULL ELSE {kept} END"
