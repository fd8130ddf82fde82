"""A slip in the configuration file is named."""

import pytest

from recallwatch.config import load_config
from recallwatch.errors import InputError
from tests.files.reading import save

MONITOR = '[monitors.model]\ndatabase = "~nobody-here/warehouse.duckdb"\n'


def test_a_tilde_that_names_no_user_is_part_of_a_name(tmp_path):
    config = load_config(save(tmp_path, MONITOR, "recallwatch.toml"))
    assert config.monitors["model"].database == tmp_path / "~nobody-here/warehouse.duckdb"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("lag_days = 20260131", "monitors.model.lag_days: .* but it is 20260131"),
        ("predictions.score = 3\n[defaults]\npredictions = 5", "defaults.predictions must be a table"),
        ('labels.label = "y"\n[defaults]\nlabels = "reviews"', "defaults.labels must be a table"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_refused(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        load_config(save(tmp_path, MONITOR + lines, "recallwatch.toml"))
