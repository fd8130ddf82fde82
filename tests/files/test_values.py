from datetime import UTC, date, datetime, timedelta

import pytest

from recallwatch.errors import InputError
from recallwatch.files.text_rows import TextRows
from recallwatch.files.times import time_expression
from tests.files.reading import CONNECTION, column, read, save

DAY = date(2026, 1, 31)
LOCAL = datetime(2026, 1, 31, 22, 30)
INSTANT = LOCAL.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "spellings",
    [
        {"0.5": 0.5, ".5": 0.5, "1e-3": 0.001, "1.000": 1, "-2": -2, "NA": None, "#DIV/0!": None, "about 0.5": None},
        {"0,5": 0.5, "1,000": 1, "1,5E-03": 0.0015, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "2.000": 2000},
        {"1,234.5": 1234.5, "1,234": 1234, "$1,000,000": 1e6, "12 €": 12, "1'234.5": 1234.5},
        {"29.3%": 0.293, "100 %": 1, "0%": 0, "0.7": 0.7, "1e1%": 0.1, "-": None},
        {"29,3%": 0.293, "7,125 %": 0.07125},
        {"\u22123.5": -3.5, "(3.5)": -3.5, "3.5-": -3.5, "\uff10.\uff15": 0.5},
        {"0,5": 0.5, "0.25": 0.25, "1": 1, "0": 0, "1,2,3": None, "1 2": None, "0.1.2": None, "<0,01": None},
    ],
)
def test_numbers_are_read_exactly_and_junk_is_never_a_number(tmp_path, spellings):
    assert column(tmp_path, spellings, "number").to_list() == list(spellings.values())


def test_a_percent_header_scales_probabilities_unless_they_are_fractions(tmp_path):
    assert column(tmp_path, ["29.3", "0.5"], "probability", "Score (%)").to_list() == [0.293, 0.005]
    assert column(tmp_path, ["29.3", "0.5"], "number", "weight_pct").to_list() == [29.3, 0.5]
    assert column(tmp_path, ["0.5"] * 2000 + ["7"], "probability", "score_pct")[0] == 0.5
    assert column(tmp_path, ["0,29", "1"], "probability", "score_pct").to_list() == [0.29, 1]


@pytest.mark.parametrize(("value", "delimiter"), [("1,234", "\t"), ("1.234", ";")])
def test_an_ambiguous_mark_is_refused_until_it_is_named(tmp_path, value, delimiter):
    with pytest.raises(InputError, match="`decimal` setting or --decimal"):
        column(tmp_path, [value, "7"], "number", delimiter=delimiter)
    other = ".,".replace(value[1], "")
    assert column(tmp_path, [value], "number", delimiter=delimiter, decimal=value[1])[0] == 1.234
    assert column(tmp_path, [value], "number", delimiter=delimiter, decimal=other)[0] == 1234


def test_another_column_settles_the_mark(tmp_path):
    path = save(tmp_path, "score;weight\n0,5;1.234\n")
    assert read(path, {"score": "number", "weight": "number"}).rows() == [(0.5, 1234)]


def test_a_column_of_words_is_refused_as_numbers(tmp_path):
    with pytest.raises(InputError, match=r"should hold numbers.*'high'"):
        column(tmp_path, ["high", "low", "1"], "number")


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (DAY, ["2026-01-31"]),
        (DAY, ["2026/1/31", "31.01.2026", "31 Jan 2026", "31-JAN-26", "January 31st, 2026", "31jan2026"]),
        (DAY, ["1/31/26", "01-31-2026", "Saturday, Jan. 31, 2026", "2026年1月31日", "20260131", "2026-Jan-31"]),
        (DAY, ["46053"]),
        (LOCAL, ["2026-01-31T22:30", "2026-01-31 22:30:00.000"]),
        (LOCAL, ["1/31/2026 10:30 PM", "Jan 31, 2026, 10:30:00\u202fpm", "Sat Jan 31 22:30:00 2026"]),
        (LOCAL, ["31/01/2026 22.30", "2026-01-31 22:30:00,000", "20260131T223000", "20260131223000"]),
        (LOCAL, ["46053,9375"]),
        (INSTANT, ["2026-01-31T22:30:00Z", "2026-01-31 17:30:00-05:00", "2026-02-01 04:00:00.000+0530"]),
        (INSTANT, ["2026-01-31 22:30 UTC", "Sat, 31 Jan 2026 23:30:00 +0100", "31/Jan/2026:19:00:00 -0330"]),
        (INSTANT, ["2026-01-31 17:30:00", "2026-01-31 17:30:00 EST", "2026-01-31T23:30+01:00[Europe/Berlin]"]),
        (INSTANT, ["2026-01-31 22:30:00 UTC"]),
        (LOCAL, ["31.1.2026 22:30", "31-01-2026 22:30:00"]),
        (INSTANT, ["1769898600", "1769898600.0", "1769898600000", "1769898600000000", "1769898600000000000"]),
    ],
)
def test_spellings_of_one_time_agree(tmp_path, expected, spellings):
    found = column(tmp_path, [*spellings, "NULL"], "time", timezone="America/New_York").to_list()
    assert found == [expected] * len(spellings) + [None]


