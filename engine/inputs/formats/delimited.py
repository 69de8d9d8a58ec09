"""CSV and other delimited text formats."""

import csv
import importlib.util
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from ...base.errors import InputError, MusicError
from . import cells
from .raw_table import MAX_HEADER_SEARCH_ROWS, HeaderScorer, RawTable, Row, UnreadableRow
from .text_file import LEADING_TEXT_LENGTH, TextFile

_MAX_CELL_LENGTH = 2**26
_SUBSTITUTE_DELIMITER = "\x1f"  # the csv module accepts only single-character delimiters


def _load_private_csv() -> Any:
    """Load a private copy of `_csv`: its field size limit is global, and too low for lyrics."""
    spec = importlib.util.find_spec("_csv")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_CELL_LENGTH)
    return module


_csv = _load_private_csv()


def _is_unquoted_tsv(leading_text: str) -> bool:
    """Return whether quotation marks are literal text. Many programs write TSV without quoting."""
    lines = [line for line in leading_text.split("\n") if line.strip()]
    if len(leading_text) == LEADING_TEXT_LENGTH:
        del lines[-1:]  # the last line may be truncated
    try:
        list(_csv.reader(lines, delimiter="\t", strict=True))
    except _csv.Error:
        return len({line.count("\t") for line in lines}) == 1
    return False


def open_delimited(
    file: TextFile, score_header: HeaderScorer, separator: str | None, *, prefers_tabs: bool
) -> RawTable:
    def replace_separator(lines: Iterable[str]) -> Iterable[str]:
        return (
            (line.replace(separator, _SUBSTITUTE_DELIMITER) for line in lines) if separator and separator[1:] else lines
        )

    default_delimiters = "\t,;|" if prefers_tabs else ",;\t|"
    rows_by_delimiter = {
        delimiter: list(
            _csv.reader(
                replace_separator(io.StringIO(file.leading_text, newline="")),
                delimiter=delimiter,
                skipinitialspace=True,
            )
        )
        for delimiter in (_SUBSTITUTE_DELIMITER if separator and separator[1:] else separator or default_delimiters)
    }
    candidates = [
        (delimiter, row_index)
        for row_index in range(MAX_HEADER_SEARCH_ROWS)
        for delimiter, rows in rows_by_delimiter.items()
        if row_index < len(rows)
    ]
    if not candidates:
        raise InputError("empty file")

    def score_candidate(candidate: tuple[str, int]) -> tuple[int, int, int]:
        row = rows_by_delimiter[candidate[0]][candidate[1]]
        return score_header(row), any(row) * (MAX_HEADER_SEARCH_ROWS - candidate[1]), len(row)

    delimiter, header_index = max(candidates, key=score_candidate)
    header = rows_by_delimiter[delimiter][header_index]
    quoting = csv.QUOTE_NONE if delimiter == "\t" and _is_unquoted_tsv(file.leading_text) else csv.QUOTE_MINIMAL

    def read_rows(indices: list[int]) -> Iterator[Row]:
        with file.open() as lines:
            yield from parse_rows(replace_separator(lines), indices)

    def parse_rows(lines: Iterable[str], indices: list[int]) -> Iterator[Row]:
        dialect = {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": True}
        header_reader = _csv.reader(lines, **dialect)
        list(islice(header_reader, header_index + 1))
        reader = _csv.reader(lines, strict=True, **dialect)
        while True:
            first_line_number = header_reader.line_num + reader.line_num + 1
            try:
                row = next(reader, None)
            except _csv.Error as error:
                last_line_number = header_reader.line_num + reader.line_num
                # The end of the cell is unknown, so later rows cannot be parsed reliably either.
                raise InputError(
                    f"unbalanced quotation marks in lines {first_line_number} to {last_line_number}: {error}"
                ) from error
            if row is None:
                return
            if len(row) > len(header) and any(cell.strip() for cell in row[len(header) :]):
                hint = f"quote cells that contain {separator or delimiter!r}"
                yield UnreadableRow(
                    f"line {first_line_number} has {len(row)} cells, expected {len(header)}; {hint}", (*row,)
                )
            elif row != header and row != ["```"]:  # skip repeated headers and Markdown code fences
                row += [""] * (len(header) - len(row))
                yield [row[index] for index in indices]

    def read_valid_rows(indices: list[int]) -> Iterator[Sequence[str]]:
        with suppress(MusicError):  # reported later, when the songs are read
            yield from (row for row in read_rows(indices) if not isinstance(row, UnreadableRow))

    def infer_types(indices: list[int]) -> list[str | None]:
        return (
            cells.infer_column_types(read_valid_rows(indices), len(indices), has_decimal_comma=delimiter == ";")
            if indices
            else []
        )

    estimated_row_count = round(
        (len(rows_by_delimiter[delimiter]) - header_index - 1) * file.size_to_leading_text_ratio
    )
    return RawTable(
        header,
        estimated_row_count,
        read_rows,
        infer_types,
        partial(cells.convert_cell, has_decimal_comma=delimiter == ";"),
    )
