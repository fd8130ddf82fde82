"""Simulated models whose truth is known: healthy ones of many shapes, and ones that go wrong on a known day."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

FIRST_DAY, YEAR = date(2022, 1, 1), 365


@dataclass(frozen=True)
class Kind:
    harmful: bool = False
    days: int = 240
    onset: int = 150  # of the change
    lasts: int = 45  # days, for a harmful change; any other is for good
    counted_from: int = 14  # pages before this day are not counted
    rows: int = 1000  # on a day with predictions
    every: int = 1  # days from one batch of predictions to the next
    prevalence: float = 0.1
    slices: int = 4
    classes: int = 2
    shock: float = 0.03  # standard deviation of a day's log odds
    memory: float = 0.3  # correlation of one day's shock with the next's
    season: float = 0  # amplitude of a yearly cycle in the log odds, which the model does not know of
    odd_days: float = 0  # share of days whose log odds move by 0.5
    burst: float = 1  # mean number of copies of a positive row
    delay: float = 0  # mean age of a positive's label; negatives take a third of it
    weighted: bool = False  # one negative in ten is kept, and weighs ten
    reviewed: float = 1  # share of unflagged rows that are kept, with weights to match
    score_type: str = "probability"  # or "rank", or "none" for decisions only
    # Each of these is (before, during the change).
    blind: tuple[float, float] = (0, 0)  # share of positives that look like negatives
    mistaken: tuple[float, float] = (0, 0)  # share of negatives that look like positives
    stretch: tuple[float, float] = (1, 1)  # of the logits
    mix: tuple[float, float] = (0, 0)  # a shift in risk that the model knows about
    separation: tuple[float, float] = (2.5, 2.5)
    hard_share: tuple[float, float] = (0, 0)  # of the traffic, in one more slice that the model was always worse at
    threshold: tuple[float, float] = (0.5, 0.5)
    gradual: bool = False  # the change builds up over its days
    model_knows: bool = True  # of a change in separation
    only_last_slice: bool = False

    @property
    def end(self):
        """The first day after the change."""
        return self.onset + self.lasts if self.harmful else self.days


def daily_shocks(kind, rng):
    shock = rng.normal(size=kind.days)
    for day in range(1, kind.days):
        shock[day] = kind.memory * shock[day - 1] + np.sqrt(1 - kind.memory**2) * shock[day]
    cycle = np.cos(2 * np.pi * (np.arange(kind.days) / YEAR - rng.random()))
    odd = (rng.random(kind.days) < kind.odd_days) * rng.choice([-0.5, 0.5], kind.days)
    return kind.shock * shock + kind.season * cycle + odd


def generate(kind, rng):
    """One row per prediction, with its label."""
    days = np.arange(0, kind.days, kind.every)
    day = np.repeat(days, rng.poisson(kind.rows * rng.lognormal(0, 0.15, len(days))))
    n, region = len(day), rng.integers(kind.slices, size=len(day))
    changed = (day >= kind.onset) & (day < kind.end)
    changed &= (region == kind.slices - 1) | (not kind.only_last_slice)
    progress = changed * ((day - kind.onset + 1) / (kind.end - kind.onset) if kind.gradual else 1)
    pairs = kind.blind, kind.mistaken, kind.stretch, kind.mix, kind.separation, kind.hard_share
    blind, mistaken, stretch, mix, separation, hard_share = (
        (before + progress * (after - before))[:, None] for before, after in pairs
    )
    is_hard = rng.random((n, 1)) < hard_share
    region, separation = np.where(is_hard[:, 0], kind.slices, region), separation - is_hard

    # Class 1 is the one that changes. With two classes, class 0 has no evidence of its own.
    is_one, has_evidence = np.arange(kind.classes) == 1, (np.arange(kind.classes) > 0) | (kind.classes > 2)
    prior = is_one * (mix + (np.log(kind.prevalence / (1 - kind.prevalence)) if kind.classes == 2 else 0))
    label = (prior + is_one * daily_shocks(kind, rng)[day, None] + rng.gumbel(size=(n, kind.classes))).argmax(1)
    luck = rng.random((n, 1))
    visible = np.where(label[:, None] == np.arange(kind.classes), ~(is_one & (luck < blind)), luck < mistaken)
    believed = separation if kind.model_knows else kind.separation[0]
    evidence = rng.normal(size=(n, kind.classes)) + visible * separation
    logits = stretch * (prior + has_evidence * (believed * evidence - believed**2 / 2))
    scores = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    delay = rng.gamma(2, np.where(label == 1, kind.delay, kind.delay / 3) / 2).astype(int)
    rows = pl.DataFrame({"day": day, "region": region, "label": label, "delay": delay})
    rows = _with_outputs(rows, scores, kind, rng)
    copies = np.where(rows["label"] == 1, rng.geometric(1 / kind.burst, len(rows)), 1)
    noon = pl.lit(datetime.combine(FIRST_DAY, time(12))) + pl.duration(days="day")
    return rows[np.repeat(np.arange(len(rows)), copies)].with_columns(
        prediction_id=pl.int_range(pl.len()), predicted_at=noon, labeled_at=noon + pl.duration(days="delay")
    )


def _with_outputs(rows, scores, kind, rng):
    if kind.classes > 2:
        return rows.hstack(pl.DataFrame(scores, [f"score_{code}" for code in range(kind.classes)], orient="row"))
    if kind.score_type == "none":
        rows = rows.with_columns(prediction=scores.argmax(1))
    else:
        rows = rows.with_columns(score=scores[:, 1] * (100 if kind.score_type == "rank" else 1))
    kept = np.where(kind.weighted & (rows["label"] == 0).to_numpy(), 0.1, 1)
    kept *= np.where(scores.argmax(1) == 0, kind.reviewed, 1)
    return rows.with_columns(weight=1 / kept).filter(rng.random(len(rows)) < kept)


def configuration(kind):
    """The settings that the model's owner would write, for rows in trial.parquet."""
    lines = ["[monitors.trial]", 'segments = ["region"]']
    lines += [f'{side}.file = "trial.parquet"' for side in ("predictions", "labels")]
    if kind.classes > 2:
        return "\n".join([*lines, *(f'predictions.scores.{code} = "score_{code}"' for code in range(kind.classes))])
    before, after = (value * (100 if kind.score_type == "rank" else 1) for value in kind.threshold)
    if kind.score_type != "none":
        moved_on = FIRST_DAY + timedelta(kind.onset)
        lines.append(f"threshold = [{{ value = {before} }}, {{ from = {moved_on}, value = {after} }}]")
    if kind.score_type == "rank":
        lines.append('predictions.score_type = "rank"')
    if kind.weighted or kind.reviewed < 1:
        lines.append('predictions.weight = "weight"')
    return "\n".join(lines)
