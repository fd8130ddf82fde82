"""Slices that stop, and labels that stop joining."""

import numpy as np
import polars as pl
import pytest

from recallwatch.signals.shortfalls import JOINING, STOPPED
from recallwatch.signals.shortfalls.spells import Supply, find_spells
from tests.support import Project, day, scored_rows

BREAK, END = 20, 34
SINCE_THE_BREAK = pl.col("prediction_id") >= BREAK * 90


def spells(counts, exposure, limits=STOPPED):
    return list(find_spells(Supply.of(counts * 1.0, exposure * 1.0, np.arange(len(counts))), limits))


@pytest.mark.parametrize("limits", [STOPPED, JOINING])
def test_noisy_weekly_and_fading_supplies_have_no_spell(limits):
    rng, days = np.random.default_rng(0), np.arange(3650)
    exposure = rng.poisson(200, len(days))
    shares = [np.full(len(days), 0.3), np.where(days % 7 < 5, 0.3, 0), np.full(len(days), 0.01)]
    shares += [0.3 * np.exp(-(days - 100).clip(0) / 14)] if limits is STOPPED else []
    found = [spell for share in shares for spell in spells(rng.binomial(exposure, share), exposure, limits)]
    assert len(found) <= (0 if limits is STOPPED else 2)  # in thirty years


@pytest.mark.parametrize("seed", range(5))
def test_a_stop_is_found_from_the_past_alone_and_a_season_only_once(seed):
    rng, days = np.random.default_rng(seed), np.arange(700)
    exposure, stop = rng.poisson(200, len(days)), int(rng.integers(30, 200))
    counts = rng.binomial(exposure, np.where((days - stop) % 365 < 60, 0, 0.3))
    [spell] = spells(counts, exposure)
    assert (spell.days[0], spell.raised_on, spell.ended_on) == (stop, stop + 2, stop + 60)
    assert spells(counts[: stop + 2], exposure[: stop + 2]) == []
    assert spells(counts[: stop + 3], exposure[: stop + 3])[0].raised_on == spell.raised_on


def pages(tmp_path, change, *, timed=True):
    predictions, labels = scored_rows(days=END + 1, per_day=90, longest_delay=1)
    rows = change(predictions.join(labels, on="prediction_id").with_columns(label_id="prediction_id"))
    labels = rows.select("label", "labeled_at", prediction_id="label_id").drop_nulls()
    tables = {"predictions": rows.select(predictions.columns), "labels": labels if timed else labels.drop("labeled_at")}
    project = Project(tmp_path, 'segments = ["region"]', **tables)
    if not timed:  # how long such labels take is learned by looking
        project.run(day(BREAK - 1))
    project.run(day(END))
    found = project.query("FROM alerts WHERE signal IN ('no_data', 'data_quality') AND resolved_on IS NULL")
    return set(found.select("subject", "segment_value").rows())


def after_the_break(column, value, where=True):
    return lambda rows: rows.with_columns(pl.when(SINCE_THE_BREAK & where).then(value).otherwise(column).alias(column))


NORTH, MOST = pl.col("region") == "north", pl.col("prediction_id") % 6 > 0
OTHER_ID = -pl.col("prediction_id")


@pytest.mark.parametrize(
    ("change", "timed", "expected"),
    [
        (lambda rows: rows.filter(~(SINCE_THE_BREAK & NORTH)), True, {("slice predictions", "north")}),
        (after_the_break("region", None, NORTH), True, {("slice predictions", "north")}),
        (after_the_break("region", pl.lit("renamed"), NORTH), True, set()),
        (after_the_break("region", pl.lit("south"), NORTH), True, set()),
        (after_the_break("label", None, NORTH), False, {("slice labels", "north")}),
        (after_the_break("label_id", OTHER_ID), True, {("unmatched labels", None)}),
        (after_the_break("label_id", OTHER_ID, MOST), False, {("unmatched labels", None)}),
        (after_the_break("label", None, MOST), True, set()),  # a smaller sample is labelled
        (after_the_break("label", None, pl.col("score") < 0.5), False, set()),  # only flagged rows are
    ],
)
def test_what_stops_pages_as_what_it_is(tmp_path, change, timed, expected):
    assert pages(tmp_path, change, timed=timed) == expected


def test_one_of_forty_busy_slices_pages_when_it_stops(tmp_path):
    predictions, labels = scored_rows(days=20, per_day=1600, longest_delay=0)
    number = pl.col("prediction_id")
    predictions = predictions.with_columns(region=number % 40).filter((number % 40 != 7) | (number < 16 * 1600))
    project = Project(tmp_path, 'segments = ["region"]', predictions=predictions, labels=labels)
    project.run(day(19))
    found = project.query("SELECT subject, segment_value, opened_on FROM alerts WHERE severity = 'page'")
    assert found.rows() == [("slice predictions", "7", day(18))]
