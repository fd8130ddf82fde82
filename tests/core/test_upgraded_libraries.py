"""DuckDB and polars may hash differently after an upgrade. Nothing that is stored may turn on that."""

import polars as pl
import pytest

from recallwatch.incidents.judging import Judge
from recallwatch.sources import workspace
from recallwatch.store import connection
from tests.support import Project, day, scored_rows

AS_OF = day(11)


def use_other_hashes(monkeypatch):
    """A macro hides DuckDB's function of the same name, and polars is given other seeds."""
    names = [f"a{position}" for position in range(8)]
    overloads = ", ".join(
        f"({', '.join(names[:n])}) AS system.main.hash('other', {', '.join(names[:n])}, 1)" for n in range(1, 9)
    )

    def connect(*arguments, real=workspace.connect):
        opened = real(*arguments)
        opened.execute(f"CREATE TEMP MACRO hash {overloads}")
        return opened

    for module in (workspace, connection):
        monkeypatch.setattr(module, "connect", connect)
    for owner, name in ((pl.Expr, "hash"), (pl.DataFrame, "hash_rows")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda self, seed=0, *_, real=real, **__: real(self, seed + 12345))


def digests(project):
    return project.query("SELECT digest FROM internal.fingerprints WHERE side = 'predictions'")["digest"].to_list()


@pytest.fixture(params=["timed labels", "labels with no time"])
def project(request, tmp_path):
    predictions, labels = scored_rows(days=12, per_day=60, longest_delay=0)
    labels = labels if request.param == "timed labels" else labels.drop("labeled_at")
    project = Project(tmp_path, 'segments = ["region"]', predictions=predictions, labels=labels)
    project.run(AS_OF)
    return project


def test_nothing_is_restated_paged_or_judged_again(project, monkeypatch):
    project.change("DELETE FROM predictions WHERE prediction_id < 90; DELETE FROM labels WHERE prediction_id < 90")
    project.run(AS_OF)
    views = ["restatements", "alerts", "data_quality"]
    before, old_digests = [project.query(f"FROM {view} ORDER BY ALL").rows() for view in views], digests(project)
    use_other_hashes(monkeypatch)
    monkeypatch.setattr(Judge, "judge_days", lambda *_: pytest.fail("judged again"))
    assert project.run(AS_OF).days_restated == 0
    assert set(digests(project)).isdisjoint(old_digests)
    assert [project.query(f"FROM {view} ORDER BY ALL").rows() for view in views] == before
    assert project.run(AS_OF).days_folded == 0


def test_an_edit_and_a_loss_on_the_day_of_the_upgrade_are_both_seen(project, monkeypatch):
    project.change(
        """UPDATE labels SET label = 1 - label WHERE prediction_id = 130;
           UPDATE predictions SET score = NULL WHERE prediction_id // 60 = 5"""
    )
    use_other_hashes(monkeypatch)
    project.run(AS_OF)
    assert project.query("SELECT day, reason FROM restatements").rows() == [(day(2), "predictions or labels changed")]
    assert project.query("SELECT day, kept FROM data_quality WHERE kept IS NOT NULL").rows() == [(day(5), "loss")]
