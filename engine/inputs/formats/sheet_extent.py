"""Reject workbooks with a huge, mostly empty used range, because calamine allocates every cell in the range."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO

from ...base.errors import InputError

_MAX_EMPTY_CELL_COUNT, _MIN_DENSITY = 5_000_000, 0.05
_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')
_ODS_ELEMENT = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)((?: [^<>]*)?)/?>")
_ODS_REPEAT = re.compile(rb'-repeated="(\d{1,9})"')
type Extent = tuple[int, int, int]  # (row_count, column_count, non-empty cell count)


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield chunks of `file` that end at XML tag boundaries."""
    remainder = b""
    while data := file.read(2**22):
        chunk, separator, remainder = (remainder + data).rpartition(b">")
        remainder = remainder[-(2**16) :]
        yield chunk + separator


def _measure_xlsx_sheet(file: IO[bytes]) -> Iterator[Extent]:
    row_count = cell_count = 0
    column_names: set[bytes] = set()
    for cell_references in filter(None, map(_XLSX_CELL.findall, _read_chunks(file))):
        column_names.update(column_name for column_name, _ in cell_references)
        row_count, cell_count = max(row_count, int(cell_references[-1][1])), cell_count + len(cell_references)
    last_column_name = max(column_names, key=lambda column_name: (len(column_name), column_name), default=b"")
    yield (
        row_count,
        sum((character_code - 64) * 26**power for power, character_code in enumerate(last_column_name[::-1])),
        cell_count,
    )


def _measure_ods_sheets(file: IO[bytes]) -> Iterator[Extent]:
    row_number = column_number = row_count = column_count = cell_count = 0
    for element_name, attributes in (
        element for chunk in _read_chunks(file) for element in _ODS_ELEMENT.findall(chunk)
    ):
        repeat_count = int(match[1]) if (match := _ODS_REPEAT.search(attributes)) else 1
        if element_name == b"table":
            yield row_count, column_count, cell_count
            row_number = row_count = column_count = cell_count = 0
        elif element_name == b"table-row":
            row_number, column_number = row_number + repeat_count, 0
        else:
            column_number += repeat_count
            if b"value-type" in attributes:
                row_count, column_count, cell_count = row_number, max(column_number, column_count), cell_count + 1
    yield row_count, column_count, cell_count


def check_sheet_extents(path: str) -> None:
    """Check .xlsx and .ods files. An .xls sheet has at most 65,536 rows, and needs no check."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name != "content.xml" and not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as file:
                measure_extents = _measure_ods_sheets if name == "content.xml" else _measure_xlsx_sheet
                for row_count, column_count, cell_count in measure_extents(file):
                    range_cell_count = row_count * column_count
                    if (
                        range_cell_count - cell_count > _MAX_EMPTY_CELL_COUNT
                        and cell_count < _MIN_DENSITY * range_cell_count
                    ):
                        raise InputError(
                            f"a sheet extends to row {row_count:,} and column {column_count:,} with only "
                            f"{cell_count:,} non-empty cells, and the limit is {_MAX_EMPTY_CELL_COUNT:,} empty cells; "
                            "delete the cells outside the table"
                        )
