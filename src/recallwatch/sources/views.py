"""The source database's tables and views, and the files that a view or query reads.

DuckDB looks for a relative file in the working folder first, so a view could mean something else in each folder that a
run is started from. A view that names such a file is therefore spelled out, with the path of the one beside the
database. So is one that asks for the time, which is then the same in every query.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from recallwatch.config.places import with_home
from recallwatch.files.folders import folder_values
from recallwatch.sources.watch import files_for
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal, statement

Node = dict[str, Any]  # of the syntax tree that DuckDB's json_serialize_sql gives

_READ_NO_FILE = {"range", "generate_series", "unnest", "repeat", "json_each", "json_tree"}
_NOW = {"now", "current_timestamp", "get_current_timestamp", "transaction_timestamp"}
_BY_CHANCE = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"}
_READER_OF_SUFFIX = {".parquet": "read_parquet", ".csv": "read_csv", ".tsv": "read_csv"} | dict.fromkeys(
    [".json", ".jsonl", ".ndjson"], "read_json"
)
# Each with any ending, such as _auto.
_READERS = ("read_parquet", "parquet_scan", "read_csv", "read_json", "read_ndjson")


class CatalogEntry(NamedTuple):
    path: tuple[str, str, str]  # database, schema and name
    definition: str | None  # a view's CREATE statement

    @property
    def is_view(self) -> bool:
        return self.definition is not None

    @property
    def name(self) -> str:
        _, schema, table = self.path
        return table if schema == "main" else f"{schema}.{table}"

    @property
    def sql(self) -> str:
        return ".".join(map(identifier, self.path))

    def is_called(self, name: str) -> bool:
        database, _, table = self.path
        spellings = [".".join(self.path[start:]) for start in range(len(self.path))] + [f"{database}.{table}"]
        return name.casefold() in map(str.casefold, spellings)


def catalog(workspace: Workspace) -> list[CatalogEntry]:
    """The database's tables and views, those of its main schema first."""
    found = workspace.connection.sql(statement("source_tables")).fetchall()
    return [CatalogEntry((database, schema, name), definition) for database, schema, name, definition in found]


@dataclass(frozen=True)
class Traced:
    relation: str  # SQL to put after FROM, which means the same in every working folder and at every moment
    patterns: list[str]  # of the files that it reads
    is_complete: bool  # false if other things decide its rows too: a macro, another machine, or chance


def trace(workspace: Workspace, relation: str) -> Traced:
    tracer = _Tracer(workspace, catalog(workspace))
    try:
        tree = tracer.visit(tracer.parse(f"FROM {relation}"), "main", frozenset())
        anchored = f"({tracer.spell(tree)})" if tracer.n_anchored else relation
        if tracer.n_anchored:
            workspace.connection.sql(f"FROM {anchored}")  # which fails if a view's columns were named with its schema
    except (duckdb.Error, RecursionError):  # a fault in the SQL itself is reported when that is read
        return Traced(relation, tracer.patterns, is_complete=False)
    return Traced(anchored, tracer.patterns, tracer.is_complete)


