"""Decisions in free text, aliases, and classes that come and go."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score

import recallwatch
from recallwatch.config import load_config
from recallwatch.config.aliases import spelling
from recallwatch.errors import InputError
from tests.support import Project, day

INTENTS = ["billing", "login", "password_reset", "refund", "sales"]


def tickets(days, per_day, seed=0):
    """Each with a score for each intent, the true one, and the top one as `said`."""
    rng, n = np.random.default_rng(seed), days * per_day
    scores = rng.dirichlet([0.15] * 5, n)
    rows = pl.DataFrame(scores, INTENTS, orient="row")
    return rows.with_columns(
        prediction_id=np.arange(n),
        predicted_at=datetime(2025, 1, 1, 9) + pl.duration(days=pl.int_range(n) // per_day),
        said=np.array(INTENTS)[scores.argmax(1)],
        label=np.array(INTENTS)[(rng.random((n, 1)) > scores.cumsum(1)).sum(1).clip(0, 4)],
    )


def worded(rows, *wordings):
    """A quarter are refusals, each in words of its own."""
    forms = [*wordings, *wordings, *wordings, *["Sorry, I cannot route ticket {id} to {name}."] * len(wordings)]
    texts = [forms[i % len(forms)].format(name=name, Name=name.title(), id=i) for i, name in enumerate(rows["said"])]
    said = pl.when(~pl.Series(texts).str.starts_with("Sorry")).then("said").otherwise(pl.lit("refused"))
    logged = rows.select("prediction_id", "predicted_at", "label", response=pl.Series(texts))
    return logged, rows.select(said).to_series()


def test_decoration_makes_no_class_and_a_sign_does():
    wordings = [
        "Billing",
        " billing.",
        "**Billing**",
        '"billing"!',
        "`billing`",
        "- Billing",
        "```\nbilling\n```",
        "[billing]",
    ]
    assert set(map(spelling, wordings)) == {"billing"}
    names = ["C", "C#", "C++", "A", "A*", "A-", "<=50K", ">50K", "1", "-1", ".1", "?", "*", "_x", "x", "(0, 10]"]
    assert len(set(map(spelling, names))) == len(names)


def test_five_classes_however_they_are_worded_and_refusals_abstain():
    rows, said = worded(tickets(1, 9000), "{Name}", "{name}.", "**{Name}**")
    found = recallwatch.evaluate(rows, decision="response")
    assert (found.classes, found.coverage) == (INTENTS, 0.75)
    assert found.precision == pytest.approx(precision_score(rows["label"], said, labels=INTENTS, average="macro"))


def test_from_init_to_recall(tmp_path, cli):
    rows, said = worded(tickets(3, 3000), "{Name}.", "**{name}**", "Intent: {name}")
    rows = rows.with_columns(pl.col("response").str.replace("Password_Reset", "Password reset"))
    project = Project(tmp_path, predictions=rows.drop("label"), labels=rows.select("prediction_id", "label"))
    project.config.unlink()
    settings = cli("init", project.database, "--config", project.config, "--json").json["settings"]
    assert settings["classes"] == INTENTS
    assert settings["aliases"] == {"Password reset.": "password_reset"} | {f"Intent: {name}": name for name in INTENTS}
    project.backfill(day(2))
    found = project.query(f"FROM metrics WHERE day = '{day(2)}' AND window_days = 7 AND class IS NULL")
    assert found["recall"].item() == pytest.approx(recall_score(rows["label"], said, labels=INTENTS, average="macro"))
    assert project.query("FROM data_quality")["passed"].all()


def test_aliases_merge_labels_decisions_and_scores():
    rows, merged = tickets(1, 300), {"refund": "money", "Billing.": "refund"}
    by_hand = rows.with_columns(
        pl.col("label", "said").replace(["refund", "billing"], "money"), money=pl.col("billing") + pl.col("refund")
    )
    names = ["money", "login", "password_reset", "sales"]
    for columns, merged_columns in [
        ({"scores": {name: name for name in INTENTS}}, {"scores": {name: name for name in names}}),
        ({"decision": "said"}, {"decision": "said"}),
    ]:
        found = recallwatch.evaluate(rows, aliases=merged, **columns)
        expected = recallwatch.evaluate(by_hand, **merged_columns)
        assert found.confusion_matrix == expected.confusion_matrix
        assert found.log_loss == pytest.approx(expected.log_loss)


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        ('{ a = "b", B = "c", c = "A." }', "aliases: these form a cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ('{ x = "a", X = "b" }', "stands for both"),
        ('{ x = "bb" }', "aliases names the class 'bb'"),
    ],
)
def test_wrong_aliases_are_refused(tmp_path, aliases, message):
    with pytest.raises(InputError, match=message):
        load_config(Project(tmp_path, f'classes = ["a", "b", "c"]\naliases = {aliases}').config)


@pytest.mark.parametrize("output", ["decisions", "scores"])
def test_classes_that_come_and_go_keep_their_history_and_page_nobody(tmp_path, output):
    rows, today = tickets(60, 500), pl.col("predicted_at").dt.date()
    exists = {"refund": today >= day(45), "sales": today < day(50)}
    rows = rows.filter(is_there | (pl.col("label") != name) for name, is_there in exists.items())
    rows = rows.with_columns(pl.when(is_there).then(name) for name, is_there in exists.items())
    top = pl.concat_list(INTENTS).list.arg_max().replace_strict(dict(enumerate(INTENTS)))
    rows = rows.with_columns(pl.col(INTENTS) / pl.sum_horizontal(INTENTS), prediction=top)
    settings = 'classes = ["billing", "login", "password_reset", "sales"]'
    if output == "scores":
        settings = "\n".join(f'predictions.scores.{name} = "{name}"' for name in INTENTS)
        settings += "\nthreshold.login = [{ from = 2025-02-24, value = 0.01 }]"  # a declared move is no drift either
        is_login = (today >= day(54)) & (pl.col("login") >= 0.01)
        rows = rows.with_columns(prediction=pl.when(is_login).then(pl.lit("login")).otherwise("prediction"))
    logged = rows.drop("prediction") if output == "scores" else rows
    project = Project(tmp_path, f'labels.table = "predictions"\n{settings}', predictions=logged)
    project.backfill(day(59))
    assert project.query("SELECT message FROM alerts WHERE severity = 'page' OR signal = 'new_class'").rows() == []
    found = project.query("SELECT class, sum(tp) / sum(tp + fn) FROM metrics WHERE window_days = 1 GROUP BY 1")
    expected = recall_score(rows["label"], rows["prediction"], average=None)
    assert [dict(found.rows())[name] for name in INTENTS] == pytest.approx(expected)
