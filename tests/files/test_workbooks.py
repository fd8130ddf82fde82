from datetime import datetime

import pytest
import xlsxwriter

from recallwatch.errors import InputError
from tests.files.reading import read, save

ROLES = {"id": "id", "at": "time", "score": "probability", "label": "label"}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_a_sheet_reads_like_a_clean_file(tmp_path):
    rows = [
        ["Reviews, week 5"], [], list(ROLES),
        [123456789012, datetime(2026, 2, 1, 23, 30), 0.123456789012345, True],
        ["007", datetime(2026, 2, 2), 1e-7, False],
        [], ["Total", None, 0.12],
    ]  # fmt: skip
    assert read(
        workbook(tmp_path / "a.xlsx", Empty=[], About=[["Filled in by the review team"]], Reviews=rows), ROLES
    ).select(*ROLES).rows() == [
        ("123456789012", datetime(2026, 2, 1, 23, 30), 0.123456789012345, "true"),
        ("007", datetime(2026, 2, 2), 1e-7, "false"),
    ]


def test_what_a_workbook_leaves_open_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["id", "y"], [1, 0]], June=[["id", "y"], [1234567890123456789, 1]])
    with pytest.raises(InputError, match=r"has the sheets 'May', 'June'\. Name one"):
        read(path)
    assert read(path, sheet="May")["id"].to_list() == ["1"]
    with pytest.raises(InputError, match="a spreadsheet has rounded them"):
        read(path, {"id": "id"}, sheet="June")
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(save(tmp_path, "id,y\n1,0\n", "b.xlsx"))
