"""What is read from the store is what was folded, in whichever form it was packed."""

from contextlib import closing
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from recallwatch.config import VERSION_SEGMENT
from recallwatch.kinds.binary import Binary
from recallwatch.store import tallies
from recallwatch.store.connection import Store
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.fold import Folding
from recallwatch.tallies.ranks import LISTS, Detail
from recallwatch.tallies.rows import Rows, Slices
from recallwatch.tallies.schema import EPOCH, Tallies

DAYS = [EPOCH + timedelta(day) for day in range(3)]


def folded(day, n_rows, *, segments=("region",), precision=np.float64, is_weighted=False):
    random = np.random.default_rng(day)
    scores = random.random(n_rows).astype(precision).astype(float)
    rows = Rows(
        day=np.full(n_rows, day, np.int32),
        decision=(scores > 0.5).astype(np.int8),
        label=(random.random(n_rows) < scores).astype(np.int8),
        age=random.integers(3, size=n_rows),
        scores=[scores],
        weight=random.random(n_rows) if is_weighted else None,
        segments={name: Slices([None, "a", "b"], random.integers(3, size=n_rows)) for name in segments},
    )
    return Binary().fold(rows, Classes(("0", "1"), binary=True), Folding(ranks=Detail.USUAL))


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store.duckdb", read_only=False)) as store:
        store.migrate()
        yield store


def stored_bytes(store):
    return store.rows("SELECT sum(octet_length(packed)) FROM internal.ranks")[0][0]


@pytest.mark.parametrize("segments", [(), ("region",), (VERSION_SEGMENT,), ("region", "shop", VERSION_SEGMENT)])
def test_days_of_every_form_come_back_whole(store, segments):
    parts = [
        folded(0, 9000, segments=segments, precision=np.float32),
        folded(0, 50, segments=segments),
        folded(1, 200, segments=segments, is_weighted=True),
        folded(2, 30_000, segments=segments),
    ]
    for saved_together in (parts[:2], parts[2:3], parts[3:]):
        tallies.replace_tallies(store, "model", [], Tallies.stack(saved_together))
    given, read = Tallies.stack(parts), tallies.read_tallies(store, "model", DAYS)
    assert_frame_equal(read.ranks.explode(LISTS), given.ranks.explode(LISTS), check_row_order=False, check_exact=True)
    assert_frame_equal(read.arrivals, given.arrivals, check_row_order=False, check_exact=True)

    tallies.replace_tallies(store, "model", DAYS, read)
    overall = tallies.read(store, "ranks", "model", "segment IS NULL")
    assert overall["tied"].list.len().sum() == given.ranks.filter(pl.col("segment").is_null())["tied"].list.len().sum()


@pytest.mark.parametrize(("precision", "bytes_a_row"), [(np.float32, 4), (np.float64, 8)])
def test_a_small_day_stores_each_score_once(store, precision, bytes_a_row):
    tallies.replace_tallies(store, "model", [], folded(0, 1000, precision=precision))
    assert stored_bytes(store) == 1000 * bytes_a_row
