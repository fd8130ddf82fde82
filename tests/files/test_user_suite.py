import json
from datetime import UTC, date, datetime

import polars as pl
import pytest

from recallwatch.errors import InputError
from recallwatch.quality.user_suite import WARNING, load_suite

TYPED = pl.DataFrame(
    {
        "amount": [5.5, 100.0, None],
        "items": [1, 20, 3],
        "region": ["eu", "us", "mars"],
        "vip": [True, False, None],
        "day": [date(2026, 1, 31)] * 3,
        "at": [datetime(2026, 1, 31, 23, 30, tzinfo=UTC)] * 3,
    }
)
AS_TEXT = pl.DataFrame(
    {
        "Amount": ["5,5", "100", "NA"],
        "items": ["1", "20", "3"],
        "region": ["eu", "us", "mars"],
        "vip": ["Yes", "no", None],
        "day": ["31.01.2026"] * 3,
        "at": ["2026-01-31T23:30:00Z"] * 3,
    }
)


def expect(name, **kwargs):
    return {"type": f"expect_{name}", "kwargs": kwargs}


def suite_of(folder, *expectations, **more):
    path = folder / "suite.json"
    path.write_text(json.dumps({"name": "mine", "expectations": expectations, **more}))
    return load_suite(path, timezone="Europe/Berlin")


@pytest.mark.parametrize("rows", [TYPED, AS_TEXT], ids=["typed", "text"])
def test_text_and_typed_columns_get_the_same_verdicts(tmp_path, rows):
    suite = suite_of(
        tmp_path,
        expect("column_values_to_be_between", column="amount", min_value=0, max_value={"$PARAMETER": "most"}),
        expect("column_values_to_be_between", column="amount", min_value=5, max_value=100),
        expect("column_mean_to_be_between", column="items", min_value=10),
        expect("column_values_to_match_regex", column="items", regex=r"^\d+$"),
        expect("column_values_to_be_in_set", column="region", value_set=["eu", "us"]) | {"severity": "warning"},
        expect("column_values_to_be_in_set", column="vip", value_set=[True, False]),
        expect("column_values_to_be_between", column="day", min_value="2026-01-01", max_value="2026-01-31"),
        expect("column_values_to_be_between", column="at", min_value="2026-02-01"),
        expect("column_values_to_not_be_null", column="vip", row_condition="`items` > 3", condition_parser="pandas"),
        expect("column_pair_values_a_to_be_greater_than_b", column_A="items", column_B="items", or_equal=True),
        expect("table_row_count_to_be_between", min_value=4),
        expect("column_to_exist", column="country"),
        suite_parameters={"most": 50},
    )
    problems = suite.problems(rows)
    assert problems == [
        "expect_column_values_to_be_between(amount): 1 of 3 rows fail, such as '100.0'",
        "expect_column_mean_to_be_between(items): found 8",
        "warning: expect_column_values_to_be_in_set(region): 1 of 3 rows fail, such as 'mars'",
        "expect_table_row_count_to_be_between: found 3",
        "expect_column_to_exist(country): there is no column 'country'",
    ]
    assert [problem.startswith(WARNING) for problem in problems] == [False, False, True, False, False]
    assert suite.columns == ["amount", "items", "region", "vip", "day", "at", "country"]


def test_days_judged_together_get_the_verdicts_they_would_alone(tmp_path):
    suite = suite_of(
        tmp_path,
        expect("column_values_to_not_be_null", column="items"),
        expect("column_values_to_be_between", column="items", max_value=10),
        expect("column_values_to_be_between", column="items", max_value=10, mostly=0.6),
        expect("table_row_count_to_be_between", min_value=2),
    )
    days = [TYPED[:2], TYPED[2:]]
    assert suite.problems_of_each(days) == [suite.problems(rows) for rows in days]
    assert list(map(len, suite.problems_of_each(days))) == [2, 1]


def test_words_among_numbers_fail_a_numeric_expectation(tmp_path):
    suite = suite_of(tmp_path, expect("column_values_to_be_between", column="amount", min_value=0))
    [problem] = suite.problems(pl.DataFrame({"amount": ["1", "2", "lots"]}))
    assert problem.endswith("1 of 3 values of 'amount' are not a number")


def test_values_that_fail_a_pattern_stay_out_of_the_message(tmp_path):
    suite = suite_of(tmp_path, expect("column_values_to_match_regex", column="email", regex="@"))
    assert suite.problems(pl.DataFrame({"email": ["ann.example.com"]})) == [
        "expect_column_values_to_match_regex(email): 1 of 1 rows fail"
    ]


def test_a_suite_saved_by_great_expectations_is_read(tmp_path):
    import great_expectations as gx
    from great_expectations.expectations.row_conditions import Column

    condition = (Column("items") > 3) & (Column("vip").is_not_null())
    saved = gx.ExpectationSuite(
        name="mine",
        expectations=[
            gx.expectations.ExpectColumnValuesToBeInSet(column="region", value_set=["eu"], row_condition=condition),
            gx.expectations.ExpectTableColumnsToMatchSet(column_set=["region"], exact_match=False),
        ],
    ).to_json_dict()
    suite = suite_of(tmp_path, *saved["expectations"])
    assert (suite.columns, suite.needs_every_column) == (["items", "vip", "region"], True)
    assert suite.problems(AS_TEXT) == ["expect_column_values_to_be_in_set(region): 1 of 1 rows fail, such as 'us'"]


@pytest.mark.parametrize(
    ("expectations", "message"),
    [
        ([], 'has no "expectations"'),
        ([expect("column_values_to_be_betwen", column="a")], "Did you mean 'expect_column_values_to_be_between'"),
        ([expect("column_values_to_not_be_null", colum="a")], "Expectation 1 .* colum extra fields"),
        ([{"expectation_type": "expect_column_to_exist", "kwargs": {}}], "0.18"),
        ([expect("column_values_to_match_like_pattern", column="a", like_pattern="%")], "SQL data source"),
        ([expect("column_max_to_be_between", column="a", min_value={"$PARAMETER": "least"})], "suite_parameters"),
    ],
)
def test_an_invalid_suite_is_refused(tmp_path, expectations, message):
    with pytest.raises(InputError, match=message):
        suite_of(tmp_path, *expectations)
