"""`recallwatch.open`: a configuration's monitoring tables as polars frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

import polars as pl

from recallwatch.analysis.options import validated
from recallwatch.analysis.window import Span, Window
from recallwatch.config import Config, load_config
from recallwatch.config.places import with_home
from recallwatch.errors import InputError, listing
from recallwatch.notebook import tools
from recallwatch.notebook.display import Page
from recallwatch.notebook.speaking import errors_in_keywords
from recallwatch.report.monitoring import write_monitoring_page
from recallwatch.report.selection import Wishes
from recallwatch.sql import identifier, literal
from recallwatch.store.connection import Store
from recallwatch.store.files import read_store
from recallwatch.store.health import health
from recallwatch.store.report_reads import require_view


class Monitoring:
    """The tables of a configuration's monitors. Each call reads the store as it is then, and never blocks a run."""

    def __init__(self, path: Path, store: str | Path | None) -> None:
        self._path, self._store = path, store
        self.monitors = list(self._config(None).monitors)

    def __repr__(self) -> str:
        return f"<The monitors {listing(self.monitors)} of {self._path}>"

    def _repr_html_(self) -> str | None:
        if not self._config(None).store.exists():
            return None
        shown = self.status().select("monitor", "state", "as_of", "open_incidents", "open_notices")
        return str(shown._repr_html_())

    def metrics(
        self,
        monitor: str | None = None,
        *,
        window_days: int | None = None,
        overall: bool = False,
        first: date | str | None = None,
        last: date | str | None = None,
    ) -> pl.DataFrame:
        """The `metrics` view: a row for each window, slice and class.

        `overall` keeps only the rows about all predictions and classes. `first` and `last` bound `day`.
        """
        wanted = ["segment IS NULL AND class IS NULL"] if overall else []
        wanted += [f"window_days = {int(window_days)}"] if window_days else []
        wanted += [f"day {test} '{_day(day)}'" for test, day in ((">=", first), ("<=", last)) if day]
        return self._view("metrics", monitor, wanted, "day, window_days, segment, segment_value, class")

    def alerts(self, monitor: str | None = None, *, only_open: bool = False) -> pl.DataFrame:
        """The `alerts` view: pages and notices, oldest first."""
        return self._view("alerts", monitor, ["resolved_on IS NULL"] * only_open, "opened_on, alert_id")

    def incidents(self, monitor: str | None = None, *, only_open: bool = False) -> pl.DataFrame:
        """The `incidents` view, oldest first."""
        return self._view("incidents", monitor, ["resolved_on IS NULL"] * only_open, "opened_on, incident_id")

    def causes(self, monitor: str | None = None, *, incident: str | None = None) -> pl.DataFrame:
        """The `causes` view: each incident's findings, the best first."""
        wanted = [f"incident_id = {literal(incident)}"] if incident else []
        return self._view("causes", monitor, wanted, "incident_id, rank")

    def table(self, name: str, monitor: str | None = None) -> pl.DataFrame:
        """Any other view, such as "data_quality" or "confusion_counts"."""
        return self._view(name, monitor, [], None)

    def status(self, monitor: str | None = None) -> pl.DataFrame:
        """A row for each monitor, with what `recallwatch status` says of it."""
        with self._reading(monitor) as (store, config):
            found = health(store, config, datetime.now(UTC))
        rows = [{"monitor": each.monitor, "state": each.state} | asdict(each) for each in found]
        for row, each in zip(rows, found, strict=True):
            del row["reference"]
            row["reference_first"] = min(each.reference.days, default=None)
            row["reference_last"] = max(each.reference.days, default=None)
        sentences = dict.fromkeys(("left_out", "problems", "notes"), pl.List(pl.String))
        return pl.DataFrame(rows, schema_overrides=sentences, infer_schema_length=None)

    def window(
        self,
        monitor: str | None = None,
        *,
        first: date | str | None = None,
        last: date | str | None = None,
        days: int | None = None,
    ) -> Window:
        """Some of a monitor's days, to pass to a decision tool. See `recallwatch.window`."""
        return tools.window(self._path, monitor, first=first, last=last, days=days, store=self._store)

    def report(self, monitor: str | None = None, *, days: int | None = None) -> Page:
        """The page that `recallwatch report` writes."""
        with errors_in_keywords():
            wishes = Wishes(validated(Span, {"days": days}).days)
        return Page(partial(write_monitoring_page, self._config(monitor), wishes=wishes))

    def _config(self, monitor: str | None) -> Config:
        with errors_in_keywords():
            return load_config(self._path, self._store, [monitor] if monitor else None)

    @contextmanager
    def _reading(self, monitor: str | None) -> Iterator[tuple[Store, Config]]:
        config = self._config(monitor)
        with errors_in_keywords(), read_store(config.store) as store:
            yield store, config

    def _view(self, name: str, monitor: str | None, wanted: list[str], order: str | None) -> pl.DataFrame:
        with self._reading(monitor) as (store, config):
            require_view(store, name)
            where = " AND ".join([f"monitor IN ({', '.join(map(literal, config.monitors))})", *wanted])
            by = ", ".join(f"{column} NULLS FIRST" for column in f"monitor, {order}".split(", ")) if order else "ALL"
            return store.frame(f"FROM {identifier(name)} WHERE {where} ORDER BY {by}")


def _day(given: date | str) -> date:
    try:
        return date.fromisoformat(str(given)[:10])
    except ValueError:
        raise InputError(f"{given!r} is not a day. Pass a date, or text such as '2026-03-01'.") from None


def open(config: str | Path = "recallwatch.toml", *, store: str | Path | None = None) -> Monitoring:
    """The monitoring tables of a configuration. `store` names another store than the configured one."""
    return Monitoring(with_home(config).absolute(), store and with_home(store).absolute())
