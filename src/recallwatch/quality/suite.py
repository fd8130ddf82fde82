"""The Great Expectations suite that decides whether a day passes."""

from collections import defaultdict
from functools import cache
from threading import Lock
from typing import Any

import polars as pl

from recallwatch.errors import RecallwatchError
from recallwatch.quality.checks import FAULTS, MOST_UNUSABLE_SHARE, Unmatched
from recallwatch.quality.library import batch_definition, great_expectations

_VALIDATING = Lock()  # a context has one active batch, and monitors validate side by side


@cache
def _batches_and_suite() -> tuple[Any, Any]:
    gx, batches = great_expectations(), batch_definition()
    expectations = [
        gx.expectations.ExpectColumnValuesToBeBetween(column="unusable_share", max_value=MOST_UNUSABLE_SHARE),
        gx.expectations.ExpectColumnValuesToBeInSet(column="labels_match", value_set=[True]),
        gx.expectations.ExpectColumnValuesToBeBetween(column="n_suite_problems", max_value=0),
        gx.expectations.ExpectColumnValuesToBeBetween(column="worst_fault_of_limit", max_value=1),
    ]
    return batches, gx.ExpectationSuite(name="recallwatch", expectations=expectations)


def judge_days(
    days: pl.DataFrame, rows: pl.DataFrame, unmatched: Unmatched | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`days` with their latest `passed` and `problems`, and the verdicts of a `DayHistory`. An empty day passes."""
    empty = days.filter(n_predictions=0).select("day", known_on="day", passed=True, problems=pl.lit(None, pl.String))
    verdicts = pl.concat([judge_profile(rows, unmatched), empty]).sort("day", "known_on")
    latest = verdicts.unique("day", keep="last").drop("known_on")
    changes = verdicts.filter(pl.col("passed").ne_missing(pl.col("passed").shift().over("day")))
    return days.drop("suite_problems").join(latest, on="day", maintain_order="left"), changes


def judge_profile(rows: pl.DataFrame, unmatched: Unmatched | None) -> pl.DataFrame:
    """`day`, `known_on`, `passed` and `problems` for each of the profile's rows."""
    failed = {} if rows.is_empty() else _failed_columns(rows)
    ours = [_describe(rows.row(i, named=True), failed[i], unmatched) if i in failed else None for i in range(len(rows))]
    found = pl.Series(ours, dtype=pl.String)
    problems = pl.concat_str(found, pl.col("suite_problems").list.join("; "), separator=" ", ignore_nulls=True)
    return rows.select("day", "known_on", passed=found.is_null(), problems=problems.str.strip_chars().replace("", None))


def _failed_columns(rows: pl.DataFrame) -> dict[int, set[str]]:
    """The expectations that each row fails, by their columns."""
    worst = pl.max_horizontal(pl.col(fault) / pl.col(f"{fault}_limit") for fault in FAULTS)
    checked = rows.select("unusable_share", "labels_match", "n_suite_problems", worst_fault_of_limit=worst).to_pandas()
    with _VALIDATING:
        batches, suite = _batches_and_suite()
        batch = batches.get_batch({"dataframe": checked})
        if batch.validate(suite, result_format="BOOLEAN_ONLY").success:  # which takes half as long as naming the rows
            return {}
        outcome = batch.validate(suite, result_format="COMPLETE")
    failed: dict[int, set[str]] = defaultdict(set)
    for result in outcome.results:
        column = result.expectation_config.kwargs["column"]
        if not result.success and not result.result:
            raise RecallwatchError(f"Great Expectations could not check {column}: {result.exception_info}")
        for index in result.result.get("unexpected_index_list") or ():
            failed[index].add(column)
    return failed


def _describe(row: dict[str, Any], failed: set[str], unmatched: Unmatched | None) -> str:
    n, problems = row["n_predictions"], []
    if "unusable_share" in failed:
        counts = ", ".join(f"{row[fault]:,} {words}" for fault, words in FAULTS.items() if row[fault])
        problems.append(f"Over half of the {n:,} predictions are unusable: {counts}.")
    else:
        problems += [
            f"{row[fault]:,} {words} in {n:,} predictions, where up to {row[f'{fault}_limit']:,.0f} would be usual."
            for fault, words in FAULTS.items()
            if row[fault] > row[f"{fault}_limit"]
        ]
    if problems and row["n_out_of_range"] > row["n_bad_scores"] / 2:
        problems.append('Scores lie outside 0 to 1: if they are no probabilities, set score_type to "logit" or "rank".')
    if unmatched and "labels_match" in failed:
        problems.append(
            f"No label matches any prediction: a prediction's id is {unmatched.prediction_id!r} and a label's is "
            f"{unmatched.label_id!r}. Check predictions.id and labels.id, or set wait_days if labels take longer."
        )
    return " ".join(problems)
