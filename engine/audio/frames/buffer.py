"""An append-only matrix of frames, which can spill to a temporary file to bound the memory of a long song."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

_MAX_MEMORY_BYTES, _CHUNK_BYTES = 2**26, 2**18


class FrameBuffer:
    def __init__(self, column_count: int, dtype: DTypeLike, expected_row_count: int, *, may_use_disk: bool) -> None:
        bytes_per_row = column_count * np.dtype(dtype).itemsize
        self._max_row_count = _MAX_MEMORY_BYTES // bytes_per_row if may_use_disk else 2**62
        self._rows_per_chunk = max(_CHUNK_BYTES // bytes_per_row // 32, 1) * 32
        self._rows = np.empty((min(expected_row_count, self._max_row_count), column_count), dtype)
        self._row_count = 0
        self._file: IO[bytes] | None = None

    def allocate(self, row_count: int) -> np.ndarray:
        """Append rows, which the caller must fill before the next call."""
        if self._row_count + row_count > len(self._rows) >= self._max_row_count:
            self._flush()
        if (new_row_count := self._row_count + row_count) > len(self._rows):
            resized_rows = np.empty(
                (max(min(4 * new_row_count, self._max_row_count), new_row_count), self._rows.shape[1]), self._rows.dtype
            )
            resized_rows[: self._row_count] = self._rows[: self._row_count]
            self._rows = resized_rows
        self._row_count += row_count
        return self._rows[self._row_count - row_count : self._row_count]

    def iter_chunks(self) -> Iterator[np.ndarray]:
        """Yield all rows, in chunks. The row count of each chunk except the last is a multiple of 32."""
        if self._file is None:
            rows = self._rows[: self._row_count]
            yield from (
                rows[start : start + self._rows_per_chunk] for start in range(0, len(rows), self._rows_per_chunk)
            )
            return
        file = self._flush()
        file.seek(0)
        while data := file.read(self._rows_per_chunk * self._rows[0].nbytes):
            yield np.frombuffer(bytearray(data), self._rows.dtype).reshape(-1, self._rows.shape[1])

    def to_array(self, row_count: int) -> np.ndarray:
        if self._file is not None:
            return np.asarray(np.memmap(self._flush(), self._rows.dtype, "r", shape=(row_count, self._rows.shape[1])))
        rows = self._rows[:row_count]
        return rows.copy() if len(self._rows) > 2 * row_count + 64 else rows  # a view would retain the unused rows

    def _flush(self) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with this buffer)
            weakref.finalize(self, self._file.close)
        self._file.write(self._rows[: self._row_count].data)
        self._file.flush()
        self._row_count = 0
        return self._file
