"""Random access to a gzip file, using decompressor checkpoints that are saved during the first pass."""

import threading
import zlib
from bisect import bisect_right
from dataclasses import dataclass, replace
from io import FileIO
from typing import Any

from ..raw_files import read_at

_CHUNK_SIZE, _MAX_CHECKPOINTS, _GZIP_WBITS = 2**16, 512, 31  # a checkpoint takes about 100 kB


@dataclass
class _Cursor:
    decompressor: Any
    position: int = 0  # the offset in the decompressed data
    file_offset: int = 0  # the offset of the first unconsumed compressed byte

    def copy(self) -> _Cursor:
        return replace(self, decompressor=self.decompressor.copy())

    def read_chunk(self, file: FileIO, max_size: int) -> bytes | None:
        """Return the next decompressed bytes, or None at the end of the file."""
        compressed_data = read_at(file, min(_CHUNK_SIZE, 2 * max_size + 64), self.file_offset)
        if self.decompressor.eof:
            if not compressed_data.startswith(b"\x1f\x8b"):
                return None
            self.decompressor = zlib.decompressobj(_GZIP_WBITS)
        decompressed_data = self.decompressor.decompress(compressed_data, max_size)
        if not compressed_data and not decompressed_data:
            raise EOFError(f"the gzip stream is truncated at byte {self.file_offset:,}")
        unused_data = self.decompressor.unused_data if self.decompressor.eof else self.decompressor.unconsumed_tail
        self.file_offset += len(compressed_data) - len(unused_data)
        self.position += len(decompressed_data)
        return decompressed_data


class GzipIndex:
    def __init__(self, file: FileIO) -> None:
        self._file, self._checkpoints = file, [_Cursor(zlib.decompressobj(_GZIP_WBITS))]
        self._checkpoint_interval, self._lock, self._thread_state = 2**19, threading.Lock(), threading.local()

    def read_range(self, byte_count: int, offset: int) -> bytes:
        checkpoints, cursor = self._checkpoints, getattr(self._thread_state, "cursor", None)
        checkpoint = checkpoints[bisect_right(checkpoints, offset, key=lambda candidate: candidate.position) - 1]
        if cursor is None or not checkpoint.position <= cursor.position <= offset:
            cursor = checkpoint.copy()
        chunks, self._thread_state.cursor = [], None  # an error leaves the cursor unusable
        while cursor.position < offset + byte_count:
            is_skipping = cursor.position < offset
            remaining_size = offset - cursor.position + byte_count * (not is_skipping)
            if (chunk := cursor.read_chunk(self._file, min(remaining_size, 2**18))) is None:
                break
            chunks += [] if is_skipping else [chunk]
            self._add_checkpoint(cursor)
        self._thread_state.cursor = cursor
        return b"".join(chunks)

    def _add_checkpoint(self, cursor: _Cursor) -> None:
        with self._lock:
            if cursor.position >= self._checkpoints[-1].position + self._checkpoint_interval:
                self._checkpoints.append(cursor.copy())
                if len(self._checkpoints) > _MAX_CHECKPOINTS:
                    self._checkpoints, self._checkpoint_interval = self._checkpoints[::2], 2 * self._checkpoint_interval
