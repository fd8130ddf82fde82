"""Several verdicts on one row: the majority counts, as of every age, and their agreement is measured."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from pytest import approx

import recallwatch
from recallwatch.errors import InputError
from tests.support import Project, day

NOON = datetime(2025, 1, 1, 12)
VOTED = {"id": "prediction_id", "reviewer": "who", "time": "predicted_at", "label_time": "labeled_at"}


def verdicts(*given):
    """Of one flagged prediction: each is a reviewer, a label and the hours until it came."""
    rows = [(1, NOON, 1, who, label, NOON + timedelta(hours=hours)) for who, label, hours in given]
    return pl.DataFrame(
        rows, ["prediction_id", "predicted_at", "prediction", "who", "label", "labeled_at"], orient="row"
    )


def panel(n=300, seed=0):
    """Predictions over three days, and verdicts that come late, are sometimes changed, withdrawn or no class."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(["a", "b", "c"], n)
    made = [NOON + timedelta(row * 3 // n) for row in range(n)]
    decided = np.where(rng.random(n) < 0.6, truth, rng.choice(["a", "b", "c"], n))
    any_label = ["a", "b", "c", "unsure", None]
    said = [
        (row, f"r{rng.integers(5)}", truth[row] if rng.random() < 0.75 else rng.choice(any_label), late)
        for row in range(n)
        for late in (made[row] + timedelta(4 * rng.random()) for _ in range(rng.integers(6)))
    ]
    return (
        pl.DataFrame({"prediction_id": range(n), "predicted_at": made, "prediction": decided}),
        pl.DataFrame(said, ["prediction_id", "who", "label", "labeled_at"], orient="row"),
    )


def votes_by(labels, until):
    latest = {(row, who): label for row, who, label, at in labels.sort("labeled_at").rows() if at.date() <= until}
    votes = {}
    for (row, _), label in latest.items():
        if label not in (None, "unsure"):
            votes.setdefault(row, []).append(label)
    return votes


def winner(votes):
    (first, n), *rest = Counter(votes).most_common()
    return None if rest and rest[0][1] == n else first


@pytest.mark.parametrize(
    ("given", "tp", "fp", "disputed"),
    [
        ([("a", 1, 1), ("b", 1, 2), ("c", 0, 3)], 1, 0, 1),
        ([("a", 1, 1), ("b", 1, 1), ("c", 0, 1)], 1, 0, 1),
        ([("a", 1, 1), ("a", 1, 2), ("a", 1, 3), ("b", 0, 4), ("c", 0, 5)], 0, 1, 1),
        ([("a", 1, 1), ("b", 0, 2), ("a", 0, 50)], 0, 1, 0),
        ([("a", 1, 1), ("b", 0, 2)], 0, 0, 1),
        ([("a", 1, 1), ("b", -1, 2), ("c", -1, 2)], 1, 0, 0),
    ],
)
def test_each_reviewer_has_one_vote_and_a_tie_is_no_label(given, tp, fp, disputed):
    found = recallwatch.evaluate(verdicts(*given), positive=1, negative=0, **VOTED)
    assert (found.n, found.tp, found.fp, found.n_bad_labels) == (1, tp, fp, 0)
    assert (found.reviewers.n_disputed if found.reviewers else 0) == disputed


def test_with_no_column_of_reviewers_the_latest_label_counts_and_the_cure_is_named():
    found = recallwatch.evaluate(verdicts(("a", 1, 1), ("b", 1, 2), ("c", 0, 3)), **VOTED | {"reviewer": None})
    assert (found.fp, found.reviewers) == (1, None)
    assert any("reviewer=" in note for note in found.notes)
    with pytest.raises(InputError, match="reviewer= needs id="):
        recallwatch.evaluate(verdicts(("a", 1, 1)), reviewer="who")


def test_a_monitor_knows_the_majority_of_each_age_and_the_agreement(tmp_path):
    predictions, labels = panel()
    settings = 'classes = ["a", "b", "c"]\nwindows = [1]\nlabels = { reviewer = "who", wait_days = 5 }'
    project = Project(tmp_path, settings, predictions=predictions, labels=labels)
    project.run(day(3))
    project.run(day(9))
    project.assert_equals_fresh_backfill(day(9))

    arrivals = project.tally("arrivals").filter(pl.col("class").is_not_null(), actual=1, day=day(0))
    for age in range(5):
        expected = Counter(winner(votes) for row, votes in votes_by(labels, day(age)).items() if row < 100)
        del expected[None]
        assert dict(arrivals.filter(pl.col("age") <= age).group_by("class").agg(pl.sum("n")).rows()) == expected

    several = {row: votes for row, votes in votes_by(labels, day(9)).items() if len(votes) > 1}
    coincidences = Counter()
    for votes in several.values():
        for pair in permutations(votes, 2):
            coincidences[pair] += 1 / (len(votes) - 1)
    totals = Counter(vote for votes in several.values() for vote in votes)
    differing = sum(n for (one, other), n in coincidences.items() if one != other)
    by_chance = sum(totals[one] * totals[other] for one, other in permutations(totals, 2)) / (totals.total() - 1)
    judged = [
        (vote, predictions["prediction"][row], others)
        for row, votes in several.items()
        for place, vote in enumerate(votes)
        if (others := winner(votes[:place] + votes[place + 1 :]))
    ]
    expected = {
        "n_cross_checked": len(several),
        "n_disputed": sum(len(set(votes)) > 1 for votes in several.values()),
        "n_tied": sum(winner(votes) is None for votes in several.values()),
        "agreement": 1 - differing / totals.total(),
        "alpha": 1 - differing / by_chance,
        "reviewer_accuracy": np.mean([vote == others for vote, _, others in judged]),
        "model_accuracy": np.mean([decided == others for _, decided, others in judged]),
    }
    window, joined = recallwatch.window(project.config), predictions.join(labels, on="prediction_id", how="left")
    for found in (recallwatch.evaluate(window), recallwatch.evaluate(joined, **VOTED)):
        assert {name: found.reviewers[name] for name in expected} == approx(expected)
    assert project.query("FROM data_quality")["n_disputed"].sum() == expected["n_disputed"]

    accuracy = recallwatch.compare(window, against_reviewer="all").differences.accuracy
    assert (accuracy.a, accuracy.b) == approx((expected["model_accuracy"], expected["reviewer_accuracy"]))
    checks = recallwatch.audit(window).checks
    assert checks.agreement.figures.alpha == approx(expected["alpha"])
    assert checks.human_baseline.figures.a > checks.human_baseline.figures.b
    with pytest.raises(InputError, match="No reviewer 'r9'"):
        recallwatch.compare(joined, against_reviewer="r9", **VOTED)
