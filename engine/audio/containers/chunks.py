"""The top-level chunks of a WAV or AIFF file."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .file_window import Readable

CHUNK_HEADERS = {b"RIFF": struct.Struct("<4sI"), b"FORM": struct.Struct(">4sI")}  # by the file's magic number
ID3_CHUNK_NAMES = (b"id3 ", b"ID3 ")
CHUNK_HEADER_SIZE, _FIRST_CHUNK_OFFSET = 8, 12


class Chunk(NamedTuple):
    name: bytes
    start: int  # the offset of the chunk header
    size: int  # as declared, without the header and the pad byte

    @property
    def content(self) -> range:
        return range(self.start + CHUNK_HEADER_SIZE, self.start + CHUNK_HEADER_SIZE + self.size)

    @property
    def padded_stop(self) -> int:
        return self.content.stop + self.size % 2


def read_chunks(file: Readable) -> Iterator[Chunk]:
    """Yield the chunks in order. Stop after a sample chunk that declares size 0, since its actual size is unknown."""
    file.seek(0)
    header_struct, offset = CHUNK_HEADERS[file.read(4) or b""], _FIRST_CHUNK_OFFSET
    file.seek(offset)
    while len(data := file.read(header_struct.size) or b"") == header_struct.size:
        name, size = header_struct.unpack(data)
        yield (chunk := Chunk(name, offset, size))
        if not size and name in (b"data", b"SSND", bytes(4)):
            return
        file.seek(offset := chunk.padded_stop)
