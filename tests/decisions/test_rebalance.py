import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from sklearn.linear_model import LogisticRegression

from recallwatch import InputError, rebalance


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 10_000
    x = rng.normal(size=n)
    return pl.DataFrame(
        {
            "id": np.arange(n),
            "day": pl.Series(np.arange(n) // 1000).cast(pl.Date),
            "x": x,
            "items": rng.integers(1, 9, n),
            "shop": rng.choice(["007", "008", None], n).tolist(),
            "label": rng.random(n) < 1 / (1 + np.exp(3 - 1.2 * x)),
        }
    )


@pytest.mark.parametrize("method", ["weights", "undersample", "smote"])
def test_only_the_earlier_part_is_evened_and_the_correction_restores_calibration(rows, method):
    found = rebalance(rows, features="x", time="day", method=method)
    train, test = found.train, found.test
    assert_frame_equal(test.sort("x"), rows[7000:].select("x", pl.col("label").cast(pl.Int8)).sort("x"))
    assert not train["x"].is_in(test["x"].implode()).any()
    weight = train.get_column("weight", default=pl.Series(np.ones(len(train))))
    assert np.average(train["label"], weights=weight) == approx(0.5)
    model = LogisticRegression().fit(train.select("x").to_numpy(), train["label"], weight)
    logit = model.decision_function(test.select("x").to_numpy())
    plain, corrected = (np.mean(1 / (1 + np.exp(-logit - offset))) for offset in (0, found.correction.log_odds_offset))
    assert plain > 0.3
    assert corrected == approx(test["label"].mean(), abs=0.012)


def test_smote_keeps_types_and_categories_from_a_csv_file(rows, tmp_path, cli):
    rows[::5].write_csv(tmp_path / "rows.csv")
    arguments = "--feature x --feature items --feature shop --time day --id id --method smote --ratio 0.5 --json"
    found = cli("rebalance", tmp_path / "rows.csv", *arguments.split(), "--out", tmp_path / "out").json
    train = pl.read_parquet(found["files"]["train"])
    assert train.schema == {"x": pl.Float64, "items": pl.Int64, "shop": pl.String, "label": pl.Int8}
    assert set(train["shop"]) == {"007", "008", None}
    assert train["label"].mean() == approx(1 / 3, abs=0.001)
    assert len(pl.read_parquet(found["files"]["train_ids"])) == 1400


def test_parquet_keeps_its_types_whatever_its_name(rows, tmp_path):
    rows[::20].with_columns(pl.col("items").cast(pl.String)).write_parquet(tmp_path / "rows.pq")
    assert rebalance(tmp_path / "rows.pq", features="items", time="day").train["items"].dtype == pl.String


def test_a_seed_gives_one_result_in_any_order_of_rows(rows):
    one, other = (rebalance(r, features="x", time="day", method="undersample").train for r in (rows, rows.reverse()))
    assert_frame_equal(one, other)


def test_several_classes_get_a_factor_each(rows):
    frame = rows.with_columns(label=pl.Series(["a"] * 6 + ["b"] * 3 + ["c"]).gather(np.arange(10_000) % 10))
    found = rebalance(frame, features="x", time="day")
    assert found.correction.class_factors == approx({"a": 1.8, "b": 0.9, "c": 0.3})


def test_without_the_extra_the_error_names_it_and_weights_still_work(rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn.base", None)
    with pytest.raises(InputError, match=r"recallwatch\[rebalance\]"):
        rebalance(rows, features="x", time="day", method="smote")
    assert "weight" in rebalance(rows, features="x", time="day").train


def test_the_input_is_never_written_over(rows, tmp_path):
    rows.write_parquet(tmp_path / "test.parquet")
    with pytest.raises(InputError, match="not written over"):
        rebalance(tmp_path / "test.parquet", features="x", time="day", out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["test.parquet"]


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"features": "Label"}, "give the answer away"),
        ({"features": "y"}, "no column 'y'"),
        ({"time": None}, "time="),
        ({"features": "gappy", "method": "smote"}, "missing or infinite"),
        ({"features": "day", "method": "smote"}, "the times"),
        ({"weight": "items", "method": "smote"}, "sample weight"),
    ],
)
def test_bad_input_names_the_cure(rows, options, cure):
    with pytest.raises(InputError, match=cure):
        rebalance(rows.with_columns(gappy=pl.col("x").sqrt()), **{"features": "x", "time": "day"} | options)
