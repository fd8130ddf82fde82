"""Reading a monitor's rows again, for the few questions that tallies cannot answer."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from recallwatch.config import Config, Monitor
from recallwatch.sources.clock import Horizon
from recallwatch.sources.feed import open_classifier
from recallwatch.tallies.batch import Layout, Resolved, resolve


def read_rows(
    config: Config, monitor: Monitor, days: Collection[date], extra: Sequence[str] = (), as_of: date | None = None
) -> Iterator[tuple[Resolved, Layout]]:
    """The predictions of these days exactly as a run resolves them, a batch at a time.

    Each frame also has the source columns named in `extra`, as `source.<name>`.
    """
    horizon = Horizon.at(monitor.timezone, monitor.lag_days, as_of)
    with (
        TemporaryDirectory(prefix="recallwatch-") as scratch,
        open_classifier(monitor, horizon, Path(scratch), config.memory, extra=extra) as feed,
    ):
        if not (pull := feed.pull(days)):
            return
        for batch in pull.batches(config.memory):
            joined = pull.reader.read(feed.connection, batch)
            if not joined.is_empty():
                found = resolve(joined, pull.reader.layout)
                frame = found.frame.rename({feed.sources.extra[name]: f"source.{name}" for name in extra})
                yield Resolved(frame, found.rows, found.faults, found.live), pull.reader.layout
