"""Telling Parquet from text, and choosing how a source's files are read."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.config.places import is_on_s3
from recallwatch.errors import InputError
from recallwatch.files.copies import Copies
from recallwatch.files.folders import Listing, matching_files, opened
from recallwatch.files.parquet import ParquetFiles
from recallwatch.files.parquet_copies import ParquetCopies, are_small
from recallwatch.files.typed_text import TypedText
from recallwatch.files.workbooks import WORKBOOK_EXTENSIONS

_TEXT_FORMATS = re.compile(rf"\.(csv|tsv|jsonl?|ndjson|{'|'.join(WORKBOOK_EXTENSIONS)})", re.IGNORECASE)
_OTHER_FORMATS = re.compile(r"\.(numbers|zip|bz2|xz|zst|7z|tar|tgz|feather|arrow|orc|avro|pkl|pickle)$")


def open_files(
    connection: duckdb.DuckDBPyConnection, listing: Listing, format: FileFormat, copies: Copies
) -> ParquetFiles | ParquetCopies | TypedText:
    stamps = listing.stamps.items()
    kinds = {copies.about_file(file, stamp, "", partial(_is_parquet, file)): file for file, stamp in stamps}
    if not _are_parquet(kinds):
        return TypedText(connection, listing, format, copies)
    if copies.kept and are_small(listing):
        return ParquetCopies(connection, listing, copies)
    return ParquetFiles(connection, listing)


def is_text(path: Path) -> bool:
    """Whether a path stands for files whose values have no types. What is fetched from elsewhere has them."""
    if is_on_s3(path):
        return bool(_TEXT_FORMATS.search(path.name))
    is_iceberg = (path / "metadata").is_dir()
    return not is_iceberg and not _are_parquet({_is_parquet(file): file for file in matching_files(path)})


def starts_as_duckdb(start: bytes) -> bool:
    """By a file's first 12 bytes."""
    return start[8:12] == b"DUCK"


def _are_parquet(kinds: Mapping[bool, Path]) -> bool:
    """`kinds` has a file that is, and one that is not, as far as there are any."""
    if len(kinds) > 1:
        raise InputError(f"{kinds[True]} is Parquet but {kinds[False]} is not. Narrow the pattern to one kind of file.")
    return True in kinds


def _is_parquet(file: Path) -> bool:
    if other := _OTHER_FORMATS.search(file.name.lower()):
        raise InputError(
            f"{file}: .{other[1]} files are not read. Save it as CSV, JSON Lines (gzip is fine), Parquet or .xlsx."
        )
    with opened(file) as stream:
        start = stream.read(12)
    if starts_as_duckdb(start):
        raise InputError(f"{file} is a DuckDB database. Give it as a monitor's `database`, with a `table` or `query`.")
    return start[:4] == b"PAR1" or file.suffix.lower() == ".parquet"
