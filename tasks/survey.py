"""Looking at a monitor's sources: first at every day, and then at the days that are to be folded."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

import polars as pl

from recallwatch.config import Monitor
from recallwatch.kinds import kind_of
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import Feed, Job
from recallwatch.sources.workspace import Workspace
from recallwatch.tallies.ranks import Detail
from recallwatch.tasks.step import step


@step()
def survey(workspace: Workspace, monitor: Monitor, horizon: Horizon, learned: Mapping[str, str]) -> Feed:
    """Binds the columns, finds the classes and fingerprints each day."""
    return kind_of(monitor).survey(workspace, monitor, horizon, learned)


@step()
def stage(feed: Feed, days: Collection[date], detail: Detail, label_weights: pl.DataFrame) -> Sequence[Job]:
    return feed.stage(days, detail, label_weights)
