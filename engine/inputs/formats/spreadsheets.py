"""Excel and OpenDocument workbooks."""

import datetime
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

lazy from python_calamine import CalamineError, CalamineWorkbook

from ...base import column_types
from ...base.errors import InputError, format_list
from .raw_table import MAX_HEADER_SEARCH_ROWS, HeaderScorer, RawTable, Row
from .sheet_extent import check_sheet_extents


def _convert_cell(cell: Any) -> Any:
    """Restore integers and durations: a sheet stores numbers as floats, and 3:45 as a time of day."""
    if isinstance(cell, datetime.time):
        return f"{cell.hour}:{cell.minute:02}" + f":{cell.second:02}" * bool(cell.second or not cell.hour)
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def open_workbook(path: str, score_header: HeaderScorer) -> RawTable:
    """Read the first sheet whose header has the most known column names."""
    try:
        check_sheet_extents(path)
        with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            rows_by_sheet = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in workbook.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"invalid workbook: {error}") from error
    header_scores = {
        (name, row_index): score_header(list(map(str, row)))
        for name, rows in rows_by_sheet.items()
        for row_index, row in enumerate(rows[:MAX_HEADER_SEARCH_ROWS])
        if any(row)
    }
    if not header_scores:
        raise InputError("empty workbook")
    sheet_name, header_index = max(header_scores, key=header_scores.__getitem__)
    header = [str(_convert_cell(cell)) for cell in rows_by_sheet[sheet_name][header_index]]
    data_rows = [
        list(map(_convert_cell, row))
        for row in rows_by_sheet[sheet_name][header_index + 1 :]
        if row != rows_by_sheet[sheet_name][header_index]
    ]

    def read_rows(indices: list[int]) -> Iterator[Row]:
        return ([row[index] for index in indices] for row in data_rows)

    def infer_types(indices: list[int]) -> list[str | None]:
        return [
            column_types.promote_all_types(column_types.infer_type(row[index]) for row in data_rows)
            for index in indices
        ]

    ignored_sheets = [repr(name) for name, sheet_rows in rows_by_sheet.items() if sheet_rows and name != sheet_name]
    warning = (
        f"only the sheet {sheet_name!r} was read; skipped sheets: {format_list(ignored_sheets, 8)}"
        if ignored_sheets
        else None
    )
    return RawTable(header, len(data_rows), read_rows, infer_types, warning=warning)
