from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn

from recallwatch.report import diagnostics
from recallwatch.report.selection import MOST_CHARTED, MOST_LISTED, worst_first
from recallwatch.tallies.schema import UNIT
from tests.report.conftest import predicted_on, reported
from tests.report.pages import MARKUP, rows, sections
from tests.support import Project, day, scored_rows

PERIODS = {"final-7": (70, 76), "provisional-7": (73, 79), "reference": (0, 55)}


def rows_in(project, period):
    first, last = PERIODS[period]
    return project.rows.filter(predicted_on.is_between(day(first), day(last)), region="west")


@pytest.mark.parametrize("period", PERIODS)
def test_figures_and_curves_are_scikit_learns(fraud, period):
    section, given = sections(fraud.page)["model"], rows_in(fraud, period)
    label, score = given["label"].to_numpy(), given["score"].to_numpy()
    [figures], [curve], [bins] = (
        rows(section[name], "west", period=period) for name in ("figures", "curves", "reliability")
    )
    assert [figures[cell] for cell in ("tn", "fp", "fn", "tp")] == [*sklearn.confusion_matrix(label, score >= 0.5).flat]
    assert figures["roc_auc"] == pytest.approx(sklearn.roc_auc_score(label, score), abs=1e-5)
    assert figures["average_precision"] == pytest.approx(sklearn.average_precision_score(label, score), abs=1e-5)

    fpr, recall, _ = sklearn.roc_curve(label, score, drop_intermediate=False)
    for point in zip(curve["fpr"], curve["recall"], strict=True):
        assert np.hypot(fpr - point[0], recall - point[1]).min() < 1e-3
    assert np.trapezoid([0, *curve["recall"]], [0, *curve["fpr"]]) == pytest.approx(figures["roc_auc"], abs=5e-3)

    inside = (score >= 0.3) & (score < 0.4)
    [place] = [place for place, mean in enumerate(bins["mean_score"]) if 0.3 <= mean < 0.4]
    assert (bins["n"][place], sum(bins["n"])) == (inside.sum(), len(given))
    assert bins["positive_rate"][place] == pytest.approx(label[inside].mean(), abs=5e-4)


def test_a_timeline_is_the_metrics_table_day_by_day(fraud):
    [lines] = rows(sections(fraud.page)["model"]["timelines"], "west", window_days=1)
    stored = fraud.query("SELECT recall FROM metrics WHERE segment_value = 'west' AND window_days = 1 ORDER BY day")
    drawn = [float(text) if text else None for text in lines["recall"].split(",")]
    assert (drawn[62], lines["precision"].split(",")[62]) == (0, "")  # with no scores, nothing was flagged
    assert drawn == pytest.approx(stored["recall"].to_list(), abs=5.1e-4)


def test_label_arrival_is_the_share_that_had_come_by_each_age(fraud):
    final = fraud.rows.filter(predicted_on <= day(76))
    age = final.select(pl.col("labeled_at").dt.date() - predicted_on).to_series()
    shares = sections(fraud.page)["model"]["arrival"]["shares"]
    assert shares["labels"].to_list() == pytest.approx([(age <= timedelta(days)).mean() for days in range(4)], abs=1e-5)


def test_old_data_is_shown_at_its_last_days_with_its_matrix(topics):
    section = sections(topics.page)["model"]
    assert (section["first"], section["until"], section["last"]) == (str(day(0)), str(day(29)), str(day(43)))
    [matrix] = rows(section["matrices"], period="final-7")
    expected = topics.rows.filter(predicted_on > day(22)).group_by("label", "predicted").len().rows()
    assert sorted(zip(matrix["actual"], matrix["predicted"], matrix["weight"], strict=True)) == sorted(expected)
    assert rows(section["rows"], class_=MARKUP, period="final-7")[0]["paging"]


def test_a_matrix_of_many_classes_keeps_those_in_most_errors_and_loses_none_of_their_rows():
    cells = [(f"c{k}", f"c{other}", weight) for k in range(30) for other, weight in [(k, 100.0), ((k + 15) % 31, k)]]
    confusion = pl.DataFrame(cells, ["actual", "predicted", "weight"], orient="row")
    [matrix] = diagnostics.matrices(confusion.with_columns(period=0, segment=0, segment_value=0)).to_dicts()
    shown = pl.DataFrame({name: matrix[name] for name in ("actual", "predicted", "weight")})
    totals = dict(shown.group_by("actual").agg(pl.sum("weight")).rows())
    assert len(totals) == diagnostics.MATRIX_CLASSES
    assert totals["c29"] == 129 and "c0" not in totals
    assert shown["predicted"].null_count() > 0


def test_slices_that_are_surely_poor_come_first_whatever_is_alerting():
    recalls = {
        "tiny": (0.0, 0.79),
        "poor": (0.4, 0.45),
        "good": (0.9, 0.92),
        "alerting": (0.95, 0.97),
        "none": (None, None),
    }
    columns = ["segment_value", "recall", "recall_upper"]
    metrics = pl.DataFrame([(name, *values) for name, values in recalls.items()], columns, orient="row")
    metrics = metrics.with_columns(pl.lit(None, pl.String).alias("class"), segment=pl.lit("shop"), n=9, n_labeled=9)
    ranked = worst_first(metrics, metrics.filter(segment_value="alerting").select(UNIT))
    assert ranked["segment_value"].to_list() == ["poor", "tiny", "good", "alerting", "none"]


def test_hundreds_of_slices_make_a_bounded_page_that_has_the_worst_and_the_wished(tmp_path, cli):
    predictions, labels = scored_rows(days=4, per_day=6000, longest_delay=0)
    shop = pl.col("prediction_id") % 300
    predictions = predictions.with_columns(shop=shop, score=pl.col("score") * (shop != 123))
    project = reported(Project(tmp_path, 'segments = ["shop"]', predictions=predictions, labels=labels), day(9))
    section = sections(project.page)["model"]
    listed = section["rows"].filter(period=section["opening"], segment="shop")
    assert (len(listed), listed["out_of"][0], listed["segment_value"][0]) == (MOST_LISTED, 300, "123")
    assert len(section["units"]) == MOST_CHARTED
    assert project.page.stat().st_size < 3e6

    unlisted = min(set(map(str, range(300))) - set(listed["segment_value"]))
    assert cli("report", "--config", project.config, "--out", project.page, "--slice", f"shop={unlisted}").status == 0
    assert rows(sections(project.page)["model"]["timelines"], unlisted)
