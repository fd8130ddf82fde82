from datetime import UTC, date, datetime, timedelta

from scipy.special import logit, ndtr

from recallwatch.demo import warehouse
from recallwatch.store.files import read_store


def test_the_demo_finds_its_three_incidents_with_their_causes_and_nothing_else(tmp_path, cli):
    outcome = cli("demo", tmp_path, "--json")
    assert outcome.status == 0, outcome.stderr
    first = warehouse.first_day(datetime.now(UTC).date() - timedelta(1))
    scam, broken, overconfident = outcome.json["incidents"]
    assert 0 <= (date.fromisoformat(scam["opened_on"]) - first).days - warehouse.NEW_SCAM_DAYS[0] <= 10
    assert 0 <= (date.fromisoformat(overconfident["opened_on"]) - first).days - warehouse.OVERCONFIDENT_FROM <= 10
    assert (scam["resolved_on"] is None, overconfident["resolved_on"] is None) == (False, True)
    with read_store(tmp_path / "monitoring.duckdb") as store:
        found = set(store.rows("SELECT incident_id, signal, segment_value FROM alerts WHERE severity = 'page'"))
        [(basis, lower, upper)] = store.rows(
            "SELECT label_basis, recall_lower, recall_upper FROM metrics "
            "WHERE day = ? AND window_days = 28 AND segment IS NULL",
            first + timedelta(warehouse.NEW_SCAM_DAYS[0] - 1),
        )
    assert basis == "reweighted"
    assert lower < ndtr(warehouse.SEPARATION / 2 + logit(warehouse.FRAUD_RATE) / warehouse.SEPARATION) < upper
    device, amount = scam["condition"].split(' AND "amount" >= ')
    assert device == f"""\"device\" = '{warehouse.NEW_SCAM_DEVICE}'"""
    assert abs(float(amount) - warehouse.NEW_SCAM_AMOUNT) <= 10
    assert (date.fromisoformat(broken["opened_on"]) - first).days == warehouse.BROKEN_DAYS[0]
    assert broken["condition"] == '"account_age_days" IS NULL'
    assert f"where channel = {warehouse.BROKEN_CHANNEL}" in broken["cause"]
    assert overconfident["cause"].startswith("No slice stands out.")
    assert {signal for incident, signal, _ in found if incident == overconfident["incident_id"]} == {"calibration"}
    assert (tmp_path / "report.html").exists()


def test_the_demo_overwrites_nothing_of_the_users(tmp_path, cli):
    (tmp_path / "warehouse.duckdb").write_text("mine")
    assert cli("demo", tmp_path).status == 2
    assert (tmp_path / "warehouse.duckdb").read_text() == "mine"
