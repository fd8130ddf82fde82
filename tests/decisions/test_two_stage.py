import runpy
import shutil
from datetime import date
from pathlib import Path

import pytest
from pytest import approx

from recallwatch.store.files import read_store

EXAMPLE = Path(__file__).parents[2] / "examples" / "two_stage"


@pytest.mark.parametrize(("broken", "sound"), [("check", "screen"), ("screen", "check")])
def test_the_example_shows_which_stage_lost_the_misses(tmp_path, cli, broken, sound):
    config = shutil.copy(EXAMPLE / "recallwatch.toml", tmp_path)
    runpy.run_path(EXAMPLE / "make_data.py")["make_warehouse"](tmp_path / "warehouse.duckdb", broken)
    assert cli("backfill", "--config", config, "--as-of", "2026-03-21").status == 0
    with read_store(tmp_path / "monitoring.duckdb") as store:
        weeks = store.frame((EXAMPLE / "lost_misses.sql").read_text())
        paged = dict(store.rows("SELECT monitor, min(opened_on) FROM alerts WHERE signal = 'recall' GROUP BY ALL"))
    assert (weeks["missed"] == weeks["by_screen"] + weeks["by_check"]).all()
    last = weeks.row(-1, named=True)
    assert last["system_recall"] == approx(last["screen_recall"] * last["check_recall"], abs=0.002)
    assert last[f"by_{broken}"] > 3 * last[f"by_{sound}"]
    assert min(paged[broken], paged["system"]) >= date(2026, 3, 10)
    assert ("screen" in paged) == (broken == "screen")
