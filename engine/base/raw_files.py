"""Unbuffered files whose descriptors FFmpeg can share, and the platform-specific code for them."""

import ctypes
import os
import stat
import sys
from io import FileIO
lazy import tempfile

from .errors import InputError

# For parsers that seek between small headers. Python's default of 128 KiB would also read the audio data.
HEADER_BUFFER_SIZE = 2**13
_MFD_CLOEXEC = 1
if sys.platform == "linux":
    _LIBC = ctypes.CDLL(None, use_errno=True)


def open_regular_file(path: str) -> FileIO:
    """Open a regular file for reading. O_NONBLOCK prevents a hang if `path` is a named pipe."""
    file = FileIO(path, opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0)))
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise InputError("not a regular file")
    return file


def create_memory_file() -> FileIO:
    """Return an empty anonymous file. On Linux it is never written to disk."""
    if sys.platform == "linux":
        # A Python that was built against an old glibc has no os.memfd_create, although the running glibc has it.
        descriptor = _LIBC.memfd_create(b"mmengine", _MFD_CLOEXEC)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return FileIO(descriptor, "r+")
    with tempfile.TemporaryFile(buffering=0) as file:
        return FileIO(os.dup(file.fileno()), "r+")


def read_at(file: FileIO, byte_count: int, offset: int) -> bytes:
    """Read at `offset` and preserve the file position, since FFmpeg may be reading from the same descriptor."""
    if hasattr(os, "pread"):
        return os.pread(file.fileno(), byte_count, offset)
    position = file.tell()
    try:
        file.seek(offset)
        return file.read(byte_count)
    finally:
        file.seek(position)


def write_all(file: FileIO, content: bytes | bytearray | memoryview) -> None:
    remaining_bytes = memoryview(content)
    while remaining_bytes:
        remaining_bytes = remaining_bytes[file.write(remaining_bytes) :]
