"""From a variable that holds an address, to the kind of database that it names."""

from recallwatch.connectors.addresses import Address
from recallwatch.connectors.databases import Database, Sqlite
from recallwatch.connectors.postgres import Postgres


def open_database(variable: str, setting: str, *, read_only: bool) -> Database:
    address = Address.from_variable(variable, setting)
    return {"postgresql": Postgres, "sqlite": Sqlite}.get(address.driver, Database)(address, read_only=read_only)
