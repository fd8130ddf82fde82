"""Reads text through the file reader, as a monitor or a file command does."""

import tempfile
from pathlib import Path

from recallwatch.config.files import FileFormat
from recallwatch.engine import connect
from recallwatch.files.copies import Copies
from recallwatch.files.folders import list_files
from recallwatch.files.relations import open_files

CONNECTION = connect()


def read(path, roles=None, timezone="UTC", **format):
    with tempfile.TemporaryDirectory() as scratch:
        files = open_files(CONNECTION, list_files(path), FileFormat(**format), Copies(Path(scratch)))
        relation = files.relation(dict.fromkeys(files.columns) | (roles or {}), timezone)
        frame = CONNECTION.sql(f"FROM {relation}").pl()
    assert sorted(frame.columns) == sorted(files.columns)
    return frame


def save(folder, content, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def column(folder, values, role, name="value", delimiter="\t", **options):
    """One column of values, read in the given role."""
    lines = [f"row{delimiter}{name}", *(f"{row}{delimiter}{value}" for row, value in enumerate(values))]
    return read(save(folder, "\n".join(lines)), {name: role}, **options)[name]