def test_noon_and_midnight(tmp_path):
    assert [time.hour for time in column(tmp_path, ["1/31/2026 12:05 AM", "1/31/2026 12:05 PM"], "time")] == [0, 12]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d"])
def test_the_whole_column_settles_the_order(tmp_path, pattern):
    days = [date(2026, 1, 1) + timedelta(n) for n in range(40)]
    assert column(tmp_path, [day.strftime(pattern) for day in days], "time").to_list() == days


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2026", "03/02/2026"], "`date_format` setting or --date-format: dmy or mdy"),
        (["24/03/26", "25/03/26"], "dmy or ymd"),
        (["13/01/2026", "01/14/2026"], "day first in '13/01/2026' but the month first in '01/14/2026'"),
        (["2026-01-31 10:00 IST"], "times in IST"),
        (["1", "2", "3"], "should hold dates or times"),
        (["1.7699E+12", "1.7699E+12"], "rounded"),
        (["30 Apr 2026", "1 Mai 2026", "2 Mai 2026"], "2 of its 3 values"),
    ],
)
def test_unclear_times_are_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, values, "time")


def test_date_format_settles_them(tmp_path):
    for order, expected in {"dmy": date(2003, 2, 1), "mdy": date(2003, 1, 2), "ymd": date(2001, 2, 3)}.items():
        assert column(tmp_path, ["01/02/03"], "time", date_format=order)[0] == expected
    assert column(tmp_path, ["22h30 2026-031"], "time", date_format="%Hh%M %Y-%j")[0] == LOCAL


def test_a_stray_time_is_empty(tmp_path):
    assert column(tmp_path, ["2026-01-31", "2026-02-30", "2026-01-31"], "time").to_list() == [DAY, None, DAY]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("20260131", DAY), ("1769898600000", INSTANT), ("1769898600::DOUBLE", INSTANT), ("' 31/01/2026'", DAY)],
)
def test_times_in_a_database_column(value, expected):
    relation = f"(SELECT {value} AS f, 1 AS text, 2 AS time)"
    time = time_expression(TextRows.of(CONNECTION, relation), "f", None, "UTC")
    assert CONNECTION.sql(f"SELECT {time} FROM {relation}").pl().item() == expected


def test_markers_of_no_value_depend_on_the_role(tmp_path):
    labels = ["fraud", "none", "NA", "NaN", "\\N", "#N/A", "1,0"]
    assert column(tmp_path, labels, "label").to_list() == ["fraud", "none", None, None, None, None, "1.0"]
    assert column(tmp_path, ["EU", "NA"], "label").to_list() == ["EU", "NA"]
    assert column(tmp_path, ["Europe", "NA", "NULL"], "text").to_list() == ["Europe", "NA", None]


def test_ids_keep_their_identity(tmp_path):
    assert column(tmp_path, ["7.0", "8.0", "nan"], "id").to_list() == ["7", "8", None]
    assert column(tmp_path, ["7.0", "7.1", "007"], "id").to_list() == ["7.0", "7.1", "007"]
    assert column(tmp_path, ['="007"'], "id").to_list() == ["007"]
    with pytest.raises(InputError, match="a spreadsheet has rounded them"):
        column(tmp_path, ["1.23457E+15"], "id")
