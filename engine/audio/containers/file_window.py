"""File views for C libraries, which treat a failed read as EOF. Read errors are recorded and raised afterwards."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from typing import Any

from ...base.raw_files import create_memory_file, read_at, write_all

_CHUNK_SIZE, _MAX_PRELOAD_SIZE = 2**20, 2**18


class FileWindow(io.RawIOBase):
    """A byte range of a file, with its own position. A read error acts as EOF, and is stored for `check_error`."""

    def __init__(self, file: FileIO, start: int = 0, stop: int | None = None) -> None:
        self._file, self._start, self._position = file, start, 0
        self.size = (os.fstat(file.fileno()).st_size if stop is None else stop) - start
        self._error: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size if self._error else self._position  # libsndfile retries until the position is EOF

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max((0, self._position, self.size)[whence] + offset, 0)
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        if self._error or self._position >= self.size:
            return 0
        try:
            self._file.seek(self._start + self._position)
            byte_count = self._file.readinto(memoryview(buffer).cast("B")[: self.size - self._position])
        except OSError as error:
            self._error = error
            return 0
        self._position += byte_count
        return byte_count

    def truncate(self, size: int | None = None) -> int:
        """Shorten the window without changing the file."""
        self.size = self._position if size is None else size
        return self.size

    def check_error(self) -> None:
        if self._error:
            raise self._error


Readable = FileWindow | io.BytesIO


@contextmanager
def open_window(file: FileIO, start: int = 0, stop: int | None = None) -> Iterator[Readable]:
    """Yield a window. A read error is raised on exit, replacing any exception that a library raised as a result."""
    window = FileWindow(file, start, stop)
    # Each file read releases the GIL, so a small file is faster to read in a single call.
    if window.size <= _MAX_PRELOAD_SIZE and len(content := read_at(file, window.size, start)) == window.size:
        yield io.BytesIO(content)
        return
    try:
        yield window
    finally:
        window.check_error()


def copy_to_memory_file(file: FileIO) -> FileIO:
    memory_file = create_memory_file()
    try:
        copied_size, file_size = 0, os.fstat(file.fileno()).st_size
        while copied_size < file_size and (
            chunk := read_at(file, min(_CHUNK_SIZE, file_size - copied_size), copied_size)
        ):
            write_all(memory_file, memoryview(chunk))
            copied_size += len(chunk)
    except BaseException:
        memory_file.close()
        raise
    return memory_file
