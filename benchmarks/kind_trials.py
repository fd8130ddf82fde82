"""Default alerting on simulated multi-label monitors, and on monitors with amounts.

    python -m benchmarks.kind_trials [--seed N] [--per-kind N] [--show] [KIND...]

The trials and their figures are as in `benchmarks.drift_trials`.
"""

from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
import polars as pl

from benchmarks.drift_trials import main, replay
from benchmarks.simulated_models import FIRST_DAY, Kind, configuration, daily_shocks, generate


@dataclass(frozen=True)
class Tagged(Kind):
    """`blind` is of the last tag. Prevalence falls from the first tag's to a tenth of it."""

    tags: int = 5

    def source(self, rng):
        day = np.repeat(np.arange(self.days), rng.poisson(self.rows * rng.lognormal(0, 0.15, self.days)))
        n, separation = len(day), self.separation[0]
        rates = self.prevalence * np.geomspace(1, 0.1, self.tags)
        prior = np.log(rates / (1 - rates)) + 0.7 * rng.normal(size=(n, 1))  # so that tags go together
        shocks = np.column_stack([daily_shocks(self, rng) for _ in range(self.tags)])[day]
        truth = rng.logistic(size=prior.shape) < prior + shocks
        visible = truth.copy()
        visible[:, -1] &= ~((day >= self.onset) & (day < self.end) & (rng.random(n) < self.blind[1]))
        logits = prior + separation * (rng.normal(size=prior.shape) + separation * visible) - separation**2 / 2
        is_reviewed = (logits >= 0).any(1) | (rng.random(n) < self.reviewed)
        noon = pl.lit(datetime.combine(FIRST_DAY, time(12))) + pl.duration(days=pl.Series(day))
        rows = pl.DataFrame({"region": rng.integers(self.slices, size=n)}).with_columns(
            predicted_at=noon,
            **{f"p{tag}": 1 / (1 + np.exp(-logits[:, tag])) for tag in range(self.tags)},
            **{f"is{tag}": np.where(is_reviewed, truth[:, tag], np.nan) for tag in range(self.tags)},
        )
        lines = ["[monitors.trial]", 'task = "multilabel"', 'segments = ["region"]']
        lines += [f'{side}.file = "trial.parquet"' for side in ("predictions", "labels")]
        lines += [f'predictions.scores.t{n} = "p{n}"\nlabels.outcomes.t{n} = "is{n}"' for n in range(self.tags)]
        return rows, "\n".join(lines)


@dataclass(frozen=True)
class Priced(Kind):
    spread: float = 1  # of the logarithms of the amounts
    dearer: float = 1  # what the missed positives' amounts are multiplied by during the change

    def source(self, rng):
        rows = generate(self, rng)
        is_dearer = (
            pl.col("day").is_between(self.onset, self.end - 1) & (pl.col("label") == 1) & (pl.col("score") < 0.5)
        )
        amount = pl.Series(rng.lognormal(4, self.spread, len(rows))) * pl.when(is_dearer).then(self.dearer).otherwise(1)
        return rows.with_columns(amount=amount), f'{configuration(self)}\npredictions.amount = "amount"'


KINDS = {
    "5 tags": Tagged(),
    "20 tags": Tagged(tags=20, slices=2),
    "5 tags, 10% of unflagged rows reviewed": Tagged(rows=2000, reviewed=0.1),
    "amounts": Priced(),
    "heavy-tailed amounts": Priced(spread=2),
    "heavy-tailed amounts, rare events": Priced(spread=2, prevalence=0.01),
    "amounts, labels two weeks late": Priced(rows=500, spread=1.5, delay=10),
    "amounts, threshold move": Priced(threshold=(0.5, 0.75)),
    "one of 5 tags, half missed": Tagged(True, rows=2000, blind=(0, 0.5)),
    "amounts, a fifth missed": Priced(True, blind=(0, 0.2)),
    "amounts, misses three times as dear": Priced(True, dearer=3),
}

if __name__ == "__main__":
    main(__doc__, KINDS, KINDS, lambda kind, rng: replay(*kind.source(rng), kind.days))
