from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import recallwatch
from benchmarks.sample_trials import SCENARIOS, Scenario, rows_of, summary, with_labels
from recallwatch import InputError

WEIGHTED = {"label_weight": "sample_weight"}


def population(n=20_000, seed=0, **scenario):
    rng = np.random.default_rng(seed)
    return rows_of(Scenario(n=n, **scenario), rng).with_columns(
        region=rng.choice(["north", "south", "isle"], n, p=[0.6, 0.3, 0.1]),
        at=pl.Series(np.datetime64("2026-01-01") + np.arange(n) * 20 // n),
    )


def margin(found):
    return (found["recall_upper"] - found["recall_lower"]) / 2


def test_a_third_of_the_labels_give_the_margin_that_was_asked_for():
    found = summary(replace(SCENARIOS["calibrated"], n=100_000, margin=0.05), 8)
    assert found["of_uniform"] < 1 / 3
    assert 0.04 < found["margin"] < 0.05
    assert abs(found["bias"]) < 0.025  # three standard errors


def test_a_second_round_mends_a_margin_that_wrong_scores_promised():
    first, second = (
        summary(replace(SCENARIOS[name], n=60_000, margin=0.05), 3) for name in ("inflated", "inflated, second round")
    )
    assert second["margin"] < 0.05 < first["margin"]


@pytest.mark.parametrize("earlier", ["none", "complaints", "sample", "half a sample"])
def test_weights_read_back_give_unbiased_totals_whatever_was_labelled_before(earlier):
    rows, rng = population(3000, blind_spot=0.3), np.random.default_rng(1)
    if earlier == "complaints":  # which come only of misses
        rows = rows.with_columns(
            label=pl.when(pl.col("truth") & ~pl.col("prediction") & (rng.random(3000) < 0.5)).then(True)
        )
    totals = []
    for seed in range(8):
        before = rows
        if "sample" in earlier:
            first = recallwatch.sample(rows, budget=600, seed=100 + seed).rows
            before = with_labels(rows, first if earlier == "sample" else first.head(200))
        picks = recallwatch.sample(before, budget=900, seed=seed, **WEIGHTED)
        new = picks.rows.head(picks.n_to_label)
        assert before.join(new, on="id")["label"].null_count() == new["id"].n_unique() == 900
        labelled = (
            with_labels(before, picks.rows).drop_nulls("label").with_columns(pl.col("sample_weight").fill_null(1))
        )
        weight = pl.col("sample_weight")
        totals.append(labelled.select(n=weight.sum(), misses=(weight * ("truth" & ~pl.col("prediction"))).sum()).row(0))
    truth = len(rows), (rows["truth"] & ~rows["prediction"]).sum()
    assert np.all(np.abs(np.mean(totals, 0) - truth) <= 4 * np.std(totals, 0) / np.sqrt(8) + 1)


def test_rows_with_a_score_of_zero_or_none_keep_a_chance():
    rows = population().with_columns(
        score=pl.when(pl.col("id") % 4 == 1).then(0.0).when(pl.col("id") % 4 != 2).then("score")
    )
    picks = recallwatch.sample(rows, budget=1000)
    assert picks.least_chance > 0.15 * 1000 / len(rows)
    assert set(picks.rows["id"] % 4) == {0, 1, 2, 3}


def test_a_seed_picks_the_same_rows_in_any_order():
    rows = population(5000).with_columns(id=pl.format("row {}", "id"), score=pl.col("score").round(1))
    first, again, other = (
        recallwatch.sample(data, budget=200, seed=seed).rows
        for data, seed in ((rows, 1), (rows.reverse(), 1), (rows, 2))
    )
    assert first["id"].equals(again["id"])
    assert set(first["id"]) != set(other["id"])


def test_each_slice_gets_its_margin():
    rows = population(100_000)
    picks = recallwatch.sample(rows, recall_within=0.08, segments="region")
    found = recallwatch.evaluate(with_labels(rows, picks.rows), segments="region", **WEIGHTED)
    assert [0.06 < margin(row) < 0.09 for row in found.slices] == [True] * 3
    assert sum(row.n_to_label for row in picks.recalls[1:]) == picks.n_to_label


@pytest.mark.parametrize("output", ["scores", "confidence", "decision"])
def test_each_class_gets_its_margin(output):
    rng, names, shares = np.random.default_rng(0), np.array(["a", "b", "rare"]), [0.6, 0.37, 0.03]
    truth = rng.choice(3, 60_000, p=shares)
    scores = softmax(2.5 * (rng.normal(size=(60_000, 3)) + 2.5 * np.eye(3)[truth]) + np.log(shares), axis=1)
    rows = pl.DataFrame(scores, list(names)).with_row_index("id").with_columns(
        truth=names[truth], said=names[scores.argmax(1)], sure=scores.max(1), label=pl.lit(None, pl.String),
        sample_weight=pl.lit(None, pl.Float64),
    )  # fmt: skip
    options = (
        WEIGHTED
        | {
            "scores": {"scores": {name: name for name in names}},
            "confidence": {"decision": "said", "confidence": "sure"},
            "decision": {"decision": "said"},
        }[output]
    )
    for goal in ({"budget": 1500}, {"recall_within": 0.07}):
        rows = with_labels(rows, recallwatch.sample(rows, **goal, **options).rows)
    found = {row["class"]: row for row in recallwatch.evaluate(rows, **options).per_class}
    assert max(map(margin, found.values())) < 0.08
    assert found["rare"].recall_lower < np.mean(scores.argmax(1)[truth == 2] == 2) < found["rare"].recall_upper


def test_later_days_are_sampled_without_touching_an_earlier_sample():
    rows = population()
    first = recallwatch.sample(rows.filter(pl.col("at") <= date(2026, 1, 10)), budget=300, time="at")
    second = recallwatch.sample(with_labels(rows, first.rows), budget=300, time="at", **WEIGHTED)
    assert (len(second.rows), second.rows["at"].min()) == (300, date(2026, 1, 11))


def test_a_margin_or_budget_beyond_the_rows_is_said_to_be():
    rows = population(2000)
    assert "Too few positives" in " ".join(recallwatch.sample(rows, recall_within=0.02).notes)
    assert recallwatch.sample(rows, budget=5000).rows["sample_weight"].to_list() == [1] * 2000


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {}, "either budget="),
        (None, {"budget": 5, "recall_within": 0.1}, "either budget="),
        (None, {"budget": 0}, "budget"),
        (None, {"recall_within": 2}, "recall_within"),
        (None, {"budget": 5, "out": "picks.xlsx"}, "neither CSV nor Parquet"),
        (None, {"budget": 5, "label": "verdict"}, "verdict"),
        (lambda rows: rows.drop("id"), {"budget": 5}, "id="),
        (lambda rows: rows.with_columns(label="truth"), {"budget": 5}, "have a label already"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    rows = population(200)
    with pytest.raises(InputError, match=message):
        recallwatch.sample(change(rows) if change else rows, **options)


def test_the_command_keeps_its_input_and_keeps_text_as_text(tmp_path, cli):
    source, out = tmp_path / "scores.csv", tmp_path / "picks.csv"
    source.write_text("id,score\n007,0.9\n=1+1,0.2\nplain,0.4\n")
    assert cli("sample", source, "--budget", 3, "--out", source).status == 2
    outcome = cli("sample", source, "--budget", 3, "--out", out)
    assert "written with an apostrophe: 1" in outcome.stdout
    assert sorted(out.read_text("utf-8-sig").split()) == ["'=1+1,1.0", "007,1.0", "id,sample_weight", "plain,1.0"]


def test_a_monitor_goes_from_no_labels_to_its_true_recall(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = population(100_000)
    rows.select("id", "at", "score").write_parquet("scores.parquet")
    (tmp_path / "recallwatch.toml").write_text(
        """[monitors.m]
        predictions = { file = "scores.parquet", id = "id", time = "at" }
        labels = { file = "labels.csv", id = "id", weight = "sample_weight" }"""
    )
    outcome = cli("sample", "--recall-within", 0.05, "--out", "picks.csv")
    assert outcome.status == 0, outcome.stderr
    pl.read_csv("picks.csv").join(rows.select("id", label="truth"), on="id").write_csv("labels.csv")
    assert cli("sample", "--budget", 9, "--out", "labels.csv").status == 2
    assert cli("backfill", "--as-of", "2026-01-20").status == 0
    found = cli("evaluate", "--from", "2026-01-01", "--to", "2026-01-20", "--json").json
    assert found["recall_lower"] < Scenario().recall < found["recall_upper"]
    assert 0.04 < margin(found) < 0.053
    more = cli("sample", "--budget", 100, "--out", "more.parquet", "--json").json
    assert (more["n_to_label"], more["n_listed_again"]) == (100, found["n_labeled"])
