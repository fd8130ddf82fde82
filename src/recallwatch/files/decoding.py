"""Bytes to text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.workbooks import is_workbook, sheet_as_csv

_GZIP = b"\x1f\x8b"
BLOCK_CHARACTERS = 1 << 22
LONGEST_LINE = 1 << 24


@contextmanager
def open_text(file: Path, format: FileFormat) -> Iterator[IO[str]]:
    """The file's text, with every kind of line end as a line feed."""
    if is_workbook(file):
        yield io.StringIO(sheet_as_csv(file, format.sheet))
        return
    with file.open("rb") as start:  # streams such as Firehose's give their files no extension
        opener = gzip.open if start.read(2) == _GZIP or file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig" if format.encoding == "utf-8" else format.encoding) as text:
            yield text
    except UnicodeError:
        raise wrong_encoding(file, format) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} is not a whole gzip file ({error}). Copy or compress it again.") from None


def wrong_encoding(file: Path, format: FileFormat) -> InputError:
    return InputError(
        f"{file} is not {format.encoding.upper()} text. Save it as UTF-8, or name its encoding with the `encoding` "
        "setting or --encoding: cp1252 for Excel's CSV on Windows, utf-16 for its Unicode Text."
    )


def blocks(text: IO[str], file: Path) -> Iterator[str]:
    """The rest of the text in runs of whole lines."""
    while block := text.read(BLOCK_CHARACTERS):
        rest = text.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise InputError(f"{file} has a line of over {LONGEST_LINE:,} characters. Save it with one row a line.")
        yield block + rest
