"""How often `compare`'s 95% intervals hold the true difference, in seeded simulations.

python -m benchmarks.compare_coverage [--trials N] [--scenario NAME ...]
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl

import recallwatch

COSTS = {"fp": 1, "fn": 5}


@dataclass(frozen=True)
class Scenario:
    n: int
    prevalence: float
    paired: bool = True
    weighted: bool = False
    reviewed: float = 1.0  # the share of the rows that a does not flag which have a label
    days: int = 1  # over more than one, the challenger has good days and bad ones


SCENARIOS = {
    "paired": Scenario(2000, 0.2),
    "small": Scenario(300, 0.3),
    "rare": Scenario(4000, 0.025),
    "weighted": Scenario(2000, 0.2, weighted=True),
    "unpaired": Scenario(3000, 0.2, paired=False),
    "varying days": Scenario(4200, 0.2, days=28),
    "review queue": Scenario(6000, 0.1, reviewed=0.03),
}


def draw(scenario, rng, scale=1):
    """Two models that share most of their noise; b separates the classes a little better."""
    n, n_days = scenario.n * scale, scenario.days * scale
    y, shared, day = rng.random(n) < scenario.prevalence, rng.normal(size=n), np.arange(n) * n_days // n
    form = rng.normal(0, 0.4 * (scenario.days > 1), n_days)[day]
    scores = {
        name: 1 / (1 + np.exp(1.2 - gap * y - 0.8 * shared - 0.6 * rng.normal(size=n)))
        for name, gap in (("a", 1.6), ("b", 1.8 + form))
    }
    version = rng.choice(["a", "b"], n)
    return pl.DataFrame(
        {
            **scores,
            "label": y,
            "weight": rng.lognormal(0, 0.5, n),
            "day": pl.Series(day).cast(pl.Date),
            "version": version,
            "score": np.where(version == "a", scores["a"], scores["b"]),
        }
    )


def coverage(scenario, trials, truth_rows=4_000_000):
    """The share of intervals that hold the truth, by metric. The truth is measured on a very large draw."""
    options = {"costs": COSTS, "weight": "weight" if scenario.weighted else None}
    population = draw(scenario, np.random.default_rng(0), truth_rows // scenario.n)
    a, b = (recallwatch.evaluate(population, score=name, **options) for name in "ab")
    if scenario.paired:
        options |= {"score": "a", "against_score": "b", "time": "day" if scenario.days > 1 else None}
    else:
        options |= {"version": "version", "versions": ("a", "b")}
    held = []
    for seed in range(1, trials + 1):
        rng = np.random.default_rng(seed)
        rows = draw(scenario, rng)
        has_label = pl.Series((rows["a"].to_numpy() >= 0.5) | (rng.random(len(rows)) < scenario.reviewed))
        found = recallwatch.compare(rows.with_columns(pl.when(has_label).then("label")), **options).differences
        held.append({name: row.lower <= b[name] - a[name] <= row.upper for name, row in found.items()})
    return pl.DataFrame(held).drop("coverage", "accuracy_answered").mean().row(0, named=True)  # no model abstains


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    given = parser.parse_args()
    for name in given.scenario:
        found = coverage(SCENARIOS[name], given.trials)
        shares = list(found.values())
        print(f"{name}: mean {np.mean(shares):.1%}, from {min(shares):.1%} to {max(shares):.1%}")
        print("  " + ", ".join(f"{metric} {share:.1%}" for metric, share in found.items()), flush=True)
