"""A seeded story of edits, clean-ups, failed loads, new settings, renames and restores, beside a model of the truth.

After each run the tables equal the truth or say why not, and each channel's open incidents are the store's.
For more stories: MISHAP_SEEDS=100 pytest tests/core/test_mishaps.py
"""

import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.receivers import Receiver
from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.tasks.request import Request
from tests.support import Project, day, scored_rows

FIRST_RUN, RUNS, PER_DAY, LONGEST_DELAY = 24, 10, 60, 2
KEPT_AT_LEAST = 10  # days, by a routine clean-up
DAY = pl.col("predicted_at").dt.date()


@dataclass
class Backup:
    as_of: int
    truth: pl.DataFrame


class Story:
    """`truth` has every row as it ought to count. The sources are that, less a clean-up's cut and what is lost."""

    def __init__(self, folder, seed, receivers):
        self.rng, self.receivers = np.random.default_rng(seed), receivers
        predictions, labels = scored_rows(FIRST_RUN + 3 * RUNS + 1, PER_DAY, seed, LONGEST_DELAY)
        self.truth = predictions.join(labels, on="prediction_id")
        self.id_type, self.timed = [pl.Int64, pl.String][seed % 2], seed % 3 < 2
        self.as_of, self.cut, self.is_purged = FIRST_RUN, datetime.combine(day(0), time()), False
        self.lost = {}  # ids, by what of them is lost
        self.name, self.threshold, self.segments = "model", 0.5, ["region"]
        self.channels, self.backup, self.purges_accepted = {"first": 0}, None, 0
        self.project = Project(folder)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def whole_days(self):
        """Those that no cut has reached, oldest first."""
        days = [day(number) for number in range(self.as_of + 1)]
        return [each for each in days if datetime.combine(each, time()) >= self.cut]

    def some_ids(self, count, *, oldest):
        rows = self.truth.filter(DAY.is_in(self.whole_days())).sort("predicted_at")["prediction_id"]
        return (rows.head(count) if oldest else rows.sample(count, seed=int(self.rng.integers(10**6)))).to_list()

    def change(self, ids, **columns):
        chosen = pl.col("prediction_id").is_in(ids)
        self.truth = self.truth.with_columns(
            pl.when(chosen).then(value).otherwise(name).alias(name) for name, value in columns.items()
        )

    # Corrections, which are restated.

    def correct_rows(self):
        ids = self.some_ids(8, oldest=self.rng.random() < 0.5)
        self.change(ids, label=1 - pl.col("label"), score=1 - pl.col("score"), region=pl.lit("west"))

    def erase_rows(self):
        self.truth = self.truth.filter(~pl.col("prediction_id").is_in(self.some_ids(5, oldest=False)))

    def move_the_oldest_rows(self):
        if len(self.whole_days()) > KEPT_AT_LEAST and self.cut.time() == time() and not self.lost:
            later = timedelta(int(self.rng.integers(1, 5)))
            moved = {name: pl.col(name) + later for name in ("predicted_at", "labeled_at")}
            self.change(self.some_ids(self.pick([1, 20, 70]), oldest=True), **moved)

    # Rows that leave.

    def clean_up(self):
        kept_from = datetime.combine(day(self.as_of - KEPT_AT_LEAST), time())
        self.cut = max(self.cut, min(self.cut + timedelta(hours=self.pick([24, 72, 60, 240])), kept_from))

    def overwrite_with_the_newest_days(self):
        if not self.is_purged and len(self.whole_days()) > KEPT_AT_LEAST and not self.lost:
            self.is_purged, self.cut_before, self.backup = True, self.cut, None
            self.cut = datetime.combine(day(self.as_of - 1), time())

    def lose(self):
        if len(days := self.whole_days()[2:]) > 3 and not self.is_purged and not self.lost:
            first = int(self.rng.integers(len(days) - 3))
            what = self.pick(["rows", "labels", "scores", "slice"])
            rows = self.truth.filter(
                DAY.is_in(days[first : first + 3]), pl.col("labeled_at").dt.date() <= day(self.as_of)
            )
            rows = rows.filter(region="north") if what == "slice" else rows
            if what != "slice" or self.segments:
                self.lost, self.backup = {what: rows["prediction_id"].to_list()}, None

    def restore_the_sources(self):
        if self.is_purged:
            self.cut = self.cut_before
        self.lost, self.is_purged = {}, False

    def accept_the_loss(self):
        if self.lost or self.is_purged:
            self.update(command="backfill", accept_loss=True)
            self.purges_accepted += self.is_purged
            self.take_the_losses_as_true()

    def take_the_losses_as_true(self):
        self.truth, self.lost, self.is_purged = self.without_losses(), {}, False

    # Settings, names and files.

    def move_the_threshold(self):
        self.threshold = self.pick([0.3, 0.5, 0.7])

    def change_the_segments(self):
        if not self.lost:
            self.segments = [] if self.segments else ["region"]

    def rename_the_monitor(self):
        """It starts again from what the sources hold."""
        self.name += "_"
        self.take_the_losses_as_true()
        self.truth, self.backup = self.truth.filter(pl.col("predicted_at") >= self.cut), None

    def change_the_channels(self):
        self.channels = self.pick([{"first": 0}, {"renamed": 0}, {"first": 0, "second": 1}, {"second": 1}])

    def back_up_the_store(self):
        if not (self.lost or self.is_purged):
            shutil.copy(self.project.store, self.project.folder / "backup")
            self.backup = Backup(self.as_of, self.truth)

    def restore_the_store(self):
        """Unless a clean-up has since taken rows that the backup does not know as they last were."""
        if self.backup and self.cut.date() < day(self.backup.as_of):
            then, now = (rows.filter(self.whole_days()[0] > DAY) for rows in (self.backup.truth, self.truth))
            if then.equals(now):
                shutil.copy(self.project.folder / "backup", self.project.store)

    def delete_the_work_folder(self):
        shutil.rmtree(self.project.store.with_suffix(".duckdb.work"))

    def without_losses(self):
        rows = self.truth
        for what, ids in self.lost.items():
            is_lost = pl.col("prediction_id").is_in(ids)
            column = {"labels": "label", "scores": "score"}.get(what)
            rows = rows.with_columns(pl.when(~is_lost).then(column)) if column else rows.filter(~is_lost)
        return rows

    def as_known(self, rows):
        is_in = pl.col("labeled_at").dt.date() <= day(self.as_of)
        return rows.filter(day(self.as_of) >= DAY).with_columns(pl.when(is_in).then("label"))

    def update(self, **request):
        rows = self.as_known(self.without_losses()).filter(pl.col("predicted_at") >= self.cut)
        rows = rows.cast({"prediction_id": self.id_type})
        labels = rows.drop_nulls("label").select("prediction_id", "label", *(["labeled_at"] if self.timed else []))
        self.project.load(predictions=rows.select("prediction_id", "predicted_at", "score", "region"), labels=labels)
        channels = "".join(
            f'[channels.{name}]\ntype = "webhook"\nurl_env = "HOOK_{number}"\n'
            for name, number in self.channels.items()
        )
        settings = f"threshold = {self.threshold}\nsegments = {self.segments}\nlabels.wait_days = {LONGEST_DELAY + 1}"
        self.project.config.write_text(f'{channels}[monitors.{self.name}]\ndatabase = "warehouse.duckdb"\n{settings}')
        result = update(load_config(self.project.config), Request(as_of=day(self.as_of), **request))
        assert result.exit_status == 0, result

    def check(self):
        def view(name, where="true"):
            return self.project.query(f"FROM {name} WHERE monitor = '{self.name}' AND {where}")

        quality, pages = view("data_quality"), view("alerts", "subject = 'loss' AND resolved_on IS NULL")
        is_lost = pl.col("kept").eq_missing("loss")
        assert pages.is_empty() == quality.filter(is_lost).is_empty()
        assert self.lost_something in (None, not pages.is_empty()), pages["message"].to_list()

        truth = self.as_known(self.truth).select(
            day=DAY,
            actual=pl.col("label").cast(pl.String),
            predicted=(pl.col("score") >= self.threshold).cast(pl.Int8).cast(pl.String),
        )
        stored = view("confusion_counts", "segment IS NULL")
        excuses = {
            ("day", "actual", "predicted"): is_lost | pl.col("is_short") | pl.col("other_configuration"),
            ("day", "actual"): is_lost | pl.col("is_short"),
            ("day",): is_lost,
        }
        for keys, excuse in excuses.items():
            judged = [~pl.col("day").is_in(quality.filter(excuse)["day"].implode()), *map(is_decided, keys[2:])]
            expected = truth.filter(judged).group_by(keys).agg(n=pl.len())
            found = stored.filter(judged).group_by(keys).agg(pl.col("n").sum())
            assert set(found.rows()) == set(expected.rows()), keys

        still_open = set(self.project.query("FROM incidents WHERE resolved_on IS NULL")["incident_id"])
        for number in self.channels.values():
            last_heard = {
                m["incident_id"]: m["event"] for m in self.receivers[number].messages if m["severity"] == "page"
            }
            assert {incident for incident, event in last_heard.items() if event != "resolved"} == still_open

    @property
    def lost_something(self):
        """None where either answer is right: a clean-up may since have taken the days, or a purge been accepted."""
        if self.is_purged:
            return None if self.purges_accepted else True
        ids = [row for rows in self.lost.values() for row in rows]
        first_lost = self.truth.filter(pl.col("prediction_id").is_in(ids))["predicted_at"].min()
        return bool(ids) if not ids or first_lost - timedelta(1) > self.cut else None


