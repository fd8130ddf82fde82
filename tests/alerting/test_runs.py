"""Live runs against replays, and the commands that answer a page."""

from datetime import UTC, datetime, timedelta

import pytest
from polars.testing import assert_frame_equal

from recallwatch.config import load_config
from recallwatch.store.files import read_store, write_store
from recallwatch.store.health import health
from tests.alerting.scenes import Scene, missing, on, region, traffic
from tests.support import day


def test_replay_equals_day_by_day_runs(tmp_path):
    rows = missing(traffic(48, per_day=400, delay=3), 0.6, (region != "west") & on.is_between(27, 31)).filter(on != 44)
    scene = Scene(tmp_path, rows, 'segments = ["region"]\ntargets = [{ metric = "recall", min = 0.7 }]')
    for number in [12, *range(26, 31), *range(42, 48)]:  # two of these catch up
        scene.run(day(number))
    replayed = tmp_path / "replayed.duckdb"
    scene.backfill(day(47), replayed)
    live = scene.alerts()
    assert {"recall", "target", "no_data"} <= set(live["signal"])
    assert live["resolved"].is_not_null().all()
    assert_frame_equal(live.drop("origin"), scene.alerts(store=replayed).drop("origin"))
    assert_frame_equal(*(scene.query("FROM reference_days ORDER BY day", store) for store in (None, replayed)))
    estimates = "SELECT day, window_days, segment_value, estimated_recall FROM metrics ORDER BY ALL"
    assert_frame_equal(scene.query(estimates), scene.query(estimates, replayed), abs_tol=1e-9)
    told = scene.events().filter(event="updated").height
    assert scene.events().height == 2 * live["incident_id"].drop_nulls().n_unique() + told


@pytest.fixture
def broken(tmp_path):
    """Recall dips on days 20 and 21, and falls for good on day 45."""
    return Scene(tmp_path, missing(traffic(70, per_day=300), 0.6, on.is_between(20, 21) | (on >= 45)), "")


def command(cli, scene, *words):
    return cli(*words, "--config", scene.config)


def test_a_backfill_sends_nothing_and_the_next_run_announces_once_what_is_open(broken, cli):
    assert broken.replay(50)["incident_id"].n_unique() == 2
    assert broken.events().is_empty()
    broken.run(day(50))
    broken.run(day(50))
    still_open = command(cli, broken, "alerts", "--json").json
    assert broken.events().select("event", "incident_id").rows() == [("opened", still_open[0]["incident_id"])]
    assert len(command(cli, broken, "alerts", "--all", "--json").json) == len(broken.alerts())
    assert "Recall fell from" in command(cli, broken, "alerts").stdout
    assert command(cli, broken, "status").status == 0
    checked = command(cli, broken, "status", "--check", "--json")
    assert (checked.status, checked.json[0]["state"]) == (3, "paging")


def test_a_backfill_never_rewrites_what_was_raised_live(broken):
    broken.run(day(50))
    before = broken.pages()
    unflagged = "SELECT prediction_id FROM predictions WHERE day >= 45 AND score < 0.5"
    broken.change(f"UPDATE labels SET label = 0 WHERE prediction_id IN ({unflagged})")
    assert_frame_equal(broken.replay(50).filter(origin="live"), before)


def test_a_silence_made_during_a_run_is_kept_and_ends_with_an_announcement(broken, cli):
    broken.run(day(40))
    with write_store(broken.store):
        made = command(cli, broken, "silence", "--until", day(48), "--reason", "retraining")
        assert (made.status, "This is saved" in made.stderr) == (0, True)
    broken.run(day(47))
    assert broken.events().is_empty()
    assert broken.query("SELECT reason FROM requests").item() == "retraining"
    broken.run(day(48))
    assert broken.events()["event"].to_list() == ["opened"]

    command(cli, broken, "silence", "--days", 2, "--reason", "known")
    checked = command(cli, broken, "status", "--check")
    assert (checked.status, "known" in checked.stdout) == (0, True)
    command(cli, broken, "unsilence")
    assert command(cli, broken, "status", "--check").status == 3


def test_accept_closes_what_it_explains_and_a_replay_agrees(broken, cli):
    broken.run(day(62))
    assert "Still open: 0" in command(cli, broken, "accept", "--reason", "new product").stdout
    broken.run(day(69))
    assert broken.events()["event"].to_list() == ["opened", "resolved"]
    assert set(broken.pages().filter(opened=45)["resolution"]) == {"accepted"}
    reference = command(cli, broken, "status", "--json").json[0]["reference"]
    assert (reference["first"], reference["source"]) == (str(day(45)), "accepted")
    before = broken.pages()
    assert_frame_equal(broken.replay(), before)

    broken.configure(f"reference = [{day(0)}, {day(18)}]")  # an edit outranks the accept
    broken.run(day(69))
    assert broken.events()["event"].to_list()[2:] == ["opened"]


def test_status_says_what_is_missing_and_commands_refuse_what_cannot_work(broken, cli):
    assert command(cli, broken, "status", "--check").status == 3
    broken.run(day(8))
    checked = command(cli, broken, "status", "--check")
    assert (checked.status, f"page from {day(14)}" in " ".join(checked.stdout.split())) == (0, True)
    with read_store(broken.store) as store:
        (later,) = health(store, load_config(broken.config), datetime.now(UTC) + timedelta(2))
    assert later.state == "stale"
    assert later.problems
    for words, cure in [
        (["accept"], "Pass --from"),
        (["accept", "--from", day(0), "--to", day(5)], "needs 14"),
        (["accept", "--from", day(30)], "has only reached"),
        (["silence", "--reason", "x"], "--until DAY or --days N"),
        (["silence", "--reason", "x", "--until", day(3)], "has passed"),
    ]:
        refused = command(cli, broken, *words)
        assert (refused.status, cure in refused.stderr) == (2, True)
