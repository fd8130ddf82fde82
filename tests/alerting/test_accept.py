"""`accept` and `silence`, one incident at a time."""

import shutil

import polars as pl
import pytest

from tests.alerting.scenes import Scene, missing, on, positive, region, traffic
from tests.support import day


def command(cli, scene, *words):
    outcome = cli(*words, "--config", scene.config)
    return outcome.status, " ".join((outcome.stdout + outcome.stderr).split())


def open_slices(scene):
    return set(scene.pages().filter(pl.col("resolved").is_null())["segment_value"].drop_nulls())


@pytest.fixture(scope="module")
def two_incidents_made(tmp_path_factory):
    """West changes for good on day 45. South is attacked from day 60 on, and north from day 74."""
    rows = missing(traffic(78, per_day=900), 0.5, (region == "west") & (on >= 45))
    rows = missing(rows, 0.6, ((region == "south") & (on >= 60)) | ((region == "north") & (on >= 74)))
    scene = Scene(tmp_path_factory.mktemp("two"), rows)
    scene.run(day(66))
    shutil.copy(scene.store, scene.folder / "start.duckdb")
    return scene


@pytest.fixture
def two_incidents(two_incidents_made):
    scene = two_incidents_made
    shutil.copy(scene.folder / "start.duckdb", scene.store)
    ids = dict(scene.pages().drop_nulls("segment")["segment_value", "incident_id"].rows())
    return scene, ids


@pytest.mark.parametrize(("accepted", "other", "days"), [("west", "south", (45, 59)), ("south", "west", (60, 66))])
def test_one_of_two_incidents_is_accepted_and_the_other_stays(two_incidents, cli, accepted, other, days):
    scene, ids = two_incidents
    status, said = command(cli, scene, "accept")
    assert (status, "2 open incidents" in said, ids[accepted] in said) == (2, True, True)
    _, preview = command(cli, scene, "accept", ids[accepted][:6], "--dry-run")
    assert (open_slices(scene), len(scene.query("FROM requests"))) == ({"west", "south"}, 0)

    status, said = command(cli, scene, "accept", ids[accepted])
    assert (status, preview.endswith(said)) == (0, True)
    assert f"from {day(days[0])} to {day(days[1])}" in said
    assert f"can page from {day(67)}" in said
    assert scene.query("SELECT min(day), max(day) FROM reference_days").row(0) == tuple(map(day, days))
    scene.run(day(77))
    assert open_slices(scene) == {other, "north"}


def test_a_silence_of_one_incident_lets_another_page(two_incidents, cli):
    scene, ids = two_incidents
    for incident in ids.values():
        assert command(cli, scene, "silence", "--incident", incident, "--days", 3, "--reason", "known")[0] == 0
    assert command(cli, scene, "status", "--check")[0] == 0
    command(cli, scene, "unsilence", "--incident", ids["west"])
    assert command(cli, scene, "status", "--check")[0] == 3
    scene.run(day(77))
    assert scene.events().filter(event="opened")["incident_id"].n_unique() == 3
    status, said = command(cli, scene, "silence", "--incident", "nothing", "--days", 3, "--reason", "known")
    assert (status, "No open incident has the id" in said) == (2, True)


def test_an_attack_that_has_passed_is_closed_and_its_days_do_not_become_normal(tmp_path, cli):
    scene = Scene(tmp_path, missing(traffic(56), 0.5, on.is_between(40, 47) | (on >= 54)), "")
    scene.run(day(50))
    assert "The reference stays as it is" in command(cli, scene, "accept")[1]
    scene.run(day(55))
    assert scene.pages()["opened", "resolved"].unique().sort("opened").rows()[-1] == (54, None)
    assert not scene.query(f"FROM reference_days WHERE day BETWEEN '{day(40)}' AND '{day(47)}'").height


def test_chargebacks_that_take_90_days_page_early_and_soon_after_an_accept(tmp_path, cli):
    rows = missing(traffic(105, delay=89), 0.75, on >= 80)
    settings = 'labels = { missing = "negative", wait_days = 90 }'
    twin, accepted = (Scene(tmp_path / name, rows, settings, labelled=positive) for name in ("twin", "accepted"))
    accepted.run(day(66))
    assert f"can page from {day(67)}" in command(cli, accepted, "accept", "--from", day(56))[1]
    accepted.run(day(104))
    assert 80 <= twin.replay()["opened"].min() <= 92
    assert 80 <= accepted.pages()["opened"].min() <= twin.pages()["opened"].min() + 7
