from datetime import date

import pytest

from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request


@pytest.fixture
def pages(tmp_path, shared_data):
    def replay(name, as_of, settings, classes=()):
        lines = [f'{side}.file = "{shared_data / name / side}.parquet"' for side in ("predictions", "labels")]
        lines += [f'predictions.scores.{name} = "score_{name}"' for name in classes]
        (tmp_path / "recallwatch.toml").write_text("\n".join(["[monitors.model]", settings, *lines]))
        config = load_config(tmp_path / "recallwatch.toml")
        assert not update(config, Request(command="backfill", as_of=as_of)).failures
        with read_store(config.store) as store:
            return store.frame("FROM alerts WHERE severity = 'page'")

    return replay


def test_nannyml_s_break_pages_at_once_and_nothing_before_it(pages):
    classes = ["prepaid_card", "highstreet_card", "upmarket_card"]
    found = pages("nannyml_multiclass_synthetic", date(2020, 11, 20), 'segments = ["acq_channel"]', classes)
    assert date(2020, 11, 2) <= found["opened_on"].min() <= date(2020, 11, 4)
    assert found["incident_id"].n_unique() == 1
    assert "prepaid_card" in found.filter(signal="recall")["class"]


def test_well_calibrated_soccer_forecasts_page_for_drift_at_most_once_a_year(pages):
    settings = 'start = 2017-07-01\nreference = [2017-07-01, 2017-12-31]\nsegments = ["league"]'
    found = pages("soccer_538", date(2020, 2, 29), settings, ["home", "draw", "away"])
    assert found.filter(subject="drift")["opened_on"].n_unique() <= 2


def test_flights_that_often_flag_nothing_are_no_silent_failure(pages):
    assert set(pages("nyc_flights", date(2013, 12, 31), 'timezone = "America/New_York"')["subject"]) <= {"drift"}


def test_a_weekday_business_rarely_pages_for_its_days_off(pages):
    assert len(pages("chicago_food", date(2014, 12, 30), 'holidays = "US"').filter(signal="no_data")) <= 6


def test_young_hotel_bookings_at_christmas_are_no_drift(pages):
    found = pages("hotel_cancellations", date(2017, 1, 10), "").filter(subject="drift")
    assert not found["opened_on"].is_between(date(2016, 12, 1), date(2017, 1, 10)).any()


def test_the_streetcar_model_s_fall_in_auc_pages(pages):
    found = pages("ttc_streetcar", date(2023, 6, 30), "start = 2021-07-01").filter(subject="drift")
    assert found["opened_on"].is_between(date(2023, 3, 1), date(2023, 6, 30)).any()


def test_a_year_of_decay_in_bike_demand_is_at_most_three_incidents(pages):
    found = pages("bike_demand", date(2012, 12, 30), 'segments = ["day_type"]', ["low", "medium", "high"])
    assert 1 <= found.filter(subject="drift")["incident_id"].n_unique() <= 3
