"""Default alerting on simulated monitors of many shapes: false pages, days to page and days to resolve.

    python -m benchmarks.drift_trials [--seed N] [--per-kind N] [--show] [KIND...]

Each trial is a real backfill of a new monitor, with its days in date order. The last line gives the figures over all.
"""

import argparse
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.simulated_models import FIRST_DAY, YEAR, Kind, configuration, generate
from recallwatch.cli.output import print_table
from recallwatch.config import load_config
from recallwatch.flows.monitoring import update
from recallwatch.store.files import read_store
from recallwatch.tasks.request import Request

KINDS = {
    "steady": Kind(),
    "20 rows a day": Kind(rows=20, prevalence=0.25),
    "rare events": Kind(rows=5000, prevalence=0.001),
    "100 slices": Kind(rows=2000, slices=100),
    "ten classes": Kind(classes=10, slices=2),
    "bursts": Kind(burst=2),
    "weights": Kind(rows=5000, weighted=True),
    "1% of unflagged rows reviewed": Kind(rows=3000, prevalence=0.07, reviewed=0.01),
    "decisions only": Kind(score_type="none"),
    "days correlated at 0.8": Kind(shock=0.15, memory=0.8),
    "wander over weeks": Kind(days=2 * YEAR, shock=0.12, memory=0.95),
    "a season's second year": Kind(days=2 * YEAR, season=0.25, counted_from=YEAR + 30),
    "odd days": Kind(odd_days=0.04),
    "labels a month late": Kind(rows=500, delay=20),
    "weekly batches": Kind(days=2 * YEAR, every=7),
    "monthly batches": Kind(days=4 * YEAR, every=30, rows=3000),
    "threshold move": Kind(threshold=(0.5, 0.75)),
    "traffic moves to a hard slice": Kind(hard_share=(0.1, 0.6)),
    "riskier mix, still calibrated": Kind(rows=5000, mix=(0, 1)),
    "better model": Kind(separation=(2.5, 3.2)),
    "better features, same model": Kind(separation=(2.5, 3), model_knows=False),
    "blind spot mended": Kind(blind=(0.2, 0)),
    "recalibrated": Kind(stretch=(1.6, 1)),
    "a tenth missed": Kind(True, rows=2000, blind=(0, 0.1)),
    "20 rows a day, half missed": Kind(True, rows=20, prevalence=0.25, blind=(0, 0.5)),
    "rare events, half missed": Kind(True, rows=5000, prevalence=0.001, separation=(3.5, 3.5), blind=(0, 0.5)),
    "one of 100 slices, half missed": Kind(True, rows=2000, slices=100, blind=(0, 0.5), only_last_slice=True),
    "one of ten classes, a fifth missed": Kind(True, classes=10, slices=2, blind=(0, 0.2)),
    "weights, a tenth missed": Kind(True, rows=5000, weighted=True, blind=(0, 0.1)),
    "1% reviewed, half missed": Kind(True, rows=3000, prevalence=0.07, reviewed=0.01, blind=(0, 0.5)),
    "decisions only, a fifth missed": Kind(True, score_type="none", blind=(0, 0.2)),
    "decisions only, false alarms": Kind(True, score_type="none", mistaken=(0, 0.03)),
    "rank scores, a fifth missed": Kind(True, rows=3000, score_type="rank", blind=(0, 0.2)),
    "threshold move, a fifth missed": Kind(True, threshold=(0.5, 0.75), blind=(0, 0.2)),
    "labels a month late, a third missed": Kind(True, rows=500, delay=20, blind=(0, 0.33)),
    "underconfident": Kind(True, rows=3000, stretch=(1, 0.75)),
    "worse model, still calibrated": Kind(True, separation=(2.5, 2)),
}
# These take weeks or months by their nature, and stay out of the mean days to page.
SLOW_KINDS = {
    "weekly, a fifth missed": Kind(True, days=400, onset=210, lasts=70, every=7, blind=(0, 0.2)),
    "monthly, a fifth missed": Kind(True, days=900, onset=450, lasts=150, every=30, rows=3000, blind=(0, 0.2)),
    "slow decay over 400 days": Kind(True, days=620, lasts=400, blind=(0, 0.15), gradual=True),
}