@dataclass
class _Tracer:
    workspace: Workspace
    entries: Sequence[CatalogEntry]
    patterns: list[str] = field(default_factory=list)
    is_complete: bool = True
    n_anchored: int = 0  # the relative paths that were made absolute, and the times that were fixed

    def parse(self, query: str) -> Node:
        parsed = json.loads(self.workspace.row(f"SELECT json_serialize_sql({literal(query)})")[0])
        if parsed["error"]:
            raise duckdb.ParserException(parsed["error_message"])
        node: Node = parsed["statements"][0]["node"]
        return node

    def spell(self, query: Node) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query}]})
        return str(self.workspace.row(f"SELECT json_deserialize_sql({literal(tree)})")[0])

    def visit(self, node: Any, schema: str, named: frozenset[str]) -> Any:
        """The tree with its files anchored. `schema` is searched first for tables, and `named` come from WITH."""
        if isinstance(node, list):
            return [self.visit(item, schema, named) for item in node]
        if not isinstance(node, dict):
            return node
        self.is_complete &= not (node.get("function_name") in _BY_CHANCE or node.get("sample"))
        if node.get("type") == "BASE_TABLE":
            return self._table(node, schema, named)
        if node.get("type") == "TABLE_FUNCTION":
            return self._function(node | {"function": self.visit(node["function"], schema, named)})
        called = node.get("function_name") or ".".join(node.get("column_names", ()))
        if called.lower() in _NOW:
            return self._fixed(node)
        for common in node.get("cte_map", {}).get("map", ()):
            common["value"] = self.visit(common["value"], schema, named)
            named |= {common["key"].casefold()}
        return {key: part if key == "cte_map" else self.visit(part, schema, named) for key, part in node.items()}

    def _fixed(self, now: Node) -> Node:
        self.n_anchored += 1
        (instant,) = self.workspace.row("SELECT now()::VARCHAR")
        constant: Node = self.parse(f"SELECT {literal(instant)}::TIMESTAMPTZ")["select_list"][0]
        return constant | {"alias": now["alias"]}

    def _table(self, node: Node, schema: str, named: frozenset[str]) -> Node:
        name = ".".join(node["qualified_name"]["path"])
        if name.casefold() in named:
            return node
        found = (entry for each in (f"{schema}.{name}", name) for entry in self.entries if entry.is_called(each))
        if entry := next(found, None):
            spelled = self._view(entry) if entry.definition else entry.sql
            return self._in_place_of(node, spelled, entry.path[-1])
        file, n_before = Path(name.removesuffix(".gz")), self.n_anchored
        if reader := _READER_OF_SUFFIX.get(file.suffix.lower()):
            call = self._function(self._in_place_of(node, f"{reader}({literal(name)})", file.name.split(".")[0]))
            return call if self.n_anchored > n_before else node
        self.is_complete &= not file.suffix
        return node

    def _view(self, view: CatalogEntry) -> str:
        """A view's name or, if anything in it had to be anchored, its query."""
        definition, n_before = (view.definition or "").encode(), self.n_anchored
        # The first AS that is neither quoted nor part of a name ends "CREATE VIEW name (columns)".
        starts = (start for start, kind in duckdb.tokenize(definition.decode()) if kind == duckdb.token_type.keyword)
        body = next(definition[start:].removeprefix(b"AS ") for start in starts if definition.startswith(b"AS ", start))
        tree = self.visit(self.parse(body.decode()), view.path[1], frozenset())
        if self.n_anchored == n_before:
            return view.sql
        if (head := definition.removesuffix(b"AS " + body).decode().rstrip()).endswith(")"):
            return f"(FROM ({self.spell(tree)}) AS renamed {head[_last_opening(head) :]})"
        return f"({self.spell(tree)})"

    def _in_place_of(self, node: Node, relation: str, default_alias: str) -> Node:
        replacement: Node = self.parse(f"FROM {relation}")["from_table"]
        kept = {key: node[key] for key in ("column_name_alias", "sample")}
        return replacement | kept | {"alias": node["alias"] or default_alias}

    def _function(self, node: Node) -> Node:
        call = node["function"]
        if not call["function_name"].startswith(_READERS):
            self.is_complete &= call["function_name"] in _READ_NO_FILE
            return node
        first, *options = call["arguments"]
        (given,) = self.workspace.row(self.spell(self.parse("SELECT 1") | {"select_list": [first["expression"]]}))
        written = [str(name) for name in (given if isinstance(given, list) else [given])]
        anchored = [self._beside_database(name) for name in written]
        self.patterns += anchored
        self.is_complete &= not any("://" in name for name in written)
        if anchored == written:
            return node
        more = ""
        # Above the database, folders named like year=2026 would now give DuckDB columns too.
        if (folder := self.workspace.folder) and folder_values(folder.parts):
            below = {part for name in anchored for file in files_for(name) for part in file.parent.parts}
            if not folder_values(below - set(folder.parts)):
                more = "" if "hive_partitioning" in json.dumps(options) else ", hive_partitioning = false"
            elif Path.cwd() == folder:
                return node
        self.n_anchored += 1
        (new_call,) = self.parse(f"SELECT f([{', '.join(map(literal, anchored))}]{more})")["select_list"]
        files, *added = new_call["arguments"]
        return node | {"function": call | {"arguments": [files, *options, *added]}}

    def _beside_database(self, name: str) -> str:
        """A name that matches nothing there is left to mean what it does in the working folder."""
        if name.startswith("~"):
            return str(with_home(name))
        beside = str(Path(escape(str(self.workspace.folder or Path.cwd())), name))
        return beside if files_for(beside) else name


def _last_opening(sql: str) -> int:
    encoded = sql.encode()
    start = max(start for start, _ in duckdb.tokenize(sql) if encoded.startswith(b"(", start))
    return len(encoded[:start].decode())
