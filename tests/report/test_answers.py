"""The page shows abstentions and the reviewers' agreement."""

import polars as pl

import recallwatch
from tests.answers.test_reviewers import VOTED, panel


def test_abstentions_have_a_column_and_reviewers_a_card(tmp_path, visit):
    predictions, labels = panel()
    rows = predictions.with_columns(pl.when(pl.col("prediction_id") % 4 > 0).then("prediction"))
    found = recallwatch.evaluate(
        rows.join(labels, on="prediction_id", how="left"), report=tmp_path / "page.html", **VOTED
    )
    page = visit(tmp_path / "page.html")
    assert page.inner_text("[data-metric=coverage] b") == "0.750"
    assert page.locator("table.matrix th[scope=col]").all_inner_texts() == ["a", "b", "c", "No answer"]
    assert "Accuracy when it answers" in page.text_content("[data-chart=figures]")
    assert f"{found.reviewers.alpha:.3f}" in page.inner_text("#decisions")
