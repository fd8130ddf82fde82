"""Drawn rows whose truth is known, without a store."""

import numpy as np
import polars as pl

from recallwatch.causes.answer import Searched, find_causes
from recallwatch.causes.drawing import COLUMN, SCHEMA
from recallwatch.causes.question import Question
from recallwatch.config import Monitor
from tests.support import day

ONSET, DAYS = 21, 28
device, amount, country, version = (pl.col(name) for name in ("device", "amount", "country", "model_version"))
is_late = pl.col("day") >= day(ONSET)


def monitor(**settings):
    return Monitor(name="model", database="unused.duckdb", **settings)


def payments(per_day=600, days=DAYS, seed=0):
    """A calibrated model's `logit`. It is hardest on the web, where positives score low. `u` is spare noise."""
    rng, n = np.random.default_rng(seed), per_day * days
    rows = pl.DataFrame(
        {
            "day": pl.date_range(day(0), day(days - 1), eager=True).gather(np.arange(n) // per_day),
            "device": rng.choice(["android", "ios", "web"], n, p=[0.4, 0.4, 0.2]),
            "country": rng.choice(list("ABCDEFGH"), n),
            "amount": rng.lognormal(4, 1, n).round(),
            "items": rng.integers(1, 9, n).astype(float),
            "u": rng.random(n),
        }
    ).with_columns(logit=pl.when(device == "web").then(-1.5).otherwise(0.3) + pl.Series(rng.normal(0, 1.6, n)))
    return rows.with_columns(positive=pl.Series(rng.random(n)) < 1 / (1 + (-pl.col("logit")).exp()), age=0, weight=1.0)


def blinded(rows, where, share=0.7):
    """From the onset, this share of the positives there look like negatives."""
    is_unseen = is_late & where & pl.col("positive") & (pl.col("u") < share)
    return rows.with_columns(logit=pl.when(is_unseen).then(-2.0).otherwise("logit"))


def drawn(rows):
    given = {"score": 1 / (1 + (-pl.col("logit")).exp()), "flagged": pl.col("logit") >= 0, "n": 1, "is_fair": True}
    given |= {name: None for name in ("actual", "predicted") if name not in rows}
    names = [name for name in rows.columns if name not in (*SCHEMA, "u", "logit") or name == "amount"]
    rows = rows.rename({name: COLUMN + name for name in names}).with_columns(**given, amount=None)
    return rows.select(*(pl.col(name).cast(kind) for name, kind in SCHEMA.items()), f"^{COLUMN}.*$")


def causes_of(rows, metrics=("recall",), as_of=DAYS - 1, onset=ONSET, **settings):
    during = range(onset, rows["day"].n_unique())
    reference, incident = ({day(number): 1 for number in days} for days in (range(ONSET - 3), during))
    around = [day(number) for number in range(ONSET - 3, onset)]
    question = Question(monitor(**settings), metrics, None, reference, incident, around, day(as_of))
    frame = drawn(rows)
    return find_causes(question, [Searched(lambda _: frame, lambda: frame)])


def bookings(per_day=200, days=DAYS, seed=0):
    """Only positives, of a weak model whose `logit` follows from the inputs. `other` is that of some negative."""
    rng, n = np.random.default_rng(seed), per_day * days
    rows = payments(per_day, days, seed).with_columns(positive=True, other=rng.normal(-0.1, 1, n))
    logit = 0.8 * (amount.clip(1).log() - 4) + 0.2 * (pl.col("items") - 2) - 0.6 * (device == "web") + 0.15
    return rows.with_columns(logit=logit + pl.Series(rng.normal(0, 0.15, n)))


def scrambled(rows, where, share=0.6):
    """From the onset, this share of the positives there are scored as some negative is."""
    is_hit = is_late & where & pl.col("positive") & (pl.col("u") < share)
    return rows.with_columns(logit=pl.when(is_hit).then("other").otherwise("logit"))
