"""The headline promise, on a few of the benchmark's monitors: few false pages, and no deafness to pay for that."""

from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks.drift_trials import outcome, pages, share_falsely_open
from benchmarks.simulated_models import YEAR, Kind

# Each is healthy for 500 days, and then a third of its positives are scored like negatives.
HEALTHY_THEN_BLIND = Kind(True, days=514, onset=500, lasts=14, rows=200, prevalence=0.25, blind=(0, 0.33))
SHAPES = [{}, {"shock": 0.15}, {"burst": 2}, {"weighted": True, "rows": 1000}, {"score_type": "none"}]


def test_healthy_monitors_page_at_most_once_a_year_and_a_fault_within_days():
    kinds = [replace(HEALTHY_THEN_BLIND, **shape) for shape in SHAPES]
    outcomes = [outcome(kind, pages(kind, np.random.default_rng(seed))) for seed, kind in enumerate(kinds)]
    years = sum(found.healthy_days for found in outcomes) / YEAR
    assert sum(len(found.false_pages) for found in outcomes) <= stats.poisson.isf(0.1, years)
    assert share_falsely_open(outcomes) <= 0.05
    assert max(found.days_to_page for found in outcomes) <= 7
