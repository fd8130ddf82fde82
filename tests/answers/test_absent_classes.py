"""A class that has no score, before the model learns it or once it is retired."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import recallwatch


@pytest.mark.parametrize("decimals", [2, 4])
def test_rounded_probabilities_still_add_up_without_it(decimals):
    random = np.random.default_rng(0)
    scores = random.dirichlet(np.ones(4), 2000).round(decimals)
    names = np.array(list("abcd"))
    labels = names[random.integers(4, size=len(scores))]
    rows = pl.DataFrame(scores, list(names)).with_columns(label=labels, retired=pl.lit(None, pl.Float64))

    found = recallwatch.evaluate(rows, label="label", scores={name: name for name in [*"abcd", "retired"]})

    assert found.n_bad_scores == 0
    assert found.accuracy == pytest.approx(metrics.accuracy_score(labels, names[scores.argmax(axis=1)]))
