"""The Python that a notebook uses."""

import inspect
import pickle

import polars as pl
import pytest

import recallwatch
from recallwatch.notebook.speaking import in_keywords
from tests.support import Project, day, scored_rows

PREDICTIONS, LABELS = scored_rows(days=6, per_day=100)
ROWS = PREDICTIONS.join(LABELS, on="prediction_id").with_columns(pl.col("region").replace("west", "<b>--west</b>"))


def test_a_result_reads_as_the_terminals_and_converts_to_frames(cli, tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    found = recallwatch.evaluate(ROWS, segments="region")
    printed = cli("evaluate", tmp_path / "rows.parquet", "--segment", "region").stdout
    assert repr(found).split() == printed.split()
    assert found.to_polars("slices")["recall"].to_list() == [row.recall for row in found.slices]
    assert found.to_pandas("overall")["recall"].item() == found.recall == found.to_polars()["recall"][1]
    tables, _, charts = found._repr_html_().partition("<iframe")
    assert "&lt;b&gt;--west" in tables and "srcdoc" in charts and "<script" not in charts
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_every_tools_result_is_short_however_many_slices():
    dated = {"time": "predicted_at", "id": "prediction_id"}
    many = ROWS.with_columns(shop=pl.col("prediction_id") % 150)
    for found in (
        recallwatch.evaluate(many, segments="shop"),
        recallwatch.threshold(ROWS, min_recall=0.8, segments="region"),
        recallwatch.compare(ROWS, against_threshold=0.9),
        recallwatch.audit(ROWS),
        recallwatch.rebalance(ROWS, features="region", **dated),
        recallwatch.sample(PREDICTIONS, budget=50, **dated),
    ):
        assert 100 < len(repr(found)) < 6000 and " --" not in repr(found).replace("<b>--", "")
        assert "<p" in found._repr_html_() and len(found.to_polars())


def test_signatures_and_errors_speak_python():
    parameters = inspect.signature(recallwatch.threshold).parameters
    assert {"min_recall", "score", "costs"} <= set(parameters) and "options" not in parameters
    assert "label_weight: One over the chance" in recallwatch.threshold.__doc__
    with pytest.raises(recallwatch.InputError, match=r"evaluate\(\) has no keyword 'scor'. Did you mean 'score'"):
        recallwatch.evaluate(ROWS, scor="score")
    with pytest.raises(recallwatch.InputError, match="Set score= to one of these"):
        recallwatch.evaluate(ROWS, score="p")
    said = "The model's column '--to' needs --segment. Run `recallwatch accept --from DAY`, or pass --from."
    assert in_keywords(said) == said.replace("--segment", "segments=").replace("pass --from", "pass first=")


def test_open_gives_the_tables_as_frames(tmp_path, cli):
    project = Project(tmp_path, 'segments = ["region"]', predictions=PREDICTIONS, labels=LABELS)
    opened = recallwatch.open(project.config)
    with pytest.raises(recallwatch.InputError, match="no store"):
        opened.metrics()
    project.run(day(5))
    assert len(opened.metrics()) == len(project.query("FROM metrics"))
    assert opened.metrics("model", window_days=7, overall=True, first="2025-01-05")["day"].to_list() == [day(4), day(5)]
    assert opened.causes().is_empty() and "condition" in opened.causes().columns
    assert opened.alerts().is_empty() and "message" in opened.alerts().columns
    assert opened.status().select("monitor", "state").rows() == [("model", "learning")]
    assert recallwatch.evaluate(opened.window()).monitor == "model" and "srcdoc" in opened.report()._repr_html_()
    with pytest.raises(recallwatch.InputError, match="Did you mean 'data_quality'"):
        opened.table("quality")
    assert cli("--version").stdout == f"recallwatch {recallwatch.__version__}\n"
