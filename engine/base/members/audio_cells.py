"""The audio files in a table's cells. A cell is the member "COLUMN_INDEX/ROW_INDEX"."""

import io
import os
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import IO, Any

import pyarrow as pa
lazy import pyarrow.parquet as pq

from .container import Container, Member

# The size reported for every cell, since the actual size is unknown until the cell is read.
# It is within every threshold of `hashing.is_sampled`, so the whole cell is hashed.
NOMINAL_CELL_SIZE = 2**18
_ROWS_PER_BATCH, _MAX_CACHED_BATCHES = 4, 512


def has_audio_bytes(arrow_type: pa.DataType) -> bool:
    """Return whether `arrow_type` is binary, or Hugging Face's struct of bytes and path."""
    if pa.types.is_struct(arrow_type):
        return "bytes" in arrow_type.names and has_audio_bytes(arrow_type.field("bytes").type)
    return str(arrow_type) in ("binary", "large_binary", "binary_view")


def open_parquet_file(path: str) -> Any:
    return pq.ParquetFile(pa.OSFile(os.fsencode(path)), buffer_size=2**20, pre_buffer=False)


def _open_cell(cell: Any) -> IO[bytes]:
    cell = cell["bytes"] if cell.is_valid and pa.types.is_struct(cell.type) else cell
    return io.BytesIO(cell.as_py() or b"")


class _CellMembers(Mapping[str, Member]):
    def __init__(self, schema: pa.Schema, row_count: int, version: int) -> None:
        self._column_indices = [
            str(index) for index, arrow_type in enumerate(schema.types) if has_audio_bytes(arrow_type)
        ]
        self._row_count, self._version = row_count, version

    def __getitem__(self, name: str) -> Member:
        column_index, _, row_index = name.partition("/")
        if column_index not in self._column_indices or not row_index.isdecimal() or int(row_index) >= self._row_count:
            raise KeyError(name)
        return Member(NOMINAL_CELL_SIZE, self._version, int(row_index))

    def __iter__(self) -> Iterator[str]:
        return (
            f"{column_index}/{row_index}"
            for column_index in self._column_indices
            for row_index in range(self._row_count)
        )

    def __len__(self) -> int:
        return len(self._column_indices) * self._row_count


class MemoryCells(Container):
    def __init__(self, table: pa.Table) -> None:
        self.table, self.members = table, _CellMembers(table.schema, len(table), 0)

    def open_member(self, name: str) -> IO[bytes]:
        column_index, row_index = map(int, name.split("/"))
        return _open_cell(self.table[column_index][row_index])


class ParquetCells(Container):
    """Reads a column sequentially, and caches the most recent batches for threads that request earlier rows."""

    def __init__(self, path: str) -> None:
        self._file, self._lock = open_parquet_file(path), threading.Lock()
        metadata, self._schema = self._file.metadata, self._file.schema_arrow
        self.members = _CellMembers(self._schema, metadata.num_rows, os.stat(path).st_mtime_ns)
        self._group_starts = [
            0,
            *accumulate(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)),
        ]
        self._batch_cache: deque[tuple[int, pa.Array]] = deque(maxlen=8)  # (first row index, cells)
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._column_index, self._next_row_index = -1, 0

    def open_member(self, name: str) -> IO[bytes]:
        column_index, row_index = map(int, name.split("/"))
        with self._lock:
            try:
                cell = self._read_cell(column_index, row_index)
            except BaseException:
                self._column_index = -1  # the iterator is exhausted
                raise
        return _open_cell(cell)

    def _read_cell(self, column_index: int, row_index: int) -> Any:
        if column_index != self._column_index:
            self._batch_cache.clear()
        for first_row_index, cells in self._batch_cache:
            if first_row_index <= row_index < first_row_index + len(cells):
                return cells[row_index - first_row_index]
        group_index, cache_size = bisect_right(self._group_starts, row_index) - 1, self._batch_cache.maxlen or 0
        # A cache miss on a recent row means that the cache is too small.
        if 0 < self._next_row_index - row_index < 4 * cache_size * _ROWS_PER_BATCH:
            self._batch_cache = deque(self._batch_cache, min(2 * cache_size, _MAX_CACHED_BATCHES))
        if (
            column_index != self._column_index
            or not self._group_starts[group_index] <= self._next_row_index <= row_index
        ):
            group_indices = list(range(group_index, len(self._group_starts) - 1))
            self._batches = (
                batch
                for index in group_indices
                for batch in self._file.iter_batches(
                    _ROWS_PER_BATCH, [index], [self._schema.names[column_index]], False
                )
            )
            self._column_index, self._next_row_index = column_index, self._group_starts[group_index]
        while self._next_row_index <= row_index:
            first_row_index, cells = self._next_row_index, next(self._batches)[0]
            self._batch_cache.append((first_row_index, cells))
            self._next_row_index += len(cells)
        return cells[row_index - first_row_index]
