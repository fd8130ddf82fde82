"""How many labels `sample` saves, and whether `--recall-within` delivers, in seeded simulations.

python -m benchmarks.sample_trials [--trials N] [--scenario NAME ...]

Each trial draws new rows, picks a sample, labels it from the truth and reads it back with `evaluate`. The
scenario "monitor" starts with no store and no labels, and reads the result from the `metrics` view after a backfill.
"""

import argparse
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from datetime import date
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

import recallwatch
from recallwatch.cli import main as command
from recallwatch.metrics.formulas import Z_95

PREVALENCE, AUC = 0.05, 0.96
SEPARATION = np.sqrt(2) * ndtri(AUC)
CUT = SEPARATION / 2 - logit(PREVALENCE) / SEPARATION  # the evidence at which a calibrated score is a half
DAYS, LAST_DAY = 28, date(2026, 1, 28)
CONFIGURATION = """
[monitors.model]
predictions = { file = "scores.parquet", id = "id" }
labels = { file = "labels.parquet", id = "id", weight = "sample_weight" }
"""


@dataclass(frozen=True)
class Scenario:
    scores: str = "calibrated"  # or "inflated", as after training with class weights, or "rank"
    earlier: str = "none"  # or "queue": every flagged row and 1% of the rest; or "sample": a first one of 1,000
    blind_spot: float = 0.0  # the share of positives that look like negatives
    on_monitor: bool = False
    n: int = 200_000
    margin: float = 0.03

    @property
    def recall(self) -> float:
        return float((1 - self.blind_spot) * ndtr(SEPARATION - CUT) + self.blind_spot * ndtr(-CUT))

    @property
    def uniform_labels(self) -> float:
        """For a margin of 1; it goes by the inverse square of the margin."""
        return Z_95**2 * self.recall * (1 - self.recall) / PREVALENCE


SCENARIOS = {
    "calibrated": Scenario(),
    "monitor": Scenario(on_monitor=True),
    "inflated": Scenario("inflated"),
    "inflated, second round": Scenario("inflated", "sample"),
    "rank": Scenario("rank"),
    "rank, second round": Scenario("rank", "sample"),
    "review queue": Scenario("inflated", "queue"),
    "blind spot": Scenario(blind_spot=0.2),
    "blind spot, second round": Scenario(earlier="sample", blind_spot=0.2),
}


def rows_of(scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    truth = rng.random(scenario.n) < PREVALENCE
    evidence = rng.normal(size=scenario.n) + SEPARATION * (truth & (rng.random(scenario.n) >= scenario.blind_spot))
    log_odds = SEPARATION * (evidence - CUT)
    scores = {"calibrated": expit(log_odds), "inflated": expit(log_odds + 3), "rank": 500 + 40 * evidence}
    flagged = evidence >= CUT
    is_reviewed = (flagged | (rng.random(scenario.n) < 0.01)) & (scenario.earlier == "queue")
    columns = {"id": np.arange(scenario.n), "score": scores[scenario.scores], "prediction": flagged, "truth": truth}
    return pl.DataFrame(columns).with_columns(
        label=pl.when(pl.Series(is_reviewed)).then("truth"), sample_weight=pl.lit(None, pl.Float64)
    )


def with_labels(rows: pl.DataFrame, picked: pl.DataFrame) -> pl.DataFrame:
    """The rows once the picked ones are labelled, and have their weights."""
    joined = rows.update(picked.select("id", "sample_weight"), on="id")
    return joined.with_columns(label=pl.when(pl.col("sample_weight").is_not_null()).then("truth").otherwise("label"))


def trial(scenario: Scenario, seed: int) -> dict[str, float]:
    rows = rows_of(scenario, np.random.default_rng(seed))
    options = {"score_type": "rank" if scenario.scores == "rank" else "probability", "label_weight": "sample_weight"}
    goals = [{"budget": 1000}] if scenario.earlier == "sample" else []
    n_labels = 0
    for turn, goal in enumerate([*goals, {"recall_within": scenario.margin}]):
        picks = recallwatch.sample(rows, seed=2 * seed + turn, **goal, **options)
        rows, n_labels = with_labels(rows, picks.rows), n_labels + picks.n_to_label
    found = recallwatch.evaluate(rows, **options)
    return {"labels": n_labels, "recall": found.recall, "lower": found.recall_lower, "upper": found.recall_upper}


def monitor_trial(scenario: Scenario, seed: int) -> dict[str, float]:
    day = pl.lit(LAST_DAY) - pl.duration(days=pl.col("id") % DAYS)
    rows = rows_of(scenario, np.random.default_rng(seed)).with_columns(predicted_at=day)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (config := folder / "recallwatch.toml").write_text(CONFIGURATION)
        rows.select("id", "predicted_at", "score").write_parquet(folder / "scores.parquet")
        picks = recallwatch.sample(recallwatch.window(config, to_label=True), recall_within=scenario.margin, seed=seed)
        picks.rows.join(rows.select("id", label="truth"), on="id").write_parquet(folder / "labels.parquet")
        with suppress(SystemExit), redirect_stdout(StringIO()):
            command(["backfill", "--config", str(config), "--as-of", str(LAST_DAY)])
        with duckdb.connect(folder / "monitoring.duckdb", read_only=True) as store:
            query = "SELECT recall, recall_lower, recall_upper FROM metrics WHERE day = ? AND window_days = ?"
            [(recall, lower, upper)] = store.execute(query, [LAST_DAY, DAYS]).fetchall()
    return {"labels": picks.n_to_label, "recall": recall, "lower": lower, "upper": upper}


def summary(scenario: Scenario, trials: int) -> dict[str, float]:
    run = monitor_trial if scenario.on_monitor else trial
    found = pl.DataFrame([run(scenario, seed) for seed in range(trials)])
    margin, error = (pl.col("upper") - pl.col("lower")) / 2, pl.col("recall") - scenario.recall
    return found.select(
        pl.col("labels").mean(),
        bias=error.mean(),
        margin=margin.mean(),
        margin_met=(margin <= scenario.margin).mean(),
        within_margin=(error.abs() <= scenario.margin).mean(),
        covered=pl.lit(scenario.recall).is_between("lower", "upper").mean(),
        of_uniform=(pl.col("labels") * margin**2).mean() / scenario.uniform_labels,
    ).row(0, named=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    arguments = parser.parse_args()
    for name in arguments.scenario:
        figures = summary(SCENARIOS[name], arguments.trials)
        print(
            f"{name:26}",
            *(f"{key} {value:.{0 if key == 'labels' else 3}f} " for key, value in figures.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
