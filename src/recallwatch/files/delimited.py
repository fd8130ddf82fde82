"""CSV and TSV files as a table of text."""

import csv
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb

from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.decoding import LONGEST_LINE, blocks, open_text
from recallwatch.files.layout import Layout, split_footer
from recallwatch.sql import identifier, literal

logger = logging.getLogger(__name__)

_SPACES_ONLY = re.compile(r"\n[ \t]+(?=\n)")
_FOOTER_CHARACTERS = 10_000
_REORDERED_HEADER = "a header in another order"


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    layout: Layout


def copy_rows(files: Sequence[DelimitedFile], format: FileFormat, target: Path) -> None:
    """Write the rows of files that share a header to one UTF-8 file, without the lines above and below them."""
    with target.open("w", encoding="utf-8", newline="") as out:
        for file in files:
            with open_text(file.path, format) as text:
                for _ in range(file.layout.first_row_line - 1):
                    text.readline()
                held = ""
                for block in blocks(text, file.path):
                    if len(block) >= _FOOTER_CHARACTERS:  # a short last block may hold only part of the footer
                        out.write(held)
                        held = ""
                    held += _SPACES_ONLY.sub("\n", f"\n{block}")[1:]
                body, footer = split_footer(held.removesuffix("\n") + "\n", file.layout)
                out.write(body)
            if footer and file is files[0]:
                logger.info("%s: left out %r below the table.", file.path.name, " ".join(footer)[:80])


def quotings(layout: Layout) -> list[str]:
    """Ways to quote a field, to be tried in turn: the standard's, Spark's, and none at all, as in much TSV."""
    standard, backslash, none = """quote = '"', escape = '"'""", """quote = '"', escape = '\\'""", "quote = ''"
    return [standard, backslash, none] if layout.delimiter == "\t" else [standard, backslash]


def rows_query(rows: Path, layout: Layout, names: Sequence[str], quoting: str) -> str:
    """With nothing left for DuckDB to detect, a row that does not fit the header is an error, and is never dropped."""
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    named = [(identifier(name), literal(cell.lower())) for name, cell in zip(names, layout.header, strict=True) if cell]
    cells = ", ".join(cell for _, cell in named)
    # Files joined with `cat` repeat their header, byte-order mark and all.
    found = [f"lower(trim({column}, ' \"\ufeff'))" for column, _ in named]
    return f"""
        FROM read_csv({literal(rows)}, auto_detect = false, header = false, strict_mode = true, {quoting},
                      delim = {literal(layout.delimiter)}, new_line = '\\n', max_line_size = {LONGEST_LINE // 8},
                      hive_partitioning = false, columns = {{{columns}}})
        WHERE CASE WHEN (lower({named[-1][0]}) SIMILAR TO {literal(_any_of(layout.header))}) IS NOT TRUE THEN true
                   WHEN [{", ".join(found)}] = [{cells}] THEN false
                   WHEN list_sort([{", ".join(found)}]) = list_sort([{cells}]) THEN error('{_REORDERED_HEADER}')
                   ELSE true END"""


def _any_of(header: Sequence[str]) -> str:
    return " *(" + "|".join(re.sub(r"([!-/:-@[-`{-~])", r"\\\1", cell.lower()) for cell in header if cell) + ") *"


def explain(error: duckdb.Error, files: Sequence[DelimitedFile], format: FileFormat) -> InputError:
    """What is wrong, by the line numbers of the user's own file. Slow, so only used once reading has failed."""
    if _REORDERED_HEADER in str(error):
        return InputError(
            f"{files[0].path} repeats its header further down with the columns in another order. "
            "Keep the parts in files of their own, and name them with a glob."
        )
    for file in files:
        if fault := _first_fault(file, format):
            return InputError(f"{file.path}, {fault}")
    reason = next((line for line in str(error).splitlines() if "line size" in line), str(error).splitlines()[0])
    return InputError(f"{files[0].path} cannot be read as a table ({reason}). Export it again as CSV or Parquet.")


def _first_fault(file: DelimitedFile, format: FileFormat) -> str | None:
    layout, width = file.layout, len(file.layout.header)
    with open_text(file.path, format) as text:
        lines = islice(text, layout.first_row_line - 1, None)
        reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        line = layout.first_row_line
        try:
            for cells in reader:
                is_blank = len(cells) < 2 and not "".join(cells).strip()
                if not is_blank and (len(cells) < width or any(cells[width:])):
                    fields = "fields" if len(cells) > 1 else "field"
                    return (
                        f"line {line:,}, has {len(cells)} {fields}, but the header on line "
                        f"{layout.header_line} has {width}: {layout.delimiter.join(cells)[:100]!r}. Correct or remove "
                        f"that line, and put values that hold {layout.delimiter!r} in double quotes. If fields are "
                        "separated by another character, name it with the `delimiter` setting or --delimiter."
                    )
                line = layout.first_row_line + reader.line_num
        except csv.Error:
            return (
                f"line {line:,}, has a double quote that does not close at the end of its field. "
                'Close it, and write a quote inside a quoted field as "".'
            )
    return None
