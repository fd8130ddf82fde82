"""A draft tried on its sources, which are opened just as a run will open them."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta

import polars as pl
from pydantic import ValidationError

from recallwatch.config import Config, Monitor
from recallwatch.config.load import describe
from recallwatch.errors import InputError
from recallwatch.kinds import Classifier, kind_of
from recallwatch.labelling.findings import Findings
from recallwatch.labelling.unstored import weights_and_findings
from recallwatch.onboarding.draft import Draft
from recallwatch.sources.classifier_feed import ClassifierFeed
from recallwatch.sources.clock import Horizon
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import Workspace
from recallwatch.tallies.batch import strata_of
from recallwatch.tallies.label_weights import NO_WEIGHTS
from recallwatch.tallies.schema import POSITIVE
from recallwatch.tallies.strata import score_steps

_MOST_ROWS = 1_000_000  # even at one positive in a thousand, a holdout of 2% then holds enough to be noticed
_MOST_DAYS = 120


@dataclass(frozen=True)
class Trial:
    trouble: str | None = None  # why a run would refuse the draft
    # A binary model's recent rows, counted (`n`, `n_labeled`, `n_positive`) by `decision`, `step` and each column that
    # was asked for, as text under the name `value.<column>`.
    counts: pl.DataFrame = field(default_factory=pl.DataFrame)
    findings: Findings = field(default_factory=Findings)


def try_draft(draft: Draft, workspace: Workspace, columns: Sequence[str] = ()) -> Trial:
    with suppress(OSError):  # paths are resolved through the folder; writing the file will report a fault
        draft.folder.mkdir(parents=True, exist_ok=True)
    try:
        config = Config.model_validate(tomllib.loads(draft.toml()), context={"folder": draft.folder})
        monitor = config.monitors[draft.name]
        kind, horizon = kind_of(monitor), Horizon.at(monitor.timezone, monitor.lag_days)
        assert isinstance(kind, Classifier)  # init proposes no other kind
        feed = kind.survey(workspace, monitor, horizon, {}, dict.fromkeys(columns, Wanted("--holdout", "text")))
        days = feed.survey.predictions.days
        feed.stage(days["day"].tail(3).to_list())
        return _read(feed, monitor, _settled_days(days, draft.wait_days))
    except ValidationError as error:
        return Trial(describe(error))
    except InputError as error:
        return Trial(str(error))


def _settled_days(days: pl.DataFrame, wait_days: int) -> list[date]:
    """The latest whose labels have had time to come. Late labels would look like missing ones."""
    if days.is_empty():
        return []
    settled = days.filter(pl.col("day") <= days["day"][-1] - timedelta(wait_days)).tail(_MOST_DAYS)
    return settled.filter(pl.col("n").cum_sum(reverse=True) - pl.col("n") < _MOST_ROWS)["day"].to_list()


def _read(feed: ClassifierFeed, monitor: Monitor, days: list[date]) -> Trial:
    counts, strata, n_read = [], [], 0
    for found, layout, _ in feed.resolved(days, NO_WEIGHTS):
        strata.append(strata_of(found, layout))
        values = {f"value.{name}": found.frame[column].cast(pl.String) for name, column in feed.binding.extra.items()}
        keys = {"decision": found.rows.decision, "step": score_steps(found.rows), **values}
        rows, label = pl.DataFrame(keys | {"label": found.rows.label}), pl.col("label")
        counts.append(
            (rows if found.live is None else rows.filter(found.live))
            .group_by(*keys)
            .agg(n=pl.len(), n_labeled=(label >= 0).sum(), n_positive=(label == POSITIVE).sum())
            .cast(dict.fromkeys(("n", "n_labeled", "n_positive"), pl.Float64))
        )
        if (n_read := n_read + len(found.rows)) > _MOST_ROWS:
            break
    classes = feed.classes
    _, findings = weights_and_findings(strata, monitor, classes)
    return Trial(None, pl.concat(counts) if counts and classes.binary else pl.DataFrame(), findings)
