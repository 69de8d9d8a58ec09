"""Access to a song's file, on disk or inside a container.

A member's path is the container's path followed by the member's name, as in "/data/songs.zip/rock/a.mp3".
"""

import errno
import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import FileIO
from typing import IO

from .errors import InputError, MusicError
from .members.container import Container
from .paths import LYRICS_SUFFIXES, get_suffix
from .raw_files import HEADER_BUFFER_SIZE, create_memory_file, open_regular_file, write_all
lazy from .members.audio_cells import ParquetCells
lazy from .members.tar_archive import TarArchive
lazy from .members.zip_archive import ZipArchive

MAX_MEMBER_BYTES, _MAX_TEXT_MEMBER_BYTES = 2**30, 2**24  # limited because members are copied to memory
_CONTAINER_SUFFIX = re.compile(r"(?i)\.(?:zip|tar|tar\.gz|tgz|parquet)(?=/|$)")
MEMORY_CONTAINERS: dict[str, Container] = {}  # in-memory tables, by virtual path
_load_lock = threading.Lock()


@lru_cache(maxsize=4)
def _load_container(path: str, size: int, mtime: int) -> Container:
    container_class = {".zip": ZipArchive, ".parquet": ParquetCells}.get(get_suffix(path), TarArchive)
    try:
        return container_class(path)
    except OSError, MemoryError:
        raise
    except Exception as error:  # each format's library has its own exceptions
        raise OSError(errno.EIO, f"damaged or truncated file: {error}", path) from error


def find_member(path: str) -> tuple[Container, str] | None:
    """Split `path` into its container and the member name, which is "" if `path` is the container itself."""
    for match in _CONTAINER_SUFFIX.finditer(path):
        container_path, name = path[: match.end()], path[match.end() + 1 :]
        if container_path in MEMORY_CONTAINERS:
            return MEMORY_CONTAINERS[container_path], name
        if os.path.isfile(container_path):
            stat_result = os.stat(container_path)
            with _load_lock:
                return _load_container(container_path, stat_result.st_size, stat_result.st_mtime_ns), name
    return None


def is_in_container(path: str) -> bool:
    container_paths = (path[: match.end()] for match in _CONTAINER_SUFFIX.finditer(path) if match.end() < len(path))
    return any(prefix in MEMORY_CONTAINERS or os.path.isfile(prefix) for prefix in container_paths)


def _require_member(path: str, error: OSError) -> tuple[Container, str]:
    if (member := find_member(path)) is None:
        raise error
    if member[1] not in member[0].members:
        if member[0].problem:  # the member may be in the part that could not be listed
            raise OSError(errno.EIO, member[0].problem, path)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return member


def stat_file(path: str) -> tuple[int, int]:
    """Return the size and the mtime, or a container member's size and version."""
    try:
        stat_result = os.stat(path)
    except (NotADirectoryError, FileNotFoundError) as error:
        container, name = _require_member(path, error)
        return container.members[name][:2]
    return stat_result.st_size, stat_result.st_mtime_ns


def stat_open_file(file: FileIO, path: str) -> tuple[int, int]:
    """Return the result of `stat_file` for `file`, which was returned by `open_song_file(path)`."""
    if isinstance(file.name, int):
        return stat_file(path)
    stat_result = os.fstat(file.fileno())
    return stat_result.st_size, stat_result.st_mtime_ns


def file_exists(path: str) -> bool:
    try:
        return path in MEMORY_CONTAINERS or bool(stat_file(path))
    except OSError, ValueError:
        return False


@contextmanager
def _open_member(container: Container, name: str) -> Iterator[IO[bytes]]:
    try:
        with container.open_member(name) as stream:
            yield stream
    except MusicError, MemoryError:
        raise
    except Exception as error:  # each compression method's library has its own exceptions
        if getattr(error, "errno", None):
            raise
        raise InputError(f"unpacking failed: {error}") from error


@contextmanager
def open_stream(path: str) -> Iterator[IO[bytes]]:
    """Open `path` to read its header. Unlike `open_song_file`, this does not unpack a whole member."""
    try:
        file = open_regular_file(path)
    except (NotADirectoryError, FileNotFoundError) as error:
        member = _require_member(path, error)
    else:
        with io.BufferedReader(file, HEADER_BUFFER_SIZE) as stream:
            yield stream
        return
    with _open_member(*member) as member_stream:
        yield member_stream


def open_song_file(path: str) -> FileIO:
    try:
        return open_regular_file(path)
    except (NotADirectoryError, FileNotFoundError) as error:
        container, name = _require_member(path, error)
    max_size = _MAX_TEXT_MEMBER_BYTES if get_suffix(name) in (*LYRICS_SUFFIXES, ".json", ".cls") else MAX_MEMBER_BYTES
    if (size := container.members[name].size) > max_size:
        raise InputError(
            f"size of {size >> 20:,} MB exceeds the member limit of {max_size >> 20:,} MB; unpack the archive"
        )
    file = create_memory_file()
    try:
        with _open_member(container, name) as stream:
            while chunk := stream.read(2**20):
                write_all(file, chunk)
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file
