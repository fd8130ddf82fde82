"""The places that benchmarks.features puts its rows in. Each gives a monitor's settings for as long as it lasts."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

import duckdb
import polars as pl

from benchmarks.servers import S3, Postgres, postgres_folder
from benchmarks.warehouse import by_day

Tables = Mapping[str, pl.DataFrame]  # the predictions and the labels
Place = Callable[[Path, Tables], AbstractContextManager[str]]


class NotInstalled(Exception):
    """A server that a place needs."""


def files(pattern: str) -> str:
    return "\n".join(f"{side}.file = '{pattern.format(side)}'" for side in ("predictions", "labels"))


@contextmanager
def in_duckdb(folder: Path, tables: Tables) -> Iterator[str]:
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        for name, rows in tables.items():
            warehouse.register("given", rows.to_arrow())
            warehouse.execute(f"CREATE TABLE {name} AS FROM given")
    yield 'database = "warehouse.duckdb"'


@contextmanager
def in_daily_csv(folder: Path, tables: Tables) -> Iterator[str]:
    for name, rows in tables.items():
        (folder / name).mkdir()
        for day, of_day in by_day(rows):
            of_day.write_csv(folder / name / f"{day}.csv")
    yield files("{}")


@contextmanager
def in_workbooks(folder: Path, tables: Tables) -> Iterator[str]:
    for name, rows in tables.items():
        rows.write_excel(folder / f"{name}.xlsx")
    yield files("{}.xlsx")


@contextmanager
def in_delta(folder: Path, tables: Tables) -> Iterator[str]:
    from deltalake import write_deltalake

    for name, rows in tables.items():
        write_deltalake(folder / name, rows.to_arrow())
    yield files("{}")


@contextmanager
def in_iceberg(folder: Path, tables: Tables) -> Iterator[str]:
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
    catalog.create_namespace("ml")
    for name, rows in tables.items():
        catalog.create_table(f"ml.{name}", rows.to_arrow().schema).append(rows.to_arrow())
    yield files("ml/{}")


@contextmanager
def on_s3(_folder: Path, tables: Tables) -> Iterator[str]:
    if not shutil.which("weed"):
        raise NotInstalled("SeaweedFS")
    with S3() as server, patch.dict(os.environ, server.environment):
        for name, rows in tables.items():
            for day, of_day in by_day(rows):
                of_day.write_parquet(content := BytesIO())
                server.put(f"logs/{name}/{day}.parquet", content.getvalue())
        yield files("s3://logs/{}")


@contextmanager
def in_postgres(_folder: Path, tables: Tables) -> Iterator[str]:
    if not postgres_folder():
        raise NotInstalled("PostgreSQL")
    with Postgres() as server, patch.dict(os.environ, WAREHOUSE_URL=server.url()):
        for name, rows in tables.items():
            server.load(name, rows.to_arrow())
        yield 'connection_env = "WAREHOUSE_URL"'


@contextmanager
def in_sqlite(folder: Path, tables: Tables) -> Iterator[str]:
    """With a second database that a run publishes to."""
    from adbc_driver_sqlite import dbapi

    with dbapi.connect(str(folder / "warehouse.db")) as connection, connection.cursor() as cursor:
        for name, rows in tables.items():
            cursor.adbc_ingest(name, rows.to_arrow())
        connection.commit()
    addresses = {f"{name.upper()}_URL": f"sqlite:///{folder}/{name}.db" for name in ("warehouse", "dashboard")}
    with patch.dict(os.environ, addresses):
        yield 'connection_env = "WAREHOUSE_URL"'
