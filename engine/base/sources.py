"""A file argument: a path, bytes, or a binary file object."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from typing import Any, BinaryIO

from .errors import InputError, ParameterError, prefix_errors
from .paths import LYRICS_SUFFIXES, Path, get_suffix, validate_path
from .raw_files import create_memory_file, write_all
from .song_files import open_song_file

Source = Path | bytes | bytearray | memoryview | BinaryIO


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_in_memory(source: object) -> bool:
    return isinstance(source, bytes | bytearray | memoryview) or hasattr(source, "read")


def is_sample_array(source: object) -> bool:
    return getattr(getattr(source, "dtype", None), "kind", "O") in "fiu"


def is_file(source: object) -> bool:
    return is_path(source) or is_in_memory(source)


def get_source_name(source: object) -> str | None:
    """Return the path of `source`, if it has one."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return name if isinstance(name, str) else None


def split_by_modality(source: Any) -> tuple[Any, Any]:
    """Return (audio, lyrics) for an in-memory file. `source` is audio unless its name has a lyrics suffix."""
    return (None, source) if get_suffix(get_source_name(source) or "") in LYRICS_SUFFIXES else (source, None)


def read_content(source: Any) -> bytes | bytearray:
    """Read a whole file object and restore its position, or read the remainder of a non-seekable one."""
    if not hasattr(source, "read"):
        return source.tobytes() if isinstance(source, memoryview) else source
    try:
        position = source.tell() if getattr(source, "seekable", bool)() else None
        if position is not None:
            source.seek(0)
        content = source.read()
        if position is not None:
            source.seek(position)
    except UnicodeError:
        content = None
    except (OSError, ValueError) as error:
        raise InputError(f"the file object cannot be read: {error}") from error
    if not isinstance(content, bytes | bytearray):
        raise ParameterError('the file object is not binary; open the file with "rb"')
    return content


def buffer_source(source: Any) -> Any:
    """Read a file object into bytes, since it may be a stream that can be read only once."""
    return read_content(source) if hasattr(source, "read") else source


@contextmanager
def open_source(source: Any) -> Iterator[FileIO]:
    """Errors raised in the `with` block are prefixed with the file's name."""
    if is_path(source):
        with prefix_errors(path := validate_path(source)), open_song_file(path) as file:
            yield file
        return
    content = read_content(source)
    with prefix_errors(get_source_name(source) or "the file in memory"), create_memory_file() as file:
        write_all(file, content)
        file.seek(0)
        yield file
