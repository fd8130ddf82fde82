"""A spreadsheet's cells as CSV text, so that its titles, totals and values are read as those of any export are."""

import csv
import io
from pathlib import Path

from recallwatch.errors import InputError, listing

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def is_workbook(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES


def sheet_as_csv(file: Path, sheet: str | None) -> str:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(file) as workbook:
            shown = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            if sheet and sheet not in workbook.sheet_names:
                raise InputError(f"{file} has no sheet {sheet!r}. Set `sheet` or --sheet to one of {listing(shown)}.")
            filled = {
                name: cells
                for name in ([sheet] if sheet else shown)
                if (cells := workbook.get_sheet_by_name(name, load_merged_cells=False)).height
            }
            if len(filled) > 1:
                raise InputError(
                    f"{file} has the sheets {listing(filled)}. Name one with the `sheet` setting or --sheet."
                )
            rows = [row for cells in filled.values() for row in cells.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise InputError(f"{file} cannot be read as a workbook ({error}). Save it again, with no password.") from None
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
