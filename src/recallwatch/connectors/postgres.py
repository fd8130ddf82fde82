"""PostgreSQL, which can also say which parts of a table have changed, without sending their rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from recallwatch.connectors.databases import Database, Entry
from recallwatch.sql import identifier, statement

PART, DIGEST = "recallwatch_part", "recallwatch_digest"  # the two columns that a copy has beside the table's own

# A server that vanishes sends nothing, so without these a run would wait for hours.
_PATIENCE = {"connect_timeout": 15, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 6}
_HASHES_ROWS_FROM = 110000  # the version that has hash functions with a seed
_SPREAD = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, whose multiples have few bits in common
_NO_PART = -(2**31)
_MOST_ID_RANGES = 4096
_FEWEST_IDS_A_RANGE = 256
_PAGES_A_PART = 32
_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Parts:
    """A table cut into parts, such that new rows fall into few of them."""

    rows: str  # a query for its columns, with PART and DIGEST

    @property
    def digests(self) -> str:
        return f"SELECT {PART}, count(*), sum({DIGEST}) FROM ({self.rows}) AS parts GROUP BY 1"

    def rows_in(self, parts: Collection[int]) -> str:
        return f"SELECT * FROM ({self.rows}) AS parts WHERE {PART} = ANY('{{{','.join(map(str, parts))}}}'::int[])"


class Postgres(Database):
    def _url(self, *, read_only: bool) -> str:
        url = self.address.url
        added = [f"{key}={value}" for key, value in _PATIENCE.items() if f"{key}=" not in url]
        # A ? in the password starts no options, and an option's value may hold @ or /.
        has_options = any("?" in url.rpartition(mark)[2] for mark in "@/")
        return url + ("&" if has_options else "?") + "&".join([*added, "fallback_application_name=recallwatch"])

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Every query inside sees the same rows, and none can write. No transaction stays open between two."""
        with super().reading():
            self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield

    def _prepare(self, cursor: Any) -> None:
        cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})

    def entries(self) -> list[Entry]:
        return [Entry(*row.values()) for row in self.table(statement("postgres/tables")).to_pylist()]

    def selected(self, fields: Sequence[pa.Field]) -> list[str]:
        return list(map(_plain, fields))

    @cached_property
    def can_hash_rows(self) -> bool:
        return bool(self._value("SELECT current_setting('server_version_num')::int") >= _HASHES_ROWS_FROM)

    def _value(self, query: str) -> Any:
        return self.table(query).column(0)[0].as_py()

    def parts(self, source: str, fields: Sequence[pa.Field], roles: Mapping[str, str | None], has_pages: bool) -> Parts:
        values = self.selected(fields)
        # Digests are summed, so without the outer hash two rows could swap labels unseen.
        digest = f"hashint8({' # '.join(_hash(field, seed) for seed, field in enumerate(fields, 1))})"
        part = f"coalesce({self._part(source, fields, roles, has_pages)}, {_NO_PART})::int"
        columns = ", ".join(f"{sql} AS {identifier(field.name)}" for sql, field in zip(values, fields, strict=True))
        return Parts(f"SELECT {columns}, {part} AS {PART}, {digest} AS {DIGEST} FROM {source}")

    def _part(self, source: str, fields: Sequence[pa.Field], roles: Mapping[str, str | None], has_pages: bool) -> str:
        """By day; failing that by range of ids, or by place on disk, where new rows go to the end."""
        by_name = {field.name: field for field in fields}
        used = [(by_name[name], role) for name, role in roles.items()]
        if time := next((field for field, role in used if role == "time" and _is_time(field.type)), None):
            if getattr(time.type, "tz", None):  # whose cast would follow the session's zone
                return f"floor(date_part('epoch', {_plain(time)}) / 86400)"
            return f"({_plain(time)})::date - DATE '1970-01-01'"
        if whole := next(
            (field for field, role in used if role in ("id", "time") and pa.types.is_integer(field.type)), None
        ):
            name = identifier(whole.name)
            span = self._value(f"SELECT max({name})::float8 - min({name})::float8 FROM {source}")
            width = 1 << max(int(span or 0) // _MOST_ID_RANGES, _FEWEST_IDS_A_RANGE - 1).bit_length()
            return f"({name}::bigint / {width}) % {2**31}"
        return f"(ctid::text::point)[0]::bigint / {_PAGES_A_PART}" if has_pages else "0"


def _is_time(type: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(type) or pa.types.is_date(type))


def _plain(field: pa.Field) -> str:
    """The driver has no Arrow type for such as uuid, numeric and enums, and overflows on an infinite time."""
    name, type = identifier(field.name), field.type
    is_own_type = b"ADBC:postgresql:typname" in (field.metadata or {})
    if _is_time(type):
        return f"CASE WHEN isfinite({name}) THEN {name} END"
    if pa.types.is_nested(type):
        return f"to_json({name})::text"
    is_plain = pa.types.is_integer(type) or pa.types.is_floating(type) or type in (pa.bool_(), pa.binary())
    return name if is_plain and not is_own_type else f"{name}::text"


def _hash(field: pa.Field, seed: int) -> str:
    """Each type's own function is several times as quick as hashing the row's text."""
    name, type = identifier(field.name), field.type
    if getattr(type, "tz", None):
        function, value = "hashfloat8extended", f"date_part('epoch', {name})"
    elif _is_time(type):
        function, value = "timestamp_hash_extended", f"{name}::timestamp"
    elif _plain(field) != name or type in (pa.bool_(), pa.binary()):
        # Another collation may ignore letter case.
        function, value = "hashtextextended", f'{_plain(field)}::text COLLATE "C"'
    elif pa.types.is_integer(type):
        function, value = "hashint8extended", f"{name}::int8"
    else:
        function, value = "hashfloat8extended", f"{name}::float8"
    # A float's zero hashes to the seed itself, so seeds must not cancel, nor be what null gives.
    return f"coalesce({function}({value}, {seed * _SPREAD % 2**63}), {seed * _SPREAD * _SPREAD % 2**63})"
