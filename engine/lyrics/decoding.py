"""Decodes bytes to text."""

import codecs
from collections.abc import Callable
from io import FileIO
from typing import BinaryIO

lazy import ftfy  # saves 0.1 s in runs on tables or on audio only

from ..base.errors import InputError, ParameterError
from .limits import MAX_LYRICS_BYTES, TOO_LONG_MESSAGE


def validate_encoding(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "a".encode(name)  # rejects non-text codecs
        return codecs.lookup(name).name
    except (LookupError, TypeError, UnicodeError) as error:
        raise ParameterError(f"no text encoding named {name!r}; examples: utf-8, cp1251, shift_jis") from error


def read_bounded(file: FileIO, size: int) -> bytes:
    if size > 2 * MAX_LYRICS_BYTES + 2:  # UTF-16 can be twice the size of the same text in UTF-8
        raise InputError(TOO_LONG_MESSAGE)
    data = file.read(size + 1)  # one system call; `readall` makes four
    return data if len(data) == size else data + file.readall()


def decode_text(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding) if encoding else ftfy.guess_bytes(data)[0]
    except UnicodeError as error:
        raise InputError(
            f"decoding as {encoding or 'UTF-8, UTF-16 or Windows-1252'} failed; specify the file's encoding"
        ) from error


def detect_encoding(open_file: Callable[[], BinaryIO]) -> str:
    """Detect the encoding of a file too large to decode at once, from its first non-ASCII chunk."""
    with open_file() as file:
        while chunk := file.read(2**20) + file.readline():
            if not chunk.isascii():
                return ftfy.guess_bytes(chunk + bytes(len(chunk) % 2))[1]  # a UTF-16 line feed has a second byte
    return "utf-8"
