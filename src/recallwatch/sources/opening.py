"""From where a source is said to be, to the kind of table that reads it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from recallwatch.config.files import FileFormat
from recallwatch.config.places import in_full, is_on_s3
from recallwatch.config.sources import Source
from recallwatch.connectors.databases import Entry
from recallwatch.connectors.lakes import lake_at, local_names
from recallwatch.connectors.s3 import Bucket
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.sources.downloads import download
from recallwatch.sources.fetched import LakeTable, RemoteTable
from recallwatch.sources.local import DatabaseTable, FileTable, FrameTable, QueryTable
from recallwatch.sources.tables import Table
from recallwatch.sources.views import CatalogEntry, catalog
from recallwatch.sources.workspace import Workspace


def open_source(workspace: Workspace, source: Source, side: str) -> Table:
    """The table that a monitor's `predictions`, `labels` or `images` section names."""
    if source.file:
        return open_path(workspace, source, source.file)
    if source.query:
        query = source.query.strip().rstrip("; \n\t")
        if workspace.connection_env:
            return RemoteTable(workspace, source, f"The {side} query", f"({query}\n) AS given")
        return QueryTable(workspace, source, query, side)
    name, entries = source.table or side, tables_of(workspace)
    for entry in sorted(entries, key=lambda entry: entry.name != name):
        if entry.is_called(name):
            return open_entry(workspace, source, entry)
    names = [entry.name for entry in entries]
    raise InputError(
        f"{workspace.database or workspace.remote.title} has no table or view {name!r}.{suggestion(name, names)} "
        f"It has {listing(names, 30)}. Set {side}.table to one of these."
    )


def tables_of(workspace: Workspace) -> Sequence[Entry | CatalogEntry]:
    """The tables and views of the workspace's database."""
    if not workspace.connection_env:
        return catalog(workspace) if workspace.database else []
    database = workspace.remote
    with database.explained(f"{database.title} cannot be read"), database.reading():
        return database.entries()


def open_entry(workspace: Workspace, format: FileFormat, entry: Entry | CatalogEntry) -> Table:
    if isinstance(entry, CatalogEntry):
        return DatabaseTable(workspace, format, entry)
    source = workspace.remote.quoted(entry.schema, entry.table)
    return RemoteTable(workspace, format, f"Table {entry.name!r}", source, has_pages=entry.has_pages)


def open_path(workspace: Workspace, format: FileFormat, path: Path) -> Table:
    """A file, folder or pattern, or a Delta or Iceberg table; here or on S3."""
    place = in_full(path)
    bucket = Bucket(place) if is_on_s3(place) else None
    names_in = bucket.names_in if bucket else local_names
    if place not in workspace.lakes and (lake := lake_at(place, names_in)):
        workspace.lakes[place] = lake(place, names_in)
    if place in workspace.lakes:
        return LakeTable(workspace, format, workspace.lakes[place])
    return FileTable(workspace, format, path, download(workspace, bucket, place) if bucket else None)


def open_data(workspace: Workspace, data: Any, format: FileFormat) -> Table:
    """The file or frame that a decision tool is given."""
    if isinstance(data, str | PathLike):
        return open_path(workspace, format, Path(data))
    return FrameTable(workspace, format, data)
