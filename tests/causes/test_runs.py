"""From sources to a page, `explain` and the view."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest

from recallwatch.causes.drawing import FAIR_ROWS
from recallwatch.channels import text
from recallwatch.config import load_config
from recallwatch.store import outbox
from recallwatch.store.drawn import StoredRows
from recallwatch.store.files import read_store
from tests.causes.streams import DAYS, ONSET, amount, blinded, country, device, payments
from tests.support import Project, day

PLANTED = "\"country\" = 'C' AND \"device\" = 'android'"
SECRET = "ann@example.com"


def tables(rows):
    rows = rows.with_row_index("prediction_id").with_columns(
        predicted_at=pl.col("day").cast(pl.Datetime), score=1 / (1 + (-pl.col("logit")).exp())
    )
    email = pl.when(pl.col("prediction_id") % 3000 == 0).then(pl.lit(SECRET)).otherwise(pl.lit("none"))
    predictions = rows.select("prediction_id", "predicted_at", "score", device, country, amount, email=email)
    return {"predictions": predictions, "labels": rows.select("prediction_id", label=pl.col("positive").cast(pl.Int8))}


ROWS = blinded(payments(per_day=3000), (device == "android") & (country == "C"), 1)
REFERENCE = "reference = [2025-01-01, 2025-01-18]\nlabels.wait_days = 0\n"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The reference's rows have left the source by the time of the run that pages."""
    settings = REFERENCE + 'inputs = ["device", "country", "amount", "email"]'
    project = Project(tmp_path_factory.mktemp("shop"), settings, **tables(ROWS))
    project.backfill(day(ONSET - 1))
    first = ROWS["day"].search_sorted(day(ONSET - 2))
    project.change(
        ";".join(f"DELETE FROM {table} WHERE prediction_id < {first}" for table in ("predictions", "labels"))
    )
    project.run(day(DAYS - 1), accept_loss=False)
    return project


def test_the_page_explain_and_the_view_give_one_answer_without_the_reference_s_rows(shop, cli):
    [cause] = shop.query("FROM causes").to_dicts()
    assert (cause["rank"], cause["kind"], cause["condition"]) == (1, "slice", PLANTED)
    assert cause["observed_value"] == 0
    truth = ROWS.filter("positive", pl.col("day") >= day(ONSET), device="android", country="C")
    assert cause["n"] == pytest.approx(len(truth), rel=0.1)

    [row] = shop.query(f"FROM internal.events WHERE incident_id = '{cause['incident_id']}'").to_dicts()
    with read_store(shop.store) as store:
        event = outbox.open_incidents(store)["model", cause["incident_id"]]
    assert row["summary"].endswith("The model got worse where country = C and device = android.")
    body = text.body(event, None).splitlines()
    assert body[0] == f"Cause: {cause['message']}"
    assert body[-1].endswith(f"`recallwatch explain {cause['incident_id']}`")

    explained = cli("explain", cause["incident_id"], "--config", shop.config, "--json").json
    assert explained["causes"] == json.loads(row["causes"])
    assert not any(shift["has_moved"] for shift in explained["inputs"])
    assert PLANTED in cli("explain", cause["incident_id"], "--config", shop.config).stdout
    refused = cli("explain", cause["incident_id"], "--by", "amount", "--config", shop.config)
    assert (refused.status, "List such columns in `inputs`" in " ".join(refused.stderr.split())) == (2, True)


def test_what_is_kept_is_bounded_stands_for_all_rows_and_has_no_rare_value(shop):
    with read_store(shop.store) as store:
        kept = StoredRows(store, load_config(shop.config).monitors["model"]).read([day(n) for n in range(DAYS)])
    assert len(kept) < 0.75 * len(ROWS)
    assert kept["is_fair"].sum() == pytest.approx(FAIR_ROWS * DAYS, rel=0.03)
    assert kept.filter(positive=1)["weight"].sum() == pytest.approx(ROWS["positive"].sum(), rel=0.02)
    assert SECRET not in kept["column.email"]
    assert kept["column.amount"].max() < np.sort(ROWS["amount"])[-5]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("plain"), REFERENCE + 'segments = ["device", "country"]', **tables(ROWS))
    project.backfill(day(DAYS - 1))
    return project


def test_pairs_of_segments_are_searched_with_no_inputs_and_nothing_kept(plain, cli):
    assert set(plain.query("FROM causes WHERE rank = 1")["condition"]) == {PLANTED}
    assert plain.query("FROM internal.drawn_rows").is_empty()
    found = cli("explain", "--by", "amount,email", "--config", plain.config, "--json").json
    assert found["causes"][0]["condition"] == PLANTED
    assert {shift["column"] for shift in found["inputs"]} == {"amount", "email"}
    misspelt = cli("explain", "--by", "amuont", "--config", plain.config)
    assert (misspelt.status, "Did you mean 'amount'?" in misspelt.stderr) == (2, True)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("amuont", "Did you mean 'amount'?"),
        ("score", "is the model's output"),
        ("basket", "single values"),
        ("seen_at", "must hold numbers or categories"),
        ("receipt", "600 different texts in its first 600"),
    ],
)
def test_an_unusable_input_is_refused_and_the_store_is_untouched(plain, tmp_path, cli, column, words):
    given = tables(ROWS.head(600))
    predictions = given["predictions"].with_columns(
        basket=[1, 2], seen_at="predicted_at", receipt=pl.format("R{}", "prediction_id")
    )
    project = Project(tmp_path, f'inputs = ["{column}"]', predictions=predictions, labels=given["labels"])
    project.store.write_bytes(before := plain.store.read_bytes())
    outcome = cli("backfill", "--config", project.config, "--as-of", day(DAYS - 1))
    assert (outcome.status, words in " ".join(outcome.stderr.split())) == (2, True), outcome.stderr
    assert project.store.read_bytes() == before


