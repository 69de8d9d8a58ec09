"""Atomic file writes: a file has either its old or its new content, even after a power failure."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

TEMPORARY_PATTERN = ".*.tmp"
_SYNC_UNSUPPORTED_ERRNOS = errno.EINVAL, errno.ENOTSUP, errno.EACCES, errno.EBADF  # Windows, some network mounts


def sync_directory(directory: Path) -> None:
    """Call fsync on `directory`. Otherwise renames and deletions can be persisted out of order."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _SYNC_UNSUPPORTED_ERRNOS:
            raise


def move_file(source: Path, target: Path) -> None:
    os.replace(source, target)
    sync_directory(target.parent)


def _copy_permissions(source: Path, descriptor: int) -> None:
    """Copy the owner and mode. Call this before writing, so that other users cannot read private content."""
    with suppress(FileNotFoundError):
        stat_result = os.stat(source)
        with suppress(OSError, AttributeError):  # fchown requires privileges, and is unavailable on Windows
            os.fchown(descriptor, stat_result.st_uid if os.geteuid() == 0 else -1, stat_result.st_gid)
        with suppress(OSError):  # some file systems have no modes
            os.fchmod(descriptor, stat_result.st_mode & 0o777)


@contextmanager
def replace_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[BinaryIO]:
    temporary_path = temporary_path or path.with_name(TEMPORARY_PATTERN.replace("*", secrets.token_hex(8)))
    try:
        with open(temporary_path, "x+b") as file:
            _copy_permissions(path, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)
