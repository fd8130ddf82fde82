"""The approximations, against exact distributions and simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from recallwatch.signals.drift.cells import sigmoid
from recallwatch.signals.drift.contrasts import Contrasts
from recallwatch.signals.drift.curves import fit_line
from recallwatch.signals.drift.noise import fit_noise
from recallwatch.signals.drift.spans import Spans
from recallwatch.signals.drift.wander import Memory, fit_wander, memory_of, wander_of_mean


@pytest.mark.parametrize(("expected", "seen"), [(0.05, 3), (0.5, 6), (3, 13), (40, 68)])
def test_the_strength_of_a_rare_count_matches_the_poisson_tail(expected, seen):
    strength = one_span(seen - expected, expected, step=1, degrees_of_freedom=1e9).strength()
    assert strength[0, 0, 0] == pytest.approx(stats.norm.isf(stats.poisson.sf(seen - 1, expected)), abs=0.12)


@pytest.mark.parametrize("degrees_of_freedom", [13, 55])
def test_the_strength_of_a_mean_with_an_estimated_variance_is_that_of_student_s_t(degrees_of_freedom):
    strength = one_span(5, 1, step=0, degrees_of_freedom=degrees_of_freedom).strength()
    assert strength[0, 0, 0] == pytest.approx(stats.norm.isf(stats.t.sf(5, degrees_of_freedom)), abs=0.01)


def one_span(shift, variance, step, degrees_of_freedom):
    values = shift, 1 / variance, 0, 1e-9, step, degrees_of_freedom, 1 / variance, 1
    return Spans(*(np.full((1, 1, 5), float(value)) for value in values))


def test_the_calibration_line_matches_scikit_learn():
    logits = np.linspace(-6, 4, 11)
    size = np.full(11, 5000.0)
    positives = np.random.default_rng(0).binomial(5000, sigmoid(0.6 * logits - 0.7)).astype(float)
    line = fit_line(positives[None], size[None], logits[None], 0 * logits[None], np.array([[0.0, 1]]), (1e3, 1e3))[0]
    fitted = LogisticRegression(C=1e9, tol=1e-9).fit(
        np.tile(logits, 2)[:, None], np.repeat([1, 0], 11), np.append(positives, size - positives)
    )
    assert line == pytest.approx([fitted.intercept_[0], fitted.coef_[0, 0]], abs=1e-3)


def test_noise_tells_bursts_from_day_shocks_and_finds_weekdays():
    rng, days = np.random.default_rng(0), np.arange(700)
    size = np.array([2000.0, 400, 50, 20])[:, None] * rng.lognormal(0, 0.2, (700, 1, 1))
    shared = 0.1 * rng.normal(size=700) + 0.4 * (days % 7 == 5)
    estimate = shared[:, None, None] + rng.normal(size=size.shape) * np.sqrt(3 / size)
    noise = fit_noise(Contrasts(estimate, size, 0 * size, size), estimate, days % 7, Memory(0, 0))
    assert noise.dispersion[0, 0] == pytest.approx(3, rel=0.25)
    assert noise.day_variance[0, 0] == pytest.approx(0.01, rel=0.25)
    assert noise.weekday_effect[5, 0, 0] - noise.weekday_effect[0, 0, 0] == pytest.approx(0.4, abs=0.05)


def test_wander_is_found_where_there_is_some_and_a_slow_trend_is_not_taken_for_it():
    rng, days = np.random.default_rng(0), np.arange(365)
    white, wander = rng.normal(size=(2, 365, 200, 1))
    for day in days[1:]:
        wander[day] = 0.9 * wander[day - 1] + np.sqrt(1 - 0.9**2) * wander[day]

    def variance_of_a_month(series):
        return np.median(wander_of_mean(fit_wander(series - series.mean(0), np.ones_like(series), 0), np.array([28])))

    assert variance_of_a_month(white + wander) == pytest.approx(wander[:28].mean(0).var(), rel=0.3)
    assert variance_of_a_month(white) < 0.1 / 28
    trend = days[:, None, None] / 365
    assert variance_of_a_month(white + trend) < trend.var() / 2
    assert (memory_of(white[:56, 0]).shown, memory_of(wander[:56, 0]).shown) == (0, 1)


def test_a_faint_season_is_a_hint_of_memory_long_before_it_is_shown():
    white = np.random.default_rng(0).normal(size=(200, 120, 1))
    season = 0.5 * np.sin(np.arange(120) / 120 * 2 * np.pi)[:, None]
    of_white, of_season = (Memory(*np.mean([memory_of(one) for one in many], 0)) for many in (white, white + season))
    assert of_white.hinted < 0.25
    assert of_season.shown < 0.3 < 0.7 < of_season.hinted


def test_the_skew_of_shocks_is_measured_and_normal_days_have_next_to_none():
    rng, size = np.random.default_rng(0), np.full((700, 2, 1), 100.0)
    estimate = np.stack([rng.normal(size=700), -rng.gamma(4, 0.5, 700)], 1)[..., None]
    noise = fit_noise(Contrasts(estimate, size, 0 * size, size), estimate, np.arange(700) % 7, Memory(0, 0))
    assert noise.skew[:, 0] == pytest.approx([0, stats.gamma(4).stats("s")], abs=0.25)
