"""`threshold --min-accuracy`, against trying every confidence."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

import recallwatch
from recallwatch.errors import InputError
from tests.core.oracle import wilson

N = 1000
RNG = np.random.default_rng(0)
SCORES = RNG.dirichlet([0.4] * 3, N).round(3)
LABEL = np.array([RNG.choice(3, p=row / row.sum()) for row in SCORES])
TOP, SURE = SCORES.argmax(1), SCORES.max(1)
ROWS = pl.DataFrame(
    {
        **{f"p{code}": SCORES[:, code] for code in range(3)},
        **{"label": LABEL, "top": TOP, "sure": SURE, "is_0": LABEL == 0, "w": RNG.random(N)},
        "at": [date(2025, 1, 1) + timedelta(row // 100) for row in range(N)],
        "half": ["even", "odd"] * (N // 2),
    }
)
MODELS = {
    "scores": ({"scores": {code: f"p{code}" for code in range(3)}}, SURE, TOP == LABEL),
    "confidence": ({"decision": "top", "confidence": "sure"}, SURE, TOP == LABEL),
    "binary": (
        {"label": "is_0", "score": "p0"},
        np.maximum(SCORES[:, 0], 1 - SCORES[:, 0]),
        (SCORES[:, 0] >= 0.5) == (LABEL == 0),
    ),
}


def lowest_meeting(floor, confidence, is_right, weight):
    cuts = np.unique(confidence)
    return next(at for at in cuts if np.average(is_right, weights=weight * (confidence >= at)) >= floor - 1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_it_answers_as_much_as_the_floor_allows(model):
    (options, confidence, is_right), weight = MODELS[model], ROWS["w"].to_numpy()
    found = recallwatch.threshold(ROWS, min_accuracy=0.9, weight="w", segments="half", **options)
    assert found.threshold == lowest_meeting(0.9, confidence, is_right, weight)
    answered = confidence >= found.rounded_threshold
    assert found.coverage == approx(np.average(answered, weights=weight))
    assert found.accuracy_answered == approx(np.average(is_right[answered], weights=weight[answered]))
    assert found.n_handed_off == np.sum(~answered)
    assert found.slices[0].threshold == lowest_meeting(0.9, confidence[::2], is_right[::2], weight[::2])
    assert found.hand_off_scores == (approx([1 - found.threshold, found.threshold]) if model == "binary" else None)


def test_it_is_chosen_on_earlier_days_and_with_confidence_if_asked():
    options, confidence, is_right = MODELS["confidence"]
    found = recallwatch.threshold(ROWS, min_accuracy=0.85, confident=True, time="at", test_share=0.3, **options)
    earlier, later = (is_right[days][confidence[days] >= found.threshold] for days in (slice(700), slice(700, None)))
    assert wilson(earlier.mean(), np.ones(len(earlier)))[0] == approx(found.when_chosen.accuracy_answered_lower)
    assert found.when_chosen.accuracy_answered_lower >= 0.85
    assert (found.accuracy_answered, found.coverage) == approx((later.mean(), len(later) / 300))
    assert "On the later days accuracy is" in found.verdict


def test_rows_that_abstain_already_stay_handed_off():
    rows = {"label": list("abcab"), "said": ["a", "b", "a", "HANDOFF", None], "sure": [0.9, 0.8, 0.7, 0.99, 0.99]}
    options = {"decision": "said", "confidence": "sure", "abstain": "HANDOFF"}
    found = recallwatch.threshold(rows, min_accuracy=1, **options)
    assert (found.threshold, found.coverage, found.n_handed_off) == (0.8, 0.4, 3)
    unmet = recallwatch.threshold(rows, min_accuracy=0.9, confident=True, **options)
    assert (unmet.threshold, unmet.feasible) == (None, False)
    assert "The nearest is" in unmet.verdict
    with pytest.raises(InputError, match="min_accuracy="):
        recallwatch.threshold(rows, **options)


def test_the_command_prints_the_band_of_a_binary_model(tmp_path, cli):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    given = ["--label", "is_0", "--score", "p0", "--segment", "half", "--min-accuracy", "0.9"]
    assert "That hands off the scores between" in cli("threshold", tmp_path / "rows.parquet", *given).stdout