@dataclass(frozen=True)
class Outcome:
    healthy_days: int
    false_pages: list[str]  # the first message of each day that paged while the model was healthy
    days_falsely_open: int
    days_to_page: int  # 1 on the first day of the change. A change that never pages counts in full
    incidents: int  # that the change made
    days_to_resolve: int


def pages(kind, rng):
    return replay(generate(kind, rng), configuration(kind), kind.days)


def replay(rows, settings, days):
    """The paging alerts of one new monitor, with days as numbers."""
    with TemporaryDirectory() as folder:
        rows.write_parquet(Path(folder, "trial.parquet"))
        Path(folder, "recallwatch.toml").write_text(settings)
        config = load_config(Path(folder, "recallwatch.toml"))
        result = update(config, Request(command="backfill", as_of=FIRST_DAY + timedelta(days - 1)))
        assert not result.failures, result.failures
        with read_store(config.store) as store:
            return store.frame(
                f"""SELECT incident_id, opened_on - DATE '{FIRST_DAY}' AS opened, message,
                           coalesce(resolved_on - DATE '{FIRST_DAY}', {days}) AS resolved
                    FROM internal.alerts WHERE severity = 'page' ORDER BY position"""
            )


def outcome(kind, alerts):
    healthy = range(kind.counted_from, kind.onset if kind.harmful else kind.days)
    false = alerts.filter(pl.col("opened").is_between(healthy.start, healthy.stop - 1))
    true = alerts.filter(pl.col("opened") >= healthy.stop)
    open_days = {day for opened, resolved in alerts["opened", "resolved"].rows() for day in range(opened, resolved)}
    first_of_day = false.unique("opened", keep="first", maintain_order=True)
    return Outcome(
        len(healthy),
        [f"day {opened}: {message}" for opened, message in first_of_day["opened", "message"].rows()],
        len(open_days.intersection(healthy)),
        min([*true["opened"], kind.end - 1]) - kind.onset + 1,
        true["incident_id"].n_unique(),
        max(true["resolved"], default=kind.end) - kind.end + 1,
    )


def false_pages_a_year(outcomes):
    return YEAR * sum(len(found.false_pages) for found in outcomes) / sum(found.healthy_days for found in outcomes)


def share_falsely_open(outcomes):
    return sum(found.days_falsely_open for found in outcomes) / sum(found.healthy_days for found in outcomes)


def main(description, kinds, sudden_kinds, pages_of):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", help="only the kinds whose names contain one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-kind", type=int, default=10)
    parser.add_argument("--show", action="store_true", help="print each false page")
    options = parser.parse_args()
    if unknown := [part for part in options.kinds if not any(part in name for name in kinds)]:
        parser.error(f"no kind's name contains {unknown[0]!r}")
    table, everything, sudden = [], [], []
    for number, (name, kind) in enumerate(kinds.items()):
        if options.kinds and not any(part in name for part in options.kinds):
            continue
        rng = np.random.default_rng([options.seed, number])
        outcomes = [outcome(kind, pages_of(kind, rng)) for _ in range(options.per_kind)]
        everything += outcomes
        sudden += outcomes if kind.harmful and name in sudden_kinds else []
        for message in (message for found in outcomes for message in found.false_pages if options.show):
            print(f"{name}, {message}")
        of_change = np.mean([(found.days_to_page, found.incidents, found.days_to_resolve) for found in outcomes], 0)
        row = [name, f"{false_pages_a_year(outcomes):.1f}", f"{share_falsely_open(outcomes):.0%}"]
        table.append(row + [f"{mean:.1f}" if kind.harmful else None for mean in of_change])
    print_table(None, ["Kind", "False pages a year", "Open", "Days to page", "Incidents", "Days to resolve"], table)
    summary = f"{len(everything)} trials: {false_pages_a_year(everything):.2f} false pages a year"
    summary += f", a page open on {share_falsely_open(everything):.1%} of healthy days"
    if sudden:
        summary += f", a sudden fault paged in {np.mean([found.days_to_page for found in sudden]):.1f} days"
    print(summary)


if __name__ == "__main__":
    main(__doc__, KINDS | SLOW_KINDS, KINDS, pages)
