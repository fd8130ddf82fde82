"""Where the table is in a delimited file: its delimiter, its header, and the lines around it that are not rows."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from recallwatch.errors import InputError
from recallwatch.files.names import column_key

# Where two fit equally the rarer wins: commas also turn up in numbers and titles.
DELIMITERS = ("\t", ";", "|", ",")
SAMPLE_ROWS = 200
_LONGEST_FOOTER = 30
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*\n', re.IGNORECASE)
_VALUE = re.compile(r"[-+$€£(.,]*\d[\d\s.,:/%+eETZ)-]*|true|false|yes|no|nan?|n/a|null|.*:", re.IGNORECASE)
_UNIT_OR_RULE = re.compile(r"[-=:+_ ]*|[%$€£#]|\(.*\)|\[.*\]")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_NOTE = re.compile(r"```|[#(].*|.*[^\W\d_]{2}.*[ :].*|.* [^\W\d_]{3}.*")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: Sequence[str]
    header_line: int
    first_row_line: int
    # Values of the first rows, to tell a class called "total" from a row of totals.
    usual_values: Sequence[str]


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    first_line: int
    last_line: int


def find_layout(head: str, file: Path, delimiter: str | None) -> Layout:
    """The layout of a file that starts with the whole lines in `head`."""
    if declared := _SEPARATOR_LINE.match(head):
        delimiter, head = delimiter or declared[1], head[declared.end() - 1 :]
    readings = []
    for candidate in [delimiter] if delimiter else DELIMITERS:
        rows = _rows(head, candidate)
        header = _find_header(rows)
        if header is not None:
            below = [row for row in rows if row.first_line > header.last_line and any(row.cells)]
            fitting = sum(len(row.cells) >= len(header.cells) >= _used_width(row.cells) for row in below)
            share_fitting = (fitting + 0.5) / (len(below) + 1)  # with few rows below, that all fit says less
            readings.append((share_fitting, -header.first_line, candidate, header, below))
    if readings:
        *_, delimiter, header, below = max(readings, key=lambda reading: reading[:2])
    else:
        delimiter = delimiter or ","
        header, below = _only_column(_rows(head, delimiter), file), []
    names = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in header.cells]
    names[0] = names[0].removeprefix("# ")
    if all(_VALUE.fullmatch(name) for name in names if name) and names != [str(n) for n in range(len(names))]:
        raise InputError(f"{file} has no header: line {header.first_line} holds values. Add a line of column names.")
    last_line = header.last_line
    # Classes such as + and -, or (A) and (B), look like units too, but then so do other rows.
    unit_rows = [row for row in below if all(map(_UNIT_OR_RULE.fullmatch, row.cells))]
    if len(below) > 1 and unit_rows == below[:1]:
        last_line = below[0].last_line
    usual = sorted({cell.casefold() for row in below[:-2] for cell in row.cells if _TOTAL.fullmatch(cell)})
    return Layout(delimiter, tuple(names), header.first_line, last_line + 1, usual)


def _only_column(rows: list[_Row], file: Path) -> _Row:
    """The header of a file with one column, such as a list of ids."""
    filled = [row for row in rows if any(row.cells)]
    if not filled:
        raise InputError(f"{file} starts with no column names. Check the export that wrote it.")
    widths = {len(re.split(r"[\s,;:]+", row.cells[0])) for row in filled}
    if len(filled) > 1 and len(widths) == 1 and widths != {1}:
        raise InputError(
            f"{file} has lines such as {filled[0].cells[0][:80]!r} that read as one field. "
            "Name the character between fields with the `delimiter` setting or --delimiter."
        )
    return filled[0]


def split_footer(text: str, layout: Layout) -> tuple[str, list[str]]:
    """The text without the notes and totals below its last row, and those lines."""
    body = text
    footer: list[str] = []
    # With one column, a note cannot be told from a value.
    while len(layout.header) > 1 and (filled := len(body.rstrip(f"\n {layout.delimiter}"))):
        body = body[: body.index("\n", filled) + 1]
        above, _, line = body[:-1].rpartition("\n")
        if line.count('"') % 2 or len(footer) == _LONGEST_FOOTER:
            break
        cells = [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=layout.delimiter), [])]
        set_apart = bool(above) and not above[above.rfind("\n") + 1 :].strip(f" {layout.delimiter}")
        if not (any(cells) and _is_footer(cells, layout, set_apart)):
            break
        footer.append(line.strip(layout.delimiter))
        body = above + "\n"
    return body, footer[::-1]


def _is_footer(cells: list[str], layout: Layout, set_apart: bool) -> bool:
    first, *others = filter(None, cells)
    if _TOTAL.fullmatch(first) and first.casefold() not in layout.usual_values:
        return all(_VALUE.fullmatch(cell) for cell in others)
    is_alone = len(cells) == 1 or (set_apart and not others)
    return (is_alone and bool(_NOTE.fullmatch(first))) or (first.startswith("#") and len(cells) < len(layout.header))


def _rows(head: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
    rows: list[_Row] = []
    try:
        for cells in islice(reader, SAMPLE_ROWS):
            first_line = rows[-1].last_line + 1 if rows else 1
            rows.append(_Row([cell.strip().lstrip("\ufeff") for cell in cells], first_line, reader.line_num))
    except csv.Error:  # a field past the csv module's limit: the rows before it will do
        pass
    return rows


def _used_width(cells: list[str]) -> int:
    return max((position for position, cell in enumerate(cells, 1) if cell), default=0)


def _find_header(rows: list[_Row]) -> _Row | None:
    """The row that names most of the columns that hold data. The first column may be an index with no name."""
    wide = [row for row in rows if len(row.cells) > 1 and any(row.cells)]
    if not wide:
        return None
    width = Counter(len(row.cells) for row in reversed(wide)).most_common(1)[0][0]
    filled = Counter(position for row in wide for position, cell in enumerate(row.cells) if cell and position)
    columns = {position for position, count in filled.items() if 2 * count >= max(filled.values())}

    values = Counter(position for row in wide for position, cell in enumerate(row.cells) if _VALUE.fullmatch(cell))
    # Above a column of words, "true" and "2026" are names like any other.
    of_values = {position for position in columns if 2 * values[position] >= filled[position]}

    def named(row: _Row) -> int:
        cells = [(position, cell) for position, cell in enumerate(row.cells) if position in columns and cell]
        names = {cell for position, cell in cells if not (position in of_values and _VALUE.fullmatch(cell))}
        return len(names) if cells else -1

    counts = [named(row) for row in wide]
    best = [row for row, count in zip(wide, counts, strict=True) if count == max(counts)]
    if 2 * len(best) > len(wide):  # the rows are words too
        return next((row for row in best if not row.cells[0].startswith("#")), best[0])
    # Export details such as "Model,fraud v2" can name as many columns, but a blank line or a comment mark ends them.
    blank = {row.last_line for row in rows if not any(row.cells)}
    leading = [row for row in best if row.first_line <= best[0].last_line + 10]
    header = max(
        leading,
        key=lambda row: (
            len(row.cells) == width,
            not _VALUE.fullmatch(row.cells[0]),
            not row.cells[0].startswith("#"),
            row.first_line - 1 in blank,
            -row.first_line,
        ),
    )
    # Where files were joined, a later header may name more columns. Taking it would lose the rows above it.
    names = {column_key(cell) for cell in header.cells if cell}
    above = (row for row in wide if row.last_line < header.first_line - 1)
    return next((row for row in above if len(names & set(map(column_key, row.cells))) > 1), header)
