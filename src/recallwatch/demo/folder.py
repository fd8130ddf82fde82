"""The demo's folder: its warehouse and a configuration to learn from."""

import shutil
from datetime import date
from pathlib import Path

import duckdb

from recallwatch.demo.warehouse import LONGEST_DELAY_DAYS, THRESHOLD, generate
from recallwatch.errors import InputError

CONFIGURATION = f"""\
# Written by `recallwatch demo`. Copy it, and point it at your own tables.
store = "monitoring.duckdb"      # the monitoring tables; any DuckDB client can read them
report = "report.html"           # rewritten by each run

[monitors.fraud]
database = "warehouse.duckdb"    # only ever read
timezone = "UTC"                 # where a day begins and ends
threshold = {THRESHOLD}                  # a score from here up flags a payment, which is then blocked
segments = ["region"]            # each region is watched on its own too
inputs = ["amount", "device", "channel", "account_age_days"]  # searched for causes, and watched for breaks
costs = {{ fp = 5, fn = 200 }}     # an honest payment blocked, and a missed fraud

[monitors.fraud.predictions]
table = "predictions"
id = "prediction_id"
time = "predicted_at"
score = "score"
holdout = "is_holdout"           # these go through at random, and show what the blocked ones were

[monitors.fraud.labels]
table = "chargebacks"
id = "prediction_id"
time = "filed_at"
label = ""                       # each row is a fraud, so no column says so
positive = "fraud"
negative = "legit"
wait_days = {LONGEST_DELAY_DAYS:<21}# chargebacks come up to this many days late,
missing = "negative"             # and a payment that has none by then was honest,
censored = "flagged"             # unless it was blocked

# A promise that holds whatever the model did before:
# [[monitors.fraud.targets]]
# metric = "recall"
# min = 0.5

# Where pages go. Other types: pagerduty, slack, alertmanager, email, apprise.
# [channels.oncall]
# type = "webhook"
# url_env = "ONCALL_URL"
"""

_CONFIG_FILE = "recallwatch.toml"
_DATA_FILES = ["warehouse.duckdb", "monitoring.duckdb", "report.html"]


def write_demo(folder: Path, last_day: date) -> Path:
    """Returns the configuration's path. Replaces an earlier demo that is as it was written, and nothing else."""
    config = folder / _CONFIG_FILE
    present = [name for name in [_CONFIG_FILE, *_DATA_FILES] if (folder / name).exists()]
    if present and not (config.is_file() and config.read_bytes() == CONFIGURATION.encode()):
        raise InputError(f"{folder / present[0]} is in the way, and is not as a demo left it. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        config.write_bytes(CONFIGURATION.encode())
    except OSError as error:
        raise InputError(f"Cannot write the demo to {folder}: {error.strerror}. Name another folder.") from None
    for name in _DATA_FILES:
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / "monitoring.duckdb.work", ignore_errors=True)
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        for table, rows in zip(("predictions", "chargebacks"), generate(last_day), strict=True):
            warehouse.from_arrow(rows.to_arrow()).create(table)
    return config