def test_a_condition_on_nested_values_runs_on_the_source(tmp_path):
    rows = blinded(payments(per_day=600), (device == "android") & (amount >= 30), 1)
    given = tables(rows)
    given["predictions"] = given["predictions"].select(
        "prediction_id", "predicted_at", "score", client=pl.struct(device), body=pl.struct(amount).struct.json_encode()
    )
    project = Project(tmp_path, REFERENCE + 'segments = ["client.device"]\ninputs = ["body.amount"]', **given)
    project.backfill(day(DAYS - 1))
    cause = project.query("FROM causes WHERE rank = 1").row(0, named=True)
    assert "where client.device = android and body.amount >= " in cause["message"]
    with duckdb.connect(project.database) as warehouse:
        [(n,)] = warehouse.sql(f"SELECT count(*) FROM predictions WHERE {cause['condition']}").fetchall()
    assert n == pytest.approx(len(rows.filter(device == "android", amount >= 30)), rel=0.1)


def test_a_text_file_s_inputs_are_read_as_parquet_s_are(tmp_path):
    given = tables(ROWS.head(200))
    rows = given["predictions"].join(given["labels"], on="prediction_id").drop("prediction_id")
    rows = rows.with_columns(app_version=pl.lit("4.10"), zip=pl.lit("02134"), items=3)
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_parquet(tmp_path / "rows.parquet")
    project, inputs = Project(tmp_path), ["device", "amount", "app_version", "zip", "items"]
    files = 'predictions.file = "rows.{0}"\nlabels.file = "rows.{0}"'
    project.config.write_text(
        "".join(f"[monitors.{kind}]\ninputs = {inputs}\n{files.format(kind)}\n" for kind in ("csv", "parquet"))
    )
    project.backfill(day(0))
    with read_store(project.store) as store:
        kept = [StoredRows(store, monitor).read([day(0)]) for monitor in load_config(project.config).monitors.values()]
    assert kept[0].sort("score").equals(kept[1].sort("score"))


def test_init_proposes_inputs_but_no_id_free_text_or_personal_column(tmp_path, cli):
    given, rng = tables(ROWS.gather_every(20)), np.random.default_rng(0)
    n = len(given["labels"])

    def some(pattern, count=12):
        return pl.Series([pattern.format(number) for number in rng.integers(count, size=n)])

    predictions = given["predictions"].with_columns(
        merchant=some("shop {}", 60),
        account_age_days=rng.integers(900, size=n),
        user_id=rng.integers(50, size=n),
        contact=some("u{}@example.com", 60),
        customer_name=some("Ann {}", 60),
        origin=some("10.0.0.{}", 60),
        remark=some("the parcel came late and was open {}", 60),
        voucher=some("V{}x", 10**6),
        age=rng.integers(18, 90, size=n),
    )
    project = Project(tmp_path, predictions=predictions.drop("email"), labels=given["labels"])
    project.config.unlink()
    outcome = cli("init", project.database, "--config", project.config)
    assert outcome.status == 0, outcome.stderr
    [monitor] = load_config(project.config).monitors.values()
    assert set(monitor.inputs) == {"amount", "merchant", "account_age_days"}


def test_a_slice_that_the_whole_hides_pages_once_and_resolves(tmp_path):
    is_hit = (country == "C") & (device == "ios") & (pl.col("day") < day(ONSET + 16))
    settings = REFERENCE + 'inputs = ["device", "country"]\nfalse_pages_per_year = 0.01'
    given = tables(blinded(payments(per_day=1200, days=50), is_hit, 0.6))
    given["predictions"] = given["predictions"].with_columns(prediction=pl.col("score") >= 0.5).drop("score")
    project = Project(tmp_path, settings, **given)
    project.backfill(day(49))
    [alert] = project.query("FROM alerts WHERE severity = 'page'").to_dicts()
    assert (alert["subject"], alert["resolution"]) == ("slice of inputs", "recovered")
    assert abs((alert["started_on"] - day(ONSET)).days) <= 2
    assert project.query("FROM causes")["condition"].to_list() == ["\"country\" = 'C' AND \"device\" = 'ios'"]


def test_a_drift_that_shows_weeks_after_its_slice_has_paged_is_the_same_incident(tmp_path):
    given = tables(blinded(payments(per_day=1200, days=70), country == "C", 0.5))
    given["predictions"] = given["predictions"].with_columns(prediction=pl.col("score") >= 0.5).drop("score")
    project = Project(tmp_path, REFERENCE + 'inputs = ["device", "country"]', **given)
    project.backfill(day(69))
    pages = project.query("FROM alerts WHERE severity = 'page' ORDER BY opened_on")
    assert pages["subject"].to_list() == ["slice of inputs", "drift"]
    assert pages["opened_on"].diff().max().days > 7
    assert pages["incident_id"].n_unique() == 1
