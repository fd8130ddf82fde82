"""A law: the same awkward rows give the same figures from any input, by a monitor and by `evaluate`."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import recallwatch
from tests.detection.scenes import DETECTOR, street
from tests.support import Project, day

N, DAYS, N_CLASSES = 900, 3, 200
FIGURES = ["n", "n_labeled", "accuracy", "precision", "recall", "f1", "mcc", "roc_auc", "log_loss", "ece"]
SHARED = 'segments = ["band"]\nlive_version = ["v2", "v1"]\nwindows = [3]\nstart = 2025-01-01'
READING = {"id": "prediction_id", "time": "predicted_at", "version": "model_version", "segments": "band"}
WORDS = [f"Topic{number}" for number in range(N_CLASSES)]


def binary(rng):
    score = rng.random(N).round(3)
    columns = {"score": score, "label": np.where(rng.random(N) < score, "Fraud", "Legit")}
    settings = 'labels.positive = "Fraud"\nlabels.negative = "Legit"'
    return columns, settings, {"score": "score", "positive": "Fraud", "negative": "Legit"}


def scored_classes(rng):
    scores, names = rng.dirichlet([1, 1, 1], N), WORDS[:3]
    columns = {"label": [rng.choice(names, p=row) for row in scores]} | dict(zip("xyz", scores.T, strict=True))
    named = dict(zip(names, "xyz", strict=True))
    settings = "\n".join(f'predictions.scores.{name} = "{column}"' for name, column in named.items())
    return columns, settings, {"scores": named}


def decided_classes(rng):
    label = np.resize(WORDS, N)
    columns = {"label": label, "prediction": np.where(rng.random(N) < 0.7, label, rng.choice(WORDS, N))}
    return columns, f"classes = {WORDS}", {"decision": "prediction"}


def awkward(columns, rng):
    """The rows that count, and the same among NaN, -1, letter case, repeats and a second live version."""
    clean = pl.DataFrame(columns).with_columns(
        prediction_id=np.arange(N),
        predicted_at=pl.Series([datetime(2025, 1, 1, 1) + timedelta(DAYS * 0.9 * i / N) for i in range(N)]),
        band=pl.Series(rng.choice([1.5, 2.5, np.nan], N)).scatter(np.arange(0, N, 50), None),
        model_version=pl.Series(rng.choice(["v1", "v2"], N)),
        label=pl.when(pl.int_range(N) % 23 == 0).then(pl.lit("-1")).otherwise("label"),
    )
    logged = clean.with_columns(
        label=pl.when(pl.col("prediction_id") % 7 == 0).then(pl.col("label").str.to_lowercase()).otherwise("label")
    )
    outputs = pl.col(name for name in columns if name != "label")
    shadows = logged.filter(model_version="v2").with_columns(outputs.reverse(), model_version=pl.lit("v1"))
    rows = pl.concat([logged, logged.head(40), shadows]).sample(fraction=1, shuffle=True, seed=1)
    return clean.filter(pl.col("label") != "-1"), rows


def figures(overall, slices):
    return {row.get("segment_value"): [row[name] for name in FIGURES] for row in slices} | {
        "overall": [overall[name] for name in FIGURES]
    }


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, abs=1e-9), name


@pytest.mark.parametrize("kind", [binary, scored_classes, decided_classes])
def test_every_road_gives_the_same_figures(kind, tmp_path):
    rng = np.random.default_rng(0)
    columns, settings, options = kind(rng)
    labelled, rows = awkward(columns, rng)
    rows.write_parquet(tmp_path / "rows.parquet")
    rows.write_csv(tmp_path / "rows.csv")

    def evaluated(data, **given):
        result = recallwatch.evaluate(data, **given)
        return result, figures(result, [row for row in result.slices if row.segment == "band"])

    options |= READING | {"live_version": ["v2", "v1"]}
    result, expected = evaluated(rows, **options)
    assert (result.n, result.n_labeled, set(expected)) == (N, len(labelled), {"overall", "1.5", "2.5", None})
    if kind is binary:
        decided = np.where(labelled["score"] >= 0.5, "Fraud", "Legit")
    elif kind is scored_classes:
        decided = np.array(WORDS)[labelled.select("x", "y", "z").to_numpy().argmax(1)]
    else:
        decided = labelled["prediction"]
    assert result.accuracy == pytest.approx(sk.accuracy_score(labelled["label"], decided))
    for data in (rows.to_pandas(), tmp_path / "rows.parquet", tmp_path / "rows.csv"):
        assert_same(evaluated(data, **options)[1], expected)

    for key, place in (("table", "logged"), ("file", "../rows.parquet"), ("file", "../rows.csv")):
        sources = f'predictions.{key} = "{place}"\nlabels.{key} = "{place}"'
        project = Project(tmp_path / place.rpartition(".")[2], f"{SHARED}\n{settings}\n{sources}", logged=rows)
        project.backfill(day(DAYS - 1))
        stored = project.query(f"FROM metrics WHERE day = '{day(DAYS - 1)}' AND class IS NULL")
        [overall] = stored.filter(pl.col("segment").is_null()).to_dicts()
        assert_same(figures(overall, stored.filter(segment="band").to_dicts()), expected)
    window = recallwatch.window(project.config, first=day(0), last=day(DAYS - 1))
    assert_same(evaluated(window, segments="band")[1], expected)


def test_every_road_gives_a_detector_the_same_figures(tmp_path):
    clean = street(days=DAYS, per_day=15, longest_delay=0)
    band = pl.Series([1.5, np.nan, None]).gather(clean["predictions"]["image_id"] % 3)
    live = clean["predictions"].with_columns(band=band, model_version=pl.lit("v2"))
    shadows = live.with_columns(pl.col("x") + 5, model_version=pl.lit("v1"))
    true = clean["labels"]
    respelled = pl.when(pl.col("image_id") % 4 == 0).then(pl.col("class") + " ").otherwise("class").alias("class")
    placeholders = true.drop_nulls().head(2).with_columns(pl.lit("-1").alias("class"))
    tables = {
        "predictions": pl.concat([live, live.head(9), shadows]),
        "labels": pl.concat([true.with_columns(respelled), placeholders]),
    }

    def evaluated(name, settings, **given):
        project = Project(tmp_path / name, f"{DETECTOR}{settings}", **given)
        project.backfill(day(DAYS - 1))
        result = recallwatch.evaluate(recallwatch.window(project.config, first=day(0), last=day(DAYS - 1)))
        [stored] = project.query(
            f"FROM metrics WHERE day = '{day(DAYS - 1)}' AND window_days = 3 AND segment IS NULL AND class IS NULL"
        ).to_dicts()
        names = ["tp", "fp", "fn", "recall", "precision", "map"]
        assert [result[name] for name in names] == pytest.approx([stored[name] for name in names])
        slices = project.query("SELECT DISTINCT segment_value FROM metrics WHERE segment = 'band'")["segment_value"]
        return [result[name] for name in names], result.classes, set(slices)

    expected, classes, _ = evaluated("clean", "windows = [3]", predictions=clean["predictions"], labels=true)
    for kind in ("table", "parquet", "csv"):
        sources = ""
        for side, rows in tables.items() if kind != "table" else ():
            getattr(rows, f"write_{kind}")(tmp_path / f"{side}.{kind}")
            sources += f'\n{side}.file = "../{side}.{kind}"'
        assert evaluated(kind, SHARED + sources, **tables) == (pytest.approx(expected), classes, {"1.5", None})
