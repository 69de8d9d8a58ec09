"""A table's text, from a file that may be compressed."""

import importlib
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO
lazy from compression import zstd

from ...base.errors import InputError, MusicError
from ...base.paths import COMPRESSION_MODULE_BY_SUFFIX, get_suffix, get_table_suffix
from ...base.song_files import is_in_container, open_song_file, stat_file
from ...lyrics.decoding import detect_encoding

LEADING_TEXT_LENGTH = 2**18
_TYPICAL_COMPRESSION_RATIO, _MAX_COMPRESSION_RATIO = 3, 30
_MAX_LINE_SIZE, _MAX_DOCUMENT_SIZE = 2**26, 2**31


class _BoundedReader(io.RawIOBase):
    """Raises `MusicError` before a line, or a JSON document, can exhaust memory."""

    def __init__(self, file: BinaryIO, max_document_size: int | None) -> None:
        self._file, self._max_document_size, self._line_size = file, max_document_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), 2**20))
        buffer[: len(data)] = data
        last_newline_index = data.rfind(b"\n") if b"\n" in data else data.rfind(b"\r")
        self._line_size = self._line_size + len(data) if last_newline_index < 0 else len(data) - last_newline_index
        if self._max_document_size is None and self._line_size > _MAX_LINE_SIZE:
            raise InputError(f"a line exceeds the limit of {_MAX_LINE_SIZE >> 20} MB")
        if self._max_document_size and self._file.tell() > self._max_document_size:
            raise _create_document_size_error(self._max_document_size)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _create_document_size_error(max_bytes: int) -> MusicError:
    return InputError(
        f"the JSON document exceeds the in-memory limit of {max_bytes >> 20:,} MB; "
        "save it as JSON Lines, which is streamed"
    )


class TextFile:
    def __init__(self, path: str, encoding: str | None) -> None:
        self._path, self._compression_module = path, COMPRESSION_MODULE_BY_SUFFIX.get(get_suffix(path))
        self._max_document_size: int | None = None
        with _translate_decompression_errors():
            with self._open_binary() as binary_file:
                leading_bytes = binary_file.read(2**21).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
            suffix = get_table_suffix(path)
            # JSON Lines is often saved as .json. Detect it by a complete object on the first line, followed by another.
            is_document = (
                not re.match(rb"\{.*\}\s*\n\{", leading_bytes) if suffix == ".json" else leading_bytes.startswith(b"[")
            )
            if is_document and suffix in (".json", ".jsonl", ".ndjson"):
                self._max_document_size = min(
                    max(_MAX_COMPRESSION_RATIO * stat_file(path)[0], 2**27), _MAX_DOCUMENT_SIZE
                )
                if stat_file(path)[0] > _MAX_DOCUMENT_SIZE:
                    raise _create_document_size_error(_MAX_DOCUMENT_SIZE)
            self._encoding = encoding or detect_encoding(self._open_binary)
        with self.open() as file:
            self.leading_text = file.read(LEADING_TEXT_LENGTH)
        if self.leading_text.count("\0") > 1 + len(self.leading_text) / 20:
            raise InputError("binary data, not a text table; for UTF-16 or similar, specify the encoding")
        size = stat_file(path)[0] * (_TYPICAL_COMPRESSION_RATIO if self._compression_module else 1)
        is_fully_read = len(self.leading_text) < LEADING_TEXT_LENGTH
        self.size_to_leading_text_ratio = (
            1 if is_fully_read else size / len(self.leading_text.encode(self._encoding, "replace"))
        )

    def _open_binary(self) -> BinaryIO:
        is_member = not self._compression_module and is_in_container(self._path)
        open_file = importlib.import_module(self._compression_module or "builtins").open
        file = open_song_file(self._path) if is_member else open_file(self._path, "rb")
        return io.BufferedReader(_BoundedReader(file, self._max_document_size), 2**18)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        try:
            # The utf-8 codec and those with an explicit byte order, such as utf-16-le, do not strip a BOM.
            with (
                _translate_decompression_errors(),
                io.TextIOWrapper(self._open_binary(), self._encoding, newline="") as probe,
            ):
                has_bom = probe.read(1) == "\ufeff"
            with (
                _translate_decompression_errors(),
                io.TextIOWrapper(self._open_binary(), self._encoding, newline="") as file,
            ):
                file._CHUNK_SIZE = 2**18  # type: ignore[attr-defined]  # each read releases the GIL
                file.read(has_bom)
                yield file
        except UnicodeError as error:
            raise InputError(f"decoding as {self._encoding} failed; specify the encoding") from error


@contextmanager
def _translate_decompression_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"decompression failed: {error}") from error
