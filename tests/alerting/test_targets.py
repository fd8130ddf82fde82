import numpy as np
import pytest
from scipy import stats

from recallwatch.signals.bounds import favourable_share


@pytest.mark.parametrize("floor", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("rows", [1, 3, 10, 50, 1000])
def test_a_share_at_its_floor_is_rarely_bounded_below_it(floor, rows):
    hits = np.arange(rows + 1)
    bound = favourable_share(hits / rows, np.full(rows + 1, rows), 1, np.full(rows + 1, 3.0))
    assert stats.binom.pmf(hits, rows, floor)[bound < floor].sum() <= 2 * stats.norm.sf(3)
    assert rows < 50 or bound[int(rows * floor / 3)] < floor
