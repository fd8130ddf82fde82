"""`[defaults]`."""

import pytest

from recallwatch.config import load_config
from recallwatch.config.salvage import salvage
from recallwatch.errors import InputError

SHARED = """
[defaults]
database = "warehouse.duckdb"
timezone = "Europe/Berlin"
costs = { fp = 1, fn = 9 }
channels = []
predictions = { table = "scored", id = "case_id", score = "p" }
labels.wait_days = 30

[monitors.plain]

[monitors.own]
timezone = "UTC"
predictions = { file = "own.csv", scores = { a = "a", b = "b" } }

[monitors.boxes]
task = "detection"
box_format = "xyxy"

[channels.hook]
type = "webhook"
url = "http://127.0.0.1:9/hook"
"""


def written(folder, text):
    (folder / "recallwatch.toml").write_text(text)
    return folder / "recallwatch.toml"


def test_a_monitors_own_value_wins_key_by_key(tmp_path):
    plain, own, boxes = load_config(written(tmp_path, SHARED)).monitors.values()
    assert (plain.timezone, plain.predictions.table, plain.labels.wait_days) == ("Europe/Berlin", "scored", 30)
    assert (own.timezone, own.predictions.table, own.predictions.id) == ("UTC", None, ("case_id",))
    assert (own.costs_of().fn, boxes.costs) == (9, None)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("Europe/Berlin", "Europe/Berlinn", "defaults.timezone: unknown time zone"),
        ("wait_days = 30", "wait_days = -1", "defaults.labels.wait_days: "),
        ('timezone = "Europe', 'timezon = "Europe', "defaults: unknown key 'timezon'. Did you mean 'timezone'"),
    ],
)
def test_a_wrong_default_is_named_once_and_where_it_stands(tmp_path, right, wrong, message):
    path = written(tmp_path, SHARED.replace(right, wrong))
    with pytest.raises(InputError, match=message) as error:
        load_config(path)
    assert "\n" not in str(error.value)
    assert salvage(path, None, None, notify=False).monitors["plain"].channels == ()
