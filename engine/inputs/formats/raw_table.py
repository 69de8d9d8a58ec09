"""A table of any format, as a header and a stream of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

type HeaderScorer = Callable[[Sequence[str]], int]  # counts the known column names in a row, to find the header
MAX_HEADER_SEARCH_ROWS = 30  # the number of leading rows that are searched for the header


@dataclass(frozen=True)
class UnreadableRow:
    """Placeholder for a row that cannot be parsed."""

    reason: str
    cells: tuple[str, ...]  # not aligned with the header


class EmbeddedFile(NamedTuple):
    """A reference to a cell that contains a file's bytes, which are read lazily."""

    member: str  # the member name in the table's `Container`
    name: str | None  # the file's original path


type Row = Sequence[Any] | UnreadableRow


@dataclass(frozen=True)
class RawTable:
    header: list[str]
    estimated_row_count: int
    read_rows: Callable[[list[int]], Iterator[Row]]  # yields the cells at the given column indices
    infer_types: Callable[[list[int]], list[str | None]]  # a type per column index; None for an empty column
    convert_cell: Callable[[Any, str | None], Any] = lambda cell, type_name: cell
    unsupported_indices: tuple[int, ...] = ()  # columns whose type a store does not support
    file_indices: tuple[int, ...] = ()  # columns that may contain embedded files
    # Like `read_rows`, but the second argument is the index of a column that yields `EmbeddedFile` cells.
    read_rows_with_files: Callable[[list[int], int], Iterator[Row]] | None = None
    warning: str | None = None  # describes the ignored parts of the file
