"""A fraud model whose days can be made to go wrong in chosen ways."""

from datetime import datetime

import numpy as np
import polars as pl

from tests.support import FIRST_DAY, Project, day

REGIONS = ["north", "south", "west"]
on, region = pl.col("day"), pl.col("region")
positive = pl.col("label") == 1


def traffic(days, per_day=600, prevalence=0.25, seed=0, delay=0):
    """One row per prediction. `evidence` becomes its score, and `noise` is the evidence that a negative would have.

    With a `delay`, positives are confirmed after negatives, and the missed ones last of all.
    """
    rng, n = np.random.default_rng(seed), days * per_day
    label, noise = rng.random(n) < prevalence, rng.normal(size=n)
    evidence = noise + 2.5 * label
    wait = rng.random(n) * np.where(label, np.where(evidence > 1.7, 0.7, 1), 0.3) * (delay + 1)
    return pl.DataFrame(
        {
            "prediction_id": np.arange(n),
            "day": np.repeat(np.arange(days), per_day),
            "region": rng.choice(REGIONS, n, p=[0.5, 0.3, 0.2]),
            "label": label.astype(np.int8),
            "noise": noise,
            "evidence": evidence,
            "luck": rng.random(n),
            "wait": wait.astype(int),
        }
    ).with_columns(prior=np.log(prevalence / (1 - prevalence)), stretch=1.0)


def missing(rows, share, where):
    """A share of the positives look like negatives."""
    unseen = where & (pl.col("luck") < share)
    return rows.with_columns(evidence=pl.when(unseen).then("noise").otherwise("evidence"))


def stretched(rows, factor, where):
    return rows.with_columns(stretch=pl.when(where).then(factor).otherwise("stretch"))


def scored(rows):
    logit = pl.col("stretch") * (pl.col("prior") + 2.5 * pl.col("evidence") - 2.5**2 / 2)
    noon = pl.lit(datetime(2025, 1, 1, 12)) + pl.duration(days="day")
    return rows.with_columns(
        score=1 / (1 + (-logit).exp()), predicted_at=noon, labeled_at=noon + pl.duration(days="wait")
    )


def tables(rows, labelled=True, timed=True):
    rows = rows if "score" in rows.columns else scored(rows)
    return {
        "predictions": rows.drop("label", "labeled_at"),
        "labels": rows.filter(labelled).select("prediction_id", "label", *["labeled_at"] * timed),
    }


def target(**keys):
    return "[[monitors.model.targets]]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


def incidents(pages):
    """The day on which each opened."""
    return pages.group_by("incident_id").agg(pl.col("opened").min())["opened"].sort().to_list()


class Scene(Project):
    def __init__(self, folder, rows, settings='segments = ["region"]', **options):
        super().__init__(folder, settings, **tables(rows, **options))
        self.last = rows["day"].max()

    def replay(self, last=None):
        self.backfill(day(self.last if last is None else last))
        return self.pages()

    def alerts(self, where="true", store=None):
        """With days as numbers: `started`, `opened` and `resolved`."""
        days = ", ".join(f"{name}_on - DATE '{FIRST_DAY}' AS {name}" for name in ("started", "opened", "resolved"))
        return self.query(f"SELECT *, {days} FROM alerts WHERE {where} ORDER BY opened_on, alert_id", store)

    def pages(self):
        return self.alerts("severity = 'page'")

    def events(self):
        return self.query("FROM internal.events WHERE severity = 'page' ORDER BY position")
