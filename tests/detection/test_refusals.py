import polars as pl
import pytest

from recallwatch.config import load_config
from recallwatch.errors import InputError
from recallwatch.sources.clock import Horizon
from recallwatch.sources.workspace import open_workspace
from recallwatch.tasks.survey import survey
from tests.detection.scenes import BOX, DETECTOR, street
from tests.support import Project, day

TABLES = street(days=3, per_day=20)
PREDICTIONS, LABELS = TABLES["predictions"], TABLES["labels"]
A_SECOND_EACH = pl.duration(seconds=pl.int_range(pl.len()).over("image_id"))
BOXES_ONLY = PREDICTIONS.drop_nulls().filter(pl.col("image_id") % 10 != 5)
TWO_VERSIONS = pl.concat([PREDICTIONS.with_columns(model_version=number) for number in (1, 2)])


def check(folder, settings, **tables):
    config = load_config(Project(folder, settings, **TABLES | tables).config)
    monitor = config.monitors["model"]
    with open_workspace(monitor.database, config.work_memory) as workspace:
        feed = survey(workspace, monitor, Horizon.at("UTC", 1, day(9)), {})
        return feed.survey


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('task = "detection"', "Set box_format"),
        ("iou = 0.7", 'Set task = "detection"'),
        (DETECTOR + 'predictions.weight = "w"', "predictions.weight does not apply"),
        (DETECTOR + 'labels.box = ["x", "y"]', "Name four"),
        (DETECTOR + 'labels.box_format = "xyxy"', "Set labels.box"),
        (DETECTOR + 'labels.box = "x"', "a list of four numbers"),
        (DETECTOR + 'classes = ["yak"]', "none is one of 'yak'"),
        (DETECTOR + 'segments = ["class"]', "differs between the rows of one image"),
    ],
)
def test_wrong_settings_name_their_cure(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        check(tmp_path, settings)


@pytest.mark.parametrize(
    ("tables", "message", "cure"),
    [
        ({"predictions": BOXES_ONLY}, "have no row in the predictions", "images = {}"),
        ({"predictions": BOXES_ONLY}, "lists_every_image", "predictions.lists_every_image = true"),
        (
            {"predictions": PREDICTIONS.with_columns(pl.col("predicted_at") + A_SECOND_EACH)},
            "predictions.repeats",
            'predictions.repeats = "add"',
        ),
        (
            {"labels": LABELS.with_columns(pl.col("labeled_at") + A_SECOND_EACH)},
            "labels.repeats",
            'labels.repeats = "add"',
        ),
        ({"predictions": TWO_VERSIONS}, "Set live_version", "live_version = 2"),
        (
            {"labels": LABELS.with_columns(pl.col("class").str.len_chars())},
            "Spell them alike",
            'classes = ["car", 3]',
        ),
    ],
)
def test_an_ambiguous_table_is_refused_until_the_cure_is_set(tmp_path, tables, message, cure):
    with pytest.raises(InputError, match=message):
        check(tmp_path, DETECTOR, **tables)
    assert len(check(tmp_path, DETECTOR + cure, **tables).predictions.days) == 3


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"labels": LABELS.with_columns(pl.col(BOX) / 720)}, "True boxes lie within 0 to 1"),
        ({name: rows.with_columns(pl.col("image_id") % 20) for name, rows in TABLES.items()}, "composite id"),
    ],
)
def test_tables_that_cannot_be_right_are_refused(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        check(tmp_path, DETECTOR, **tables)
