"""JSON Lines files, and files of one JSON array, as a table of text."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.decoding import BLOCK_CHARACTERS, blocks, open_text
from recallwatch.files.names import ColumnNames
from recallwatch.files.paths import json_pointer
from recallwatch.sql import identifier, literal, statement

Shape = Literal["array", "newline_delimited", "unstructured"]  # as DuckDB names them
LINES: Shape = "newline_delimited"

MAX_KEYS = 2000
_ORDERING_ROWS = 100  # columns are in the order of their keys in so many records
_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def is_json(file: Path, head: str) -> bool:
    return bool(_START.match(head) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file.name, re.IGNORECASE))


def shape_of(head: str) -> Shape:
    """Streams such as Firehose put no line break between records, and other writers put many inside one."""
    head = head.lstrip()
    if head.startswith("["):
        return "array"
    try:
        _, end = json.JSONDecoder().raw_decode(head)
    except (ValueError, RecursionError):
        return "unstructured" if head.startswith("{\n") else LINES
    return "unstructured" if "\n" in head[:end] or re.match(r" *\{", head[end:]) else LINES


def copy_records(files: Sequence[Path], format: FileFormat, shape: Shape, target: Path) -> None:
    with target.open("w", encoding="utf-8", newline="") as out:
        for file in files:
            with open_text(file, format) as text:
                # Any other shape is often one long line.
                out.writelines(iter(lambda: text.read(BLOCK_CHARACTERS), "") if shape != LINES else blocks(text, file))
            out.write("\n")


def records_query(connection: duckdb.DuckDBPyConnection, records: Path, shape: Shape, names: ColumnNames) -> str:
    """A column for every key of any record. An object or a list inside one stays JSON text."""
    source = f"read_json_objects({literal(records)}, format = '{shape}', hive_partitioning = false)"
    found = connection.sql(statement("files/json_keys", source=source, limit=MAX_KEYS + 1)).fetchall()
    [(in_order,)] = connection.sql(
        f"SELECT flatten(list(json_keys(json))) FROM (FROM {source} LIMIT {_ORDERING_ROWS})"
    ).fetchall()
    keys = dict.fromkeys(filter(None, [*(in_order or ()), *(key for (key,) in found)]))
    if not 0 < len(keys) <= MAX_KEYS:
        raise InputError(f"the records have {f'over {MAX_KEYS:,} different' if keys else 'no'} keys")
    spellings: dict[str, list[str]] = {}
    for position, key in enumerate(keys, 1):
        spellings.setdefault(names.add(key), []).append(f"fields[{position}]")
    columns = ", ".join(f"coalesce({', '.join(fields)}) AS {identifier(name)}" for name, fields in spellings.items())
    fields = f"json_extract_string(json, [{', '.join(literal(json_pointer(key)) for key in keys)}])"
    return f"SELECT {columns} FROM (SELECT {fields} AS fields FROM {source})"


def explain(error: Exception, files: Sequence[Path], format: FileFormat, shape: Shape) -> InputError:
    """What is wrong, by the line numbers of the user's own file. Slow, so only used once reading has failed."""
    cure = "Write one JSON object a line, with the column names as its keys."
    for file in files if shape == LINES else []:
        with open_text(file, format) as text:
            for number, line in enumerate(text, 1):
                try:
                    if line.strip() and not isinstance(json.loads(line), dict):
                        raise ValueError
                except (ValueError, RecursionError):
                    return InputError(f"{file}, line {number:,}, is not a JSON object: {line.strip()[:80]!r}. {cure}")
    reason = re.sub(r' in file "[^"]*"', "", str(error).splitlines()[0]).rstrip(". ")
    return InputError(f"{files[0]} cannot be read as JSON records: {reason}. {cure}")
