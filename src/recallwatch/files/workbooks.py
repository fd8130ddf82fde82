"""A spreadsheet's cells as CSV text, so that its titles, totals and values are read as those of any export are."""

import csv
import io
from pathlib import Path
from typing import Any

from recallwatch.errors import InputError, listing

WORKBOOK_EXTENSIONS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def is_workbook(file: Path) -> bool:
    return file.suffix.lower().removeprefix(".") in WORKBOOK_EXTENSIONS


def _sheets(file: Path, only: str | None) -> dict[str, Any]:
    """The cells of the one that is named, or of each that is visible and holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(file) as workbook:
            shown = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            if only and only not in workbook.sheet_names:
                raise InputError(f"{file} has no sheet {only!r}. Set `sheet` or --sheet to one of {listing(shown)}.")
            read = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in ([only] if only else shown)
            }
    except CalamineError as error:
        raise InputError(f"{file} cannot be read as a workbook ({error}). Save it again, with no password.") from None
    filled = {name: cells for name, cells in read.items() if cells.height}
    return {name: cells for name, cells in filled.items() if not _is_a_note(cells)} or filled


def _is_a_note(cells: Any) -> bool:
    """One column of sentences, as a "Read me" sheet is. A list of ids has no spaces."""
    if cells.width > 1:
        return False
    lines = [str(cell) for row in cells.to_python() for cell in row if cell != ""]
    return 2 * sum(" " in line for line in lines) >= len(lines)


def filled_sheets(file: Path) -> list[str]:
    return list(_sheets(file, None))


def sheet_as_csv(file: Path, sheet: str | None) -> str:
    if len(filled := _sheets(file, sheet)) > 1:
        raise InputError(f"{file} has the sheets {listing(filled)}. Name one with the `sheet` setting or --sheet.")
    rows = [row for cells in filled.values() for row in cells.to_python(skip_empty_area=False)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spelled, row) for row in rows)
    return text.getvalue()


def _spelled(cell: object) -> str:
    """A workbook holds every number as a float."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, float):
        return str(cell).replace("\r\n", "\n").replace("\r", "\n")
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:.5E}"  # as the spreadsheet shows it, and as ids are refused
    return str(int(cell)) if cell.is_integer() else repr(cell)
