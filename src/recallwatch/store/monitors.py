"""All of a monitor's rows as one thing: whether they are half updated, and moving them between stores."""

from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path

from recallwatch.sql import literal, statement
from recallwatch.store.connection import Store
from recallwatch.store.state import StoredState
from recallwatch.store.tallies import on_days

Changes = Mapping[str, str]  # for each table that differs, SQL that is true of the rows that may


class Underway(StoredState, frozen=True):
    """A draft has this from before the first change to a monitor's rows until its run is recorded."""

    stored_as = "underway"


def underway(store: Store) -> list[str]:
    return [name for (name,) in store.rows("SELECT monitor FROM internal.facts WHERE name = ?", Underway.stored_as)]


def delete_monitors(store: Store, monitors: Collection[str]) -> None:
    for table in _tables(store):
        store.execute(f"DELETE FROM internal.{table} WHERE {_one_of(monitors)}")


def take_monitors(store: Store, monitors: Collection[str], source: Path, changes: Changes | None = None) -> None:
    """Gives them the rows that they have in the store at `source`, which is of the same format."""
    with store.attached(source, read_only=True) as other, store.transaction():
        for table, where in (dict.fromkeys(_tables(store), "true") if changes is None else changes).items():
            rows = f"internal.{table} WHERE {_one_of(monitors)} AND {where}"
            store.execute(f"DELETE FROM store.{rows}; INSERT INTO store.internal.{table} FROM {other}.{rows}")


def copy_monitor(store: Store, monitor: str, target: Path) -> None:
    """Into a new store that has no other."""
    with closing(Store(target, read_only=False)) as empty:
        empty.migrate()
    with store.attached(target, read_only=False) as other, store.transaction():
        for table in _tables(store):
            rows = f"store.internal.{table} WHERE monitor = {literal(monitor)}"
            store.execute(f"INSERT INTO {other}.internal.{table} FROM {rows}")


def changes_since(store: Store, earlier: Path) -> Changes:
    changes = {}
    with store.attached(earlier, read_only=True) as other:
        for table, has_days in _tables(store).items():
            query = statement("changed_days", table=table, other=other, day="day" if has_days else "NULL")
            if days := {day for (day,) in store.rows(query)}:
                changes[table] = "true" if None in days else on_days(days)
    return changes


def _tables(store: Store) -> dict[str, bool]:
    return dict(store.rows(statement("monitor_tables")))


def _one_of(monitors: Collection[str]) -> str:
    return f"monitor IN ({', '.join(map(literal, monitors))})"
