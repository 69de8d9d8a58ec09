"""User-specified output files. An existing file is overwritten only if it is an unmodified earlier output.

Some formats have no field for a signature, so the hash of each output is recorded in the user's cache directory.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from . import hashing
from .atomic import replace_atomically
from .errors import MusicError, ParameterError, to_printable
from .paths import is_store, validate_path
from .raw_files import open_regular_file


def check_output_directory(path: Path) -> None:
    printable_path = to_printable(str(path))
    if not path.parent.is_dir():
        raise ParameterError(f"cannot write {to_printable(path.name)}: no directory {to_printable(str(path.parent))}")
    if any(map(is_store, Path(os.path.realpath(path)).parents)):
        raise ParameterError(
            f"{printable_path} is inside a store, where other programs would read it as a part file; "
            "choose a path outside the store"
        )


def _get_hash_record_path(path: Path) -> Path:
    cache_directory = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache_directory, "mmengine-music", "outputs", hashing.hash_text(os.path.realpath(path)))


def _hash_output(path: Path) -> str:
    with open_regular_file(str(path)) as file:
        return hashing.hash_whole_file(file)


def check_replaceable(path: Path, *, force: bool) -> None:
    """Raise `ParameterError` if `path` must not be overwritten. Call this before the computation, to fail early."""
    check_output_directory(path)
    if force or not path.is_file() or not path.stat().st_size:
        return
    with suppress(OSError):
        if _get_hash_record_path(path).read_text() == _hash_output(path):
            return
    raise ParameterError(
        f"{to_printable(str(path))} already exists, and is not an unmodified output of mmengine; "
        "choose another name, or pass `force=True`"
    )


def validate_output_path(path: object, suffixes: tuple[str, ...], *, force: bool) -> Path:
    """Return `path` as a `Path`. The suffix check prevents overwriting a song or a table, even with `force`."""
    output_path = Path(validate_path(path))
    if output_path.suffix.lower() not in suffixes:
        raise ParameterError(f"{to_printable(str(output_path))} must end in {suffixes[0]}")
    check_replaceable(output_path, force=force)
    return output_path


def validate_html_path(path: object, *, force: bool) -> Path:
    return validate_output_path(path, (".html", ".htm"), force=force)


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():
            raise OSError("not a regular file")
        with replace_atomically(Path(os.path.realpath(path))) as file:
            yield file
    except OSError as error:
        raise MusicError(f"{to_printable(str(path))} cannot be written: {error.strerror or error}") from error
    with suppress(OSError):  # without a recorded hash, overwriting the file only requires `force=True`
        _get_hash_record_path(path).parent.mkdir(parents=True, exist_ok=True)
        _get_hash_record_path(path).write_text(_hash_output(path))
