"""Default alerting on generated monitors of many shapes: false pages, days to page and days to resolve.

    python -m benchmarks.drift_trials [--seed N] [--per-kind N] [KIND...]

Each monitor has 240 days. A change begins on day 150; one that should page ends 45 days later.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from recallwatch.cli.output import print_table
from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request

FIRST_DAY, DAYS, ONSET, END, FIRST_JUDGED = date(2024, 1, 1), 240, 150, 195, 14


@dataclass(frozen=True)
class Kind:
    harmful: bool = False
    rows: int = 1000  # a day
    prevalence: float = 0.1
    slices: int = 4
    classes: int = 2
    shock: float = 0.03  # standard deviation of a day's log odds
    memory: float = 0.3
    delay: float = 0  # mean age of a positive's label; negatives take a third of it
    weighted: bool = False  # one negative in ten is kept, and weighs ten
    score_type: str = "probability"  # or "rank", or "none" for decisions only
    # Each of these is (before, during the change).
    blind: tuple[float, float] = (0, 0)  # share of positives that look like negatives
    stretch: tuple[float, float] = (1, 1)  # of the logits
    mix: tuple[float, float] = (0, 0)  # a shift in risk that the model knows about
    separation: tuple[float, float] = (2.5, 2.5)
    model_knows: bool = True  # of a change in separation
    only_last_slice: bool = False


KINDS = {
    "20 rows a day": Kind(rows=20, prevalence=0.25),
    "rare events": Kind(rows=5000, prevalence=0.001),
    "100 slices": Kind(rows=2000, slices=100),
    "ten classes": Kind(classes=10, slices=2),
    "weights": Kind(rows=5000, weighted=True),
    "days correlated at 0.8": Kind(shock=0.15, memory=0.8),
    "labels a month late": Kind(rows=500, delay=20),
    "riskier mix, still calibrated": Kind(rows=5000, mix=(0, 1)),
    "better model": Kind(separation=(2.5, 3.2)),
    "better features, same model": Kind(separation=(2.5, 3), model_knows=False),
    "blind spot mended": Kind(blind=(0.2, 0)),
    "recalibrated": Kind(stretch=(1.6, 1)),
    "20 rows a day, half missed": Kind(True, rows=20, prevalence=0.25, blind=(0, 0.5)),
    "rare events, half missed": Kind(True, rows=5000, prevalence=0.001, separation=(3.5, 3.5), blind=(0, 0.5)),
    "one of 100 slices, half missed": Kind(True, rows=2000, slices=100, blind=(0, 0.5), only_last_slice=True),
    "one of ten classes, a fifth missed": Kind(True, classes=10, slices=2, blind=(0, 0.2)),
    "weights, a tenth missed": Kind(True, rows=5000, weighted=True, blind=(0, 0.1)),
    "decisions only, a fifth missed": Kind(True, score_type="none", blind=(0, 0.2)),
    "rank scores, a fifth missed": Kind(True, rows=3000, score_type="rank", blind=(0, 0.2)),
    "labels a month late, a third missed": Kind(True, rows=500, delay=20, blind=(0, 0.33)),
    "underconfident": Kind(True, rows=3000, stretch=(1, 0.75)),
    "worse model, still calibrated": Kind(True, separation=(2.5, 2)),
}


def generate(kind, rng):
    day = np.repeat(np.arange(DAYS), rng.poisson(kind.rows * rng.lognormal(0, 0.15, DAYS)))
    n, region = len(day), rng.integers(kind.slices, size=len(day))
    changed = (day >= ONSET) & (day < (END if kind.harmful else DAYS))
    changed &= (region == kind.slices - 1) | (not kind.only_last_slice)
    blind, stretch, mix, separation = (
        np.where(changed, after, before)[:, None]
        for before, after in (kind.blind, kind.stretch, kind.mix, kind.separation)
    )
    shock = rng.normal(size=DAYS)
    for index in range(1, DAYS):
        shock[index] = kind.memory * shock[index - 1] + np.sqrt(1 - kind.memory**2) * shock[index]

    # Class 1 is the one that changes. With two classes, class 0 has no evidence of its own.
    is_one, has_evidence = np.arange(kind.classes) == 1, (np.arange(kind.classes) > 0) | (kind.classes > 2)
    prior = is_one * (mix + (np.log(kind.prevalence / (1 - kind.prevalence)) if kind.classes == 2 else 0))
    label = (prior + is_one * kind.shock * shock[day, None] + rng.gumbel(size=(n, kind.classes))).argmax(1)
    visible = (label[:, None] == np.arange(kind.classes)) & ~(is_one & (rng.random((n, 1)) < blind))
    believed = separation if kind.model_knows else kind.separation[0]
    evidence = rng.normal(size=(n, kind.classes)) + visible * separation
    logits = stretch * (prior + has_evidence * (believed * evidence - believed**2 / 2))
    scores = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    delay = rng.gamma(2, np.where(label == 1, kind.delay, kind.delay / 3) / 2).astype(int)
    noon = pl.lit(datetime.combine(FIRST_DAY, time(12))) + pl.duration(days="day")
    rows = pl.DataFrame({"day": day, "region": region, "label": label, "delay": delay}).with_columns(
        prediction_id=np.arange(n), predicted_at=noon, labeled_at=noon + pl.duration(days="delay")
    )
    if kind.classes > 2:
        return rows.hstack(pl.DataFrame(scores, [f"score_{code}" for code in range(kind.classes)], orient="row"))
    if kind.score_type == "none":
        return rows.with_columns(prediction=scores.argmax(1))
    rows = rows.with_columns(score=scores[:, 1] * (100 if kind.score_type == "rank" else 1))
    if kind.weighted:
        return rows.with_columns(weight=np.where(label, 1, 10)).filter((label == 1) | (rng.random(n) < 0.1))
    return rows


def configuration(kind):
    lines = ["[monitors.trial]", 'segments = ["region"]']
    lines += [f'{side}.file = "trial.parquet"' for side in ("predictions", "labels")]
    if kind.classes > 2:
        lines += [f'predictions.scores.{code} = "score_{code}"' for code in range(kind.classes)]
    if kind.score_type == "rank":
        lines += ['predictions.score_type = "rank"', "threshold = 50"]
    return "\n".join([*lines, 'predictions.weight = "weight"' if kind.weighted else ""])


def pages(kind, rng):
    """The paging alerts of one new monitor, with days as numbers."""
    with TemporaryDirectory() as folder:
        generate(kind, rng).write_parquet(Path(folder, "trial.parquet"))
        Path(folder, "recallwatch.toml").write_text(configuration(kind))
        config = load_config(Path(folder, "recallwatch.toml"))
        result = update(config, Request(command="backfill", as_of=FIRST_DAY + timedelta(DAYS - 1)))
        assert not result.failures, result.failures
        with read_store(config.store) as store:
            return store.frame(
                f"""SELECT incident_id, opened_on - DATE '{FIRST_DAY}' AS opened, message,
                           coalesce(resolved_on - DATE '{FIRST_DAY}', {DAYS}) AS resolved
                    FROM alerts WHERE severity = 'page'"""
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", help="only the kinds whose names contain one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-kind", type=int, default=10)
    parser.add_argument("--show", action="store_true", help="print each false page")
    options = parser.parse_args()
    table = []
    for number, (name, kind) in enumerate(KINDS.items()):
        if options.kinds and not any(part in name for part in options.kinds):
            continue
        rng, found = np.random.default_rng([options.seed, number]), defaultdict(list)
        healthy = ONSET if kind.harmful else DAYS
        for _ in range(options.per_kind):
            alerts = pages(kind, rng)
            false, true = alerts.filter(pl.col("opened") < healthy), alerts.filter(pl.col("opened") >= healthy)
            found["false"].append(false["opened"].n_unique() / (healthy - FIRST_JUDGED) * 365)
            found["page"].append(min(true["opened"], default=DAYS) - ONSET + 1)
            found["incidents"].append(true["incident_id"].n_unique())
            found["resolve"].append(max(true["resolved"], default=END) - END + 1)
            for opened, message in false.select("opened", "message").rows() if options.show else ():
                print(f"{name}, day {opened}: {message}")
        means = [f"{np.mean(values):.1f}" for values in found.values()]
        table.append([name, *(means if kind.harmful else [means[0], None, None, None])])
    print_table(None, ["Kind", "False pages a year", "Days to page", "Incidents", "Days to resolve"], table)


if __name__ == "__main__":
    main()
