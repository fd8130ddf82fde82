"""The approximations, against exact distributions and simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from recallwatch.signals.drift.cells import sigmoid
from recallwatch.signals.drift.contrasts import Estimates
from recallwatch.signals.drift.curves import fit_line
from recallwatch.signals.drift.noise import fit_noise
from recallwatch.signals.drift.spans import Spans, as_normal, binomial_deviance


@pytest.mark.parametrize(("expected", "seen"), [(0.05, 3), (0.5, 6), (3, 13), (40, 68)])
def test_the_strength_of_a_rare_count_matches_the_poisson_tail(expected, seen):
    shift, variance, error, jump, freedom = (np.full((1, 1, 4), v) for v in (seen - expected, expected, 1e-9, 1, 1e9))
    spans = Spans(np.array([1]), shift, variance, error, jump, freedom, variance, jump)
    assert spans.strength()[0, 0, 0] == pytest.approx(stats.norm.isf(stats.poisson.sf(seen - 1, expected)), abs=0.12)


def test_one_surprise_at_an_extreme_score_is_as_likely_as_its_score_says():
    steps, rows, rate = np.array([1.0, 1.0]), np.array([2.0, 2.0]), np.array([0.001, 0.999])
    plain = 1 / np.sqrt(rows @ (rate * (1 - rate)))
    assert plain > 15
    assert np.sqrt(binomial_deviance(plain, steps, rows, rate)) == pytest.approx(stats.norm.isf(0.002), abs=0.3)


@pytest.mark.parametrize("freedom", [13, 55])
def test_student_s_t_as_a_normal_deviate(freedom):
    assert as_normal(25.0, freedom) == pytest.approx(stats.norm.isf(stats.t.sf(5, freedom)), abs=0.01)


def test_the_calibration_line_matches_scikit_learn():
    logits = np.linspace(-6, 4, 11)
    size = np.full(11, 5000.0)
    positives = np.random.default_rng(0).binomial(5000, sigmoid(0.6 * logits - 0.7)).astype(float)
    line = fit_line(positives[None], size[None], logits[None], 0 * logits[None], np.array([[0.0, 1]]), (1e3, 1e3))[0]
    fitted = LogisticRegression(C=1e9, tol=1e-9).fit(
        np.tile(logits, 2)[:, None], np.repeat([1, 0], 11), np.append(positives, size - positives)
    )
    assert line == pytest.approx([fitted.intercept_[0], fitted.coef_[0, 0]], abs=1e-3)


def test_noise_tells_bursts_from_shocks_and_finds_weekdays_and_memory():
    rng, days = np.random.default_rng(0), np.arange(700)
    size = np.array([2000.0, 400, 50, 20])[:, None] * rng.lognormal(0, 0.2, (700, 1, 1))
    shock = rng.normal(size=700)
    for index in days[1:]:
        shock[index] = 0.6 * shock[index - 1] + 0.8 * shock[index]
    drift = (0.1 * shock + 0.4 * (days % 7 == 5))[:, None, None] + rng.normal(size=size.shape) * np.sqrt(3 / size)
    noise = fit_noise(Estimates(drift, size, 0 * size, size), days, days % 7)
    assert noise.clustering[0, 0] == pytest.approx(3, rel=0.25)
    assert noise.shock[0, 0] == pytest.approx(0.01, rel=0.25)
    assert noise.memory[0, 0] == pytest.approx(0.6, abs=0.12)
    assert noise.usual[0, 0, 5] - noise.usual[0, 0, 0] == pytest.approx(0.4, abs=0.05)