def is_decided(column):
    return pl.col(column).is_in(["0", "1"])


MISHAPS = [
    *[Story.correct_rows, Story.erase_rows, Story.move_the_oldest_rows, Story.clean_up, Story.lose] * 2,
    *[Story.restore_the_sources, Story.accept_the_loss, Story.restore_the_store, Story.back_up_the_store] * 2,
    Story.overwrite_with_the_newest_days,
    Story.move_the_threshold,
    Story.change_the_segments,
    Story.rename_the_monitor,
    Story.change_the_channels,
    Story.delete_the_work_folder,
]
# These can follow any other before the same run. Two that touch the same rows would leave no way to know the truth.
HARMLESS = [Story.move_the_threshold, Story.change_the_channels, Story.delete_the_work_folder, lambda story: None]


@pytest.mark.parametrize("seed", range(int(os.environ.get("MISHAP_SEEDS", 1))))
def test_after_each_run_the_tables_are_true_or_a_page_says_why_not(tmp_path, monkeypatch, seed):
    with ExitStack() as running:
        receivers = [running.enter_context(Receiver()) for _ in range(2)]
        for number, receiver in enumerate(receivers):
            monkeypatch.setenv(f"HOOK_{number}", receiver.url)
        story = Story(tmp_path, seed, receivers)
        story.update()
        for _ in range(RUNS):
            for mishap in dict.fromkeys([story.pick(MISHAPS), story.pick(HARMLESS)]):
                print(day(story.as_of), mishap.__name__)
                mishap(story)
            story.as_of += story.pick([0, 1, 1, 3])
            story.update()
            story.check()
