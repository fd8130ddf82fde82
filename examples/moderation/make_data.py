"""Writes warehouse.duckdb: simulated posts, scored for three policies, and what moderators made of some of them.

Moderators see every post that any policy flags, and a tenth of the rest. From EVADED_FROM on, half of the spam is
written so that it scores like a harmless post.
"""

from datetime import date, datetime, time

import duckdb
import numpy as np
import polars as pl

FIRST_DAY, EVADED_FROM, LAST_DAY = date(2026, 1, 1), date(2026, 3, 10), date(2026, 3, 21)
RATES = {"hate": 0.03, "spam": 0.1, "nsfw": 0.02}
PER_DAY, SEPARATION, AUDITED = 3000, 2.5, 0.1

rng, n = np.random.default_rng(0), PER_DAY * ((LAST_DAY - FIRST_DAY).days + 1)
day = np.arange(n) // PER_DAY
prior = np.log([rate / (1 - rate) for rate in RATES.values()]) + 0.5 * rng.normal(size=(n, 1))
violates = rng.logistic(size=prior.shape) < prior
evades = (day >= (EVADED_FROM - FIRST_DAY).days) & (rng.random(n) < 0.5)
shows = violates & ~np.outer(evades, [tag == "spam" for tag in RATES])
log_odds = prior + SEPARATION * (rng.normal(size=prior.shape) + SEPARATION * shows) - SEPARATION**2 / 2

posts = pl.DataFrame(1 / (1 + np.exp(-log_odds)), [f"p_{tag}" for tag in RATES], orient="row").with_columns(
    post_id=np.arange(n),
    scored_at=datetime.combine(FIRST_DAY, time(12)) + pl.duration(days=pl.Series(day)),
    surface=rng.choice(["feed", "comments"], n),
)
verdicts = (
    pl.DataFrame(violates, [f"is_{tag}" for tag in RATES], orient="row")
    .with_columns(posts["post_id"], reviewed_at=posts["scored_at"].dt.offset_by("3h"))
    .filter((log_odds >= 0).any(1) | (rng.random(n) < AUDITED))
)
with duckdb.connect("warehouse.duckdb") as warehouse:
    for name, rows in {"post_scores": posts, "verdicts": verdicts}.items():
        warehouse.register("given", rows.to_arrow())
        warehouse.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
